// Where a number word is not meant as a number, by the words on either side of it.
import { keyAfter, keyBefore, setOf, type Token } from '../tokens.js';
import { MONTHS } from './number-words.js';

/** After these, a number names something: "press one", "room three twelve". */
export const LABELS = setOf(`press dial enter number option extension room gate flight route chapter page step line
  level version suite apartment unit code pin zip platform terminal channel highway box section item phase`);

/** After these, digits with commas between them are a list. */
export const LISTED = setOf('sizes chapters pages options steps rooms lines items grades ages questions sections');
/** A word between these and "one" describes a thing: "the cheaper one". */
export const DETERMINERS = setOf('the a an');
const STREETS = setOf('street avenue road lane boulevard');

const BEFORE_PRONOUN = setOf(`the this that no any every some which each another only last next first second other
  a an right wrong good bad new old big little small best same different red blue green black white loved at as
  want wants need needs have has had get got buy bought pick choose take find found make like see try for not on`);
const AFTER_PRONOUN = setOf(`of other another who that which day should must can could would might may never cannot
  more thing way moment second sec time by on at in near with is was has does i you we they he she else's hand side`);
const MEASURES = setOf(`minute hour week month year mile kilometer meter inch foot pound kilo gram milligram liter
  degree gigabyte megabyte`);

/** After these, "fifth" is a fraction. */
const BEFORE_FRACTION = setOf('a an one');
/** "First", "second" and "third" are places in an order only before these. */
const RANKED = setOf(`floor street avenue grade place century quarter edition anniversary birthday amendment
  inning district`);

/** After these, any ordinal is a day. "You may first" is no date. */
const DATING = new Set(MONTHS.filter((month) => month !== 'may'));

/** Pairs that are no number, or no single one. */
const SAYINGS = new Set(['fifty fifty', 'twenty four seven', 'cloud nine', 'high five', 'ground zero', 'square one']);

/** The words after which a number is written in another way than it would be alone. */
export const GOVERNS_NUMBER: ReadonlySet<string> = new Set([
  ...LABELS,
  ...LISTED,
  ...BEFORE_PRONOUN,
  ...[...SAYINGS].map((saying) => saying.split(' ')[0] as string),
]);

/** "One of them", "no one", "the blue one". */
export function isPronoun(tokens: readonly Token[], at: number): boolean {
  if (tokens[at]?.key !== 'one') return false;
  const [before, after] = [keyBefore(tokens, at), keyAfter(tokens, at + 1)];
  if (LABELS.has(before) || (MEASURES.has(after) && before !== 'no')) return false;
  const described = before !== '' && DETERMINERS.has(keyBefore(tokens, at - 1)) && !/^(is|was)$/.test(before);
  return described || BEFORE_PRONOUN.has(before) || AFTER_PRONOUN.has(after) || before === 'by';
}

/** Whether a name such as "Main Street" begins at `at`, so that the number before it is a house's. */
export const isStreet = (tokens: readonly Token[], at: number): boolean =>
  !/^(|the|a|to|and|then|i|we|you)$/.test(keyAfter(tokens, at)) && STREETS.has(keyAfter(tokens, at + 1));

/** "Wait a second", "first of all", "a fifth". */
export function isPlainOrdinal(tokens: readonly Token[], at: number, value: number): boolean {
  const [before, after] = [keyBefore(tokens, at), keyAfter(tokens, at + 1)];
  const dated = DATING.has(before) || (after === 'of' && MONTHS.includes(keyAfter(tokens, at + 2)));
  if (RANKED.has(after) || dated) return false;
  return value <= 3 || BEFORE_FRACTION.has(before);
}

/** Whether the number words from `at` to `end` are a saying, alone or with the word before them. */
export function isSaying(tokens: readonly Token[], at: number, end: number): boolean {
  if (end - at > 3) return false;
  const said = tokens.slice(at, end).map(({ key }) => key);
  return SAYINGS.has(said.join(' ')) || SAYINGS.has([keyBefore(tokens, at), ...said].join(' '));
}
