import type { WallMs } from '../../contract/clocks.js';

/** A client that connects to speak begins at once. One that has spoken may be between frames. */
const IDLE_AFTER_MS = { connecting: 500, speaking: 2000 };
/** A trickle of less than this does not keep a slot. */
const ENOUGH_SECONDS = 0.1;

/** Tells whether a client is sending audio, by looking now and then at how much has come. */
export class AudioFlow {
  readonly #seconds: () => number;
  #counted = 0;
  #idleAt: WallMs = performance.now() + IDLE_AFTER_MS.connecting;

  constructor(seconds: () => number) {
    this.#seconds = seconds;
  }

  get idle(): boolean {
    const now = performance.now();
    const seconds = this.#seconds();
    if (seconds - this.#counted >= ENOUGH_SECONDS) {
      this.#counted = seconds;
      this.#idleAt = now + IDLE_AFTER_MS.speaking;
    }
    return now >= this.#idleAt;
  }
}
