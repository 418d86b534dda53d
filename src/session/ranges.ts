import type { ClientSample } from '../contract/clocks.js';
import type { Range, Word } from './events.js';

export function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}

/** The parts of the ranges that lie between two positions. */
export function clip(ranges: readonly Range[], from: ClientSample, to: ClientSample): Range[] {
  return ranges
    .map(({ start, end }) => ({ start: Math.max(start, from), end: Math.min(end, to) }))
    .filter(({ start, end }) => start < end);
}

/** The ranges and one more, in order, with those that touch made into one. */
export function withRange(ranges: readonly Range[], added: Range): readonly Range[] {
  let { start, end } = added;
  if (start >= end) return ranges;
  const apart: Range[] = [];
  for (const other of ranges) {
    if (other.end < start || other.start > end) apart.push(other);
    else [start, end] = [Math.min(start, other.start), Math.max(end, other.end)];
  }
  return [...apart, { start, end }].sort((a, b) => a.start - b.start);
}

export function totalLength(ranges: readonly Range[]): number {
  return ranges.reduce((sum, { start, end }) => sum + end - start, 0);
}

/** Word times are estimates, so this holds them to what is known: in order, and inside `bounds`. */
export function fitted(words: readonly Word[], bounds: Range): Word[] {
  let earliest = bounds.start;
  return words.map((word, index) => {
    const start = clamp(word.start, earliest, bounds.end);
    const next = words[index + 1]?.start ?? bounds.end;
    earliest = clamp(Math.min(word.end, next), start, bounds.end);
    return { ...word, start, end: earliest };
  });
}
