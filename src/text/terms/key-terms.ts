// `keyterm` and `keywords`. `KeyTerms` finds the runs of words that sound like a term. The functions after it judge
// whether such a run is that term misheard, or something else that was really said. A word that the model was sure of
// stands, if a dictionary has it. A doubted or unknown word must still be close to the term.
import { MAX_PHRASE_CHARS } from '../../protocol/text-options.js';
import { isCommon, isName, isWord } from '../english/dictionary.js';
import { endsSentence, keysOf, type Match, rewrite, setOf, type Token } from '../tokens.js';
import { likeness, type Pronunciation, pronunciationOf, saidTogether } from './pronunciation.js';

/** One word of a term, or of the model's text. */
interface Spelling {
  readonly key: string;
  readonly sound: Pronunciation;
  /** The dictionary has it. */
  readonly known: boolean;
}

interface Heard extends Spelling {
  readonly token: Token;
}

interface Term {
  readonly text: string;
  readonly sound: Pronunciation;
  readonly words: readonly Spelling[];
}

interface Candidate extends Match {
  readonly at: number;
  readonly score: number;
}

const SMALL_WORDS = setOf('a an the to of in on at is it as or and for i we he me my you');
/** Prefixes that turn a word into another, often its opposite. The dictionary lacks many words that have one. */
const PREFIX = /^(hyper|hypo|inter|intra|extra|micro|macro|anti|non|pre|post|dis|mis|un|in|es|ex|de|re)(?=.{6})/;

/** The confidence from which the model counts as sure. A name has several spellings, so it takes more to be sure of one. */
const SURE = { word: 0.6, phrase: 0.8, name: 0.9, unknown: 0.95 };
/** How alike an unsure dictionary word and a term must sound for the term to replace it, where 1 is the same sound. */
const NEEDED = { phrase: 0.84, word: 0.9 };
/**
 * The likeness that other words need. Models mistake the vowels of a word that they do not know, whereas names that
 * are really different, such as "clonidine" and "Klonopin", mostly differ in a consonant.
 */
const NEEDED_OF_UNKNOWN = { sameConsonants: 0.75, otherConsonants: 0.88 };
const LEAST_LIKENESS = NEEDED_OF_UNKNOWN.sameConsonants;
/** A short term has many neighbours, so it needs more. */
const SHORT_TERM_LETTERS = 6;
const NEEDED_PER_MISSING_LETTER = 0.06;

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
    const chosen: (Match | undefined)[] = Array(tokens.length);
    for (const candidate of candidates) {
      const { at, end } = candidate;
      if (!chosen.slice(at, end).some(Boolean)) chosen.fill(candidate, at, end);
    }
    return rewrite(tokens, (_, at) => chosen[at]);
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
    // Most words are real ones that the model was sure of, and need not be compared with any term.
    if (heard.every(isSureWord)) return undefined;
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

function spellingOf(key: string, english: boolean): Spelling {
  return { key, sound: pronunciationOf(key), known: english && isWord(key) };
}

const soundOf = (words: readonly Spelling[]): Pronunciation => words.map(({ sound }) => sound).reduce(saidTogether);

