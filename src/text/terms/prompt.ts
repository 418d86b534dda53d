// The key terms in OpenAI's `prompt`, which may be a glossary, or prose that shows how names are spelt.
import { MAX_PHRASE_CHARS, MAX_TERMS } from '../../protocol/text-options.js';
import { isOrdinary } from '../english/dictionary.js';

const MAX_ITEM_WORDS = 3;
const WORD = /[\p{L}\p{N}]+(?:[-.·&'’][\p{L}\p{N}]+)*[+#]*/gu;
const SENTENCE_END = /[.?!:]\s+|\n/;
/** The quotes, brackets and bullets of a list, which are no part of its terms. */
const LIST_MARKS = /["“”«»()[\]{}*•`]|^(-|\d+[.)]) |(?<![\p{L}\p{N}])['‘]|['’](?![\p{L}\p{N}])/gu;

const wordsOf = (text: string): string[] => text.match(WORD) ?? [];
const isEnglishWord = (word: string): boolean => word.toLowerCase().replaceAll('’', "'").split('-').every(isOrdinary);
/** A capital that does not just begin a sentence, as in "AWS" or "Quirk Labs". */
const hasInnerCapital = (text: string): boolean => /.\p{Lu}/u.test(text.replace(/\bI\b/g, 'i'));
/** Short words are mostly sounds such as "umm", which people put in a prompt to set its style. */
const isRare = (word: string): boolean =>
  /\p{L}/u.test(word) && (hasInnerCapital(word) || /[+#]/.test(word) || (word.length > 3 && !isEnglishWord(word)));

const isItem = (text: string): boolean =>
  text.split(/\s+/).length <= MAX_ITEM_WORDS && !/[?!…]|\p{L}{4}\.(\s|$)/u.test(text);
const isTerm = (item: string): boolean => hasInnerCapital(item) || wordsOf(item).some(isRare);

function termsOfProse(prompt: string): string[] {
  const all = wordsOf(prompt);
  // In another language every word seems rare, so only a capital shows a name.
  const english = 2 * all.filter(isEnglishWord).length >= all.length;
  const counts = (word: string, at: number): boolean =>
    isRare(word) && (english || hasInnerCapital(word) || (at > 0 && /^\p{Lu}/u.test(word)));
  const names = prompt.split(SENTENCE_END).flatMap((sentence) => wordsOf(sentence).filter(counts));
  // Capitals for emphasis make no name of a common word.
  return names.filter((name) => !isEnglishWord(name)).map((name) => name.replace(/['’]s$/, ''));
}

/** "Names: Zyntri, Quirk Labs" gives its two items, and "Hello, how are you?" gives nothing. */
export function termsOfPrompt(prompt = ''): string[] {
  const parts = prompt.replace(/\.\s*$/, '').split(/[,;\n]/);
  const unlabelled = parts.map((part) => part.slice(part.lastIndexOf(':') + 1).trim());
  const items = unlabelled.map((item) => item.replace(LIST_MARKS, '').trim());
  const terms = items.every(isItem) ? items.filter(isTerm) : termsOfProse(prompt);
  return [...new Set(terms)].filter((term) => term.length <= MAX_PHRASE_CHARS).slice(0, MAX_TERMS);
}
