// What the words beside a number show it to be, when that is something other than a secret.
import { IDENTIFIERS, nounBefore } from '../english/digit-strings.js';
import { MONTHS } from '../english/number-words.js';
import { readYear } from '../english/read-number.js';
import { endsWithStop, keyAfter, keyBefore, setOf, type Token } from '../tokens.js';
import { readWord } from './digits.js';
import { CARD_GROUP, type Group } from './groups.js';

/** A `doubtful` number has a name before it, such as "account", but may still be part of a card. It gets no label. */
export const SENSES = ['quantity', 'date', 'identifier', 'doubtful'] as const;
export type Sense = (typeof SENSES)[number];

const UNITS = setOf(`dollar dollars euro euros pound pounds cent cents percent am pm a.m p.m o'clock`);
const DURATIONS = setOf('seconds minute minutes hour hours day days week weeks month months year years');
/** "$5", "5%" or "5pm". */
const WRITTEN_UNIT = /[\p{Sc}%]|\d[ap]\.?m$/u;
const PHONES = setOf('phone telephone mobile cell fax press');
const RANKS = setOf('next first last final other remaining new same');
const BEFORE_RANK = setOf('the your my those a');
const GROUP_SIZES = setOf('one two three four six 2 3 4 6');
const MOMENTS = setOf('moment second sec minute');

export const isMonth = (key: string): boolean => MONTHS.includes(key);
export const isUnit = (key: string): boolean => UNITS.has(key) || DURATIONS.has(key);

/** Whether it may be an amount, a date or a time. This is a reason to mask, so it asks for less than `senseOf`. */
export function isEntity(tokens: readonly Token[], { members }: Group): boolean {
  const [first = 0, last = 0] = [members[0], members.at(-1)];
  const key = (at: number): string => tokens[at]?.key ?? '';
  const dated = isMonth(key(first - 1)) || isMonth(key(last + (key(last + 1) === 'of' ? 2 : 1)));
  return dated || UNITS.has(key(last + 1)) || members.some((at) => WRITTEN_UNIT.test(key(at)));
}

/** The evidence has to be in the same sentence: "4532. May I have the rest?" is no date. */
export function senseOf(tokens: readonly Token[], { members, digits }: Group): Sense | null {
  const [first = 0, last = 0] = [members[0], members.at(-1)];
  if (tokens.slice(first, last).some(endsWithStop)) return null;
  const before = keyBefore(tokens, first);
  // Models leave out stops, and "am I" or "may I" begins the other speaker's question.
  const asks = /^(am i|may (i|we))$/.test(`${keyAfter(tokens, last + 1)} ${keyAfter(tokens, last + 2)}`);
  const after = asks ? '' : keyAfter(tokens, last + 1);
  const written = members.length === 1 && WRITTEN_UNIT.test(tokens[first]?.key ?? '');
  // A model writes a price with "euros" or a sign, and a misheard "zero" as "euro".
  const unit = UNITS.has(after) && after !== 'euro';
  if (written || unit || (DURATIONS.has(after) && digits <= 3)) return 'quantity';
  const day = digits <= 2 && isMonth(after === 'of' ? keyAfter(tokens, last + 2) : after);
  const dating = /^(in|since)$/.test(before) && !keyBefore(tokens, first - 1).startsWith('end');
  const isYear = (at: number): boolean => readYear(tokens, at)?.end === last + 1;
  const afterMonth = isMonth(before) && (digits <= 2 || (digits <= 6 && members.some(isYear)));
  if (day || afterMonth || (dating && isYear(first))) return 'date';
  const noun = nounBefore(tokens, first);
  if (!IDENTIFIERS.has(noun) && !PHONES.has(noun)) return noun === 'account' ? 'doubtful' : null;
  // In "thanks for the order 4532" the noun may end the other speaker's sentence. In "my order is 4532" it cannot.
  return digits % CARD_GROUP === 0 && !/^(is|was|.+'s)$/.test(before) ? 'doubtful' : 'identifier';
}

/**
 * "The next four", "three digits" and "one moment" give no digit away. `ended` says that no word follows these, so
 * that "the next four" cannot go on with "five three two".
 */
export function isCount(tokens: readonly Token[], at: number, ended: boolean): boolean {
  const token = tokens[at] as Token;
  const [before, after] = [keyBefore(tokens, at), keyAfter(tokens, at + 1)];
  const isDigit = (index: number): boolean => readWord(tokens, index).digits > 0;
  if (readWord(tokens, at).digits > 2) return false;
  if (!RANKS.has(before) || !BEFORE_RANK.has(keyBefore(tokens, at - 1)) || !GROUP_SIZES.has(token.key)) {
    const counts = /^digits?$/.test(after) || (token.key === 'one' && MOMENTS.has(after));
    return counts && !(before && isDigit(at - 1));
  }
  if (token.trail.includes('?')) return true;
  if (at === tokens.length - 1) return ended;
  // A group that the model wrote whole does not begin with the word before it.
  return endsWithStop(token) || !isDigit(at + 1) || /^\d{4}/.test(tokens[at + 1]?.key ?? '');
}
