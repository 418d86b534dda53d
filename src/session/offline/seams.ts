// Where a job's words meet those of the audio before or after it. At a cut in mid-speech both sides hear an overlap.
import type { ClientSample } from '../../contract/clocks.js';
import { ANCHOR_WORDS, likeliestSplit, type Seam } from '../alignment.js';
import type { AnchorWord, Origin, Range, Word } from '../events.js';
import type { Lengths } from '../lengths.js';

/** Two decodes seldom date one word further apart than this. */
const DRIFT_MS = 300;

/** A word's start runs back into the pause before it, and its end on into the next, so its middle is the surest. */
export const middleOf = ({ start, end }: Range): number => Math.round((start + end) / 2);

/** How many of the words lie before a position, by their times alone. */
export function countBefore(words: readonly Word[], position: ClientSample): number {
  return words.findLastIndex((word) => middleOf(word) < position) + 1;
}

/**
 * The seam of a cut that lies at `at`. Only a stream has a chunk grid, so a cut with none was made by an offline model's
 * times. Its boundary is halfway back to the last word's middle: the next word's middle may lie right at the cut, and
 * another decode may time it earlier.
 */
export function seamOf({ anchor, phase }: Origin, at: number, lengths: Lengths): Seam {
  const back = Math.round(Math.max((anchor?.at(-1)?.offset ?? Number.NEGATIVE_INFINITY) / 2, -lengths.ofMs(DRIFT_MS)));
  const placed = (anchor ?? []).map(({ text, offset }) => ({ text, firstToken: at + offset }));
  return { boundary: phase === null ? at + back : at, anchor: placed };
}

/** How many of the words lie before a cut that was made on other words: another job's, or another model's. */
export function countDelivered(words: readonly Word[], origin: Origin, lengths: Lengths): number {
  const { cut, anchor, nextWord, phase } = origin;
  if (!anchor) return 0;
  const placed = words.map((word) => ({ text: word.text, firstToken: middleOf(word) }));
  // Text counts for more than time, since a whole phrase can drift by a word's length. A stream's times are rougher still.
  return likeliestSplit(seamOf(origin, cut, lengths), placed, lengths.ofMs(phase === null ? 1000 : 2000), nextWord);
}

/** The anchor for a cut that these words come before. */
export function anchorOf(words: readonly Word[], cut: ClientSample): AnchorWord[] {
  return words.slice(-ANCHOR_WORDS).map((word) => ({ text: word.text, offset: middleOf(word) - cut }));
}
