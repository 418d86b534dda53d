import type { LegSample } from '../../../contract/clocks.js';
import type { LegWord } from '../../../contract/leg.js';
import { isStop, letters, likeliestSplit, type Seam } from '../../alignment.js';

export interface LegSeam extends Seam {
  readonly boundary: LegSample;
  /** How many of the leg's words lay before it, if the cut was made on this leg. */
  readonly count?: number;
}

/** The words of a hypothesis that have not been delivered. */
export function wordsAfter(seam: LegSeam, words: readonly LegWord[], tolerance: number): LegWord[] {
  const split = standingSplit(seam, words) ?? likeliestSplit(seam, words, tolerance);
  return [...lateLetters(seam, words[split - 1]), ...words.slice(split)];
}

/** A stop that the model has put after the last delivered word since it was delivered. */
export function stopAfter(seam: LegSeam, words: readonly LegWord[]): string | undefined {
  const [split, delivered] = [standingSplit(seam, words), seam.anchor.at(-1)];
  const added = split && delivered && words[split - 1]?.text.slice(delivered.text.length);
  return added && isStop(added) ? added : undefined;
}

/** If the anchor words are still at the same index, all words after them are new, whatever their times. */
function standingSplit({ anchor, count }: LegSeam, words: readonly LegWord[]): number | undefined {
  if (count === undefined) return undefined;
  const stands = anchor.every(({ text, firstToken }, index) => {
    const word = words[count - anchor.length + index];
    return word?.firstToken === firstToken && word.text.startsWith(text);
  });
  return stands ? count : undefined;
}

/** Letters that the model added to a word after it was delivered are new speech. Late punctuation is not. */
function lateLetters(seam: LegSeam, word: LegWord | undefined): LegWord[] {
  const delivered = seam.anchor.at(-1)?.text;
  if (!word || !delivered || word.lastToken < seam.boundary || !word.text.startsWith(delivered)) return [];
  const text = word.text.slice(delivered.length).replace(/^\p{P}+/u, '');
  return letters(text) ? [{ ...word, text, firstToken: word.lastToken }] : [];
}
