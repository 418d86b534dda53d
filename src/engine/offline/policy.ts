// Which job an offline engine decodes next. Answers come first. All else runs only on time that no answer is likely to need.
import type { JobOptions } from '../../protocol/sherpa-offline.js';
import type { Waiting } from '../scheduler.js';

export type Priority = NonNullable<JobOptions['priority']>;

export interface Candidate extends Waiting<Priority> {
  /** The share of the engine's recent time, from 0 to 1, that went to other calls' work which this job could delay. */
  readonly othersShare: number;
}

interface Selection<T> {
  readonly next: T | undefined;
  /** The interims that there is no time for. */
  readonly skipped: T[];
  /** When the first job that was held back may start. */
  readonly restMs: number;
}

export const PRIORITIES: readonly Priority[] = ['answer', 'ahead', 'interim', 'file'];
/** Above this, another caller's answer would often find an interim or a wrong speculation in its way. */
const SPARE_UP_TO_SHARE = 0.4;
/** A speculative job then waits this long. By then most wrong ones have been cancelled, and the right ones hurried. */
export const SPECULATION_HELD_MS = 800;
/** By then the caller has said more, and a newer interim is due. */
const STALE_INTERIM_MS = 1500;
/** However busy calls keep the engine, files get one decode this often. */
export const FILE_STARVED_MS = 5000;

/** `sinceFileMs`: since a file's decode was last in progress. `filesRestMs`: how long files must wait, which may be 0. */
export function choose<T extends Candidate>(
  waiting: readonly T[],
  sinceFileMs: number,
  filesRestMs: number,
): Selection<T> {
  const ordered = waiting.toSorted(
    (a, b) => PRIORITIES.indexOf(a.rank) - PRIORITIES.indexOf(b.rank) || b.waitedMs - a.waitedMs,
  );
  const callsWait = ordered.some(({ rank }) => rank === 'answer' || rank === 'ahead');
  const skipped = ordered.filter(
    ({ rank, waitedMs, othersShare }) =>
      rank === 'interim' && (callsWait || othersShare > SPARE_UP_TO_SHARE || waitedMs > STALE_INTERIM_MS),
  );
  const starved = ordered.find(
    ({ rank, waitedMs }) => rank === 'file' && Math.min(waitedMs, sinceFileMs) >= FILE_STARVED_MS,
  );
  const heldMs = ({ rank, waitedMs, othersShare }: T): number => {
    if (rank === 'ahead') return othersShare > SPARE_UP_TO_SHARE ? SPECULATION_HELD_MS - waitedMs : 0;
    // A file must not take the core that a speculative job was kept from.
    return rank === 'file' ? Math.max(filesRestMs, callsWait ? SPECULATION_HELD_MS : 0) : 0;
  };
  const left = ordered.filter((job) => !skipped.includes(job));
  return { next: starved ?? left.find((job) => heldMs(job) <= 0), skipped, restMs: Math.min(...left.map(heldMs)) };
}
