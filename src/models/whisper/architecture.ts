// What a Whisper checkpoint says of itself: its sizes in config.json, and its special tokens in generation_config.json.
import { join } from 'node:path';
import { z } from 'zod';
import { BadCheckpoint, CONFIG, damaged, parseJsonFile, readJsonFile } from '../convert/checkpoint.js';

/** An ONNX file is one protobuf message, of less than 2^31 bytes. The margin is for what `parametersOf` leaves out. */
const MAX_GRAPH_BYTES = 2e9;

const size = z.int().positive();
const configSchema = z
  .object({
    d_model: size,
    encoder_layers: size.max(256),
    encoder_attention_heads: size,
    encoder_ffn_dim: size,
    decoder_layers: size.max(256),
    decoder_attention_heads: size,
    decoder_ffn_dim: size,
    num_mel_bins: size,
    vocab_size: size,
    max_target_positions: size,
    activation_function: z.literal('gelu').optional(),
    tie_word_embeddings: z.boolean().default(true),
    decoder_start_token_id: size,
    suppress_tokens: z.array(z.int()).nullish(),
  })
  .refine(
    (config) =>
      (config.d_model % config.encoder_attention_heads) + (config.d_model % config.decoder_attention_heads) === 0,
    'd_model does not divide among the attention heads',
  );

/** A checkpoint's config.json. */
export type Architecture = z.output<typeof configSchema>;

/** Refuses what cannot be written, so that nobody downloads its weights for nothing. */
export function parseArchitecture(configFile: Uint8Array): Architecture {
  const architecture = parseJsonFile(CONFIG, configFile, configSchema);
  for (const [graph, bytes] of Object.entries(parametersOf(architecture))) {
    if (bytes <= MAX_GRAPH_BYTES) continue;
    const needed = `${(bytes / 1e9).toFixed(1)} GB`;
    throw new BadCheckpoint(`is too large: its ${graph} would take ${needed}, and an ONNX file holds at most 2 GB`);
  }
  return architecture;
}

/** The entries of each graph's matrices, which take a byte each. */
export function parametersOf(config: Architecture): { encoder: number; decoder: number } {
  const width = config.d_model;
  const encoderLayer = 4 * width ** 2 + 2 * width * config.encoder_ffn_dim;
  const decoderLayer = 6 * width ** 2 + 2 * width * config.decoder_ffn_dim;
  // The encoder's graph works out the keys and values that each decoder layer attends to.
  const crossAttention = 2 * width ** 2 * config.decoder_layers;
  const vocabularyTables = config.tie_word_embeddings ? 1 : 2;
  return {
    encoder: config.encoder_layers * encoderLayer + crossAttention,
    decoder: config.decoder_layers * decoderLayer + vocabularyTables * config.vocab_size * width,
  };
}

export const GENERATION_CONFIG = 'generation_config.json';

/** In the order of their tokens. The last came with large-v3. */
const LANGUAGES = `en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no th ur hr bg
  lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl mr pa si km sn yo so af oc ka be tg
  sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as tt haw ln ha ba jw su yue`.split(/\s+/);

const SPACE_TOKEN = 220;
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

/** What steers the decoder. */
export interface Generation {
  /** The token that ends a text. It is the first of the special tokens. */
  readonly end: number;
  readonly suppressed: readonly number[];
  /** The heads whose attention gives word times. */
  readonly alignmentHeads: readonly AttentionHead[];
  /** What sherpa-onnx reads from the encoder's file. */
  readonly metadata: Record<string, unknown>;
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

  // The language here only holds a place for the one that is asked for or detected.
  const [language] = languages.values();
  const metadata = {
    model_type: 'whisper',
    n_mels: config.num_mel_bins,
    n_text_layer: config.decoder_layers,
    n_text_ctx: config.max_target_positions,
    n_text_state: config.d_model,
    n_vocab: config.vocab_size,
    n_alignment_heads: alignmentHeads.length,
    sot: start,
    eot: end,
    blank_id: SPACE_TOKEN,
    translate,
    transcribe,
    no_timestamps: noTimestamps,
    no_speech: noTimestamps - 1,
    ...(language === undefined
      ? { is_multilingual: 0, sot_sequence: [start] }
      : {
          is_multilingual: 1,
          sot_sequence: [start, language, transcribe],
          all_language_tokens: [...languages.values()],
          all_language_codes: [...languages.keys()],
        }),
  };
  return { end, suppressed, alignmentHeads, metadata };
}

/** A distilled model may list its teacher's heads, which it does not have. OpenAI's default is the later layers. */
function usableHeads(listed: readonly AttentionHead[], config: Architecture): readonly AttentionHead[] {
  const { decoder_layers: layers, decoder_attention_heads: heads } = config;
  if (listed.length > 0 && listed.every(([layer, head]) => layer < layers && head < heads)) return listed;
  const all = Array.from({ length: layers * heads }, (_, n): AttentionHead => [Math.floor(n / heads), n % heads]);
  return all.filter(([layer]) => layer >= Math.floor(layers / 2));
}
