// Joins groups of digits into runs: all that may be one number, however it was grouped, misheard or cut.
import { z } from 'zod';
import type { Token } from '../tokens.js';
import { CUES } from './cues.js';
import { DURATIONS, isMonth, readWord, UNITS } from './digits.js';
import { type Group, MAX_FILLERS, type WordsSinceDigit } from './groups.js';

/** Between two groups of three digits or more there may be this many other words. */
const MAX_ASIDE_WORDS = 6;
/** "$5", "5%" or "5pm". */
const WRITTEN_UNIT = /[\p{Sc}%]|\d[ap]\.?m$/u;

/** A run so far. It goes into checkpoints, and holds counts but no digits. */
export const runState = z.object({
  digits: z.number(),
  /** Its digits, and one for each word inside it that may be a misheard digit. */
  length: z.number(),
  /** Two of its digits were said with no other word between them. */
  consecutive: z.boolean(),
  cues: z.array(z.enum(CUES)),
  /** It is an amount, a date or a time. */
  entity: z.boolean(),
  /** What it was masked with before the last cut. */
  tag: z.string().nullable(),
});
export type RunState = z.infer<typeof runState>;

export interface Run extends RunState {
  readonly members: number[];
}

export const EMPTY_RUN: RunState = { digits: 0, length: 0, consecutive: false, cues: [], entity: false, tag: null };

/** How many misheard words in a row a number of this many digits may have inside it. */
const reach = (digits: number): number => (digits >= 3 ? 2 : 1);

function continues(run: Run, { gapBefore: { others, fillers }, digits }: Group): boolean {
  if (fillers > MAX_FILLERS) return false;
  return others <= reach(Math.max(run.digits, digits)) || (others <= MAX_ASIDE_WORDS && run.digits >= 3 && digits >= 3);
}

/** `carried` is the run that the last final ended with. It comes first, whether or not this final adds to it. */
export function joinGroups(tokens: readonly Token[], groups: readonly Group[], carried: RunState | null): Run[] {
  const runs: Run[] = carried ? [{ ...carried, members: [] }] : [];
  for (const group of groups) {
    const last = runs.at(-1);
    const run = last && continues(last, group) ? last : { ...EMPTY_RUN, members: [] };
    if (run === last) run.length += Math.min(group.gapBefore.others, 2);
    else runs.push(run);
    run.consecutive ||= group.digits > 1 || (run === last && group.gapBefore.others === 0);
    run.digits += group.digits;
    run.length += group.digits;
    run.cues = CUES.filter((cue) => run.cues.includes(cue) || group.cues.includes(cue));
    run.entity ||= isEntity(tokens, group.members);
    for (const member of group.members) run.members.push(member);
  }
  return runs;
}

function isEntity(tokens: readonly Token[], members: readonly number[]): boolean {
  const [first = 0, last = 0] = [members[0], members.at(-1)];
  const key = (at: number): string => tokens[at]?.key ?? '';
  const dated = isMonth(key(first - 1)) || isMonth(key(last + (key(last + 1) === 'of' ? 2 : 1)));
  return dated || UNITS.has(key(last + 1)) || members.some((at) => WRITTEN_UNIT.test(key(at)));
}

/** Whether the next final may go on with the run that this one ends with. `gap` is what follows its last digit. */
export function isOpen(run: Run, tokens: readonly Token[], { others, fillers }: WordsSinceDigit): boolean {
  if (fillers > MAX_FILLERS || others > reach(run.digits)) return false;
  if (others === 0 || run.cues.length > 0 || run.tag !== null) return true;
  // "Five hundred dollars" and "two dogs" count as complete, or no turn could end with them.
  const next = tokens[(run.members.at(-1) ?? -1) + 1]?.key ?? '';
  const numbers = run.members.map((at) => readWord(tokens, at)).filter((word) => word.kind === 'number' && word.digits);
  return !UNITS.has(next) && !DURATIONS.has(next) && (run.digits >= 3 || numbers.length > 1);
}
