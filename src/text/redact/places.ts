// Where a short number stands in its clause. A dictated group has a clause to itself, or follows words that announce
// it. So a digit in such a place may be all that the model heard rightly of a group: "seven when" for "seven one".
import { isCounted } from '../english/idioms.js';
import { keyBefore, setOf, type Token } from '../tokens.js';
import { CARD_GROUP, type Group } from './groups.js';

/** `count` is as in "two dogs". A `fragment` is announced, or has so few words around it that they may be misheard digits. */
export type Place = 'count' | 'opening' | 'fragment' | 'sentence';

/** The model may write every digit of a group but one as some other word. */
export const MAX_MISHEARD = CARD_GROUP - 1;
/** "One of them", "one more", "eleven a m". */
const AFTER_COUNT = setOf('of more m');
const ANNOUNCES = /(?:\bit is|it's|\bnumber(?: is|'?s)|\bend(?:s|ing) (?:in|with))$/;

/** A number that `standsAlone` is no part of a sentence, so it may be a piece however short it is. */
export function placeOf(
  tokens: readonly Token[],
  { members, digits, answers }: Group,
): { place: Place; standsAlone: boolean } {
  const [first = 0, last = 0] = [members[0], members.at(-1)];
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
  const standsAlone = (fitsGroup && (before === 0 || digits > 1)) || (endsClause && digits > 1);
  if (counts) return { place: 'count', standsAlone };
  if (before === 0) return { place: 'opening', standsAlone };
  return { place: fitsGroup || isAnnounced(from) || answers.length > 0 ? 'fragment' : 'sentence', standsAlone };
}
