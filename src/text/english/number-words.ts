// English words for numbers.
import { toCardinal, toOrdinal } from 'n2words/en-US';
import { setOf } from '../tokens.js';

const SCALES = [100, 1e3, 1e6, 1e9, 1e12];

/** Each cardinal and ordinal that is one word, "twenty-one" and "hundredth" among them. */
export const NUMBER_WORDS: ReadonlyMap<string, { readonly value: number; readonly ordinal: boolean }> = new Map(
  [...Array(100).keys(), ...SCALES].flatMap((value) => {
    const spellings = [toCardinal(value), value === 0 ? 'zeroth' : toOrdinal(value)];
    return spellings.map((spelt, index) => [spelt.replace(/^one /, ''), { value, ordinal: index === 1 }] as const);
  }),
);

/** 0 for any other word. */
export const valueOfWord = (key = ''): number => NUMBER_WORDS.get(key)?.value ?? 0;

/** Words that mean zero only among other digits. */
export const ZEROS = setOf('oh o nought');

/** The digit that a word stands for, however it is written. */
export function digitOf(key: string): string | undefined {
  const word = NUMBER_WORDS.get(key);
  if (word && !word.ordinal && word.value < 10) return String(word.value);
  return ZEROS.has(key) ? '0' : /^\d$/.exec(key)?.[0];
}

export const REPEATS: ReadonlyMap<string, number> = new Map([
  ['double', 2],
  ['triple', 3],
  ['treble', 3],
  ['quadruple', 4],
]);

export const MONTHS = setOf('january february march april may june july august september october november december');

export function withOrdinalSuffix(value: number): string {
  const teen = value % 100 >= 11 && value % 100 <= 13;
  return `${value}${(teen ? undefined : ['th', 'st', 'nd', 'rd'][value % 10]) ?? 'th'}`;
}
