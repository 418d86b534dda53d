// Reads a number from tokens, whether the model spelt it out or wrote digits. How it is written is decided elsewhere.
import { keyAfter, keyAt, setOf, type Token } from '../tokens.js';
import { digitOf, NUMBER_WORDS, REPEATS, valueOfWord, ZEROS } from './number-words.js';

export interface Whole {
  readonly value: number;
  readonly ordinal: boolean;
  readonly end: number;
}

export interface Digits {
  readonly digits: string;
  readonly end: number;
}

/** A whole number or a decimal. In "two point five million" the scale stays a word. */
export interface Amount {
  readonly whole: number;
  readonly fraction: string;
  readonly scale: string;
  readonly end: number;
}

const WRITTEN_AMOUNT = /^(\d{1,3}(?:,\d{3}){1,4}|0|[1-9]\d{0,14})(?:\.(\d+))?$/;
const LARGE_SCALES = setOf('million billion trillion');
const SCALES = new Set(['hundred', 'thousand', ...LARGE_SCALES]);

type Keys = (at: number) => string;

/** The first key is read whatever comes before it, and each later one only if it goes on from the last. */
function keysFrom(tokens: readonly Token[], start: number): Keys {
  return (at) => {
    if (tokens[at]?.fixed) return '';
    return at === start || commaInNumber(tokens, at) ? keyAt(tokens, at) : keyAfter(tokens, at);
  };
}

/** Whether the comma before `at` is like that in "one thousand, two hundred". */
function commaInNumber(tokens: readonly Token[], at: number): boolean {
  const sizeAt = (index: number): number => valueOfWord(keyAt(tokens, index));
  if (tokens[at - 1]?.trail !== ',' || sizeAt(at - 1) < 1000 || sizeAt(at) === 0) return false;
  return sizeAt(at + 1) >= 100 && sizeAt(at + 1) < sizeAt(at - 1);
}

/** The "a" of "half a million" or "a quarter of a million" does not mean one. */
const followsFraction = (key: Keys, at: number): boolean =>
  /^(half|quarters?|third)$/.test(key(key(at - 1) === 'of' ? at - 2 : at - 1));

function belowHundred(key: Keys, at: number): Whole | undefined {
  const word = NUMBER_WORDS.get(key(at));
  if (!word || word.value >= 100) return undefined;
  const unit = NUMBER_WORDS.get(key(at + 1));
  const takesUnit = !word.ordinal && word.value >= 20 && word.value % 10 === 0;
  if (!takesUnit || !unit || unit.value < 1 || unit.value > 9) return { ...word, end: at + 1 };
  return { value: word.value + unit.value, ordinal: unit.ordinal, end: at + 2 };
}

/** What follows "hundred" or "thousand" in the same number, if it is less than that. */
function remainder(key: Keys, at: number, scale: number): Whole | undefined {
  const and = key(at) === 'and';
  if (key(at) === 'a' || (and && key(at + 1) === 'a')) return undefined;
  const rest = below(key, and ? at + 1 : at, scale);
  if (!rest || rest.value === 0 || rest.value >= scale) return undefined;
  // In "one hundred and two hundred" the "two" begins another number.
  const next = valueOfWord(key(rest.end));
  if (next === scale || (next > scale && and && scale > 100)) return undefined;
  // In "eight hundred five five five" the "five" begins a string of digits.
  const digitFollows = rest.value < 10 && NUMBER_WORDS.has(key(rest.end)) && next < 100;
  return !and && (digitFollows || (rest.value < 10 && ZEROS.has(key(rest.end)))) ? undefined : rest;
}

/** A number whose scale words are all less than `limit`. */
function below(key: Keys, at: number, limit: number): Whole | undefined {
  const article =
    key(at) === 'a' && /^(hundred|thousand|million|billion)$/.test(key(at + 1)) && !followsFraction(key, at);
  const bare = limit === Number.POSITIVE_INFINITY && key(at) === 'hundred' && remainder(key, at + 1, 100);
  let number = article || bare ? { value: 1, ordinal: false, end: bare ? at : at + 1 } : belowHundred(key, at);
  for (let least = 100; number && !number.ordinal && number.value > 0; ) {
    const scale = NUMBER_WORDS.get(key(number.end));
    if (!scale || scale.value < least || scale.value >= limit || (scale.value > 100 && number.value >= 1000)) break;
    const rest: Whole | undefined = scale.ordinal ? undefined : remainder(key, number.end + 1, scale.value);
    const value: number = number.value * scale.value + (rest?.value ?? 0);
    number = { value, ordinal: rest?.ordinal ?? scale.ordinal, end: rest?.end ?? number.end + 1 };
    least = scale.value * 10;
  }
  return number;
}

