// Downloads from the hub into a folder. Each goes on from what an earlier try left there, and ends with a checksum.
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isIntact, sizeOf, withProgress } from './cache.js';
import { bytesOf, type CatalogueModel, type ModelFile, megabytes } from './catalogue.js';
import { CONFIG, noVocabulary, SHARD_INDEX, WEIGHTS, weightFilesIn } from './convert/checkpoint.js';
import { planConversion } from './convert/convert.js';
import { type Hub, HubUnavailable } from './hub.js';
import { requireDisk } from './room.js';

/** Token lists and settings may come without a size. Weights from a mirror that gives none may be far larger. */
const maxUnsizedBytes = (name: string): number => (name.endsWith('.safetensors') ? 16 * 2 ** 30 : 16 * 2 ** 20);

/** The licence is shown with the name. */
type Wanted = Pick<CatalogueModel, 'name' | 'files' | 'convertedBytes'> & { readonly licence?: string };

/** Downloads a model's files, if the disk can hold them and what they are converted to. Gives `folder`. */
export async function downloadModel(hub: Hub, model: Wanted, folder: string): Promise<string> {
  const { name, licence, files, convertedBytes = 0 } = model;
  await mkdir(folder, { recursive: true });
  const present = files.reduce((sum, file) => sum + sizeOf(join(folder, file.name)), 0);
  requireDisk(folder, bytesOf(files) - present + convertedBytes);
  const total = megabytes(bytesOf(files));
  const title = `Downloading ${name} (${total} MB${licence ? `; licence: ${licence}` : ''})`;
  await withProgress({ title, total, amount: '{value}/{total} MB' }, async (report) => {
    for (const [index, file] of files.entries()) {
      const before = bytesOf(files.slice(0, index));
      await download(hub, file, folder, (bytes) => report(megabytes(before + bytes)));
    }
  });
  return folder;
}

/** `received` gets the file's size so far. */
async function download(hub: Hub, file: ModelFile, folder: string, received?: (bytes: number) => void): Promise<void> {
  const path = join(folder, file.name);
  const hasChecksum = Boolean(file.sha256 ?? file.gitId);
  if (hasChecksum && (await isIntact(folder, file))) return;
  // Without a checksum, nothing tells whether what is there belongs to this file.
  if (!hasChecksum || sizeOf(path) >= (file.bytes ?? 0)) await rm(path, { force: true });
  const start = sizeOf(path);
  async function* counted(): AsyncGenerator<Buffer> {
    let size = start;
    for await (const bytes of hub.read(file, start, file.bytes ?? maxUnsizedBytes(file.name))) {
      size += bytes.length;
      received?.(size);
      yield bytes;
    }
  }
  const fault = await writeFile(path, counted(), { flag: 'a' }).then(
    async () => ((await isIntact(folder, file)) ? undefined : 'with the wrong checksum'),
    (error) => {
      if (error.kind === 'too-large') return 'that is too large';
      if (/^Z_/.test(error.code)) return 'that is not whole gzip';
      throw error;
    },
  );
  if (!fault) return;
  await rm(path, { force: true });
  // The leftover part may be what is corrupt, so the hub is at fault only if a fresh download fails too.
  if (start > 0) return download(hub, file, folder, received);
  throw new HubUnavailable(`${hub.origin} sent a copy of ${file.name} ${fault}`);
}

/**
 * Downloads a checkpoint that is not in the catalogue, so that the hub has to give its files' sizes and checksums. It
 * takes only the files that conversion reads, and the large ones only if the small ones are in order.
 */
export async function downloadCheckpoint(hub: Hub, model: string, folder: string): Promise<string> {
  await mkdir(folder, { recursive: true });
  const find = async (name: string): Promise<ModelFile | undefined> => {
    const file = await hub.describe(name);
    // An interrupted pull of an earlier commit may have left a file that this one does not have.
    if (!file) await rm(join(folder, name), { force: true });
    return file;
  };
  const findAll = async (names: readonly string[]): Promise<ModelFile[]> =>
    (await Promise.all(names.map(find))).filter((file) => file !== undefined);
  const demand = async (name: string): Promise<ModelFile> => {
    const file = await find(name);
    if (file) return file;
    const { origin, repository, revision } = hub;
    throw new Error(`${origin} has no ${name} in ${repository} at ${revision}: check the name and the revision`);
  };

  await download(hub, await demand(CONFIG), folder);
  const { vocabularyFiles, optionalFiles, bytes } = await planConversion(folder);
  const [vocabulary] = await findAll(vocabularyFiles);
  if (!vocabulary) throw noVocabulary(vocabularyFiles);
  const whole = await find(WEIGHTS);
  const index = whole ? undefined : await find(SHARD_INDEX);
  if (index) await download(hub, index, folder);
  const weights = whole ? [whole] : await Promise.all(weightFilesIn(folder).map(demand));
  const files = [vocabulary, ...(await findAll(optionalFiles)), ...weights];
  return downloadModel(hub, { name: model, files, convertedBytes: bytes }, folder);
}
