import type { FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { openTempFile } from '../../audio/files/upload.js';
import { BelayError } from '../../protocol/errors.js';
import { bounded } from '../http/body.js';
import type { Services } from '../services.js';
import { MIB } from '../streams/budget.js';
import { Tally } from '../tally.js';
import { uploadLimit } from './source.js';

const READ_BYTES = 64 * 1024;

/**
 * Takes bytes from a tenant's share of the disk, and tells whether there was room. A negative number gives them back,
 * whatever the answer.
 */
export type DiskShare = (bytes: number) => boolean;

/** A file that counts against a share until it is closed. It can be read any number of times. */
export class TempFile implements AsyncIterable<Buffer> {
  size = 0;
  readonly handle: FileHandle;
  readonly #share: DiskShare;
  /** What it has taken from its share, which includes a write that is under way or has failed. */
  #takenBytes = 0;
  #closed = false;

  constructor(handle: FileHandle, share: DiskShare) {
    this.handle = handle;
    this.#share = share;
  }

  /** Tells whether there was room for the bytes. */
  async append(bytes: Uint8Array): Promise<boolean> {
    if (this.#closed || !this.#share(bytes.length)) return false;
    this.#takenBytes += bytes.length;
    const { bytesWritten } = await this.handle.write(bytes, 0, bytes.length, this.size);
    if (bytesWritten < bytes.length || this.#closed) return false;
    this.size += bytes.length;
    return true;
  }

  /** The next part from `position` on. */
  async read(position: number): Promise<Buffer> {
    const part = Buffer.allocUnsafe(Math.min(READ_BYTES, this.size - position));
    const { bytesRead } = await this.handle.read(part, 0, part.length, position);
    return part.subarray(0, bytesRead);
  }

  /** A read stream would close the file when it stopped. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
    for (let position = 0; position < this.size; ) {
      const part = await this.read(position);
      position += part.length;
      yield part;
    }
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#share(-this.#takenBytes);
    this.handle.close().catch(() => {});
  }
}

/** Keeps the uploads and replies that wait on disk within the limits, for each tenant and for all (G9). */
export class Disk {
  readonly #services: Services;
  readonly #used = new Tally();

  constructor(services: Services) {
    this.#services = services;
    // Live calls and most files need no disk, so a gateway without one starts all the same.
    const why = 'TMPDIR cannot be written, so forms and M4A files will be refused: name a folder that can';
    openTempFile()
      .then((handle) => handle.close())
      .catch(({ code }) => services.log.warn({ folder: tmpdir(), code }, why));
  }

  /** It stays within `part` of each limit. */
  share(tenant: string, part = 1): DiskShare {
    const used = this.#used;
    const { maxUploadMiB, maxSpoolMiB } = this.#services.config.files;
    // Whatever the settings, one file of the largest size fits.
    const fits = (bytes: number, limitMiB: number): boolean => bytes <= part * Math.max(limitMiB, maxUploadMiB) * MIB;
    return (bytes) => {
      const room = fits(used.total + bytes, maxSpoolMiB) && fits(used.of(tenant) + bytes, maxSpoolMiB / 2);
      if (room || bytes < 0) used.add(tenant, bytes);
      return room;
    };
  }

  /** Puts all of `source` on disk, or throws the refusal. The file is closed when `until` fires, or by the caller. */
  async store(tenant: string, source: AsyncIterable<Uint8Array>, until?: AbortSignal): Promise<TempFile> {
    const file = new TempFile(await openTempFile().catch(diskError), this.share(tenant));
    until?.addEventListener('abort', () => file.close());
    try {
      until?.throwIfAborted();
      for await (const bytes of bounded(source, uploadLimit(this.#services.config))) {
        if (!(await file.append(bytes).catch(diskError))) throw diskFull();
      }
      return file;
    } catch (error) {
      file.close();
      throw error;
    }
  }
}

const diskFull = (): BelayError => new BelayError('NO_CAPACITY', 'there is no room for this upload now: try again', 5);

function diskError({ code }: NodeJS.ErrnoException): never {
  if (code === 'ENOSPC' || code === 'EDQUOT') throw diskFull();
  const why = `this gateway cannot store uploads in its TMPDIR (${code}): tell its operator`;
  throw new BelayError('NO_CAPACITY', why, 60);
}
