// `numerals` and `smart_format`. Each rule reads the words from one place, and writes them only if their neighbours show
// what they mean. No rule changes a value, and in doubt the words stay as they are.
import { keyAt, rewrite, setOf, type Token } from '../tokens.js';
import { BEFORE_ADDRESS, email, expectsMail, MAILBOXES, SYMBOLS, TOP_LEVEL, website } from './addresses.js';
import { BEFORE_DATE, BEFORE_RANGE, BEFORE_TIME, dayFirst, monthFirst, timeOfDay, timeOrYear } from './calendar.js';
import { isOrdinary } from './dictionary.js';
import { expectsPhone, expectsSum, IDENTIFIERS, postcode, type Region } from './digit-strings.js';
import { doubtfulUntil, GOVERNS_NUMBER } from './idioms.js';
import { MONTHS, NUMBER_WORDS, REPEATS, ZEROS } from './number-words.js';
import { hyphenatedDigits, plainNumber, readGroups, smartNumber } from './numbers.js';
import { CURRENCIES, money, negative, percentage } from './quantities.js';

const OPENERS = new Set([...NUMBER_WORDS.keys(), ...ZEROS, ...REPEATS.keys(), 'a', 'point']);
const SMART_OPENERS = new Set([...OPENERS, ...MONTHS, 'minus', 'negative']);

/** The rules for numbers are tried only at such a token, so none has to ask whether its first is fixed. */
const opens = ({ key, fixed }: Token, openers: ReadonlySet<string>): boolean =>
  !fixed && (openers.has(key) || /^\d/.test(key) || hyphenatedDigits(key) !== undefined);

export function numerals(tokens: readonly Token[]): Token[] {
  return rewrite(tokens, (_, at) =>
    opens(tokens[at] as Token, OPENERS) ? (doubtfulUntil(tokens, at) ?? plainNumber(tokens, at)) : undefined,
  );
}

export function smartFormat(spoken: readonly Token[], region: Region): Token[] {
  const hasDomain = spoken.some(({ key }) => TOP_LEVEL.has(key.slice(key.lastIndexOf('.') + 1)));
  const addressed = hasDomain ? rewrite(spoken, (_, at) => email(spoken, at) ?? website(spoken, at)) : spoken;
  const tokens = region === 'GB' ? rewrite(addressed, postcode) : addressed;
  return rewrite(tokens, (_, at) => {
    if (!opens(tokens[at] as Token, SMART_OPENERS)) return undefined;
    // The first that fits wins, so the longer readings come first.
    return (
      monthFirst(tokens, at) ??
      dayFirst(tokens, at) ??
      doubtfulUntil(tokens, at) ??
      negative(tokens, at) ??
      money(tokens, at, region) ??
      percentage(tokens, at) ??
      timeOfDay(tokens, at) ??
      timeOrYear(tokens, at, region) ??
      smartNumber(tokens, at, region)
    );
  });
}

/** Words that begin a number or an address, tie one to what follows, or change how the next one is written. */
const LEADS_ON = [
  ...[SMART_OPENERS, MAILBOXES, SYMBOLS, TOP_LEVEL, CURRENCIES, setOf('and per slash half quarter quarters')],
  ...[GOVERNS_NUMBER, IDENTIFIERS, BEFORE_ADDRESS, BEFORE_DATE, BEFORE_RANGE, BEFORE_TIME],
];

/** Whether more words could change how these end, or be written differently for coming after them. */
export function mayGoOn(tokens: readonly Token[]): boolean {
  const end = tokens.length;
  const [before, key] = [keyAt(tokens, end - 2), keyAt(tokens, end - 1)];
  if (expectsMail(tokens, end) || expectsPhone(tokens.slice(-2), 2) || expectsSum(tokens, end)) return true;
  // "Four twenty main" may go on with "street", and "the Big" with "Five".
  if (NUMBER_WORDS.has(before) || /^\p{Lu}\p{Ll}+$/u.test(tokens.at(-1)?.text ?? '')) return true;
  // A letter, or a word that no dictionary has, may be a written number or the name in an address.
  if (key.length === 1 || !isOrdinary(key) || before === 'at' || SYMBOLS.has(before)) return true;
  return LEADS_ON.some((words) => words.has(key));
}

/** The lengths at which a string of digits is a whole phone or card number. */
const WHOLE_LENGTHS = new Set([10, 11, 15, 16]);

/** Whether a speaker who pauses after these few last words is plainly in the middle of a number. */
export function isUnfinished(tail: readonly Token[]): boolean {
  const [before, last] = [tail.at(-2)?.key ?? '', tail.at(-1)?.key ?? ''];
  const afterNumber = NUMBER_WORDS.has(before) || /^\d+$/.test(before);
  if (afterNumber && (last === 'point' || REPEATS.has(last))) return true;
  if (last === 'and') return before === 'hundred' || before === 'thousand';
  for (let at = 0; at < tail.length; at++) {
    const groups = readGroups(tail, at);
    if (groups.at(-1)?.end !== tail.length) continue;
    const { length } = groups.map(({ digits }) => digits).join('');
    return groups.length >= 3 && length < 16 && !WHOLE_LENGTHS.has(length);
  }
  return false;
}
