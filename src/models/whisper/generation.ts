import { join } from 'node:path';
import { z } from 'zod';
import { damaged, readJsonFile } from '../convert/checkpoint.js';
import type { Architecture } from './architecture.js';

export const GENERATION_CONFIG = 'generation_config.json';

/** In the order of their tokens. The last came with large-v3. */
const LANGUAGES = `en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no th ur hr bg
  lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl mr pa si km sn yo so af oc ka be tg
  sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as tt haw ln ha ba jw su yue`.split(/\s+/);

const ENGLISH_START_TOKEN = 50_257;
const LARGE_V3_VOCABULARY = 51_866;

const token = z.int().min(0);
const generationSchema = z.object({
  decoder_start_token_id: token.nullish(),
  no_timestamps_token_id: token.nullish(),
  is_multilingual: z.boolean().nullish(),
  lang_to_id: z.record(z.string().regex(/^<\|[\w-]+\|>$/), token).nullish(),
  task_to_id: z.object({ translate: token, transcribe: token }).nullish(),
  suppress_tokens: z.array(z.int()).nullish(),
  alignment_heads: z.array(z.tuple([token, token])).nullish(),
});

type AttentionHead = readonly [layer: number, head: number];

/** What steers the decoder: its special tokens, and the heads whose attention gives word times. */
export interface Generation {
  readonly start: number;
  readonly end: number;
  readonly translate: number;
  readonly transcribe: number;
  readonly noTimestamps: number;
  /** Tokens by language code. Empty for an English-only model. */
  readonly languages: ReadonlyMap<string, number>;
  readonly suppressed: readonly number[];
  readonly alignmentHeads: readonly AttentionHead[];
}

/**
 * Fine-tunes often lack generation_config.json, or some of its keys. Those follow from the order of Whisper's special
 * tokens: end, start, the languages, translate, transcribe, three others, and no-timestamps.
 */
export function readGeneration(folder: string, config: Architecture): Generation {
  const given = readJsonFile(join(folder, GENERATION_CONFIG), generationSchema) ?? {};
  const start = given.decoder_start_token_id ?? config.decoder_start_token_id;
  const codes = config.vocab_size === LARGE_V3_VOCABULARY ? LANGUAGES : LANGUAGES.slice(0, -1);
  const named = Object.entries(given.lang_to_id ?? {}).map(([tag, id]) => [tag.slice(2, -2), id] as const);
  const languages = new Map(named.length > 0 ? named : codes.map((code, index) => [code, start + 1 + index] as const));
  const translate = given.task_to_id?.translate ?? start + 1 + codes.length;
  const transcribe = given.task_to_id?.transcribe ?? translate + 1;
  const noTimestamps = given.no_timestamps_token_id ?? transcribe + 4;
  const multilingual = given.is_multilingual ?? start !== ENGLISH_START_TOKEN;
  if (!multilingual) languages.clear();

  if (Math.max(start, noTimestamps, ...languages.values()) >= config.vocab_size) {
    throw damaged('its configuration', `has special tokens beyond its vocabulary of ${config.vocab_size}`);
  }
  // These are always suppressed. All languages are lowered equally, so the likeliest is still detected.
  const special = Array.from({ length: config.vocab_size - start }, (_, index) => start + index);
  // The checkpoint's own list also holds brackets. Without them Whisper cannot write "[Music]", and invents a sentence
  // in its place. So only the end token is taken from it.
  const end = start - 1;
  const suppressed = (given.suppress_tokens ?? config.suppress_tokens)?.includes(end) ? [end, ...special] : special;
  const alignmentHeads = usableHeads(given.alignment_heads ?? [], config);
  return { start, end, translate, transcribe, noTimestamps, languages, suppressed, alignmentHeads };
}

/** A distilled model may list its teacher's heads, which it does not have. OpenAI's default is the later layers. */
function usableHeads(listed: readonly AttentionHead[], config: Architecture): readonly AttentionHead[] {
  const { decoder_layers: layers, decoder_attention_heads: heads } = config;
  if (listed.length > 0 && listed.every(([layer, head]) => layer < layers && head < heads)) return listed;
  const all = Array.from({ length: layers * heads }, (_, n): AttentionHead => [Math.floor(n / heads), n % heads]);
  return all.filter(([layer]) => layer >= Math.floor(layers / 2));
}
