import { type Parse, Track } from './containers/parser.js';
import { AudioError, checkChannels, type DeclaredFormat, ForeignCodecError } from './format.js';
import { OpusReader } from './opus.js';
import { type PcmLayout, PcmReader } from './pcm.js';
import { Resampler } from './resampler.js';
import { type ChannelSink, SAMPLE_TYPES, type SampleSink } from './samples.js';

/** A few bytes of Opus can stand for 120 ms, so its work is bounded by what comes out. */
const OPUS_SLICE_SECONDS = 2;

/** Decodes one stream's audio, mixes its channels or keeps them apart, and resamples it. */
export class DecodedTrack extends Track {
  readonly outputRate: number;
  /** Only a file's holes are filled. A live stream's times count the audio that was sent. */
  readonly isFile: boolean;
  /** Of the audio as it comes, once that is known. */
  layout: PcmLayout | undefined;
  /** The Opus samples that have come out since the parser last got bytes. */
  sliceSamples = 0;
  closed = false;
  readonly #declared: DeclaredFormat;
  readonly #sink: ChannelSink;
  /** Each takes one output channel, at the input's rate. */
  readonly #outputs: SampleSink[] = [];
  readonly #resamplers: Resampler[] = [];
  #pcm: PcmReader | undefined;
  #opus: OpusReader | undefined;

  constructor(declared: DeclaredFormat, outputRate: number, sink: ChannelSink, isFile: boolean) {
    super();
    this.#declared = declared;
    this.outputRate = outputRate;
    this.#sink = sink;
    this.isFile = isFile;
  }

  override openPcm(layout: PcmLayout): void {
    const { encoding, sampleRate = layout.sampleRate } = this.#declared;
    if (sampleRate !== layout.sampleRate) {
      const fix = encoding === undefined ? 'sample_rate' : 'encoding and sample_rate';
      throw new AudioError(
        'undecodable',
        `the WAV header says ${layout.sampleRate} Hz, but sample_rate is ${sampleRate}: leave out ${fix}`,
      );
    }
    this.#open(layout);
  }

  override pcm(bytes: Uint8Array): void {
    this.#pcm?.push(bytes);
  }

  override *openOpus(head: Buffer): Parse {
    this.#opus?.close();
    if (this.closed) return;
    this.#opus = new OpusReader(head, this.outputRate);
    this.#open({ type: SAMPLE_TYPES.int16, sampleRate: this.#opus.sampleRate, channels: this.#opus.channels });
    yield* this.#opus.open();
  }

  override *opus(packet: Uint8Array, end?: number): Parse {
    if (!this.#opus) return;
    const before = this.#opus.decodedSamples;
    const samples = this.#opus.decode(packet, end);
    if (samples) this.pcm(new Uint8Array(samples.buffer, samples.byteOffset, samples.byteLength));
    else this.damaged(new AudioError('undecodable', 'the audio is damaged: an Opus packet cannot be decoded'));
    this.sliceSamples += this.#opus.decodedSamples - before;
    if (this.sliceSamples >= OPUS_SLICE_SECONDS * this.#opus.sampleRate) yield;
  }

  override *reach(seconds: number): Parse {
    if (!this.isFile || !this.#opus) return;
    const { sampleRate, channels } = this.#opus;
    const slice = OPUS_SLICE_SECONDS * sampleRate;
    for (let left = this.#opus.holeBefore(seconds); left > 0; left -= slice) {
      const samples = Math.min(left, slice);
      this.pcm(new Uint8Array(samples * channels * Int16Array.BYTES_PER_ELEMENT));
      this.sliceSamples += samples;
      if (this.sliceSamples >= slice) yield;
    }
  }

  override foreign(codec: string): never {
    throw new ForeignCodecError(codec);
  }

  flush(): void {
    for (const resampler of this.#resamplers) resampler.flush();
  }

  close(): void {
    this.closed = true;
    this.#opus?.close();
  }

  #open(layout: PcmLayout): void {
    const { sampleRate, channels } = layout;
    const { multichannel } = this.#declared;
    checkChannels(channels, this.#declared);
    if (!this.layout) {
      for (let channel = 0; channel < (multichannel ? channels : 1); channel++) this.#addOutput(channel, sampleRate);
    } else if (sampleRate !== this.layout.sampleRate) {
      // Each new rate costs a new filter, which a stream of nothing but headers could ask for without end.
      throw new AudioError('undecodable', `the sample rate changes from ${this.layout.sampleRate} to ${sampleRate} Hz`);
    } else if (multichannel && channels !== this.layout.channels) {
      throw new AudioError('undecodable', `the number of channels changes from ${this.layout.channels} to ${channels}`);
    }
    this.layout = layout;
    this.#pcm = new PcmReader(layout, this.#outputs);
  }

  #addOutput(channel: number, sampleRate: number): void {
    const sink: SampleSink = (samples) => {
      if (!this.closed) this.#sink(samples, channel);
    };
    const resampler = sampleRate === this.outputRate ? undefined : new Resampler(sampleRate, this.outputRate, sink);
    if (resampler) this.#resamplers.push(resampler);
    this.#outputs.push(resampler ? (samples) => resampler.push(samples) : sink);
  }
}
