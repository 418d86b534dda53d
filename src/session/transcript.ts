import type { ClientSample } from '../contract/clocks.js';
import type { AnswerTiming, Checkpoint, Final, Interim, Range, Word } from './events.js';
import type { Origin } from './leg-state.js';
import type { Sounds } from './sounds.js';
import { clamp } from './timeline.js';

export const BEGINNING: Checkpoint = {
  cut: 0,
  replayFrom: 0,
  phase: null,
  anchor: null,
  turnOpen: false,
  gapSamples: 0,
};

export interface Cut {
  /** The cut itself, and how a new leg would go on from it. */
  readonly origin: Origin;
  /** How many of the pending words lie before it. */
  readonly count: number;
  readonly cause: Final['cause'];
  readonly endsTurn: boolean;
  readonly soundEnd?: ClientSample;
  readonly truncated?: boolean;
  readonly timing?: AnswerTiming;
}

/** What has been delivered and what is pending, on the client's clock. It outlives any leg, and it makes finals tile. */
export class Transcript {
  readonly #sounds: Sounds;
  #checkpoint: Checkpoint;
  #pending: readonly Word[] = [];
  #shown: readonly Word[] = this.#pending;
  #decoded: ClientSample;
  #settled: ClientSample;
  #lastWordEnd: ClientSample;
  #gaps: Range[] = [];

  constructor(from: Checkpoint, sounds: Sounds) {
    this.#checkpoint = from;
    this.#sounds = sounds;
    this.#decoded = from.cut;
    this.#settled = from.cut;
    this.#lastWordEnd = from.cut;
  }

  get checkpoint(): Checkpoint {
    return this.#checkpoint;
  }

  get cut(): ClientSample {
    return this.#checkpoint.cut;
  }

  /** The words after the cut, from the hypothesis that reached furthest. */
  get pending(): readonly Word[] {
    return this.#pending;
  }

  /** How far any leg has decoded. */
  get decoded(): ClientSample {
    return this.#decoded;
  }

  /** Every word that ends before this has been written. */
  get settled(): ClientSample {
    return this.#settled;
  }

  /** The end of the newest word, pending or delivered. */
  get lastWordEnd(): ClientSample {
    return this.#pending.at(-1)?.end ?? this.#lastWordEnd;
  }

  /** All that has been named as a gap before `position`, or will be. */
  gapSamplesBefore(position: ClientSample): number {
    return this.#checkpoint.gapSamples + totalLength(clip(this.#gaps, this.cut, position));
  }

  reach(decoded: ClientSample, settled: ClientSample): void {
    this.#decoded = Math.max(this.#decoded, decoded);
    this.#settled = Math.max(this.#settled, settled);
  }

  revise(words: readonly Word[]): void {
    this.#pending = words;
  }

  /** Gives up on some audio. The finals that cover it will name it. */
  addGap(gap: Range): void {
    let { start, end } = gap;
    const apart: Range[] = [];
    for (const other of this.#gaps) {
      if (other.end < start || other.start > end) apart.push(other);
      else [start, end] = [Math.min(start, other.start), Math.max(end, other.end)];
    }
    this.#gaps = [...apart, { start, end }].sort((a, b) => a.start - b.start);
  }

  /** An interim, if the open segment's text is not what the client was last shown. */
  interim(): Interim | null {
    const shown = this.#shown;
    const pending = this.#pending;
    this.#shown = pending;
    if (pending === shown) return null;
    if (pending.length === shown.length && pending.every((word, index) => word.text === shown[index]?.text))
      return null;
    const end = this.#decoded;
    return { type: 'interim', start: this.cut, end, words: this.#fit(pending, end) };
  }

  commit({ origin, count, cause, endsTurn, soundEnd, truncated = false, timing }: Cut): Final {
    const start = this.cut;
    const end = origin.cut;
    const words = this.#fit(this.#pending.slice(0, count), clamp(soundEnd ?? end, start, end));
    const gaps = clip(this.#gaps, start, end);
    const spoke = count > 0 || this.#checkpoint.turnOpen;
    const speechFinal = cause === 'finalize' || (endsTurn && spoke);
    const checkpoint: Checkpoint = {
      cut: end,
      replayFrom: origin.replayFrom,
      phase: origin.phase,
      anchor: origin.anchor,
      turnOpen: spoke && !speechFinal,
      gapSamples: this.#checkpoint.gapSamples + totalLength(gaps),
    };

    this.#checkpoint = checkpoint;
    this.#pending = this.#pending.slice(count);
    this.#shown = [];
    this.#gaps = clip(this.#gaps, end, Number.POSITIVE_INFINITY);
    this.#lastWordEnd = words.at(-1)?.end ?? this.#lastWordEnd;
    this.#sounds.cutAt(end);
    this.reach(end, end);
    return {
      type: 'final',
      start,
      end,
      words,
      cause,
      speechFinal,
      truncated,
      gaps,
      checkpoint,
      timing: timing ?? null,
    };
  }

  /** Times are estimates, so hold them to what is known: in order, and between the first sound and `end`. */
  #fit(words: readonly Word[], end: ClientSample): Word[] {
    let earliest = this.#sounds.first < end ? this.#sounds.first : this.cut;
    return words.map((word, index) => {
      const start = clamp(word.start, earliest, end);
      const next = words[index + 1]?.start ?? end;
      earliest = clamp(Math.min(word.end, next), start, end);
      return { ...word, start, end: earliest };
    });
  }
}

function clip(ranges: readonly Range[], from: ClientSample, to: ClientSample): Range[] {
  return ranges
    .map(({ start, end }) => ({ start: Math.max(start, from), end: Math.min(end, to) }))
    .filter(({ start, end }) => start < end);
}

function totalLength(ranges: readonly Range[]): number {
  return ranges.reduce((sum, { start, end }) => sum + end - start, 0);
}
