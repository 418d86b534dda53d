import type { OpusDecoderHandle, SampleRate } from 'libopus-wasm';
import type { Parse } from './containers/parser.js';
import { AudioError } from './format.js';

/** Opus counts time at this rate, whatever it is decoded to. */
export const CLOCK_RATE = 48_000;
const NATIVE_RATES: readonly SampleRate[] = [8000, 12_000, 16_000, 24_000, CLOCK_RATE];
const HEAD_BYTES = 19;

export interface OpusHead {
  readonly channels: number;
  /** Surround sound, which packs several Opus streams into each packet. */
  readonly multistream: boolean;
  /** The encoder's warm-up, which is not part of the recording, on Opus's clock. */
  readonly preSkip: number;
  /** In 1/256 dB. */
  readonly gain: number;
}

/** RFC 7845, section 5.1. */
export function readOpusHead(head: Buffer): OpusHead {
  if (head.length < HEAD_BYTES || head.toString('latin1', 0, 8) !== 'OpusHead') {
    throw new AudioError('undecodable', 'the Opus header is missing or damaged');
  }
  return {
    channels: head.readUInt8(9),
    multistream: head.readUInt8(18) !== 0 && head[HEAD_BYTES] !== 1,
    preSkip: head.readUInt16LE(10),
    gain: head.readInt16LE(16),
  };
}

/** One Opus stream, decoded straight to the wanted rate where libopus can. */
export class OpusReader {
  readonly sampleRate: SampleRate;
  /** Stereo stays stereo, since the codec's own mix cancels channels of opposite polarity. */
  readonly channels: 1 | 2;
  /** Including those that were trimmed away. */
  decodedSamples = 0;
  readonly #head: OpusHead;
  #codec: OpusDecoderHandle | undefined;
  #closed = false;

  constructor(head: OpusHead, wantedRate: number) {
    this.#head = head;
    this.channels = head.channels === 1 ? 1 : 2;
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
    return samples.subarray(indexOf(this.#head.preSkip), indexOf(end));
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
    this.#codec.decoderCtl(DecoderCtl.SetGain, this.#head.gain);
    if (this.#closed) this.close();
  }
}
