import type { IncomingMessage } from 'node:http';
import type { OnlineResult } from 'sherpa-onnx-node';
import type { WebSocket } from 'ws';
import { type ChunkGrid, resultsDue } from '../../contract/chunk-grid.js';
import { DONE, DONE_REPLY, HURRY, STREAM_HEADERS } from '../../protocol/sherpa.js';
import { Connection, headerOf } from '../connection.js';
import { exactPadding, SAMPLE_RATE, SampleQueue, toMs } from '../samples.js';
import type { Scheduler } from '../scheduler.js';
import { type BatchRun, DecodeSpan } from '../traces.js';
import type { Chunk } from './worker.js';

/** With this much audio waiting, the socket is not read. */
const MAX_QUEUED_SAMPLES = 30 * SAMPLE_RATE;
/** A wait for more chunks than this is a backlog, and must not go before other streams' last words. */
const MAX_URGENT_CHUNKS = 8;
/** Audio this far ahead of the clock is no call. A replay after a failover is shorter. */
const BULK_AHEAD_MS = 15_000;

/** `urgent`: someone waits for it. `live`: a call's next interim. `bulk`: a file, or a backlog. */
export const RANKS = ['urgent', 'live', 'bulk'] as const;
export type Rank = (typeof RANKS)[number];

const NO_WORDS: OnlineResult = { text: '', tokens: [], timestamps: [], ys_probs: [], segment: 0, start_time: 0 };

interface ModelNeeds {
  readonly timing: ChunkGrid;
  /** Silence, in samples. */
  readonly leadIn: number;
  readonly tail: number;
  nearestLanguage(tag: string): string | undefined;
}

let nextId = 0;

/** One connection: audio in, a result out for each decoded chunk, and `is_eof` on the last message after `Done`. */
export class StreamingConnection extends Connection {
  readonly id = nextId++;
  readonly #model: ModelNeeds;
  readonly #modelLanguage: string | undefined;
  /** The engine adds the silence that the model needs. */
  readonly #padded: boolean;
  readonly #queue = new SampleQueue(this.sampleType);
  /** Set if results are to leave out what earlier ones said. */
  readonly #segments: Segments | undefined;
  readonly #openedAt = performance.now();
  /** When its next chunk became ready. */
  readySince = this.#openedAt;
  #takenSamples = 0;
  #decodedChunks = 0;
  #latest = NO_WORDS;
  /** Someone waits until this many chunks are decoded. */
  #awaited: { chunks: number; span: DecodeSpan } | undefined;

