/** Deepgram's name for a mixture of languages. */
const MULTI = 'multi';
const LANGUAGE_TAG = /^[\w-]{1,35}$/;

const normalTag = (language: string): string => language.toLowerCase().replaceAll('_', '-');
const primary = (tag: string): string | undefined => normalTag(tag).split('-')[0];

export const isMulti = (language: string): boolean => normalTag(language) === MULTI;

/** `en` covers `en-US`. */
export function covers(tag: string, wanted: string): boolean {
  return `${normalTag(wanted)}-`.startsWith(`${normalTag(tag)}-`);
}

/** `pt-PT` and `pt-BR` are the same language. */
export function sameLanguage(one: string, other: string): boolean {
  return primary(one) === primary(other);
}

/** What to tell a model. Undefined leaves it to detect the language, which it need not if its pool serves only one. */
export function languageFor(asked: string | undefined, served: readonly string[] | undefined): string | undefined {
  const only = served?.every((tag) => sameLanguage(tag, served[0] ?? '')) ? served[0] : undefined;
  const language = asked && !isMulti(asked) ? asked : only;
  return language && !isMulti(language) && LANGUAGE_TAG.test(language) ? language : undefined;
}
