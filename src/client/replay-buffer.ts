import type { Audio } from './types.js';

/** Audio, or a Finalize in its place. */
export type Outgoing = Uint8Array<ArrayBuffer> | 'Finalize';

/** What a new connection would have to be sent. Positions count bytes from the start of the stream. */
export class ReplayBuffer {
  entries: Outgoing[] = [];
  start = 0;
  end = 0;
  readonly sampleRate: number;
  readonly #frameBytes: number;

  /** A frame is one sample of every channel. */
  constructor(sampleRate: number, frameBytes: number) {
    this.sampleRate = sampleRate;
    this.#frameBytes = frameBytes;
  }

  /** Where the kept audio begins. */
  get startSeconds(): number {
    return this.secondsOf(this.start);
  }

  /** How much audio is kept. */
  get seconds(): number {
    return this.secondsOf(this.end - this.start);
  }

  secondsOf(bytes: number): number {
    return bytes / this.#frameBytes / this.sampleRate;
  }

  add(entry: Outgoing): void {
    this.entries.push(entry);
    if (entry !== 'Finalize') this.end += entry.length;
  }

  /** Answers come in order, so this is the oldest. */
  answerFinalize(): void {
    const index = this.entries.indexOf('Finalize');
    if (index >= 0) this.entries.splice(index, 1);
  }

  /** Forgets the audio before that time, but no Finalize: each is still owed its answer. */
  releaseBefore(seconds: number): void {
    const position = Math.round(seconds * this.sampleRate) * this.#frameBytes;
    const kept: Outgoing[] = [];
    for (const entry of this.entries) {
      if (entry === 'Finalize' || this.start >= position) {
        kept.push(entry);
        continue;
      }
      const released = Math.min(entry.length, position - this.start);
      this.start += released;
      if (released < entry.length) kept.push(entry.subarray(released));
    }
    this.entries = kept;
  }
}

/** A view of the same memory. */
export const bytesOf = (audio: Audio): Uint8Array<ArrayBuffer> =>
  ArrayBuffer.isView(audio)
    ? new Uint8Array(audio.buffer as ArrayBuffer, audio.byteOffset, audio.byteLength)
    : new Uint8Array(audio);
