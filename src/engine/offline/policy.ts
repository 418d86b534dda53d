// Which job to decode next. A decode cannot be interrupted, so whatever starts now is what the next answer waits for.
import type { JobOptions } from '../../protocol/sherpa-offline.js';

export type Priority = NonNullable<JobOptions['priority']>;

export interface Waiting {
  readonly rank: Priority;
  readonly waitedMs: number;
}

export interface Load {
  /** The share of the last few seconds that went to calls, from 0 to 1. */
  readonly liveShare: number;
  readonly sinceFileMs: number;
}

const ORDER: readonly Priority[] = ['answer', 'ahead', 'interim', 'file'];
/** Above this, an answer would more often than not find an interim in its way. */
const MAX_LIVE_SHARE = 0.5;
/** By then the caller has said more, and a newer interim is due. */
export const STALE_INTERIM_MS = 1500;
/** However busy calls keep the engine, files get one decode this often. */
export const FILE_STARVED_MS = 5000;

/** The job to decode now, and the interims that there is no time for. */
export function choose<T extends Waiting>(waiting: readonly T[], load: Load): { next: T | undefined; skipped: T[] } {
  const ordered = waiting.toSorted((a, b) => ORDER.indexOf(a.rank) - ORDER.indexOf(b.rank) || b.waitedMs - a.waitedMs);
  const busy = load.liveShare > MAX_LIVE_SHARE || ordered.some(({ rank }) => rank === 'answer' || rank === 'ahead');
  const skipped = ordered.filter(({ rank, waitedMs }) => rank === 'interim' && (busy || waitedMs > STALE_INTERIM_MS));
  const starved = ordered.find(
    ({ rank, waitedMs }) => rank === 'file' && Math.min(waitedMs, load.sinceFileMs) >= FILE_STARVED_MS,
  );
  return { next: starved ?? ordered.find((job) => !skipped.includes(job)), skipped };
}
