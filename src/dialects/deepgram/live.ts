// Deepgram's live protocol.

import { createHash } from 'node:crypto';
import { z } from 'zod';
import { firstIssue, transcriptOf } from '../../protocol/common.js';
import {
  type BelayField,
  clientMessage,
  configuration,
  type Results,
  type ServerMessage,
  serverMessage,
} from '../../protocol/deepgram.js';
import { BelayError } from '../../protocol/errors.js';
import { MULTI } from '../../protocol/languages.js';
import type { Final, Interim, SessionEvent } from '../../session/events.js';
import type { Command, LiveDialect, LiveProtocol, StreamFacts, StreamRequest } from '../dialect.js';
import { commonOptions, commonRequest, echoOf, endpointingMsOf, endpointingOption, flag, whole } from '../options.js';
import { deepgramWordOf, diarizeOptions, diarizes, meanConfidence, metadataOf, modelOf } from './words.js';

/** The words that a model makes of a breath or a knock have less confidence than this. */
const SURE = 0.9;

const liveOptions = commonOptions.extend({
  interim_results: flag,
  vad_events: flag,
  detect_language: flag.describe('With no language: it is detected, and finals name it'),
  ...diarizeOptions,
  endpointing: endpointingOption,
  utterance_end_ms: whole('must be a whole number of milliseconds').optional(),
  second_pass: flag.default(true).describe("False turns the pool's second pass off"),
  resume: z.string().optional().describe("A final's `belay.checkpoint`"),
  resumable: flag.describe('A draining gateway may close with 1012 at any final'),
});
type LiveOptions = z.output<typeof liveOptions>;

export const deepgramProtocol: LiveProtocol<LiveOptions> = {
  path: '/v1/listen',
  summary: "Transcribe live audio over a WebSocket, in Deepgram's protocol",
  query: liveOptions,
  messages: serverMessage,
  negotiate: ({ query }) => ({ request: requestOf(query), open: (stream) => new DeepgramLive(stream, query) }),
};

function requestOf(options: LiveOptions): StreamRequest {
  const channelCount = options.multichannel ? (options.channels ?? 1) : 1;
  if (channelCount > 1 && (options.resumable || options.resume !== undefined)) {
    throw new BelayError('BAD_OPTION', 'a multichannel stream cannot be resumed: open a stream for each channel');
  }
  return {
    ...commonRequest(options),
    detectLanguage: options.detect_language,
    channelCount,
    endpointingMs: endpointingMsOf(options.endpointing),
    utteranceEndMs: options.utterance_end_ms,
    interims: options.interim_results,
    secondPass: options.second_pass,
    diarize: diarizes(options) ? (channelCount > 1 ? 'channel' : 'voice') : undefined,
    resume: options.resume,
    resumable: options.resumable,
  };
}

const encode = (message: ServerMessage): string[] => [JSON.stringify(message)];
const reply = (message: ServerMessage): Command => ({ type: 'reply', compose: () => encode(message) });

/** Stock clients drop a message that lacks a field, so even an empty one has them all. */
class DeepgramLive implements LiveDialect {
  readonly audioHash = createHash('sha256');
  readonly #stream: StreamFacts;
  readonly #options: LiveOptions;
  readonly #metadata: Results['metadata'];
  /** For each channel, in samples. */
  readonly #lastStarts: number[] = [];
  readonly #lastEndpoints: number[] = [];

  constructor(stream: StreamFacts, options: LiveOptions) {
    const { uuid, info } = modelOf(stream.pool);
    this.#stream = stream;
    this.#options = options;
    this.#metadata = { request_id: stream.id, model_uuid: uuid, model_info: info, extra: echoOf(options).extra };
  }

