// Which languages a pool serves, and which of them a model is told.
import { baseLanguage, isLanguage, isMulti, sameLanguage } from '../protocol/languages.js';

/** Undefined serves every language. */
type Served = readonly string[] | undefined;

const subtagsOf = (tag: string): string => `${tag.toLowerCase().replace(/^[a-z]+/, baseLanguage)}-`;

/** `en` covers `en-US`. */
export const covers = (tag: string, wanted: string): boolean => subtagsOf(wanted).startsWith(subtagsOf(tag));

export const serves = (served: Served, language: string): boolean =>
  served?.some((tag) => sameLanguage(tag, language)) ?? true;

/** What to tell a model. Undefined leaves it to detect the language, which it need not if its pool serves only one. */
export function languageFor(asked: string | undefined, served: Served): string | undefined {
  const only = served?.every((tag) => sameLanguage(tag, served[0] ?? '')) ? served[0] : undefined;
  const language = asked && !isMulti(asked) ? asked : only;
  return language && !isMulti(language) && isLanguage(language) ? language : undefined;
}
