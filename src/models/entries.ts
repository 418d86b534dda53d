// The kinds of model that the cache holds. A catalogue model that sherpa-onnx can load is kept as it was downloaded. Any
// other is converted from a checkpoint, and only the result is kept, with a record of how it was made.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { readdir, rm, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { z } from 'zod';
import { type CacheEntry, digestOf, hasSize, sizeOf } from './cache.js';
import { bytesOf, type CatalogueModel } from './catalogue.js';
import { BadCheckpoint } from './convert/checkpoint.js';
import { CONVERTERS, convertCheckpoint } from './convert/convert.js';
import { downloadCheckpoint, downloadFiles } from './download.js';
import { Hub } from './hub.js';
import { requireMemoryToConvert } from './room.js';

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
type ConversionRecord = z.output<typeof recordSchema>;

export function catalogueEntry(model: CatalogueModel, hub = new Hub(model)): CacheEntry {
  const { name, licence, files, convertedBytes } = model;
  const fill: CacheEntry['fill'] = (folder, progress) => downloadFiles(hub, files, folder, progress, convertedBytes);
  if (convertedBytes) return { licence, ...convertedEntry(name, name, model.revision, fill) };
  return { name, licence, path: name, mendable: true, filesIn: () => files, fill };
}

/** A checkpoint on the hub, filed under the revision that was asked for. Without `commit`, a copy of any will do. */
export function hubEntry(hub: Hub, revision: string, commit?: string): CacheEntry {
  const { repository } = hub;
  // The last part is the name that an engine announces.
  const path = join('hub', `${repository.replace('/', '--')}@${encodeURIComponent(revision)}`, basename(repository));
  return convertedEntry(`hf:${repository}`, path, commit, (folder, shown) => downloadCheckpoint(hub, folder, shown));
}

/** A checkpoint on disk, which is never written to. It is converted again when its files change. */
export function folderEntry(folder: string): CacheEntry {
  const stamps = readdirSync(folder)
    .filter((name) => /\.(json|md|safetensors)$/.test(name))
    .sort()
    .map((name) => {
      const stats = statSync(join(folder, name), { throwIfNoEntry: false });
      return [name, stats?.size, stats?.mtimeMs];
    });
  const path = join('local', shortHash(realpathSync(folder)), basename(resolve(folder)));
  return convertedEntry(folder, path, shortHash(JSON.stringify(stamps)), folder);
}

const shortHash = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 16);

/**
 * `checkpoint` is a folder, or a function that downloads one. A copy is out of date if an older converter made it, or if
 * `version` is given and it was made from another.
 */
function convertedEntry(
  name: string,
  path: string,
  version: string | undefined,
  checkpoint: string | CacheEntry['fill'],
): CacheEntry {
  const filesIn: CacheEntry['filesIn'] = (folder) => {
    const record = readRecord(folder);
    const converter = CONVERTERS.find(({ modelType }) => modelType === record?.modelType);
    if (!record || !converter || record.converter < converter.version) return undefined;
    return version === undefined || record.version === version ? record.files : undefined;
  };
  const fill: CacheEntry['fill'] = async (folder, progress) => {
    const downloads = join(folder, 'checkpoint');
    requireMemoryToConvert(name);
    try {
      if (typeof checkpoint !== 'string') await checkpoint(downloads, progress);
      const source = typeof checkpoint === 'string' ? checkpoint : downloads;
      const converter = await convertCheckpoint(source, folder, progress.converted);
      await rm(downloads, { recursive: true, force: true });
      await writeRecord(folder, { modelType: converter.modelType, converter: converter.version, version, files: [] });
    } catch (error) {
      if (!(error instanceof BadCheckpoint)) throw error;
      // Another try would end the same way, so nothing is worth keeping for one.
      await rm(folder, { recursive: true });
      throw new Error(`${name} ${error.message}`);
    }
  };
  return { name, path, filesIn, fill };
}

/** The size of a converted model, or 0 for a folder that Belay did not write. */
export const convertedBytesIn = (folder: string): number => bytesOf(readRecord(folder)?.files ?? []);

/** Whether a folder of the cache has a whole model, however old. 0.2's `parakeet` was a download with no record. */
export function holdsModel(folder: string): boolean {
  const files = readRecord(folder)?.files;
  return files?.every((file) => hasSize(join(folder, file.name), file)) ?? existsSync(`${folder}/encoder.int8.onnx`);
}

/** A record that is missing or damaged means only that the model is made again. */
function readRecord(folder: string): ConversionRecord | undefined {
  try {
    return recordSchema.parse(JSON.parse(readFileSync(join(folder, RECORD), 'utf8')));
  } catch {
    return undefined;
  }
}

/** Adds the folder's files to the record first. model.json is left out, as it is the user's to edit. */
async function writeRecord(folder: string, record: ConversionRecord): Promise<void> {
  for (const name of (await readdir(folder)).filter((file) => !file.endsWith('.json'))) {
    const path = join(folder, name);
    record.files.push({ name, bytes: sizeOf(path), sha256: await digestOf(path) });
  }
  await writeFile(join(folder, RECORD), `${JSON.stringify(record, null, 2)}\n`);
}
