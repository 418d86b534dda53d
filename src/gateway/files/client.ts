import { decodeChannels, type FileOptions } from '../../audio/files/decode.js';
import type { StreamFacts, StreamRequest } from '../../dialects/dialect.js';
import type { FileSegment } from '../../dialects/file-transcript.js';
import { BelayError } from '../../protocol/errors.js';
import { withStop } from '../../session/alignment.js';
import type { SessionEvent } from '../../session/events.js';
import type { Services } from '../services.js';
import { Transcription, type TranscriptionClient } from '../streams/transcription.js';
import type { FileJob } from './jobs.js';
import { refusalOf } from './source.js';

/** Roughly what V8 takes for the objects, apart from the text. */
const WORD_BYTES = 128;
const SEGMENT_BYTES = 256;

/** Is given each segment as it is ready. Returns true if it sent it on: the file is then metered even if it fails. */
export type SegmentListener = (segment: FileSegment, stream: StreamFacts) => boolean;

/**
 * Does for a file what a socket does for a call: it feeds the audio to a transcription, and takes the finals. It opens
 * the transcription as late as it can, so that a file which is not audio takes no slot.
 */
export class FileClient implements TranscriptionClient {
  readonly channels: FileSegment[][] = [];
  readonly #services: Services;
  readonly #job: FileJob;
  readonly #request: StreamRequest;
  readonly #onSegment: SegmentListener | undefined;
  readonly #stopped = new AbortController();
  /** The channels whose speaker is in the middle of a turn. */
  readonly #inTurn = new Set<number>();
  #transcription: Transcription | undefined;
  #settle!: (error: BelayError | null) => void;
  /** Null when the transcript is whole. */
  readonly #outcome = new Promise<BelayError | null>((resolve) => {
    this.#settle = resolve;
  });
  #incomplete: BelayError | null = null;
  #wordBytes = 0;
  #delivered = false;

  constructor(services: Services, job: FileJob, request: StreamRequest, onSegment: SegmentListener | undefined) {
    this.#services = services;
    this.#job = job;
    this.#request = request;
    this.#onSegment = onSegment;
  }

  /** Gives the transcription once it has ended with every word, or throws. `apart`: the channels are not mixed. */
  async run(source: AsyncIterable<Uint8Array>, given: FileOptions, apart: boolean): Promise<Transcription> {
    const job = this.#job;
    for (const each of [job.signal, job.overBudget]) each.addEventListener('abort', () => this.#stop(each.reason));
    // Admit before starting ffmpeg, unless the channels are kept apart: then ffmpeg may have to count them first.
    const host = given.host && { ...given.host, admit: async () => apart || this.#opened(1) };
    const options = { ...given, host, signal: this.#stopped.signal };
    try {
      job.signal.throwIfAborted();
      for await (const blocks of decodeChannels(source, options, apart)) {
        const transcription = await this.#opened(blocks.length);
        for (const [channel, samples] of blocks.entries()) transcription.audio(samples, channel);
        job.hold(transcription.backlogBytes, this.#wordBytes);
        await job.room(this.#stopped.signal);
        if (!(await transcription.room())) break;
      }
      (await this.#opened(1)).close();
    } catch (error) {
      if (!this.#transcription) throw error;
      this.#stop(refusalOf(error));
    }
    const error = await this.#outcome;
    if (error) throw error;
    return this.#opened(1);
  }

  event(event: SessionEvent, channel: number): void {
    const transcription = this.#transcription;
    if (event.type !== 'final' || !transcription) return;
    const { words, gaps, truncated, speechFinal, start, cause, language, lateStop } = event;
    if (gaps.length > 0 || truncated) {
      const seconds = Math.floor((gaps[0]?.start ?? start) / transcription.sampleRate);
      const message = `the recognizers failed ${seconds} s into the file: send it again`;
      this.#incomplete ??= new BelayError('INCOMPLETE', message);
      // At a close the stream is ending anyway, and may know a better reason.
      if (cause !== 'close') transcription.fail(this.#incomplete);
    }
    if (this.#incomplete) return;
    const segments = this.channels[channel] ?? [];
    const last = segments.at(-1);
    if (lateStop && last) segments[segments.length - 1] = { ...last, words: withStop(last.words, lateStop) };
    if (words.length > 0) {
      const segment = { channel, words, language, startsTurn: !this.#inTurn.has(channel) };
      segments.push(segment);
      this.#inTurn.add(channel);
      this.#wordBytes += words.reduce((bytes, { text }) => bytes + WORD_BYTES + 2 * text.length, SEGMENT_BYTES);
      // Who spoke, and the order of channels that are decoded at their own paces, are known only at the end.
      if (!transcription.diarized && this.#onSegment?.(segment, transcription)) this.#delivered = true;
    }
    if (speechFinal) this.#inTurn.delete(channel);
    this.#job.hold(transcription.backlogBytes, this.#wordBytes);
  }

  refunds({ code }: BelayError): boolean {
    // No refund after running out of quota, or a tenant could retry the same file for ever at no cost.
    return !this.#delivered && code !== 'QUOTA_SPENT';
  }

  ended(error: BelayError | null): void {
    this.#job.hold(0, this.#wordBytes);
    this.#stopped.abort();
    this.#settle(error ?? this.#incomplete);
  }

  async #opened(channelCount: number): Promise<Transcription> {
    if (this.#transcription) return this.#transcription;
    const { signal } = this.#stopped;
    signal.throwIfAborted();
    const request = { ...this.#request, channelCount };
    this.#transcription = await Transcription.open(this.#services, this.#job.requester, request, 'file');
    while (this.channels.length < channelCount) this.channels.push([]);
    this.#transcription.start(this);
    if (signal.aborted) this.#stop(signal.reason);
    return this.#transcription;
  }

  /** Nobody will read the text, so no more of it is decoded. A transcription that has ended keeps its own cause. */
  #stop(cause: unknown): void {
    this.#stopped.abort(cause);
    if (this.#job.signal.aborted) this.#transcription?.drop();
    else if (cause instanceof BelayError) this.#transcription?.drop(cause);
    else this.#transcription?.fail(cause);
  }
}
