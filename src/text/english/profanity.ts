import { DataSet, englishDataset, englishRecommendedTransformers, RegExpMatcher } from 'obscenity';
import { setOf, type Token, withText } from '../tokens.js';
import { isCommon, isName, isOrdinary } from './dictionary.js';

/** The list is made for chat rooms. A doctor or a court needs these. */
const PLAIN_SPEECH = setOf(`anal anus bestiality ejaculate fellatio incest masturbate orgasm penis porn rape semen sex
  vagina scat spastic`);
/** The list's patterns also match inside longer words, and these are not among its own exceptions. */
const INNOCENT =
  /^(asso|cock(p|sc|sur)|cuckold|cum[im]|dick(er|ey|ie|y)|fu$|niggard|pach|pussy[cf]|retarda|shii|traff|booby|chinke)/;

const matcher = new RegExpMatcher({
  ...new DataSet<{ originalWord: string }>()
    .addAll(englishDataset)
    .removePhrasesIf(({ metadata }) => PLAIN_SPEECH.has(metadata?.originalWord ?? ''))
    .build(),
  ...englishRecommendedTransformers,
});

const ENDING = /^.?(e?s|e?d|in[g']?|[ei]+rs?|i?est|y|ies)?$/;

/** Whether a rude word is a part of this one, as in "bullshit", and not just some of its letters, as in "Haedicke". */
function hasRudePart(word: string): boolean {
  const key = word.toLowerCase();
  const capital = /^\p{Lu}\p{Ll}/u.test(word);
  if (isCommon(key) || INNOCENT.test(key) || (capital && isName(key))) return false;
  return matcher.getAllMatches(key).some(({ startIndex, endIndex }) => {
    const [before, after] = [key.slice(0, startIndex), key.slice(endIndex + 1)];
    return (before.length < 2 || isOrdinary(before)) && (!capital || ENDING.test(after) || isCommon(after));
  });
}

/** One asterisk for each letter. */
export function maskProfanity(tokens: readonly Token[]): Token[] {
  return tokens.map((token, at) => {
    if (token.fixed || /\d/.test(token.key) || tokens[at + 1]?.key === 'laude') return token;
    const parts = token.core.replace(/['’]s$/, '').split('-');
    return parts.some(hasRudePart) ? withText(token, token.text.replace(/\p{L}/gu, '*')) : token;
  });
}
