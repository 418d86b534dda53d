import { existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

/** A holder that was killed stops touching its lock, which is then free after this long. */
const STALE_LOCK_MS = 10_000;

export interface PullReporter {
  /** Another process is pulling the same model. */
  waiting(): void;
  received(bytes: number, totalBytes: number): void;
  /** From 0 to 1. */
  converted(share: number): void;
}

/** One model, and how to make its folder. */
export interface CacheEntry {
  /** Below the cache's root. */
  readonly path: string;
  /** `fill` can use the good files of a damaged copy. Otherwise the old copy stays until the new one is whole. */
  readonly mendable: boolean;
  /** By sizes alone. */
  isPresent(folder: string): boolean;
  isIntact(folder: string): Promise<boolean>;
  /** `folder` may hold what an interrupted try left. */
  fill(folder: string, reporter: PullReporter): Promise<void>;
}

/** Models that were downloaded or converted. A model's folder appears by one rename, once all of it is there. */
export class ModelCache {
  readonly root: string;

  constructor(env: NodeJS.ProcessEnv = process.env) {
    this.root = resolve(env.BELAY_MODEL_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'belay/models'));
  }

  folderOf(entry: CacheEntry): string {
    return join(this.root, entry.path);
  }

  has(entry: CacheEntry): boolean {
    return entry.isPresent(this.folderOf(entry));
  }

  /** Makes whatever is missing or damaged. An intact model needs neither the network nor a writable cache. */
  async pull(entry: CacheEntry, reporter: PullReporter): Promise<void> {
    const folder = this.folderOf(entry);
    if (await entry.isIntact(folder)) return;
    try {
      await mkdir(dirname(folder), { recursive: true });
      const unlock = await lockFolder(folder, reporter);
      try {
        if (!(await entry.isIntact(folder))) await replaceFolder(folder, entry, reporter);
      } finally {
        await unlock();
      }
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (!code) throw error;
      throw new Error(`cannot write to ${this.root} (${code}): set BELAY_MODEL_CACHE to a writable folder with room`);
    }
  }
}

async function lockFolder(folder: string, reporter: PullReporter): Promise<() => Promise<void>> {
  // It hooks the process's signals as it loads, which only a process that pulls should pay for.
  const { lock } = await import('proper-lockfile');
  for (let told = false; ; told = true) {
    try {
      const retries = told ? { retries: 10, factor: 1, minTimeout: 200 } : 0;
      return await lock(folder, { realpath: false, stale: STALE_LOCK_MS, retries });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
      if (!told) reporter.waiting();
    }
  }
}

async function replaceFolder(folder: string, entry: CacheEntry, reporter: PullReporter): Promise<void> {
  const partial = `${folder}.partial`;
  if (entry.mendable && existsSync(folder)) {
    await rm(partial, { recursive: true, force: true });
    await rename(folder, partial);
  }
  await mkdir(partial, { recursive: true });
  await entry.fill(partial, reporter);
  await rm(folder, { recursive: true, force: true });
  await rename(partial, folder);
}
