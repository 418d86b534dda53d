import type { ClientSample, WallMs } from '../../contract/clocks.js';
import { withStop } from '../alignment.js';
import type { Clock, Final, Range, SpeechStarted, TurnEnded, UtteranceEnd } from '../events.js';
import { withRange } from '../ranges.js';
import type { Cut } from '../recognition/recognition.js';

/** A cut, with why and how it was made. */
export interface MadeCut extends Cut, Pick<Final, 'cause' | 'truncated' | 'timing'> {
  readonly endsTurn: boolean;
}

/** The audio between two cuts, on its way to becoming a final. */
export interface Segment extends MadeCut {
  readonly type: 'segment';
  readonly start: ClientSample;
  /** From its first sound to its last. Null if it holds nothing that could be a word. */
  readonly sound: Range | null;
}

export type Outgoing = Segment | SpeechStarted | TurnEnded | UtteranceEnd | Clock;

/** One step between a cut and its final. */
export interface Reviser {
  /** The segments that it has taken and not passed on, oldest first. */
  readonly held: readonly Segment[];
  /** When it has work that no input will bring. */
  readonly dueAt: WallMs;
  /** It is waiting for a backend, and all that comes after waits too. */
  readonly busy?: boolean;
  /** It may change any word, so no word that has yet to pass it is settled. */
  readonly rewrites?: boolean;
  /** It needs the audio from here on. */
  readonly keepFrom?: ClientSample;
  /**
   * Takes the next items, which may be none, and gives all those that it is done with. Segments keep their order, and
   * go before the `utteranceEnd` that follows them. `impatient`: it must wait for no backend.
   */
  revise(items: readonly Outgoing[], now: WallMs, impatient: boolean): readonly Outgoing[];
  close?(): void;
}

/** One segment in place of two that follow each other. */
export function joined(earlier: Segment | undefined, later: Segment): Segment {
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
