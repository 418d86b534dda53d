import type { Lengths } from '../lengths.js';

const REMEMBERED = 3;
/** A pause that outlasts the longest recent lag by this much is not one that the client will end. */
const GIVE_UP_AFTER_MS = 150;

/** How long after the end of speech this client sends its Finalize. A voice agent keeps to one lag: Pipecat's is 200 ms. */
export class FinalizeLag {
  readonly #lengths: Lengths;
  #recent: readonly number[] = [];
  #shortest = Infinity;
  #longest = -Infinity;

  constructor(lengths: Lengths) {
    this.#lengths = lengths;
  }

  learn(lag: number): void {
    this.#recent = [...this.#recent, lag].slice(-REMEMBERED);
    this.#shortest = Math.min(...this.#recent);
    this.#longest = Math.max(...this.#recent);
  }

  /** The lag to be ready for, in a pause that has lasted this long. Null if no Finalize is expected in it. */
  expected(pause: number): number | null {
    const overdue = pause > this.#longest + this.#lengths.ofMs(GIVE_UP_AFTER_MS);
    // There is no getting ahead of a client that does not wait for a pause.
    return overdue || this.#shortest <= this.#lengths.shortPause ? null : this.#shortest;
  }
}
