import { type ChunkGrid, samplesFor } from '../contract/chunk-grid.js';
import { toFloat32 } from '../protocol/sherpa.js';

export const SAMPLE_RATE = 16_000;

export const toSamples = (ms: number): number => Math.round((ms * SAMPLE_RATE) / 1000);
export const toMs = (samples: number): number => (samples * 1000) / SAMPLE_RATE;

/** The fewest zeros after `samples` of audio that get all of it decoded, and `tail` samples of silence too. */
export function exactPadding(grid: ChunkGrid, samples: number, tail: number): number {
  return samplesFor(grid, Math.ceil((samples + tail) / grid.chunk)) - samples;
}

export type Samples = Float32Array<ArrayBuffer> | Int16Array<ArrayBuffer>;

export interface SamplesConstructor {
  readonly BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBuffer): Samples;
}

/** Floats from −1 to 1. sherpa-onnx aborts on samples that are not finite, or so large that their energy is not. */
export function safeFloats(samples: Samples): Float32Array {
  if (samples instanceof Int16Array) return toFloat32(samples);
  for (let i = 0; i < samples.length; i++) {
    const sample = samples[i] as number;
    if (!(Math.abs(sample) <= 1)) samples[i] = Number.isFinite(sample) ? Math.sign(sample) : 0;
  }
  return samples;
}

/** Samples that wait to be decoded. They arrive as bytes, and a frame may end in the middle of one. */
export class SampleQueue {
  readonly #type: SamplesConstructor;
  #bytes = new Uint8Array(0);
  #start = 0;
  #end = 0;

  constructor(type: SamplesConstructor) {
    this.#type = type;
  }

  get length(): number {
    return Math.floor((this.#end - this.#start) / this.#type.BYTES_PER_ELEMENT);
  }

  push(bytes: Uint8Array): void {
    this.#makeRoom(bytes.length);
    this.#bytes.set(bytes, this.#end);
    this.#end += bytes.length;
  }

  /** Drops an unfinished sample first, which would otherwise become a click. */
  pushSilence(samples: number): void {
    this.#end = this.#start + this.length * this.#type.BYTES_PER_ELEMENT;
    this.push(new Uint8Array(samples * this.#type.BYTES_PER_ELEMENT));
  }

  /** A copy, in a buffer of its own that can move to another thread. */
  take(samples: number): Samples {
    const from = this.#start;
    this.#start += samples * this.#type.BYTES_PER_ELEMENT;
    return new this.#type(this.#bytes.buffer.slice(from, this.#start));
  }

  #makeRoom(extra: number): void {
    if (this.#end + extra <= this.#bytes.length) return;
    const held = this.#bytes.subarray(this.#start, this.#end);
    // Room for as much again as is held keeps the copying linear.
    const wanted = 2 * held.length + extra;
    if (wanted > this.#bytes.length) this.#bytes = new Uint8Array(wanted);
    this.#bytes.set(held);
    this.#start = 0;
    this.#end = held.length;
  }
}
