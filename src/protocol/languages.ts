// Language tags, as requests, configs and models write them. `Intl.Locale` says which mean the same.
import { z } from 'zod';

/** Deepgram's name for a mixture of languages. */
export const MULTI = 'multi';

const TAG = /^[a-z]{2,8}([_-][a-z\d]{1,8}){0,4}$/i;
const EXPECTED = 'must be a code such as en or en-US';
/** Whisper and Nemotron file Bokmål under Norwegian, which `Intl` keeps apart. */
const SAME_LANGUAGE: Readonly<Record<string, string>> = { nb: 'no' };

/** Each job asks about all its model's languages, and `Intl.Locale` is slow. Codes of up to three letters are few. */
const baseLanguages = new Map<string, string>();

export const isMulti = (tag: string): boolean => /^(multi|auto|und)$/i.test(tag);

export function localeOf(tag: string): Intl.Locale | undefined {
  try {
    return new Intl.Locale(tag.replaceAll('_', '-'));
  } catch {
    return undefined;
  }
}

/** `en_us` is `en-US`, `iw` is `he`, and `auto` is `multi`. What `Intl` cannot read stays as it is. */
export const canonicalTag = (tag: string): string => (isMulti(tag) ? MULTI : (localeOf(tag)?.baseName ?? tag));

/** The language with no script or region, by the one code that all its names share. */
export function baseLanguage(tag: string): string {
  const [code = ''] = tag.toLowerCase().split(/[_-]/);
  const known = baseLanguages.get(code);
  if (known) return known;
  const canonical = localeOf(code)?.language ?? code;
  const language = SAME_LANGUAGE[canonical] ?? canonical;
  if (/^[a-z]{2,3}$/.test(code)) baseLanguages.set(code, language);
  return language;
}

/** `pt-PT` and `pt-BR` are the same language. */
export const sameLanguage = (one: string, other: string): boolean => baseLanguage(one) === baseLanguage(other);

/** Whether the code has a meaning, as `english` and `en-` have not. */
export const isLanguage = (tag: string): boolean => isMulti(tag) || /^[a-z]{2,3}$/.test(localeOf(tag)?.language ?? '');

export const languageTag = z
  .string()
  .trim()
  .regex(TAG, { error: ({ input }) => (/[,; ]/.test(`${input}`) ? `${EXPECTED}: give each one by itself` : EXPECTED) })
  .overwrite(canonicalTag);

/** Whether a tag leaves the language to the model. */
export const asksForDetection = (tag: string): boolean => tag === '' || isMulti(tag);

/** Gives a function that finds the known tag nearest to any other: the same language, then script, then region. */
export function languageMatcher(known: readonly string[]): (tag: string) => string | undefined {
  const locales = known.map((tag) => ({ tag, language: baseLanguage(tag), full: localeOf(tag)?.maximize() }));
  return (tag) => {
    if (known.includes(tag)) return tag;
    const [language, wanted] = [baseLanguage(tag), localeOf(tag)?.maximize()];
    if (!wanted) return undefined;
    const alike = locales.filter((each) => each.full && each.language === language);
    const sameScript = alike.filter(({ full }) => full?.script === wanted.script);
    return (sameScript.find(({ full }) => full?.region === wanted.region) ?? sameScript[0] ?? alike[0])?.tag;
  };
}
