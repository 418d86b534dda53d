// `replace`: whole words, compared as text and never as a pattern.
import { spaceBefore } from '../protocol/common.js';
import { endsSentence, partsOf, rewrite, singleSpaced, type Token } from './tokens.js';

interface Replacement {
  readonly find: string;
  /** It has a stop inside it, so it may span sentences. */
  readonly hasStop: boolean;
  readonly text: string;
}

const coreOf = (text: string): string => partsOf(text).core.replaceAll('’', "'");

export class Replacements {
  /** By what they find, in lower case. */
  readonly #byKey = new Map<string, Replacement[]>();
  /** Every beginning of those, since a script without spaces may part its words anywhere. */
  readonly #beginnings = new Set<string>();

  /** Each rule is `find:replacement`, or `find` alone to delete it. */
  constructor(rules: readonly string[]) {
    for (const rule of rules) {
      const [given = '', ...rest] = rule.normalize().split(':');
      const find = singleSpaced(given).split(' ').map(coreOf).join(' ');
      const key = find.toLowerCase();
      const hasStop = /[.?!] /.test(singleSpaced(given));
      this.#byKey.set(key, [...(this.#byKey.get(key) ?? []), { find, hasStop, text: singleSpaced(rest.join(':')) }]);
      for (let length = 1; length < key.length; length++) this.#beginnings.add(key.slice(0, length));
    }
  }

  /** The longest match wins, and what it writes is not looked at again. */
  apply(tokens: readonly Token[]): Token[] {
    return rewrite(tokens, (_, at) => {
      for (const [end, said] of this.#phrases(tokens, at).reverse()) {
        const key = said.toLowerCase();
        const oneSentence = !tokens.slice(at, end - 1).some(endsSentence);
        const rules = this.#byKey.get(key)?.filter(({ hasStop }) => oneSentence || hasStop);
        // A rule in lower case matches any case.
        const rule = rules?.find(({ find }) => find === key || find === said);
        if (rule) return { end, text: rule.text };
      }
      return undefined;
    });
  }

  /** Whether the last words could be the first of a phrase to find. */
  mayGoOn(tokens: readonly Token[]): boolean {
    return tokens.some((_, at) => {
      const [end, said = ''] = this.#phrases(tokens, at).at(-1) ?? [];
      const key = said.toLowerCase();
      return end === tokens.length && this.#beginnings.has(tokens.at(-1)?.joined ? key : `${key} `);
    });
  }

  /** Each longer phrase from `at`, with its end, for as long as one of the rules may begin so. */
  #phrases(tokens: readonly Token[], at: number): [number, string][] {
    const phrases: [number, string][] = [];
    let said = '';
    for (let end = at; end < tokens.length && (end === at || this.#beginnings.has(said.toLowerCase())); end++) {
      const token = tokens[end] as Token;
      if (token.core === '') break;
      said += (end === at ? '' : spaceBefore(token)) + token.core.replaceAll('’', "'").normalize();
      phrases.push([end + 1, said]);
    }
    return phrases;
  }
}
