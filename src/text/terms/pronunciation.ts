// How alike two spellings sound.
import { doubleMetaphone } from 'double-metaphone';
import { distance } from 'fastest-levenshtein';

export interface Pronunciation {
  /** Letters and digits, in lower case and without accents. */
  readonly letters: string;
  /** Those letters with one spelling for each common sound. Unlike `consonants`, it keeps the vowels. */
  readonly spelling: string;
  /** Double Metaphone's code, with voiced and unvoiced consonants as one. */
  readonly consonants: string;
  /** A bit for each kind of consonant, to rule most pairs out without comparing them. */
  readonly kinds: number;
}

const RESPELLINGS: readonly (readonly [RegExp, string])[] = [
  [/ph/g, 'f'],
  [/^x/, 'z'],
  [/x/g, 'ks'],
  [/qu/g, 'kw'],
  [/c(?=[eiy])|z/g, 's'],
  [/ck|c(?!h)|q/g, 'k'],
  [/(?<=[^aeiou]{2}|[aeiou].+[aeiou][^aeiou])e$|(?<=[^cst])h(?![aeiouy])|(?<=[gkrw])h/g, ''],
  [/e[ae]|ie|ey$|y(?![aeiou])/g, 'i'],
  [/oo|ou|ew/g, 'u'],
  [/(\p{L})\1+/gu, '$1'],
];
const UNVOICED: Readonly<Record<string, string>> = { B: 'P', J: 'X', 0: 'T' };

/** These are spoken, so "C" is not "C++", nor "net" ".NET". */
const SIGNS: Readonly<Record<string, string>> = { '+': 'plus', '#': 'sharp', '&': 'and', '.': 'dot' };

const lettersOf = (text: string): string =>
  text
    .toLowerCase()
    .replace(/(?<=.)[+#]|&|^\./g, (sign) => SIGNS[sign] as string)
    .normalize('NFD')
    .replace(/(?<=[a-z])\p{M}+|[^\p{L}\p{M}\p{N}]/gu, '');

export function pronunciationOf(word: string): Pronunciation {
  const letters = lettersOf(word);
  const spelling = RESPELLINGS.reduce((text, [pattern, sound]) => text.replace(pattern, sound), letters);
  const consonants = doubleMetaphone(letters)[0]
    .replace(/[AH]/g, '')
    .replace(/[BJ0]/g, (voiced) => UNVOICED[voiced] as string);
  let kinds = 0;
  for (let index = 0; index < consonants.length; index++) kinds |= 1 << (consonants.charCodeAt(index) - 65);
  return { letters, spelling, consonants, kinds };
}

/** A sound that ends one word and begins the next is said once. */
const merged = (first: string, second: string): string =>
  first + (first.at(-1) === second[0] ? second.slice(1) : second);

export const saidTogether = (first: Pronunciation, second: Pronunciation): Pronunciation => ({
  letters: first.letters + second.letters,
  spelling: merged(first.spelling, second.spelling),
  consonants: merged(first.consonants, second.consonants),
  kinds: first.kinds | second.kinds,
});

/** False if the two differ by three or more kinds of consonant, or much in length. */
function mayBeAlike(a: Pronunciation, b: Pronunciation): boolean {
  let differing = a.kinds ^ b.kinds;
  differing &= differing - 1;
  differing &= differing - 1;
  return differing === 0 && 3 * Math.abs(a.spelling.length - b.spelling.length) <= b.spelling.length;
}

const likenessOf = (a: string, b: string): number => 1 - distance(a, b) / Math.max(a.length, b.length, 1);

/**
 * From 0 to 1, which is for words that sound the same. It gives 0 as soon as it is sure to be under `least`. Scripts
 * that Metaphone cannot read go by their spelling.
 */
export function likeness(a: Pronunciation, b: Pronunciation, least: number): number {
  if (least >= 1) return a.spelling === b.spelling && a.consonants === b.consonants ? 1 : 0;
  if (!mayBeAlike(a, b)) return 0;
  const byConsonants = likenessOf(a.consonants, b.consonants);
  if ((byConsonants + 1) / 2 < least) return 0;
  const bySpelling = Math.max(likenessOf(a.spelling, b.spelling), likenessOf(a.letters, b.letters));
  return a.consonants || b.consonants ? (bySpelling + byConsonants) / 2 : bySpelling;
}