/** The term as it is spelt, but for capitals, accents and spaces. */
function isSpeltAs(heard: readonly Heard[], term: readonly Spelling[]): boolean {
  if (keysOf(heard) === keysOf(term)) return true;
  // "Not able" is not "notable", nor "she'll" "Shell".
  const bothAreWords = [...heard, ...term].every(({ known }) => known) && heard.every(({ key }) => isCommon(key));
  const contracted = heard.some(({ key, known }) => known && /'(?!s$)/.test(key));
  return !(bothAreWords && heard.length > term.length) && !contracted && !isEverydayPhrase(heard, term);
}

const isSureWord = ({ known, token }: Heard): boolean => known && token.confidence >= SURE.name;

/** `score` is their likeness. */
function isMishearing(heard: readonly Heard[], term: readonly Spelling[], score: number, english: boolean): boolean {
  // Words that both have are no evidence about the rest: "acute hypotension" is not "acute hypertension".
  const odd = heard.filter(({ key }) => !term.some((word) => word.key === key));
  const missing = term.filter(({ key }) => !heard.some((word) => word.key === key));
  if (odd.length === 0 || missing.length === 0 || isEverydayPhrase(heard, term)) return false;
  const [said, meant] = [soundOf(odd), soundOf(missing)];
  const differs = [said, ...odd.map(({ sound }) => sound)].some(({ letters }) => isOtherForm(letters, meant.letters));
  const otherNumber = said.letters.replace(/\D/g, '') !== meant.letters.replace(/\D/g, '');
  if (differs || otherNumber || swallowsSureWord(odd, meant)) return false;
  const base = english ? neededInEnglish(odd, missing) : neededElsewhere(odd);
  if (base === undefined) return false;
  const missingLetters = Math.max(0, SHORT_TERM_LETTERS - soundOf(term).spelling.length);
  const needed = Math.min(1, base + missingLetters * NEEDED_PER_MISSING_LETTER);
  const noneShared = odd.length === heard.length && missing.length === term.length;
  return (noneShared ? score : likeness(said, meant, needed)) >= needed;
}

const leastConfidence = (words: readonly Heard[]): number => Math.min(...words.map(({ token }) => token.confidence));

/** A sure word beside a doubted one may become part of a term only if the term contains it as it is spelt. */
const swallowsSureWord = (odd: readonly Heard[], { spelling }: Pronunciation): boolean =>
  leastConfidence(odd) < 1 && odd.some((word) => isSureWord(word) && !spelling.includes(word.sound.spelling));

function neededInEnglish(odd: readonly Heard[], missing: readonly Spelling[]): number | undefined {
  const unknown = odd.filter(({ known }) => !known);
  if (unknown.length > 0) {
    // "The Linux" is an article and a name more often than it is "Telnyx".
    if (odd[0]?.key === 'the') return NEEDED.word;
    // A model that gives no confidence reports exactly 1, which says nothing of a word that it may have made up.
    const confidence = leastConfidence(unknown);
    if (confidence >= SURE.unknown && confidence < 1) return 1;
    const { sameConsonants, otherConsonants } = NEEDED_OF_UNKNOWN;
    return soundOf(odd).consonants === soundOf(missing).consonants ? sameConsonants : otherConsonants;
  }
  const onlyNames = odd.every(({ key }) => isName(key) && !isCommon(key));
  const sure = odd.length > missing.length ? SURE.phrase : onlyNames ? SURE.name : SURE.word;
  const confidence = leastConfidence(odd);
  if (confidence >= sure) return undefined;
  // The model could have written a term that is a real word. It did not, so only a homophone becomes the term.
  if (missing.every(({ known }) => known)) return 1;
  return odd.length > missing.length ? NEEDED.phrase : confidence < SURE.word ? NEEDED.word : 1;
}

/** With no dictionary, anything may be a word. */
const neededElsewhere = (odd: readonly Heard[]): number => (leastConfidence(odd) < SURE.phrase ? NEEDED.phrase : 1);

/** "Enter a" stays as it is, though it spells "Entera". */
const isEverydayPhrase = (heard: readonly Heard[], term: readonly Spelling[]): boolean =>
  heard.length > term.length &&
  heard.every(({ key }) => isCommon(key)) &&
  heard.some(({ key }) => SMALL_WORDS.has(key));

/** "Widgets" is no mishearing of "Widget", nor "hypokalemia" of "hyperkalemia". */
function isOtherForm(heard: string, term: string): boolean {
  const inflected = heard.startsWith(term) && /^(e?s|e?d|ing)$/.test(heard.slice(term.length));
  const prefixed =
    heard.replace(PREFIX, '') === term.replace(PREFIX, '') || heard === `a${term}` || term === `a${heard}`;
  return inflected || (prefixed && heard !== term);
}
