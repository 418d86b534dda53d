// A Whisper checkpoint that the user names on the hub. The hub itself gives its files' sizes and checksums.
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { PullReporter } from './cache.js';
import { bytesOf } from './catalogue.js';
import { downloadFiles } from './download.js';
import type { Hub, HubFile, Repository } from './hub.js';
import { parseArchitecture } from './whisper/architecture.js';
import {
  CONFIG,
  GENERATION_CONFIG,
  noVocabulary,
  noWeights,
  parseJsonFile,
  SHARD_INDEX,
  shardIndexSchema,
  TOKENIZER,
  VOCAB,
  WEIGHTS,
} from './whisper/checkpoint-files.js';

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

  parseArchitecture(await read(await demand(CONFIG)));
  const vocabulary = (await find(VOCAB)) ?? (await find(TOKENIZER));
  if (!vocabulary) throw noVocabulary();
  const generation = await find(GENERATION_CONFIG);
  const whole = await find(WEIGHTS);
  const files = [vocabulary, ...(generation ? [generation] : []), ...(whole ? [whole] : await findShards())];
  await downloadFiles(hub, source, files, folder, (bytes) => reporter.received(bytes, bytesOf(files)));
}
