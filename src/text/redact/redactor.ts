// `redact`. People dictate a number in pieces, and a model mishears some of it, so numbers are put together in steps:
//
// 1. `digits.ts` says how many digits each word may give away.
// 2. `groups.ts` finds groups: digits that were said together.
// 3. `runs.ts` joins groups that have only a misheard word or a cut between them. `senses.ts` says if a run is a price,
//    a date or the like.
// 4. `chains.ts` links runs that have talk between them.
//
// This file then masks each run unless it is known to be harmless, without consulting a checksum. A mask names a class
// only where there is evidence of that class.
import { z } from 'zod';
import type { RedactClass } from '../../protocol/text-options.js';
import { ZEROS } from '../english/number-words.js';
import { type Match, rewrite, type Token } from '../tokens.js';
import {
  chainState,
  EMPTY_CHAIN,
  hasCardGroups,
  isExplained,
  isLoose,
  isPiece,
  type Link,
  linkRuns,
  MAX_WORDS_BETWEEN,
  mayBeRemnant,
  mayGrow,
} from './chains.js';
import { mayBecomeNumber } from './digits.js';
import {
  CARD_DIGITS,
  CARD_GROUP,
  findGroups,
  type GroupState,
  groupState,
  MIN_SECRET_DIGITS,
  PREPOSITIONS,
} from './groups.js';
import { MAX_MISHEARD } from './places.js';
import { EMPTY_RUN, isOpen, joinGroups, type Run, runState } from './runs.js';
import { isCount, isMonth } from './senses.js';

const UNLABELLED = '[REDACTED]';
const SHORTEST_CARD = 13;
const SSN_DIGITS = 9;
/** The model may have dropped this many digits of a number. */
const DROPPED = 2;

/** The state after words that were never seen, which may have held most of a number. */
const UNKNOWN_PAST = {
  run: { ...EMPTY_RUN, digits: MIN_SECRET_DIGITS, tag: UNLABELLED },
  chain: { ...EMPTY_CHAIN, length: CARD_GROUP, masked: true },
  gap: { others: 0, fillers: 0 },
};

/** What redaction carries from one final to the next, and in a checkpoint to another gateway. */
const memory = groupState.extend({
  run: runState.nullable(),
  /** As it stood before `run`, which may still grow. */
  chain: chainState.default(UNKNOWN_PAST.chain),
  /** A number as long as a secret has been said, so any piece from now on may be a read-back. */
  secretSaid: z.boolean().default(false),
  /** How many tags of each kind have been given out. */
  counts: z.record(z.string(), z.number()),
});
type RedactionState = z.infer<typeof memory>;

const START_GAP = { others: 99, fillers: 0 };
const AT_START = memory.parse({ run: null, chain: EMPTY_CHAIN, gap: START_GAP, cues: {}, counts: {} });

/** What is known about the words around those to redact. */
interface Surroundings {
  /** Nothing will follow them. */
  readonly last: boolean;
  /** Some of their audio was not transcribed. */
  readonly lossy: boolean;
}

export class Redactor {
  readonly #everyNumber: boolean;
  readonly #numbers: boolean;
  readonly #pci: boolean;
  readonly #ssn: boolean;
  /** From this length on, a number is masked whatever it is. */
  readonly #secretLength: number;
  readonly #otherChannels: boolean;
  #memory: RedactionState;

  /**
   * `resumed` holds what a checkpoint remembered, and is null for a new stream. With `otherChannels`, the rest of a
   * number may be said where this redactor does not hear it.
   */
  constructor(classes: ReadonlySet<RedactClass>, resumed: { readonly memory: unknown } | null, otherChannels: boolean) {
    this.#everyNumber = classes.has('aggressive_numbers');
    this.#numbers = this.#everyNumber || classes.has('numbers');
    this.#pci = this.#numbers || classes.has('pci');
    this.#ssn = this.#numbers || classes.has('ssn');
    this.#secretLength = (classes.has('ssn') ? SSN_DIGITS : SHORTEST_CARD) - DROPPED;
    this.#otherChannels = otherChannels;
    this.#memory = resumed ? (memory.safeParse(resumed.memory).data ?? { ...AT_START, ...UNKNOWN_PAST }) : AT_START;
  }

  get memory(): RedactionState {
    return this.#memory;
  }

