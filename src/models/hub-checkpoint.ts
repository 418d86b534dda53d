// A checkpoint that the user names on the hub. The hub itself gives its files' sizes and checksums.
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { PullReporter } from './cache.js';
import {
  CONFIG,
  noVocabulary,
  noWeights,
  parseJsonFile,
  SHARD_INDEX,
  shardIndexSchema,
  WEIGHTS,
} from './convert/checkpoint.js';
import { converterFor } from './convert/convert.js';
import { downloadFiles, downloadModel } from './download.js';
import type { Hub, HubFile, Repository } from './hub.js';

export const HUB_PREFIX = 'hf:';

/** Reads `hf:OWNER/REPO[@REVISION]`. */
export function parseHubName(name: string): Repository {
  const [, repository, revision = 'main'] = /^hf:(\w[\w.-]*\/\w[\w.-]*)(?:@(\w\S*))?$/.exec(name) ?? [];
  if (!repository) throw new Error(`"${name}" is not a model on the hub: write it like hf:OWNER/REPO[@REVISION]`);
  return { repository, revision };
}

/** The commit that a revision names now, so that all of a pull's files come from the same one. */
export async function currentCommit(hub: Hub, source: Repository): Promise<string | undefined> {
  if (/^[\da-f]{40}$/.test(source.revision)) return source.revision;
  return (await hub.describe(source, CONFIG))?.commit;
}

/** Downloads only the files that conversion reads, and the large ones only if the small ones are in order. */
export async function downloadCheckpoint(
  hub: Hub,
  source: Repository,
  folder: string,
  reporter: PullReporter,
): Promise<void> {
  const find = async (name: string): Promise<HubFile | undefined> => {
    const found = await hub.describe(source, name);
    // An interrupted pull of an earlier commit may have left a file that this one does not have.
    if (!found) await rm(join(folder, name), { force: true });
    return found?.file;
  };
  const demand = async (name: string): Promise<HubFile> => {
    const file = await find(name);
    if (file) return file;
    const { repository, revision } = source;
    throw new Error(`${hub.origin} has no ${name} in ${repository} at ${revision}: check the name and the revision`);
  };
  const read = async (file: HubFile): Promise<Buffer> => {
    await downloadFiles(hub, source, [file], folder);
    return readFile(join(folder, file.name));
  };
  const findShards = async (): Promise<HubFile[]> => {
    const index = await find(SHARD_INDEX);
    if (!index) throw noWeights();
    return Promise.all(parseJsonFile(SHARD_INDEX, await read(index), shardIndexSchema).map(demand));
  };

  const findAll = async (names: readonly string[]): Promise<HubFile[]> =>
    (await Promise.all(names.map(find))).filter((file) => file !== undefined);

  const configFile = await read(await demand(CONFIG));
  const converter = converterFor(configFile);
  const plan = converter.plan(configFile);
  const [vocabulary] = await findAll(converter.vocabularyFiles);
  if (!vocabulary) throw noVocabulary(converter.vocabularyFiles);
  const whole = await find(WEIGHTS);
  const files = [vocabulary, ...(await findAll(converter.optionalFiles)), ...(whole ? [whole] : await findShards())];
  await downloadModel(hub, source, files, folder, reporter, plan.bytes);
}
