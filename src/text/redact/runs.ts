// Joins groups of digits into runs: all that was said as one number, however it was misheard or cut.
import { z } from 'zod';
import { keyAt, type Token } from '../tokens.js';
import { readWord } from './digits.js';
import { CARD_DIGITS, CUES, type Group, type GroupState, MAX_FILLERS, MIN_SECRET_DIGITS } from './groups.js';
import { isEntity, isUnit, type Place, placeOf, SENSES, type Sense, senseOf } from './senses.js';

/** A short number this few words before a longer one may be a false start: "nine seven, no that is wrong, 9548". */
const MAX_CORRECTION_WORDS = 4;
/** A word that the model got wrong mostly has a confidence under this. */
const DOUBTED_BELOW = 0.7;

/** A run so far. It goes into checkpoints, and holds counts but no digits. */
export const runState = z.object({
  digits: z.number(),
  /** Its digits, and one for each word in or before it that may be a misheard digit. */
  length: z.number(),
  /** Two of its digits were said with no other word between them. */
  consecutive: z.boolean().default(false),
  cues: z.array(z.enum(CUES)).default([]),
  answers: z.array(z.enum(CUES)).default([]),
  /** It may be an amount, a date or a time. */
  entity: z.boolean().default(false),
  sense: z.enum(SENSES).nullable().default(null),
  /** It is no part of a sentence, as in "Forty five. Okay.", so it may be a piece however short it is. */
  standsAlone: z.boolean().default(false),
  /** The other words between the run before and this one. */
  wordsBefore: z.number().default(0),
  /** What it was masked with before the last cut. */
  tag: z.string().nullable(),
});
type RunState = z.infer<typeof runState>;

export interface Run extends RunState {
  readonly members: number[];
  /** Where its first group in this final stands. */
  place?: Place;
}

export const EMPTY_RUN = runState.parse({ digits: 0, length: 0, tag: null });

/** How many misheard words in a row a number of this many digits may have inside it. */
const reach = (digits: number): number => (digits >= MIN_SECRET_DIGITS ? 2 : 1);

/** A row of doubted words that leads up to a digit may be digits too. One alone is too common to be a sign. */
function doubtedBefore(tokens: readonly Token[], { members: [first = 0], gapBefore }: Group): number {
  const before = tokens.slice(Math.max(0, first - gapBefore.others - gapBefore.fillers), first).reverse();
  const sure = before.findIndex(({ trail, confidence }) => trail !== '' || confidence >= DOUBTED_BELOW);
  const doubted = sure < 0 ? before.length : sure;
  return doubted > 1 ? doubted : 0;
}

function continues(run: Run, { gapBefore: { others, fillers }, digits, answers }: Group, sense: Sense | null): boolean {
  // American Express has a digit fewer than the others.
  const whole = run.digits >= CARD_DIGITS - Math.min(others, 1);
  if (whole || fillers > MAX_FILLERS || others > reach(Math.max(run.digits, digits))) return false;
  const announced = run.digits >= MIN_SECRET_DIGITS && answers.length > 0;
  return others === 0 || (sense === run.sense && !announced && run.digits + digits <= CARD_DIGITS);
}

/** `carried` is the run that the last final ended with. It comes first, whether or not this final adds to it. */
export function joinGroups(tokens: readonly Token[], groups: readonly Group[], carried: RunState | null): Run[] {
  const runs: Run[] = carried ? [{ ...carried, members: [] }] : [];
  for (const group of groups) {
    const { others } = group.gapBefore;
    const [last, sense, { place, standsAlone }] = [runs.at(-1), senseOf(tokens, group), placeOf(tokens, group)];
    const run: Run =
      last && continues(last, group, sense) ? last : { ...EMPTY_RUN, sense, wordsBefore: others, members: [] };
    if (run === last) run.length += others;
    else runs.push(run);
    if (run !== last && sense === null && place !== 'count') run.length += doubtedBefore(tokens, group);
    if (last && others <= MAX_CORRECTION_WORDS && group.digits >= MIN_SECRET_DIGITS) last.standsAlone = true;
    if (run.sense !== sense) run.sense = null;
    run.consecutive ||= group.digits > 1 || (run === last && others === 0);
    run.digits += group.digits;
    run.length += group.digits;
    run.cues = [...new Set([...run.cues, ...group.cues])];
    run.answers = [...new Set([...run.answers, ...group.answers])];
    run.entity ||= isEntity(tokens, group);
    run.standsAlone ||= standsAlone;
    run.place ??= place;
    for (const member of group.members) run.members.push(member);
  }
  return runs;
}

/** Whether the next final may go on with the run that this one ends with, given the words since its last digit. */
export function isOpen(run: Run, tokens: readonly Token[], { others, fillers }: GroupState['gap']): boolean {
  if (fillers > MAX_FILLERS || others > reach(run.digits)) return false;
  if (others === 0 || run.cues.length > 0 || run.tag !== null) return true;
  // "Five hundred dollars" and "two dogs" count as complete, or no turn could end with them.
  const next = keyAt(tokens, (run.members.at(-1) ?? -1) + 1);
  const numbers = run.members.map((at) => readWord(tokens, at)).filter((word) => word.kind === 'number' && word.digits);
  return !isUnit(next) && (run.digits >= MIN_SECRET_DIGITS || numbers.length > 1);
}
