import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { z } from 'zod';

export interface ModelFiles {
  readonly encoder: string;
  readonly decoder: string;
  readonly joiner: string;
  readonly tokens: string;
}

export interface Model {
  readonly name: string;
  readonly files: ModelFiles;
  readonly tailMs: number;
  readonly leadInMs: number;
  readonly capitalsOnly: boolean;
}

const silenceMs = z.number().min(0).max(10_000);
const settingsSchema = z.strictObject({ tailMs: silenceMs.default(400), leadInMs: silenceMs.default(320) });

const LAYOUT = 'a streaming transducer has encoder, decoder and joiner .onnx files and a tokens.txt';

/** Reads a folder as sherpa-onnx publishes them. `encoder` is a file's name in it, or a path. */
export function readModelFolder(folder: string, encoder?: string): Model {
  const names = readdirSync(folder);
  if (!names.includes('tokens.txt')) throw new Error(`${folder} has no tokens.txt: ${LAYOUT}`);
  const encoderPath = encoder ? namedEncoder(folder, encoder) : choose(folder, names, 'encoder');
  const files: ModelFiles = {
    encoder: encoderPath,
    decoder: choose(folder, names, 'decoder', encoderPath),
    joiner: choose(folder, names, 'joiner', encoderPath),
    tokens: resolve(folder, 'tokens.txt'),
  };
  for (const file of Object.values(files)) checkContent(file);
  return { name: basename(resolve(folder)), files, ...readSettings(folder), capitalsOnly: capitalsOnly(files.tokens) };
}

function namedEncoder(folder: string, encoder: string): string {
  const path = [resolve(folder, encoder), resolve(encoder)].find(existsSync);
  if (!path) throw new Error(`there is no encoder ${encoder}: give --encoder a path, or a file's name in ${folder}`);
  return path;
}

/** What a file's name says of its export, such as `-epoch-99-avg-1-chunk-16-left-128`. */
const exportOf = (path: string): string => basename(path).replace(/encoder|decoder|joiner|\.(int8|fp16|onnx)/g, '');

/** A folder may hold several exports and precisions. Takes the encoder's own export, then int8, then the plainest name. */
function choose(folder: string, names: string[], part: 'encoder' | 'decoder' | 'joiner', encoder?: string): string {
  const foreign = (name: string): number => Number(encoder !== undefined && exportOf(name) !== exportOf(encoder));
  const float = (name: string): number => Number(!name.includes('int8'));
  const [best] = names
    .filter((name) => name.includes(part) && name.endsWith('.onnx') && !name.startsWith('.'))
    .sort((a, b) => foreign(a) - foreign(b) || float(a) - float(b) || a.length - b.length || a.localeCompare(b));
  if (!best) throw new Error(`${folder} has no ${part} .onnx file: ${LAYOUT}`);
  return resolve(folder, best);
}

function checkContent(file: string): void {
  const stats = statSync(file);
  if (!stats.isFile() || stats.size === 0) throw new Error(`${file} is empty or not a file: download it again`);
  if (stats.size < 1024 && readFileSync(file, 'utf8').startsWith('version https://git-lfs')) {
    throw new Error(`${file} is a Git LFS pointer: run "git lfs pull" in its folder`);
  }
}

function readSettings(folder: string): z.output<typeof settingsSchema> {
  const path = join(folder, 'model.json');
  try {
    return settingsSchema.parse(existsSync(path) ? JSON.parse(new TextDecoder().decode(readFileSync(path))) : {});
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    const cause = issue ? [...issue.path, issue.message].join(': ') : 'it is not JSON';
    throw new Error(`${path} is not valid (${cause}): write it like {"tailMs": 400, "leadInMs": 320}`);
  }
}

function capitalsOnly(tokensPath: string): boolean {
  const letters = readFileSync(tokensPath, 'utf8').replace(/^<\S+>/gm, '');
  return /\p{Lu}/u.test(letters) && !/\p{Ll}/u.test(letters);
}
