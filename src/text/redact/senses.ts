// What the words beside a group of digits show it to be.
import { IDENTIFIERS, nounBefore } from '../english/digit-strings.js';
import { isCounted } from '../english/idioms.js';
import { MONTHS } from '../english/number-words.js';
import { readYear } from '../english/read-number.js';
import { endsWithStop, keyAfter, keyAt, keyBefore, setOf, type Token } from '../tokens.js';
import { digitsAt } from './digits.js';
import { CARD_GROUP, endsOf, type Group, MAX_MISHEARD } from './groups.js';

/** A `doubtful` number has a name before it, such as "account", but may still be part of a card. It gets no label. */
export const SENSES = ['quantity', 'date', 'identifier', 'doubtful'] as const;
export type Sense = (typeof SENSES)[number];

/**
 * Where a number stands in its clause. A `count` is as in "two dogs". An `opening` begins its clause, or comes straight
 * after words that announce it. A `fragment` is announced from further back, or has so few words around it that they may
 * be misheard digits. Any other is part of a `sentence`.
 */
export type Place = 'count' | 'opening' | 'fragment' | 'sentence';

const UNITS = setOf(`dollar dollars euro euros pound pounds cent cents percent am pm a.m p.m o'clock`);
const DURATIONS = setOf('seconds minute minutes hour hours day days week weeks month months year years');
/** "$5", "5%" or "5pm". */
const WRITTEN_UNIT = /[\p{Sc}%]|\d[ap]\.?m$/u;
const PHONES = setOf('phone telephone mobile cell fax press');
const ANNOUNCES = /(?:\bit is|it's|\bnumber(?: is|'?s)|\bend(?:s|ing) (?:in|with))$/;
/** "One of them", "one more", "eleven a m". */
const AFTER_COUNT = setOf('of more m');
/** "The next four", "your last six". */
const NAMES_GROUP =
  /^(the|your|my|those|a) (next|first|last|final|other|remaining|new|same) (one|two|three|four|six|[2346])$/;

export const isUnit = (key: string): boolean => UNITS.has(key) || DURATIONS.has(key);

/** Whether it may be an amount, a date or a time. This is a reason to mask, so it asks for less than `senseOf`. */
export function isEntity(tokens: readonly Token[], { members }: Group): boolean {
  const [first, last] = endsOf(members);
  const after = keyAt(tokens, last + 1);
  const dated = MONTHS.has(keyAt(tokens, first - 1)) || MONTHS.has(after === 'of' ? keyAt(tokens, last + 2) : after);
  return dated || UNITS.has(after) || members.some((at) => WRITTEN_UNIT.test(keyAt(tokens, at)));
}

/** What it is, if not a secret. The evidence has to be in the same sentence: "4532. March on" is no date. */
export function senseOf(tokens: readonly Token[], { members, digits }: Group): Sense | null {
  const [first, last] = endsOf(members);
  if (tokens.slice(first, last).some(endsWithStop)) return null;
  const [before, next, second] = [keyBefore(tokens, first), keyAfter(tokens, last + 1), keyAfter(tokens, last + 2)];
  // "Am I" and "may I" begin a question, though the model left out the stop. "Euro" is most often a misheard "zero".
  const after = /^(am i|may (i|we)|euro .*)$/.test(`${next} ${second}`) ? '' : next;
  const written = first === last && WRITTEN_UNIT.test(keyAt(tokens, first));
  if (written || UNITS.has(after) || (DURATIONS.has(after) && digits <= 3)) return 'quantity';
  const day = digits <= 2 && MONTHS.has(after === 'of' ? second : after);
  const dating = /^(in|since)$/.test(before) && !keyBefore(tokens, first - 1).startsWith('end');
  const isYear = (at: number): boolean => readYear(tokens, at)?.end === last + 1;
  const afterMonth = MONTHS.has(before) && (digits <= 2 || (digits <= 6 && members.some(isYear)));
  if (day || afterMonth || (dating && isYear(first))) return 'date';
  const noun = nounBefore(tokens, first);
  if (!IDENTIFIERS.has(noun) && !PHONES.has(noun)) return noun === 'account' ? 'doubtful' : null;
  // In "thanks for the order 4532" the noun may end the other speaker's sentence. In "my order is 4532" it cannot.
  return digits % CARD_GROUP === 0 && !/^(is|was|.+'s)$/.test(before) ? 'doubtful' : 'identifier';
}

/**
 * A dictated group has a clause to itself, or follows words that announce it. So a digit in such a place may be all that
 * the model heard rightly of a group: "seven when" for "seven one".
 */
export function placeOf(tokens: readonly Token[], group: Group): { place: Place; standsAlone: boolean } {
  const [first, last] = endsOf(group.members);
  const beginsClause = (at: number): boolean =>
    tokens[at - 1]?.trail !== '' || /^\p{Lu}\p{Ll}/u.test(tokens[at]?.text ?? '');
  const isAnnounced = (at: number): boolean => ANNOUNCES.test(`${keyBefore(tokens, at - 1)} ${keyBefore(tokens, at)}`);
  let [from, to] = [first, last + 1];
  while (first - from <= MAX_MISHEARD && !beginsClause(from) && !isAnnounced(from)) from--;
  while (to - last <= CARD_GROUP && to < tokens.length && !beginsClause(to)) to++;
  const [before, after] = [first - from, tokens.slice(last + 1, to)];

  const endsClause = after.length === 0 || /^\p{Lu}/u.test(after[0]?.text ?? '');
  const counts = after.some(({ key }) => isCounted(key) || AFTER_COUNT.has(key));
  const fitsGroup = !counts && before + after.length <= MAX_MISHEARD;
  const standsAlone = group.digits > 1 ? fitsGroup || endsClause : fitsGroup && before === 0;
  const fragment = fitsGroup || isAnnounced(from) || group.answers.length > 0;
  return { place: counts ? 'count' : before === 0 ? 'opening' : fragment ? 'fragment' : 'sentence', standsAlone };
}

/**
 * "The next four", "three digits" and "one moment" give no digit away. `ended` says that no word follows these, so
 * that "the next four" cannot go on with "five three two".
 */
export function isHarmless(tokens: readonly Token[], at: number, ended: boolean): boolean {
  const token = tokens[at] as Token;
  const [before, after] = [keyBefore(tokens, at), keyAfter(tokens, at + 1)];
  if (digitsAt(tokens, at) > 2) return false;
  if (!NAMES_GROUP.test(`${keyBefore(tokens, at - 1)} ${before} ${token.key}`)) {
    const counts = /^digits?$/.test(after) || (token.key === 'one' && /^(moment|second|sec|minute)$/.test(after));
    return counts && !(before && digitsAt(tokens, at - 1));
  }
  if (token.trail.includes('?')) return true;
  if (at === tokens.length - 1) return ended;
  // A group that the model wrote whole does not begin with the word before it.
  return endsWithStop(token) || !digitsAt(tokens, at + 1) || /^\d{4}/.test(keyAt(tokens, at + 1));
}
