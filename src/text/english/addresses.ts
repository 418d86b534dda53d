// Email and web addresses.
import { keyAfter, type Rule, setOf, type Token } from '../tokens.js';
import { readGroup } from './read-number.js';

export const SYMBOLS: ReadonlyMap<string, string> = new Map([
  ['dot', '.'],
  ['underscore', '_'],
  ['dash', '-'],
  ['hyphen', '-'],
]);
export const TOP_LEVEL = setOf('com org net edu gov io ai co uk ca au de fr es nl eu ie nz dev app info biz');
/** "Visit us at example dot com" names a site, not a mailbox. */
const NOT_A_NAME = setOf(`us me it them him her you is are was be am or and the a an this that look looking looked
  online available found more out up here there website site page work works working worked account visit shop address
  email store login in on now today located hosted live to of for from at dot yours one apply register order
  buy book pay subscribe enroll donate download free details information tickets`);
const PART = /^[a-z\d][a-z\d._-]*$/;
const LETTER = /^[a-z]$/;
const MAX_NAME_TOKENS = 16;

/** Whether a name is being spelt from `at`, as in "j o e". */
const isSpelt = (tokens: readonly Token[], at: number): boolean =>
  LETTER.test(tokens[at]?.key ?? '') && LETTER.test(keyAfter(tokens, at + 1));

/** Parts with a spoken symbol between them, such as "john dot smith". Digits need none: "john four two". */
function readName(tokens: readonly Token[], at: number): { text: string; end: number } | undefined {
  let text = tokens[at]?.key ?? '';
  if (!PART.test(text) || tokens[at]?.fixed || SYMBOLS.has(text)) return undefined;
  let end = at + 1;
  while (end < at + MAX_NAME_TOKENS && keyAfter(tokens, end)) {
    const symbol = SYMBOLS.get(keyAfter(tokens, end));
    const partAt = symbol ? end + 1 : end;
    const part = keyAfter(tokens, partAt);
    if (!symbol && isSpelt(tokens, end - 1)) {
      text += part;
      end++;
      continue;
    }
    const digits = part && !TOP_LEVEL.has(text.split('.').at(-1) ?? '') ? readGroup(tokens, partAt) : undefined;
    if (!digits && !(symbol && PART.test(part))) break;
    text += (symbol ?? '') + (digits?.digits ?? part);
    end = digits?.end ?? partAt + 1;
  }
  return { text, end };
}

function readDomain(tokens: readonly Token[], at: number): { text: string; end: number } | undefined {
  const spelt = ['w', 'w', 'w', 'dot'].every((key, offset) => tokens[at + offset]?.key === key);
  const name = readName(tokens, spelt ? at + 4 : at);
  const labels = name?.text.split('.') ?? [];
  if (!name || labels.length < 2 || !TOP_LEVEL.has(labels.at(-1) ?? '')) return undefined;
  return NOT_A_NAME.has(tokens[at]?.key ?? '') ? undefined : { ...name, text: (spelt ? 'www.' : '') + name.text };
}

export const email: Rule = (tokens, at) => {
  const name = NOT_A_NAME.has(tokens[at]?.key ?? '') && !isSpelt(tokens, at) ? undefined : readName(tokens, at);
  if (!name || keyAfter(tokens, name.end) !== 'at' || !keyAfter(tokens, name.end + 1)) return undefined;
  const domain = readDomain(tokens, name.end + 1);
  if (!domain || domain.text.startsWith('www.')) return undefined;
  return { end: domain.end, text: `${name.text}@${domain.text}` };
};

export const website: Rule = (tokens, at) => {
  const domain = readDomain(tokens, at);
  if (!domain) return undefined;
  let { text, end } = domain;
  for (; keyAfter(tokens, end) === 'slash' && PART.test(keyAfter(tokens, end + 1)); end += 2) {
    text += `/${keyAfter(tokens, end + 1)}`;
  }
  return end > at + 1 ? { end, text } : undefined;
};
