// A model's tokens as words: when each was said, and how sure the model was.
import { hasWord, joinTokens, type ModelToken, spokenIn, startsWord } from './model-tokens.js';
import { overlapOf, type Span, widened } from './voice-map.js';

/** A model's confidence in words that it invents is below this. For a whispered sentence it is above. */
export const SURE = 0.7;
/** Words that only a second hearing found need this confidence. */
export const LIKELY = 0.5;
/** Fewer words are too few to judge by their times, or by how sure the model was of them all. */
export const SENTENCE_WORDS = 3;

/** A spoken word lasts between these. Whisper gives an invented word no time at all, or the whole audio. */
const SPOKEN_SECONDS = [0.05, 2] as const;
/** A soft consonant may lie this far outside what counts as sound. */
const EDGE_SECONDS = 0.08;

/** Its tokens, with the punctuation that follows it. */
export type Word = readonly ModelToken[];

export function wordsOf(tokens: readonly ModelToken[]): Word[] {
  const words: ModelToken[][] = [];
  for (const token of tokens) {
    const last = words.at(-1);
    if (last && !(startsWord(token.text) && hasWord(joinTokens(last)))) last.push(token);
    else words.push([token]);
  }
  // Punctuation that stands alone joins the word after it. At the end there is none, so it joins the one before.
  if (words.length > 0 && !hasWord(joinTokens(words.at(-1) ?? []))) {
    const trailing = words.pop() ?? [];
    words.at(-1)?.push(...trailing);
  }
  return words;
}

export const lettersOf = (words: readonly Word[]): string =>
  joinTokens(words.flat())
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');

/** Drops the last word, and moves its punctuation to the word before. */
export function withoutLast(words: readonly Word[]): Word[] {
  const [before = [], last = []] = words.slice(-2);
  const lettersEnd = (word: Word): number => word.findLastIndex(({ text }) => hasWord(text)) + 1;
  return [...words.slice(0, -2), [...before.slice(0, lettersEnd(before)), ...last.slice(lettersEnd(last))]];
}

export const isTimed = (word: Word): boolean => word[0]?.start !== undefined;
export const isScored = (word: Word): boolean => word[0]?.logProb !== undefined;

export function spanOf(word: Word): Span {
  const spoken = spokenIn(word);
  const [start = 0, last] = [spoken[0]?.start, spoken.at(-1)];
  return { start, end: Math.max(start, last?.end ?? last?.start ?? 0) };
}

/**
 * From 0 to 1: the geometric mean of the probability of each word's weakest token. For a model that gives no
 * probabilities, it is the share of the words that took time to say.
 */
export function confidenceOf(words: readonly Word[]): number {
  const mean = (of: (word: Word) => number): number => words.reduce((sum, word) => sum + of(word), 0) / words.length;
  if (words.length === 0) return 0;
  if (!words.every(isScored)) return mean((word) => Number(tookTime(spanOf(word))));
  return Math.exp(mean((word) => Math.min(...spokenIn(word).map(({ logProb = 0 }) => logProb))));
}

const tookTime = ({ start, end }: Span): boolean =>
  end - start >= SPOKEN_SECONDS[0] && end - start <= SPOKEN_SECONDS[1];

/** The stretch that a word overlaps most, or else the nearest. */
export function stretchOf<T extends Span>(word: Word, stretches: readonly T[]): T | undefined {
  const span = spanOf(word);
  return stretches.toSorted((a, b) => overlapOf(b, span) - overlapOf(a, span))[0];
}

/**
 * The words' tokens, in order of time and each inside its word's stretch of sound. Whisper leaves no gaps between
 * tokens, so it counts a pause as part of the punctuation before it or of the word after it.
 */
export function timedBySound(words: readonly Word[], stretches: readonly Span[], seconds: number): ModelToken[] {
  const tokens: ModelToken[] = [];
  for (const word of words) {
    const sound = widened(stretchOf(word, stretches) ?? { start: 0, end: seconds }, EDGE_SECONDS);
    for (const token of word) {
      const previous = tokens.at(-1);
      const inside = (time: number): number =>
        Math.max(Math.min(time, sound.end, seconds), sound.start, previous?.start ?? 0);
      if (token.start === undefined) tokens.push(token);
      else if (previous && /^\p{P}+$/u.test(token.text)) {
        tokens.push({ ...token, start: previous.end ?? previous.start, end: previous.end });
      } else {
        const end = token.end === undefined ? undefined : inside(token.end);
        tokens.push({ ...token, start: inside(token.start), end });
      }
    }
  }
  return tokens;
}
