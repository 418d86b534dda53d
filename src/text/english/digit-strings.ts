// Phone numbers, card numbers and postcodes, which are written in groups of their own. No character of one changes.
import { keyAfter, keyAt, keyBefore, type Match, setOf, type Token } from '../tokens.js';
import { readGroup } from './read-number.js';

/** The country whose customs apply, such as `US` or `GB`. */
export type Region = string;

/** What a number is called when it is neither a phone's nor a card's. */
export const IDENTIFIERS = setOf(`zip postal order invoice reference confirmation tracking routing room flight extension
  apartment suite ticket policy claim booking member serial isbn`);
const NOUN_BEFORE = /(\S+?)(?: (?:number|code|id))?(?: is| was|'s)?$/;
const SUM_CUES = setOf('price total amount balance fee fare charge charged cost costs pay paid comes');
const PHONE_CUE = /^(phone|telephone|mobile|cell|fax|call|ring|dial|text|reach|number)$/;
const PHONE_CUE_WORDS = 6;

const NORTH_AMERICAN_PHONE = /^(1?)([2-9]\d\d)(\d{3})(\d{4})$/;
/** Mobiles and London. Other British numbers are grouped by their area. */
const BRITISH_PHONE = /^(07\d{3})(\d{6})$|^(02\d)(\d{4})(\d{4})$/;
const CARD = /^([2-6]\d{3})(\d{4})(\d{4})(\d{4})$|^(3[47]\d\d)(\d{6})(\d{5})$/;
const POSTCODE = /^([A-Z]{1,2}\d[A-Z\d]?)(\d[ABD-HJLNP-UW-Z]{2})$/;
const MAX_POSTCODE_TOKENS = 7;
const WRITTEN_DIGITS = /^\d+(-\d+)*$/;
const MAX_DIGITS = 16;

/** The "order" of "order 123", "order number 123" and "order number is 123". */
export function nounBefore(tokens: readonly Token[], at: number): string {
  const lead = [2, 1, 0].map((back) => keyBefore(tokens, at - back));
  return NOUN_BEFORE.exec(lead.slice(lead.lastIndexOf('') + 1).join(' '))?.[1] ?? '';
}

/** After "it costs", "the total is" or "that comes to", a number is a sum of money. */
export const expectsSum = (tokens: readonly Token[], at: number): boolean =>
  keyBefore(tokens, at) !== '' && [at, at - 1].some((index) => SUM_CUES.has(keyBefore(tokens, index)));

const inGroups = (pattern: RegExp, text: string, between: string): string | undefined =>
  pattern.exec(text)?.slice(1).filter(Boolean).join(between);

function asPhone(digits: string, region: Region): string | undefined {
  if (region === 'GB') return inGroups(BRITISH_PHONE, digits, ' ');
  return region === 'US' || region === 'CA' ? inGroups(NORTH_AMERICAN_PHONE, digits, '-') : undefined;
}

/** The digits that begin at `at`, in groups if they have the shape of a phone or a card and are called nothing else. */
export function grouped(digits: string, tokens: readonly Token[], at: number, region: Region): string {
  const noun = nounBefore(tokens, at);
  if (IDENTIFIERS.has(noun) || noun === 'account') return digits;
  const phone = expectsSum(tokens, at) ? undefined : asPhone(digits, region);
  return phone ?? inGroups(CARD, digits, ' ') ?? digits;
}

export const expectsPhone = (tokens: readonly Token[], at: number): boolean =>
  tokens.slice(Math.max(0, at - PHONE_CUE_WORDS), at).some(({ key }) => PHONE_CUE.test(key));

/** A phone or card number that the model wrote in digits: as one run, or in any groups. */
export function regrouped(tokens: readonly Token[], at: number, region: Region): Match | undefined {
  const isDigits = (index: number): boolean => WRITTEN_DIGITS.test(keyAt(tokens, index)) && !tokens[index]?.fixed;
  const goesOn = (index: number): boolean =>
    isDigits(index) && isDigits(index - 1) && /^,?$/.test(`${tokens[index - 1]?.trail}${tokens[index]?.lead}`);
  if (!isDigits(at) || goesOn(at) || tokens[at]?.lead === '(') return undefined;
  let end = at + 1;
  while (end <= at + MAX_DIGITS && goesOn(end)) end++;
  const said = tokens.slice(at, end);
  const groups = said.flatMap(({ key }) => key.split('-'));
  const digits = groups.join('');
  const text = grouped(digits, tokens, at, region);
  const commas = said.slice(0, -1).some(({ trail }) => trail !== '');
  const rightAlready = text.split(/[ -]/).join() === groups.join();
  // Round numbers are amounts.
  const round = groups.every((group) => group.endsWith(groups.length > 1 ? '0' : '00000'));
  if (text === digits || round) return undefined;
  if (CARD.test(digits)) return rightAlready || (commas && groups.length < 5) ? undefined : { end, text };
  // Without a cue, two groups may be a range, and several words a row of numbers.
  const plain = rightAlready || (said.length === 1 && groups.length !== 2);
  return plain || expectsPhone(tokens, at) ? { end, text } : undefined;
}

/** "c b two one t q" or "CB2-1-TQ". */
export function postcode(tokens: readonly Token[], at: number): Match | undefined {
  let [code, end] = ['', at];
  while (end < at + MAX_POSTCODE_TOKENS && (end === at ? !tokens[at]?.fixed : keyAfter(tokens, end))) {
    const { core } = tokens[end] as Token;
    const digits = end > at ? readGroup(tokens, end) : undefined;
    if (!digits && !/^([A-Z\d-]+|[a-z])$/.test(core)) return undefined;
    code += digits?.digits ?? core.replaceAll('-', '').toUpperCase();
    end = digits?.end ?? end + 1;
    const text = inGroups(POSTCODE, code, ' ');
    if (text) return { end, text };
  }
  return undefined;
}
