// Spoken punctuation.
import { endsWithStop, keyAfter, keyBefore, setOf, type Token, tokenOf, withText } from '../tokens.js';

const SIGNS: ReadonlyMap<string, string> = new Map([
  ['period', '.'],
  ['full stop', '.'],
  ['comma', ','],
  ['colon', ':'],
  ['semicolon', ';'],
  ['question mark', '?'],
  ['exclamation mark', '!'],
  ['exclamation point', '!'],
  // Deepgram writes the two breaks as these visible signs, and apps look for them.
  ['new line', '<\\n>'],
  ['newline', '<\\n>'],
  ['new paragraph', '<\\n\\n>'],
]);
const COMMAND_WORDS = setOf([...SIGNS.keys()].join(' '));

/** Beside these, a command is a noun: "add a comma", "the grace period", "colon cancer". */
const BEFORE_NOUN = setOf('a an the my your our their');
const BEFORE_PERIOD = setOf('trial grace waiting billing notice cooling-off probation probationary reporting');
const COMPOUNDS = new Set(['colon cancer', 'colon polyp', 'colon polyps']);

/** Whether the last word and the next may decide on a command together. */
export const mayBeCommand = (tokens: readonly Token[]): boolean =>
  [COMMAND_WORDS, BEFORE_NOUN, BEFORE_PERIOD].some((words) => words.has(tokens.at(-1)?.key ?? ''));

function isNoun(tokens: readonly Token[], at: number): boolean {
  const [before, key, after] = [keyBefore(tokens, at), tokens[at]?.key, keyAfter(tokens, at + 1)];
  return BEFORE_NOUN.has(before) || (key === 'period' && BEFORE_PERIOD.has(before)) || COMPOUNDS.has(`${key} ${after}`);
}

const capitalized = (token: Token): Token =>
  token.fixed || /[@.]/.test(token.core)
    ? token
    : withText(token, token.lead + token.core.replace(/^\p{Ll}/u, (first) => first.toUpperCase()) + token.trail);

export function dictate(tokens: readonly Token[]): Token[] {
  const written: Token[] = [];
  let startsSentence = false;
  for (let at = 0; at < tokens.length; at++) {
    const token = tokens[at] as Token;
    const pair = `${token.key} ${tokens[at + 1]?.key}`;
    const command = SIGNS.has(pair) && !endsWithStop(token) ? pair : token.key;
    const sign = SIGNS.get(command);
    if (sign === undefined || token.fixed || isNoun(tokens, at)) {
      written.push(startsSentence ? capitalized(token) : token);
      startsSentence = false;
      continue;
    }
    if (command === pair) at++;
    const [last, isMark] = [written.at(-1), sign.length === 1];
    // A dictated mark takes the place of any that the model guessed. With no word to follow, it stands alone.
    if (isMark && last) written[written.length - 1] = withText(last, last.lead + last.core + sign);
    else written.push(tokenOf({ ...token, text: sign, end: (tokens[at] as Token).end, joined: isMark }, true));
    startsSentence = !/^[,:;]$/.test(sign);
  }
  return written;
}
