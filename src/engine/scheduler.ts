// A decode cannot be interrupted, so whatever starts now is what the next answer waits for. The scheduler therefore
// keeps no queue. Whenever a decode could start, it asks its runtime's policy to choose among all the connections.
import type { CorePlan } from './cores.js';
import { type Batch, DecodeMetrics } from './metrics.js';

/** Long enough to even out the turns of a few callers. */
export const LOAD_WINDOW_MS = 10_000;

export interface Decode extends Batch {
  /** Resolves once its results have been passed on. */
  readonly done: Promise<void>;
}

/** A decode that has been started, or when to ask again. Undefined when nothing waits. */
export type Choice = Decode | { readonly restMs: number } | undefined;

export abstract class Scheduler<Connection> {
  protected readonly connections = new Set<Connection>();
  readonly #plan: Pick<CorePlan, 'jobsAtOnce'>;
  readonly #metrics: DecodeMetrics;
  #running = 0;
  #woken = false;
  #restTimer: NodeJS.Timeout | undefined;

  constructor(plan: Pick<CorePlan, 'jobsAtOnce'>, ranks: readonly string[]) {
    this.#plan = plan;
    this.#metrics = new DecodeMetrics(ranks);
  }

  /** The share of the engine's recent time, from 0 to 1, that went to work which calls cannot do without. */
  abstract get load(): number;

  protected abstract startNext(now: number): Choice;

  add(connection: Connection): void {
    this.connections.add(connection);
  }

  remove(connection: Connection): void {
    this.connections.delete(connection);
  }

  /** A connection has work. The choice waits for the sockets to be read, since a `Hurry` follows its audio closely. */
  wake(): void {
    if (this.#woken || this.#running >= this.#plan.jobsAtOnce) return;
    this.#woken = true;
    clearTimeout(this.#restTimer);
    setImmediate(() => this.#fill());
  }

  #fill(): void {
    this.#woken = false;
    while (this.#running < this.#plan.jobsAtOnce) {
      const now = performance.now();
      const choice = this.startNext(now);
      if (!choice) return;
      if ('restMs' in choice) {
        this.#restTimer = setTimeout(() => this.wake(), choice.restMs);
        return;
      }
      void this.#follow(choice, now);
    }
  }

  async #follow(decode: Decode, startedAt: number): Promise<void> {
    this.#running++;
    await decode.done;
    this.#running--;
    this.#metrics.decoded(decode, performance.now() - startedAt, this.#plan.jobsAtOnce);
    this.wake();
  }
}

/** The time that decodes have taken within the last `LOAD_WINDOW_MS`. */
export class RecentWork<Work> {
  #decodes: (Work & { readonly startedAt: number; readonly endedAt: number })[] = [];

  add(work: Work, startedAt: number, endedAt: number): void {
    while ((this.#decodes[0]?.endedAt ?? endedAt) < endedAt - LOAD_WINDOW_MS) this.#decodes.shift();
    this.#decodes.push({ ...work, startedAt, endedAt });
  }

  /** Each decode, with the part of the window that it filled. */
  shares(now: number): (Work & { readonly share: number })[] {
    const from = now - LOAD_WINDOW_MS;
    return this.#decodes
      .filter(({ endedAt }) => endedAt > from)
      .map((work) => ({ ...work, share: (work.endedAt - Math.max(work.startedAt, from)) / LOAD_WINDOW_MS }));
  }
}

export const totalShare = (work: readonly { share: number }[]): number =>
  work.reduce((sum, { share }) => sum + share, 0);
