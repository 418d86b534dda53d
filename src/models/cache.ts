// The folder of models that were downloaded or converted. A model is made in `NAME.partial`, under a lock that other
// processes wait for, and appears by one rename once all of it is there.
import { createHash, type Hash } from 'node:crypto';
import { createReadStream, existsSync, statSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { SingleBar } from 'cli-progress';
import { type ModelFile, megabytes } from './catalogue.js';

/** A holder that was killed stops touching its lock, which is then free after this long. */
const STALE_LOCK_MS = 10_000;

/** One model, and how to make its folder. */
export interface CacheEntry {
  /** These two are for messages. */
  readonly name: string;
  readonly licence?: string;
  /** Below the cache's root. */
  readonly path: string;
  /** `fill` can use the good files of a damaged copy. Otherwise the old copy stays until the new one is whole. */
  readonly mendable?: boolean;
  /** The files that a copy in this folder must have. Undefined if the copy is out of date. */
  filesIn(folder: string): readonly ModelFile[] | undefined;
  /** `folder` may hold what an interrupted try left. */
  fill(folder: string, progress: Progress): Promise<void>;
}

export interface Progress {
  received(bytes: number, totalBytes: number): void;
  /** From 0 to 1. */
  converted(share: number): void;
}

export class ModelCache {
  readonly root: string;

  constructor(env: NodeJS.ProcessEnv = process.env) {
    this.root = resolve(env.BELAY_MODEL_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'belay/models'));
  }

  folderOf(entry: CacheEntry): string {
    return join(this.root, entry.path);
  }

  /** By sizes alone, which is quick enough for every start. */
  has(entry: CacheEntry): boolean {
    const folder = this.folderOf(entry);
    return entry.filesIn(folder)?.every((file) => hasSize(join(folder, file.name), file)) ?? false;
  }

  /** Makes whatever is missing or damaged. An intact model needs neither the network nor a writable cache. */
  async pull(entry: CacheEntry): Promise<void> {
    const folder = this.folderOf(entry);
    if (await allIntact(folder, entry)) return;
    try {
      await mkdir(dirname(folder), { recursive: true });
      const unlock = await lockFolder(folder, entry);
      try {
        if (!(await allIntact(folder, entry))) await replaceFolder(folder, entry);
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

export const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

export const hasSize = (path: string, { bytes }: ModelFile): boolean =>
  bytes ? sizeOf(path) === bytes : sizeOf(path) > 0;

export async function digestOf(path: string, hash: Hash = createHash('sha256')): Promise<string> {
  await pipeline(createReadStream(path), hash);
  return hash.digest('hex');
}

/** Whether the file at `path` has its size and checksum, as far as those are known. */
export async function isIntact(path: string, file: ModelFile): Promise<boolean> {
  if (!hasSize(path, file)) return false;
  if (file.sha256) return (await digestOf(path)) === file.sha256;
  if (file.gitId) return (await digestOf(path, createHash('sha1').update(`blob ${sizeOf(path)}\0`))) === file.gitId;
  return true;
}

async function allIntact(folder: string, entry: CacheEntry): Promise<boolean> {
  const checks = entry.filesIn(folder)?.map((file) => isIntact(join(folder, file.name), file));
  return checks !== undefined && (await Promise.all(checks)).every(Boolean);
}

async function lockFolder(folder: string, { name }: CacheEntry): Promise<() => Promise<void>> {
  // It hooks the process's signals as it loads, which only a process that pulls should pay for.
  const { lock } = await import('proper-lockfile');
  for (let told = false; ; told = true) {
    try {
      const retries = told ? { retries: 10, factor: 1, minTimeout: 200 } : 0;
      return await lock(folder, { realpath: false, stale: STALE_LOCK_MS, retries });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
      if (!told) console.error(`Waiting for another download of ${name}`);
    }
  }
}

async function replaceFolder(folder: string, entry: CacheEntry): Promise<void> {
  const partial = `${folder}.partial`;
  if (entry.mendable && existsSync(folder)) {
    await rm(partial, { recursive: true, force: true });
    await rename(folder, partial);
  }
  await mkdir(partial, { recursive: true });
  await fillShowingProgress(partial, entry);
  await rm(folder, { recursive: true, force: true });
  await rename(partial, folder);
}

/** Prints a line on stderr for each step, and a bar too on a terminal. */
async function fillShowingProgress(folder: string, { name, licence, fill }: CacheEntry): Promise<void> {
  const bars = await import('cli-progress');
  let step: { title: string; bar: SingleBar } | undefined;
  const show = (title: string, value: number, total: number, amount: string): void => {
    if (step?.title !== title) {
      step?.bar.stop();
      console.error(title);
      // Line wrapping stays on, since Ctrl-C would leave it off.
      step = { title, bar: new bars.SingleBar({ format: `[{bar}] ${amount}, {eta_formatted} left`, linewrap: true }) };
      step.bar.start(total, value);
    }
    step.bar.update(value);
  };
  await fill(folder, {
    received(bytes, totalBytes) {
      const title = `Downloading ${name} (${megabytes(totalBytes)} MB${licence ? `; licence: ${licence}` : ''})`;
      show(title, megabytes(bytes), megabytes(totalBytes), '{value}/{total} MB');
    },
    converted: (share) => show(`Converting ${name}`, Math.round(100 * share), 100, '{value}%'),
  }).finally(() => step?.bar.stop());
}
