import type { EnergyFrame } from './model-verdicts.js';

/** The frames whose verdicts are still to be given, with their audio. */
export class OwedFrames {
  readonly #frameSamples: number;
  #frames: EnergyFrame[] = [];
  #head = 0;
  /** From the first sample of the first frame. It may end with part of a frame that energy has not judged yet. */
  #audio = new Int16Array(0);
  #audioStart = 0;
  #audioEnd = 0;

  constructor(frameSamples: number) {
    this.#frameSamples = frameSamples;
  }

  get length(): number {
    return this.#frames.length - this.#head;
  }

  get first(): EnergyFrame | undefined {
    return this.#frames[this.#head];
  }

  add(frame: EnergyFrame): void {
    this.#frames.push(frame);
  }

  addAudio(samples: Int16Array): void {
    if (this.#audioEnd + samples.length > this.#audio.length) {
      const kept = this.#audio.subarray(this.#audioStart, this.#audioEnd);
      this.#audio = new Int16Array(Math.ceil(1.5 * (kept.length + samples.length)));
      this.#audio.set(kept);
      [this.#audioStart, this.#audioEnd] = [0, kept.length];
    }
    this.#audio.set(samples, this.#audioEnd);
    this.#audioEnd += samples.length;
  }

  /** A copy of the audio of the first frames. */
  audio(frames: number): Int16Array {
    return this.#audio.slice(this.#audioStart, this.#audioStart + frames * this.#frameSamples);
  }

  removeFirst(): void {
    this.#audioStart += this.#frameSamples;
    if (2 * ++this.#head < this.#frames.length) return;
    this.#frames = this.#frames.slice(this.#head);
    this.#head = 0;
  }
}
