// Finds the groups of digits in one final: number words with only fillers and sound-alikes between them.
import { z } from 'zod';
import { keyAt, setOf, type Token } from '../tokens.js';
import { digitsAt, NO_NUMBER, readWord } from './digits.js';

/** A cue is what a speaker calls a number. It shows that even a short one is secret. */
export const CUES = ['card', 'cvv', 'expiry', 'ssn'] as const;
type Cue = (typeof CUES)[number];

/** Each matches the end of the words so far. */
const PHRASES: Readonly<Record<Cue, RegExp>> = {
  card: /\b(cards?|visa|mastercard|amex|american express|debit)$/,
  cvv: /\b(cvv|cvc|cid|c v [vc]|(?<!\bsocial )security|verification|on the back)$/,
  expiry: /\b(exp|expir(y|ation|es|e|ed|ing)|thru|valid (through|until|till|to)|good (through|until))$/,
  ssn: /\b(social|social security|ssn|s s n)$/,
};
const MAX_PHRASE_WORDS = 3;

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
type Cues = GroupState['cues'];

export interface Group {
  readonly gapBefore: GroupState['gap'];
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
/** The model may write every digit of a group but one as some other word. */
export const MAX_MISHEARD = CARD_GROUP - 1;
/** No secret is shorter. */
export const MIN_SECRET_DIGITS = 3;
const CUE_REACH_WORDS = 12;
/** Before a number these are mostly prepositions, and not a misheard 2 or 4, so they do not add to its length. */
export const PREPOSITIONS = setOf('to too for');
/** A cue also holds for a number that one of these ties to it, a few words before: "737 is the security code". */
const COPULAS = setOf("is was are that's");
const MAX_WORDS_BEFORE_CUE = 4;

export const endsOf = (members: readonly number[]): [number, number] => [members[0] ?? 0, members.at(-1) ?? 0];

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
    const plain = !atEnd && last !== undefined && digitsAt(tokens, last) > 1;
    for (const at of alikes) {
      if (!plain || !PREPOSITIONS.has(keyAt(tokens, at))) currentGroup().members.push(at);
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
        const counts = adjoins() || !PREPOSITIONS.has(keyAt(tokens, alike));
        if (counts || digits === 1) group.members.push(alike);
        if (counts) group.digits += digitsAt(tokens, alike);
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
    const tied = last && COPULAS.has(keyAt(tokens, (last.members.at(-1) ?? at) + 1));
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

/** The last cue that ends in this token. */
function cueOf(tokens: readonly Token[], at: number): Cue | undefined {
  const words = tokens.slice(Math.max(0, at + 1 - MAX_PHRASE_WORDS), at).flatMap(wordsIn);
  let found: Cue | undefined;
  for (const word of wordsIn(tokens[at] as Token)) {
    words.push(word);
    const phrase = words.slice(-MAX_PHRASE_WORDS).join(' ');
    found = CUES.find((cue) => PHRASES[cue].test(phrase)) ?? found;
  }
  return found;
}
