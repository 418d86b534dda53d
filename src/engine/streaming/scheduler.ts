import type { CorePlan } from '../cores.js';
import type { DecodingProcess } from '../decoding-process.js';
import { Scheduler, type Waiting } from '../scheduler.js';
import { RANKS, type Rank, type StreamingConnection } from './connection.js';
import type { StreamingReply, StreamingRequest } from './worker.js';

// Which chunks to decode next. A batch cannot be interrupted, so its length is what the next Finalize may have to wait.

/** Only a busy engine has this many chunks ready. Smaller batches lower throughput, and larger ones gain little. */
const BATCH = 8;
/** Half of the gateway's default `stallMs`, which leaves the other half for the batch in progress and its own. */
export const STARVED_MS = 350;

/**
 * `bulkLimit` is how many bulk chunks may start now, when nothing else is ready. Other chunks would slow an urgent
 * batch, so only those that are starved join it.
 */
export function nextBatch<T extends Waiting<Rank>>(ready: readonly T[], bulkLimit: number): T[] {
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

interface ReadyStream extends Waiting<Rank> {
  readonly stream: StreamingConnection;
}

/** Runs one batch of chunks at a time, and measures the load. */
export class ChunkScheduler extends Scheduler<StreamingConnection> {
  readonly #decoder: Decoder;
  readonly #chunkMs: number;
  #callsUntil = 0;
  #bulkRestsUntil = 0;

  constructor(decoder: Decoder, plan: CorePlan, chunkMs: number) {
    super(plan, RANKS);
    this.#decoder = decoder;
    this.#chunkMs = chunkMs;
  }

  override remove(connection: StreamingConnection): void {
    super.remove(connection);
    // Not at once: a release can start a collection, which on one core would hold up the stream's last result.
    setImmediate(() => this.#decoder.ask({ release: connection.id }));
  }

  protected startNext(now: number): number {
    const ready: ReadyStream[] = [];
    for (const stream of this.connections) {
      if (stream.ready) ready.push({ stream, rank: stream.rank(now), waitedMs: now - stream.readySince });
    }
    const batch = nextBatch(ready, this.#bulkLimit(now));
    if (batch.length === 0) return ready.length > 0 ? this.#bulkRestsUntil - now : Infinity;
    void this.#decode(batch);
    return 0;
  }

  /** Beside calls, bulk work goes one chunk at a time and rests as long as it ran, so a Finalize seldom waits for it. */
  #bulkLimit(now: number): number {
    if (now >= this.#callsUntil) return Number.POSITIVE_INFINITY;
    return now >= this.#bulkRestsUntil ? 1 : 0;
  }

  async #decode(batch: ReadyStream[]): Promise<void> {
    const asked = this.#decoder.ask({ decode: batch.map(({ stream }) => stream.takeChunk()) });
    const [results, run] = await this.track(batch, batch.length * this.#chunkMs, asked);
    for (const [i, { stream }] of batch.entries()) stream.deliver(results[i], run);

    if (batch.every(({ rank }) => rank === 'bulk')) {
      this.#bulkRestsUntil = run.endedAt + Math.min(run.endedAt - run.startedAt, MAX_REST_MS);
    } else {
      this.#callsUntil = run.endedAt + CALLS_LINGER_MS;
      this.recentCalls().push(run);
    }
  }
}
