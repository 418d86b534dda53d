// Links runs into chains: all that may be one number that was dictated in pieces, with talk between them.
import { z } from 'zod';
import { CARD_DIGITS, CARD_GROUP, MIN_SECRET_DIGITS } from './groups.js';
import type { Run } from './runs.js';

/** Between two pieces there may be this many other words, such as the other side's answer. */
export const MAX_WORDS_BETWEEN = 30;
/** American Express prints groups of 4, 6 and 5. */
const LONGEST_GROUP = 6;

/** A chain so far. It goes into checkpoints. */
export const chainState = z.object({
  /** The length of all its pieces. */
  length: z.number(),
  /** The digits of those pieces that have the shape of a card's groups. */
  inCardGroups: z.number(),
  /** The other words from its last piece to its last run. */
  idleWords: z.number(),
  /** A piece was masked, so the rest must be. */
  masked: z.boolean(),
  /** What its card was masked with. */
  tag: z.string().nullable(),
});
type Chain = z.infer<typeof chainState>;

export const EMPTY_CHAIN: Chain = { length: 0, inCardGroups: 0, idleWords: 0, masked: false, tag: null };

/** A run in its chain. All links of a chain share `chain`, and `before` is how it stood without this run. */
export interface Link {
  readonly run: Run;
  readonly chain: Chain;
  readonly before: Readonly<Chain>;
}

export const isExplained = ({ sense }: Run): boolean => sense !== null && sense !== 'doubtful';

/** Whether a run may be a piece of a secret. Once a chain has begun, a name before a group no longer rules that out. */
export function isPiece(run: Run, before: Chain): boolean {
  const mayBeGroup = run.sense === 'identifier' && before.length > 0 && run.digits <= LONGEST_GROUP;
  return (!isExplained(run) || mayBeGroup) && (run.length >= MIN_SECRET_DIGITS || run.standsAlone);
}

/** Nothing shows what else a run is, so it goes with any mask that is only a few misheard words away. */
export const isLoose = (run: Run): boolean => !isExplained(run) && run.place !== 'count';

/** Whether a run is too short to be a piece, but stands where a group would. A price or a date must open its clause. */
export const mayBeRemnant = (run: Run): boolean =>
  run.length < CARD_GROUP && (run.place === 'opening' || (run.place === 'fragment' && !isExplained(run)));

export const hasCardGroups = ({ digits, sense, answers }: Run): boolean =>
  digits % CARD_GROUP === 0 && digits < CARD_DIGITS && sense === null && answers.every((cue) => cue === 'card');

/** Whether another piece may yet come, when this many other words have followed the chain's last run. */
export const mayGrow = ({ length, idleWords }: Chain, words: number): boolean =>
  length > 0 && idleWords + words <= MAX_WORDS_BETWEEN;

/** `carried` is the chain before the first of these runs. */
export function linkRuns(runs: readonly Run[], carried: Chain): Link[] {
  let chain = { ...carried };
  return runs.map((run) => {
    if (chain.length > 0 && !mayGrow(chain, run.wordsBefore)) chain = { ...EMPTY_CHAIN };
    const before = { ...chain };
    chain.idleWords = isPiece(run, before) || run.digits === CARD_GROUP ? 0 : chain.idleWords + run.wordsBefore;
    if (isPiece(run, before)) chain.length += run.length;
    if (hasCardGroups(run)) chain.inCardGroups += run.digits;
    return { run, chain, before };
  });
}
