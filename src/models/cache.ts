// The folder of models that were downloaded or converted. A model is made in `NAME.partial`, under a lock that other
// processes wait for, and appears by one rename once all of it is there.
import { createHash, type Hash } from 'node:crypto';
import { createReadStream, existsSync, statSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { ModelFile } from './catalogue.js';

/** A holder that was killed stops touching its lock, which is then free after this long. */
const STALE_LOCK_MS = 10_000;

/** One model, and how to make its folder. */
export interface CacheEntry {
  /** For messages. */
  readonly name: string;
  readonly folder: string;
  /** `fill` can use the good files of a damaged copy. Otherwise the old copy stays until the new one is whole. */
  readonly mendable?: boolean;
  /** The files that the folder must have. Undefined if its copy is out of date. */
  files(): readonly ModelFile[] | undefined;
  /** `partial` may hold what an interrupted try left. */
  fill(partial: string): Promise<void>;
}

export function cacheRoot(): string {
  const { BELAY_MODEL_CACHE, XDG_CACHE_HOME } = process.env;
  return resolve(BELAY_MODEL_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'belay/models'));
}

/** By sizes alone, which is quick enough for every start. */
export const isCached = ({ folder, files }: CacheEntry): boolean =>
  files()?.every((file) => hasSize(folder, file)) ?? false;

/** Makes whatever is missing or damaged. An intact model needs neither the network nor a writable cache. */
export async function pull(entry: CacheEntry): Promise<void> {
  if (await allIntact(entry)) return;
  const parent = dirname(entry.folder);
  try {
    await mkdir(parent, { recursive: true });
    const unlock = await lock(entry);
    await replace(entry).finally(unlock);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (!code) throw error;
    throw new Error(`cannot write to ${parent} (${code}): set BELAY_MODEL_CACHE to a writable folder with room`);
  }
}

export const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

export const hasSize = (folder: string, { name, bytes }: ModelFile): boolean =>
  bytes ? sizeOf(join(folder, name)) === bytes : sizeOf(join(folder, name)) > 0;

export async function digestOf(path: string, hash: Hash = createHash('sha256')): Promise<string> {
  await pipeline(createReadStream(path), hash);
  return hash.digest('hex');
}

/** Whether a file has its size and checksum, as far as those are known. */
export async function isIntact(folder: string, file: ModelFile): Promise<boolean> {
  const path = join(folder, file.name);
  if (!hasSize(folder, file)) return false;
  if (file.sha256) return (await digestOf(path)) === file.sha256;
  if (file.gitId) return (await digestOf(path, createHash('sha1').update(`blob ${sizeOf(path)}\0`))) === file.gitId;
  return true;
}

async function allIntact({ folder, files }: CacheEntry): Promise<boolean> {
  const checks = files()?.map((file) => isIntact(folder, file));
  return checks !== undefined && (await Promise.all(checks)).every(Boolean);
}

async function lock({ name, folder }: CacheEntry): Promise<() => Promise<void>> {
  // It hooks the process's signals as it loads, which only a process that pulls should pay for.
  const lockfile = await import('proper-lockfile');
  for (let told = false; ; told = true) {
    try {
      const retries = told ? { retries: 10, factor: 1, minTimeout: 200 } : 0;
      return await lockfile.lock(folder, { realpath: false, stale: STALE_LOCK_MS, retries });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
      if (!told) console.error(`Waiting for another download of ${name}`);
    }
  }
}

async function replace(entry: CacheEntry): Promise<void> {
  // The lock's last holder may have done the work.
  if (await allIntact(entry)) return;
  const { folder } = entry;
  const partial = `${folder}.partial`;
  if (entry.mendable && existsSync(folder)) {
    await rm(partial, { recursive: true, force: true });
    await rename(folder, partial);
  }
  await mkdir(partial, { recursive: true });
  await entry.fill(partial);
  await rm(folder, { recursive: true, force: true });
  await rename(partial, folder);
}

/** Shows the progress that `work` reports, on stderr: `title` when it begins, and a bar too on a terminal. */
export async function withProgress<T>(
  { title, total, amount }: { title: string; total: number; amount: string },
  work: (report: (value: number) => void) => Promise<T>,
): Promise<T> {
  const { SingleBar } = await import('cli-progress');
  // Line wrapping stays on, since Ctrl-C would leave it off.
  const bar = new SingleBar({ format: `[{bar}] ${amount}, {eta_formatted} left`, linewrap: true });
  let begun = false;
  return work((value) => {
    if (begun) return bar.update(value);
    begun = true;
    console.error(title);
    bar.start(total, value);
  }).finally(() => bar.stop());
}
