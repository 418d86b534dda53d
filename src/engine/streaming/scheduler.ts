import type { DecodingProcess } from '../decoding-process.js';
import { type Choice, RecentWork, Scheduler, totalShare } from '../scheduler.js';
import { RANKS, type Rank, type StreamingConnection, type StreamingHost } from './connection.js';
import type { StreamingReply, StreamingRequest } from './worker.js';

// Which chunks to decode next. A batch cannot be interrupted, so its length is what the next Finalize may have to wait.

export interface ReadyChunk {
  readonly rank: Rank;
  /** How long its next chunk has been ready. */
  readonly waitedMs: number;
}

/** Only a busy engine has this many chunks ready. Smaller batches lower throughput, and larger ones gain little. */
const BATCH = 8;
/** Half of the gateway's default `stallMs`, which leaves the other half for the batch in progress and its own. */
export const STARVED_MS = 350;

/**
 * `bulkLimit` is how many bulk chunks may start now, when nothing else is ready. Other chunks would slow an urgent
 * batch, so only those that are starved join it.
 */
export function nextBatch<T extends ReadyChunk>(ready: readonly T[], bulkLimit: number): T[] {
  const oldestFirst = ready.toSorted((a, b) => b.waitedMs - a.waitedMs);
  const urgent = oldestFirst.filter(({ rank }) => rank === 'urgent');
  const others = oldestFirst.filter(({ rank }) => rank !== 'urgent');
  const starved = others.filter(({ waitedMs }) => waitedMs >= STARVED_MS);
  if (urgent.length > 0) return [...urgent.slice(0, BATCH / 2), ...starved.slice(0, BATCH / 2)];

  const due = others.filter(({ rank, waitedMs }) => rank === 'live' || waitedMs >= STARVED_MS);
  if (due.length > 0) return due.slice(0, BATCH);
  return others.slice(0, Math.min(bulkLimit, BATCH));
}

type Decoder = DecodingProcess<StreamingRequest, StreamingReply>;

/** Calls count as being in progress for this long after one's last chunk. It spans the longest chunk, and a pause. */
const CALLS_LINGER_MS = 3000;
/** Far below the wait at which a chunk counts as starved. */
const MAX_REST_MS = 100;

interface ReadyStream extends ReadyChunk {
  readonly stream: StreamingConnection;
}

/** Runs one batch of chunks at a time, and measures the load. */
export class ChunkScheduler extends Scheduler<StreamingConnection> implements StreamingHost {
  readonly #calls = new RecentWork<object>();
  readonly #decoder: Decoder;
  readonly #chunkMs: number;
  #callsUntil = 0;
  #bulkRestsUntil = 0;

  constructor(decoder: Decoder, chunkMs: number) {
    super({ jobsAtOnce: 1 }, RANKS);
    this.#decoder = decoder;
    this.#chunkMs = chunkMs;
  }

  get load(): number {
    return totalShare(this.#calls.shares(performance.now()));
  }

  override remove(connection: StreamingConnection): void {
    super.remove(connection);
    // Not at once: a release can start a collection, which on one core would hold up the stream's last result.
    setImmediate(() => this.#decoder.tell({ release: connection.id }));
  }

  protected startNext(now: number): Choice {
    const ready: ReadyStream[] = [];
    for (const stream of this.connections) {
      if (stream.ready) ready.push({ stream, rank: stream.rank(now), waitedMs: now - stream.readySince });
    }
    const batch = nextBatch(ready, this.#bulkLimit(now));
    if (batch.length > 0) return { batch, audioMs: batch.length * this.#chunkMs, done: this.#decode(batch, now) };
    return ready.length > 0 ? { restMs: this.#bulkRestsUntil - now } : undefined;
  }

  /** Beside calls, bulk work goes one chunk at a time and rests as long as it ran, so a Finalize seldom waits for it. */
  #bulkLimit(now: number): number {
    if (now >= this.#callsUntil) return Number.POSITIVE_INFINITY;
    return now >= this.#bulkRestsUntil ? 1 : 0;
  }

  async #decode(batch: ReadyStream[], startedAt: number): Promise<void> {
    const chunks = batch.map(({ stream }) => stream.takeChunk());
    const results = await this.#decoder.ask({ decode: chunks });
    const endedAt = performance.now();
    for (const [i, { stream }] of batch.entries())
      stream.deliver(results[i], { startedAt, endedAt, size: batch.length });

    if (batch.every(({ rank }) => rank === 'bulk')) {
      this.#bulkRestsUntil = endedAt + Math.min(endedAt - startedAt, MAX_REST_MS);
    } else {
      this.#callsUntil = endedAt + CALLS_LINGER_MS;
      this.#calls.add({}, startedAt, endedAt);
    }
  }
}
