import type { WallMs } from '../../contract/clocks.js';

/** Node fires a longer timeout at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** One wake-up, whose time may move with every frame: moving it later touches no timer. */
export class Alarm {
  readonly #ring: () => void;
  #wantedAt: WallMs = Infinity;
  #armedFor: WallMs = Infinity;
  #timer: NodeJS.Timeout | undefined;

  constructor(ring: () => void) {
    this.#ring = ring;
  }

  set(time: WallMs): void {
    this.#wantedAt = time;
    if (time >= this.#armedFor) return;
    clearTimeout(this.#timer);
    this.#armedFor = time;
    // Sockets are read between the timer and the check, so a stall of this process does not pass for a late peer.
    const delayMs = Math.min(Math.max(Math.ceil(time - performance.now()), 1), MAX_DELAY_MS);
    this.#timer = setTimeout(setImmediate, delayMs, this.#check);
  }

  cancel(): void {
    clearTimeout(this.#timer);
    this.#wantedAt = Infinity;
    this.#armedFor = Infinity;
  }

  readonly #check = (): void => {
    const wantedAt = this.#wantedAt;
    this.cancel();
    if (wantedAt <= performance.now()) this.#ring();
    else this.set(wantedAt);
  };
}
