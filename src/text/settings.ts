// What the text stage does for one request, from the options that its client gave and those that its tenant must have.
import { BelayError } from '../protocol/errors.js';
import { localeOf } from '../protocol/languages.js';
import {
  type ForcedOptions,
  REDACT_CLASSES,
  type RedactClass,
  redactNames,
  type TextOptions,
} from '../protocol/text-options.js';
import { singleSpaced } from './tokens.js';

export interface TextSettings {
  readonly english: boolean;
  /** The country that the language's tag names, and otherwise `US`. */
  readonly region: string;
  readonly punctuate: boolean;
  readonly format: 'smart' | 'numerals' | null;
  readonly noDelay: boolean;
  readonly dictation: boolean;
  readonly profanityFilter: boolean;
  readonly terms: readonly string[];
  readonly replace: readonly string[];
  /** The tenant's, which come first so that a client's cannot take their words. */
  readonly forcedReplace: readonly string[];
  readonly redact: ReadonlySet<RedactClass>;
  /** The options that have no effect, and why. */
  readonly unapplied: { option: string; reason: string }[];
}

const FLAGS = ['smart_format', 'numerals', 'no_delay', 'dictation', 'profanity_filter'] as const;
const ENGLISH_ONLY = ['smart_format', 'numerals', 'dictation', 'profanity_filter'] as const;
const BOOST = /:(-?\d+(?:\.\d+)?)$/;

const listOf = (given: string | boolean | readonly string[] = []): string[] => [given].flat().map(String);
const isSpoken = (term: string): boolean => /[\p{L}\p{N}]/u.test(term);

const isEnglish = (language: string): boolean => /^(en|eng|english)([_-]|$)/i.test(language);

/** Text in an unknown language is taken for English, whose rules match next to nothing in any other. */
export const mayBeEnglish = (language: string | undefined): boolean =>
  language === undefined || language === 'multi' || isEnglish(language);

function classesOf(asked: TextOptions, forced: ForcedOptions): Set<RedactClass> {
  const names = redactNames([...listOf(asked.redact), ...listOf(forced.redact)]);
  return new Set(names.map((name) => REDACT_CLASSES[name as keyof typeof REDACT_CLASSES]));
}

/**
 * The language to transcribe in. Redaction knows only English words for numbers, so it refuses any other language, and
 * does not leave a model to detect one.
 */
export function redactableLanguage(
  language: string | undefined,
  asked: TextOptions,
  forced: ForcedOptions,
): string | undefined {
  if (classesOf(asked, forced).size === 0) return language;
  if (language === undefined || isEnglish(language)) return language ?? 'en';
  const whose = classesOf(asked, {}).size > 0 ? 'redact' : "this tenant's text is always redacted, and redact";
  throw new BelayError('BAD_OPTION', `${whose} knows only English numbers, so it cannot take language=${language}`);
}

export function textSettings(asked: TextOptions, forced: ForcedOptions, language: string | undefined): TextSettings {
  const english = mayBeEnglish(language);
  const unapplied: TextSettings['unapplied'] = [];
  for (const option of FLAGS) {
    const overruled = asked[option] !== undefined && asked[option] !== (forced[option] ?? asked[option]);
    if (overruled) unapplied.push({ option, reason: `it is always ${forced[option]} for this tenant` });
  }
  const wanted = (option: (typeof FLAGS)[number]): boolean => forced[option] ?? asked[option] ?? false;
  for (const option of english ? [] : ENGLISH_ONLY.filter(wanted)) {
    unapplied.push({ option, reason: `it is for English, and the language is ${language}` });
  }

  const both = (option: 'keyterm' | 'keywords'): string[] => [...listOf(forced[option]), ...listOf(asked[option])];
  const keywords = both('keywords');
  const favoured = keywords.filter((keyword) => Number(BOOST.exec(keyword)?.[1] ?? 1) > 0);
  if (favoured.length < keywords.length) {
    unapplied.push({ option: 'keywords', reason: 'those with a boost of 0 or less cannot be suppressed' });
  }
  const terms = [...both('keyterm'), ...favoured.map((term) => term.replace(BOOST, ''))];

  const format = wanted('smart_format') ? 'smart' : wanted('numerals') ? 'numerals' : null;
  const plain = asked.punctuate === false;
  const punctuate = !plain || wanted('smart_format');
  if (plain && punctuate) unapplied.push({ option: 'punctuate', reason: 'smart_format includes punctuation' });
  return {
    english,
    region: localeOf(language ?? 'en')?.region ?? 'US',
    punctuate,
    format: english ? format : null,
    noDelay: wanted('no_delay'),
    dictation: english && wanted('dictation'),
    profanityFilter: english && wanted('profanity_filter'),
    terms: [...new Set(terms.map(singleSpaced).filter(isSpoken))],
    replace: listOf(asked.replace).filter(isSpoken),
    forcedReplace: listOf(forced.replace).filter(isSpoken),
    redact: classesOf(asked, forced),
    unapplied,
  };
}
