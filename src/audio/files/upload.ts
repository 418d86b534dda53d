import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';

const MAX_CHUNK_BYTES = 64 * 1024;

/** A file's bytes as they come, with a way to look ahead. Any limit on its size is for the source to enforce. */
export class Upload implements AsyncIterable<Uint8Array> {
  /** Nothing has been skipped. */
  asSent = true;
  readonly #source: AsyncIterator<Uint8Array>;
  readonly #signal: AbortSignal | undefined;
  /** Bytes that were put back. The last is the next to be read. */
  readonly #returned: Uint8Array[] = [];

  constructor(source: AsyncIterable<Uint8Array>, signal: AbortSignal | undefined) {
    this.#source = source[Symbol.asyncIterator]();
    this.#signal = signal;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    for (;;) {
      this.#signal?.throwIfAborted();
      const bytes = this.#returned.pop() ?? (await this.#receive());
      if (!bytes) return;
      this.unread(bytes.subarray(MAX_CHUNK_BYTES));
      yield bytes.subarray(0, MAX_CHUNK_BYTES);
    }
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
    this.asSent = false;
    let left = length;
    for await (const bytes of this) {
      this.unread(bytes.subarray(left));
      left -= bytes.length;
      if (left <= 0) return;
    }
  }

  async skipZeros(): Promise<void> {
    this.asSent = false;
    for await (const bytes of this) {
      const at = bytes.findIndex((byte) => byte !== 0);
      if (at >= 0) return this.unread(bytes.subarray(at));
      await setImmediate();
    }
  }

  /** Lets go of the source. It may be in the middle of a read that never ends, so this does not wait. */
  close(): void {
    this.#source.return?.().catch(() => {});
  }

  #receive(): Promise<Uint8Array | undefined> {
    const signal = this.#signal;
    return new Promise((resolve, reject) => {
      const abort = (): void => reject(signal?.reason);
      signal?.addEventListener('abort', abort);
      const next = this.#source.next().finally(() => signal?.removeEventListener('abort', abort));
      next.then(({ done, value }) => resolve(done ? undefined : value), reject);
    });
  }
}

/** A file with no name, which the system removes however this process ends. */
export async function openTempFile(): Promise<FileHandle> {
  const path = join(tmpdir(), `belay-${randomUUID()}`);
  const file = await open(path, 'wx+', 0o600);
  await unlink(path);
  return file;
}
