// OpenAI's Realtime protocol. `client-events.ts` parses the client's events, and `settings.ts` makes a stream request
// of its session's settings. `Turns` groups the transcription's events into items, one `Item` for each turn.
import { randomUUID } from 'node:crypto';
import type { z } from 'zod';
import { BelayError } from '../../protocol/errors.js';
import {
  type AudioInput,
  type ClientEvent,
  MAX_APPEND_BYTES,
  type ServerEventBody,
  type SessionChange,
  serverEvent,
  sessionChange,
} from '../../protocol/realtime.js';
import type { SessionEvent } from '../../session/events.js';
import type { Command, LiveDialect, LiveProtocol, StreamFacts } from '../dialect.js';
import { openAiErrors } from '../errors.js';
import { audioOf, BadEvent, eventIdOf, eventOf, jsonOf } from './client-events.js';
import { changedSession, DEFAULT_SETTINGS, realtimeOptions, resolve, sessionOf, type Terms } from './settings.js';
import { Turns } from './turns.js';

export const realtimeProtocol: LiveProtocol<z.output<typeof realtimeOptions>> = {
  path: '/v1/realtime',
  summary: "Transcribe live audio over a WebSocket, in OpenAI's Realtime protocol",
  query: realtimeOptions,
  messages: serverEvent,
  errors: openAiErrors,
  negotiate: ({ claims, ...terms }) => {
    const { model } = terms.query;
    const fromUrl = changedSession(DEFAULT_SETTINGS, { audio: { input: { transcription: model ? { model } : {} } } });
    // A client secret carries settings.
    const settings = changedSession(fromUrl, sessionChange.safeParse({ audio: { input: claims.realtime } }).data);
    return { request: resolve(settings, terms).request, open: (stream) => new RealtimeLive(stream, settings, terms) };
  },
};

const encode = (body: ServerEventBody): string => JSON.stringify({ ...body, event_id: `event_${randomUUID()}` });

const BINARY = new BadEvent('invalid_event', 'send audio as base64, in an input_audio_buffer.append event');

function refusal(fault: BadEvent | BelayError, event?: unknown): Command[] {
  const { code, message } = fault;
  const param = fault instanceof BadEvent ? fault.param : 'session.audio.input.transcription';
  const error = { type: 'invalid_request_error', code, message, param, event_id: eventIdOf(event) };
  return [{ type: 'reply', compose: () => [encode({ type: 'error', error })] }];
}

/** OpenAI's Realtime transcription. A bad event is answered with an `error`, and the session goes on. */
export class RealtimeLive implements LiveDialect {
  readonly audioInText = { maxFrameBytes: MAX_APPEND_BYTES, refuseBinary: () => refusal(BINARY) };
  readonly keptAliveBy = 'pong';
  readonly #terms: Terms;
  readonly #turns: Turns;
  #stream: StreamFacts;
  #settings: AudioInput;
  /** New settings need another pool, and the stream is closing only so that the next can take over. */
  #moving = false;

  constructor(stream: StreamFacts, settings: AudioInput, terms: Terms) {
    this.#stream = stream;
    this.#settings = settings;
    this.#terms = terms;
    this.#turns = new Turns(stream.sampleRate);
  }

  opening(): string[] {
    return this.#announce('session.created', this.#settings);
  }

  moved(stream: StreamFacts): string[] {
    this.#moving = false;
    this.#stream = stream;
    this.#turns.restart(stream.sampleRate);
    return this.#announce('session.updated', this.#settings);
  }

  read(text: string): Command[] {
    let json: unknown;
    try {
      json = jsonOf(text);
      return this.#commandsFor(eventOf(json));
    } catch (thrown) {
      if (thrown instanceof BadEvent || thrown instanceof BelayError) return refusal(thrown, json);
      throw thrown;
    }
  }

  render(event: SessionEvent): string[] {
    return this.#turns.follow(event, this.#moving).map(encode);
  }

  #commandsFor(event: ClientEvent): Command[] {
    if (event.type === 'input_audio_buffer.append') return [{ type: 'audio', bytes: audioOf(event.audio) }];
    if (event.type === 'session.update') return this.#update(event.session);
    const what = event.type === 'input_audio_buffer.commit' ? 'commit' : 'clear';
    return [{ type: 'reply', compose: () => this.#turns.ask(what).map(encode) }, { type: 'finalize' }];
  }

  #update(change: SessionChange): Command[] {
    const before = this.#settings;
    const settings = changedSession(before, change);
    const { pool, request } = resolve(settings, this.#terms);
    this.#settings = settings;
    if (pool !== this.#stream.pool) {
      this.#moving = true;
      return [{ type: 'move', request }];
    }
    const { endpointingMs, clock, language, text } = request;
    const commands: Command[] = [
      { type: 'configure', settings: { endpointingMs, clock, language, text } },
      { type: 'reply', compose: () => this.#announce('session.updated', settings) },
    ];
    if (settings.format.type !== before.format.type) commands.unshift({ type: 'format', format: request.format });
    return commands;
  }

  #announce(type: 'session.created' | 'session.updated', settings: AudioInput): string[] {
    this.#turns.detection = settings.turn_detection;
    return [encode({ type, session: sessionOf(this.#stream.id, settings) })];
  }
}
