import { baseLanguage, isMulti, localeOf } from '../protocol/languages.js';

/** Whether a tag leaves the language to the model. */
export const asksForDetection = (tag: string): boolean => tag === '' || isMulti(tag);

function parse(tag: string): { language: string; script?: string; region?: string } | undefined {
  const locale = localeOf(tag)?.maximize();
  return locale && { language: baseLanguage(tag), script: locale.script, region: locale.region };
}

/** Gives a function that finds the known tag nearest to any other: the same language, then script, then region. */
export function languageMatcher(known: readonly string[]): (tag: string) => string | undefined {
  const locales = known.map((tag) => ({ tag, ...parse(tag) }));
  return (tag) => {
    if (known.includes(tag)) return tag;
    const wanted = parse(tag);
    if (!wanted) return undefined;
    const sameLanguage = locales.filter(({ language }) => language === wanted.language);
    const sameScript = sameLanguage.filter(({ script }) => script === wanted.script);
    return (sameScript.find(({ region }) => region === wanted.region) ?? sameScript[0] ?? sameLanguage[0])?.tag;
  };
}
