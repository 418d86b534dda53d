import type { DecodingThread } from '../decoding-thread.js';
import { DecodeMetrics } from '../metrics.js';
import type { StreamingConnection, StreamingHost } from './connection.js';
import { nextBatch, type ReadyChunk } from './policy.js';
import type { StreamingReply, StreamingRequest } from './worker.js';

type Thread = DecodingThread<StreamingRequest, StreamingReply>;

/** Calls count as being in progress for this long after one's last chunk. It spans the longest chunk, and a pause. */
const CALLS_LINGER_MS = 3000;
/** Far below the wait at which a chunk counts as starved. */
const MAX_REST_MS = 100;

interface ReadyStream extends ReadyChunk {
  readonly stream: StreamingConnection;
}

/** Keeps the decoding thread busy, one batch at a time, choosing each as late as it can. */
export class ChunkScheduler implements StreamingHost {
  readonly #streams = new Set<StreamingConnection>();
  readonly #metrics = new DecodeMetrics();
  readonly #thread: Thread;
  readonly #chunkMs: number;
  #busy = false;
  #callsUntil = 0;
  #bulkRestsUntil = 0;
  #restTimer: NodeJS.Timeout | undefined;

  constructor(thread: Thread, chunkMs: number) {
    this.#thread = thread;
    this.#chunkMs = chunkMs;
  }

  add(connection: StreamingConnection): void {
    this.#streams.add(connection);
  }

  remove(connection: StreamingConnection): void {
    this.#streams.delete(connection);
    // Not at once: a release can start a collection, which on one core would hold up the stream's last result.
    setImmediate(() => this.#thread.tell({ release: connection.id }));
  }

  /** A stream has a chunk ready. The choice waits for the sockets to be read: a `Hurry` follows its audio closely. */
  wake(): void {
    if (this.#busy) return;
    this.#busy = true;
    clearTimeout(this.#restTimer);
    setImmediate(() => this.#run());
  }

  async #run(): Promise<void> {
    const now = performance.now();
    const ready: ReadyStream[] = [];
    for (const stream of this.#streams) {
      if (stream.ready) ready.push({ stream, rank: stream.rank(now), waitedMs: now - stream.readySince });
    }
    const batch = nextBatch(ready, this.#bulkLimit(now));
    if (batch.length > 0) await this.#decode(batch, now);
    this.#busy = false;
    if (batch.length > 0) this.wake();
    else if (ready.length > 0) this.#restTimer = setTimeout(() => this.wake(), this.#bulkRestsUntil - now);
  }

  /** Beside calls, bulk work goes one chunk at a time and rests as long as it ran, so a Finalize seldom waits for it. */
  #bulkLimit(now: number): number {
    if (now >= this.#callsUntil) return Number.POSITIVE_INFINITY;
    return now >= this.#bulkRestsUntil ? 1 : 0;
  }

  async #decode(batch: ReadyStream[], startedAt: number): Promise<void> {
    const chunks = batch.map(({ stream }) => stream.takeChunk());
    const buffers = chunks.map(({ samples }) => samples.buffer);
    const results = await this.#thread.ask({ decode: chunks }, buffers);
    const endedAt = performance.now();
    for (const [i, { stream }] of batch.entries())
      stream.deliver(results[i], { startedAt, endedAt, size: batch.length });

    const tookMs = endedAt - startedAt;

    if (batch.every(({ rank }) => rank === 'bulk')) this.#bulkRestsUntil = endedAt + Math.min(tookMs, MAX_REST_MS);
    else this.#callsUntil = endedAt + CALLS_LINGER_MS;
    this.#metrics.decoded(batch, batch.length * this.#chunkMs, tookMs);
  }
}
