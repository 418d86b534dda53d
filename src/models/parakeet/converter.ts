// NVIDIA's Parakeet TDT as sherpa-onnx loads it. The encoder, a FastConformer, turns a whole utterance into one vector for
// each 80 ms. The decoder, an LSTM, sums up the tokens so far. From one vector of each, the joiner scores the next token
// and the number of frames to skip.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import { CONFIG, damaged, parseJsonFile, TOKENIZER, type Vocabulary } from '../convert/checkpoint.js';
import type { ConversionPlan } from '../convert/converter.js';
import { type Architecture, architectureSchema } from './architecture.js';
import { DISTANCES } from './attention.js';
import { buildEncoder } from './encoder.js';
import { buildDecoder, buildJoiner } from './transducer.js';

const MODEL_CARD = 'README.md';
const cardSchema = z.object({ language: z.union([z.array(z.string()), z.string().transform((tag) => [tag])]) });

export function plan(configFile: Uint8Array): ConversionPlan {
  const config = parseJsonFile(CONFIG, configFile, architectureSchema);
  return {
    vocabularyFiles: [TOKENIZER],
    optionalFiles: [MODEL_CARD],
    bytes: bytesOf(config),
    build: (checkpoint, weights, vocabulary) => ({
      'tokens.txt': tokenList(vocabulary, config.blank_token_id),
      'encoder.onnx': buildEncoder(config, weights).describe(metadataOf(config, languagesOf(checkpoint))),
      'decoder.onnx': buildDecoder(config, weights),
      'joiner.onnx': buildJoiner(config, weights),
    }),
  };
}

function bytesOf(config: Architecture): number {
  const { encoder_config: encoder, vocab_size, decoder_hidden_size, num_decoder_layers } = config;
  const width = encoder.hidden_size;
  const layer = width * (4 * encoder.intermediate_size + 7 * width + Float32Array.BYTES_PER_ELEMENT * DISTANCES);
  const transducer = decoder_hidden_size * (5 * vocab_size + 8 * decoder_hidden_size * num_decoder_layers);
  return encoder.num_hidden_layers * layer + transducer;
}

/** What sherpa-onnx reads from the encoder's file. Only Belay reads `languages`. */
function metadataOf(config: Architecture, languages: readonly string[]): Record<string, unknown> {
  return {
    model_type: 'EncDecRNNTBPEModel',
    // sherpa-onnx takes a model for TDT when this holds "tdt".
    url: 'parakeet-tdt',
    vocab_size: config.blank_token_id,
    subsampling_factor: config.encoder_config.subsampling_factor,
    feat_dim: config.encoder_config.num_mel_bins,
    normalize_type: 'per_feature',
    pred_rnn_layers: config.num_decoder_layers,
    pred_hidden: config.decoder_hidden_size,
    languages,
  };
}

/** Only the front matter of its model card says which languages a checkpoint knows. Empty when that does not. */
function languagesOf(checkpoint: string): string[] {
  const path = join(checkpoint, MODEL_CARD);
  const card = existsSync(path) ? new TextDecoder().decode(readFileSync(path)) : '';
  const [, frontMatter = ''] = /^\s*---\r?\n(.*?)\r?\n---/s.exec(card) ?? [];
  const tags = cardSchema.safeParse(parseDocument(frontMatter).toJS()).data?.language ?? [];
  // Cards also list words such as "multilingual".
  return tags.filter((tag) => /^[a-z]{2,3}(-[A-Za-z\d]+)*$/.test(tag));
}

/** The content of tokens.txt: each token and its id, with the blank last. */
function tokenList(vocabulary: Vocabulary, blank: number): string {
  const tokens = vocabulary.filter(([, id]) => id !== blank);
  // Another model's vocabulary would turn every transcript into nonsense.
  if (tokens.length !== blank || tokens.some(([, id], index) => id !== index)) {
    throw damaged('its vocabulary', `does not have the ${blank} tokens that its configuration calls for`);
  }
  return [...tokens, ['<blk>', blank]].map(([text, id]) => `${text} ${id}\n`).join('');
}
