// A decode cannot be interrupted, so whatever starts now is what the next answer waits for. The scheduler therefore
// keeps no queue. Whenever a decode could start, it asks its runtime's policy to choose among all the connections.
import type { CorePlan } from './cores.js';
import { counter, histogram } from './metrics.js';
import type { BatchRun } from './traces.js';

/** Long enough to even out the turns of a few callers. */
export const LOAD_WINDOW_MS = 10_000;
const BATCH_BUCKETS = { explicitBucketBoundaries: [1, 2, 3, 4, 6, 8] };

/** A chunk or a job that could be decoded now. */
export interface Waiting<Rank extends string = string> {
  readonly rank: Rank;
  readonly waitedMs: number;
}

export abstract class Scheduler<Connection, CallWork extends BatchRun = BatchRun> {
  readonly connections = new Set<Connection>();
  readonly plan: CorePlan;
  readonly #audioSeconds = counter('belay_engine_audio_seconds', 'Audio decoded, with padding');
  readonly #decodeSeconds = histogram('belay_engine_decode_seconds', 'Time to decode one batch');
  readonly #queueSeconds = histogram('belay_engine_queue_seconds', 'Time that a ready chunk waited for the decoder');
  readonly #batchSize = histogram('belay_engine_batch_size', 'Chunks in one batch', BATCH_BUCKETS);
  readonly #busySeconds = counter(
    'belay_engine_busy_seconds',
    'Time spent decoding, divided by how many decodes can run at once',
  );
  readonly #calls: CallWork[] = [];
  #running = 0;
  #woken = false;
  #restTimer: NodeJS.Timeout | undefined;

  constructor(plan: CorePlan, ranks: readonly string[]) {
    this.plan = plan;
    this.#audioSeconds.add(0);
    for (const rank of ranks) this.#busySeconds.add(0, { rank });
  }

  /** The share of the engine's recent time, from 0 to 1, that went to work which calls cannot do without. */
  get load(): number {
    return this.shareOf(this.recentCalls());
  }

  remove(connection: Connection): void {
    this.connections.delete(connection);
  }

  /** A connection has work. The choice waits for the sockets to be read, since a `Hurry` follows its audio closely. */
  wake(): void {
    if (this.#woken || this.#running >= this.plan.jobsAtOnce) return;
    this.#woken = true;
    clearTimeout(this.#restTimer);
    setImmediate(() => this.#fill());
  }

  /** May start a decode, through `track`. Gives the ms until it should be asked again: 0 if it did, Infinity if idle. */
  protected abstract startNext(now: number): number;

  /** Counts a core as busy until the decoder replies. A streaming model decodes several streams' chunks together. */
  protected async track<Reply>(batch: Waiting[], audioMs: number, asked: Promise<Reply>): Promise<[Reply, BatchRun]> {
    const startedAt = performance.now();
    this.#running++;
    const reply = await asked;
    const endedAt = performance.now();
    this.#running--;
    const seconds = (endedAt - startedAt) / 1000;
    this.#audioSeconds.add(audioMs / 1000);
    this.#decodeSeconds.record(seconds);
    this.#batchSize.record(batch.length);
    for (const { rank, waitedMs } of batch) {
      this.#queueSeconds.record(waitedMs / 1000, { rank });
      this.#busySeconds.add(seconds / batch.length / this.plan.jobsAtOnce, { rank });
    }
    this.wake();
    return [reply, { startedAt, endedAt, size: batch.length }];
  }

  /** The decodes for calls that ended within the load window, oldest first. A subclass appends to it. */
  protected recentCalls(): CallWork[] {
    const from = performance.now() - LOAD_WINDOW_MS;
    while (this.#calls[0] && this.#calls[0].endedAt <= from) this.#calls.shift();
    return this.#calls;
  }

  /** The part of all cores' time in the load window that these decodes took, each multiplied by its `weight`. */
  protected shareOf(decodes: readonly CallWork[], weight = (_work: CallWork): number => 1): number {
    const from = performance.now() - LOAD_WINDOW_MS;
    const busyMs = (work: CallWork): number => Math.max(0, work.endedAt - Math.max(work.startedAt, from));
    return decodes.reduce((sum, work) => sum + busyMs(work) * weight(work), 0) / LOAD_WINDOW_MS / this.plan.jobsAtOnce;
  }

  #fill(): void {
    this.#woken = false;
    let restMs = 0;
    while (restMs === 0 && this.#running < this.plan.jobsAtOnce) restMs = this.startNext(performance.now());
    if (restMs > 0 && Number.isFinite(restMs)) this.#restTimer = setTimeout(() => this.wake(), restMs);
  }
}
