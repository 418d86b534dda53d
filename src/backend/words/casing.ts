const LOWER_CASE = /\p{Ll}/u;
/** A cased model writes "I" and "OK" too, and ends "NASA." with a stop, so none of those proves anything. */
const SHOUTED = /(?:^| )(?!OK(?: |$))\p{Lu}{2,}(?: |$)/u;
const DOTLESS_I_LANGUAGE = /^(tr|az)(?![a-z])/i;

/** Whether a pool's model writes only capitals. Stock servers do not say, so their text has to show it. */
export class CaseEvidence {
  #seen: 'nothing' | 'capitals' | 'cased' = 'nothing';

  /** One small letter settles it for good. */
  capitalsOnly(text: string): boolean {
    if (this.#seen === 'cased') return false;
    if (LOWER_CASE.test(text)) this.#seen = 'cased';
    else if (this.#seen === 'nothing' && SHOUTED.test(text)) this.#seen = 'capitals';
    return this.#seen === 'capitals';
  }
}

export function lowerCase(text: string, language: string | undefined): string {
  return language && DOTLESS_I_LANGUAGE.test(language) ? text.toLocaleLowerCase('tr') : text.toLowerCase();
}
