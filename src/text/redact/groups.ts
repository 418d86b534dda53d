// Finds the groups of digits in one final: number words with only fillers and sound-alikes between them.
import { setOf, type Token } from '../tokens.js';
import { CUES, type Cue, cueOf } from './cues.js';
import { readWord } from './digits.js';

/** The words since the last digit. */
export interface WordsSinceDigit {
  readonly others: number;
  readonly fillers: number;
}

/** For how many more words, not counting numbers, each cue holds. */
export type Cues = Partial<Record<Cue, number>>;

export interface Group {
  readonly gapBefore: WordsSinceDigit;
  readonly cues: Cue[];
  /** The tokens that give away a digit, or may. */
  readonly members: number[];
  digits: number;
}

export const MAX_FILLERS = 12;
const CUE_REACH_WORDS = 12;
/** Before a number these are mostly prepositions, and not a misheard 2 or 4, so they do not add to its length. */
const PREPOSITIONS = setOf('to too for');
/** A cue also holds for a number that one of these ties to it, a few words before: "737 is the security code". */
const COPULAS = setOf("is was are that's");
const MAX_WORDS_BEFORE_CUE = 4;

/** `gap` and `cues` are as the last final left them, and are returned as this one does. */
export function findGroups(
  tokens: readonly Token[],
  gap: WordsSinceDigit,
  given: Cues,
): { groups: Group[]; gap: WordsSinceDigit; cues: Cues } {
  const groups: Group[] = [];
  let cues = given;
  let { others, fillers } = gap;
  /** The sound-alikes since the last digit or other word. */
  let alikes: number[] = [];

  const adjoins = (): boolean => others === 0 && fillers <= MAX_FILLERS;
  const currentGroup = (): Group => {
    const last = groups.at(-1);
    if (last && adjoins()) return last;
    const group = { gapBefore: { others, fillers }, cues: CUES.filter((cue) => cues[cue]), members: [], digits: 0 };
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
    const { kind, digits } = readWord(tokens, at);
    const said = cueOf(tokens, at);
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
    if (said && tied && others <= MAX_WORDS_BEFORE_CUE) last.cues.push(said);
  }
  keepAlikesAfterDigit(true);
  return { groups, gap: { others, fillers }, cues };
}

function afterWord(cues: Cues, said: Cue | undefined): Cues {
  const left: Cues = {};
  for (const cue of CUES) {
    const words = cue === said ? CUE_REACH_WORDS : (cues[cue] ?? 0) - 1;
    if (words > 0) left[cue] = words;
  }
  return left;
}
