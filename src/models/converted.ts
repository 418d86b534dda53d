import { existsSync, readFileSync } from 'node:fs';
import { readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import type { CacheEntry } from './cache.js';
import { bytesOf } from './catalogue.js';
import { allHaveSizes, allIntact, digestOf, sizeOf } from './checksum.js';
import { BadCheckpoint } from './convert/checkpoint.js';
import { CONVERTERS, convertCheckpoint } from './convert/convert.js';
import type { Converter } from './convert/converter.js';
import { requireMemoryToConvert } from './room.js';

/** Written beside a converted model, since its checksums are not known in advance. */
const RECORD = 'source.json';
const recordSchema = z.object({
  /** Records from 0.2 have none, as it converted only Whisper. */
  modelType: z.string().default('whisper'),
  /** The converter's version. */
  converter: z.int(),
  version: z.string().optional(),
  files: z.array(z.object({ name: z.string(), bytes: z.int(), sha256: z.string() })).min(1),
});
type ConversionRecord = z.output<typeof recordSchema>;

export interface Conversion {
  /** For messages. */
  readonly name: string;
  readonly path: string;
  /** A copy that was made from another version of the checkpoint is out of date. Unset: any will do. */
  readonly version: string | undefined;
  /** Its folder, or how to download it to one. */
  readonly checkpoint: string | CacheEntry['fill'];
}

/** A model that is made from a checkpoint. A downloaded checkpoint is not kept. */
export function convertedEntry({ name, path, version, checkpoint }: Conversion): CacheEntry {
  const currentFiles = (folder: string): ConversionRecord['files'] | undefined => {
    const record = readRecord(folder);
    const converter = CONVERTERS.find(({ modelType }) => modelType === record?.modelType);
    if (!record || !converter || record.converter < converter.version) return undefined;
    return version === undefined || record.version === version ? record.files : undefined;
  };

  const fill: CacheEntry['fill'] = async (folder, reporter) => {
    const downloads = join(folder, 'checkpoint');
    requireMemoryToConvert(name);
    try {
      if (typeof checkpoint !== 'string') await checkpoint(downloads, reporter);
      const source = typeof checkpoint === 'string' ? checkpoint : downloads;
      const converter = await convertCheckpoint(source, folder, reporter.converted);
      await rm(downloads, { recursive: true, force: true });
      await writeRecord(folder, converter, version);
    } catch (error) {
      if (!(error instanceof BadCheckpoint)) throw error;
      // Another try would end the same way, so nothing is worth keeping for one.
      await rm(folder, { recursive: true });
      throw new Error(`${name} ${error.message}`);
    }
  };

  return {
    path,
    mendable: false,
    fill,
    isPresent(folder): boolean {
      const files = currentFiles(folder);
      return files !== undefined && allHaveSizes(folder, files);
    },
    async isIntact(folder): Promise<boolean> {
      const files = currentFiles(folder);
      return files !== undefined && allIntact(folder, files);
    },
  };
}

/** The size of a converted model, or 0 for a folder that Belay did not write. */
export const convertedBytesIn = (folder: string): number => bytesOf(readRecord(folder)?.files ?? []);

/** Whether a folder of the cache has a whole model, however old. 0.2's `parakeet` was a download with no record. */
export function holdsModel(folder: string): boolean {
  const record = readRecord(folder);
  return record ? allHaveSizes(folder, record.files) : existsSync(join(folder, 'encoder.int8.onnx'));
}

/** A record that is missing or damaged means only that the model is made again. */
function readRecord(folder: string): ConversionRecord | undefined {
  try {
    return recordSchema.parse(JSON.parse(readFileSync(join(folder, RECORD), 'utf8')));
  } catch {
    return undefined;
  }
}

async function writeRecord(folder: string, converter: Converter, version: string | undefined): Promise<void> {
  const record: ConversionRecord = { modelType: converter.modelType, converter: converter.version, version, files: [] };
  // model.json is left out, as it is the user's to edit.
  for (const name of (await readdir(folder)).filter((file) => !file.endsWith('.json'))) {
    const path = join(folder, name);
    record.files.push({ name, bytes: sizeOf(path), sha256: await digestOf(path) });
  }
  await writeFile(join(folder, RECORD), `${JSON.stringify(record, null, 2)}\n`);
}
