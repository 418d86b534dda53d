import type { FileHandle } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import { joinSamples } from '../../contract/activity.js';
import type { Flaws } from '../containers/reader.js';
import { LiveDecoder } from '../decoder.js';
import { AudioError, type DeclaredFormat } from '../format.js';

const DEFAULT_MAX_SECONDS = 48 * 3600;
/** What is decoded before other work gets to run. It bounds a block: 8-bit audio at 8 kHz grows fourfold. */
const SLICE_BYTES = 32 * 1024;

/** What a server decides about the disk and the processes that a file would take. Either refuses by throwing. */
interface FfmpegHost {
  /** Whose file it is. */
  readonly owner: string;
  /** Puts a file on disk, where it stays the host's to close. `asSent` means that nothing was cut from its start. */
  store(bytes: AsyncIterable<Uint8Array>, asSent: boolean): Promise<FileHandle>;
  /** Called before the file waits for ffmpeg. */
  admit(): Promise<unknown>;
}

export interface FileOptions {
  /** The rate to decode to. */
  readonly sampleRate: number;
  readonly signal?: AbortSignal | undefined;
  /** With a raw `encoding`, bytes that are no known file are raw audio. */
  readonly declared?: DeclaredFormat | undefined;
  readonly maxBytes?: number | undefined;
  /** Bounds what a small compressed file may expand to. */
  readonly maxSeconds?: number | undefined;
  readonly host?: FfmpegHost | undefined;
  /** Called once, before the first block. */
  readonly onFormat?: ((format: { channels: number }) => void) | undefined;
  /** Called after the last block if part of the file was not decoded. The message is for the file's sender. */
  readonly onWarning?: ((message: string) => void) | undefined;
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

  /** Yields a block for each output channel, and lets other work run after each slice. */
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
        for (let taken = 0; taken < bytes.length; await setImmediate()) {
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
    yield this.#pending.map((pieces) =>
      pieces.length === 1 ? (pieces.pop() as Int16Array) : joinSamples(pieces.splice(0)),
    );
    return true;
  }
}
