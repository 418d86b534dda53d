import type { WallMs } from '../../contract/clocks.js';

/** Allows a steady rate, and a burst on top of it. */
export class TokenBucket {
  readonly #intervalMs: number;
  readonly #burstMs: number;
  #fullAt: WallMs = Number.NEGATIVE_INFINITY;

  constructor(perSecond: number, burst: number) {
    this.#intervalMs = 1000 / perSecond;
    this.#burstMs = (burst - 1) * this.#intervalMs;
  }

  get nextTokenAt(): WallMs {
    return this.#fullAt - this.#burstMs;
  }

  take(now: WallMs): boolean {
    if (now < this.nextTokenAt) return false;
    this.#fullAt = Math.max(this.#fullAt, now) + this.#intervalMs;
    return true;
  }
}
