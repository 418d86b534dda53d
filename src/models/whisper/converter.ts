// Whisper as sherpa-onnx loads it: an encoder, and a decoder that also gives out the attention for word times.
import { damaged, TOKENIZER, type Vocabulary } from '../convert/checkpoint.js';
import type { ConversionPlan } from '../convert/converter.js';
import { GENERATION_CONFIG, parametersOf, parseArchitecture, readGeneration } from './architecture.js';
import { buildDecoder, buildEncoder } from './graphs.js';

/** An engine's stream limit is this divided by its encoder's parameters: 8 for tiny, 4 for base, 2 for larger ones. */
const STREAM_BUDGET = 90e6;
const MIN_STREAMS = 2;
const MAX_STREAMS = 8;

export function plan(configFile: Uint8Array): ConversionPlan {
  const config = parseArchitecture(configFile);
  const parameters = parametersOf(config);
  const affordable = Math.floor(STREAM_BUDGET / parameters.encoder);
  const maxActiveConnections = Math.min(MAX_STREAMS, Math.max(MIN_STREAMS, affordable));
  return {
    vocabularyFiles: ['vocab.json', TOKENIZER],
    optionalFiles: [GENERATION_CONFIG],
    bytes: parameters.encoder + parameters.decoder,
    build: (checkpoint, weights, vocabulary) => {
      const generation = readGeneration(checkpoint, config);
      return {
        'tokens.txt': tokenList(vocabulary, generation.end),
        'encoder.onnx': buildEncoder(config, weights).describe(generation.metadata),
        'decoder.onnx': buildDecoder(config, generation, weights),
        'model.json': `${JSON.stringify({ maxActiveConnections })}\n`,
      };
    },
  };
}

const BYTES = Array.from({ length: 0x100 }, (_, byte) => byte);
const isPrintable = (byte: number): boolean => (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
const UNPRINTABLE = BYTES.filter((byte) => !isPrintable(byte));

/** A vocabulary spells a printable byte as its Latin-1 character, and the others as U+0100 and up. */
function byteOf(character: string): number {
  const code = character.charCodeAt(0);
  const byte = code < 0x100 && isPrintable(code) ? code : UNPRINTABLE[code - 0x100];
  if (byte === undefined) throw damaged('its vocabulary', "is not in Whisper's byte-level spelling");
  return byte;
}

/** The content of tokens.txt: the bytes of each text token in base64, and its id. Special tokens start at `end`. */
function tokenList(vocabulary: Vocabulary, end: number): string {
  const tokens = vocabulary.filter(([, id]) => id < end);
  // Another model's vocabulary would turn every transcript into nonsense.
  if (tokens.length < end || vocabulary.some(([text, id]) => text === '<|endoftext|>' && id !== end)) {
    throw damaged('its vocabulary', `does not have the ${end} text tokens that its configuration calls for`);
  }
  return tokens
    .filter(([text]) => text !== '')
    .map(([text, id]) => `${Buffer.from(Array.from(text, byteOf)).toString('base64')} ${id}\n`)
    .join('');
}
