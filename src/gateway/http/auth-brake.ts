import { setTimeout as sleep } from 'node:timers/promises';

const WINDOW_MS = 1000;
/** So many refusals in a window are answered at once, which covers honest mistakes. */
const PROMPT_PER_WINDOW = 50;
/** A held refusal keeps its connection open (G9). */
const MAX_HELD = 10_000;

/**
 * Slows clients that keep sending bad credentials, by holding back their refusals, so that they leave the gateway's time
 * to others (G10). A limit by address would not do: behind a proxy, good requests come from the same one.
 */
export class AuthBrake {
  #windowEndsAtMs = 0;
  #inWindow = 0;
  #held = 0;

  /** Resolves when a refusal may be sent. */
  async wait(): Promise<void> {
    const nowMs = performance.now();
    if (nowMs >= this.#windowEndsAtMs) [this.#windowEndsAtMs, this.#inWindow] = [nowMs + WINDOW_MS, 0];
    if (++this.#inWindow <= PROMPT_PER_WINDOW || this.#held >= MAX_HELD) return;
    this.#held++;
    // The more that wait, the longer: at most about 500 a second come back, and not all together.
    await sleep((WINDOW_MS + 2 * this.#held) * (1 + Math.random()));
    this.#held--;
  }
}
