const BLOCK_FRAMES = 5;
/** Speech dips more often than this many blocks, 1.5 s, so a level that holds for so long is noise. */
const WINDOW_BLOCKS = 30;
/** Blocks within this factor of the quietest are noise too. Their mean is steadier than the minimum, and unbiased. */
const SPREAD = 2;
/** The dips of unbroken speech lie a little over the noise, so a rise smaller than this has to be steady to count. */
const SMALL_RISE = 8;
const STEADY_BLOCKS = 18;

/** The power of the noise in one band, by minimum statistics. It falls within 50 ms, and rises after 1.5 s. */
export class NoiseFloor {
  /** Infinite until a block has been heard. */
  power = Number.POSITIVE_INFINITY;
  readonly #blocks = new Float32Array(WINDOW_BLOCKS).fill(Number.POSITIVE_INFINITY);
  #next = 0;
  #sum = 0;
  #frames = 0;

  add(framePower: number): void {
    this.#sum += framePower;
    if (++this.#frames < BLOCK_FRAMES) return;
    const blocks = this.#blocks;
    blocks[this.#next] = this.#sum / BLOCK_FRAMES;
    this.#next = (this.#next + 1) % WINDOW_BLOCKS;
    this.#sum = 0;
    this.#frames = 0;

    let least = Number.POSITIVE_INFINITY;
    for (let index = 0; index < WINDOW_BLOCKS; index++) least = Math.min(least, blocks[index] as number);
    let total = 0;
    let count = 0;
    for (let index = 0; index < WINDOW_BLOCKS; index++) {
      const block = blocks[index] as number;
      if (block > least * SPREAD) continue;
      total += block;
      count++;
    }
    const estimate = total / count;
    if (count >= STEADY_BLOCKS || estimate < this.power || estimate > this.power * SMALL_RISE) this.power = estimate;
  }
}
