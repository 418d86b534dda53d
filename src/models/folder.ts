// Reads a model's folder as sherpa-onnx publishes them. It may hold several exports and precisions of each part.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { z } from 'zod';
import type { Model, MoonshineModel } from './model.js';
import { readOnnxMetadata } from './onnx-metadata.js';

const silenceMs = z.number().min(0).max(10_000);
const settingsSchema = z.strictObject({
  tailMs: silenceMs.default(400),
  leadInMs: silenceMs.default(320),
  maxActiveConnections: z.int().min(1).max(100_000).optional(),
});

/** sherpa-onnx needs one of these in the metadata of every kind of streaming encoder. */
const STREAMING_KEYS = ['decode_chunk_len', 'chunk_shift', 'streaming_model_type'];
const SENSE_VOICE_LANGUAGES = ['zh', 'en', 'ja', 'ko', 'yue'];
const LAYOUT = 'give a streaming transducer, Whisper, Parakeet, Moonshine or SenseVoice as sherpa-onnx publishes it';

/** `encoderName` is a file's name in the folder, or a path. */
export function readModelFolder(folder: string, encoderName?: string): Model {
  const named = encoderName ? namedEncoder(folder, encoderName) : undefined;
  const tokens = tokensIn(folder, named);
  const { maxActiveConnections, ...silences } = readSettings(folder);
  const common = { name: basename(resolve(folder)), maxActiveConnections, capitalsOnly: false, languages: null };

  const moonshine = moonshineFiles(folder, tokens, named);
  if (moonshine) return { ...common, family: 'moonshine', files: moonshine };

  const single = find(folder, /^model\b.*\.onnx$/);
  if (single && readOnnxMetadata(single).has('lang_auto')) {
    return { ...common, family: 'sense-voice', files: { model: single, tokens }, languages: SENSE_VOICE_LANGUAGES };
  }

  const encoder = named ?? graph(folder, 'encoder');
  const files = { encoder, decoder: graph(folder, 'decoder', encoder) };
  const metadata = readOnnxMetadata(encoder);
  const type = metadata.get('model_type');
  if (type?.startsWith('whisper')) {
    const multilingual = metadata.get('is_multilingual') === '1';
    return {
      ...common,
      family: 'whisper',
      files: { ...files, tokens: tokensIn(folder, encoder) },
      languages: multilingual ? (metadata.get('all_language_codes')?.split(',') ?? null) : ['en'],
      multilingual,
      timed: Number(metadata.get('n_alignment_heads')) > 0,
    };
  }

  const transducer = {
    ...common,
    files: { ...files, joiner: graph(folder, 'joiner', encoder), tokens },
    capitalsOnly: capitalsOnly(tokens),
  };
  if (type && !STREAMING_KEYS.some((key) => metadata.has(key))) {
    const languages = metadata.get('languages')?.match(/[^,]+/g) ?? null;
    return { ...transducer, languages, family: 'transducer', nemo: type.startsWith('EncDec') };
  }
  // Nemotron lists its languages as the keys of a JSON object.
  const prompts = metadata.get('prompt_dictionary');
  const languages = prompts ? Object.keys(JSON.parse(prompts)).filter((tag) => tag !== 'auto') : null;
  return { ...transducer, ...silences, family: 'streaming-transducer', languages };
}

/** Moonshine is published as four `.onnx` files, and since its second version as two `.ort` files. */
function moonshineFiles(folder: string, tokens: string, encoder?: string): MoonshineModel['files'] | undefined {
  const mergedDecoder = find(folder, /^decoder_model_merged\b.*\.(ort|onnx)$/);
  if (mergedDecoder) {
    return { encoder: encoder ?? demand(folder, 'encoder_model', /^encoder_model\b/), mergedDecoder, tokens };
  }
  const preprocessor = find(folder, /^preprocess\b.*\.onnx$/);
  if (!preprocessor) return undefined;
  return {
    preprocessor,
    encoder: encoder ?? graph(folder, 'encode'),
    uncachedDecoder: graph(folder, 'uncached_decode'),
    cachedDecoder: demand(folder, 'cached_decode .onnx file', /^cached_decode.*\.onnx$/),
    tokens,
  };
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
  const letters = new TextDecoder().decode(readFileSync(tokensPath)).replace(/^<\S+>/gm, '');
  return /\p{Lu}/u.test(letters) && !/\p{Ll}/u.test(letters);
}

/** What a file's name says of its export, such as `-epoch-99-avg-1-chunk-16-left-128` or `base.en-`. */
const exportOf = (path: string): string =>
  basename(path).replace(/encoder|decoder|joiner|tokens\.txt|\.(int8|fp16|onnx)/g, '');

/** The path of a file that may be absent. Takes the export of `sibling`, then int8, then the plainest name. */
function find(folder: string, pattern: RegExp, sibling?: string): string | undefined {
  const foreign = (name: string): number => Number(sibling !== undefined && exportOf(name) !== exportOf(sibling));
  const float = (name: string): number => Number(!name.includes('int8'));
  const [best] = readdirSync(folder)
    .filter((name) => !name.startsWith('.') && pattern.test(name))
    .sort((a, b) => foreign(a) - foreign(b) || float(a) - float(b) || a.length - b.length || a.localeCompare(b));
  return best && checked(resolve(folder, best));
}

function demand(folder: string, what: string, pattern: RegExp, sibling?: string): string {
  const path = find(folder, pattern, sibling);
  if (path) return path;
  throw new Error(`${folder} has no ${what}: ${LAYOUT}`);
}

const graph = (folder: string, part: string, sibling?: string): string =>
  demand(folder, `${part} .onnx file`, new RegExp(`${part}.*\\.onnx$`), sibling);

const tokensIn = (folder: string, sibling?: string): string =>
  demand(folder, 'tokens.txt', /(^|-)tokens\.txt$/, sibling);

function namedEncoder(folder: string, encoder: string): string {
  const path = [resolve(folder, encoder), resolve(encoder)].find(existsSync);
  if (path) return checked(path);
  throw new Error(`there is no encoder ${encoder}: give --encoder a path, or a file's name in ${folder}`);
}

function checked(file: string): string {
  const stats = statSync(file);
  if (!stats.isFile() || stats.size === 0) throw new Error(`${file} is empty or not a file: download it again`);
  if (stats.size < 1024 && readFileSync(file, 'utf8').startsWith('version https://git-lfs')) {
    throw new Error(`${file} is a Git LFS pointer: run "git lfs pull" in its folder`);
  }
  return file;
}
