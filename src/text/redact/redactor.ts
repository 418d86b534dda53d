// `redact`. It never asks whether a number is valid, and it masks whatever it cannot yet tell to be harmless.
import { z } from 'zod';
import type { RedactClass } from '../../protocol/text-options.js';
import { ZEROS } from '../english/number-words.js';
import { type Match, rewrite, type Token } from '../tokens.js';
import { CUES } from './cues.js';
import { isMonth, mayBecomeNumber } from './digits.js';
import { findGroups } from './groups.js';
import { EMPTY_RUN, isOpen, joinGroups, type Run, runState } from './runs.js';

const UNDECIDED = '[REDACTED]';
/** A card has 13 digits or more, and a social security number 9. The model may have dropped two. */
const MIN_CARD_LENGTH = 11;
const MIN_SSN_LENGTH = 7;
/** For this many words after a card's number, a short number is taken for its expiry or its code. */
const AFTER_CARD_WORDS = 40;

/** What redaction carries from one final to the next, and in a checkpoint to another gateway. */
const memory = z.object({
  run: runState.nullable(),
  gap: z.object({ others: z.number(), fillers: z.number() }),
  cues: z.partialRecord(z.enum(CUES), z.number()),
  afterCardWords: z.number(),
  /** How many tags of each kind have been given out. */
  counts: z.record(z.string(), z.number()),
});
export type RedactionState = z.infer<typeof memory>;

const AT_START: RedactionState = {
  run: null,
  gap: { others: 99, fillers: 0 },
  cues: {},
  afterCardWords: 0,
  counts: {},
};
/** After words that were never seen, which may have been most of a number. */
const UNKNOWN_PAST = { run: { ...EMPTY_RUN, digits: 3, tag: UNDECIDED }, gap: { others: 0, fillers: 0 } };

/** What is known about the words around those to redact. */
export interface Surroundings {
  /** Nothing will follow them. */
  readonly last: boolean;
  /** Some of their audio was not transcribed. */
  readonly lossy: boolean;
}

export class Redactor {
  readonly #classes: ReadonlySet<RedactClass>;
  #memory: RedactionState;

  /** `resumed` holds what a checkpoint remembered, and is null for a new stream. */
  constructor(classes: ReadonlySet<RedactClass>, resumed: { readonly memory: unknown } | null) {
    this.#classes = classes;
    this.#memory = resumed ? (memory.safeParse(resumed.memory).data ?? { ...AT_START, ...UNKNOWN_PAST }) : AT_START;
  }

  get memory(): RedactionState {
    return this.#memory;
  }

  /** Any word of an interim may yet change, so every number in it is masked. */
  interim(words: readonly Token[]): Token[] {
    const last = words.at(-1);
    const tokens = last && mayBecomeNumber(last) ? words.slice(0, -1) : words;
    const { groups } = findGroups(tokens, this.#memory.gap, this.#memory.cues);
    return mask(tokens, new Map(groups.flatMap(({ members }) => members.map((at) => [at, UNDECIDED]))));
  }

  /** Whether these words end in a number that more words may add to. */
  endsOpen(tokens: readonly Token[]): boolean {
    const { groups, gap } = findGroups(tokens, this.#memory.gap, this.#memory.cues);
    const run = joinGroups(tokens, groups, this.#memory.run).at(-1);
    return run !== undefined && isOpen(run, tokens, gap);
  }

  final(tokens: readonly Token[], { last, lossy }: Surroundings): Token[] {
    const { groups, gap, cues } = findGroups(tokens, this.#memory.gap, this.#memory.cues);
    const runs = joinGroups(tokens, groups, this.#memory.run);
    const counts = { ...this.#memory.counts };
    const tags = new Map<number, string>();
    let afterCardUntil = this.#memory.afterCardWords;
    for (const run of runs) {
      const [first, end = 0] = [run.members[0], run.members.at(-1)];
      if (first === undefined) continue;
      const open = run === runs.at(-1) && !last && isOpen(run, tokens, gap);
      if (isExclamation(run, tokens) && !(open && gap.others === 0)) continue;
      const kind = this.#kindOf(run, first < afterCardUntil);
      if (kind === 'CREDIT_CARD') afterCardUntil = end + AFTER_CARD_WORDS;
      if (kind && kind !== 'REDACTED' && !run.tag?.startsWith(`[${kind}_`)) {
        counts[kind] = (counts[kind] ?? 0) + 1;
        run.tag = `[${kind}_${counts[kind]}]`;
      }
      if (kind || open || lossy) run.tag ??= UNDECIDED;
      if (run.tag === null) continue;
      for (const at of run.members) tags.set(at, run.tag);
      const month = first - (/^(of|the)$/.test(tokens[first - 1]?.key ?? '') ? 2 : 1);
      if (kind && isMonth(tokens[month]?.key ?? '')) for (let at = month; at < first; at++) tags.set(at, run.tag);
    }
    const run = runs.length > 0 ? runState.parse(runs.at(-1)) : null;
    const afterCardWords = Math.max(0, afterCardUntil - tokens.length);
    this.#memory = { run, gap, cues, afterCardWords, counts, ...(lossy && UNKNOWN_PAST) };
    return mask(tokens, tags);
  }

  /** What a run is, if that is something to mask. */
  #kindOf({ digits, length, consecutive, cues, entity }: Run, afterCard: boolean): string | undefined {
    const has = (name: RedactClass): boolean => this.#classes.has(name);
    const numbers = has('numbers') || has('aggressive_numbers');
    const ssn = has('ssn') || (numbers && cues.includes('ssn'));
    if ((has('pci') || numbers) && length >= (has('pci') ? MIN_CARD_LENGTH : 13)) return 'CREDIT_CARD';
    if (ssn && length < MIN_CARD_LENGTH && length >= (cues.includes('ssn') ? 3 : MIN_SSN_LENGTH)) return 'SSN';
    if (has('ssn') && length >= MIN_CARD_LENGTH) return 'REDACTED';
    if (has('pci') || numbers) {
      if (cues.includes('cvv') && length >= 3 && length <= 4) return 'CVV';
      if (cues.includes('expiry') && length <= 8) return 'CREDIT_CARD_EXPIRATION';
      if ((afterCard && length >= 2) || (length >= 3 && cues.some((cue) => cue !== 'ssn'))) return 'REDACTED';
    }
    return has('aggressive_numbers') || (numbers && (entity || (digits >= 3 && consecutive))) ? 'REDACTED' : undefined;
  }
}

/** "Oh" with no digit near it. */
const isExclamation = ({ members, length, tag }: Run, tokens: readonly Token[]): boolean =>
  length === 1 && tag === null && members.some((at) => ZEROS.has(tokens[at]?.key ?? ''));

/** Neighbours with one tag become one word, whose times do not show how many digits it hides. */
function mask(tokens: readonly Token[], tags: ReadonlyMap<number, string>): Token[] {
  return rewrite(tokens, (_, at): Match | undefined => {
    const text = tags.get(at);
    if (text === undefined) return undefined;
    let end = at + 1;
    while (tags.get(end) === text) end++;
    return { end, text, fixed: true };
  });
}
