/** The audio that has no final text yet. It outlives a stream that fails, so that another can take it up. */
export class KeptAudio {
  readonly sampleRate: number;
  #blocks: Float32Array[] = [];
  #startSamples = 0;
  #endSamples = 0;

  constructor(sampleRate: number) {
    this.sampleRate = sampleRate;
  }

  /** From the start of the recording. */
  get startSeconds(): number {
    return this.#startSamples / this.sampleRate;
  }

  get endSeconds(): number {
    return this.#endSamples / this.sampleRate;
  }

  get seconds(): number {
    return this.endSeconds - this.startSeconds;
  }

  get blocks(): Float32Array[] {
    return [...this.#blocks];
  }

  add(block: Float32Array): void {
    this.#blocks.push(block);
    this.#endSamples += block.length;
  }

  releaseBefore(seconds: number): void {
    const position = Math.round(seconds * this.sampleRate);
    this.#blocks = this.#blocks.flatMap((block) => {
      const released = Math.min(block.length, Math.max(0, position - this.#startSamples));
      this.#startSamples += released;
      return released < block.length ? [block.subarray(released)] : [];
    });
  }
}
