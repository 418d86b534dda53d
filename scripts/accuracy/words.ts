// The scorer of `belay eval`, as the two numbers that the measures here need.
import { score } from '../../src/cli/eval/score.js';
import { scoredWords } from '../../src/cli/eval/words.js';

export const wordsOf = (text: string, language = 'en'): string[] =>
  scoredWords(text, language).flatMap(({ key, shared }) => (shared ? [] : key));

export const wordErrors = (said: string, heard: string, language = 'en'): number => score(said, heard, language).errors;
