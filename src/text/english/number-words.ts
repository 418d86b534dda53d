// English words for numbers.
import { setOf } from '../tokens.js';

const UNITS = 'zero one two three four five six seven eight nine'.split(' ');
const TEENS = 'ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen'.split(' ');
const TENS = 'twenty thirty forty fifty sixty seventy eighty ninety'.split(' ');
const SCALES = { hundred: 100, thousand: 1e3, million: 1e6, billion: 1e9, trillion: 1e12 };
const IRREGULAR_ORDINALS: Readonly<Record<string, string>> = {
  one: 'first',
  two: 'second',
  three: 'third',
  five: 'fifth',
  eight: 'eighth',
  nine: 'ninth',
  twelve: 'twelfth',
};

interface NumberWord {
  readonly value: number;
  readonly ordinal: boolean;
}

const ordinalOf = (cardinal: string): string =>
  cardinal.replace(/[a-z]+$/, (last) => IRREGULAR_ORDINALS[last] ?? `${last.replace(/y$/, 'ie')}th`);

const CARDINALS: [string, number][] = [
  ...[...UNITS, ...TEENS].map((word, value): [string, number] => [word, value]),
  ...TENS.flatMap((tens, index) =>
    UNITS.map((unit, value): [string, number] => [value === 0 ? tens : `${tens}-${unit}`, 20 + 10 * index + value]),
  ),
  ...Object.entries(SCALES),
];

/** Each cardinal and ordinal that is one word, "twenty-one" and "hundredth" among them. */
export const NUMBER_WORDS: ReadonlyMap<string, NumberWord> = new Map(
  CARDINALS.flatMap(([word, value]): [string, NumberWord][] => [
    [word, { value, ordinal: false }],
    [ordinalOf(word), { value, ordinal: true }],
  ]),
);

/** 0 for any other word. */
export const valueOfWord = (key = ''): number => NUMBER_WORDS.get(key)?.value ?? 0;

/** Words that mean zero only among other digits. */
export const ZEROS = setOf('oh o nought');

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
