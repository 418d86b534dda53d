// A file goes through the same sessions as a call, read no faster than the recognizers go.
//
// `FileJobs` first has it wait for a share of the gateway's memory, while `ReadAhead` keeps the upload on disk. Then a
// pool is chosen, which sets the sample rate, the file is decoded into a transcription, and `FileClient` keeps the
// words. A file that has to be read twice, or from its end, is stored whole. The transcript is whole or it is
// refused: a gap, which a call would be told of, fails a file.

import { createHash } from 'node:crypto';
import { addAbortListener } from 'node:events';
import { decodeChannels } from '../../audio/files/decode.js';
import { AudioError } from '../../audio/format.js';
import { holdDifferentSounds } from '../../audio/mixer.js';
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

/** Is given each segment as it is ready, to send it on. The file is then metered even if it fails. */
export type SegmentListener = (segment: FileSegment, stream: StreamFacts) => void;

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

/** Gives the whole transcript or throws the refusal. By then its slots, lease and decoder are given back. */
export async function transcribeFile(
  services: Services,
  job: FileJob,
  order: FileOrder,
  bytes: AsyncIterable<Uint8Array>,
  onSegment?: SegmentListener,
): Promise<FileTranscript> {
  const { requester, signal } = job;
  const { request, pool } = poolForFile(services, requester, order);
  const source = order.diarize ? await job.store(bytes) : bytes;
  const options = { sampleRate: pool.config.sampleRate, signal, declared: request.format, host: job };
  const knownSpeakers = order.known && (await readReferences(order.known, options));
  let diarize: StreamRequest['diarize'];
  if (order.diarize) diarize = (await holdDifferentSounds(decodeChannels(source, options))) ? 'channel' : 'voice';
  const apart = diarize === 'channel' || request.format.multichannel === true;

  // The transcription is opened as late as it can be, so that a file which is not audio takes no slot.
  let client: FileClient | undefined;
  const open = async (channelCount: number): Promise<FileClient> => {
    signal.throwIfAborted();
    const asked = { ...request, diarize, knownSpeakers, channelCount };
    return new FileClient(await Transcription.open(services, requester, asked, FILE_POLICY), job, onSegment);
  };
  // Admit before starting ffmpeg, unless the channels are kept apart: then ffmpeg may have to count them first.
  const admit = async (): Promise<void> => {
    if (!apart) client ??= await open(1);
  };
  let audioChannels = 1;
  const onFormat = (format: { channels: number }): void => {
    audioChannels = format.channels;
  };
  const unread: Warning[] = [];
  const onWarning = (message: string): number => unread.push({ parameter: 'file', type: 'unread', message });
  const decoded = decodeChannels(source, { ...options, host: { ...job, admit }, onFormat, onWarning }, apart);
  try {
    for await (const blocks of decoded) {
      client ??= await open(blocks.length);
      if (!(await client.audio(blocks))) break;
    }
    client ??= await open(1);
    client.stream.close();
  } catch (error) {
    if (!client) throw signal.reason ?? error;
    job.stop(error instanceof AudioError ? toClientError(error, services.log) : error);
  }
  const error = await client.outcome;
  if (error) throw error;

  const { channels, ...speakers } = await withSpeakers(client.stream, client.channels);
  const language = request.language ?? (pool.languages?.length === 1 ? pool.languages[0] : undefined);
  const warnings = [...unread, ...requester.note.warnings, ...unexpectedLanguage(channels, order)];
  return { stream: client.stream, audioChannels, channels, ...speakers, language, warnings };
}

/** A model detects among all the languages that it knows. */
function unexpectedLanguage(channels: FileTranscript['channels'], { detection }: FileOrder): Warning[] {
  const heard = detectedLanguages(channels)[0]?.code;
  if (!heard || !detection?.among.length || detection.among.some((code) => sameLanguage(code, heard))) return [];
  const message = `the language was heard as ${heard}, which is none of those given`;
  return [{ parameter: detection.option, type: 'unsupported_language', message }];
}

/** Does for a file what a socket does for a call: it feeds the audio to a transcription, and takes the finals. */
class FileClient implements TranscriptionClient {
  readonly stream: Transcription;
  readonly channels: FileSegment[][];
  #settle!: (error: BelayError | null) => void;
  /** Null when the transcript is whole. */
  readonly outcome = new Promise<BelayError | null>((resolve) => {
    this.#settle = resolve;
  });
  readonly #job: FileJob;
  readonly #onSegment: SegmentListener | undefined;
  /** The channels whose speaker is in the middle of a turn. */
  readonly #inTurn = new Set<number>();
  #incomplete: BelayError | null = null;
  #wordBytes = 0;

  constructor(stream: Transcription, job: FileJob, onSegment: SegmentListener | undefined) {
    this.stream = stream;
    this.channels = Array.from({ length: stream.channelCount }, () => []);
    this.#job = job;
    this.#onSegment = onSegment;
    stream.start(this);
    // Nobody will read the text, so no more of it is decoded. A transcription that has ended keeps its own cause.
    addAbortListener(job.signal, () => {
      const { reason } = job.signal;
      if (!job.wanted()) stream.drop();
      else if (reason instanceof BelayError) stream.drop(reason);
      else stream.fail(reason);
    });
  }

  /** Resolves when there is room for more, with false if no more is taken. */
  async audio(blocks: readonly Int16Array[]): Promise<boolean> {
    for (const [channel, samples] of blocks.entries()) this.stream.audio(samples, channel);
    this.#job.hold(this.stream.backlogBytes, this.#wordBytes);
    await this.#job.room();
    return this.stream.room();
  }

  event(event: SessionEvent, channel: number): void {
    if (event.type !== 'final') return;
    const { words, gaps, truncated, speechFinal, start, cause, language, lateStop } = event;
    if (gaps.length > 0 || truncated) {
      const seconds = Math.floor((gaps[0]?.start ?? start) / this.stream.sampleRate);
      const message = `the recognizers failed ${seconds} s into the file: send it again`;
      this.#incomplete ??= new BelayError('INCOMPLETE', message);
      // At a close the stream is ending anyway, and may know a better reason.
      if (cause !== 'close') this.stream.fail(this.#incomplete);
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
      if (!this.stream.diarized) this.#onSegment?.(segment, this.stream);
    }
    if (speechFinal) this.#inTurn.delete(channel);
    this.#job.hold(this.stream.backlogBytes, this.#wordBytes);
  }

  refunds({ code }: BelayError): boolean {
    const delivered = this.#onSegment && !this.stream.diarized && this.#wordBytes > 0;
    // No refund after running out of quota, or a tenant could retry the same file for ever at no cost.
    return !delivered && code !== 'QUOTA_SPENT';
  }

  ended(error: BelayError | null): void {
    this.#job.hold(0, this.#wordBytes);
    this.#job.stop();
    this.#settle(error ?? this.#incomplete);
  }
}
