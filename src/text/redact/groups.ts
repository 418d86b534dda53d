// Finds the groups of digits in one final: number words with only fillers and sound-alikes between them.
import { z } from 'zod';
import { setOf, type Token } from '../tokens.js';
import { NO_NUMBER, readWord } from './digits.js';

/** A cue is what a speaker calls a number. It shows that even a short one is secret. */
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

/** What the words so far mean for the next group. */
export const groupState = z.object({
  /** How many fillers and other words have come since the last digit. */
  gap: z.object({ others: z.number(), fillers: z.number() }),
  /** For how many more words, not counting numbers, each cue holds. */
  cues: z.partialRecord(z.enum(CUES), z.number()),
  /** The cues that no number has followed yet. */
  unanswered: z.array(z.enum(CUES)).default([]),
});
export type GroupState = z.infer<typeof groupState>;
export type WordsSinceDigit = GroupState['gap'];
type Cues = GroupState['cues'];

export interface Group {
  readonly gapBefore: WordsSinceDigit;
  /** Any cue near a number is reason to mask it. */
  readonly cues: Cue[];
  /** The cues that it is the first number after. Only these say what it is. */
  readonly answers: Cue[];
  /** The tokens that give away a digit, or may. */
  readonly members: number[];
  digits: number;
}

export const MAX_FILLERS = 12;
export const CARD_DIGITS = 16;
/** Cards are printed in groups of this many digits. */
export const CARD_GROUP = 4;
/** No secret is shorter. */
export const MIN_SECRET_DIGITS = 3;
const CUE_REACH_WORDS = 12;
/** Before a number these are mostly prepositions, and not a misheard 2 or 4, so they do not add to its length. */
export const PREPOSITIONS = setOf('to too for');
/** A cue also holds for a number that one of these ties to it, a few words before: "737 is the security code". */
const COPULAS = setOf("is was are that's");
const MAX_WORDS_BEFORE_CUE = 4;

/** `before` is what the last final left, and `after` what this one does. `isHarmless` picks number words to pass over. */
export function findGroups(
  tokens: readonly Token[],
  before: GroupState,
  isHarmless: (at: number) => boolean = () => false,
): { groups: Group[]; after: GroupState } {
  const groups: Group[] = [];
  let { cues, unanswered } = before;
  let { others, fillers } = before.gap;
  /** The sound-alikes since the last digit or other word. */
  let alikes: number[] = [];

  const adjoins = (): boolean => others === 0 && fillers <= MAX_FILLERS;
  const endsCard = ({ digits, members }: Group): boolean =>
    digits >= CARD_DIGITS && (fillers > 0 || tokens[members.at(-1) ?? 0]?.trail !== '');
  const currentGroup = (): Group => {
    const last = groups.at(-1);
    if (last && adjoins() && !endsCard(last)) return last;
    const near = CUES.filter((cue) => cues[cue]);
    const answers = near.filter((cue) => unanswered.includes(cue));
    const group = { gapBefore: { others, fillers }, cues: near, answers, members: [], digits: 0 };
    groups.push(group);
    return group;
  };
  const keepAlikesAfterDigit = (atEnd: boolean): void => {
    if (alikes.length === 0 || !adjoins()) return;
    // "4111 to my account" is no misheard digit, but at the end of a final the next word is not known.
    const last = groups.at(-1)?.members.at(-1);
    const plain = !atEnd && last !== undefined && readWord(tokens, last).digits > 1;
    for (const at of alikes) {
      if (!plain || !PREPOSITIONS.has(tokens[at]?.key ?? '')) currentGroup().members.push(at);
    }
  };

  for (const at of tokens.keys()) {
    const word = readWord(tokens, at);
    const { kind, digits } = word.kind === 'number' && isHarmless(at) ? NO_NUMBER : word;
    const said = cueOf(tokens, at);
    if (said && !unanswered.includes(said)) unanswered = [...unanswered, said];
    if (kind === 'number') {
      if (said) cues = afterWord(cues, said);
      const group = currentGroup();
      for (const alike of alikes) {
        const counts = adjoins() || !PREPOSITIONS.has(tokens[alike]?.key ?? '');
        if (counts || digits === 1) group.members.push(alike);
        if (counts) group.digits += readWord(tokens, alike).digits;
      }
      group.members.push(at);
      group.digits += digits;
      if (group.digits >= MIN_SECRET_DIGITS) unanswered = [];
      [others, fillers, alikes] = [0, 0, []];
      continue;
    }
    if (kind === 'other') {
      keepAlikesAfterDigit(false);
      [others, alikes] = [others + 1, []];
    } else if (kind === 'filler') fillers++;
    else alikes.push(at);
    cues = afterWord(cues, said);
    const last = groups.at(-1);
    const tied = last && COPULAS.has(tokens[(last.members.at(-1) ?? at) + 1]?.key ?? '');
    if (said && tied && others <= MAX_WORDS_BEFORE_CUE) {
      last.cues.push(said);
      if (last.answers.length === 0) last.answers.push(said);
    }
  }
  keepAlikesAfterDigit(true);
  return { groups, after: { gap: { others, fillers }, cues, unanswered } };
}

function afterWord(cues: Cues, said: Cue | undefined): Cues {
  const left: Cues = {};
  for (const cue of CUES) {
    const words = cue === said ? CUE_REACH_WORDS : (cues[cue] ?? 0) - 1;
    if (words > 0) left[cue] = words;
  }
  return left;
}

/** The words in "credit-card", "card's", "C.V.V." or "CVV2". */
const wordsIn = ({ key }: Token): string[] => key.replace(/'s$/, '').match(/[a-z]+/g) ?? [''];

/** The cue that ends in this token. The longest wins, so "social security" is no security code. */
function cueOf(tokens: readonly Token[], at: number): Cue | undefined {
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
