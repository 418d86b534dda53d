// `keyterm` and `keywords`. This file finds the runs of words that sound like a term, and `evidence.ts` judges each.
import { MAX_PHRASE_CHARS } from '../../protocol/text-options.js';
import { endsSentence, type Match, rewrite, setOf, type Token } from '../tokens.js';
import {
  areSure,
  type Heard,
  isMishearing,
  isSpeltAs,
  LEAST_LIKENESS,
  SMALL_WORDS,
  type Spelling,
  soundOf,
  spellingOf,
} from './evidence.js';
import { likeness, type Pronunciation, saidTogether } from './pronunciation.js';

interface Term {
  readonly text: string;
  readonly sound: Pronunciation;
  readonly words: readonly Spelling[];
}

interface Candidate extends Match {
  readonly at: number;
  readonly score: number;
}

/** A model that does not know a word spells it as several: "Cooper Nettie's". */
const EXTRA_WORDS = 3;
const MAX_CACHED_WORDS = 512;
/** "To" must not become "Tu", however alike they sound. */
const MIN_SOUNDED_LETTERS = 3;
/** Alone, these are far more often themselves than the "IT", "US" or "Will" that they spell. */
const GRAMMAR_WORDS = new Set([...SMALL_WORDS, ...setOf('us who will may can so am are be do no not all one')]);
const POSSESSIVE = /['’]s$/;

export class KeyTerms {
  readonly #terms: Term[];
  readonly #byLetters: ReadonlyMap<string, Term>;
  readonly #longest: number;
  readonly #english: boolean;
  /** Interims repeat the words that the final then brings. */
  readonly #spellings = new Map<string, Spelling>();

  constructor(terms: readonly string[], english: boolean) {
    this.#english = english;
    this.#terms = terms.map((text) => {
      const keys = text.toLowerCase().replaceAll('’', "'").split(/[ -]/);
      const words = keys.map((key) => spellingOf(key.replace(/\p{Term}+$/u, ''), english));
      return { text, sound: soundOf(words), words };
    });
    this.#byLetters = new Map(this.#terms.toReversed().map((term) => [term.sound.letters, term]));
    this.#longest = Math.max(...this.#terms.map(({ sound }) => sound.letters.length));
  }

  /** Where matches overlap, the closest wins, so that a term does not swallow the word beside it. */
  apply(tokens: readonly Token[]): Token[] {
    const words = tokens.map((token): Heard => ({ token, ...this.#spellingOf(token.key) }));
    const candidates = words.flatMap((_, at) => this.#candidatesAt(words, at));
    candidates.sort((a, b) => b.score - a.score || b.text.length - a.text.length || a.end - a.at - (b.end - b.at));
    const taken = new Uint8Array(tokens.length);
    const chosen = new Map<number, Match>();
    for (const candidate of candidates) {
      if (taken.subarray(candidate.at, candidate.end).includes(1)) continue;
      taken.fill(1, candidate.at, candidate.end);
      chosen.set(candidate.at, candidate);
    }
    return rewrite(tokens, (_, at) => chosen.get(at));
  }

  /** Whether the last words could be the first part of a term. */
  mayGoOn(tokens: readonly Token[]): boolean {
    let tail: Pronunciation | undefined;
    for (const { key } of tokens.slice(-EXTRA_WORDS - 1).reverse()) {
      const { sound: word } = this.#spellingOf(key);
      tail = tail ? saidTogether(word, tail) : word;
      const { spelling, consonants } = tail;
      const begins = ({ sound }: Term): boolean =>
        (spelling.length > 1 && sound.spelling.startsWith(spelling)) ||
        (consonants.length > 2 && sound.consonants.startsWith(consonants));
      if (this.#terms.some(begins)) return true;
    }
    return false;
  }

  #candidatesAt(words: readonly Heard[], at: number): Candidate[] {
    const candidates: Candidate[] = [];
    for (let end = at + 1, letters = 0; end <= words.length && letters <= this.#longest; end++) {
      const last = words[end - 1] as Heard;
      const { token } = last;
      if (token.fixed || token.key.length > MAX_PHRASE_CHARS || last.sound.letters === '') break;
      for (const suffix of POSSESSIVE.test(token.key) ? [token.core.slice(-2), ''] : ['']) {
        const stem = suffix ? { token, ...this.#spellingOf(token.key.slice(0, -2)) } : last;
        const best = this.#closest([...words.slice(at, end - 1), stem]);
        if (best) candidates.push({ at, end, text: best.text + suffix, fixed: true, score: best.score });
      }
      if (endsSentence(token)) break;
      letters += last.sound.letters.length;
    }
    return candidates;
  }

  #closest(heard: readonly Heard[]): { text: string; score: number } | undefined {
    const { key, token } = heard[0] as Heard;
    if (this.#english && heard.length === 1 && GRAMMAR_WORDS.has(key)) return undefined;
    const sound = soundOf(heard);
    const same = this.#byLetters.get(sound.letters);
    // A term in lower case says nothing about capitals, so a sentence keeps its first.
    if (same?.text === key) return { text: token.core.slice(0, key.length), score: 2 };
    if (same && isSpeltAs(heard, same.words)) return { text: same.text, score: 2 };
    if (areSure(heard)) return undefined;
    let best: { text: string; score: number } | undefined;
    for (const { text, words, sound: ofTerm } of this.#terms) {
      if (heard.length > words.length + EXTRA_WORDS || ofTerm.spelling.length < MIN_SOUNDED_LETTERS) continue;
      const score = likeness(sound, ofTerm, LEAST_LIKENESS);
      if (score < LEAST_LIKENESS || score <= (best?.score ?? 0)) continue;
      if (isMishearing(heard, words, score, this.#english)) best = { text, score };
    }
    return best;
  }

  #spellingOf(key: string): Spelling {
    let spelling = this.#spellings.get(key);
    if (!spelling) {
      if (this.#spellings.size >= MAX_CACHED_WORDS) this.#spellings.clear();
      spelling = spellingOf(key.slice(0, MAX_PHRASE_CHARS), this.#english);
      this.#spellings.set(key, spelling);
    }
    return spelling;
  }
}
