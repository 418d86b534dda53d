// How many digits each word may give away, as it is or as a digit that was misheard.
import { NUMBER_WORDS, REPEATS, ZEROS } from '../english/number-words.js';
import { keyAt, setOf, type Token } from '../tokens.js';

interface WordDigits {
  /**
   * `number` is surely part of one. `alike` is a word such as "for", which is a digit if others stand beside it.
   * `filler` is what people say between digits.
   */
  readonly kind: 'number' | 'alike' | 'filler' | 'other';
  readonly digits: number;
}

const ALIKE = setOf(`won wan juan to too tu tree free thee for fore fur far fife hive fine sex sicks sick seeks sax
  heaven ate hate aid eighth nein niner nigh mine hero owe zed nil naught first second third ones twos threes
  fours fives sixes sevens eights nines zeros zeroes ohs`);
const FILLERS = setOf(`uh um er erm ah eh hmm mm mhm mm-hmm uh-huh and then dash hyphen space point dot slash comma
  period sorry wait hold hang on let me see next followed by is it's that's`);
/** A cut in the middle of a digit's word leaves its first syllable. */
const FRAGMENTS = setOf('zer ze tw thr thre fou fiv sev seve eig eigh nin fourty');
const BEGINNINGS = new Set([...NUMBER_WORDS.keys()].flatMap((word) => [...word].map((_, at) => word.slice(0, at + 1))));
const DIGIT_WORD = /zero|one|two|three|four|five|six|seven|eight|nine/g;

const TENS = /^(twen|thir|for|fif|six|seven|eigh|nine)ty$/;

function digitsOfPart(part: string): number {
  const word = NUMBER_WORDS.get(part);
  if (word) return word.value < 10 ? 1 : word.value <= 100 ? 2 : 3;
  if (ZEROS.has(part) || FRAGMENTS.has(part)) return 1;
  // Models now and then leave out the space between two digits.
  const spelt = part.match(DIGIT_WORD) ?? [];
  return spelt.join('') === part ? spelt.length : 0;
}

/** How many digits a word stands for by itself, or 0. */
function digitsOf(key: string): number {
  if (ALIKE.has(key)) return 0;
  const parts = NUMBER_WORDS.has(key) ? [key] : key.replace(/'s$/, '').split(/[^\p{L}']+/u);
  const spelt = parts.reduce((sum, part) => sum + digitsOfPart(part), 0);
  const digits = spelt + (key.match(/\p{N}/gu)?.length ?? 0);
  // "Double-oh-seven".
  return digits && parts.reduce((sum, part) => sum + (REPEATS.get(part) ?? 1) - 1, digits);
}

export const NO_NUMBER: WordDigits = { kind: 'other', digits: 0 };

export function readWord(tokens: readonly Token[], at: number): WordDigits {
  const { key } = tokens[at] as Token;
  const digits = digitsOf(key);
  // The "one" of "twenty one" adds no digit, but the "zero" of "twenty zero" does.
  const unit = digits === 1 && TENS.test(keyAt(tokens, at - 1)) && !ZEROS.has(key) && !/^(zero|0)$/.test(key);
  if (key === 'hundred' && tokens[at - 1]?.key === 'a') return { kind: 'number', digits: 3 };
  if (digits > 0) return { kind: 'number', digits: unit ? 0 : digits };
  // In "737 for $45" the price is another number.
  if (/^\p{Sc}/u.test(keyAt(tokens, at + 1))) return NO_NUMBER;
  const repeats = REPEATS.get(key);
  if (repeats) return { kind: at === tokens.length - 1 ? 'number' : 'alike', digits: repeats - 1 };
  if (ALIKE.has(key)) return { kind: 'alike', digits: 1 };
  return { kind: FILLERS.has(key) || key === '' ? 'filler' : 'other', digits: 0 };
}

export const digitsAt = (tokens: readonly Token[], at: number): number => readWord(tokens, at).digits;

/** The last word of an interim may be the first letters of a number. */
export const mayBecomeNumber = ({ key }: Token): boolean => BEGINNINGS.has(key) && !NUMBER_WORDS.has(key);
