// The kinds of model that the cache holds. A catalogue model that sherpa-onnx can load is kept as it was downloaded. Any
// other is converted from a checkpoint, and only the result is kept, with a record of how it was made.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { z } from 'zod';
import { type CacheEntry, cacheRoot, digestOf, hasSize, sizeOf, withProgress } from './cache.js';
import { bytesOf, type CatalogueModel, type ModelFile } from './catalogue.js';
import { BadCheckpoint } from './convert/checkpoint.js';
import { CONVERTERS, convertCheckpoint } from './convert/convert.js';
import { downloadCheckpoint, downloadModel } from './download.js';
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

export function catalogueEntry(model: CatalogueModel, root = cacheRoot(), hub = new Hub(model)): CacheEntry {
  const { name, files, convertedBytes } = model;
  const folder = join(root, name);
  const fill: CacheEntry['fill'] = (partial) => downloadModel(hub, model, partial);
  if (convertedBytes) return convertedEntry(name, folder, model.revision, fill);
  return { name, folder, mendable: true, files: () => files, fill };
}

/** A checkpoint on the hub, filed under the revision that was asked for. Without `commit`, a copy of any will do. */
export function hubEntry(hub: Hub, revision: string, commit?: string): CacheEntry {
  const name = `hf:${hub.repository}`;
  const source = `${hub.repository.replace('/', '--')}@${encodeURIComponent(revision)}`;
  // The last part is the name that an engine announces.
  const folder = join(cacheRoot(), 'hub', source, basename(hub.repository));
  return convertedEntry(name, folder, commit, (partial) => downloadCheckpoint(hub, name, partial));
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
  const converted = join(cacheRoot(), 'local', shortHash(realpathSync(folder)), basename(resolve(folder)));
  return convertedEntry(folder, converted, shortHash(JSON.stringify(stamps)), folder);
}

const shortHash = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 16);

/**
 * `checkpoint` is a folder, or a function that downloads one. A copy is out of date if an older converter made it, or if
 * `version` is given and it was made from another.
 */
function convertedEntry(
  name: string,
  folder: string,
  version: string | undefined,
  checkpoint: string | CacheEntry['fill'],
): CacheEntry {
  const files: CacheEntry['files'] = () => {
    const record = readRecord(folder);
    const converter = CONVERTERS.find(({ modelType }) => modelType === record?.modelType);
    if (!record || !converter || record.converter < converter.version) return undefined;
    return version === undefined || record.version === version ? record.files : undefined;
  };
  const fill: CacheEntry['fill'] = async (partial) => {
    const downloads = join(partial, 'checkpoint');
    requireMemoryToConvert(name);
    try {
      if (typeof checkpoint !== 'string') await checkpoint(downloads);
      const source = typeof checkpoint === 'string' ? checkpoint : downloads;
      const converter = await withProgress({ title: `Converting ${name}`, total: 100, amount: '{value}%' }, (report) =>
        convertCheckpoint(source, partial, (share) => report(Math.round(100 * share))),
      );
      await rm(downloads, { recursive: true, force: true });
      const made = { modelType: converter.modelType, converter: converter.version, version };
      const record = { ...made, files: await checksums(partial) };
      await writeFile(join(partial, RECORD), `${JSON.stringify(record, null, 2)}\n`);
    } catch (error) {
      if (!(error instanceof BadCheckpoint)) throw error;
      // Another try would end the same way, so nothing is worth keeping for one.
      await rm(partial, { recursive: true });
      throw new Error(`${name} ${error.message}`);
    }
  };
  return { name, folder, files, fill };
}

/** The size of a converted model, or 0 for a folder that Belay did not write. */
export const convertedBytesIn = (folder: string): number => bytesOf(readRecord(folder)?.files ?? []);

/** Whether a folder of the cache has a whole model, however old. 0.2's `parakeet` was a download with no record. */
export function holdsModel(folder: string): boolean {
  const files = readRecord(folder)?.files;
  return files?.every((file) => hasSize(folder, file)) ?? existsSync(`${folder}/encoder.int8.onnx`);
}

/** A record that is missing or damaged means only that the model is made again. */
function readRecord(folder: string): z.output<typeof recordSchema> | undefined {
  try {
    return recordSchema.parse(JSON.parse(readFileSync(join(folder, RECORD), 'utf8')));
  } catch {
    return undefined;
  }
}

/** model.json is left out, as it is the user's to edit. */
function checksums(folder: string): Promise<ModelFile[]> {
  const names = readdirSync(folder).filter((name) => !name.endsWith('.json'));
  return Promise.all(
    names.map(async (name) => ({
      name,
      bytes: sizeOf(join(folder, name)),
      sha256: await digestOf(join(folder, name)),
    })),
  );
}
