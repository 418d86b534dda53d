import { DataSet, englishDataset, englishRecommendedTransformers, RegExpMatcher } from 'obscenity';
import { setOf, type Token, withText } from '../tokens.js';
import { isCommon } from './dictionary.js';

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

const isProfane = ({ key, fixed }: Token): boolean =>
  !fixed && !isCommon(key) && !/\d/.test(key) && !INNOCENT.test(key) && matcher.hasMatch(key);

/** One asterisk for each letter. */
export function maskProfanity(tokens: readonly Token[]): Token[] {
  return tokens.map((token) => (isProfane(token) ? withText(token, token.text.replace(/\p{L}/gu, '*')) : token));
}
