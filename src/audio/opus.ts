import type { OpusDecoderHandle, SampleRate } from 'libopus-wasm';
import type { Parse } from './containers/parser.js';
import { AudioError, ForeignCodecError } from './format.js';
import { holeFinder } from './holes.js';

/** Opus counts time at this rate, whatever it is decoded to. */
export const CLOCK_RATE = 48_000;
const NATIVE_RATES: readonly SampleRate[] = [8000, 12_000, 16_000, 24_000, CLOCK_RATE];
const HEAD_BYTES = 19;

/** One Opus stream, decoded straight to the wanted rate where libopus can. */
export class OpusReader {
  readonly sampleRate: SampleRate;
  /** Stereo stays stereo, since the codec's own mix cancels channels of opposite polarity. */
  readonly channels: 1 | 2;
  /** Including those that were trimmed away. */
  decodedSamples = 0;
  #filledSamples = 0;
  readonly #findHole = holeFinder();
  /** The encoder's warm-up, which is not part of the recording, on Opus's clock. */
  readonly #preSkip: number;
  /** In 1/256 dB. */
  readonly #gain: number;
  #codec: OpusDecoderHandle | undefined;
  #closed = false;

  /** `head` is the identification header of RFC 7845, section 5.1. */
  constructor(head: Buffer, wantedRate: number) {
    if (head.length < HEAD_BYTES || head.toString('latin1', 0, 8) !== 'OpusHead') {
      throw new AudioError('undecodable', 'the Opus header is missing or damaged');
    }
    // Surround sound packs several Opus streams into each packet.
    if (head[18] !== 0 && head[HEAD_BYTES] !== 1) throw new ForeignCodecError(`Opus with ${head[9]} separate channels`);
    this.channels = head[9] === 1 ? 1 : 2;
    this.#preSkip = head.readUInt16LE(10);
    this.#gain = head.readInt16LE(16);
    this.sampleRate = NATIVE_RATES.find((rate) => rate >= wantedRate) ?? CLOCK_RATE;
  }

  /** Yields until the codec is there: one pass of the event loop, or a few for the first stream of a process. */
  *open(): Parse {
    let failure: unknown;
    this.#load().catch((error: unknown) => {
      failure = error;
    });
    while (!this.#codec) {
      if (failure) throw failure;
      yield;
    }
  }

  /** Interleaved samples, or nothing if the packet is damaged. */
  decode(packet: Uint8Array, end = Number.POSITIVE_INFINITY): Int16Array | undefined {
    if (!this.#codec || packet.length === 0) return new Int16Array(0);
    let samples: Int16Array;
    try {
      samples = this.#codec.decode(packet);
    } catch {
      return undefined;
    }
    const start = this.decodedSamples;
    const indexOf = (position: number): number =>
      this.channels * Math.max(0, Math.round((position * this.sampleRate) / CLOCK_RATE) - start);
    this.decodedSamples += samples.length / this.channels;
    return samples.subarray(indexOf(this.#preSkip), indexOf(end));
  }

  /** How many samples of silence must come before the audio that the container puts at this time. */
  holeBefore(seconds: number): number {
    const reached = (this.decodedSamples + this.#filledSamples) / this.sampleRate;
    const hole = Math.round(this.sampleRate * this.#findHole(seconds - reached));
    this.#filledSamples += hole;
    return hole;
  }

  /** The codec's memory is outside the garbage collector's reach. */
  close(): void {
    this.#closed = true;
    this.#codec?.free();
    this.#codec = undefined;
  }

  async #load(): Promise<void> {
    const { createDecoder, DecoderCtl } = await import('libopus-wasm');
    this.#codec = await createDecoder({ channels: this.channels, sampleRate: this.sampleRate });
    this.#codec.decoderCtl(DecoderCtl.SetGain, this.#gain);
    if (this.#closed) this.close();
  }
}
