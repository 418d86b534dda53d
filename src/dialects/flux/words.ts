import type { TurnInfo } from '../../protocol/flux.js';
import { transcriptOf } from '../../protocol/spacing.js';
import type { Word } from '../../session/events.js';

const MASK = /\[(?:REDACTED|[A-Z_]+_\d+)\]/;

export const rounded = (value: number): number => Math.round(value * 1e4) / 1e4;

/** Flux writes one `*` for a redacted span, however many masks it took. */
function starred(words: readonly Word[]): Word[] {
  const shown: Word[] = [];
  let inSpan = false;
  for (const word of words) {
    const masked = MASK.test(word.text);
    const { start, joined } = (masked && inSpan && shown.pop()) || word;
    shown.push(masked ? { ...word, text: word.text.replace(MASK, '*'), start, joined } : word);
    inSpan = masked;
  }
  return shown;
}

export function wordsOf(words: readonly Word[], sampleRate: number): Pick<TurnInfo, 'transcript' | 'words'> {
  const shown = starred(words);
  return {
    transcript: transcriptOf(shown),
    words: shown.map(({ text, confidence, start, end }) => ({
      word: text,
      confidence: rounded(confidence),
      start: start / sampleRate,
      end: end / sampleRate,
    })),
  };
}
