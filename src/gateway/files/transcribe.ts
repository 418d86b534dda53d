// A file goes through the same sessions as a call, read no faster than the recognizers go.
//
// `FileJobs` first has it wait for a share of the gateway's memory, while `ReadAhead` keeps the upload on disk. Then a
// pool is chosen, which sets the sample rate, and `FileClient` decodes the file into a transcription and keeps the
// words. A file that has to be read twice, or from its end, is stored whole. The transcript is whole or it is
// refused: a gap, which a call would be told of, fails a file.

import { createHash } from 'node:crypto';
import { channelsDiffer, decodeChannels, type FileOptions } from '../../audio/files/decode.js';
import { AudioError } from '../../audio/format.js';
import { FILE_POLICY } from '../../contract/policy.js';
import { type PrerecordedOptions, prerecorded, prerecordedOrder } from '../../dialects/deepgram/file.js';
import type { StreamFacts, StreamRequest } from '../../dialects/dialect.js';
import { warningHeaders } from '../../dialects/errors.js';
import {
  detectedLanguages,
  type FileOrder,
  type FileSegment,
  type FileTranscript,
} from '../../dialects/file-transcript.js';
import { jsonParts } from '../../dialects/lazy-json.js';
import type { Warning } from '../../protocol/common.js';
import { BelayError } from '../../protocol/errors.js';
import { sameLanguage } from '../../protocol/languages.js';
import { withStop } from '../../session/alignment.js';
import type { SessionEvent } from '../../session/events.js';
import { slicedBody } from '../http/route.js';
import type { SizedBody } from '../http/transport.js';
import { type Services, toClientError } from '../services.js';
import { poolForFile } from '../streams/pool-choice.js';
import { Transcription, type TranscriptionClient } from '../streams/transcription.js';
import { TempFile } from './disk.js';
import type { FileJob } from './jobs.js';
import { downloadedBytes } from './source.js';
import { readReferences, withSpeakers } from './speakers.js';

/** Roughly what V8 takes for the objects, apart from the text. */
const WORD_BYTES = 128;
const SEGMENT_BYTES = 256;

/** Is given each segment as it is ready. Returns true if it sent it on: the file is then metered even if it fails. */
export type SegmentListener = (segment: FileSegment, stream: StreamFacts) => boolean;

/** A file's transcript in Deepgram's API, for a client that waits and for a callback alike. */
export async function transcribePrerecorded(
  services: Services,
  job: FileJob,
  options: PrerecordedOptions,
  source: URL | AsyncIterable<Uint8Array>,
): Promise<{ headers: Record<string, string>; body: Uint8Array | SizedBody }> {
  const { utterances, utt_split: split, callback, callback_method: method } = options;
  if (split !== undefined && !utterances) job.requester.note.ignore('utt_split', 'it needs utterances=true');
  if (method && !callback) job.requester.note.ignore('callback_method', 'it needs callback');
  const bytes = source instanceof URL ? downloadedBytes(services, source, job.signal) : source;
  const hash = createHash('sha256');
  async function* hashed(): AsyncGenerator<Uint8Array> {
    for await (const part of bytes) {
      hash.update(part);
      yield part;
    }
  }
  const stored = bytes instanceof TempFile;
  const transcript = await transcribeFile(services, job, prerecordedOrder(options), stored ? bytes : hashed());
  // A stored file may have been read twice, or only by ffmpeg, so it is hashed in a pass of its own.
  if (stored) for await (const part of bytes) hash.update(part);
  const sha256 = hash.digest('hex');
  return {
    headers: { 'content-type': 'application/json', ...warningHeaders(transcript.warnings) },
    body: await slicedBody(() => jsonParts(prerecorded(transcript, sha256, options))),
  };
}

/** Gives the whole transcript or throws the refusal. By then its slots, lease, decoder and disk are given back. */
export async function transcribeFile(
  services: Services,
  job: FileJob,
  order: FileOrder,
  bytes: AsyncIterable<Uint8Array>,
  onSegment?: SegmentListener,
): Promise<FileTranscript> {
  const { requester, signal } = job;
  try {
    const { request, pool } = poolForFile(services, requester, order);
    const source = order.diarize && !(bytes instanceof TempFile) ? await job.store(bytes) : bytes;
    let audioChannels = 1;
    const options: FileOptions = {
      sampleRate: pool.config.sampleRate,
      signal,
      declared: request.format,
      host: ffmpegHost(job, source),
      onFormat: ({ channels }) => {
        audioChannels = channels;
      },
    };
    const knownSpeakers = order.known && (await readReferences(order.known, { ...options, host: ffmpegHost(job) }));
    const diarize = !order.diarize ? undefined : (await channelsDiffer(source, options)) ? 'channel' : 'voice';

    const unread: Warning[] = [];
    const onWarning = (message: string): number => unread.push({ parameter: 'file', type: 'unread', message });
    const apart = diarize === 'channel' || request.format.multichannel === true;
    const client = new FileClient(services, job, { ...request, diarize, knownSpeakers }, onSegment);
    const stream = await client.run(source, { ...options, onWarning }, apart);
    const { channels, ...speakers } = await withSpeakers(stream, client.channels);

    const language = request.language ?? (pool.languages?.length === 1 ? pool.languages[0] : undefined);
    const warnings = [...unread, ...requester.note.warnings, ...unexpectedLanguage(channels, order)];
    return { stream, audioChannels, channels, ...speakers, language, warnings };
  } finally {
    job.freeDisk();
  }
}

/** A model detects among all the languages that it knows. */
function unexpectedLanguage(channels: FileTranscript['channels'], { detection }: FileOrder): Warning[] {
  const heard = detectedLanguages(channels)[0]?.code;
  if (!heard || !detection?.among.length || detection.among.some((code) => sameLanguage(code, heard))) return [];
  const message = `the language was heard as ${heard}, which is none of those given`;
  return [{ parameter: detection.option, type: 'unsupported_language', message }];
}

/** What ffmpeg needs to decode `source`. A source that is on disk already is not stored twice. */
const ffmpegHost = (job: FileJob, source?: AsyncIterable<Uint8Array>): FileOptions['host'] => ({
  owner: job.requester.principal.tenant,
  store: async (bytes, asSent) => (asSent && source instanceof TempFile ? source : await job.store(bytes)).handle,
  admit: async () => {},
});

/**
 * Does for a file what a socket does for a call: it feeds the audio to a transcription, and takes the finals. It opens
 * the transcription as late as it can, so that a file which is not audio takes no slot.
 */
class FileClient implements TranscriptionClient {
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
      this.#stop(error instanceof AudioError ? toClientError(error, this.#services.log) : error);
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
    this.#transcription = await Transcription.open(this.#services, this.#job.requester, request, FILE_POLICY);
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
