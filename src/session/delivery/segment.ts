import type { ClientSample } from '../../contract/clocks.js';
import type { AnswerTiming, Final, Range, Word } from '../events.js';
import { clamp, withRange } from '../ranges.js';
import type { Cut } from '../recognition/recognition.js';
import { withStop } from '../words.js';

/** The audio between two cuts, on its way to becoming a final. */
export interface Segment extends Cut {
  readonly start: ClientSample;
  readonly cause: Final['cause'];
  readonly endsTurn: boolean;
  readonly truncated: boolean;
  readonly timing: AnswerTiming | null;
  /** From its first sound to its last. Null if it holds nothing that could be a word. */
  readonly sound: Range | null;
}

/** A client waits for it. */
export const isAsked = ({ cause }: Segment): boolean => cause === 'finalize' || cause === 'close';

/** One segment in place of two that follow each other. */
export function joined(earlier: Segment | null, later: Segment): Segment {
  if (!earlier) return later;
  // Silence after a turn's end does not reopen it.
  const ending = later.words.length === 0 && !later.endsTurn ? earlier : later;
  return {
    ...later,
    start: earlier.start,
    cause: ending.cause,
    endsTurn: ending.endsTurn,
    source: later.words.length > 0 ? later.source : earlier.source,
    words: [...withStop(earlier.words, later.lateStop), ...later.words],
    lateStop: earlier.words.length > 0 ? earlier.lateStop : (later.lateStop ?? earlier.lateStop),
    gaps: later.gaps.reduce(withRange, earlier.gaps),
    truncated: earlier.truncated || later.truncated,
    sound: earlier.sound && later.sound ? { ...earlier.sound, end: later.sound.end } : (earlier.sound ?? later.sound),
  };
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
