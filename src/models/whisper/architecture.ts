import { z } from 'zod';
import { BadCheckpoint, CONFIG, parseJsonFile } from '../convert/checkpoint.js';
import { Network } from '../convert/converter.js';
import type { Value } from '../convert/onnx-graph.js';

/** An ONNX file is one protobuf message, of less than 2^31 bytes. The margin is for what `parametersOf` leaves out. */
const MAX_GRAPH_BYTES = 2e9;
/** The encoder's positions for 30 s. */
export const AUDIO_POSITIONS = 1500;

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

/** Orders for `transpose`, from [1, time, head, channel]. */
export const BY_HEAD = [0, 2, 1, 3];
export const BY_HEAD_TIME_LAST = [0, 2, 3, 1];

/** The layers that Whisper's encoder and decoder share. */
export class WhisperNetwork extends Network {
  norm(x: Value, name: string): Value {
    const gainAndBias = ['weight', 'bias'].map((part) => this.floats(`${name}.${part}`, [this.width]));
    return this.op('LayerNormalization', [x, ...gainAndBias]);
  }

  /** One of attention's square matrices. Whisper's keys have no bias. */
  project(x: Value, name: string): Value {
    return this.linear(x, name, [this.width, this.width], !name.endsWith('.k_proj'));
  }

  /** The second half of a transformer layer, with its residual. */
  feedForward(x: Value, layer: string, hiddenWidth: number): Value {
    const wide = this.linear(this.norm(x, `${layer}.final_layer_norm`), `${layer}.fc1`, [hiddenWidth, this.width]);
    const narrow = this.linear(this.fusedOp('Gelu', [wide]), `${layer}.fc2`, [this.width, hiddenWidth]);
    return this.op('Add', [x, narrow]);
  }

  /** Takes [1, time, width]. */
  splitHeads(x: Value, heads: number, order: readonly number[]): Value {
    return this.transpose(this.op('Reshape', [x, [1, -1, heads, this.width / heads]]), order);
  }

  /** Takes [1, head, time, channel]. */
  joinHeads(x: Value): Value {
    return this.op('Reshape', [this.transpose(x, BY_HEAD), [1, -1, this.width]]);
  }
}