  read(text: string): Command[] {
    const message = messageOf(text);
    if (message.type === 'KeepAlive') return [{ type: 'keepAlive' }];
    if (message.type === 'CloseStream') return [{ type: 'close' }];
    if (message.type === 'Finalize') return [{ type: 'finalize', channel: this.#channelOf(message.channel) }];
    return this.#configure(JSON.parse(text));
  }

  render(event: SessionEvent, index: number): string[] {
    const { sampleRate, channelCount } = this.#stream;
    const channel = [index, channelCount];
    if (event.type === 'final' || (event.type === 'interim' && this.#options.interim_results)) {
      return [...this.#startByWords(event, index), ...this.#results(event, channel)];
    }
    if (event.type === 'speechStarted') return this.#speechStarted(event.at, index);
    if (event.type !== 'utteranceEnd') return [];
    return encode({ type: 'UtteranceEnd', channel, last_word_end: event.lastWordEnd / sampleRate });
  }

  closing(channels: number): string[] {
    const sha256 = this.audioHash.digest('hex');
    return encode({ type: 'Metadata', ...metadataOf(this.#stream, this.#options, sha256, channels) });
  }

  /** All of it is applied, or none. A list of key terms takes the place of those before it. */
  #configure(message: unknown): Command[] {
    const { id: request_id } = this.#stream;
    const { data, error } = configuration.safeParse(message);
    if (error) {
      const description = `${firstIssue(error)}. The stream goes on unchanged.`;
      return [reply({ type: 'ConfigureFailure', request_id, code: 'BAD_OPTION', description })];
    }
    const text = { ...data.features, ...(data.keyterms && { keyterm: data.keyterms, keywords: [] }) };
    return [{ type: 'configure', settings: { text } }, reply({ type: 'ConfigureSuccess', request_id })];
  }

  /** Channels that are mixed are finalized together, whichever is named. */
  #channelOf(given: number | null = null): number | undefined {
    const { channelCount } = this.#stream;
    if (channelCount === 1 || given === null) return undefined;
    if (given < channelCount) return given;
    throw new BelayError('DATA-0000', `a Finalize's channel must be from 0 to ${channelCount - 1}`);
  }

  #speechStarted(at: number, index: number): string[] {
    const { sampleRate, channelCount } = this.#stream;
    if (!this.#options.vad_events) return [];
    this.#lastStarts[index] = at;
    return encode({ type: 'SpeechStarted', channel: [index, channelCount], timestamp: at / sampleRate });
  }

  /** A whisper, or a very faint voice, is not told from noise by its sound. Words that the model is sure of show it. */
  #startByWords(event: Interim | Final, index: number): string[] {
    const [first] = event.words;
    const announced = (this.#lastStarts[index] ?? -1) >= (this.#lastEndpoints[index] ?? 0);
    if (event.type === 'final' && event.cause === 'endpoint') this.#lastEndpoints[index] = event.end;
    return first && !announced && meanConfidence(event.words) >= SURE ? this.#speechStarted(first.start, index) : [];
  }

  #results(event: Interim | Final, channel: number[]): string[] {
    const { sampleRate } = this.#stream;
    const final = event.type === 'final';
    const { language, detect_language: detect } = this.#options;
    const detecting = language === undefined ? detect : language === MULTI;
    const languages = final && detecting && event.language && event.words.length > 0 ? [event.language] : undefined;
    const words = event.words.map((word) => deepgramWordOf(word, sampleRate));
    const [transcript, confidence] = [transcriptOf(event.words), meanConfidence(event.words)];
    return encode({
      type: 'Results',
      channel_index: channel,
      start: event.start / sampleRate,
      duration: (event.end - event.start) / sampleRate,
      is_final: final,
      speech_final: final && event.speechFinal,
      from_finalize: final && event.cause === 'finalize',
      channel: { alternatives: [{ transcript, confidence, words, languages }] },
      metadata: this.#metadata,
      belay: final ? this.#belay(event) : undefined,
    });
  }

  #belay({ timing, truncated, gaps, checkpoint, source }: Final): BelayField {
    const { sampleRate } = this.#stream;
    return {
      latency_ms: timing ? Math.round((timing.answeredAt - timing.requestedAt) * 10) / 10 : 0,
      truncated,
      gaps: gaps.map(({ start, end }) => ({ start: start / sampleRate, end: end / sampleRate })),
      checkpoint: this.#stream.seal(checkpoint),
      replay_from: checkpoint.replayFrom / sampleRate,
      source,
    };
  }
}

function messageOf(text: string): z.output<typeof clientMessage> {
  try {
    return clientMessage.parse(JSON.parse(text));
  } catch {
    const expected = 'JSON whose type is KeepAlive, Finalize or CloseStream';
    throw new BelayError('DATA-0000', `a text message must be ${expected}; send audio as binary`);
  }
}
