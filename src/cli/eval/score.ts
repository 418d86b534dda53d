// Word error. Both texts are brought to one spelling (`words.ts`), and then aligned with the fewest substitutions,
// deletions and insertions.
import { runsOf } from '../../dialects/lazy-lists.js';
import { type ScoredWord, scoredWords, withoutMarks } from './words.js';

/** A run of errors. `said` is empty where words were added, and `heard` where they were lost. */
interface Difference {
  /** The right words just before it, to find it by. */
  readonly after: string;
  readonly said: string;
  readonly heard: string;
}

export interface Counts {
  /** In the reference. */
  readonly words: number;
  readonly errors: number;
  readonly substitutions: number;
  readonly deletions: number;
  readonly insertions: number;
}

export interface Score extends Counts {
  readonly differences: readonly Difference[];
}

/** One step of an alignment. A deletion has no `heard`, and an insertion no `said`. */
interface Pair {
  readonly said?: ScoredWord;
  readonly heard?: ScoredWord;
  readonly right: boolean;
}

const CONTEXT_WORDS = 3;
/** A word is compared as one integer: its key's number, and in these low bits its place. */
const PLACE_BITS = 5;
const PLACE_MASK = (1 << PLACE_BITS) - 1;

export function score(said: string, heard: string, language = 'en'): Score {
  const pairs = align(said, heard, language);
  const counted = oneForEachWord(pairs);
  const errors = counted.filter(({ right }) => !right);
  return {
    words: counted.filter((pair) => pair.said).length,
    errors: errors.length,
    substitutions: errors.filter((pair) => pair.said && pair.heard).length,
    deletions: errors.filter((pair) => !pair.heard).length,
    insertions: errors.filter((pair) => !pair.said).length,
    differences: differencesIn(pairs),
  };
}

/** Of the digits that count as one word, keeps the first that is wrong, or else the first. */
function oneForEachWord(pairs: readonly Pair[]): Pair[] {
  const kept: Pair[] = [];
  let word = 0;
  for (const pair of pairs) {
    if (pair.said?.shared) {
      if (kept[word]?.right) kept[word] = pair;
      continue;
    }
    if (pair.said) word = kept.length;
    kept.push(pair);
  }
  return kept;
}

/** With no words in the reference, each word that was heard counts as a whole error. */
export const errorRate = ({ errors, words }: Pick<Counts, 'errors' | 'words'>): number => errors / Math.max(1, words);

/** By Hirschberg's method, whose memory grows with the sum of the two lengths and not with their product. */
export function align(saidText: string, heardText: string, language = 'en'): Pair[] {
  const said = scoredWords(withoutMarks(saidText, heardText), language);
  const heard = scoredWords(heardText, language);
  const ids = new Map([...said, ...heard].map(({ key }, index) => [key, index]));
  const codeOf = ({ key, place = 0 }: ScoredWord): number => ((ids.get(key) ?? 0) << PLACE_BITS) | place;
  const [saidCodes, heardCodes] = [Int32Array.from(said, codeOf), Int32Array.from(heard, codeOf)];
  const pairs: Pair[] = [];

  const solve = (from: number, to: number, heardFrom: number, heardTo: number): void => {
    const part = heardCodes.subarray(heardFrom, heardTo);
    if (part.length === 0) {
      for (let at = from; at < to; at++) pairs.push({ said: said[at], right: false });
    } else if (to - from <= 1) {
      const match = from < to ? part.findIndex((code) => same(saidCodes[from] as number, code)) : -1;
      for (let at = 0; at < part.length; at++) {
        const paired = from < to && at === Math.max(0, match);
        pairs.push({ said: paired ? said[from] : undefined, heard: heard[heardFrom + at], right: at === match });
      }
    } else {
      const middle = (from + to) >> 1;
      const cut = heardFrom + bestCut(saidCodes.subarray(from, middle), saidCodes.subarray(middle, to), part);
      solve(from, middle, heardFrom, cut);
      solve(middle, to, cut, heardTo);
    }
  };
  solve(0, said.length, 0, heard.length);
  return pairs;
}

/** A digit that was written as one has no place, and so equals that digit in any place. */
function same(one: number, other: number): boolean {
  const differing = one ^ other;
  return differing === 0 || (differing <= PLACE_MASK && ((one & PLACE_MASK) === 0 || (other & PLACE_MASK) === 0));
}

/** How much of `heard` goes with the first of two halves. */
function bestCut(first: Int32Array, second: Int32Array, heard: Int32Array): number {
  const after = distances(second.toReversed(), heard.toReversed()).reverse();
  const totals = distances(first, heard).map((errors, cut) => errors + (after[cut] as number));
  return totals.indexOf(totals.reduce((least, total) => Math.min(least, total)));
}

/** The edit distance from `said` to each beginning of `heard`. */
function distances(said: Int32Array, heard: Int32Array): Int32Array {
  const row = new Int32Array(heard.length + 1).map((_, length) => length);
  for (const word of said) {
    let diagonal = row[0] as number;
    let left = diagonal + 1;
    row[0] = left;
    for (let at = 0; at < heard.length; at++) {
      const above = row[at + 1] as number;
      left = same(word, heard[at] as number) ? diagonal : 1 + Math.min(diagonal, above, left);
      row[at + 1] = left;
      diagonal = above;
    }
  }
  return row;
}

/** A number with one wrong digit is shown whole. */
function differencesIn(pairs: readonly Pair[]): Difference[] {
  const spoilt = new Set(pairs.flatMap(({ said, heard, right }) => (right ? [] : [said?.source, heard?.source])));
  const differs = ({ said, heard }: Pair): boolean => [said, heard].some((word) => word && spoilt.has(word.source));
  const textsOf = (run: readonly Pair[], side: 'said' | 'heard'): string[] =>
    [...new Set(run.flatMap((pair) => pair[side]?.source ?? []))].map(({ text }) => text);

  const runs = [...runsOf(pairs, (last, next) => differs(last) !== differs(next))];
  return runs.flatMap((run, index) => {
    if (!differs(run[0])) return [];
    const context = textsOf(runs[index - 1] ?? [], 'said').slice(-CONTEXT_WORDS);
    return { after: context.join(' '), said: textsOf(run, 'said').join(' '), heard: textsOf(run, 'heard').join(' ') };
  });
}
