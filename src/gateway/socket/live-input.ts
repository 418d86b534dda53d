import type { Hash } from 'node:crypto';
import { LiveDecoder } from '../../audio/decoder.js';
import { AudioError, type DeclaredFormat, rawLayout } from '../../audio/format.js';
import type { WallMs } from '../../contract/clocks.js';
import { BelayError } from '../../protocol/errors.js';
import type { AudioQueue, Transcription } from '../streams/transcription.js';

/** A chunk of 320 ms at 16 kHz, with room to spare. */
const BATCH_BYTES = 12 * 1024;
/** How long one client may hold the event loop before the others are served. */
const TIME_SLICE_MS = 4;
/** What a queued item costs beyond its bytes, so that a flood of tiny frames counts too. */
export const ITEM_BYTES = 128;
const NO_SAMPLES = new Int16Array(0);

type Item = Uint8Array | (() => void);

const costOf = (item: Item): number => ITEM_BYTES + (typeof item === 'function' ? 0 : item.length);

/**
 * Decodes a live client's audio for its transcription, and keeps each command in its place among the frames.
 *
 * Small frames are batched until there is enough audio for the session to act on. Most of a frame's cost is in bringing
 * a cold session into the processor's cache, and this does that about once a chunk, at the frame that matters. Audio
 * that comes at the pace of speech is then decoded where it lies. A burst, or a frame that expands, is queued and
 * decoded a time slice at a time.
 */
export class LiveInput implements AudioQueue {
  decoder: LiveDecoder;
  queuedBytes = 0;
  readonly #transcription: Transcription;
  readonly #hash: Hash | undefined;

  readonly #batch = new Uint8Array(BATCH_BYTES);
  #batchLength = 0;
  #batchLimit = 0;
  #batchedAt: WallMs = 0;

  #queue: Item[] = [];
  /** When the item in hand came, or left the queue. */
  #now: WallMs = 0;
  #spentMs = 0;
  #yielding = false;
  #closed = false;

  #samplesPerRawByte: number;
  /** Neither counts the batch, which only raw audio waits in. */
  #rawSamples = 0;
  #pushedBytes = 0;
  #decodedBytes = 0;
  #decodedSamples = 0;

  constructor(transcription: Transcription, hash: Hash | undefined) {
    const { format } = transcription.request;
    this.#transcription = transcription;
    this.#hash = hash;
    this.decoder = this.#decoderFor(format);
    this.#samplesPerRawByte = this.#densityOf(format);
  }

