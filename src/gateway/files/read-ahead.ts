import { EventEmitter, once } from 'node:events';
import type { FileHandle } from 'node:fs/promises';
import { openTempFile } from '../../audio/files/upload.js';
import { within } from '../../store/deadline.js';

/** The total time to wait for the reader before spilling to disk, so that a quick file never touches it. */
const PATIENCE_MS = 500;
const READ_BYTES = 64 * 1024;

/** What one upload may use of a gateway's memory and disk. */
export interface UploadResources {
  /** Waits until it may be received with no reader yet, and gives the function that makes way for another. */
  enter(signal: AbortSignal): Promise<() => void>;
  /** False if there is no disk to spare. */
  take(bytes: number): boolean;
  giveBack(bytes: number): void;
}

/** The bytes that have come and are not read yet lie from `readTo` to `size`. */
interface Overflow {
  readonly handle: FileHandle;
  size: number;
  readTo: number;
}

/**
 * Takes an upload off the network as fast as it comes, and keeps on disk what its reader is not ready for.
 *
 * A client's hang-up arrives behind all that it has sent, and the network holds megabytes. Read at the recognizers'
 * pace, an abandoned upload would be decoded and billed for minutes more. With no disk to spare, the network does wait.
 */
export class ReadAhead implements AsyncIterable<Buffer> {
  readonly #source: AsyncIterable<Buffer>;
  readonly #room: UploadResources;
  /** Fires when the upload gets its reader, or is closed. */
  readonly #unattended = new AbortController();
  #receiving: Promise<void> | undefined;
  readonly #events = new EventEmitter();
  #overflow: Overflow | undefined;
  /** Bytes in memory that wait for the reader. They come after any on disk. */
  #offered: Buffer | undefined;
  #patienceMs = PATIENCE_MS;
  #end: 'whole' | { readonly error: unknown } | undefined;

  constructor(source: AsyncIterable<Buffer>, room: UploadResources) {
    this.#source = source;
    this.#room = room;
    void this.#receiveUnattended();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
    this.#unattended.abort();
    this.#receiving ??= this.#receive();
    try {
      for (;;) {
        const [overflow, offered] = [this.#overflow, this.#offered];
        if (typeof this.#end === 'object') throw this.#end.error;
        if (overflow && overflow.readTo < overflow.size) yield await readPart(overflow);
        else if (offered) {
          this.#offered = undefined;
          this.#events.emit('taken');
          yield offered;
        } else if (this.#end) return;
        else await once(this.#events, 'more');
      }
    } finally {
      this.close();
    }
  }

  /** Stops receiving, and frees the disk. */
  close(error: unknown = new Error('the upload is no longer read')): void {
    if (typeof this.#end !== 'object') this.#end = { error };
    this.#unattended.abort();
    this.#dropOverflow();
    this.#events.emit('more');
    this.#events.emit('taken');
  }

  async #receiveUnattended(): Promise<void> {
    const { signal } = this.#unattended;
    const leave = await this.#room.enter(signal).catch(() => undefined);
    if (!signal.aborted) {
      this.#receiving ??= this.#receive();
      await Promise.race([this.#receiving, once(signal, 'abort')]);
    }
    leave?.();
  }

  async #receive(): Promise<void> {
    try {
      for await (const bytes of this.#source) {
        if (this.#overflow?.readTo === this.#overflow?.size) this.#dropOverflow();
        const taken = !this.#overflow && (await this.#offerBriefly(bytes));
        if (!taken && !(await this.#spill(bytes))) await this.#offer(bytes);
        if (this.#end) return this.close();
      }
      this.#end ??= 'whole';
      this.#events.emit('more');
    } catch (error) {
      this.close(error);
    }
  }

  /** Resolves when the reader has taken the bytes, or has gone. */
  async #offer(bytes: Buffer): Promise<void> {
    if (this.#end) return;
    const taken = once(this.#events, 'taken');
    this.#offered = bytes;
    this.#events.emit('more');
    await taken;
  }

  /** Tells whether the reader took the bytes in time. */
  async #offerBriefly(bytes: Buffer): Promise<boolean> {
    const sinceMs = performance.now();
    await within(Math.max(this.#patienceMs, 0), this.#offer(bytes));
    this.#patienceMs -= performance.now() - sinceMs;
    const taken = this.#offered === undefined;
    this.#offered = undefined;
    this.#events.emit('taken');
    return taken;
  }

  /** Tells whether the bytes are on disk. */
  async #spill(bytes: Buffer): Promise<boolean> {
    if (this.#end || !this.#room.take(bytes.length)) return false;
    try {
      this.#overflow ??= { handle: await openTempFile(), size: 0, readTo: 0 };
      const overflow = this.#overflow;
      const { bytesWritten } = await overflow.handle.write(bytes, 0, bytes.length, overflow.size);
      if (bytesWritten === bytes.length && overflow === this.#overflow) {
        overflow.size += bytesWritten;
        this.#events.emit('more');
        return true;
      }
    } catch {
      // A disk that is full or cannot be written only makes the network wait.
    }
    this.#room.giveBack(bytes.length);
    return false;
  }

  #dropOverflow(): void {
    if (!this.#overflow) return;
    this.#room.giveBack(this.#overflow.size);
    this.#overflow.handle.close().catch(() => {});
    this.#overflow = undefined;
    this.#patienceMs = PATIENCE_MS;
  }
}

async function readPart(overflow: Overflow): Promise<Buffer> {
  const length = Math.min(READ_BYTES, overflow.size - overflow.readTo);
  const { buffer, bytesRead } = await overflow.handle.read(Buffer.allocUnsafe(length), 0, length, overflow.readTo);
  overflow.readTo += bytesRead;
  return buffer.subarray(0, bytesRead);
}
