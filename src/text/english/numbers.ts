// Numbers that stand by themselves: cardinals, ordinals, decimals and strings of digits.
import { keyAfter, keyAt, keyBefore, type Match, type Rule, setOf, type Token } from '../tokens.js';
import { grouped, type Region, regrouped } from './digit-strings.js';
import { isCounted, isInName, isPlainOrdinal, isPronoun, isSaying, isStreet, LABELS, LISTED } from './idioms.js';
import { digitOf, NUMBER_WORDS, REPEATS, withOrdinalSuffix, ZEROS } from './number-words.js';
import { type Amount, type Digits, readAmount, readGroup, readWhole, readYear } from './read-number.js';

/** After these, "point" is a noun: "at this point five people left". */
const BEFORE_NOUN = setOf('the this that a one some any what which no my your his her our their good main');
const FRACTION = /^(half|halves|thirds?|quarters|(four|fif|six|seven|eigh|nin|ten|hundred|thousand)ths)$/;
const PLURAL = /^(hundred|(?:twen|thir|for|fif|six|seven|eigh|nine)t)(?:ie)?s$/;

/** The digits of one word such as "4-1-1" or "four-one-one". */
export function hyphenatedDigits(key: string): string | undefined {
  const parts = key.split('-');
  const said = parts.length >= 3 && parts.every(digitOf) && !parts.every((part) => ZEROS.has(part));
  return said ? parts.map(digitOf).join('') : undefined;
}

export function writeAmount({ whole, fraction, scale }: Amount, commasFrom: number): string {
  const digits = whole >= commasFrom ? `${whole}`.replace(/\B(?=(\d{3})+$)/g, ',') : `${whole}`;
  return digits + (fraction && `.${fraction}`) + (scale && ` ${scale}`);
}

/** The groups of digits said one after another from `at`. Models often put commas between single digits. */
export function readGroups(tokens: readonly Token[], at: number): Digits[] {
  const groups: Digits[] = [];
  for (let group = readGroup(tokens, at); group; ) {
    groups.push(group);
    const next = readGroup(tokens, group.end);
    const comma = tokens[group.end - 1]?.trail === ',' && group.digits.length === 1 && next?.digits.length === 1;
    group = comma || keyAfter(tokens, group.end) ? next : undefined;
  }
  return groups;
}

/** An "oh" is a zero only beside a digit, and at the start it takes two more to tell it from an exclamation. */
function isExclamation(tokens: readonly Token[], at: number, groups: readonly Digits[]): boolean {
  const { key, trail } = tokens[at] as Token;
  if (!ZEROS.has(key)) return false;
  const onlyOhs = groups.every(({ end }) => ZEROS.has(keyAt(tokens, end - 1)) && tokens[end - 2]?.key !== 'double');
  return onlyOhs || trail !== '' || (groups.length < 3 && !LABELS.has(keyBefore(tokens, at)));
}

function decimal(tokens: readonly Token[], at: number): Amount | undefined {
  if (tokens[at]?.key === 'point' && BEFORE_NOUN.has(keyBefore(tokens, at))) return undefined;
  const amount = readAmount(tokens, at);
  const noun = tokens[at]?.key === 'one' && keyBefore(tokens, at) === 'at';
  return amount?.fraction && amount.end > at + 1 && !noun ? amount : undefined;
}

/** A cardinal or an ordinal with no other number beside it. */
function single(tokens: readonly Token[], at: number, commasFrom: number): Match | number | undefined {
  const whole = readWhole(tokens, at);
  if (!whole) return undefined;
  const { value, ordinal, end } = whole;
  const oneWord = end === at + 1;
  if (isInName(tokens, at, end)) return end;
  if (ordinal) return oneWord && isPlainOrdinal(tokens, at, value) ? end : { end, text: withOrdinalSuffix(value) };
  // "The nineteen nineties" and "the eighteen hundreds".
  const span = value >= 11 && value <= 20 ? PLURAL.exec(keyAfter(tokens, end))?.[1] : undefined;
  if (span) return { end: end + 1, text: `${value}${NUMBER_WORDS.get(`${span}y`)?.value ?? '00'}s` };
  // "A million reasons" is a manner of speaking, and "two thirds" is no count.
  const loose = tokens[at]?.key === 'a' && end === at + 2 && value >= 1e6;
  const fraction = FRACTION.test(keyAfter(tokens, end));
  if (loose || fraction || (oneWord && isPronoun(tokens, at)) || isSaying(tokens, at, end)) return end;
  return { end, text: writeAmount({ whole: value, fraction: '', scale: '', end }, commasFrom) };
}

const wholeYear = (tokens: readonly Token[], at: number, end: number): Digits | undefined => {
  const year = readYear(tokens, at);
  return year?.end === end && year.digits >= '1700' ? year : undefined;
};

