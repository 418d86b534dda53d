import { addAbortListener, EventEmitter, once } from 'node:events';
import { openTempFile } from '../../audio/files/upload.js';
import { within } from '../../store/deadline.js';
import { type DiskShare, TempFile } from './disk.js';

/** The total time to wait for the reader before spilling to disk, so that a quick file never touches it. */
const PATIENCE_MS = 500;

/** Waits until an upload may be received with no reader yet, and gives an idempotent function that frees its place. */
type Enter = (unwanted: AbortSignal) => Promise<() => void>;

/**
 * Takes an upload off the network as fast as it comes, and keeps on disk what its reader is not ready for.
 *
 * A client's hang-up arrives behind all that it has sent, and the network holds megabytes. Read at the recognizers'
 * pace, an abandoned upload would be decoded and billed for minutes more. With no disk to spare, the network does wait.
 */
export class ReadAhead implements AsyncIterable<Buffer> {
  readonly #share: DiskShare;
  /** Fires when the upload gets its reader, or is closed. */
  readonly #unattended = new AbortController();
  readonly #events = new EventEmitter();
  /** The bytes from `#readTo` on have come, and are not read yet. */
  #overflow: TempFile | undefined;
  #readTo = 0;
  /** Bytes in memory that wait for the reader. They come after any on disk. */
  #offered: Buffer | undefined;
  #patienceMs = PATIENCE_MS;
  #end: 'whole' | { readonly error: unknown } | undefined;

  constructor(source: AsyncIterable<Buffer>, share: DiskShare, enter: Enter) {
    this.#share = share;
    void this.#receive(source, enter);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
    this.#unattended.abort();
    try {
      for (;;) {
        const [overflow, offered] = [this.#overflow, this.#offered];
        if (typeof this.#end === 'object') throw this.#end.error;
        if (overflow && this.#readTo < overflow.size) {
          const part = await overflow.read(this.#readTo);
          this.#readTo += part.length;
          yield part;
        } else if (offered) {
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

  /** It waits in the queue, and then holds its place there, only for as long as it has no reader. */
  async #receive(source: AsyncIterable<Buffer>, enter: Enter): Promise<void> {
    const { signal } = this.#unattended;
    const leave = await enter(signal).catch(() => () => {});
    addAbortListener(signal, leave);
    if (this.#end) return;
    try {
      for await (const bytes of source) {
        if (this.#readTo === this.#overflow?.size) this.#dropOverflow();
        const taken = !this.#overflow && (await this.#offer(bytes, 'briefly'));
        if (taken || (await this.#spill(bytes))) this.#events.emit('more');
        else await this.#offer(bytes, 'until taken');
        if (this.#end) return this.close();
      }
      this.#end ??= 'whole';
      this.#events.emit('more');
      leave();
    } catch (error) {
      this.close(error);
    }
  }

  /** Tells whether the reader took the bytes. It waits no longer once the reader has gone. */
  async #offer(bytes: Buffer, wait: 'briefly' | 'until taken'): Promise<boolean> {
    if (this.#end) return true;
    const sinceMs = performance.now();
    const taking = once(this.#events, 'taken');
    this.#offered = bytes;
    this.#events.emit('more');
    await (wait === 'briefly' ? within(Math.max(this.#patienceMs, 0), taking) : taking);
    this.#patienceMs -= performance.now() - sinceMs;
    const taken = this.#offered === undefined;
    this.#offered = undefined;
    this.#events.emit('taken');
    return taken;
  }

  /** Tells whether the bytes are on disk. A disk that is full or cannot be written only makes the network wait. */
  async #spill(bytes: Buffer): Promise<boolean> {
    try {
      this.#overflow ??= new TempFile(await openTempFile(), this.#share);
      return !this.#end && (await this.#overflow.append(bytes));
    } catch {
      return false;
    }
  }

  #dropOverflow(): void {
    this.#overflow?.close();
    this.#overflow = undefined;
    this.#readTo = 0;
    this.#patienceMs = PATIENCE_MS;
  }
}
