import type { LegSample } from '../../../contract/clocks.js';
import type { LegWord } from '../../../contract/leg.js';
import type { Lengths } from '../../lengths.js';

/** A place to cut: `count` words were written before `boundary`. */
export interface WordGap {
  readonly count: number;
  readonly boundary: LegSample;
}

/** A boundary must lie after `from`, and no later than `latest`. Nothing has been written after `decoded`. */
export interface Bounds {
  readonly from: LegSample;
  readonly latest: LegSample;
  readonly decoded: LegSample;
}

/** The gap after the newest word, once that word can no longer be growing. */
export function trailingGap(words: readonly LegWord[], bounds: Bounds, lengths: Lengths): WordGap | null {
  const { from, latest, decoded } = bounds;
  const newest = words.at(-1)?.lastToken;
  if (newest === undefined) return latest > from ? { count: 0, boundary: latest } : null;
  const boundary = Math.min(Math.ceil((newest + decoded) / 2), latest);
  const clear = decoded - newest >= lengths.wordSettles && boundary > Math.max(from, newest);
  return clear ? { count: words.length, boundary } : null;
}

/** The widest gap between words. Recent ones come first, since a cut near the start frees little. */
export function widestGap(words: readonly LegWord[], bounds: Bounds, lengths: Lengths): WordGap | null {
  const { from, latest } = bounds;
  const gaps = words
    .map((word, count) => {
      const width = word.firstToken - (words[count - 1]?.lastToken ?? from);
      // Before the first word there is only silence to deliver, so take nearly all of it.
      const margin = Math.floor(count === 0 ? Math.min(width / 2, lengths.preRoll) : width / 2);
      return { count, width, boundary: word.firstToken - margin };
    })
    .filter(({ width, boundary }) => width > 0 && boundary > from && boundary <= latest);
  const recent = gaps.filter(({ boundary }) => boundary - from >= lengths.longSegment / 2);
  if (recent.length === 0) return gaps.findLast(({ count }) => count > 0) ?? null;
  return recent.reduce((widest, gap) => (gap.width >= widest.width ? gap : widest));
}
