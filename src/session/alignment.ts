import type { LegSample } from '../contract/clocks.js';
import type { LegWord } from '../contract/leg.js';

export const ANCHOR_WORDS = 3;

/** Where the delivered words end in a leg: a time, and the last few words before it. */
export interface Seam {
  readonly boundary: LegSample;
  readonly anchor: readonly Pick<LegWord, 'text' | 'firstToken'>[];
  /** How many of the leg's words lay before it, if the cut was made on this leg. */
  readonly count?: number;
}

/** The words of a hypothesis that have not been delivered. */
export function wordsAfter(seam: Seam, words: readonly LegWord[], tolerance: number): LegWord[] {
  const split = standingSplit(seam, words) ?? likeliestSplit(seam, words, tolerance);
  return [...lateLetters(seam, words[split - 1]), ...words.slice(split)];
}

/** While the anchor stands just where it was delivered, all that follows it is new, whatever time it is given. */
function standingSplit({ anchor, count }: Seam, words: readonly LegWord[]): number | undefined {
  if (count === undefined) return undefined;
  const stands = anchor.every(({ text, firstToken }, index) => {
    const word = words[count - anchor.length + index];
    return word?.firstToken === firstToken && word.text.startsWith(text);
  });
  return stands ? count : undefined;
}

/**
 * Beam search revises words and a replay hears them afresh, so neither their count nor their times can be trusted
 * alone. Each split near the boundary gains for the anchor words that it lines up, and pays for the words that it
 * puts on the wrong side in time. Text settles a word that has drifted, and time settles "five five five".
 */
function likeliestSplit(seam: Seam, words: readonly LegWord[], tolerance: number): number {
  const byTime = words.findLastIndex((word) => word.firstToken < seam.boundary) + 1;
  const score = (split: number): number => {
    let total = 0;
    seam.anchor.forEach((delivered, index) => {
      const place = split - seam.anchor.length + index;
      const word = words[place];
      // A replay keeps to the old chunks, so the first word at just the same time is the same, however it is now spelt.
      const inStep = word?.firstToken === delivered.firstToken && words[place - 1]?.firstToken !== word.firstToken;
      if (word && (inStep || letters(word.text) === letters(delivered.text))) {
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

/** Letters that the model added to a word after it was delivered are new speech. Late punctuation is not. */
function lateLetters(seam: Seam, word: LegWord | undefined): LegWord[] {
  const delivered = seam.anchor.at(-1)?.text;
  if (!word || !delivered || word.lastToken < seam.boundary || !word.text.startsWith(delivered)) return [];
  const text = word.text.slice(delivered.length).replace(/^\p{P}+/u, '');
  return letters(text) ? [{ ...word, text, firstToken: word.lastToken }] : [];
}

function letters(text: string): string {
  return text.toLowerCase().replace(/\p{P}/gu, '');
}
