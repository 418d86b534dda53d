import type { OpusDecoderHandle, SampleRate } from 'libopus-wasm';
import { AudioError, ForeignCodecError, OPUS_CLOCK_RATE } from '../format.js';
import { holeFinder } from '../holes.js';
import type { PcmDecoder } from '../pcm.js';
import { type PcmLayout, SAMPLE_TYPES } from '../samples.js';
import { type Container, ContainerReader, type Parse } from './reader.js';

/** Opus is decoded straight to the wanted rate where libopus can. */
const OPUS_RATES: readonly SampleRate[] = [8000, 12_000, 16_000, 24_000, OPUS_CLOCK_RATE];
const OPUS_HEAD_BYTES = 19;
/** A few bytes of Opus can stand for 120 ms, so its work is bounded by what comes out. */
const OPUS_SLICE_SECONDS = 2;

interface OpusStream {
  readonly codec: OpusDecoderHandle;
  /** The encoder's warm-up, which is not part of the recording, on Opus's clock. */
  readonly preSkip: number;
  readonly findHole: ReturnType<typeof holeFinder>;
  /** Including those that were trimmed away. */
  decodedSamples: number;
  filledSamples: number;
}

/** `head` is the identification header of RFC 7845, section 5.1. */
function checkOpusHead(head: Buffer): void {
  if (head.length < OPUS_HEAD_BYTES || head.toString('latin1', 0, 8) !== 'OpusHead') {
    throw new AudioError('undecodable', 'the Opus header is missing or damaged');
  }
  // Surround sound packs several Opus streams into each packet.
  if (head[18] !== 0 && head[19] !== 1) throw new ForeignCodecError(`Opus with ${head[9]} separate channels`);
}

/** `gain` is in 1/256 dB. */
async function loadOpus(sampleRate: SampleRate, channels: 1 | 2, gain: number): Promise<OpusDecoderHandle> {
  const { createDecoder, DecoderCtl } = await import('libopus-wasm');
  const codec = await createDecoder({ channels, sampleRate });
  codec.decoderCtl(DecoderCtl.SetGain, gain);
  return codec;
}

/** Has a parser yield until a promise has settled. */
function* awaited<T>(promise: Promise<T>): Parse<T> {
  const settled: PromiseSettledResult<T>[] = [];
  void Promise.allSettled([promise]).then((results) => settled.push(...results));
  while (!settled[0]) yield;
  if (settled[0].status === 'rejected') throw settled[0].reason;
  return settled[0].value;
}

/** Decodes the PCM or Opus in a container. */
export class ContainerDecoder extends ContainerReader {
  readonly #output: PcmDecoder;
  /** Only a file's holes are filled. A live stream's times count the audio that was sent. */
  readonly #isFile: boolean;
  #loading: Promise<OpusDecoderHandle> | undefined;
  #opus: OpusStream | undefined;
  /** The Opus samples that have come out of this push. */
  #sliceSamples = 0;

  constructor(container: Container, output: PcmDecoder, isFile: boolean) {
    super(container);
    this.#output = output;
    this.#isFile = isFile;
  }

  override push(bytes: Uint8Array): number {
    this.#sliceSamples = 0;
    const taken = super.push(bytes);
    if (this.certainDamage && !this.#isFile) throw this.certainDamage;
    return taken;
  }

  /** Throws if the stream broke off before its audio began, or if a live one was damaged. */
  end(): void {
    const { damage } = this.flaws;
    if (damage && !this.#isFile) throw damage;
    if (this.state === 'header' && !this.reopening) {
      throw new AudioError('undecodable', `the audio breaks off inside its ${this.container.name} header`);
    }
  }

  /** The codec's memory is outside the garbage collector's reach. */
  freeCodec(): void {
    this.#loading?.then((codec) => codec.free()).catch(() => {});
    this.#loading = this.#opus = undefined;
  }

  override openPcm(layout: PcmLayout): void {
    const { encoding, sampleRate = layout.sampleRate } = this.#output.declared;
    if (sampleRate !== layout.sampleRate) {
      const fix = encoding === undefined ? 'sample_rate' : 'encoding and sample_rate';
      throw new AudioError(
        'undecodable',
        `the WAV header says ${layout.sampleRate} Hz, but sample_rate is ${sampleRate}: leave out ${fix}`,
      );
    }
    this.#output.open(layout);
  }

  override pcm(bytes: Uint8Array): void {
    this.#output.push(bytes);
  }

  /** Yields until the codec is there: one pass of the event loop, or a few for the first stream of a process. */
  override *openOpus(head: Buffer): Parse {
    this.freeCodec();
    if (this.#output.closed) return;
    checkOpusHead(head);
    const sampleRate = OPUS_RATES.find((rate) => rate >= this.#output.outputRate) ?? OPUS_CLOCK_RATE;
    // Stereo stays stereo, since the codec's own mix cancels channels of opposite polarity.
    const channels = head[9] === 1 ? 1 : 2;
    this.#output.open({ type: SAMPLE_TYPES.int16, sampleRate, channels });
    this.#loading = loadOpus(sampleRate, channels, head.readInt16LE(16));
    const codec = yield* awaited(this.#loading);
    this.#opus = { codec, preSkip: head.readUInt16LE(10), findHole: holeFinder(), decodedSamples: 0, filledSamples: 0 };
  }

  override *opus(packet: Uint8Array, end = Number.POSITIVE_INFINITY): Parse {
    const opus = this.#opus;
    if (!opus || packet.length === 0) return;
    const { codec, preSkip, decodedSamples: start } = opus;
    let samples: Int16Array;
    try {
      samples = codec.decode(packet);
    } catch {
      return this.damaged(new AudioError('undecodable', 'the audio is damaged: an Opus packet cannot be decoded'));
    }
    const indexOf = (position: number): number =>
      codec.channels * Math.max(0, Math.round((position * codec.sampleRate) / OPUS_CLOCK_RATE) - start);
    const count = samples.length / codec.channels;
    opus.decodedSamples += count;
    yield* this.#give(samples.subarray(indexOf(preSkip), indexOf(end)), count, codec.sampleRate);
  }

  override *reach(seconds: number): Parse {
    const opus = this.#opus;
    if (!opus || !this.#isFile) return;
    const { sampleRate, channels } = opus.codec;
    const reached = (opus.decodedSamples + opus.filledSamples) / sampleRate;
    const hole = Math.round(sampleRate * opus.findHole(seconds - reached));
    opus.filledSamples += hole;
    for (let left = hole; left > 0; left -= OPUS_SLICE_SECONDS * sampleRate) {
      const count = Math.min(left, OPUS_SLICE_SECONDS * sampleRate);
      yield* this.#give(new Int16Array(count * channels), count, sampleRate);
    }
  }

  override foreign(codec: string): never {
    throw new ForeignCodecError(codec);
  }

  /** Passes on Opus's output, and yields once a slice is full. `cost` counts the samples that were trimmed away too. */
  *#give(samples: Int16Array, cost: number, sampleRate: number): Parse {
    this.pcm(new Uint8Array(samples.buffer, samples.byteOffset, samples.byteLength));
    this.#sliceSamples += cost;
    if (this.#sliceSamples >= OPUS_SLICE_SECONDS * sampleRate) yield;
  }
}
