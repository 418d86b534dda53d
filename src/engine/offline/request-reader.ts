import { REQUEST_HEADER_BYTES } from '../../protocol/sherpa-offline.js';
import type { Samples, SamplesConstructor } from '../samples.js';

/** Over eight minutes of float32 at 16 kHz. The stock server stops at five. */
const MAX_REQUEST_BYTES = 32 * 1024 * 1024;
const [MIN_SAMPLE_RATE, MAX_SAMPLE_RATE] = [8000, 192_000];

/** The connection cannot go on, since nothing says where its next request begins. */
export class BadRequest extends Error {
  readonly closeCode: number;

  constructor(message: string, closeCode = 1008) {
    super(message);
    this.closeCode = closeCode;
  }
}

/** Gathers one request after another from binary frames. */
export class RequestReader {
  readonly #type: SamplesConstructor;
  #open: { sampleRate: number; bytes: Uint8Array<ArrayBuffer>; filled: number } | undefined;

  constructor(type: SamplesConstructor) {
    this.#type = type;
  }

  /** Part of a request has come. */
  get reading(): boolean {
    return this.#open !== undefined;
  }

  /** Gives the request that this frame completes. */
  push(frame: Buffer): { samples: Samples; sampleRate: number } | undefined {
    const body = this.#open ? frame : frame.subarray(REQUEST_HEADER_BYTES);
    this.#open ??= { ...this.#readHeader(frame), filled: 0 };
    const { sampleRate, bytes, filled } = this.#open;
    if (filled + body.length > bytes.length) throw new BadRequest(`more than the ${bytes.length} bytes announced`);
    bytes.set(body, filled);
    this.#open.filled += body.length;
    if (this.#open.filled < bytes.length) return undefined;
    this.#open = undefined;
    return { samples: new this.#type(bytes.buffer), sampleRate };
  }

  #readHeader(frame: Buffer): { sampleRate: number; bytes: Uint8Array<ArrayBuffer> } {
    const layout = 'this engine is offline: a request begins with a sample rate and a count of bytes, as int32s';
    if (frame.length < REQUEST_HEADER_BYTES) throw new BadRequest(layout);
    const [sampleRate, length] = [frame.readInt32LE(0), frame.readInt32LE(4)];
    if (sampleRate < MIN_SAMPLE_RATE || sampleRate > MAX_SAMPLE_RATE) {
      throw new BadRequest(
        `a request begins with a sample rate from ${MIN_SAMPLE_RATE} to ${MAX_SAMPLE_RATE}, as an int32: is this a streaming client?`,
      );
    }
    if (length > MAX_REQUEST_BYTES) throw new BadRequest('a request may hold 32 MiB: split the audio', 1009);
    if (length < 0 || length % this.#type.BYTES_PER_ELEMENT !== 0) {
      throw new BadRequest(`${length} bytes are not a whole number of samples`);
    }
    return { sampleRate, bytes: new Uint8Array(length) };
  }
}
