// A model that writes token by token can fall into saying the same thing again. People repeat themselves too, so the
// words alone prove nothing. The test is time: a repeat that was spoken took some, and an invented one took none.

import { type ModelToken, spokenIn } from './model-tokens.js';

/** A token that was spoken seldom takes less. */
const MIN_TOKEN_SECONDS = 0.07;
/** Brisk speech, as a mean over a whole utterance, for a model that gives no times. */
const MAX_TOKENS_PER_SECOND = 4;

/** Spoken tokens, which leaves out punctuation, that say one phrase twice or more. The last copy may be unfinished. */
interface Repeat {
  readonly run: readonly ModelToken[];
  /** The length of the phrase. */
  readonly period: number;
  /** The next spoken token, unless the run is at the end. */
  readonly next: ModelToken | undefined;
}

/** Whether there is a repeat whose times are too short for it to have been spoken. */
export function mayHaveLooped(tokens: readonly ModelToken[]): boolean {
  // "That that" or "five five" inside a sentence is far more often speech.
  return repeatsIn(tokens).some(({ run, next }) => (run.length > 2 || !next) && !run.every(tookTime));
}

/** Whether a phrase is written three times or more, and at least one copy's worth of its tokens took no time. */
export function lostCount(tokens: readonly ModelToken[]): boolean {
  return repeatsIn(tokens).some(({ run, period }) => {
    const timeless = run.filter((token) => token.end !== undefined && !tookTime(token));
    return run.length >= 3 * period && timeless.length >= period;
  });
}

/** Whether the last third or more of the tokens is one repeat. */
export function endsInLoop(tokens: readonly ModelToken[]): boolean {
  const { length } = spokenIn(tokens);
  return length === 0 || repeatsIn(tokens).some(({ run, period, next }) => !next && run.length - period >= length / 3);
}

/** The tokens without the repeats that there was no time to say. */
export function withoutLoops(tokens: readonly ModelToken[], seconds: number): readonly ModelToken[] {
  const spoken = spokenIn(tokens);
  for (const { run, period, next } of repeatsIn(tokens)) {
    const timed = run.every((token) => token.end !== undefined);
    const room = timed ? run.filter(tookTime).length : seconds * MAX_TOKENS_PER_SECOND - (spoken.length - run.length);
    const invented = run.slice(period * Math.max(1, Math.round(room / period)));
    if (!invented[0] || invented.length < period) continue;
    const after = next ? tokens.slice(tokens.indexOf(next)) : [];
    return withoutLoops([...tokens.slice(0, tokens.indexOf(invented[0])), ...after], seconds);
  }
  return tokens;
}

function tookTime({ start = 0, end = start }: ModelToken): boolean {
  return end - start >= MIN_TOKEN_SECONDS;
}

/** Those that repeat the most tokens come first. */
function repeatsIn(tokens: readonly ModelToken[]): Repeat[] {
  const spoken = spokenIn(tokens);
  const keys = spoken.map(({ text }) => text.trim().toLowerCase());
  const repeats: Repeat[] = [];
  for (let period = 1; period <= keys.length / 2; period++) {
    for (let start = period, end = period; start < keys.length; start = ++end) {
      while (end < keys.length && keys[end] === keys[end - period]) end++;
      if (end - start >= period) repeats.push({ run: spoken.slice(start - period, end), period, next: spoken[end] });
    }
  }
  return repeats.sort((a, b) => b.run.length - b.period - (a.run.length - a.period));
}
