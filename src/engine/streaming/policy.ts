// Which chunks to decode next. A batch cannot be interrupted, so its length is what the next Finalize may have to wait.

/** `urgent`: someone waits for it. `live`: a call's next interim. `bulk`: a file, or a backlog. */
export const RANKS = ['urgent', 'live', 'bulk'] as const;
export type Rank = (typeof RANKS)[number];

export interface ReadyChunk {
  readonly rank: Rank;
  /** How long its next chunk has been ready. */
  readonly waitedMs: number;
}

/** Only a busy engine has this many ready. With fewer it falls behind sooner, and more save little for each chunk. */
const BATCH = 8;
/** Half of the gateway's default `stallMs`, which leaves the other half for the batch in progress and its own. */
export const STARVED_MS = 350;

/**
 * `bulkLimit` is how many bulk chunks may start now, when nothing else is ready.
 * An urgent batch takes no live chunk along, since each would lengthen the wait; but whatever starves gets in.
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
