import { StringDecoder } from 'node:string_decoder';
import type { LegSample } from '../../contract/clocks.js';
import type { LegWord } from '../../contract/leg.js';
import type { SherpaResult } from '../../protocol/sherpa.js';
import { lowerCase, type SpeltWord, spell, startsWord, type TextUnit } from './spelling.js';

const BYTE_TOKEN = /^<0x([\dA-F]{2})>$/;
/** What decoding leaves of a character whose last bytes have yet to come. */
export const PARTIAL_CHARACTER = '\uFFFD';

export interface SpellingOptions {
  readonly sampleRate: number;
  readonly language: string | undefined;
  capitalsOnly(text: string): boolean;
}

/**
 * All that one leg has heard, as words. Each result repeats a server's whole open segment, so this keeps the units
 * of every segment in one list, and spells again only from the first that changed.
 */
export class LegText {
  readonly #options: SpellingOptions;
  readonly #units: TextUnit[] = [];
  #words: readonly SpeltWord[] = [];
  #segment: number | undefined;
  #segmentStart = 0;
  /** The open segment goes on from one that no endpoint closed, as an engine's do. */
  #continues = false;
  #lowering = false;
  /** The server's tokens are missing, or do not spell its text, as when it rewrites numbers. */
  #byCharacter = false;

  constructor(options: SpellingOptions) {
    this.#options = options;
  }

  get words(): readonly LegWord[] {
    return this.#words;
  }

  /** Takes the result of decoding the audio between two positions. */
  update(result: SherpaResult, from: LegSample, to: LegSample): void {
    if (result.segment !== this.#segment) {
      this.#continues = result.tokens !== undefined && this.#segmentStart < this.#units.length;
      this.#segmentStart = this.#units.length;
    }
    this.#segment = result.segment;

    const text = result.text.replaceAll(PARTIAL_CHARACTER, '').trim();
    const tokens = this.#byCharacter ? undefined : decodedTokens(result, text);
    const opening = this.#continues && /^\S/.test(result.text) ? '' : ' ';
    let changed = tokens
      ? this.#takeTokens(tokens, result, from, to)
      : this.#takeCharacters(text && opening + text, from, to);

    const lowering = this.#options.capitalsOnly(text);
    if (lowering !== this.#lowering && this.#units.length > 0) changed = 0;
    this.#lowering = lowering;
    if (changed !== undefined) this.#spellFrom(changed);
    if (result.is_final) this.#segmentStart = this.#units.length;
  }

  /** Gives the index of the first unit that changed, if any did. */
  #takeTokens(tokens: readonly string[], result: SherpaResult, from: LegSample, to: LegSample): number | undefined {
    const kept = this.#shared(tokens);
    if (kept === undefined) return undefined;
    const { timestamps = [], ys_probs: probabilities = [], start_time: start = 0 } = result;
    // A dropped `<unk>` keeps its entry in the other lists, so the newest tokens line up with their ends.
    const entry = (list: number[], index: number): number | undefined =>
      list[index + Math.max(0, list.length - tokens.length)];

    this.#units.length = this.#segmentStart + kept;
    for (let index = kept; index < tokens.length; index++) {
      const seconds = entry(timestamps, index);
      const at = seconds === undefined ? from : Math.round((start + seconds) * this.#options.sampleRate);
      this.#add(tokens[index] as string, Math.min(at, to - 1), Math.min(0, entry(probabilities, index) ?? 0));
    }
    return this.#segmentStart + kept;
  }

  /** With no times to go by, new words are spread evenly over the audio that brought them. */
  #takeCharacters(text: string, from: LegSample, to: LegSample): number | undefined {
    if (!this.#byCharacter) this.#splitTokens();
    const characters = [...text.replace(/\s+/g, ' ')];
    const shared = this.#shared(characters);
    if (shared === undefined) return undefined;

    // Whole words are compared, and each keeps the times of the one that it replaces.
    const kept = Math.max(0, characters.slice(0, shared).findLastIndex(startsWord));
    const before = byWord(this.#units.splice(this.#segmentStart + kept), ({ text }) => text);
    const after = byWord(characters.slice(kept), (character) => character);
    const origins = traceWords(
      before.map((word) => word.map(({ text }) => text).join('')),
      after.map((word) => word.join('')),
    );
    const newest = before.length - 1;
    const step = (to - from) / (Math.max(0, (origins.at(-1) ?? 0) - newest) + 1);
    origins.forEach((old, nth) => {
      const at = old < newest ? 0 : Math.round(from + (old - newest) * step);
      for (const [index, character] of (after[nth] ?? []).entries()) {
        this.#add(character, before[old]?.[index]?.at ?? at, 0);
      }
    });
    return this.#segmentStart + kept;
  }

  #splitTokens(): void {
    this.#byCharacter = true;
    const tokens = this.#units.splice(this.#segmentStart);
    for (const { text, at, logProbability } of tokens) {
      for (const character of text) this.#add(character, at, logProbability);
    }
    if (tokens.length > 0) this.#spellFrom(this.#segmentStart);
  }

  /** How many units at the start of the open segment still stand. Undefined when nothing has changed. */
  #shared(texts: readonly string[]): number | undefined {
    const length = this.#units.length - this.#segmentStart;
    let count = 0;
    while (count < length && this.#units[this.#segmentStart + count]?.text === texts[count]) count++;
    return count === length && count === texts.length ? undefined : count;
  }

  #add(text: string, at: LegSample, logProbability: number): void {
    this.#units.push({ text, at: Math.max(at, this.#units.at(-1)?.at ?? 0), logProbability });
  }

