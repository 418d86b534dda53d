// The requests that are owed a callback. A gateway holds a job by a lease, and any other may take it once that lapses.
import { SETTINGS } from './settings.js';

export interface CallbackRef {
  readonly id: string;
  readonly tenant: string;
}

export interface StoredCallback extends CallbackRef {
  /** The store cannot read it. */
  readonly sealed: string;
}

export interface TakenCallback extends StoredCallback {
  /** How many of its holders have vanished with it. */
  readonly losses: number;
  /** It has had a holder before, which may have metered it. */
  readonly begun: boolean;
}

/** `taken` by another gateway, which may have finished it, or `missing` because the store has lost it. */
type CallbackHold = 'held' | 'taken' | 'missing';

export type CallbackStore = Pick<MemoryCallbacks, keyof MemoryCallbacks>;

interface Entry {
  readonly job: StoredCallback;
  holder: string | null;
  /** When any gateway may take it. */
  freeAtMs: number;
  losses: number;
  holders: number;
}

/** The jobs of a gateway that runs alone. lua/callbacks.lua does the same in Redis. */
export class MemoryCallbacks {
  /** Ordered by when each was last served, the most recent last. */
  readonly #tenants = new Map<string, Map<string, Entry>>();

  /** Gives false if the tenant has `max` jobs already. With no holder, the job waits for any gateway. */
  async add(job: StoredCallback, holder: string | null, max: number | null): Promise<boolean> {
    const entries = this.#tenants.get(job.tenant) ?? new Map<string, Entry>();
    if (entries.has(job.id)) return true;
    if (entries.size >= (max ?? Infinity)) return false;
    const freeAtMs = holder ? Date.now() + SETTINGS.leaseMs : 0;
    entries.set(job.id, { job, holder, freeAtMs, losses: 0, holders: holder ? 1 : 0 });
    this.#tenants.set(job.tenant, entries);
    return true;
  }

  /** The job that has waited longest, of the tenant that has waited longest. */
  async take(holder: string, exceptTenants: readonly string[]): Promise<TakenCallback | null> {
    const nowMs = Date.now();
    for (const [tenant, entries] of this.#tenants) {
      const entry = !exceptTenants.includes(tenant) && [...entries.values()].find(({ freeAtMs }) => freeAtMs <= nowMs);
      if (!entry) continue;
      this.#tenants.delete(tenant);
      this.#tenants.set(tenant, entries);
      if (entry.holder) entry.losses++;
      entry.holders++;
      Object.assign(entry, { holder, freeAtMs: nowMs + SETTINGS.leaseMs });
      return { ...entry.job, losses: entry.losses, begun: entry.holders > 1 };
    }
    return null;
  }

  async renew(holder: string, jobs: readonly CallbackRef[]): Promise<CallbackHold[]> {
    return jobs.map((job) => {
      const entry = this.#entryOf(job);
      if (entry?.holder !== holder) return 'taken';
      entry.freeAtMs = Date.now() + SETTINGS.leaseMs;
      return 'held';
    });
  }

  async handBack(holder: string, job: CallbackRef): Promise<void> {
    const entry = this.#entryOf(job);
    if (entry?.holder === holder) Object.assign(entry, { holder: null, freeAtMs: 0 });
  }

  async remove({ id, tenant }: CallbackRef): Promise<void> {
    const entries = this.#tenants.get(tenant);
    entries?.delete(id);
    if (entries?.size === 0) this.#tenants.delete(tenant);
  }

  #entryOf({ id, tenant }: CallbackRef): Entry | undefined {
    return this.#tenants.get(tenant)?.get(id);
  }
}
