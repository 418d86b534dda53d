import { existsSync, readFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { z } from 'zod';
import { FolderFiles } from './folder-files.js';
import type { Model, MoonshineModel } from './model.js';
import { readOnnxMetadata } from './onnx-metadata.js';

type Metadata = ReadonlyMap<string, string>;

const silenceMs = z.number().min(0).max(10_000);
const settingsSchema = z.strictObject({
  tailMs: silenceMs.default(400),
  leadInMs: silenceMs.default(320),
  maxActiveConnections: z.int().min(1).max(100_000).optional(),
});

/** sherpa-onnx needs one of these in the metadata of every kind of streaming encoder. */
const STREAMING_KEYS = ['decode_chunk_len', 'chunk_shift', 'streaming_model_type'];
const SENSE_VOICE_LANGUAGES = ['zh', 'en', 'ja', 'ko', 'yue'];

/** Reads a folder as sherpa-onnx publishes them. `encoderName` is a file's name in it, or a path. */
export function readModelFolder(path: string, encoderName?: string): Model {
  const folder = new FolderFiles(path);
  const named = encoderName ? folder.namedEncoder(encoderName) : undefined;
  const tokens = folder.tokens(named);
  const { maxActiveConnections, ...silences } = readSettings(path);
  const common = { name: basename(resolve(path)), maxActiveConnections, capitalsOnly: false, languages: null };

  const moonshine = moonshineFiles(folder, tokens, named);
  if (moonshine) return { ...common, family: 'moonshine', files: moonshine };

  const single = folder.find(/^model\b.*\.onnx$/);
  if (single && readOnnxMetadata(single).has('lang_auto')) {
    return { ...common, family: 'sense-voice', files: { model: single, tokens }, languages: SENSE_VOICE_LANGUAGES };
  }

  const encoder = named ?? folder.graph('encoder');
  const files = { encoder, decoder: folder.graph('decoder', encoder) };
  const metadata = readOnnxMetadata(encoder);
  const type = metadata.get('model_type');
  if (type?.startsWith('whisper')) {
    const multilingual = metadata.get('is_multilingual') === '1';
    return {
      ...common,
      family: 'whisper',
      files: { ...files, tokens: folder.tokens(encoder) },
      languages: multilingual ? (metadata.get('all_language_codes')?.split(',') ?? null) : ['en'],
      multilingual,
      timed: Number(metadata.get('n_alignment_heads')) > 0,
    };
  }

  const transducer = {
    ...common,
    files: { ...files, joiner: folder.graph('joiner', encoder), tokens },
    capitalsOnly: capitalsOnly(tokens),
  };
  if (type && !STREAMING_KEYS.some((key) => metadata.has(key))) {
    const languages = metadata.get('languages')?.match(/[^,]+/g) ?? null;
    return { ...transducer, languages, family: 'transducer', nemo: type.startsWith('EncDec') };
  }
  return { ...transducer, ...silences, family: 'streaming-transducer', languages: promptLanguages(metadata) };
}

/** Moonshine is published as four `.onnx` files, and since its second version as two `.ort` files. */
function moonshineFiles(folder: FolderFiles, tokens: string, encoder?: string): MoonshineModel['files'] | undefined {
  const mergedDecoder = folder.find(/^decoder_model_merged\b.*\.(ort|onnx)$/);
  if (mergedDecoder) {
    return { encoder: encoder ?? folder.require('encoder_model', /^encoder_model\b/), mergedDecoder, tokens };
  }
  const preprocessor = folder.find(/^preprocess\b.*\.onnx$/);
  if (!preprocessor) return undefined;
  return {
    preprocessor,
    encoder: encoder ?? folder.graph('encode'),
    uncachedDecoder: folder.graph('uncached_decode'),
    cachedDecoder: folder.require('cached_decode .onnx file', /^cached_decode.*\.onnx$/),
    tokens,
  };
}

/** Nemotron lists its languages as the keys of a JSON object. */
function promptLanguages(metadata: Metadata): string[] | null {
  const prompts = metadata.get('prompt_dictionary');
  return prompts ? Object.keys(JSON.parse(prompts)).filter((tag) => tag !== 'auto') : null;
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
