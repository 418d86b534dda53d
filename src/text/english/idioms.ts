// Where number words stay as they were spoken, by the words on either side of them. Some are not meant as a number, and
// others could not be written in digits without a guess at their value.
import { endsWithStop, keyAfter, keyBefore, keysOf, setOf, type Token } from '../tokens.js';
import { expectsSum } from './digit-strings.js';
import { MONTHS, NUMBER_WORDS, valueOfWord } from './number-words.js';
import { readAmount, readGroup, readWhole, readYear, type Whole } from './read-number.js';

/** After these, a number names something: "press one", "room three twelve". */
export const LABELS = setOf(`press dial enter number option extension room gate flight route chapter page step line
  level version suite apartment unit code pin zip platform terminal channel highway box section item phase`);

/** After these, digits with commas between them are a list. */
export const LISTED = setOf('sizes chapters pages options steps rooms lines items grades ages questions sections');
const STREETS = setOf('street avenue road lane boulevard');

/** After these, "one" is no count even before a measure: "no one year", "the one minute I was away". */
const BEFORE_ADJECTIVE = setOf('no any the that this every');
/** Beside one of these, a number is part of a code. */
const SPELLING_ALPHABET =
  setOf(`alpha alfa bravo charlie delta echo foxtrot golf hotel india juliet juliett kilo lima mike
  november oscar papa quebec romeo sierra tango uniform victor whiskey x-ray xray yankee zulu`);
const MEASURES = setOf(`minute hour week month year mile kilometer meter inch foot pound kilo gram milligram liter
  degree gigabyte megabyte`);

/** After these, "fifth" is a fraction. */
const BEFORE_FRACTION = setOf('a an one');
/** "First", "second" and "third" are places in an order only before these. */
const RANKED = setOf(`floor street avenue grade century quarter edition anniversary birthday amendment
  inning district`);

/** After a month, any ordinal is a day. "May" is left out, since "you may first" is no date. */
const DATING = new Set([...MONTHS].filter((month) => month !== 'may'));

/** Pairs that are no number, or no single one. */
const SAYINGS = new Set(['twenty four seven', 'cloud nine', 'high five', 'ground zero', 'square one']);

/** Two round numbers, such as "fifty fifty" or "twenty twenty", are a ratio unless the word before makes them a year. */
const RATIO = /^[a-z]+ty [a-z]+ty$/;
const BEFORE_YEAR = setOf('in since of by from until till before after year');

/** The words after which a number is written in another way than it would be alone. */
export const GOVERNS_NUMBER: ReadonlySet<string> = new Set([
  ...LABELS,
  ...LISTED,
  ...BEFORE_ADJECTIVE,
  ...BEFORE_YEAR,
  ...SPELLING_ALPHABET,
  ...setOf('couple few several'),
  ...[...SAYINGS].map((saying) => saying.split(' ')[0] as string),
]);

const beginsSentence = (tokens: readonly Token[], at: number): boolean => at === 0 || endsWithStop(tokens[at - 1]);

/** "The Big Five" and "Three Rivers" are names, as their capitals show. */
export function isInName(tokens: readonly Token[], at: number, end: number): boolean {
  const hasCapital = (index: number): boolean => /^\p{Lu}\p{Ll}/u.test(tokens[index]?.core ?? '');
  const goesOn = hasCapital(end) && keyAfter(tokens, end) !== '';
  return hasCapital(at) && (goesOn || (keyBefore(tokens, at) !== '' && !LABELS.has(keyBefore(tokens, at))));
}

const isNumeral = (key: string): boolean =>
  key !== 'one' && (NUMBER_WORDS.get(key)?.ordinal === false || /^\d/.test(key));

/** "One" is mostly a pronoun. It is a number after a label, before a measure, in a code or a range, and as a whole answer. */
export function isPronoun(tokens: readonly Token[], at: number): boolean {
  if (tokens[at]?.key !== 'one') return false;
  const [before, after] = [keyBefore(tokens, at), keyAfter(tokens, at + 1)];
  const labelled =
    LABELS.has(before) && !/^(of|way|more)$/.test(after) && !BEFORE_ADJECTIVE.has(keyBefore(tokens, at - 1));
  const measured = (MEASURES.has(after) || SPELLING_ALPHABET.has(after)) && !BEFORE_ADJECTIVE.has(before);
  // "One year I stayed at home."
  const opensStory = /^(|so|and|but|then)$/.test(before) && /^(i|we|you|he|she|they)$/.test(keyAfter(tokens, at + 2));
  if (MEASURES.has(after) && opensStory) return true;
  const coded = SPELLING_ALPHABET.has(before) || /^[b-hj-z]$/.test(before);
  const inRange = (link: string, other: string): boolean => /^(or|to|through)$/.test(link) && isNumeral(other);
  const ranged = inRange(after, keyAfter(tokens, at + 2)) || inRange(before, keyBefore(tokens, at - 1));
  const alone = beginsSentence(tokens, at) && (at === tokens.length - 1 || endsWithStop(tokens[at]));
  return !(labelled || measured || coded || ranged || alone);
}

