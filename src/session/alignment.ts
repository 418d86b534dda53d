// Aligns the words on the two sides of a cut: which are the same, and which word late punctuation belongs to.
import { distance } from 'fastest-levenshtein';
import type { Word } from './events.js';

export const ANCHOR_WORDS = 3;
const STOP = /^[\p{Term}…]+$/u;
const ENDS_IN_STOP = /[\p{Term}…]$/u;

/** A word with its time, on the same clock as its seam. */
interface PlacedWord {
  readonly text: string;
  readonly firstToken: number;
}

/** Where the delivered words end: a time, and the last few words before it. */
export interface Seam {
  readonly boundary: number;
  readonly anchor: readonly PlacedWord[];
}

/**
 * How many of the words lie before a seam.
 *
 * Beam search revises words and a replay hears them afresh, so neither their count nor their times can be trusted
 * alone. Each split near the boundary scores for the anchor words that it matches, less the words whose times put them
 * on the other side. Text settles a word that has drifted, and time settles "five five five". Two models' times may be
 * a word apart, so a split also scores for lying between the last delivered word and the `nextWord`, where that is known.
 */
export function likeliestSplit(seam: Seam, words: readonly PlacedWord[], tolerance: number, nextWord?: string): number {
  const byTime = words.findLastIndex((word) => word.firstToken < seam.boundary) + 1;
  const reads = (place: number, text: string | undefined): boolean => {
    const word = words[place];
    return word !== undefined && text !== undefined && alike(word.text, text);
  };
  const score = (split: number): number => {
    let total = reads(split, nextWord) && reads(split - 1, seam.anchor.at(-1)?.text) ? 1 : 0;
    seam.anchor.forEach((delivered, index) => {
      const place = split - seam.anchor.length + index;
      const word = words[place];
      // A replay keeps the old chunk grid, so a word with exactly the same time is the same word, however it is spelt.
      const inStep = word?.firstToken === delivered.firstToken && words[place - 1]?.firstToken !== word.firstToken;
      if (word && (inStep || alike(word.text, delivered.text))) {
        total += Math.max(0, 1 - Math.abs(word.firstToken - delivered.firstToken) / tolerance);
      }
    });
    for (const moved of words.slice(Math.min(split, byTime), Math.max(split, byTime))) {
      total -= Math.min(1, Math.abs(moved.firstToken - seam.boundary) / tolerance);
    }
    return total;
  };

  let best = byTime;
  let bestScore = score(byTime);
  const last = Math.min(words.length, byTime + ANCHOR_WORDS);
  for (let split = Math.max(0, byTime - ANCHOR_WORDS); split <= last; split++) {
    const splitScore = split === byTime ? bestScore : score(split);
    if (splitScore > bestScore) [best, bestScore] = [split, splitScore];
  }
  return best;
}

/** A second hearing may change, add or drop a letter of a longer word. */
function alike(one: string, other: string): boolean {
  const [a, b] = [letters(one), letters(other)];
  return a === b || (Math.max(a.length, b.length) >= 5 && distance(a, b) === 1);
}

export function letters(text: string): string {
  return text.toLowerCase().replace(/\p{P}/gu, '');
}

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
