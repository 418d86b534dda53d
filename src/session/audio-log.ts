import type { ClientSample } from '../contract/clocks.js';

const BLOCK_SAMPLES = 4096;
const MAX_SPARE_BLOCKS = 2048;

/** Shared by all sessions, so that steady speech allocates nothing. A block is only read where it was written. */
const spareBlocks: Int16Array[] = [];

/** The log, for those who only read it. */
export type ReadableAudio = Pick<Readonly<AudioLog>, 'end' | 'copy'>;

/** The client's audio that may yet be sent to a backend, addressed by position. */
export class AudioLog {
  end: ClientSample;
  readonly #blocks: Int16Array[] = [];
  /** Where the first block begins. */
  #start: ClientSample;
  /** Blocks are freed whole, so more than this may still be there. Nothing may count on that. */
  #keptFrom: ClientSample;

  constructor(origin: ClientSample) {
    this.#start = this.#keptFrom = this.end = origin;
  }

  get bytes(): number {
    return this.#blocks.length * BLOCK_SAMPLES * Int16Array.BYTES_PER_ELEMENT;
  }

  append(samples: Int16Array): void {
    for (let taken = 0; taken < samples.length; ) {
      const offset = (this.end - this.#start) % BLOCK_SAMPLES;
      if (offset === 0) this.#blocks.push(spareBlocks.pop() ?? new Int16Array(BLOCK_SAMPLES));
      const count = Math.min(BLOCK_SAMPLES - offset, samples.length - taken);
      this.#blockAt(this.end).set(count === samples.length ? samples : samples.subarray(taken, taken + count), offset);
      taken += count;
      this.end += count;
    }
  }

  copy(start: ClientSample, count: number, target: Int16Array, offset: number): void {
    const end = start + count;
    // Past the end, a reused block still holds another session's audio.
    if (end > this.end && count > 0) throw new RangeError(`the audio log ends before sample ${end}`);
    if (start < this.#keptFrom) throw new RangeError(`the audio log no longer holds sample ${start}`);
    for (let at = start; at < end; ) {
      const from = (at - this.#start) % BLOCK_SAMPLES;
      const length = Math.min(BLOCK_SAMPLES - from, end - at);
      target.set(this.#blockAt(at).subarray(from, from + length), offset + at - start);
      at += length;
    }
  }

  dropBefore(position: ClientSample): void {
    this.#keptFrom = Math.max(this.#keptFrom, position);
    const count = Math.floor((Math.min(position, this.end) - this.#start) / BLOCK_SAMPLES);
    if (count <= 0) return;
    this.#start += count * BLOCK_SAMPLES;
    this.#recycle(count);
  }

  clear(): void {
    this.#start = this.end;
    this.#recycle(this.#blocks.length);
  }

  #recycle(count: number): void {
    for (const block of this.#blocks.splice(0, count)) {
      if (spareBlocks.length < MAX_SPARE_BLOCKS) spareBlocks.push(block);
    }
  }

  #blockAt(position: ClientSample): Int16Array {
    const block = this.#blocks[Math.floor((position - this.#start) / BLOCK_SAMPLES)];
    if (!block) throw new RangeError(`the audio log no longer holds sample ${position}`);
    return block;
  }
}
