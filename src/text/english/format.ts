// `numerals` and `smart_format`.
import { type Rule, rewrite, setOf, type Token } from '../tokens.js';
import { email, SYMBOLS, TOP_LEVEL, website } from './addresses.js';
import { BEFORE_DATE, BEFORE_RANGE, BEFORE_TIME, dayFirst, monthFirst, timeOfDay } from './calendar.js';
import { isOrdinary } from './dictionary.js';
import { DETERMINERS, GOVERNS_NUMBER } from './idioms.js';
import { MONTHS, NUMBER_WORDS, REPEATS, ZEROS } from './number-words.js';
import { hyphenatedDigits, plainNumber, readGroups, smartNumber } from './numbers.js';
import { CURRENCIES, money, negative, percentage } from './quantities.js';

/** The first that fits wins, so the longer readings come first. */
const NUMBER_RULES: readonly Rule[] = [monthFirst, dayFirst, negative, money, percentage, timeOfDay, smartNumber];
const OPENERS = new Set([...NUMBER_WORDS.keys(), ...ZEROS, ...REPEATS.keys(), 'a', 'point']);
const SMART_OPENERS = new Set([...OPENERS, ...MONTHS, 'minus', 'negative']);

const opens = ({ key, fixed }: Token, openers: ReadonlySet<string>): boolean =>
  !fixed && (openers.has(key) || /^\d/.test(key) || hyphenatedDigits(key) !== undefined);

export function numerals(tokens: readonly Token[]): Token[] {
  return rewrite(tokens, (_, at) => (opens(tokens[at] as Token, OPENERS) ? plainNumber(tokens, at) : undefined));
}

export function smartFormat(spoken: readonly Token[]): Token[] {
  const hasDomain = spoken.some(({ key }) => TOP_LEVEL.has(key.slice(key.lastIndexOf('.') + 1)));
  const tokens = hasDomain ? rewrite(spoken, (_, at) => email(spoken, at) ?? website(spoken, at)) : spoken;
  return rewrite(tokens, (_, at) => {
    if (!opens(tokens[at] as Token, SMART_OPENERS)) return undefined;
    for (const rule of NUMBER_RULES) {
      const match = rule(tokens, at);
      if (match !== undefined) return match;
    }
    return undefined;
  });
}

/** Words that tie a number or an address to what follows. */
const LINKS = new Set([
  ...SYMBOLS.keys(),
  ...TOP_LEVEL,
  ...CURRENCIES.keys(),
  ...setOf('and per slash half quarter quarters'),
]);
/** This soon after "email", any word may be the name in an address. */
const ADDRESS_CUE_WORDS = 5;
const MAILBOXES = setOf('support info sales help contact hello billing team office service jobs');

/** Whether more words could change how these end, or be written differently for coming after them. */
export function mayGoOn(tokens: readonly Token[]): boolean {
  const key = tokens.at(-1)?.key ?? '';
  const before = tokens.at(-2)?.key ?? '';
  const sets = [SMART_OPENERS, GOVERNS_NUMBER, BEFORE_DATE, BEFORE_RANGE, BEFORE_TIME, LINKS, MAILBOXES];
  const expectsAddress = tokens.slice(-ADDRESS_CUE_WORDS).some((token) => /^(e-?)?mail$/.test(token.key));
  if (expectsAddress || key.length === 1) return true;
  // "The large" may go on with "one", and "four twenty main" with "street".
  if (DETERMINERS.has(before) || NUMBER_WORDS.has(before)) return true;
  // A word that no dictionary has may be a written number, or the name in an address.
  return sets.some((set) => set.has(key)) || !isOrdinary(key) || before === 'at' || SYMBOLS.has(before);
}

/** The lengths at which a string of digits is a whole phone or card number. */
const WHOLE_LENGTHS = new Set([10, 11, 15, 16]);
const MAX_STRING_TOKENS = 20;

/** Whether a speaker who pauses here is plainly in the middle of a number. */
export function isUnfinished(tokens: readonly Token[]): boolean {
  const tail = tokens.slice(-MAX_STRING_TOKENS);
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
