import type { Context } from '@opentelemetry/api';
import type { OnlineResult } from 'sherpa-onnx-node';
import type { WebSocket } from 'ws';
import { type ChunkGrid, resultsDue } from '../../contract/chunk-grid.js';
import { DONE, DONE_REPLY, HURRY } from '../../protocol/sherpa.js';
import { contextFromTraceparent } from '../../telemetry/telemetry.js';
import type { ConnectionSlot, UpgradeOptions } from '../runtime.js';
import { exactPadding, SAMPLE_RATE, SampleQueue, toMs } from '../samples.js';
import { type BatchRun, DecodeSpan } from '../traces.js';
import type { Chunk } from './worker.js';

/** With this much audio waiting, the socket is not read. */
const MAX_QUEUED_SAMPLES = 30 * SAMPLE_RATE;
/** With this many bytes of results unsent, the stream is not decoded. */
const MAX_UNSENT_BYTES = 1024 * 1024;
/** A wait for more chunks than this is a backlog, and must not go before other streams' last words. */
const MAX_URGENT_CHUNKS = 8;
/** Audio this far ahead of the clock is no call. A replay after a failover is shorter. */
const BULK_AHEAD_MS = 15_000;

/** `urgent`: someone waits for it. `live`: a call's next interim. `bulk`: a file, or a backlog. */
export const RANKS = ['urgent', 'live', 'bulk'] as const;
export type Rank = (typeof RANKS)[number];

const NO_WORDS: OnlineResult = { text: '', tokens: [], timestamps: [], ys_probs: [], segment: 0, start_time: 0 };

interface StreamingOptions extends UpgradeOptions {
  readonly id: number;
  readonly timing: ChunkGrid;
  /** The silence that the model needs, in samples. */
  readonly leadIn: number;
  readonly tail: number;
}

export interface StreamingHost {
  /** The connection has a chunk to decode. */
  wake(): void;
  /** The connection has ended. Called once. */
  remove(connection: StreamingConnection): void;
}

/** One connection: audio in, a result out for each decoded chunk, and `is_eof` on the last message after `Done`. */
export class StreamingConnection {
  readonly #socket: WebSocket;
  readonly #options: StreamingOptions;
  readonly #host: StreamingHost;
  readonly #slot: ConnectionSlot;
  readonly #queue: SampleQueue;
  readonly #segments = new Segments();
  readonly #openedAt = performance.now();
  /** When its next chunk became ready. */
  readySince = this.#openedAt;
  #state: 'open' | 'finishing' | 'ended' = 'open';
  #takenSamples = 0;
  #decodedChunks = 0;
  #latest = NO_WORDS;
  /** Someone waits until this many chunks are decoded. */
  #awaited: { chunks: number; span: DecodeSpan } | undefined;

