import type { JobOptions, OfflineResult } from '../../protocol/sherpa-offline.js';
import { type BatchRun, DecodeSpan } from '../traces.js';
import type { Abilities } from './abilities.js';
import { continued, type ModelToken, resultOf } from './model-tokens.js';
import type { Priority } from './policy.js';
import { endOfPart } from './sound-levels.js';
import type { UtteranceReply, UtteranceRequest } from './worker.js';

/** Audio that is too long for one decode is cut into parts of at most this. Every model hears as much. */
const PART_SECONDS = 15;

/** One request, from its last byte to its result. A long one is decoded in parts, so that others can go between. */
export class OfflineJob {
  priority: Priority;
  readonly piece: number | undefined;
  /** Since when its next part has waited. */
  readySince = performance.now();
  /** Set once the job has ended. */
  result: OfflineResult | undefined;
  readonly #abandoned = new AbortController();
  readonly signal: AbortSignal = this.#abandoned.signal;
  readonly #request: UtteranceRequest;
  readonly #fitsOneDecode: boolean;
  readonly #span: DecodeSpan;
  #tokens: ModelToken[] = [];
  #language: string | undefined;
  #decodeMs = 0;
  #decodedSamples = 0;
  /** Where the part that is being decoded ends. */
  #decodingTo: number | undefined;

  /** `error` says that the options could not be read. */
  constructor(
    { samples: received, sampleRate }: Pick<UtteranceRequest, 'samples' | 'sampleRate'>,
    { error, priority, piece, traceparent, ...asked }: JobOptions & { readonly error?: string },
    abilities: Abilities,
  ) {
    const context = asked.context && { samples: received.slice(0, asked.context.samples), text: asked.context.text };
    const samples = context ? received.slice(context.samples.length) : received;
    const options = error ? { error } : abilities.check(asked, sampleRate);
    this.#request = { samples, sampleRate, context, options: 'error' in options ? {} : options };
    this.#fitsOneDecode = samples.length <= (abilities.maxJobMs * sampleRate) / 1000;
    this.priority = priority ?? (this.#fitsOneDecode ? 'answer' : 'file');
    this.piece = piece;
    this.#span = new DecodeSpan('belay.engine.job', traceparent);
    if ('error' in options) this.#finish({ text: '', error: options.error });
    else if (samples.length === 0) this.#finish(this.#words());
  }

  get decoding(): boolean {
    return this.#decodingTo !== undefined;
  }

  takePart(): UtteranceRequest {
    const { samples, sampleRate, context, options } = this.#request;
    const from = this.#decodedSamples;
    this.#decodingTo = this.#fitsOneDecode ? samples.length : endOfPart(samples, sampleRate, from, PART_SECONDS);
    const language = options.language ?? this.#language;
    return {
      samples: samples.slice(from, this.#decodingTo),
      sampleRate,
      context: from === 0 ? context : undefined,
      options: { ...options, language, once: this.priority === 'interim' },
    };
  }

  deliver(reply: UtteranceReply, run: BatchRun): void {
    const { samples, sampleRate } = this.#request;
    const startSeconds = this.#decodedSamples / sampleRate;
    this.#decodedSamples = this.#decodingTo ?? samples.length;
    this.#decodingTo = undefined;
    this.#decodeMs += run.endedAt - run.startedAt;
    this.readySince = run.endedAt;
    if (this.result) return;
    this.#span.decoded(run, true);
    if (!('tokens' in reply)) {
      this.#finish({ text: '', ...reply, decode_ms: Math.round(this.#decodeMs) });
      return;
    }
    this.#tokens = continued(this.#tokens, reply.tokens, startSeconds);
    if (reply.tokens.length > 0) this.#language ??= reply.language;
    if (this.#decodedSamples === samples.length) this.#finish(this.#words());
  }

  /** Ends it without words, unless its last part is being decoded already. */
  skip(): void {
    if (this.#decodingTo !== this.#request.samples.length) this.#finish({ text: '', skipped: true });
  }

  /** Ends it without words. A decode cannot be interrupted, but the hearings that would follow it can. */
  abandon(): void {
    this.#abandoned.abort();
    this.#finish({ text: '', skipped: true });
  }

  #words(): OfflineResult {
    return { ...resultOf({ tokens: this.#tokens, language: this.#language }), decode_ms: Math.round(this.#decodeMs) };
  }

  #finish(result: OfflineResult): void {
    if (this.result) return;
    this.result = result;
    this.#span.end({ 'belay.priority': this.priority, 'belay.outcome': outcomeOf(result) });
  }
}

export const OUTCOMES = ['words', 'no-words', 'voice', 'skipped', 'error'] as const;
export type Outcome = (typeof OUTCOMES)[number];

export function outcomeOf({ text, skipped, error, vector }: OfflineResult): Outcome {
  if (error) return 'error';
  if (skipped) return 'skipped';
  if (vector) return 'voice';
  return text ? 'words' : 'no-words';
}