/** `numerals`: digits with no separators, and spoken digits apart. */
export const plainNumber: Rule = (tokens, at) => {
  const amount = decimal(tokens, at);
  if (amount) return { end: amount.end, text: writeAmount(amount, Infinity) };
  const string = readString(tokens, at);
  if (typeof string !== 'object') return string ?? single(tokens, at, Infinity);
  const { groups, end } = string;
  return { end, text: wholeYear(tokens, at, end)?.digits ?? apart(tokens, at, groups) };
};

/** `smart_format`: a string of digits is one word, and a large number has commas or keeps its "million". */
export function smartNumber(tokens: readonly Token[], at: number, region: Region): ReturnType<Rule> {
  const key = keyAt(tokens, at);
  const hyphenated = hyphenatedDigits(key);
  if (hyphenated) return { end: at + 1, text: grouped(hyphenated, tokens, at, region) };
  const large = NUMBER_WORDS.has(key) ? readAmount(tokens, at) : undefined;
  const amount = large?.scale ? large : decimal(tokens, at);
  if (amount) return { end: amount.end, text: writeAmount(amount, 10_000) };
  const string = readString(tokens, at);
  if (typeof string !== 'object') return string ?? regrouped(tokens, at, region) ?? single(tokens, at, 10_000);
  const { groups, end } = string;
  const digits = groups.map((group) => group.digits).join('');
  if (isOneString(tokens, at, groups)) return { end, text: grouped(digits, tokens, at, region) };
  // "Twelve ninety nine" may be a price, a time or a number, and "one two many" is none of them.
  const twoOfUnknownKind = groups.length === 2 && keyAfter(tokens, end - 1) && !isCounted(keyAfter(tokens, end));
  return twoOfUnknownKind ? end : { end, text: apart(tokens, at, groups) };
}

/** A string of two or more digits or groups. A number is the end of words that only look like one, and are left alone. */
function readString(tokens: readonly Token[], at: number): { groups: Digits[]; end: number } | number | undefined {
  const groups = readGroups(tokens, at);
  // The last group may begin a decimal, as in "two two point five liter bottles".
  const lastStart = groups.at(-2)?.end;
  if (lastStart !== undefined && decimal(tokens, lastStart)) groups.pop();
  const end = groups.at(-1)?.end ?? at;
  if (isExclamation(tokens, at, groups)) {
    // A long row of "oh"s is skipped at once, so that it is read only once.
    let past = at + 1;
    while (past < end && ZEROS.has(keyAt(tokens, past))) past++;
    return past;
  }
  if (groups.length < (REPEATS.has(keyAt(tokens, at)) ? 1 : 2)) return undefined;
  return isSaying(tokens, at, end) ? end : { groups, end };
}

/** "Four one one one" and "nineteen ninety" are one string. "Two twenty inch wheels" and "4, 6 or 8" are not. */
function isOneString(tokens: readonly Token[], at: number, groups: readonly Digits[]): boolean {
  const end = groups.at(-1)?.end ?? at;
  const commas = tokens.slice(at, end - 1).some(({ trail }) => trail !== '');
  const listed = /^(and|or)$/.test(keyAt(tokens, end));
  const counting = groups.every(({ digits }, index) => Number(digits) === index + 1) && keyBefore(tokens, at) !== 'is';
  // "7.2, 4, 8, 9, 10" is a list, as the longer numbers on either side show.
  const isItem = (index: number, comma: number): boolean =>
    tokens[comma]?.trail === ',' && /^\d/.test(keyAt(tokens, index));
  const isList = counting || isItem(at - 1, at - 1) || isItem(end, end - 1) || LISTED.has(keyBefore(tokens, at));
  if (commas) return !isList && groups.length > (listed ? 3 : 2);
  if (groups.length !== 2 || LABELS.has(keyBefore(tokens, at)) || isStreet(tokens, end)) return true;
  if (wholeYear(tokens, at, end)) return true;
  if (isCounted(keyAfter(tokens, end))) return false;
  const isRepeat = ({ end }: Digits): boolean => REPEATS.has(keyAt(tokens, end - 2));
  // Inside a sentence, as in "maybe three four", two digits that follow each other may be a rough count.
  const [first, second] = groups.map(({ digits }) => Number(digits)) as [number, number];
  const answer = /^(|is|was|it's|that's)$/.test(keyBefore(tokens, at)) && !keyAfter(tokens, end);
  return groups.every((group) => group.digits.length === 1 || isRepeat(group)) && (answer || second !== first + 1);
}

function apart(tokens: readonly Token[], at: number, groups: readonly Digits[]): string {
  const written = groups.map(({ digits, end }, index) => {
    const repeated = REPEATS.has(keyAt(tokens, groups[index - 1]?.end ?? at));
    return (repeated ? [...digits].join(' ') : digits) + (index < groups.length - 1 ? tokens[end - 1]?.trail : '');
  });
  return written.join(' ');
}
