// Tells a language from text, for a model that writes many languages and names none. The answer is only reported and
// used for formatting. It is never given to the model, so a wrong one cannot change the words that follow.
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import type { eld } from 'eld/extrasmall';
import { baseLanguage } from '../protocol/languages.js';

/** The best language must lead the next by this, in the library's scores from 0 to 1, and by more in a short text. */
const LEAD = 0.05;
const LEAD_TIMES_LETTERS = 1.5;
const LEAST_LETTERS = 10;
/** A known language gives way only to a text of this many letters, since names and loan words fill a shorter one. */
const LETTERS_TO_CHANGE = 25;
const KEPT_CHARACTERS = 200;

/** Loaded at its first use, since it takes 30 MB and most requests have a language. */
let library: typeof eld | undefined;

const lettersIn = (text: string): number => text.match(/\p{L}/gu)?.length ?? 0;

/** Undefined when the text is too short or too doubtful to tell. Without `among`, it may be any of 60 languages. */
export function languageOfText(text: string, among?: readonly string[]): string | undefined {
  const letters = lettersIn(text);
  if (letters < LEAST_LETTERS) return undefined;
  library ??= createRequire(import.meta.url)(fileURLToPath(import.meta.resolve('eld/extrasmall'))).eld as typeof eld;
  library.setLanguageSubset(among?.map(baseLanguage) ?? false);
  const result = library.detect(text);
  const [best = 0, next = 0] = Object.values(result.getScores());
  const sure = result.isReliable() && best - next >= Math.max(LEAD, LEAD_TIMES_LETTERS / letters);
  // If the library knows none of the languages in a subset, it ignores the subset.
  return sure && (among?.some((tag) => baseLanguage(tag) === result.language) ?? true) ? result.language : undefined;
}

/** Follows one channel's language from final to final. Short ones are judged together, and meanwhile keep the last. */
export class TextLanguage {
  readonly #among: readonly string[];
  #undecided = '';
  #language: string | undefined;

  constructor(among: readonly string[]) {
    this.#among = among;
  }

  after(text: string): string | undefined {
    this.#undecided = `${this.#undecided.slice(-KEPT_CHARACTERS)} ${text}`;
    for (const evidence of [text, this.#undecided]) {
      const found = languageOfText(evidence, this.#among);
      if (!found || (this.#language && found !== this.#language && lettersIn(evidence) < LETTERS_TO_CHANGE)) continue;
      this.#language = found;
      this.#undecided = '';
      break;
    }
    return this.#language;
  }
}
