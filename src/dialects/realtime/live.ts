import { randomUUID } from 'node:crypto';
import { BelayError } from '../../protocol/errors.js';
import type { AudioInput, ClientEvent, ServerEventBody, SessionChange } from '../../protocol/realtime.js';
import { MAX_APPEND_BYTES } from '../../protocol/realtime.js';
import type { SessionEvent } from '../../session/events.js';
import type { Command, LiveDialect, StreamFacts, StreamRequest } from '../dialect.js';
import { audioOf, BadEvent, eventIdOf, eventOf, jsonOf } from './client-events.js';
import { changedSession, sessionOf, turnSettingsOf } from './settings.js';
import { Turns } from './turns.js';

/** Finds the request that settings amount to, and its pool. It throws a `BelayError` if they cannot be served. */
export type Resolver = (settings: AudioInput) => { readonly pool: string; readonly request: StreamRequest };

const encode = (body: ServerEventBody): string => JSON.stringify({ ...body, event_id: `event_${randomUUID()}` });

/** OpenAI's Realtime transcription. A bad event is answered with an `error`, and the session goes on. */
export class RealtimeLive implements LiveDialect {
  readonly maxFrameBytes = MAX_APPEND_BYTES;
  /** Set when new settings need another pool. The session then closes, and `continueWith` is given the next. */
  successor: StreamRequest | null = null;
  readonly #resolve: Resolver;
  readonly #turns: Turns;
  #stream: StreamFacts;
  #settings: AudioInput;
  #greeting: 'session.created' | 'session.updated' = 'session.created';

  constructor(stream: StreamFacts, settings: AudioInput, resolve: Resolver) {
    this.#stream = stream;
    this.#settings = settings;
    this.#resolve = resolve;
    this.#turns = new Turns(stream.sampleRate);
  }

  continueWith(stream: StreamFacts): void {
    this.successor = null;
    this.#stream = stream;
    this.#greeting = 'session.updated';
    this.#turns.restart(stream.sampleRate);
  }

  opening(): string[] {
    return this.#announce(this.#greeting, this.#settings);
  }

  read(frame: Uint8Array, binary: boolean): Command[] {
    let json: unknown;
    try {
      json = jsonOf(frame, binary);
      return this.#commandsFor(eventOf(json));
    } catch (thrown) {
      if (!(thrown instanceof BadEvent || thrown instanceof BelayError)) throw thrown;
      const { code, message } = thrown;
      const param = thrown instanceof BadEvent ? thrown.param : 'session.audio.input.transcription';
      const error = { type: 'invalid_request_error', code, message, param, event_id: eventIdOf(json) };
      return [{ type: 'reply', compose: () => [encode({ type: 'error', error })] }];
    }
  }

  render(event: SessionEvent): string[] {
    return this.#turns.follow(event, this.successor !== null).map(encode);
  }

  #commandsFor(event: ClientEvent): Command[] {
    switch (event.type) {
      case 'input_audio_buffer.append':
        return [{ type: 'audio', bytes: audioOf(event.audio) }];
      case 'input_audio_buffer.commit':
        this.#turns.ask('commit');
        return [{ type: 'finalize' }];
      case 'input_audio_buffer.clear':
        this.#turns.ask('clear');
        return [{ type: 'finalize' }];
      case 'session.update':
        return this.#update(event.session);
    }
  }

  #update(change: SessionChange): Command[] {
    const before = this.#settings;
    const settings = changedSession(before, change);
    const { pool, request } = this.#resolve(settings);
    this.#settings = settings;
    if (pool !== this.#stream.pool) {
      this.successor = request;
      return [{ type: 'close' }];
    }
    const { language, text } = request;
    const commands: Command[] = [
      { type: 'configure', settings: { ...turnSettingsOf(settings.turn_detection), language, text } },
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
