// Whisper passes over a sentence that is much like the one before it, or simply stops early. Its token times show that:
// the speech that it skipped lies after its last token, or inside one that is far too long.
import type { ModelToken } from './recognizer.js';
import type { SpeechMap } from './speech-check.js';

/** More sound than a breath or the end of a word. */
const AFTER_LAST_SECONDS = 0.6;
/** More sound than any one token has. */
const INSIDE_ONE_SECONDS = 1.5;
/** The long token's own sound is at its end. */
const TOKEN_SECONDS = 0.3;

export interface Skip {
  /** Where to decode afresh from, in seconds. */
  readonly at: number;
  /** The tokens before that, or null when the audio before it must be decoded again too. */
  readonly kept: readonly ModelToken[] | null;
}

export function findSkip(
  tokens: readonly ModelToken[],
  seconds: number,
  speech: Pick<SpeechMap, 'secondsIn'>,
): Skip | null {
  const spoken = tokens.filter(({ text }) => /[\p{L}\p{N}]/u.test(text));
  const long = spoken.find(({ start = 0, end = 0 }) => speech.secondsIn(start, end) >= INSIDE_ONE_SECONDS);
  if (long) {
    const { start = 0, end = 0 } = long;
    const opensWord = long.text.startsWith(' ') && long !== spoken[0] && start > TOKEN_SECONDS;
    return opensWord
      ? { at: start, kept: tokens.slice(0, tokens.indexOf(long)) }
      : { at: Math.min(end, seconds) - TOKEN_SECONDS, kept: null };
  }
  const end = spoken.at(-1)?.end ?? 0;
  const stopped = end > TOKEN_SECONDS && speech.secondsIn(end, Number.POSITIVE_INFINITY) >= AFTER_LAST_SECONDS;
  return stopped ? { at: end, kept: tokens } : null;
}
