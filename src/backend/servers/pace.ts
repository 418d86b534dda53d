const RISE = 0.25;
const HALF_LIFE_MS = 5000;
/** However slow a backend has become, a result that takes this much longer than `stallMs` is a stall. */
const MAX_PACE_MS = 5000;
const CONTENDED_FOR_MS = 2000;

/**
 * How long a backend's results take. The figure rises within a few slow results and falls over seconds, so it stays
 * near the slowest. Only results raise it, so a frozen backend is given no more time.
 */
export class Pace {
  #lagMs = 0;
  #heardAtMs = Number.NEGATIVE_INFINITY;
  #lateAtMs = Number.NEGATIVE_INFINITY;

  get lagMs(): number {
    return this.#lagMs;
  }

  /** What a session should allow for a result, before it starts to count a stall. */
  get allowanceMs(): number {
    return Math.min(2 * this.#lagMs, MAX_PACE_MS);
  }

  get silentForMs(): number {
    return performance.now() - this.#heardAtMs;
  }

  get contended(): boolean {
    return performance.now() - this.#lateAtMs < CONTENDED_FOR_MS;
  }

  /** Starts afresh from a canary's figure. */
  reset(lagMs: number): void {
    this.#lagMs = lagMs;
    this.#heardAtMs = performance.now();
  }

  /** `late`: it kept a live stream waiting. */
  heard(lagMs: number, late: boolean, nowMs: number): void {
    const weight = lagMs > this.#lagMs ? RISE : 1 - 2 ** ((this.#heardAtMs - nowMs) / HALF_LIFE_MS);
    this.#lagMs += (Math.min(lagMs, MAX_PACE_MS) - this.#lagMs) * weight;
    this.#heardAtMs = nowMs;
    if (late) this.#lateAtMs = nowMs;
  }

  /** One session gave up after this long, while others were being served. The rest should be more patient. */
  overloaded(waitedMs: number): void {
    this.#lagMs = Math.max(this.#lagMs, Math.min(waitedMs, MAX_PACE_MS) / 2);
    this.#lateAtMs = performance.now();
  }
}
