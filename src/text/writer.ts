// Every text option but redaction, in the order in which they apply. It remembers nothing between calls.
import { dictate, mayBeCommand } from './english/dictation.js';
import { mayGoOn, numerals, smartFormat } from './english/format.js';
import { maskProfanity } from './english/profanity.js';
import { Replacements } from './replace.js';
import type { TextSettings } from './settings.js';
import { KeyTerms } from './terms/key-terms.js';
import { type Token, withText } from './tokens.js';

interface Step {
  apply(tokens: readonly Token[]): Token[];
  /** Whether the words that come next could change what it makes of these. */
  mayGoOn(tokens: readonly Token[]): boolean;
}

/** As Deepgram writes with `punctuate=false`: no marks around a word, and no capitals but in masks and key terms. */
const withoutPunctuation = (tokens: readonly Token[]): Token[] =>
  tokens.flatMap((token) => {
    const bare = token.fixed ? token.text.replace(/\p{Term}+$/u, '') : token.core.toLowerCase();
    return bare ? [withText(token, bare)] : [];
  });

export class Writer {
  readonly #steps: Step[] = [];

  constructor(settings: TextSettings) {
    const { forcedReplace, terms, english, region, format, punctuate, dictation, replace, profanityFilter } = settings;
    const steps = this.#steps;
    if (forcedReplace.length > 0) steps.push(new Replacements(forcedReplace));
    // Masked words match no term and no replacement, so neither can bring one back.
    if (profanityFilter) steps.push({ apply: maskProfanity, mayGoOn: () => false });
    if (terms.length > 0) steps.push(new KeyTerms(terms, english));
    if (format) steps.push({ apply: format === 'smart' ? (tokens) => smartFormat(tokens, region) : numerals, mayGoOn });
    if (!punctuate) steps.push({ apply: withoutPunctuation, mayGoOn: () => false });
    if (dictation) steps.push({ apply: dictate, mayGoOn: (tokens) => mayBeCommand(tokens.at(-1)) });
    if (replace.length > 0) steps.push(new Replacements(replace));
  }

  get idle(): boolean {
    return this.#steps.length === 0;
  }

  write(spoken: readonly Token[]): readonly Token[] {
    return this.#steps.reduce((tokens, step) => step.apply(tokens), spoken);
  }

  mayGoOn(spoken: readonly Token[]): boolean {
    return spoken.length > 0 && this.#steps.some((step) => step.mayGoOn(spoken));
  }
}
