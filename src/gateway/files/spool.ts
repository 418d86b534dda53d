import type { FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { openTempFile } from '../../audio/files/upload.js';
import type { Config } from '../../config/schema.js';
import { BelayError } from '../../protocol/errors.js';
import type { Logger } from '../../telemetry/logger.js';
import { MIB, tooLarge } from './source.js';

const READ_BYTES = 64 * 1024;

interface StoredFile {
  readonly handle: FileHandle;
  size: number;
}

const diskFull = (): BelayError => new BelayError('NO_CAPACITY', 'there is no room for this upload now: try again', 5);

function diskError({ code }: NodeJS.ErrnoException): never {
  if (code === 'ENOSPC' || code === 'EDQUOT') throw diskFull();
  throw new BelayError(
    'NO_CAPACITY',
    `this gateway cannot store uploads in its TMPDIR (${code}): tell its operator`,
    60,
  );
}

/** Bounds the disk that uploads take, for each tenant and for all (G9). */
export class SpoolSpace {
  readonly #byTenant = new Map<string, number>();
  #bytes = 0;

  /** Live calls and most files need no disk, so a gateway without one starts all the same. */
  async warnIfUnusable(log: Logger): Promise<void> {
    try {
      await (await openTempFile()).close();
    } catch (error) {
      const cause = { folder: tmpdir(), code: (error as NodeJS.ErrnoException).code };
      log.warn(cause, 'TMPDIR cannot be written, so forms and M4A files will be refused: name a folder that can');
    }
  }

  /** Tells whether there was room, within this part of each limit. */
  take(tenant: string, bytes: number, { maxUploadMiB, maxSpoolMiB }: Config['files'], part = 1): boolean {
    const own = this.#byTenant.get(tenant) ?? 0;
    // Whatever the settings, one file of the largest size fits.
    const fits = (held: number, limitMiB: number): boolean =>
      held + bytes <= part * Math.max(limitMiB, maxUploadMiB) * MIB;
    if (!fits(this.#bytes, maxSpoolMiB) || !fits(own, maxSpoolMiB / 2)) return false;
    this.#byTenant.set(tenant, own + bytes);
    this.#bytes += bytes;
    return true;
  }

  giveBack(tenant: string, bytes: number): void {
    const own = (this.#byTenant.get(tenant) ?? 0) - bytes;
    if (own > 0) this.#byTenant.set(tenant, own);
    else this.#byTenant.delete(tenant);
    this.#bytes -= bytes;
  }
}

/** Room on disk for one upload. It takes none until it is used. */
export class Spool {
  readonly #space: SpoolSpace;
  readonly #tenant: string;
  readonly #config: Config;
  readonly #files: StoredFile[] = [];
  #upload: StoredFile | undefined;
  #closed = false;

  constructor(space: SpoolSpace, tenant: string, config: Config) {
    this.#space = space;
    this.#tenant = tenant;
    this.#config = config;
  }

  /** Stores the upload, unless it is already here, and gives it back as bytes that can be read again and again. */
  async keep(bytes: AsyncIterable<Uint8Array>): Promise<AsyncIterable<Uint8Array>> {
    this.#upload ??= await this.#write(bytes);
    const { handle } = this.#upload;
    return { [Symbol.asyncIterator]: () => read(handle) };
  }

  /** A file for ffmpeg. The upload is not stored twice if it is wanted `asSent`. */
  async store(bytes: AsyncIterable<Uint8Array>, asSent: boolean): Promise<FileHandle> {
    return (asSent && this.#upload ? this.#upload : await this.#write(bytes)).handle;
  }

  /** Room for one try at the upload that is kept here. Closing it leaves the upload for the next try. */
  borrow(): Spool {
    const spool = new Spool(this.#space, this.#tenant, this.#config);
    spool.#upload = this.#upload;
    return spool;
  }

  async close(): Promise<void> {
    this.#closed = true;
    const files = this.#files.splice(0);
    for (const { size } of files) this.#space.giveBack(this.#tenant, size);
    await Promise.allSettled(files.map(({ handle }) => handle.close()));
  }

  async #write(source: AsyncIterable<Uint8Array>): Promise<StoredFile> {
    const config = this.#config;
    const file = { handle: await openTempFile().catch(diskError), size: 0 };
    this.#files.push(file);
    if (this.#closed) await this.close();
    for await (const bytes of source) {
      if (this.#closed) break;
      if (file.size + bytes.length > config.files.maxUploadMiB * MIB) throw tooLarge(config);
      if (!this.#space.take(this.#tenant, bytes.length, config.files)) throw diskFull();
      file.size += bytes.length;
      await file.handle.appendFile(bytes).catch(diskError);
    }
    return file;
  }
}

/** A read stream would close the file when it stopped. */
async function* read(handle: FileHandle): AsyncGenerator<Uint8Array> {
  for (let position = 0; ; ) {
    const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(READ_BYTES), 0, READ_BYTES, position);
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}
