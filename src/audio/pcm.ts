import { Mixer } from './mixer.js';
import { SAMPLE_TYPES, type SampleSink, type SampleType, toInt16 } from './samples.js';

export interface PcmLayout {
  readonly type: SampleType;
  readonly sampleRate: number;
  readonly channels: number;
}

// Shared by all streams, since a sink may not keep its samples.
const unpacked = new Float32Array(8192);
const output = new Int16Array(unpacked.length);

function pick(channel: number, channels: number, length: number): void {
  for (let index = 0; index < length; index++) output[index] = toInt16(unpacked[index * channels + channel] as number);
}

/** Turns interleaved samples, split anywhere, into PCM16 at the same rate. With one sink, the channels are mixed. */
export class PcmReader {
  readonly #type: SampleType;
  readonly #channels: number;
  readonly #sinks: readonly SampleSink[];
  readonly #mixer: Mixer | undefined;
  /** The start of a frame (one sample for each channel) that the last push left unfinished. */
  readonly #partial: Uint8Array;
  #partialBytes = 0;

  constructor({ type, channels, sampleRate }: PcmLayout, sinks: readonly SampleSink[]) {
    this.#type = type;
    this.#channels = channels;
    this.#sinks = sinks;
    if (sinks.length < channels) this.#mixer = new Mixer(channels, sampleRate);
    this.#partial = new Uint8Array(type.bytes * channels);
  }

  push(bytes: Uint8Array): void {
    const stride = this.#partial.length;
    let from = 0;
    if (this.#partialBytes > 0) {
      from = Math.min(stride - this.#partialBytes, bytes.length);
      this.#partial.set(bytes.subarray(0, from), this.#partialBytes);
      this.#partialBytes = (this.#partialBytes + from) % stride;
      if (this.#partialBytes > 0) return;
      this.#convert(this.#partial, 0, 1);
    }
    const count = Math.floor((bytes.length - from) / stride);
    const end = from + count * stride;
    if (count > 0) this.#convert(bytes, from, count);
    this.#partialBytes = bytes.length - end;
    if (this.#partialBytes > 0) this.#partial.set(bytes.subarray(end));
  }

  #convert(bytes: Uint8Array, from: number, count: number): void {
    const type = this.#type;
    const channels = this.#channels;
    const offset = bytes.byteOffset + from;
    if (type === SAMPLE_TYPES.int16 && channels === 1 && offset % 2 === 0) {
      this.#sinks[0]?.(new Int16Array(bytes.buffer, offset, count));
      return;
    }
    const step = Math.floor(unpacked.length / channels);
    for (let done = 0; done < count; done += step) {
      const length = Math.min(count - done, step);
      type.unpack(new DataView(bytes.buffer, offset + done * this.#partial.length), unpacked, length * channels);
      for (let channel = 0; channel < this.#sinks.length; channel++) {
        if (this.#mixer) this.#mixer.mix(unpacked, output, length);
        else pick(channel, channels, length);
        this.#sinks[channel]?.(output.subarray(0, length));
      }
    }
  }
}
