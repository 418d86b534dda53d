// What a new leg hears again: no more than the replay window (G9), and no chunk that kills backends (G10).
import type { ClientSample } from '../../../contract/clocks.js';
import type { LegTiming } from '../../../contract/leg.js';
import type { Origin, Range } from '../../events.js';
import { clip, withRange } from '../../ranges.js';
import type { OpenText, RecognitionContext } from '../recognition.js';

export const replayWindow = ({ options, lengths }: RecognitionContext, { chunk }: LegTiming): number =>
  options.replayWindowMs === null ? 8 * lengths.second + 4 * chunk : lengths.ofMs(options.replayWindowMs);

/** Shortens the overlap first, and then gives up the oldest audio, which puts `replayFrom` after the cut. */
export function planReplay(
  context: RecognitionContext,
  { origin, words }: OpenText & { readonly origin: Origin },
  sentTo: ClientSample,
  timing: LegTiming,
): Origin {
  const { cut, anchor, phase } = origin;
  const earliest = sentTo - replayWindow(context, timing);
  if (earliest <= firstHeard(context, origin)) return origin;
  // A cut in mid-speech is an estimate, so the next word may have begun a little before it.
  const margin = anchor ? context.lengths.longWord : 0;
  if (earliest <= Math.min(cut, (words[0]?.start ?? cut) - margin)) {
    const shifted = phase === null ? null : phase + earliest - origin.replayFrom;
    return { cut, anchor, replayFrom: earliest, phase: shifted };
  }
  return { cut, anchor: null, replayFrom: Math.max(earliest, Math.min(cut + margin, sentTo)), phase: null };
}

/** The first sample that a leg starting at `origin` is sent, after the gate. */
export function firstHeard({ turn, lengths }: RecognitionContext, { replayFrom, anchor }: Origin): ClientSample {
  return turn.gates && !anchor ? Math.max(replayFrom, turn.sounds.first - lengths.preRoll) : replayFrom;
}

const overlap = (a: Range, b: Range | null): boolean => b !== null && clip([a], b.start, b.end).length > 0;

/** A chunk that two backends died on is silenced for every later leg, or it would kill the whole pool (G10). */
export class Crashes {
  silenced: readonly Range[] = [];
  #latest: Range | null = null;
  #suspect: Range | null = null;

  /** A backend died while it owed a result for `chunk`. Gives the audio that is silenced from now on, if any. */
  record(chunk: Range | null, sentTo: ClientSample): Range | null {
    const suspect = this.#suspect;
    this.#suspect = chunk;
    if (!chunk || !overlap(chunk, suspect)) return null;
    // If they still die there, it is on one of the chunks that were in flight behind it.
    this.#latest = overlap(chunk, this.#latest) ? { start: chunk.start, end: sentTo } : chunk;
    this.silenced = withRange(this.silenced, this.#latest);
    this.#suspect = null;
    return this.#latest;
  }

  forgetBefore(position: ClientSample): void {
    if (this.silenced.length > 0) this.silenced = clip(this.silenced, position, Number.POSITIVE_INFINITY);
  }
}
