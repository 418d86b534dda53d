import { createReadStream, type ReadStream, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { decodeChannels } from '../../audio/files/decode.js';

export const RECORDING_RATE = 16_000;
const REALTIME_BLOCK_SAMPLES = RECORDING_RATE / 50;

const FILE_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file; check the path',
  EACCES: 'you may not read it; check its permissions',
};

/** A file, or standard input for `-`, as 16 kHz samples: mixed to one channel, or with a block for each. */
export class Recording {
  /** Why the audio ended early. What came before is still worth transcribing, so this is kept and not thrown. */
  failure: Error | undefined;
  readonly warnings: string[] = [];
  readonly #name: string;
  readonly #stop = new AbortController();
  readonly #file: ReadStream | undefined;
  readonly #decoder: AsyncGenerator<Int16Array[]>;
  #first: Int16Array[] | undefined;
  #fileBytes = 0;
  #samples = 0;
  #ended = false;

  constructor(path: string, multichannel: boolean) {
    if (path === '-' && process.stdin.isTTY)
      throw new Error('standard input is a terminal: pipe audio in, or name a file');
    this.#name = path === '-' ? 'standard input' : path;
    this.#file = path === '-' ? undefined : createReadStream(path);
    const onWarning = (message: string): void => void this.warnings.push(`${this.#name}: ${message}`);
    const options = { sampleRate: RECORDING_RATE, signal: this.#stop.signal, onWarning };
    this.#decoder = decodeChannels(this.#file ?? process.stdin, options, multichannel);
  }

  /** Reads the first block, so that a file which is no audio at all costs no session. */
  async open(): Promise<void> {
    this.#first = await this.#next();
    if (this.failure) throw this.failure;
    if (this.#file) this.#fileBytes = statSync(this.#file.path).size;
  }

  get channels(): number {
    return this.#first?.length ?? 1;
  }

  get stopped(): boolean {
    return this.#stop.signal.aborted;
  }

  /** Until the end, a guess from the share of the file that has been read. A pipe, or a file read whole, gives none. */
  get seconds(): number | undefined {
    const decoded = this.#samples / RECORDING_RATE;
    if (this.#ended) return decoded;
    const bytesRead = this.#file?.bytesRead ?? 0;
    return bytesRead < this.#fileBytes ? (decoded * this.#fileBytes) / bytesRead : undefined;
  }

  async *blocks(): AsyncGenerator<Int16Array[]> {
    for (let block = this.#first; block; block = await this.#next()) yield block;
  }

  /** At the pace of speech, counted from the start so that late timers do not add up. */
  async *paced(): AsyncGenerator<Int16Array[]> {
    let dueAt = performance.now();
    for await (const blocks of this.blocks()) {
      const length = blocks[0]?.length ?? 0;
      for (let start = 0; start < length && !this.stopped; start += REALTIME_BLOCK_SAMPLES) {
        const end = Math.min(length, start + REALTIME_BLOCK_SAMPLES);
        const earlyMs = dueAt - performance.now();
        if (earlyMs > 0) await sleep(earlyMs);
        dueAt += ((end - start) / RECORDING_RATE) * 1000;
        yield blocks.map((block) => block.subarray(start, end));
      }
    }
  }

  /** Ends the audio here, and with it any ffmpeg. */
  stop(): void {
    this.#stop.abort();
    this.#file?.destroy();
  }

  async #next(): Promise<Int16Array[] | undefined> {
    try {
      const { done, value } = await this.#decoder.next();
      if (!done && !this.stopped) {
        this.#samples += value[0]?.length ?? 0;
        return value;
      }
    } catch (error) {
      const { code = '', message } = error as NodeJS.ErrnoException;
      if (!this.stopped) this.failure = new Error(`${this.#name}: ${FILE_FAULTS[code] ?? message}`);
    }
    this.#ended = true;
    return undefined;
  }
}
