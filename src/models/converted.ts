import { readFileSync } from 'node:fs';
import { readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import type { CacheEntry } from './cache.js';
import { allHaveSizes, allIntact, digestOf, sizeOf } from './checksum.js';
import { BadCheckpoint } from './whisper/checkpoint-files.js';

/** Written beside a converted model, since its checksums are not known in advance. */
const RECORD = 'source.json';
/** Raise it when conversion changes what it writes, so that cached models are made again. */
export const CONVERTER = 2;
const recordSchema = z.object({
  converter: z.int().min(CONVERTER),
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

/** A model that is made from a Whisper checkpoint. A downloaded checkpoint is not kept. */
export function convertedEntry({ name, path, version, checkpoint }: Conversion): CacheEntry {
  const currentFiles = (folder: string): ConversionRecord['files'] | undefined => {
    const record = readRecord(folder);
    return version === undefined || record?.version === version ? record?.files : undefined;
  };

  const fill: CacheEntry['fill'] = async (folder, reporter) => {
    const downloads = join(folder, 'checkpoint');
    try {
      if (typeof checkpoint !== 'string') await checkpoint(downloads, reporter);
      const { convertWhisper } = await import('./whisper/convert.js');
      await convertWhisper(typeof checkpoint === 'string' ? checkpoint : downloads, folder, reporter.converted);
    } catch (error) {
      if (!(error instanceof BadCheckpoint)) throw error;
      // Another try would end the same way, so nothing is worth keeping for one.
      await rm(folder, { recursive: true });
      throw new Error(`${name} ${error.message}`);
    }
    await rm(downloads, { recursive: true, force: true });
    await writeRecord(folder, version);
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

/** A record that is missing, damaged or outdated means only that the model is made again. */
function readRecord(folder: string): ConversionRecord | undefined {
  try {
    return recordSchema.parse(JSON.parse(readFileSync(join(folder, RECORD), 'utf8')));
  } catch {
    return undefined;
  }
}

async function writeRecord(folder: string, version: string | undefined): Promise<void> {
  const record: ConversionRecord = { converter: CONVERTER, version, files: [] };
  // model.json is left out, as it is the user's to edit.
  for (const name of (await readdir(folder)).filter((file) => !file.endsWith('.json'))) {
    const path = join(folder, name);
    record.files.push({ name, bytes: sizeOf(path), sha256: await digestOf(path) });
  }
  await writeFile(join(folder, RECORD), `${JSON.stringify(record, null, 2)}\n`);
}
