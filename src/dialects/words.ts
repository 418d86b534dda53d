import type { Word } from '../session/events.js';

export function transcriptOf(words: readonly Pick<Word, 'text' | 'joined'>[]): string {
  let text = '';
  for (const word of words) text += text === '' || word.joined ? word.text : ` ${word.text}`;
  return text;
}
