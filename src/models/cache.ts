// The folder of models that were downloaded or converted. A model is made in `NAME.partial`, under a lock that other
// processes wait for, and appears by one rename once all of it is there. A catalogue model that sherpa-onnx can load is
// kept as it was downloaded. Any other is converted from a checkpoint, and only the result is kept, with a record of how
// it was made.
import { createHash, type Hash } from 'node:crypto';
import { createReadStream, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import { bytesOf, type ModelFile } from './catalogue.js';
import { BadCheckpoint } from './convert/checkpoint.js';
import { CONVERTERS, convertCheckpoint } from './convert/convert.js';
import { requireMemory, WORKING_BYTES } from './room.js';

/** A holder that was killed stops touching its lock, which is then free after this long. */
const STALE_LOCK_MS = 10_000;

/** Written beside a converted model, since its checksums are not known in advance. */
const RECORD = 'source.json';
const recordSchema = z.object({
  /** Records from 0.2 have none, as it converted only Whisper. */
  modelType: z.string().default('whisper'),
  /** The converter's version. */
  converter: z.int(),
  /** The checkpoint's version. */
  version: z.string().optional(),
  files: z.array(z.object({ name: z.string(), bytes: z.int(), sha256: z.string() })).min(1),
});

export interface CacheEntry {
  /** For messages. */
  readonly name: string;
  readonly folder: string;
  /** Set for a model that is kept as it was downloaded. */
  readonly files?: readonly ModelFile[];
  /** The checkpoint's. Without it, a copy that was converted from any will do. */
  readonly version?: string;
  /** Gives the folder of the files or the checkpoint. A download goes `into` one, which may hold an interrupted try. */
  fetch(into: string): Promise<string>;
}

export function cacheRoot(): string {
  const { BELAY_MODEL_CACHE, XDG_CACHE_HOME } = process.env;
  return resolve(BELAY_MODEL_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'belay/models'));
}

/** By sizes alone, which is quick enough for every start. */
export const isCached = (entry: CacheEntry): boolean =>
  filesOf(entry)?.every((file) => hasSize(entry.folder, file)) ?? false;

/** Whether a folder of the cache has a whole model, however old. 0.2's `parakeet` was a download with no record. */
export const holdsModel = (folder: string): boolean =>
  readRecord(folder)?.files.every((file) => hasSize(folder, file)) ?? existsSync(`${folder}/encoder.int8.onnx`);

/** The size of a converted model, or 0 for a folder that Belay did not write. */
export const convertedBytesIn = (folder: string): number => bytesOf(readRecord(folder)?.files ?? []);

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
  const { folder, files } = entry;
  const partial = `${folder}.partial`;
  // A download can use the good files of a damaged copy. A converted model stays until the new one is whole.
  if (files && existsSync(folder)) {
    await rm(partial, { recursive: true, force: true });
    await rename(folder, partial);
  }
  await mkdir(partial, { recursive: true });
  await (files ? entry.fetch(partial) : convert(entry, partial));
  await rm(folder, { recursive: true, force: true });
  await rename(partial, folder);
}

async function convert({ name, version, fetch }: CacheEntry, partial: string): Promise<void> {
  const downloads = join(partial, 'checkpoint');
  requireMemory(`converting ${name}`, 0, WORKING_BYTES);
  try {
    const checkpoint = await fetch(downloads);
    const converter = await withProgress({ title: `Converting ${name}`, total: 100, amount: '{value}%' }, (report) =>
      convertCheckpoint(checkpoint, partial, report),
    );
    await rm(downloads, { recursive: true, force: true });
    const files: ModelFile[] = [];
    // model.json is left out, as it is the user's to edit.
    for (const file of readdirSync(partial).filter((each) => !each.endsWith('.json'))) {
      files.push({ name: file, bytes: sizeOf(join(partial, file)), sha256: await digestOf(join(partial, file)) });
    }
    const record = { modelType: converter.modelType, converter: converter.version, version, files };
    await writeFile(join(partial, RECORD), `${JSON.stringify(record, null, 2)}\n`);
  } catch (error) {
    if (!(error instanceof BadCheckpoint)) throw error;
    // Another try would end the same way, so nothing is worth keeping for one.
    await rm(partial, { recursive: true });
    throw new Error(`${name} ${error.message}`);
  }
}

/** The files that the folder must have. Undefined if an older converter made it, or made it from another checkpoint. */
function filesOf({ folder, files, version }: CacheEntry): readonly ModelFile[] | undefined {
  if (files) return files;
  const record = readRecord(folder);
  const converter = CONVERTERS.find(({ modelType }) => modelType === record?.modelType);
  if (!record || !converter || record.converter < converter.version) return undefined;
  return version === undefined || record.version === version ? record.files : undefined;
}

/** A record that is missing or damaged means only that the model is made again. */
function readRecord(folder: string): z.output<typeof recordSchema> | undefined {
  try {
    return recordSchema.parse(JSON.parse(readFileSync(join(folder, RECORD), 'utf8')));
  } catch {
    return undefined;
  }
}

export const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

const hasSize = (folder: string, { name, bytes }: ModelFile): boolean =>
  bytes ? sizeOf(join(folder, name)) === bytes : sizeOf(join(folder, name)) > 0;

async function digestOf(path: string, hash: Hash = createHash('sha256')): Promise<string> {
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

async function allIntact(entry: CacheEntry): Promise<boolean> {
  const checks = filesOf(entry)?.map((file) => isIntact(entry.folder, file));
  return checks !== undefined && (await Promise.all(checks)).every(Boolean);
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
