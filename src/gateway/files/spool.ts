import type { FileHandle } from 'node:fs/promises';
import { openTempFile } from '../../audio/temp-file.js';
import { BelayError } from '../../protocol/errors.js';
import type { Services } from '../services.js';
import { MIB, tooLarge } from './body.js';

/** Room on disk for one upload. It takes none until it is used. */
export interface Spool {
  append(bytes: Uint8Array): Promise<void>;
  read(): AsyncIterable<Uint8Array>;
  /** The upload as a file. One that is already here, and is wanted `asSent`, is not stored again. */
  store(bytes: AsyncIterable<Uint8Array>, asSent: boolean): Promise<FileHandle>;
}

interface StoredFile {
  readonly handle: FileHandle;
  size: number;
}

/** What one tenant's uploads hold. */
interface Share {
  files: number;
  bytes: number;
}

const diskFull = (): BelayError => new BelayError('NO_CAPACITY', 'there is no room for this upload now: try again', 5);

/** Holds the uploads that cannot be admitted until they have ended, within a bound for each tenant and for all (G9). */
export class Spools {
  readonly #services: Services;
  readonly #shares = new Map<string, Share>();
  #bytes = 0;

  constructor(services: Services) {
    this.#services = services;
  }

  /** Lends a spool for as long as `use` runs. */
  async lend<T>(tenant: string, use: (spool: Spool) => Promise<T>): Promise<T> {
    const share = this.#shares.get(tenant) ?? { files: 0, bytes: 0 };
    const { streams } = this.#services.tenancy.rules.limitsOf(tenant);
    if (share.files >= streams) {
      throw new BelayError('STREAM_LIMIT', `this tenant may have ${streams} streams and uploads at once`);
    }
    share.files++;
    this.#shares.set(tenant, share);
    const stored: StoredFile[] = [];
    const open = async (): Promise<StoredFile> => {
      const file = { handle: await openTempFile(), size: 0 };
      stored.push(file);
      return file;
    };
    try {
      return await use({
        append: async (bytes) => this.#append(stored[0] ?? (await open()), share, bytes),
        async *read(): AsyncGenerator<Uint8Array> {
          if (stored[0]) yield* stored[0].handle.createReadStream({ start: 0 });
        },
        store: async (bytes, asSent) => {
          if (asSent && stored[0]) return stored[0].handle;
          const file = await open();
          for await (const piece of bytes) await this.#append(file, share, piece);
          return file.handle;
        },
      });
    } catch (error) {
      throw (error as NodeJS.ErrnoException).code === 'ENOSPC' ? diskFull() : error;
    } finally {
      for (const { size } of stored) this.#count(share, -size);
      if (--share.files === 0) this.#shares.delete(tenant);
      await Promise.all(stored.map(({ handle }) => handle.close()));
    }
  }

  async #append(file: StoredFile, share: Share, bytes: Uint8Array): Promise<void> {
    this.#checkRoom(file.size, share, bytes.length);
    file.size += bytes.length;
    this.#count(share, bytes.length);
    await file.handle.appendFile(bytes);
  }

  #checkRoom(size: number, share: Share, more: number): void {
    const { config } = this.#services;
    const { maxUploadMiB, maxSpoolMiB } = config.files;
    if (size + more > maxUploadMiB * MIB) throw tooLarge(config);
    // Whatever the settings, one file of the largest size fits.
    const fits = (bytes: number, limitMiB: number): boolean => bytes + more <= Math.max(limitMiB, maxUploadMiB) * MIB;
    if (!fits(this.#bytes, maxSpoolMiB) || !fits(share.bytes, maxSpoolMiB / 2)) throw diskFull();
  }

  #count(share: Share, bytes: number): void {
    share.bytes += bytes;
    this.#bytes += bytes;
  }
}
