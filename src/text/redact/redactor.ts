// `redact`. People dictate a number in pieces, and a model mishears some of it, so numbers are put together in steps:
//
// 1. `digits.ts` says how many digits each word may give away.
// 2. `groups.ts` finds groups: digits that were said together.
// 3. `runs.ts` joins groups that have only a misheard word or a cut between them. `senses.ts` says if a run is a price,
//    a date or the like, and where it stands in its clause.
// 4. `chains.ts` links runs that have talk between them.
//
// This file then masks each run unless it is known to be harmless, without consulting a checksum. A mask names a class
// only where there is evidence of that class.
import { z } from 'zod';
import type { RedactClass } from '../../protocol/text-options.js';
import { MONTHS, ZEROS } from '../english/number-words.js';
import { keyAt, type Match, rewrite, type Token } from '../tokens.js';
import { belongs, chainState, EMPTY_CHAIN, type Link, leadingRuns, linkRuns, mayGrow, mayLead } from './chains.js';
import { mayBecomeNumber } from './digits.js';
import { CARD_DIGITS, CARD_GROUP, endsOf, findGroups, groupState, MIN_SECRET_DIGITS, PREPOSITIONS } from './groups.js';
import { EMPTY_RUN, isOpen, joinGroups, type Run, runState } from './runs.js';
import { isHarmless } from './senses.js';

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
type Memory = z.infer<typeof memory>;

const START_GAP = { others: 99, fillers: 0 };
const AT_START = memory.parse({ run: null, chain: EMPTY_CHAIN, gap: START_GAP, cues: {}, counts: {} });

interface Reading {
  readonly links: Link[];
  readonly after: z.infer<typeof groupState>;
  /** The last link, if the next final may go on with its run. */
  readonly open?: Link;
  /** The last chain, if another piece may yet come. */
  readonly growing?: Link['chain'];
}

export class Redactor {
  readonly #everyNumber: boolean;
  readonly #numbers: boolean;
  readonly #pci: boolean;
  readonly #ssn: boolean;
  /** From this length on, a number is masked whatever it is. */
  readonly #secretLength: number;
  readonly #otherChannels: boolean;
  #memory: Memory;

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

  get memory(): Memory {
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
      const undecided = link === open || link.chain === growing || mayLead(link, wordsSince);
      wordsSince += link.wordsBefore;
      return undecided && link.members.length > 0;
    });
  }

  /** `last` says that nothing will follow these words, and `lossy` that some of their audio was not transcribed. */
  final(tokens: readonly Token[], { last, lossy }: { last: boolean; lossy: boolean }): Token[] {
    const { links, after, open, growing } = this.#read(tokens, last);
    const counts = { ...this.#memory.counts };
    const tags = new Map<number, string>();
    let { secretSaid } = this.#memory;
    for (const link of links) {
      const { chain, members } = link;
      const endsFinal = link === open && after.gap.others === 0;
      if (members.length === 0 || (isExclamation(link, tokens) && !endsFinal)) continue;
      // Some apps send each utterance as a request of its own, so a number that opens one may have begun earlier.
      const opensRequest = link.wordsBefore === START_GAP.others;
      const restUnheard = (this.#otherChannels || secretSaid || opensRequest) && chain.length >= MIN_SECRET_DIGITS;
      const chainMasked = chain.length >= this.#secretLength || chain.masked || chain === growing || restUnheard;
      const covered = this.#covers(link) || (chainMasked && belongs(link, this.#secretLength));
      if (!covered && link !== open && !lossy && link.tag === null) continue;
      chain.masked ||= link.isPiece;
      secretSaid ||= chain.length >= SHORTEST_CARD - DROPPED;
      link.tag = tagOf(link, covered ? this.#labelOf(link) : undefined, counts);
      for (const at of [...members, ...(covered ? tellingNeighbours(link, tokens) : [])]) tags.set(at, link.tag);
    }
    for (const { members } of leadingRuns(links, (run) => isExclamation(run, tokens))) {
      for (const at of members) tags.set(at, UNLABELLED);
    }
    const latest = links.at(-1);
    const chain = latest ? { ...latest.before, masked: latest.chain.masked, tag: latest.chain.tag } : EMPTY_CHAIN;
    const run = latest ? runState.parse(latest) : null;
    this.#memory = { ...after, run, chain, secretSaid, counts, ...(lossy && UNKNOWN_PAST) };
    return mask(tokens, tags);
  }

  #read(tokens: readonly Token[], last: boolean): Reading {
    const passOver = (at: number): boolean => !this.#everyNumber && isHarmless(tokens, at, last);
    const { groups, after } = findGroups(tokens, this.#memory, passOver);
    const links = linkRuns(joinGroups(tokens, groups, this.#memory.run), this.#memory.chain);
    const latest = links.at(-1);
    if (last || !latest) return { links, after };
    const open = isOpen(latest, tokens, after.gap) ? latest : undefined;
    return { links, after, open, growing: mayGrow(latest.chain, after.gap.others) ? latest.chain : undefined };
  }

  /** Whether a run is masked for what it is by itself. */
  #covers({ digits, length, consecutive, cues, entity }: Run): boolean {
    if (this.#everyNumber || length >= this.#secretLength) return true;
    if (this.#numbers && (entity || (digits >= MIN_SECRET_DIGITS && consecutive))) return true;
    if (this.#pci && cues.includes('expiry')) return true;
    return length >= MIN_SECRET_DIGITS && cues.some((cue) => (cue === 'ssn' ? this.#ssn : this.#pci));
  }

  #labelOf(link: Link): string | undefined {
    const { digits, length, sense, answers, entity, chain, before } = link;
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
    if (link.hasCardGroups && fillsCard) return this.#pci ? 'CREDIT_CARD' : undefined;
    const ssnShape = digits === SSN_DIGITS && answers.length === 0 && chain.length === length;
    return ssnShape && this.#secretLength < SSN_DIGITS ? 'SSN' : undefined;
  }
}

/** A run keeps its tag from final to final, and the pieces of a card share one. Any other tag is counted in `counts`. */
function tagOf({ tag, digits, chain }: Link, label: string | undefined, counts: Record<string, number>): string {
  if (!label || tag?.startsWith(`[${label}_`)) return tag ?? UNLABELLED;
  if (label === 'CREDIT_CARD' && digits < SHORTEST_CARD && chain.tag) return chain.tag;
  counts[label] = (counts[label] ?? 0) + 1;
  const numbered = `[${label}_${counts[label]}]`;
  if (label === 'CREDIT_CARD') chain.tag = numbered;
  return numbered;
}

/** "Oh" with no digit near it. */
const isExclamation = ({ members, length, tag, wordsBefore }: Run, tokens: readonly Token[]): boolean =>
  length === 1 && tag === null && wordsBefore > 1 && members.some((at) => ZEROS.has(keyAt(tokens, at)));

/** The month of a date, and a "for" or a "to" beside a group that is one digit short: "for 960". */
function tellingNeighbours({ members, digits, sense }: Run, tokens: readonly Token[]): number[] {
  const [first, last] = endsOf(members);
  const before = keyAt(tokens, first - 1);
  if (MONTHS.has(before)) return [first - 1];
  if (/^(of|the)$/.test(before) && MONTHS.has(keyAt(tokens, first - 2))) return [first - 2, first - 1];
  if (sense !== null || (digits + 1) % CARD_GROUP !== 0) return [];
  const adjoins = (at: number): boolean => !tokens[Math.min(at, last)]?.trail;
  return [first - 1, last + 1].filter((at) => PREPOSITIONS.has(keyAt(tokens, at)) && adjoins(at));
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
