import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AudioError } from '../format.js';

const MAX_CHUNK_BYTES = 64 * 1024;

/** A file's bytes as they come, with a limit on their number, and a way to look ahead. */
export class Upload implements AsyncIterable<Uint8Array> {
  readonly #source: AsyncIterator<Uint8Array>;
  readonly #maxBytes: number;
  readonly #signal: AbortSignal | undefined;
  /** Bytes that were put back. The last is the next to be read. */
  readonly #returned: Uint8Array[] = [];
  #received = 0;

  constructor(source: AsyncIterable<Uint8Array>, maxBytes: number, signal: AbortSignal | undefined) {
    this.#source = source[Symbol.asyncIterator]();
    this.#maxBytes = maxBytes;
    this.#signal = signal;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    for (let bytes = await this.#next(); bytes; bytes = await this.#next()) yield bytes;
  }

  unread(bytes: Uint8Array): void {
    if (bytes.length > 0) this.#returned.push(bytes);
  }

  /** The next bytes, or fewer at the end, which are left to be read. */
  async peek(length: number): Promise<Buffer> {
    let head = Buffer.alloc(0);
    for await (const bytes of this) {
      head = Buffer.concat([head, bytes]);
      if (head.length >= length) break;
    }
    this.unread(head);
    return head.subarray(0, length);
  }

  async skip(length: number): Promise<void> {
    let left = length;
    for await (const bytes of this) {
      this.unread(bytes.subarray(left));
      left -= bytes.length;
      if (left <= 0) return;
    }
  }

  /** Lets go of the source. It may be in the middle of a read that never ends, so this does not wait. */
  close(): void {
    this.#source.return?.().catch(() => {});
  }

  async #next(): Promise<Uint8Array | undefined> {
    this.#signal?.throwIfAborted();
    const bytes = this.#returned.pop() ?? (await this.#receive());
    if (bytes) this.unread(bytes.subarray(MAX_CHUNK_BYTES));
    return bytes?.subarray(0, MAX_CHUNK_BYTES);
  }

  async #receive(): Promise<Uint8Array | undefined> {
    const signal = this.#signal;
    const { done, value } = await new Promise<IteratorResult<Uint8Array>>((resolve, reject) => {
      const abort = (): void => reject(signal?.reason);
      signal?.addEventListener('abort', abort);
      this.#source
        .next()
        .then(resolve, reject)
        .finally(() => signal?.removeEventListener('abort', abort));
    });
    if (done) return undefined;
    this.#received += value.length;
    if (this.#received > this.#maxBytes) {
      throw new AudioError('too-large', `the file is larger than the limit of ${this.#maxBytes} bytes`);
    }
    return value;
  }
}

/** A file with no name, which the system removes however this process ends. */
export async function openTempFile(): Promise<FileHandle> {
  const path = join(tmpdir(), `belay-${randomUUID()}`);
  const file = await open(path, 'wx+', 0o600);
  await unlink(path);
  return file;
}
