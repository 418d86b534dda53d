import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Flaws } from './container-reader.js';
import { LiveDecoder } from './decoder.js';
import { AudioError } from './errors.js';
import type { FileOptions } from './file-options.js';
import type { DeclaredFormat } from './format.js';

const DEFAULT_MAX_SECONDS = 48 * 3600;
/** What is decoded in one turn of the event loop. It bounds a block: 8-bit audio at 8 kHz grows fourfold. */
const SLICE_BYTES = 32 * 1024;

function joined(pieces: Int16Array[]): Int16Array {
  if (pieces.length === 1) return pieces[0] as Int16Array;
  const block = new Int16Array(pieces.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const piece of pieces) {
    block.set(piece, at);
    at += piece.length;
  }
  return block;
}

/** One file's decoded audio, which may come from several runs of the live decoder. */
export class DecodedAudio {
  readonly #options: FileOptions;
  #samples = 0;
  /** By output channel, what has been decoded and not yet yielded. */
  readonly #pending: Int16Array[][] = [];

  constructor(options: FileOptions) {
    this.#options = options;
  }

  get seconds(): number {
    return this.#samples / this.#options.sampleRate;
  }

  /** Yields a block for each output channel, a slice to each turn of the event loop. */
  async *decode(source: AsyncIterable<Uint8Array>, declared: DeclaredFormat): AsyncGenerator<Int16Array[], Flaws> {
    const { sampleRate, signal } = this.#options;
    const decoder: LiveDecoder = new LiveDecoder(
      declared,
      sampleRate,
      (samples, channel) => this.#add(samples, channel, decoder.channels ?? 1, declared),
      { isFile: true },
    );
    try {
      for await (const bytes of source) {
        for (let taken = 0; taken < bytes.length; await nextTurn()) {
          signal?.throwIfAborted();
          taken += decoder.push(bytes.subarray(taken, taken + SLICE_BYTES));
          yield* this.#drain();
        }
      }
      // After a pause at its last byte, a parser still has that element to finish.
      do {
        decoder.push(new Uint8Array(0));
      } while (yield* this.#drain());
      decoder.end();
      yield* this.#drain();
      return decoder.flaws;
    } finally {
      decoder.close();
    }
  }

  #add(samples: Int16Array, channel: number, channels: number, { multichannel }: DeclaredFormat): void {
    const { onFormat, maxSeconds = DEFAULT_MAX_SECONDS } = this.#options;
    const outputs = multichannel ? channels : 1;
    if (this.#pending.length === 0) {
      onFormat?.({ channels });
      while (this.#pending.length < outputs) this.#pending.push([]);
    } else if (outputs !== this.#pending.length) {
      throw new AudioError('undecodable', `the number of channels changes from ${this.#pending.length} to ${outputs}`);
    }
    if (channel === 0) this.#samples += samples.length;
    if (this.seconds > maxSeconds) {
      throw new AudioError('too-large', `the audio is longer than the limit of ${maxSeconds} seconds`);
    }
    this.#pending[channel]?.push(samples.slice());
  }

  /** Returns whether there was anything. */
  *#drain(): Generator<Int16Array[], boolean> {
    if (!this.#pending[0]?.length) return false;
    yield this.#pending.map((pieces) => joined(pieces.splice(0)));
    return true;
  }
}
