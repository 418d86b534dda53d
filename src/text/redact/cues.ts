// What a speaker calls a number, which shows that even a short one is secret.
import type { Token } from '../tokens.js';

export const CUES = ['card', 'cvv', 'expiry', 'ssn'] as const;
export type Cue = (typeof CUES)[number];

const PHRASES: Readonly<Record<Cue, string>> = {
  card: 'card, cards, visa, mastercard, amex, american express, debit',
  cvv: 'cvv, cvc, cid, c v v, c v c, security, verification, on the back',
  expiry: `expiry, expiration, expires, expire, expired, expiring, exp, thru, valid through, valid until, valid till,
    valid to, good through, good until`,
  ssn: 'social, social security, ssn, s s n',
};
const CUE_OF: ReadonlyMap<string, Cue> = new Map(
  CUES.flatMap((cue) => PHRASES[cue].split(/,\s+/).map((phrase): [string, Cue] => [phrase, cue])),
);
const MAX_PHRASE_WORDS = 3;
const LAST_WORDS = new Set([...CUE_OF.keys()].map((phrase) => phrase.split(' ').at(-1)));

/** The words in "credit-card", "card's", "C.V.V." or "CVV2". */
const wordsIn = ({ key }: Token): string[] => key.replace(/'s$/, '').match(/[a-z]+/g) ?? [''];

/** The cue that ends in this token. The longest wins, so "social security" is no security code. */
export function cueOf(tokens: readonly Token[], at: number): Cue | undefined {
  const own = wordsIn(tokens[at] as Token);
  if (!own.some((word) => LAST_WORDS.has(word))) return undefined;
  const before = tokens.slice(Math.max(0, at + 1 - MAX_PHRASE_WORDS), at).flatMap(wordsIn);
  const words = [...before, ...own];
  for (let end = words.length; end > before.length; end--) {
    for (let start = Math.max(0, end - MAX_PHRASE_WORDS); start < end; start++) {
      const cue = CUE_OF.get(words.slice(start, end).join(' '));
      if (cue) return cue;
    }
  }
  return undefined;
}
