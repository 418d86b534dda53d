// The requests that are owed a callback. A gateway holds a job by a lease, and any other may take it once that lapses.

/** How long a job outlasts a fleet with no gateway running. */
export const CALLBACK_RETENTION_MS = 7 * 86_400_000;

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
export type CallbackHold = 'held' | 'taken' | 'missing';

export interface CallbackStore {
  /** Gives false if the tenant has `max` jobs already. With no holder, the job waits for any gateway. */
  add(job: StoredCallback, holder: string | null, max: number | null): Promise<boolean>;
  /** The job that has waited longest, of the tenant whose turn it is. */
  take(holder: string, exceptTenants: readonly string[]): Promise<TakenCallback | null>;
  renew(holder: string, jobs: readonly CallbackRef[]): Promise<CallbackHold[]>;
  handBack(holder: string, job: CallbackRef): Promise<void>;
  remove(job: CallbackRef): Promise<void>;
}
