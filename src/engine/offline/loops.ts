// A model that writes token by token can fall into saying the same thing again. People repeat themselves too, so the
// words alone prove nothing. The test is time: a repeat that was spoken took some, and an invented one took none.

import { hasWord, type ModelToken } from './model-tokens.js';

/** A token that was spoken seldom takes less. */
const MIN_TOKEN_SECONDS = 0.07;
/** Brisk speech, as a mean over a whole utterance, for a model that gives no times. */
const MAX_TOKENS_PER_SECOND = 4;

/** Tokens `start` to `end` repeat those `period` before them. They are counted without punctuation. */
interface Repeat {
  readonly start: number;
  readonly end: number;
  readonly period: number;
}

interface Spoken extends ModelToken {
  readonly index: number;
  readonly key: string;
}

/** Whether there is a repeat whose times are too short for it to have been spoken. */
export function mayHaveLooped(tokens: readonly ModelToken[]): boolean {
  const spoken = spokenIn(tokens);
  return repeatsIn(spoken).some(({ start, end, period }) => {
    // "That that" or "five five" inside a sentence is far more often speech.
    if (end - start === 1 && end < spoken.length) return false;
    return !spoken.slice(start - period, end).every(tookTime);
  });
}

/** Whether a phrase is written three times or more, and at least one copy's worth of its tokens took no time. */
export function lostCount(tokens: readonly ModelToken[]): boolean {
  const spoken = spokenIn(tokens);
  return repeatsIn(spoken).some(({ start, end, period }) => {
    const timeless = spoken.slice(start - period, end).filter((token) => token.end !== undefined && !tookTime(token));
    return end - start >= 2 * period && timeless.length >= period;
  });
}

/** Whether the last third or more of the tokens is one repeat. */
export function endsInLoop(tokens: readonly ModelToken[]): boolean {
  const spoken = spokenIn(tokens);
  if (spoken.length === 0) return true;
  return repeatsIn(spoken).some(({ start, end }) => end === spoken.length && end - start >= spoken.length / 3);
}

/** The tokens without the repeats that there was no time to say. */
export function withoutLoops(tokens: readonly ModelToken[], seconds: number): readonly ModelToken[] {
  const spoken = spokenIn(tokens);
  for (const repeat of repeatsIn(spoken)) {
    const first = firstInvented(spoken, repeat, seconds);
    if (first === undefined) continue;
    const [from, to] = [spoken[first]?.index, spoken[repeat.end]?.index ?? tokens.length];
    return withoutLoops([...tokens.slice(0, from), ...tokens.slice(to)], seconds);
  }
  return tokens;
}

function spokenIn(tokens: readonly ModelToken[]): Spoken[] {
  return tokens
    .map((token, index) => ({ ...token, index, key: token.text.trim().toLowerCase() }))
    .filter(({ text }) => hasWord(text));
}

function tookTime({ start = 0, end = start }: ModelToken): boolean {
  return end - start >= MIN_TOKEN_SECONDS;
}

/** Runs that hold a whole copy of what is before them, the longest first. */
function repeatsIn(spoken: readonly Spoken[]): Repeat[] {
  const repeats: Repeat[] = [];
  for (let period = 1; period <= spoken.length / 2; period++) {
    for (let start = period, end = period; start < spoken.length; start = ++end) {
      while (end < spoken.length && spoken[end]?.key === spoken[end - period]?.key) end++;
      if (end - start >= period) repeats.push({ start, end, period });
    }
  }
  return repeats.sort((a, b) => b.end - b.start - (a.end - a.start));
}

/** Where the copies begin that did not fit in the time that the whole run took. */
function firstInvented(spoken: readonly Spoken[], { start, end, period }: Repeat, seconds: number): number | undefined {
  const run = spoken.slice(start - period, end);
  const timed = run.every((token) => token.end !== undefined);
  const room = timed ? run.filter(tookTime).length : seconds * MAX_TOKENS_PER_SECOND - (spoken.length - run.length);
  const copies = Math.max(1, Math.round(room / period));
  const first = start - period + copies * period;
  return first + period <= end ? first : undefined;
}
