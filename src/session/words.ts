import type { Range, Word } from './events.js';
import { clamp } from './ranges.js';

const STOP = /^[\p{Term}…]+$/u;
const ENDS_IN_STOP = /[\p{Term}…]$/u;

export const isStop = (text: string): boolean => STOP.test(text);

/**
 * Some models write a sentence's `?` or `.` only when the next sound starts, which is after its word has been cut. This
 * puts it after the last word, unless that has one: several cuts in a row may bring the same stop.
 */
export function withStop(words: readonly Word[], stop: string | undefined): readonly Word[] {
  const last = words.at(-1);
  if (!stop || !last || ENDS_IN_STOP.test(last.text)) return words;
  return words.with(-1, { ...last, text: last.text + stop });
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