/** Before such a word, "two three" is a rough count, and not 23. */
export const isCounted = (key: string): boolean =>
  key === 'people' ||
  MEASURES.has(key) ||
  (/[^su]s$/.test(key) && !/^(is|was|has|as|his|this|yes|does|thanks|its|.*'s)$/.test(key));

/** Whether a name such as "Main Street" begins at `at`, so that the number before it is a house's. */
export const isStreet = (tokens: readonly Token[], at: number): boolean =>
  !/^(|the|a|to|and|then|i|we|you)$/.test(keyAfter(tokens, at)) && STREETS.has(keyAfter(tokens, at + 1));

/** "Wait a second", "first of all", "a fifth". */
export function isPlainOrdinal(tokens: readonly Token[], at: number, value: number): boolean {
  const [before, after] = [keyBefore(tokens, at), keyAfter(tokens, at + 1)];
  const dated = DATING.has(before) || (after === 'of' && MONTHS.has(keyAfter(tokens, at + 2)));
  if (RANKED.has(after) || dated) return false;
  const enumerates = beginsSentence(tokens, at) && tokens[at]?.trail === ',';
  return value <= 3 || enumerates || BEFORE_FRACTION.has(before);
}

/** Whether "thirty second" is a day or a place in an order, and not a length of time. */
function isRank(tokens: readonly Token[], at: number, end: number): boolean {
  const after = keyAfter(tokens, end);
  return /^(|of|at|and|or|to|in|on)$/.test(after) || RANKED.has(after) || DATING.has(keyBefore(tokens, at));
}

/** Whether the number words from `at` to `end` are a saying, alone or with the word before them. */
export function isSaying(tokens: readonly Token[], at: number, end: number): boolean {
  if (end - at > 3) return false;
  const before = keyBefore(tokens, at);
  const said = keysOf(tokens.slice(at, end));
  const ratio = RATIO.test(said) && !BEFORE_YEAR.has(before) && !LABELS.has(before);
  return ratio || SAYINGS.has(said) || SAYINGS.has(`${before} ${said}`);
}

/** Gives the end of the words to leave alone, if `whole`, which begins at `at`, is doubtful. */
type Doubt = (tokens: readonly Token[], at: number, whole: Whole) => number | undefined;

const isScale = (key = ''): boolean => valueOfWord(key) >= 100;

/** "A couple hundred and fifty", "three-hundred and six" and "a million and a half". */
const partOfLarger: Doubt = (tokens, at, { end }) => {
  const before = keyBefore(tokens, at);
  if (isScale(tokens[at]?.key) && before !== '' && before !== 'the') return end;
  if (/-(hundred|thousand|million)$/.test(before === 'and' ? keyBefore(tokens, at - 1) : before)) return end;
  const half = ['and', 'a', 'half'].every((key, offset) => keyAfter(tokens, end + offset) === key);
  return half && isScale(tokens[end - 1]?.key) ? end : undefined;
};

/** "One hundredth of a second" and "a thirty second ad". */
const notAnOrdinal: Doubt = (tokens, at, { value, ordinal, end }) => {
  const last = tokens[end - 1]?.key;
  const fraction = isScale(last) && keyAfter(tokens, end) === 'of';
  const duration = last === 'second' && value > 2 && !isRank(tokens, at, end);
  return ordinal && (fraction || duration) ? end : undefined;
};

/** In "two to three hundred" and "twenty thirty thousand", the scale may belong to both numbers. */
const sharedScale: Doubt = (tokens, at, { value, end }) => {
  const next = keyAfter(tokens, end);
  const linked = /^(to|or)$/.test(next) || (next === 'and' && keyBefore(tokens, at) === 'between');
  const upperAt = linked ? end + 1 : end;
  const upper = next && keyAfter(tokens, upperAt) ? readWhole(tokens, upperAt) : undefined;
  // "Million" stays a word anyway, and "one eight hundred five five five" is a string of digits.
  if (!upper || upper.value % 1e6 === 0 || (!linked && (value === 1 || readGroup(tokens, upper.end)))) return undefined;
  const scale = valueOfWord(tokens.slice(upperAt + 1, upper.end).find(({ key }) => isScale(key))?.key);
  return value * scale > 0 && value * scale < upper.value ? upper.end : undefined;
};

/** "Nineteen ninety nine a month" and "the total is twenty forty five". */
const priceOrYear: Doubt = (tokens, at, { end }) => {
  const year = readYear(tokens, at);
  if (!year || year.end <= end) return undefined;
  const priced = expectsSum(tokens, at) || /^(a|per|each|plus)$/.test(keyAfter(tokens, year.end));
  return priced && !/^(in|since)$/.test(keyBefore(tokens, at)) ? year.end : undefined;
};

/** "One point two point three". */
const severalPoints: Doubt = (tokens, at, whole) => {
  let end = readAmount(tokens, at)?.end ?? whole.end;
  if (end === whole.end || keyAfter(tokens, end) !== 'point' || !readGroup(tokens, end + 1)) return undefined;
  while (keyAfter(tokens, end) === 'point' || NUMBER_WORDS.has(keyAfter(tokens, end))) end++;
  return end;
};

const DOUBTS = [partOfLarger, notAnOrdinal, sharedScale, priceOrYear, severalPoints];

/** Where a doubtful number ends, if one begins here. */
export function doubtfulUntil(tokens: readonly Token[], at: number): number | undefined {
  const whole = readWhole(tokens, at);
  return whole && DOUBTS.map((doubt) => doubt(tokens, at, whole)).find((end) => end !== undefined);
}
