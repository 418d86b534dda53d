// Some models write a sentence's `?` or `.` only when the next sound starts, which is after its word has been cut.
import type { Word } from './events.js';

const STOP = /^[\p{Term}…]+$/u;
const ENDS_IN_STOP = /[\p{Term}…]$/u;

export const isStop = (text: string): boolean => STOP.test(text);

/** Puts `stop` after the last word, unless that has one. Several cuts in a row may bring the same stop. */
export function withStop(words: readonly Word[], stop: string | undefined): readonly Word[] {
  const last = words.at(-1);
  if (!stop || !last || ENDS_IN_STOP.test(last.text)) return words;
  return words.with(-1, { ...last, text: last.text + stop });
}
