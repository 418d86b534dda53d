// The files of a checkpoint, as the transformers library saves one.
import { existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { z } from 'zod';

export const CONFIG = 'config.json';
export const TOKENIZER = 'tokenizer.json';
export const WEIGHTS = 'model.safetensors';
export const SHARD_INDEX = 'model.safetensors.index.json';

/** Why a checkpoint cannot be converted. The message reads on from the checkpoint's name. */
export class BadCheckpoint extends Error {
  override readonly name = 'BadCheckpoint';
}

export const damaged = (file: string, cause: string): BadCheckpoint =>
  new BadCheckpoint(`is damaged: ${basename(file)} ${cause}`);

export const noVocabulary = (files: readonly string[]): BadCheckpoint =>
  new BadCheckpoint(`has no ${files.join(' or ')}: copy one from the model that it was trained from`);

export function parseJsonFile<T>(file: string, bytes: Uint8Array, schema: z.ZodType<T>): T {
  try {
    return schema.parse(JSON.parse(new TextDecoder().decode(bytes)));
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    throw damaged(file, issue ? `is not as expected (${[...issue.path, issue.message].join(': ')})` : 'is not JSON');
  }
}

/** Undefined when there is no such file. */
export function readJsonFile<T>(path: string, schema: z.ZodType<T>): T | undefined {
  return existsSync(path) ? parseJsonFile(path, readFileSync(path), schema) : undefined;
}

/** Each token's text and id, in the order of the ids. */
export type Vocabulary = readonly (readonly [text: string, id: number])[];

const idsSchema = z.record(z.string(), z.int().min(0));
const tokenizerSchema = z.object({ model: z.object({ vocab: idsSchema }) }).transform(({ model }) => model.vocab);

/** Reads the first of `files` that the checkpoint has. */
export function readVocabulary(checkpoint: string, files: readonly string[]): Vocabulary {
  for (const file of files) {
    const ids = readJsonFile(join(checkpoint, file), file === TOKENIZER ? tokenizerSchema : idsSchema);
    if (ids) return Object.entries(ids).sort(([, a], [, b]) => a - b);
  }
  throw noVocabulary(files);
}

/** Gives the names of the shards. They become paths, so none may lead out of the checkpoint's folder. */
const shardIndexSchema = z
  .object({ weight_map: z.record(z.string(), z.string().regex(/^[\w.-]+\.safetensors$/, 'not a file name')) })
  .transform((index) => [...new Set(Object.values(index.weight_map))]);

/** One file, or shards. */
export function weightFilesIn(checkpoint: string): string[] {
  if (existsSync(join(checkpoint, WEIGHTS))) return [WEIGHTS];
  const shards = readJsonFile(join(checkpoint, SHARD_INDEX), shardIndexSchema);
  if (shards) return shards;
  throw new BadCheckpoint(`has no ${WEIGHTS}: if it has .bin or .pt weights, save it again with a recent transformers`);
}
