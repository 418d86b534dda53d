// Numbers that could not be written in digits without a guess at their value. They stay as they were spoken.
import { keyAfter, keyBefore, type Token } from '../tokens.js';
import { expectsSum } from './digit-strings.js';
import { isRank } from './idioms.js';
import { NUMBER_WORDS, valueOfWord } from './number-words.js';
import { readAmount, readGroup, readWhole, readYear, type Whole } from './read-number.js';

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
