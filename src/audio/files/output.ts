import type { FileHandle } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import { joinSamples } from '../../contract/activity.js';
import type { Flaws } from '../containers/reader.js';
import { LiveDecoder } from '../decoder.js';
import { AudioError, type DeclaredFormat } from '../format.js';
import type { ChannelSink } from '../samples.js';

const DEFAULT_MAX_SECONDS = 48 * 3600;
/** What is decoded before other work gets to run. It bounds a block: 8-bit audio at 8 kHz grows fourfold. */
const SLICE_BYTES = 32 * 1024;

/** What a server decides about the disk and the processes that a file would take. Either refuses by throwing. */
interface FfmpegHost {
  /** Whose file it is. */
  readonly owner: string;
  /** Puts a file on disk, where it stays the host's to close. */
  store(bytes: AsyncIterable<Uint8Array>): Promise<{ readonly handle: FileHandle }>;
  /** Called before the file waits for ffmpeg. */
  admit?(): Promise<unknown>;
}

export interface FileOptions {
  /** The rate to decode to. */
  readonly sampleRate: number;
  readonly signal?: AbortSignal;
  /** With a raw `encoding`, bytes that are no known file are raw audio. */
  readonly declared?: DeclaredFormat;
  /** Bounds what a small compressed file may expand to. */
  readonly maxSeconds?: number;
  readonly host?: FfmpegHost;
  /** Called once, before the first block. */
  readonly onFormat?: (format: { channels: number }) => void;
  /** Called after the last block if part of the file was not decoded. The message is for the file's sender. */
  readonly onWarning?: (message: string) => void;
}

/** Each step yields a block of samples for every output channel. */
export type Blocks<Result = void> = AsyncGenerator<Int16Array[], Result>;

/** One file's decoded audio, which may come from several runs of the live decoder. */
export class DecodedAudio {
  readonly options: FileOptions;
  #samples = 0;
  /** By output channel, what has been decoded and not yet yielded. */
  readonly #pending: Int16Array[][] = [];

  constructor(options: FileOptions) {
    this.options = options;
  }

  get seconds(): number {
    return this.#samples / this.options.sampleRate;
  }

  /** Lets other work run after each slice. */
  async *decode(source: AsyncIterable<Uint8Array>, declared = this.options.declared): Blocks<Flaws> {
    const { sampleRate, signal } = this.options;
    const sink: ChannelSink = (samples, channel) => this.#add(samples, channel, decoder.channels ?? 1);
    const decoder = new LiveDecoder(declared ?? {}, sampleRate, sink, { isFile: true });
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

  #add(samples: Int16Array, channel: number, channels: number): void {
    const { declared, onFormat, maxSeconds = DEFAULT_MAX_SECONDS } = this.options;
    const outputs = declared?.multichannel ? channels : 1;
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
