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
import { dictate, mayBeCommand } from './english/dictation.js';
import { mayGoOn, numerals, smartFormat } from './english/format.js';
import { maskProfanity } from './english/profanity.js';
import { Replacements } from './replace.js';
import { KeyTerms } from './terms/key-terms.js';
import { singleSpaced, type Token, withText } from './tokens.js';

export interface Step {
  apply(tokens: readonly Token[]): Token[];
  /** Whether the words that come next could change what it makes of these. */
  mayGoOn?(tokens: readonly Token[]): boolean;
}

export interface TextSettings {
  readonly english: boolean;
  readonly punctuate: boolean;
  /** The end of a turn waits for the rest of a number that is plainly unfinished. */
  readonly awaitsNumbers: boolean;
  readonly redact: ReadonlySet<RedactClass>;
  /** The options that have no effect, and why. */
  readonly unapplied: { option: string; reason: string }[];
  /** Every text option but redaction, in the order in which they apply. No step remembers anything between calls. */
  buildSteps(): Step[];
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
  const plain = asked.punctuate === false;
  const punctuate = !plain || wanted('smart_format');
  if (plain && punctuate) unapplied.push({ option: 'punctuate', reason: 'smart_format includes punctuation' });

  const applies = (option: (typeof ENGLISH_ONLY)[number]): boolean => english && wanted(option);
  const buildSteps = (): Step[] => {
    const phrases = [...both('keyterm'), ...favoured.map((term) => term.replace(BOOST, ''))];
    const terms = [...new Set(phrases.map(singleSpaced).filter(isSpoken))];
    const region = localeOf(language ?? 'en')?.region ?? 'US';
    // The tenant's replacements come first, so that a client's cannot take their words.
    const steps = replacing(forced.replace);
    // Masked words match no term and no replacement, so neither can bring one back.
    if (applies('profanity_filter')) steps.push({ apply: maskProfanity });
    if (terms.length > 0) steps.push(new KeyTerms(terms, english));
    if (applies('smart_format')) steps.push({ apply: (tokens) => smartFormat(tokens, region), mayGoOn });
    else if (applies('numerals')) steps.push({ apply: numerals, mayGoOn });
    if (!punctuate) steps.push({ apply: withoutPunctuation });
    if (applies('dictation')) steps.push({ apply: dictate, mayGoOn: mayBeCommand });
    return [...steps, ...replacing(asked.replace)];
  };
  const awaitsNumbers = applies('smart_format') && !wanted('no_delay');
  return { english, punctuate, awaitsNumbers, redact: classesOf(asked, forced), unapplied, buildSteps };
}

function replacing(given: ForcedOptions['replace']): Step[] {
  const rules = listOf(given).filter(isSpoken);
  return rules.length > 0 ? [new Replacements(rules)] : [];
}

/** As Deepgram writes with `punctuate=false`: no marks around a word, and no capitals but in masks and key terms. */
const withoutPunctuation = (tokens: readonly Token[]): Token[] =>
  tokens.flatMap((token) => {
    const bare = token.fixed ? token.text.replace(/\p{Term}+$/u, '') : token.core.toLowerCase();
    return bare ? [withText(token, bare)] : [];
  });
