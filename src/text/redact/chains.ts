// Links runs into chains: all that may be one number that was dictated in pieces, with talk between them.
import { z } from 'zod';
import { CARD_DIGITS, CARD_GROUP, MAX_MISHEARD, MIN_SECRET_DIGITS } from './groups.js';
import type { Run } from './runs.js';

/** Between two pieces there may be this many other words, such as the other side's answer. */
const MAX_WORDS_BETWEEN = 30;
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
export interface Link extends Run {
  readonly chain: Chain;
  readonly before: Readonly<Chain>;
  readonly isPiece: boolean;
  readonly hasCardGroups: boolean;
}

const isExplained = ({ sense }: Run): boolean => sense !== null && sense !== 'doubtful';

/** Whether a run may be a piece of a secret. Once a chain has begun, a name before a group no longer rules that out. */
function isPiece(run: Run, before: Chain): boolean {
  const mayBeGroup = run.sense === 'identifier' && before.length > 0 && run.digits <= LONGEST_GROUP;
  return (!isExplained(run) || mayBeGroup) && (run.length >= MIN_SECRET_DIGITS || run.standsAlone);
}

/** Nothing shows what else a run is, so it goes with any mask that is only a few misheard words away. */
const isLoose = (run: Run): boolean => !isExplained(run) && run.place !== 'count';

/** Whether a run is shorter than a group, but stands where one would. A price or a date must open its clause. */
const isRemnant = (run: Run): boolean =>
  run.length < CARD_GROUP && (run.place === 'opening' || (run.place === 'fragment' && !isExplained(run)));

const hasCardGroups = ({ digits, sense, answers }: Run): boolean =>
  digits % CARD_GROUP === 0 && digits < CARD_DIGITS && sense === null && answers.every((cue) => cue === 'card');

/** Whether another piece may yet come, when this many other words have followed the chain's last run. */
export const mayGrow = ({ length, idleWords }: Chain, words: number): boolean =>
  length > 0 && idleWords + words <= MAX_WORDS_BETWEEN;

/** Whether a run may be what is left of a first group, if the next one comes this many words after it. */
export const mayLead = (run: Run, words: number): boolean => words <= MAX_WORDS_BETWEEN && isRemnant(run);

/** `carried` is the chain before the first of these runs. */
export function linkRuns(runs: readonly Run[], carried: Chain): Link[] {
  let chain = { ...carried };
  return runs.map((run) => {
    if (chain.length > 0 && !mayGrow(chain, run.wordsBefore)) chain = { ...EMPTY_CHAIN };
    const link = {
      ...run,
      chain,
      before: { ...chain },
      isPiece: isPiece(run, chain),
      hasCardGroups: hasCardGroups(run),
    };
    chain.idleWords = link.isPiece || run.digits === CARD_GROUP ? 0 : chain.idleWords + run.wordsBefore;
    if (link.isPiece) chain.length += run.length;
    if (link.hasCardGroups) chain.inCardGroups += run.digits;
    return link;
  });
}

/**
 * Whether a run is masked if its chain is. Once a group has been read, a lone digit may be a correction, and "$45.32"
 * may be the next group as the model wrote it. After a whole secret, a date may be a card's expiry.
 */
export function belongs(link: Link, secretLength: number): boolean {
  const { chain, before, wordsBefore } = link;
  if (link.isPiece || (chain.masked && wordsBefore <= MAX_MISHEARD && isLoose(link))) return true;
  if (before.length >= MIN_SECRET_DIGITS && isRemnant(link)) return true;
  const least = !isExplained(link) ? 0 : before.length >= secretLength ? 2 : CARD_GROUP;
  return before.length >= CARD_GROUP && link.length >= least;
}

/** The unmasked runs that may belong with a masked one after them. An exclamation has to be close to it. */
export function leadingRuns(links: readonly Link[], isExclamation: (run: Run) => boolean): Link[] {
  let [words, announced] = [Infinity, false];
  return links.toReversed().filter((link) => {
    // Nothing of a number comes before the words that announce it.
    if (announced && link.answers.length === 0) words = Infinity;
    const leads = (words <= MAX_MISHEARD && isLoose(link)) || (mayLead(link, words) && !isExclamation(link));
    if (link.tag !== null && (link.isPiece || isLoose(link))) [words, announced] = [0, link.answers.length > 0];
    words += link.wordsBefore;
    return leads && link.tag === null;
  });
}