  constructor(socket: WebSocket, options: StreamingOptions, slot: ConnectionSlot, host: StreamingHost) {
    this.#slot = slot;
    this.#socket = socket;
    this.#options = options;
    this.#host = host;
    this.#queue = new SampleQueue(options.int16 ? Int16Array : Float32Array);
    this.#queue.pushSilence(this.#leadIn);
    socket.on('message', (data: Buffer, binary) => this.#receive(data, binary));
    // After an error, ws closes the socket itself with the code that fits.
    for (const end of ['error', 'close']) socket.on(end, () => this.#end());
  }

  get id(): number {
    return this.#options.id;
  }

  get ready(): boolean {
    return this.#decodedChunks < this.#receivedChunks && this.#socket.bufferedAmount < MAX_UNSENT_BYTES;
  }

  rank(now: number): Rank {
    if (this.#options.lowPriority) return 'bulk';
    if (this.#lastWordsAwaited) return 'urgent';
    return toMs(this.#receivedSamples) - (now - this.#openedAt) > BULK_AHEAD_MS ? 'bulk' : 'live';
  }

  takeChunk(): Chunk {
    const { id, language, timing } = this.#options;
    const samples = this.#queue.take(this.#takenSamples === 0 ? timing.window : timing.chunk);
    this.#takenSamples += samples.length;
    if (this.#socket.isPaused && this.#queue.length < MAX_QUEUED_SAMPLES) this.#socket.resume();
    return { streamId: id, language, samples };
  }

  deliver(result: OnlineResult | undefined, run: BatchRun): void {
    if (this.#state === 'ended') return;
    if (!result) {
      this.#end();
      this.#socket.close(1011, 'the recognizer gave a result that cannot be read');
      return;
    }
    this.#slot.keepAlive();
    this.#awaited?.span.decoded(run, this.#lastWordsAwaited);
    this.#latest = result;
    this.#decodedChunks++;
    this.readySince = run.endedAt;
    this.#settleWait();
    if (!this.#finishIfDecoded()) this.#sendResult(false);
  }

  get #leadIn(): number {
    return this.#options.padded ? this.#options.leadIn : 0;
  }

  get #receivedSamples(): number {
    return this.#takenSamples + this.#queue.length;
  }

  get #receivedChunks(): number {
    return resultsDue(this.#options.timing, this.#receivedSamples);
  }

  get #lastWordsAwaited(): boolean {
    return this.#awaited !== undefined && this.#awaited.chunks - this.#decodedChunks <= MAX_URGENT_CHUNKS;
  }

  #receive(data: Buffer, binary: boolean): void {
    if (this.#state !== 'open') return;
    if (this.#decodedChunks === this.#receivedChunks) this.readySince = performance.now();
    if (binary) {
      this.#queue.push(data);
      if (this.#queue.length >= MAX_QUEUED_SAMPLES) this.#socket.pause();
    } else {
      const [command, traceparent] = data.toString().split(' ', 2);
      if (command === DONE) this.#done();
      if (command === HURRY) this.#await(traceparent ? contextFromTraceparent(traceparent) : this.#options.trace);
    }
    if (this.ready) this.#host.wake();
  }

  #done(): void {
    const { padded, timing, tail, trace } = this.#options;
    this.#state = 'finishing';
    if (padded) this.#queue.pushSilence(exactPadding(timing, this.#receivedSamples, tail));
    if (!this.#finishIfDecoded()) this.#await(trace);
  }

  /** A second request while one waits extends it, and keeps its trace. */
  #await(trace: Context): void {
    this.#awaited = {
      chunks: this.#receivedChunks,
      span: this.#awaited?.span ?? new DecodeSpan('belay.engine.flush', trace),
    };
    this.#settleWait();
  }

  #settleWait(): void {
    if (!this.#awaited || this.#decodedChunks < this.#awaited.chunks) return;
    this.#awaited.span.end();
    this.#awaited = undefined;
  }

  #finishIfDecoded(): boolean {
    if (this.#state !== 'finishing' || this.#decodedChunks < this.#receivedChunks) return false;
    // The slot is freed first, so that a caller who reconnects on seeing `is_eof` is never refused.
    this.#end();
    this.#sendResult(true);
    this.#socket.send(DONE_REPLY);
    this.#socket.close(1000);
    return true;
  }

  #sendResult(last: boolean): void {
    const leadInSeconds = toMs(this.#leadIn) / 1000;
    const result = this.#options.onlyNew ? this.#segments.next(this.#latest) : this.#latest;
    const message = {
      ...result,
      timestamps: result.timestamps.map((time) => Math.max(0, Math.round((time - leadInSeconds) * 100) / 100)),
      is_final: last,
      is_eof: last,
      draining: this.#slot.draining || undefined,
    };
    this.#socket.send(JSON.stringify(message), () => {
      // Unsent results may have been all that held the stream back.
      if (this.ready) this.#host.wake();
    });
  }

  #end(): void {
    if (this.#state === 'ended') return;
    this.#state = 'ended';
    this.#awaited?.span.end();
    this.#slot.release();
    this.#host.remove(this);
  }
}

/**
 * Makes each result a segment of its own, so that reading one costs the same however long the stream has run.
 * Once tokens and text differ, as byte tokens make them, the open segment stays open.
 * This is sound only because greedy search never revises a token.
 */
export class Segments {
  #segment = 0;
  /** How much of each list lies in earlier segments. A dropped `<unk>` makes them differ. */
  #sent = { tokens: 0, timestamps: 0, probabilities: 0, text: 0 };

  /** What `whole` adds to the segments before. */
  next(whole: OnlineResult): OnlineResult {
    const sent = this.#sent;
    const tokens = whole.tokens.slice(sent.tokens);
    const text = whole.text.slice(sent.text);
    const result = {
      ...whole,
      text,
      tokens,
      timestamps: whole.timestamps.slice(sent.timestamps),
      ys_probs: whole.ys_probs.slice(sent.probabilities),
      segment: this.#segment,
    };
    // The bytes of one character must be read together, and sherpa-onnx takes back a space if Chinese follows it.
    if (/\S$/.test(text) && tokens.join('').trim() === text.trim()) {
      this.#segment++;
      this.#sent = {
        tokens: whole.tokens.length,
        timestamps: whole.timestamps.length,
        probabilities: whole.ys_probs.length,
        text: whole.text.length,
      };
    }
    return result;
  }
}
