import type { ModelToken } from './recognizer.js';
import type { SpeechMap } from './speech-check.js';

/** A soft consonant may lie this far before the first frame that counts as sound. */
const ONSET_SECONDS = 0.08;

/**
 * Puts times in order and inside the audio. Whisper leaves no gaps between tokens, so a pause becomes part of the
 * punctuation before it or of the word after it. This takes the pause out of both.
 */
export function tidyTimes(
  tokens: readonly ModelToken[],
  seconds: number,
  speech: Pick<SpeechMap, 'nextSound'>,
): ModelToken[] {
  const tidy: ModelToken[] = [];
  for (const token of tokens) {
    const previous = tidy.at(-1);
    if (token.start === undefined) tidy.push(token);
    else if (previous && /^\p{P}+$/u.test(token.text)) {
      tidy.push({ ...token, start: previous.end ?? previous.start, end: previous.end });
    } else {
      const start = Math.min(Math.max(token.start, previous?.start ?? 0), seconds);
      const end = token.end === undefined ? undefined : Math.min(Math.max(token.end, start), seconds);
      const sound = speech.nextSound(start) ?? start;
      const heardFrom = end !== undefined && sound < end ? Math.max(start, sound - ONSET_SECONDS) : start;
      tidy.push({ ...token, start: heardFrom, end });
    }
  }
  return tidy;
}
