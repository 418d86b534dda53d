// Email and web addresses. Each is written whole or left alone, so the words must show where it begins.
import { endsWithStop, keyAfter, keyAt, keyBefore, type Match, type Rule, setOf, type Token } from '../tokens.js';
import { isName, isWord } from './dictionary.js';
import { readGroup } from './read-number.js';

export const SYMBOLS: ReadonlyMap<string, string> = new Map([
  ['dot', '.'],
  ['underscore', '_'],
  ['dash', '-'],
  ['hyphen', '-'],
]);
export const TOP_LEVEL = setOf('com org net edu gov io ai co uk ca au de fr es nl eu ie nz dev app info biz');
export const MAILBOXES = setOf('support info sales help contact hello billing team office service jobs admin');
const PROVIDER = /^(gmail|googlemail|hotmail|outlook|yahoo|icloud|aol|proton(mail)?)\./;
/** After one of these, an address begins with the next word, and is not the end of "bank of america dot com". */
export const BEFORE_ADDRESS =
  setOf(`at to on from is was be it's that's or and for with via out like check try use visit see open called
  site website address email e-mail mail contact so okay sure yes yeah um uh`);
/** A word that shows a mailbox to be meant. */
const MAIL_CUE = /^(e-?mail\w*|mail|address|write|send|sent|forward|contact)$/;
const MAIL_CUE_WORDS = 6;
const DETERMINERS = setOf('the a an this that my your our their');
const PART = /^[a-z\d][a-z\d._-]*$/i;
const MAX_NAME_TOKENS = 24;
const MAX_DOMAIN_WORDS = 3;

/** Models write a name that was spelt out as "J-O-E". */
const partOf = ({ core }: Token): string => (/^[a-z](-[a-z])+$/i.test(core) ? core.replaceAll('-', '') : core);
const isLetter = (key: string): boolean => /^[a-z]$/.test(key);
const isDomain = (text: string): boolean => TOP_LEVEL.has(/.\.([a-z]+)$/.exec(text.toLowerCase())?.[1] ?? '');

/**
 * Parts with a spoken symbol between them, such as "john dot smith". Letters and digits need none: "j smith four two".
 * Nor do the first `looseWords` words.
 */
function readName(tokens: readonly Token[], at: number, looseWords = 1): Match | undefined {
  const first = tokens[at];
  if (!first || first.fixed || !PART.test(first.core) || SYMBOLS.has(first.key) || first.key === 'at') return undefined;
  let [text, end] = [partOf(first), at + 1];
  while (end < at + MAX_NAME_TOKENS && keyAfter(tokens, end) && keyAfter(tokens, end) !== 'at') {
    const symbol = SYMBOLS.get(keyAfter(tokens, end));
    const partAt = symbol ? end + 1 : end;
    const part = keyAfter(tokens, partAt);
    if (!PART.test(part) || (!symbol && isDomain(text))) break;
    const afterLetter = isLetter(keyAt(tokens, end - 1));
    // Among letters, "o" is one too.
    const digits = part === 'o' && afterLetter ? undefined : readGroup(tokens, partAt);
    // "I shop" and "Amazon a" are words side by side.
    const lettered =
      (afterLetter && isLetter(part)) || [part, tokens[end - 1]?.key].some((key) => /^[b-hj-z]$/.test(key ?? ''));
    const spelt = lettered || digits || /^\d+$/.test(part);
    if (!symbol && !spelt && end >= at + looseWords) break;
    text += (symbol ?? '') + (digits?.digits ?? partOf(tokens[partAt] as Token));
    end = digits?.end ?? partAt + 1;
  }
  return { text, end };
}

/** A comma after a single letter parts no address from what came before: "j, o, e at". */
function beginsAddress(tokens: readonly Token[], at: number): boolean {
  const before = tokens[at - 1];
  if (DETERMINERS.has(keyAt(tokens, at)) && !isLetter(keyAfter(tokens, at + 1))) return false;
  if (!before) return true;
  return before.trail ? !isLetter(before.key) && !SYMBOLS.has(before.key) : BEFORE_ADDRESS.has(before.key);
}

export const expectsMail = (tokens: readonly Token[], at: number): boolean =>
  tokens.slice(Math.max(0, at - MAIL_CUE_WORDS), at).some(({ key }) => MAIL_CUE.test(key));

/** "We met at Amazon dot com" names a site. A mailbox needs a name that looks like one, and a sign that one is meant. */
function isMailbox(tokens: readonly Token[], at: number, name: Match, domain: Match): boolean {
  if (/[a-z][._][a-z]/i.test(name.text)) return true;
  const { key } = tokens[at] as Token;
  if (isWord(key) && !isName(key) && !MAILBOXES.has(key) && !/^[a-z](-|$)/.test(key)) return false;
  const opens = !keyBefore(tokens, at) || /^(it's|that's|is)$/.test(keyBefore(tokens, at));
  const wholeSentence = opens && (domain.end === tokens.length || endsWithStop(tokens[domain.end - 1]));
  return wholeSentence || expectsMail(tokens, at) || PROVIDER.test(domain.text.toLowerCase());
}

export const email: Rule = (tokens, at) => {
  const name = beginsAddress(tokens, at) && !BEFORE_ADDRESS.has(keyAt(tokens, at)) ? readName(tokens, at) : undefined;
  if (!name || keyAfter(tokens, name.end) !== 'at' || !keyAfter(tokens, name.end + 1)) return undefined;
  const domain = readName(tokens, name.end + 1, MAX_DOMAIN_WORDS);
  if (!domain || !isDomain(domain.text) || /^www\./i.test(domain.text)) return undefined;
  const text = `${name.text}@${domain.text}`.toLowerCase();
  return isMailbox(tokens, at, name, domain) ? { end: domain.end, text } : undefined;
};

export const website: Rule = (tokens, at) => {
  const domain = readName(tokens, at);
  if (!domain || !isDomain(domain.text) || BEFORE_ADDRESS.has(keyAt(tokens, at))) return undefined;
  if (!beginsAddress(tokens, at) && !/^www\./i.test(domain.text)) return undefined;
  // It ends an email address that could not be read.
  const mailed = isLetter(keyBefore(tokens, at - 1)) || PROVIDER.test(domain.text.toLowerCase());
  if (mailed && keyBefore(tokens, at) === 'at') return domain.end;
  let { text, end } = domain;
  for (; keyAfter(tokens, end) === 'slash' && PART.test(keyAfter(tokens, end + 1)); end += 2) {
    text += `/${keyAfter(tokens, end + 1)}`;
  }
  return tokens.slice(at, end).some(({ key }) => key === 'dot' || key === 'slash') ? { end, text } : undefined;
};
