// Where a new leg starts, so that no more than the replay window is sent twice (G9).
import type { ClientSample } from '../../../contract/clocks.js';
import type { LegTiming } from '../../../contract/leg.js';
import type { Origin, Range } from '../../events.js';
import type { RecognitionContext } from '../recognition.js';
import type { OpenSegment } from './open-segment.js';

export interface Replay {
  readonly origin: Origin;
  /** Audio that is too old to be heard again. */
  readonly gap?: Range;
}

/** Shortens the overlap first, and then gives up the oldest audio. */
export function planReplay(
  context: RecognitionContext,
  { origin, words }: OpenSegment,
  sentTo: ClientSample,
  timing: LegTiming,
): Replay {
  const { lengths } = context;
  const { cut, anchor, phase } = origin;
  const earliest = sentTo - (lengths.replayWindow ?? 8 * lengths.second + 4 * timing.chunk);
  if (earliest <= firstHeard(context, origin)) return { origin };
  // A cut in mid-speech is an estimate, so the next word may have begun a little before it.
  const margin = anchor ? lengths.longWord : 0;
  if (earliest <= Math.min(cut, (words[0]?.start ?? cut) - margin)) {
    const shifted = phase === null ? null : phase + earliest - origin.replayFrom;
    return { origin: { cut, anchor, replayFrom: earliest, phase: shifted } };
  }
  const replayFrom = Math.max(earliest, Math.min(cut + margin, sentTo));
  return { origin: { cut, anchor: null, replayFrom, phase: null }, gap: { start: cut, end: replayFrom } };
}

/** The first sample that a leg starting at `origin` is sent, after the gate. */
export function firstHeard({ turn, lengths }: RecognitionContext, { replayFrom, anchor }: Origin): ClientSample {
  return turn.gates && !anchor ? Math.max(replayFrom, turn.sounds.first - lengths.preRoll) : replayFrom;
}
