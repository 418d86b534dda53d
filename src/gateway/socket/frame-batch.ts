import type { WallMs } from '../../contract/clocks.js';

/** A chunk of 320 ms at 16 kHz, with room to spare. */
const CAPACITY_BYTES = 12 * 1024;

/**
 * Gathers a client's small frames until there is enough audio for the session to act on. Most of a frame's cost is in bringing a cold
 * session into the processor's cache, and this does that about once a chunk, at the frame that matters.
 */
export class FrameBatch {
  readonly #slackBytes: () => number;
  readonly #deliver: (bytes: Uint8Array, arrivedAt?: WallMs) => void;
  readonly #bytes = new Uint8Array(CAPACITY_BYTES);
  #length = 0;
  #limit = 0;
  #arrivedAt: WallMs = 0;

  /** Frames may wait until they add up to `slackBytes()`. What `deliver` is given is valid only during the call. */
  constructor(slackBytes: () => number, deliver: (bytes: Uint8Array, arrivedAt?: WallMs) => void) {
    this.#slackBytes = slackBytes;
    this.#deliver = deliver;
  }

  push(frame: Uint8Array): void {
    if (this.#length === 0) this.#limit = Math.min(this.#slackBytes(), CAPACITY_BYTES);
    if (frame.length === 0 || this.#length + frame.length >= this.#limit) {
      this.flush();
      this.#deliver(frame);
      return;
    }
    this.#bytes.set(frame, this.#length);
    this.#length += frame.length;
    this.#arrivedAt = performance.now();
  }

  /** Delivers the frames that wait, with the time at which the newest came. */
  flush(): void {
    const length = this.#length;
    this.#length = 0;
    if (length > 0) this.#deliver(this.#bytes.subarray(0, length), this.#arrivedAt);
  }
}
