import type { WallMs } from '../../contract/clocks.js';

/** A chunk of 320 ms at 16 kHz, with room to spare. */
const CAPACITY_BYTES = 12 * 1024;

/**
 * Gathers a client's small frames while nothing could come of them. Most of a frame's cost is in bringing a cold
 * session into the processor's cache, and this does that about once a chunk, at the frame that matters.
 */
export class FrameBatch {
  /** When the newest frame came. */
  arrivedAt: WallMs = 0;
  readonly #bytes = new Uint8Array(CAPACITY_BYTES);
  #length = 0;
  #slack = 0;

  /** Frames may wait until they add up to this. */
  allow(slackBytes: number): void {
    this.#slack = Math.min(slackBytes, CAPACITY_BYTES);
  }

  /** Keeps a copy of the frame, unless it is the one that cannot wait. */
  keep(frame: Uint8Array): boolean {
    if (frame.length === 0 || this.#length + frame.length >= this.#slack) return false;
    this.#bytes.set(frame, this.#length);
    this.#length += frame.length;
    this.arrivedAt = performance.now();
    return true;
  }

  /** What was kept, valid until the next `keep`. Nothing more is kept until the next `allow`. */
  take(): Uint8Array | null {
    const length = this.#length;
    this.#length = 0;
    this.#slack = 0;
    return length > 0 ? this.#bytes.subarray(0, length) : null;
  }
}
