// The form in which the text rules see words, and the one way in which they change them.
import type { ClientSample } from '../contract/clocks.js';
import type { Word } from '../session/events.js';

/** A word taken apart. `lead`, `core` and `trail` together are its text. */
export interface Token extends Word {
  readonly lead: string;
  readonly core: string;
  readonly trail: string;
  /** The core in lower case, to look it up by. */
  readonly key: string;
  /** A mask or a key term, which the rules for numbers leave alone. */
  readonly fixed: boolean;
}

/** The tokens from where a rule was tried up to `end` are written as `text`. An empty text deletes them. */
export interface Match {
  readonly end: number;
  readonly text: string;
  readonly fixed?: boolean;
  readonly masked?: boolean;
  /** Takes the place of the punctuation after the last token. */
  readonly trail?: string;
}

/** Returning a number skips to that index, and leaves the tokens before it as they are. */
export type Rule = (tokens: readonly Token[], at: number) => Match | number | undefined;

const LEAD = /^(?:[\s"'“‘„«‹([{¿¡…]|\.{2,})*/u;
const TRAILING = /[\s\p{Term}\p{Pe}\p{Pf}"'…–—&-]/u;
const ENDS_SENTENCE = /[.?!]/;
const ABBREVIATION = /^(.|mrs?|ms|dr|st|mt|jr|sr|vs|prof)$|\./;

/** A word's letters, and the punctuation on each side of them. */
export function partsOf(text: string): Pick<Token, 'lead' | 'core' | 'trail'> {
  const from = LEAD.exec(text)?.[0].length ?? 0;
  let to = text.length;
  while (to > from && TRAILING.test(text.charAt(to - 1))) to--;
  return { lead: text.slice(0, from), core: text.slice(from, to), trail: text.slice(to) };
}

export function tokenOf({ text, start, end, confidence, joined, masked }: Word, fixed = false): Token {
  const { lead, core, trail } = partsOf(text);
  const key = core.toLowerCase().replaceAll('’', "'");
  return { text, start, end, confidence, joined, masked, lead, core, trail, key, fixed };
}

export const tokensOf = (words: readonly Word[]): Token[] => words.map((word) => tokenOf(word));

export function wordOf({ text, start, end, confidence, joined, masked }: Token): Word {
  return { text, start, end, confidence, joined, masked };
}

export const withText = (token: Token, text: string): Token => tokenOf({ ...token, text }, token.fixed);

export const endsWithStop = (token: Token | undefined): boolean => ENDS_SENTENCE.test(token?.trail ?? '');

/** As `endsWithStop`, but not for the stop of an initial or a title. */
export const endsSentence = (token: Token): boolean => endsWithStop(token) && !ABBREVIATION.test(token.key);

/** The key at `at`, or '' past either end. */
export const keyAt = (tokens: readonly Token[], at: number): string => tokens[at]?.key ?? '';

export const keysOf = (words: readonly { key: string }[]): string => words.map(({ key }) => key).join(' ');

/** The key at `at`, if that token goes on from the one before it with no punctuation between them. Otherwise ''. */
export function keyAfter(tokens: readonly Token[], at: number): string {
  const token = tokens[at];
  return token && !token.fixed && token.lead === '' && !tokens[at - 1]?.trail ? token.key : '';
}

/** The key of the token before `at`, if no punctuation parts them. Otherwise ''. */
export function keyBefore(tokens: readonly Token[], at: number): string {
  const token = tokens[at - 1];
  return token?.trail === '' ? token.key : '';
}

export const singleSpaced = (text: string): string => text.replace(/[\s\p{Cc}]+/gu, ' ').trim();

export const setOf = (words: string): ReadonlySet<string> => new Set(words.trim().split(/\s+/));

/** Tries a rule at each token in order, and goes on after whatever it matched. */
export function rewrite(tokens: readonly Token[], rule: Rule): Token[] {
  const written: Token[] = [];
  for (let at = 0; at < tokens.length; ) {
    const match = rule(tokens, at) ?? at + 1;
    const end = typeof match === 'number' ? match : match.end;
    if (typeof match === 'number') for (; at < end; at++) written.push(tokens[at] as Token);
    else if (match.text === '') keepSentenceEnd(written, tokens[end - 1] as Token);
    else written.push(...writtenAs(tokens.slice(at, end), match));
    at = end;
  }
  return written;
}

function keepSentenceEnd(written: Token[], deleted: Token): void {
  const last = written.at(-1);
  if (!last || !endsWithStop(deleted) || endsWithStop(last)) return;
  written[written.length - 1] = withText(last, last.lead + last.core + deleted.trail);
}

/** As many words as were spoken keep their own times. Any other number share the whole span evenly. */
function writtenAs(spoken: readonly Token[], { text, fixed, masked, trail }: Match): Token[] {
  const [first, last] = [spoken[0] as Token, spoken.at(-1) as Token];
  const parts = text.split(' ');
  const confidence = spoken.reduce((sum, token) => sum + token.confidence, 0) / spoken.length;
  const timeAt = (index: number): ClientSample =>
    Math.round(first.start + ((last.end - first.start) * index) / parts.length) as ClientSample;
  return parts.map((part, index) => {
    const own = parts.length === spoken.length ? spoken[index] : undefined;
    const [before, after] = [index === 0 ? first.lead : '', index === parts.length - 1 ? (trail ?? last.trail) : ''];
    const times = { start: own?.start ?? timeAt(index), end: own?.end ?? timeAt(index + 1) };
    const joined = index === 0 && first.joined;
    return tokenOf({ text: before + part + after, ...times, confidence, masked, joined }, fixed);
  });
}
