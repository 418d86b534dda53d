// What a new leg hears again: no more than the replay window (G9), and no chunk that kills backends (G10).
import type { ClientSample } from '../../../contract/clocks.js';
import type { LegTiming } from '../../../contract/leg.js';
import type { ReadableAudio } from '../../audio-log.js';
import type { Origin, Range } from '../../events.js';
import type { Lengths } from '../../lengths.js';
import { clip, overlap, withRange } from '../../ranges.js';
import type { RecognitionContext } from '../recognition.js';
import type { OpenSegment } from './open-segment.js';

export interface Replay {
  readonly origin: Origin;
  /** Audio that is too old to be heard again. */
  readonly gap?: Range;
}

export const replayWindow = (lengths: Lengths, { chunk }: LegTiming): number =>
  lengths.replayWindow ?? 8 * lengths.second + 4 * chunk;

/** Shortens the overlap first, and then gives up the oldest audio. */
export function planReplay(
  context: RecognitionContext,
  { origin, words }: OpenSegment,
  sentTo: ClientSample,
  timing: LegTiming,
): Replay {
  const { lengths } = context;
  const { cut, anchor, phase } = origin;
  const earliest = sentTo - replayWindow(lengths, timing);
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

/** The audio as legs hear it. A chunk that two backends died on is silenced, or it would kill the whole pool (G10). */
export class SilencedAudio implements ReadableAudio {
  readonly #audio: ReadableAudio;
  #silenced: readonly Range[] = [];
  #latest: Range | null = null;
  #suspect: Range | null = null;

  constructor(audio: ReadableAudio) {
    this.#audio = audio;
  }

  get end(): ClientSample {
    return this.#audio.end;
  }

  get silenced(): readonly Range[] {
    return this.#silenced;
  }

  copy(start: ClientSample, count: number, target: Int16Array, offset: number): void {
    this.#audio.copy(start, count, target, offset);
    if (this.#silenced.length === 0) return;
    for (const range of clip(this.#silenced, start, start + count)) {
      target.fill(0, offset + range.start - start, offset + range.end - start);
    }
  }

  /** A backend died while it owed a result for `chunk`. Gives the audio that is silenced from now on, if any. */
  recordCrash(chunk: Range | null, sentTo: ClientSample): Range | null {
    const suspect = this.#suspect;
    this.#suspect = chunk;
    if (!chunk || !overlap(chunk, suspect)) return null;
    // If they still die there, it is on one of the chunks that were in flight behind it.
    this.#latest = overlap(chunk, this.#latest) ? { start: chunk.start, end: sentTo } : chunk;
    this.#silenced = withRange(this.#silenced, this.#latest);
    this.#suspect = null;
    return this.#latest;
  }

  forgetBefore(position: ClientSample): void {
    if (this.#silenced.length > 0) this.#silenced = clip(this.#silenced, position, Number.POSITIVE_INFINITY);
  }
}
