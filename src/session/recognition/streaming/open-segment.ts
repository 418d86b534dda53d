import type { ClientSample } from '../../../contract/clocks.js';
import type { LegWord } from '../../../contract/leg.js';
import type { Origin, Range, Word } from '../../events.js';
import { clip, withRange } from '../../ranges.js';
import type { Cut, OpenText } from '../recognition.js';
import type { LegState } from './leg-state.js';

/** The words since the last cut, from the leg that reached furthest. They are on the client's clock, and outlive it. */
export class OpenSegment implements OpenText {
  origin: Origin;
  words: readonly Word[] = [];
  decoded: ClientSample;
  settled: ClientSample;
  gaps: readonly Range[] = [];
  /** Whether the words are the current leg's. A replay's replace the lost leg's only once it has settled as much. */
  caughtUp = true;
  #taken: readonly LegWord[] | null = null;
  #lateStop: string | undefined;

  constructor(origin: Origin) {
    this.origin = origin;
    this.decoded = origin.cut;
    this.settled = origin.cut;
  }

  beginLeg(): void {
    this.caughtUp = this.words.length === 0;
  }

  /** Takes the leg's latest result, unless the leg is still behind an earlier one. */
  follow(leg: LegState): void {
    const { settled } = leg;
    if (!this.caughtUp && settled < this.settled) return;
    this.takeWords(leg);
    this.#reach(leg.timeline.toClient(leg.decoded), settled);
  }

  takeWords(leg: LegState): void {
    this.caughtUp = true;
    if (this.#taken !== leg.open) this.words = leg.timedWords();
    this.#lateStop = leg.lateStop;
    this.#taken = leg.open;
  }

  addGap(gap: Range): void {
    this.gaps = withRange(this.gaps, gap);
  }

  /** Closes the segment at `origin`, with its first `count` words. */
  cut(origin: Origin, count: number): Cut {
    const words = this.words.slice(0, count);
    const gaps = clip(this.gaps, this.origin.cut, origin.cut);
    const lateStop = this.#lateStop;
    this.#lateStop = undefined;
    this.origin = origin;
    this.words = this.words.slice(count);
    this.gaps = clip(this.gaps, origin.cut, Number.POSITIVE_INFINITY);
    this.#reach(origin.cut, origin.cut);
    return { origin, words, gaps, source: 'stream', lateStop };
  }

  #reach(decoded: ClientSample, settled: ClientSample): void {
    this.decoded = Math.max(this.decoded, decoded);
    this.settled = Math.max(this.settled, settled);
  }
}