  constructor(socket: WebSocket, request: IncomingMessage, scheduler: Scheduler<unknown>, model: ModelNeeds) {
    super(socket, request, scheduler);
    this.#model = model;
    this.#modelLanguage = this.language && model.nearestLanguage(this.language);
    this.#padded = headerOf(request, STREAM_HEADERS.padding) !== 'none';
    if (headerOf(request, STREAM_HEADERS.results) === 'new') this.#segments = new Segments();
    if (this.#padded) this.#queue.pushSilence(model.leadIn);
  }

  get ready(): boolean {
    return this.#decodedChunks < this.#receivedChunks && this.writable;
  }

  rank(now: number): Rank {
    if (this.lowPriority) return 'bulk';
    if (this.#lastWordsAwaited) return 'urgent';
    return toMs(this.#receivedSamples) - (now - this.#openedAt) > BULK_AHEAD_MS ? 'bulk' : 'live';
  }

  takeChunk(): Chunk {
    const { timing } = this.#model;
    const samples = this.#queue.take(this.#takenSamples === 0 ? timing.window : timing.chunk);
    this.#takenSamples += samples.length;
    if (this.socket.isPaused && this.#queue.length < MAX_QUEUED_SAMPLES) this.socket.resume();
    return { streamId: this.id, language: this.#modelLanguage, samples };
  }

  deliver(result: OnlineResult | undefined, run: BatchRun): void {
    if (this.state === 'ended') return;
    if (!result) {
      this.close(1011, 'the recognizer gave a result that cannot be read');
      return;
    }
    this.keepAlive();
    this.#awaited?.span.decoded(run, this.#lastWordsAwaited);
    this.#latest = result;
    this.#decodedChunks++;
    this.readySince = run.endedAt;
    this.#settleWait();
    if (!this.#finishIfDecoded()) this.#sendResult(false);
  }

  get #receivedSamples(): number {
    return this.#takenSamples + this.#queue.length;
  }

  get #receivedChunks(): number {
    return resultsDue(this.#model.timing, this.#receivedSamples);
  }

  get #lastWordsAwaited(): boolean {
    return this.#awaited !== undefined && this.#awaited.chunks - this.#decodedChunks <= MAX_URGENT_CHUNKS;
  }

  protected receive(data: Buffer, binary: boolean): void {
    if (this.#decodedChunks === this.#receivedChunks) this.readySince = performance.now();
    if (binary) {
      this.#queue.push(data);
      if (this.#queue.length >= MAX_QUEUED_SAMPLES) this.socket.pause();
    } else {
      const [command, traceparent] = data.toString().split(' ', 2);
      if (command === DONE) this.#done();
      if (command === HURRY) this.#await(traceparent);
    }
    if (this.ready) this.scheduler.wake();
  }

  protected abandon(): void {
    this.#awaited?.span.end();
  }

  #done(): void {
    const { timing, tail } = this.#model;
    this.state = 'finishing';
    if (this.#padded) this.#queue.pushSilence(exactPadding(timing, this.#receivedSamples, tail));
    if (!this.#finishIfDecoded()) this.#await();
  }

  /** A second request while one waits extends it, and keeps its trace. */
  #await(traceparent?: string): void {
    this.#awaited = {
      chunks: this.#receivedChunks,
      span: this.#awaited?.span ?? new DecodeSpan('belay.engine.flush', traceparent || this.traceparent),
    };
    this.#settleWait();
  }

  #settleWait(): void {
    if (!this.#awaited || this.#decodedChunks < this.#awaited.chunks) return;
    this.#awaited.span.end();
    this.#awaited = undefined;
  }

  #finishIfDecoded(): boolean {
    if (this.state !== 'finishing' || this.#decodedChunks < this.#receivedChunks) return false;
    // The slot is freed first, so that a caller who reconnects on seeing `is_eof` is never refused.
    this.end();
    this.#sendResult(true);
    this.socket.send(DONE_REPLY);
    this.close(1000);
    return true;
  }

  #sendResult(last: boolean): void {
    const leadInSeconds = this.#padded ? toMs(this.#model.leadIn) / 1000 : 0;
    const result = this.#segments?.next(this.#latest) ?? this.#latest;
    const message = {
      ...result,
      timestamps: result.timestamps.map((time) => Math.max(0, Math.round((time - leadInSeconds) * 100) / 100)),
      is_final: last,
      is_eof: last,
      draining: this.draining,
    };
    this.socket.send(JSON.stringify(message), () => {
      // Unsent results may have been all that held the stream back.
      if (this.ready) this.scheduler.wake();
    });
  }
}

/**
 * Makes each result a segment of its own, so that reading one costs the same however long the stream has run.
 * Once tokens and text differ, as byte tokens make them, the open segment stays open.
 * This is sound only because greedy search never revises a token.
 */
export class Segments {
  #segment = 0;
  /** The result in which the last segment ended. Its lists may differ in length, after a dropped `<unk>`. */
  #sent = NO_WORDS;

  /** What `whole` adds to the segments before. */
  next(whole: OnlineResult): OnlineResult {
    const sent = this.#sent;
    const tokens = whole.tokens.slice(sent.tokens.length);
    const text = whole.text.slice(sent.text.length);
    const result = {
      ...whole,
      text,
      tokens,
      timestamps: whole.timestamps.slice(sent.timestamps.length),
      ys_probs: whole.ys_probs.slice(sent.ys_probs.length),
      segment: this.#segment,
    };
    // The bytes of one character must be read together, and sherpa-onnx takes back a space if Chinese follows it.
    if (/\S$/.test(text) && tokens.join('').trim() === text.trim()) {
      this.#segment++;
      this.#sent = whole;
    }
    return result;
  }
}