  /** Any word of an interim may yet change, so every number in it is masked. */
  interim(words: readonly Token[]): Token[] {
    const last = words.at(-1);
    const tokens = last && mayBecomeNumber(last) ? words.slice(0, -1) : words;
    const { groups } = findGroups(tokens, this.#memory);
    return mask(tokens, new Map(groups.flatMap(({ members }) => members.map((at) => [at, UNLABELLED]))));
  }

  /** Whether these words end in a number that the next words may add to. */
  endsOpen(tokens: readonly Token[]): boolean {
    return this.#read(tokens, false).open !== undefined;
  }

  /** Whether these words hold a number that later words may yet show to be harmless, or part of a secret. */
  isUndecided(tokens: readonly Token[]): boolean {
    const { links, after, open, growing } = this.#read(tokens, false);
    let wordsSince = after.gap.others;
    return links.toReversed().some((link) => {
      const mayLead = wordsSince <= MAX_WORDS_BETWEEN && mayBeRemnant(link.run);
      wordsSince += link.run.wordsBefore;
      return link.run.members.length > 0 && (link === open || link.chain === growing?.chain || mayLead);
    });
  }

  final(tokens: readonly Token[], { last, lossy }: Surroundings): Token[] {
    const { links, after, open, growing } = this.#read(tokens, last);
    const counts = { ...this.#memory.counts };
    const newTag = (label: string): string => {
      counts[label] = (counts[label] ?? 0) + 1;
      return `[${label}_${counts[label]}]`;
    };
    const tags = new Map<number, string>();
    let { secretSaid } = this.#memory;
    for (const link of links) {
      const { run, chain } = link;
      const endsFinal = link === open && after.gap.others === 0;
      if (run.members.length === 0 || (isExclamation(run, tokens) && !endsFinal)) continue;
      // Some apps send each utterance as a request of its own, so a number that opens one may have begun earlier.
      const opensRequest = run.wordsBefore === START_GAP.others;
      const restUnheard = (this.#otherChannels || secretSaid || opensRequest) && chain.length >= MIN_SECRET_DIGITS;
      const chainMasked = chain.length >= this.#secretLength || chain.masked || chain === growing?.chain || restUnheard;
      const covered = this.#covers(run) || (chainMasked && this.#belongs(link));
      if (!covered && link !== open && !lossy && run.tag === null) continue;
      chain.masked ||= isPiece(run, link.before);
      secretSaid ||= chain.length >= SHORTEST_CARD - DROPPED;
      const label = covered ? this.#labelOf(link) : undefined;
      if (label && !run.tag?.startsWith(`[${label}_`)) {
        const isPartOfCard = label === 'CREDIT_CARD' && run.digits < SHORTEST_CARD;
        run.tag = (isPartOfCard && chain.tag) || newTag(label);
        if (label === 'CREDIT_CARD') chain.tag = run.tag;
      }
      run.tag ??= UNLABELLED;
      for (const at of [...run.members, ...(covered ? tellingNeighbours(run, tokens) : [])]) tags.set(at, run.tag);
    }
    for (const { members } of remnantsIn(links, tokens)) for (const at of members) tags.set(at, UNLABELLED);
    const latest = links.at(-1);
    const run = latest ? runState.parse(latest.run) : null;
    const chain = latest ? { ...latest.before, masked: latest.chain.masked, tag: latest.chain.tag } : EMPTY_CHAIN;
    this.#memory = { ...after, run, chain, secretSaid, counts, ...(lossy && UNKNOWN_PAST) };
    return mask(tokens, tags);
  }

  /** The last link is also given as `open` if its run may go on in the next final, and as `growing` if its chain may. */
  #read(tokens: readonly Token[], last: boolean): { links: Link[]; after: GroupState; open?: Link; growing?: Link } {
    const { groups, after } = findGroups(tokens, this.#memory, (at) => !this.#everyNumber && isCount(tokens, at, last));
    const links = linkRuns(joinGroups(tokens, groups, this.#memory.run), this.#memory.chain);
    const latest = last ? undefined : links.at(-1);
    const open = latest && isOpen(latest.run, tokens, after.gap) ? latest : undefined;
    return { links, after, open, growing: latest && mayGrow(latest.chain, after.gap.others) ? latest : undefined };
  }

  /** Whether a run is masked for what it is by itself. */
  #covers({ digits, length, consecutive, cues, entity }: Run): boolean {
    if (this.#everyNumber || length >= this.#secretLength) return true;
    if (this.#numbers && (entity || (digits >= MIN_SECRET_DIGITS && consecutive))) return true;
    if (this.#pci && cues.includes('expiry')) return true;
    return length >= MIN_SECRET_DIGITS && cues.some((cue) => (cue === 'ssn' ? this.#ssn : this.#pci));
  }

  /**
   * Whether a run is masked with its chain. Once a group has been read, a lone digit may be a correction, and "$45.32"
   * may be the next group as the model wrote it. After a whole card, a date may be its expiry.
   */
  #belongs({ run, chain, before }: Link): boolean {
    if (isPiece(run, before)) return true;
    if (chain.masked && run.wordsBefore <= MAX_MISHEARD && isLoose(run)) return true;
    if (before.length >= MIN_SECRET_DIGITS && mayBeRemnant(run)) return true;
    const least = !isExplained(run) ? 0 : before.length >= this.#secretLength ? 2 : CARD_GROUP;
    return before.length >= CARD_GROUP && run.length >= least;
  }

  #labelOf({ run, chain, before }: Link): string | undefined {
    const { digits, length, sense, answers, entity } = run;
    if (sense !== null && sense !== 'date') return undefined;
    const announcedCard = answers.includes('card') && length >= SHORTEST_CARD - 1;
    if (announcedCard || (digits >= SHORTEST_CARD && !entity)) return this.#pci ? 'CREDIT_CARD' : undefined;
    // "The code on the back of the card" asks for a code, and "the expiry and the code" for either.
    const [cue, another] = answers.filter((answered) => answered !== 'card');
    if (another) return undefined;
    if (cue === 'expiry') return this.#pci && length <= 6 ? 'CREDIT_CARD_EXPIRATION' : undefined;
    if (sense !== null) return undefined;
    if (cue === 'cvv') return this.#pci && length <= 4 ? 'CVV' : undefined;
    if (cue === 'ssn') return this.#ssn && digits <= SSN_DIGITS ? 'SSN' : undefined;
    const fillsCard = chain.inCardGroups >= CARD_DIGITS && before.inCardGroups < CARD_DIGITS;
    if (hasCardGroups(run) && fillsCard) return this.#pci ? 'CREDIT_CARD' : undefined;
    const ssnShape = digits === SSN_DIGITS && answers.length === 0 && chain.length === length;
    return ssnShape && this.#secretLength < SSN_DIGITS ? 'SSN' : undefined;
  }
}

/** The runs that may be what is left of a group, given the masked pieces that come after them. */
function remnantsIn(links: readonly Link[], tokens: readonly Token[]): Run[] {
  const remnants: Run[] = [];
  let [piece, wordsToPiece]: [Run | undefined, number] = [undefined, Infinity];
  for (const { run, before } of links.toReversed()) {
    // Nothing of a number comes before the words that announce it.
    if (piece?.answers.length && run.answers.length === 0) wordsToPiece = Infinity;
    const near = wordsToPiece <= MAX_MISHEARD && isLoose(run);
    const placed = wordsToPiece <= MAX_WORDS_BETWEEN && mayBeRemnant(run) && !isExclamation(run, tokens);
    if (run.tag === null && (near || placed)) remnants.push(run);
    if (run.tag !== null && (isPiece(run, before) || isLoose(run))) [piece, wordsToPiece] = [run, 0];
    wordsToPiece += run.wordsBefore;
  }
  return remnants;
}

/** "Oh" with no digit near it. */
const isExclamation = ({ members, length, tag, wordsBefore }: Run, tokens: readonly Token[]): boolean =>
  length === 1 && tag === null && wordsBefore > 1 && members.some((at) => ZEROS.has(tokens[at]?.key ?? ''));

/** The month of a date, and a "for" or a "to" beside a group that is one digit short: "for 960". */
function tellingNeighbours({ members, digits, sense }: Run, tokens: readonly Token[]): number[] {
  const [first = 0, last = 0] = [members[0], members.at(-1)];
  const key = (at: number): string => tokens[at]?.key ?? '';
  if (isMonth(key(first - 1))) return [first - 1];
  if (/^(of|the)$/.test(key(first - 1)) && isMonth(key(first - 2))) return [first - 2, first - 1];
  const short = sense === null && (digits + 1) % CARD_GROUP === 0;
  return short
    ? [first - 1, last + 1].filter((at) => PREPOSITIONS.has(key(at)) && !tokens[Math.min(at, last)]?.trail)
    : [];
}

/** Neighbours with one tag become one word, whose times do not show how many digits it hides. */
function mask(tokens: readonly Token[], tags: ReadonlyMap<number, string>): Token[] {
  return rewrite(tokens, (_, at): Match | undefined => {
    const text = tags.get(at);
    if (text === undefined) return undefined;
    let end = at + 1;
    while (tags.get(end) === text) end++;
    return { end, text, fixed: true, masked: true };
  });
}
