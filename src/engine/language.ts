/** Whisper and Nemotron file Bokmål under Norwegian, which `Intl` keeps apart. */
const SAME_LANGUAGE: Readonly<Record<string, string>> = { nb: 'no' };

/** Whether a tag leaves the language to the model. */
export const asksForDetection = (tag: string): boolean => /^(|auto|multi|und)$/i.test(tag);

function parse(tag: string): { language: string; script?: string; region?: string } | undefined {
  try {
    // This also replaces old codes, such as Whisper's `jw` and `tl`.
    const { language, script, region } = new Intl.Locale(tag.replaceAll('_', '-')).maximize();
    return { language: SAME_LANGUAGE[language] ?? language, script, region };
  } catch {
    return undefined;
  }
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