  /** Raw audio is counted exactly. The rest of a container is taken to be as dense as the part that was decoded. */
  get arrivedSamples(): number {
    if (!this.decoder.isContainer) return Math.round(this.#rawSamples + this.#batchLength * this.#samplesPerRawByte);
    return this.#decodedBytes && Math.round((this.#pushedBytes * this.#decodedSamples) / this.#decodedBytes);
  }

  /** The bytes are valid only during the call. */
  audio(frame: Uint8Array, now: WallMs = performance.now()): void {
    if (this.#batchLength === 0) {
      const slackBytes = this.queuedBytes > 0 ? 0 : this.decoder.bytesFor(this.#transcription.slackSamples);
      this.#batchLimit = Math.min(slackBytes, BATCH_BYTES);
    }
    const length = this.#batchLength + frame.length;
    const due = frame.length === 0 || length >= this.#batchLimit;
    if (length > BATCH_BYTES || (due && this.#batchLength === 0)) {
      this.flushBatch();
      this.#pushAudio(frame, now);
      return;
    }
    this.#batch.set(frame, this.#batchLength);
    this.#batchLength = length;
    this.#batchedAt = now;
    if (due) this.flushBatch();
  }

  /** Runs `action` once all the audio so far has been decoded. */
  afterAudio(action: () => void): void {
    this.flushBatch();
    this.#push(action);
  }

  /** For the audio that comes from now on. */
  changeFormat(format: DeclaredFormat): void {
    this.afterAudio(() => {
      this.decoder.flush();
      this.decoder.close();
      this.decoder = this.#decoderFor(format);
    });
    this.#samplesPerRawByte = this.#densityOf(format);
  }

  flushBatch(): void {
    const length = this.#batchLength;
    this.#batchLength = 0;
    if (length > 0) this.#pushAudio(this.#batch.subarray(0, length), this.#batchedAt);
  }

  close(): void {
    this.#closed = true;
    this.#queue = [];
    this.queuedBytes = 0;
    this.decoder.close();
  }

  #densityOf(format: DeclaredFormat): number {
    const raw = rawLayout(format);
    return raw ? this.#transcription.sampleRate / raw.sampleRate / raw.type.bytes / raw.channels : 0;
  }

  #decoderFor(format: DeclaredFormat): LiveDecoder {
    const transcription = this.#transcription;
    return new LiveDecoder(format, transcription.sampleRate, (samples, channel) => {
      if (channel === 0) this.#decodedSamples += samples.length;
      const { channels } = this.decoder;
      if (format.multichannel && channels !== transcription.channelCount) {
        throw new AudioError('undecodable', `the audio's header calls for channels=${channels}: connect with that`);
      }
      transcription.audio(samples, channel, this.#now);
    });
  }

  #pushAudio(bytes: Uint8Array, arrivedAt: WallMs): void {
    const transcription = this.#transcription;
    const decodedBefore = this.#decodedSamples;
    this.#pushedBytes += bytes.length;
    this.#rawSamples += bytes.length * this.#samplesPerRawByte;
    this.#hash?.update(bytes);
    this.#push(bytes, arrivedAt);
    if (this.#decodedSamples !== decodedBefore) return;
    // A frame that is empty, or holds part of a header, still shows that the client is there.
    for (let channel = 0; channel < transcription.channelCount; channel++) transcription.audio(NO_SAMPLES, channel);
  }

  #push(item: Item, arrivedAt?: WallMs): void {
    if (this.#closed) return;
    const rest = this.#yielding ? item : this.#work(item, arrivedAt);
    if (rest && !this.#closed) {
      this.#queue.push(typeof rest === 'function' ? rest : rest.slice());
      this.queuedBytes += costOf(rest);
      this.#transcription.account();
    }
    if (!this.#yielding && (rest || this.#spentMs >= TIME_SLICE_MS)) this.#yield();
  }

  #yield(): void {
    this.#yielding = true;
    setImmediate(() => this.#workOnQueue());
  }

  #workOnQueue(): void {
    this.#spentMs = 0;
    let done = 0;
    for (let item = this.#queue[0]; item && this.#spentMs < TIME_SLICE_MS; item = this.#queue[done]) {
      this.queuedBytes -= costOf(item);
      const rest = this.#work(item);
      if (rest && !this.#closed) {
        this.#queue[done] = rest;
        this.queuedBytes += costOf(rest);
      } else done++;
    }
    // All at once, since each shift of a long array would move the whole of it.
    this.#queue.splice(0, done);
    this.#yielding = false;
    if (this.queuedBytes > 0) this.#yield();
    this.#transcription.account();
  }

  /** Gives the bytes that the decoder left. */
  #work(item: Item, arrivedAt?: WallMs): Uint8Array | null {
    const startedAt = performance.now();
    this.#now = arrivedAt ?? startedAt;
    try {
      if (typeof item === 'function') {
        item();
        return null;
      }
      const taken = this.decoder.push(item);
      this.#decodedBytes += taken;
      return taken < item.length ? item.subarray(taken) : null;
    } catch (error) {
      this.close();
      this.#transcription.fail(error instanceof AudioError ? new BelayError('DATA-0000', error.message) : error);
      return null;
    } finally {
      this.#spentMs += performance.now() - startedAt;
    }
  }
}