  #spellFrom(unit: number): void {
    // A changed unit may belong to the word that it follows, and a loose stop at that word's start to the one before.
    const kept = Math.max(0, this.#words.findLastIndex(({ firstUnit }) => firstUnit < unit) - 1);
    const words = this.#words.slice(0, kept);
    const recase = (text: string): string => (this.#lowering ? lowerCase(text, this.#options.language) : text);
    spell(this.#units, kept === 0 ? 0 : (this.#words[kept] as SpeltWord).firstUnit, words, recase);
    this.#words = words;
  }
}

/** The first group is what comes before any word starts, and is usually empty. */
function byWord<T>(items: readonly T[], textOf: (item: T) => string): T[][] {
  const words: T[][] = [[]];
  for (const item of items) {
    if (startsWord(textOf(item))) words.push([]);
    words.at(-1)?.push(item);
  }
  return words;
}

/** The result's tokens with their bytes decoded, if they have times and spell its text. */
export function decodedTokens(
  { tokens, timestamps }: Pick<SherpaResult, 'tokens' | 'timestamps'>,
  text: string,
): readonly string[] | undefined {
  if (!tokens || (tokens.length > 0 && !timestamps?.length)) return undefined;
  if (tokens.join('').trim() === text) return tokens;

  const bytes = new StringDecoder('utf8');
  const decoded = tokens.map((token) => {
    const hex = BYTE_TOKEN.exec(token)?.[1];
    return hex ? bytes.write(Buffer.from(hex, 'hex')).replaceAll(PARTIAL_CHARACTER, '') : token;
  });
  // The text may lack spaces that the tokens have, between Chinese characters, but never the other way round.
  const spelt = decoded.join('').trim();
  return spelt.length >= text.length && spelt.replaceAll(' ', '') === text.replaceAll(' ', '') ? decoded : undefined;
}

const WORDS_COMPARED = 8;

/**
 * For each word of a revised text, the index of the word that it replaces. A word that was put in among old ones has
 * -1, and words added at the end have the indexes that follow the old text's.
 */
function traceWords(before: readonly string[], after: readonly string[]): number[] {
  let old = 0;
  return after.map((word, nth) => {
    if (word === before[old]) return old++;
    // The words that follow decide. The newest may be half written, as in "sev" and then "seven sev", so it is not compared.
    const following = after.slice(nth + 1, nth + 1 + Math.max(0, Math.min(WORDS_COMPARED, before.length - old - 2)));
    const matches = (from: number): number => following.filter((next, index) => next === before[from + index]).length;
    const [inserted, replaced, merged] = [matches(old), matches(old + 1), matches(old + 2)];
    const convincing = Math.max(replaced, following.length / 2);
    if (inserted > Math.max(convincing, merged)) return -1;
    if (merged > convincing) old++;
    return old++;
  });
}