/** A spelt cardinal or ordinal. */
export function readWhole(tokens: readonly Token[], at: number): Whole | undefined {
  return below(keysFrom(tokens, at), at, Number.POSITIVE_INFINITY);
}

/** One part of a string of digits: "five", "oh", "double two", "twenty one" or "eight hundred". */
export function readGroup(tokens: readonly Token[], at: number): Digits | undefined {
  const key = keysFrom(tokens, at);
  const repeats = REPEATS.get(key(at));
  const repeated = repeats && digitOf(key(at + 1));
  if (repeats && repeated) return { digits: repeated.repeat(repeats), end: at + 2 };
  const whole = key(at) === 'a' ? undefined : readWhole(tokens, at);
  if (whole) return whole.ordinal || whole.value >= 10_000 ? undefined : { digits: `${whole.value}`, end: whole.end };
  const digit = digitOf(key(at));
  return digit === undefined ? undefined : { digits: digit, end: at + 1 };
}

/** "nineteen eighty four", "twenty oh five", "two thousand and ten" or "2024". */
export function readYear(tokens: readonly Token[], at: number): Digits | undefined {
  const key = keysFrom(tokens, at);
  if (/^(1[1-9]|20)\d\d$/.test(key(at))) return { digits: key(at), end: at + 1 };
  const first = readWhole(tokens, at);
  if (!first || first.ordinal) return undefined;
  if (first.value >= 1100 && first.value < 2100) return { digits: `${first.value}`, end: first.end };
  const rest = first.value >= 13 && first.value <= 20 && key(first.end) ? readTwoDigits(tokens, first.end) : undefined;
  return rest && { digits: first.value + rest.digits, end: rest.end };
}

/** "oh five" or "thirty", as in a year or a time. */
export function readTwoDigits(tokens: readonly Token[], at: number): Digits | undefined {
  const first = readGroup(tokens, at);
  if (first?.digits !== '0') return first?.digits.length === 2 ? first : undefined;
  const second = keyAfter(tokens, first.end) ? readGroup(tokens, first.end) : undefined;
  return second?.digits.length === 1 ? { digits: `0${second.digits}`, end: second.end } : undefined;
}

export function readAmount(tokens: readonly Token[], at: number): Amount | undefined {
  const key = keysFrom(tokens, at);
  const written = WRITTEN_AMOUNT.exec(key(at));
  const bare = key(at) === 'point' || (ZEROS.has(key(at)) && key(at + 1) === 'point');
  const spelt = bare ? { value: 0, ordinal: false, end: key(at) === 'point' ? at : at + 1 } : readWhole(tokens, at);
  if (!written && (!spelt || spelt.ordinal)) return undefined;
  let whole = spelt?.value ?? Number(written?.[1]?.replaceAll(',', ''));
  let fraction = written?.[2] ?? '';
  let end = spelt?.end ?? at + 1;
  if (fraction === '' && key(end) === 'point') {
    for (let next = end + 1; key(next); next = end) {
      const group = readFractionGroup(tokens, next);
      if (!group) break;
      fraction += group.digits;
      end = group.end;
    }
  }
  if (bare && fraction === '') return undefined;
  if (fraction === '' && key(end) === 'and' && key(end + 1) === 'a' && key(end + 2) === 'half') {
    [fraction, end] = ['5', end + 3];
  }
  if (written && fraction === '' && key(end) === 'thousand') [whole, end] = [whole * 1000, end + 1];
  if ((fraction ? SCALES : LARGE_SCALES).has(key(end))) return { whole, fraction, scale: key(end), end: end + 1 };
  const scale = LARGE_SCALES.has(key(end - 1)) ? key(end - 1) : '';
  const size = NUMBER_WORDS.get(scale)?.value ?? 1;
  if (scale === '' || whole >= 1000 * size) return { whole, fraction, scale: '', end };
  return { whole: whole / size, fraction, scale, end };
}

/** As `readGroup`, but the "five" of "two point five thousand" is read alone. */
function readFractionGroup(tokens: readonly Token[], at: number): Digits | undefined {
  const scaleAt = [1, 2].find((offset) => SCALES.has(keyAfter(tokens, at + offset)));
  if (scaleAt === undefined) return readGroup(tokens, at);
  const group = readGroup(tokens.slice(at, at + scaleAt), 0);
  return group && { digits: group.digits, end: at + group.end };
}
