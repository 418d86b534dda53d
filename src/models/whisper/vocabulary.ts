import { join } from 'node:path';
import { damaged, noVocabulary, readJsonFile, TOKENIZER, tokenizerSchema, vocabSchema } from '../convert/checkpoint.js';

const VOCAB = 'vocab.json';
export const VOCABULARY_FILES = [VOCAB, TOKENIZER];

/** A vocabulary spells a printable byte as its Latin-1 character, and the others as U+0100 and up. */
function bytesByCharacter(): Map<string, number> {
  const bytes = new Map<string, number>();
  let standIn = 0x100;
  for (let byte = 0; byte < 0x100; byte++) {
    const printable = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
    bytes.set(String.fromCodePoint(printable ? byte : standIn++), byte);
  }
  return bytes;
}

/** The content of tokens.txt: the bytes of each text token in base64, and its id. Special tokens start at `end`. */
export function tokenList(folder: string, end: number): string {
  const vocab =
    readJsonFile(join(folder, VOCAB), vocabSchema) ??
    readJsonFile(join(folder, TOKENIZER), tokenizerSchema)?.model.vocab;
  if (!vocab) throw noVocabulary(VOCABULARY_FILES);
  const tokens = Object.entries(vocab).filter(([, id]) => id < end);
  // Another model's vocabulary would turn every transcript into nonsense.
  if (tokens.length < end || (vocab['<|endoftext|>'] ?? end) !== end) {
    throw damaged('its vocabulary', `does not have the ${end} text tokens that its configuration calls for`);
  }

  const byteOf = bytesByCharacter();
  const decode = (character: string): number => {
    const byte = byteOf.get(character);
    if (byte === undefined) throw damaged('its vocabulary', "is not in Whisper's byte-level spelling");
    return byte;
  };
  return tokens
    .filter(([text]) => text !== '')
    .sort(([, a], [, b]) => a - b)
    .map(([text, id]) => `${Buffer.from(Array.from(text, decode)).toString('base64')} ${id}\n`)
    .join('');
}
