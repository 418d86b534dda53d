import { randomUUID } from 'node:crypto';
import { addAbortListener } from 'node:events';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';

const MAX_CHUNK_BYTES = 64 * 1024;

/** A file's bytes as they come, with a way to look ahead. Any limit on its size is for the source to enforce. */
export class Upload implements AsyncIterable<Uint8Array> {
  /** The source, for as long as nothing has been skipped. */
  original: AsyncIterable<Uint8Array> | undefined;
  readonly #source: AsyncIterator<Uint8Array>;
  readonly #signal: AbortSignal | undefined;
  /** Bytes that were put back. The last is the next to be read. */
  readonly #returned: Uint8Array[] = [];

  constructor(source: AsyncIterable<Uint8Array>, signal?: AbortSignal) {
    this.original = source;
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

  /** The next bytes, or fewer at the end or if they are `enough`. They are left to be read. */
  async peek(length: number, enough?: (head: Buffer) => boolean): Promise<Buffer> {
    let head = Buffer.alloc(0);
    for await (const bytes of this) {
      head = Buffer.concat([head, bytes]);
      if (head.length >= length || enough?.(head)) break;
    }
    this.unread(head);
    return head.subarray(0, length);
  }

  /** Skips this many bytes, or all the zeros that come next. */
  async skip(length: number | 'zeros'): Promise<void> {
    this.original = undefined;
    let skipped = 0;
    for await (const bytes of this) {
      const at = length === 'zeros' ? bytes.findIndex((byte) => byte !== 0) : length - skipped;
      if (at >= 0 && at <= bytes.length) return this.unread(bytes.subarray(at));
      skipped += bytes.length;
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
      const listener = signal && addAbortListener(signal, () => reject(signal.reason));
      const next = this.#source.next().finally(() => listener?.[Symbol.dispose]());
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
