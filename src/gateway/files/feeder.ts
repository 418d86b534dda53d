import { decodeChannels, decodeFile, type FileOptions } from '../../audio/files/decode.js';
import { AudioError, type AudioErrorKind } from '../../audio/format.js';
import type { StreamFacts, StreamRequest } from '../../dialects/dialect.js';
import type { FileSegment } from '../../dialects/file-transcript.js';
import { BelayError, type ErrorCode } from '../../protocol/errors.js';
import type { Services } from '../services.js';
import { Transcription } from '../streams/transcription.js';
import { Collector } from './collector.js';
import type { FileJob } from './jobs.js';

const AUDIO_CODES: Record<AudioErrorKind, ErrorCode> = {
  undecodable: 'DATA-0000',
  unsupported: 'UNSUPPORTED_MEDIA',
  'too-large': 'TOO_LARGE',
};

export const refusalOf = (error: unknown): unknown =>
  error instanceof AudioError ? new BelayError(AUDIO_CODES[error.kind], error.message) : error;

export interface FeedOrder {
  readonly request: StreamRequest;
  /** Is given each segment as it is ready. Returns true if it sent it on: the file is then metered even if it fails. */
  onSegment?(segment: FileSegment, stream: StreamFacts): boolean;
}

/** Feeds one file's audio to a transcription, which it opens as late as it can: what is not audio takes no slot. */
export class FileFeeder {
  readonly #services: Services;
  readonly #job: FileJob;
  readonly #order: FeedOrder;
  readonly #stopped = new AbortController();
  #collector: Collector | undefined;

  constructor(services: Services, job: FileJob, order: FeedOrder) {
    this.#services = services;
    this.#job = job;
    this.#order = order;
  }

  async run(source: AsyncIterable<Uint8Array>, given: FileOptions, apart: boolean): Promise<Collector> {
    const { signal, permit } = this.#job;
    const hangUp = (): void => this.#stop(signal.reason);
    signal.addEventListener('abort', hangUp);
    permit.overBudget.addEventListener('abort', () => this.#stop(permit.overBudget.reason));
    // Admitting first starts no ffmpeg for a file that is refused, but only ffmpeg can count some files' channels.
    const host = given.host && { ...given.host, admit: async () => apart || this.#admitted(1) };
    const options = { ...given, host, signal: this.#stopped.signal };
    try {
      signal.throwIfAborted();
      for await (const block of apart ? decodeChannels(source, options) : decodeFile(source, options)) {
        const blocks = Array.isArray(block) ? block : [block];
        const collector = await this.#admitted(blocks.length);
        collector.audio(blocks);
        await permit.room(this.#stopped.signal);
        if (!(await collector.transcription.room())) break;
      }
      (await this.#admitted(1)).transcription.close();
    } catch (error) {
      if (!this.#collector) throw error;
      this.#stop(refusalOf(error));
    }
    const collector = await this.#admitted(1);
    const error = await collector.outcome;
    if (error) throw error;
    return collector;
  }

  async #admitted(channelCount: number): Promise<Collector> {
    if (this.#collector) return this.#collector;
    const { requester, permit } = this.#job;
    const { signal } = this.#stopped;
    signal.throwIfAborted();
    const transcription = await Transcription.open(
      this.#services,
      requester,
      { ...this.#order.request, channelCount },
      'file',
    );
    this.#collector = new Collector(transcription, {
      permit,
      // Who spoke, and the order of channels that are decoded at their own paces, are known only at the end.
      segment: (segment) => !transcription.diarized && (this.#order.onSegment?.(segment, transcription) ?? false),
      ended: () => this.#stopped.abort(),
    });
    if (signal.aborted) this.#stop(signal.reason);
    return this.#collector;
  }

  /** Nobody will read the text, so no more of it is decoded. A transcription that has ended keeps its own cause. */
  #stop(cause: unknown): void {
    this.#stopped.abort(cause);
    const transcription = this.#collector?.transcription;
    if (this.#job.signal.aborted) transcription?.drop();
    else if (cause instanceof BelayError) transcription?.drop(cause);
    else transcription?.fail(cause);
  }
}
