// Whisper learned from subtitles, so it describes sounds.

import { hasWord, joinTokens } from './model-tokens.js';
import type { ModelToken } from './recognizer.js';

/** `[BLANK_AUDIO]`, `(upbeat music)`, `*sighs*` and notes. With a digit, brackets are an area code or a key. */
const ANNOTATION = /\s*(?:\[[^\]\d]*(?:\]|$)|\([\p{L}\s'-]{2,30}\)|\*[\p{L}][\p{L}\s'-]{1,30}\*|[♪♫🎵🎶]+)/gu;

/** The tokens that stand for spoken words. */
export function spokenOnly(tokens: readonly ModelToken[]): ModelToken[] {
  const text = joinTokens(tokens).replace(ANNOTATION, (match) => '\0'.repeat(match.length));
  let offset = 0;
  const kept = tokens.flatMap((token) => {
    const rest = text.slice(offset, offset + token.text.length).replaceAll('\0', '');
    offset += token.text.length;
    return rest ? [{ ...token, text: rest }] : [];
  });
  return hasWord(joinTokens(kept)) ? kept : [];
}
