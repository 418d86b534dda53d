// `keyterm` and `keywords`: words that sound like a term become that term.
import { MAX_PHRASE_CHARS } from '../../protocol/text-options.js';
import { isCommon, isOrdinary } from '../english/word-frequency.js';
import { endsSentence, type Match, rewrite, setOf, type Token } from '../tokens.js';
import { likeness, type Pronunciation, pronunciationOf, saidTogether } from './pronunciation.js';

interface Term {
  readonly text: string;
  readonly sound: Pronunciation;
  readonly words: number;
}

interface Heard {
  readonly token: Token;
  readonly sound: Pronunciation;
  readonly common: boolean;
  readonly ordinary: boolean;
}

interface Candidate extends Match {
  readonly at: number;
  readonly score: number;
}

/** A model that does not know a word spells it as several: "Cooper Nettie's". */
const EXTRA_WORDS = 3;
const MAX_CACHED_SOUNDS = 512;
const SMALL_WORDS = setOf('a an the to of in on at is it as or and for i we he me my you');
/** Alone, these are far more often themselves than the "IT", "US" or "Will" that they spell. */
const GRAMMAR_WORDS = new Set([...SMALL_WORDS, ...setOf('us who will may can so am are be do no not all one')]);
const POSSESSIVE = /['’]s$/;

/**
 * The likeness that words need to become a term. A word that no dictionary has is probably a miss already, whereas
 * ordinary words are probably what was said. A short term has many neighbours, so it needs more.
 */
const NEEDED = { unknown: 0.7, unknownBesideCommon: 0.76, ordinaryPhrase: 0.88, ordinaryWord: 0.93, common: 1 };
const SHORT_TERM_LETTERS = 6;
const NEEDED_PER_MISSING_LETTER = 0.08;

export class KeyTerms {
  readonly #terms: Term[];
  readonly #byLetters: ReadonlyMap<string, Term>;
  readonly #longest: number;
  readonly #english: boolean;
  /** Interims repeat the words that the final then brings. */
  readonly #sounds = new Map<string, Pronunciation>();

  /** With no dictionary for the language, every word is taken for an ordinary one. */
  constructor(terms: readonly string[], english: boolean) {
    this.#terms = terms.map((text) => {
      const words = text.split(/[ -]/);
      return { text, sound: words.map(pronunciationOf).reduce(saidTogether), words: words.length };
    });
    this.#byLetters = new Map(this.#terms.toReversed().map((term) => [term.sound.letters, term]));
    this.#longest = Math.max(...this.#terms.map(({ sound }) => sound.letters.length));
    this.#english = english;
  }

  /** Where matches overlap, the closest wins, so that a term does not swallow the word beside it. */
  apply(tokens: readonly Token[]): Token[] {
    const words = tokens.map((token): Heard => {
      const { key } = token;
      return {
        token,
        sound: this.#pronunciationOf(key),
        common: isCommon(key),
        ordinary: key.split('-').every(isOrdinary),
      };
    });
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
      tail = tail ? saidTogether(this.#pronunciationOf(key), tail) : this.#pronunciationOf(key);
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
    let before: Pronunciation | undefined;
    for (let end = at + 1; end <= words.length; end++) {
      const { token, sound: last } = words[end - 1] as Heard;
      if (token.fixed || token.key.length > MAX_PHRASE_CHARS || last.letters === '') break;
      const heard = words.slice(at, end);
      for (const suffix of POSSESSIVE.test(token.key) ? [token.core.slice(-2), ''] : ['']) {
        const stem = suffix ? this.#pronunciationOf(token.key.slice(0, -2)) : last;
        const sound = before ? saidTogether(before, stem) : stem;
        const best = this.#closest(sound, heard);
        if (best) candidates.push({ at, end, text: best.term.text + suffix, fixed: true, score: best.score });
        if (!suffix) before = sound;
      }
      if (endsSentence(token) || (before?.letters.length ?? 0) > this.#longest) break;
    }
    return candidates;
  }

  #closest(sound: Pronunciation, heard: readonly Heard[]): { term: Term; score: number } | undefined {
    if (this.#english && heard.length === 1 && GRAMMAR_WORDS.has(sound.letters) && heard[0]?.common) return undefined;
    const same = this.#byLetters.get(sound.letters);
    if (same && !isEverydayPhrase(heard, same)) return { term: same, score: 2 };
    const least = NEEDED[this.#english ? familiarityOf(heard) : 'ordinaryPhrase'];
    // "To" must not become "Tu", however alike they sound.
    const shortest = least === NEEDED.common ? 4 : 3;
    let best: { term: Term; score: number } | undefined;
    for (const term of this.#terms) {
      const { length } = term.sound.spelling;
      if (heard.length > term.words + EXTRA_WORDS || length < shortest) continue;
      const needed = Math.min(1, least + Math.max(0, SHORT_TERM_LETTERS - length) * NEEDED_PER_MISSING_LETTER);
      const score = likeness(sound, term.sound, needed);
      if (score < needed || score <= (best?.score ?? 0)) continue;
      if (!differsInMeaning(sound, term.sound) && !isEverydayPhrase(heard, term)) best = { term, score };
    }
    return best;
  }

  #pronunciationOf(key: string): Pronunciation {
    let sound = this.#sounds.get(key);
    if (!sound) {
      if (this.#sounds.size >= MAX_CACHED_SOUNDS) this.#sounds.clear();
      sound = pronunciationOf(key.slice(0, MAX_PHRASE_CHARS));
      this.#sounds.set(key, sound);
    }
    return sound;
  }
}

/** "Enter a" stays as it is, though it spells "Entera". */
const isEverydayPhrase = (heard: readonly Heard[], { words }: Term): boolean =>
  heard.length > words && heard.every(({ common }) => common) && heard.some(({ token }) => SMALL_WORDS.has(token.key));

function familiarityOf(heard: readonly Heard[]): keyof typeof NEEDED {
  if (heard.every(({ common }) => common)) return 'common';
  if (heard.every(({ ordinary }) => ordinary)) return heard.length === 1 ? 'ordinaryWord' : 'ordinaryPhrase';
  // "The Linux" is an article and a name more often than it is "Telnyx".
  if (heard[0]?.token.key === 'the') return 'ordinaryPhrase';
  return heard[0]?.common || heard.at(-1)?.common ? 'unknownBesideCommon' : 'unknown';
}

/** "Widgets" is not a mishearing of "Widget", nor "B12" of "B6". */
function differsInMeaning(heard: Pronunciation, term: Pronunciation): boolean {
  const inflected =
    heard.letters.startsWith(term.letters) && /^(e?s|e?d|ing)$/.test(heard.letters.slice(term.letters.length));
  return inflected || heard.letters.replace(/\D/g, '') !== term.letters.replace(/\D/g, '');
}
