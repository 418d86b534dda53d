import { AudioError, checkChannels, type DeclaredFormat } from './format.js';
import { Mixer } from './mixer.js';
import { Resampler } from './resampler.js';
import { type ChannelSink, type PcmLayout, SAMPLE_TYPES, toInt16 } from './samples.js';

// Shared by all streams, since a sink may not keep its samples.
const unpacked = new Float32Array(8192);
const output = new Int16Array(unpacked.length);

function pick(channel: number, channels: number, length: number): void {
  for (let index = 0; index < length; index++) output[index] = toInt16(unpacked[index * channels + channel] as number);
}

/** Turns interleaved samples, split anywhere, into PCM16 at the output rate. It mixes the channels or keeps them apart. */
export class PcmDecoder {
  readonly declared: DeclaredFormat;
  readonly outputRate: number;
  /** Of the audio as it comes, once that is known. */
  layout: PcmLayout | undefined;
  /** Nothing more comes out. */
  closed = false;
  readonly #sink: ChannelSink;
  /** One for each output channel, or none if the rate is already right. */
  readonly #resamplers: Resampler[] = [];
  #mixer: Mixer | undefined;
  /** The start of a frame (one sample for each channel) that the last push left unfinished. */
  #partial = new Uint8Array(0);
  #partialBytes = 0;

  constructor(declared: DeclaredFormat, outputRate: number, sink: ChannelSink) {
    this.declared = declared;
    this.outputRate = outputRate;
    this.#sink = (samples, channel): void => {
      if (!this.closed) sink(samples, channel);
    };
  }

  /** Called before the first samples, and again for each header that follows. */
  open(layout: PcmLayout): void {
    const { type, sampleRate, channels } = layout;
    const { multichannel } = this.declared;
    const before = this.layout ?? layout;
    checkChannels(channels, this.declared);
    // Each new rate costs a new filter, which a stream of nothing but headers could ask for without end.
    if (sampleRate !== before.sampleRate) {
      throw new AudioError('undecodable', `the sample rate changes from ${before.sampleRate} to ${sampleRate} Hz`);
    }
    if (multichannel && channels !== before.channels) {
      throw new AudioError('undecodable', `the number of channels changes from ${before.channels} to ${channels}`);
    }
    const outputs = multichannel ? channels : 1;
    for (let channel = 0; channel < outputs && sampleRate !== this.outputRate; channel++) {
      this.#resamplers[channel] ??= new Resampler(sampleRate, this.outputRate, (out) => this.#sink(out, channel));
    }
    this.layout = layout;
    this.#mixer = outputs < channels ? new Mixer(channels, sampleRate) : undefined;
    this.#partial = new Uint8Array(type.bytes * channels);
    this.#partialBytes = 0;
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

  flush(): void {
    for (const resampler of this.#resamplers) resampler.flush();
  }

  #convert(bytes: Uint8Array, from: number, count: number): void {
    const { type, channels } = this.layout as PcmLayout;
    const offset = bytes.byteOffset + from;
    if (type === SAMPLE_TYPES.int16 && channels === 1 && offset % 2 === 0) {
      this.#resample(new Int16Array(bytes.buffer, offset, count), 0);
      return;
    }
    const step = Math.floor(unpacked.length / channels);
    for (let done = 0; done < count; done += step) {
      const length = Math.min(count - done, step);
      type.unpack(new DataView(bytes.buffer, offset + done * this.#partial.length), unpacked, length * channels);
      for (let channel = 0; channel < (this.#mixer ? 1 : channels); channel++) {
        if (this.#mixer) this.#mixer.mix(unpacked, output, length);
        else pick(channel, channels, length);
        this.#resample(output.subarray(0, length), channel);
      }
    }
  }

  #resample(samples: Int16Array, channel: number): void {
    const resampler = this.#resamplers[channel];
    if (resampler) resampler.push(samples);
    else this.#sink(samples, channel);
  }
}
