// Brings a text to the words that are scored. Two ways to write the same speech come out alike: case, punctuation,
// signs, and digits or words for a number. Different speech never does.
//
// A number counts as a word for each digit, so that "453", "4 5 3" and "four five three" are equal, and one wrong digit
// is one error. A digit that was spelt out keeps its place in its number, so "twenty three" is not "two three".
// Digits that were not spoken one by one share a word, or "two million" would earn seven right words.

import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import type { Digits } from '../../text/english/read-number.js';
import { englishNumberAt, spellEnglishSigns, usualEnglish } from './english.js';

export interface ScoredWord {
  readonly key: string;
  /** For a digit of a number that was spelt out: 1 for units, 2 for tens, and so on. */
  readonly place?: number;
  /** It is counted as one word with the digit before it. */
  readonly shared: boolean;
  /** What to show for it. The digits of one number share theirs. */
  readonly source: { readonly text: string };
}

/** What is particular to one language. */
interface Rules {
  /** The words of a text that is in lower case. */
  split(text: string): string[];
  /** A number that is spelt out from `at` on, in digits such as `453` or `21st`. */
  numberAt(words: readonly string[], at: number): Digits | undefined;
}

/** These scripts put no spaces between words, so each character is scored. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]\p{M}*/gu;
const WORD = /\d+(?:(?:st|nd|rd|th|s)(?!\p{L}))?|[\p{L}\p{M}]+(?:'\p{L}+)*|[\p{N}\p{Sc}+]/gu;
const MARK = /\[[^[\]\n]{1,80}\]|<[^<>\n]{1,80}>/g;
/** The spelling of every number below this is known in other languages than English, and of round thousands. */
const SPELT_BELOW = 10_000;

const require = createRequire(import.meta.url);
const knownRules = new Map<string, Rules>();

const wordsIn = (text: string): string[] => text.replace(UNSPACED, ' $& ').match(WORD) ?? [];

const ENGLISH: Rules = { split: (text) => usualEnglish(wordsIn(spellEnglishSigns(text))), numberAt: englishNumberAt };

/** Drops a transcriber's notes, such as `[noise]`. One that the transcript has too, such as a mask, stays. */
export const withoutMarks = (said: string, heard: string): string =>
  said.replace(MARK, (mark) => (heard.includes(mark) ? mark : ' '));

export function scoredWords(text: string, language: string): ScoredWord[] {
  const rules = knownRules.get(language) ?? rulesFor(new Intl.Locale(language).maximize());
  knownRules.set(language, rules);
  const words = rules.split(folded(text, language));
  const scored: ScoredWord[] = [];
  for (let at = 0; at < words.length; ) {
    const spelt = rules.numberAt(words, at);
    const end = spelt?.end ?? at + 1;
    const source = { text: words.slice(at, end).join(' ') };
    // The ending of "21st" goes with the last digit.
    const keys = (spelt?.digits ?? source.text).match(/\d\D*|\D+/g) ?? [];
    const counted = spelt ? end - at : source.text.replace(/(?<!0)0+$/, '0').length;
    for (const [index, key] of keys.entries()) {
      scored.push({ key, place: spelt && keys.length - index, shared: index >= counted, source });
    }
    at = end;
  }
  return scored;
}

/** By way of capitals, so that "ß" equals "SS". */
const folded = (text: string, language: string): string =>
  text
    .replace(/[’‘ʼ`´]/g, "'")
    .normalize('NFKC')
    .replace(/\p{Cf}/gu, '')
    .toLocaleUpperCase(language)
    .toLocaleLowerCase(language);

function rulesFor({ language, region, baseName }: Intl.Locale): Rules {
  if (language === 'en') return ENGLISH;
  // An apostrophe parts two words, as in "l'eau".
  const plainWords = (text: string): string[] => wordsIn(folded(text, language).replaceAll("'", ' '));
  const spell = spellerOf(language === 'no' ? 'nb' : language, region);

  const numbers = new Map<string, string>();
  let longest = 0;
  for (let value = 0; spell && value <= 1e6; value += value < SPELT_BELOW ? 1 : 1000) {
    const words = plainWords(spell(value));
    numbers.set(words.join(' '), String(value));
    longest = Math.max(longest, words.length);
  }

  const parts = (value: number, options?: Intl.NumberFormatOptions): Record<string, string> =>
    Object.fromEntries(
      new Intl.NumberFormat(baseName, options).formatToParts(value).map(({ type, value }) => [type, value]),
    );
  const percent = plainWords(parts(5, { style: 'unit', unit: 'percent', unitDisplay: 'long' }).unit ?? '').join(' ');
  // After a number, "pour cent" is the one word "pourcent", and holds no hundred.
  const percentages = new RegExp(`(\\S+) ${percent}(?!\\S)`, 'g');
  const asOneWord = (said: string, before: string): string =>
    /^\d/.test(before) || numbers.has(before) ? `${before} ${percent.replaceAll(' ', '')}` : said;
  const decimalSign = new RegExp(`(?<=\\d)[${parts(0.5).decimal}](?=\\d)`, 'g');
  const decimalWord = (spell && plainWords(spell(0.5)).slice(1, -1).join(' ')) || 'point';

  return {
    split(text): string[] {
      const spoken = text
        .replace(decimalSign, ` ${decimalWord} `)
        .replace(/(?<!\S)[-−](?=\d)/g, ` ${(spell && plainWords(spell(-1))[0]) || 'minus'} `)
        .replaceAll('%', ` ${percent} `);
      return plainWords(spoken).join(' ').replace(percentages, asOneWord).match(/\S+/g) ?? [];
    },
    numberAt(words, at): Digits | undefined {
      for (let end = Math.min(words.length, at + longest); end > at; end--) {
        const digits = numbers.get(words.slice(at, end).join(' '));
        if (digits) return { digits, end };
      }
      return undefined;
    },
  };
}

/** n2words has a module for each locale, such as `pt-PT`. */
function spellerOf(language: string, region: string | undefined): ((value: number) => string) | undefined {
  const locales = readdirSync(dirname(require.resolve('n2words/en-US')))
    .filter((file) => file.startsWith(`${language}-`) && file.endsWith('.js'))
    .map((file) => file.slice(0, -'.js'.length));
  const locale = locales.find((each) => each.endsWith(`-${region}`)) ?? locales[0];
  return locale && require(`n2words/${locale}`).toCardinal;
}
