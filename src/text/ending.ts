// Whether a speaker who pauses after these words has finished.
import type { Final, Word } from '../session/events.js';
import { isUnfinished } from './english/format.js';
import { mayBeEnglish } from './settings.js';
import { keysOf, setOf, type Token, tokensOf } from './tokens.js';

/**
 * `unclear` has no sign either way, as is usual from a model that writes no punctuation. `doubtful` may be a whole turn,
 * but more often follows. `preamble` is a caller's introduction, after which they take their time to say why they call.
 */
export type Ending = 'finished' | 'unclear' | 'doubtful' | 'unfinished' | 'preamble';

/** No text rule looks further back than this from the last word. */
export const ENDING_WORDS = 20;

const TRAILS_OFF = /[,;:…–—،、，-]|\.{2}/u;
const ENDS_SENTENCE = /\p{Sentence_Terminal}/u;

/** Models put a full stop after a fragment too, so these outweigh it. */
const NEVER_LAST = setOf(`a an the my your our their its and or but because if unless although whether than
  um umm uh uhh er erm i i'm i'd i'll i've we're we'll we've you're you'll you've they're it's there's that's`);
const AUXILIARIES = setOf('am is are was were be been has have had will would shall should can could may might must');
/** These can end a question: "Who am I speaking to?" */
const PREPOSITIONS = setOf('to of for with from at by into onto as until between per via');
/** These often end a sentence, so a full stop outweighs them: "You are logged in." */
const SOMETIMES_LAST = setOf('in on about like when where which while after we they he she any some every');
/** Whisper writes these for a "to" or a "for" that nothing follows. */
const SOUND_ALIKES = setOf('2 4');
const ANSWERS = setOf('yes yeah no sure');
const SUBJECTS = setOf('i you we they he she it there that');

const GREETING = '(?:hi|hello|hey|good (?:morning|afternoon|evening))(?: there)?';
const LEAD_WORD = `(?:${GREETING}|ok|okay|all right|alright|so|well|oh|uh|um)`;
/** These two match a whole turn. "My name is Ann Lee" with no greeting is more likely the answer to a question. */
const INTRODUCTION = new RegExp(`^(?:\\S+ )?${GREETING} (?:\\S+ )?my name(?: is|'s)(?: \\S+){1,3}$`);
const OPENER = new RegExp(`^(?:${LEAD_WORD}(?: |$))+$|^${GREETING} this is(?: \\S+){1,4}$`);
/** A number that is being read out one digit at a time, each with a full stop of its own. */
const DIGIT = '(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|\\d)';
const FIRST_DIGITS = new RegExp(`(?:^| )(?:is|it's|${DIGIT}) ${DIGIT}$`);
const MANY_DIGITS = new RegExp(`(?: ${DIGIT}){5}$`);

/**
 * `words` are the turn's, of which `final` brought the last. Punctuation counts in any language, and words only in
 * English.
 */
export function endingOf(words: readonly Word[], final: Pick<Final, 'language' | 'source' | 'midNumber'>): Ending {
  const tokens = tokensOf(words.slice(-ENDING_WORDS));
  const last = tokens.at(-1);
  if (!last) return 'unclear';
  const { language, source, midNumber } = final;
  const english = mayBeEnglish(language);
  const said = english && !last.trail.includes('?') ? keysOf(tokens) : '';
  const stopped = ENDS_SENTENCE.test(last.trail);

  if (INTRODUCTION.test(said)) return 'preamble';
  if (midNumber || TRAILS_OFF.test(last.trail)) return 'unfinished';
  if (english && (callsForMore(tokens, last, stopped) || isUnfinished(tokens))) return 'unfinished';
  // An offline model that punctuates has left the stop out on purpose. A streaming one may just be late with it.
  if (!stopped && source !== 'stream' && isPunctuated(words)) return 'unfinished';
  if (OPENER.test(said) || (FIRST_DIGITS.test(said) && !MANY_DIGITS.test(` ${said}`))) return 'doubtful';
  if (stopped) return 'finished';
  return english && SOUND_ALIKES.has(last.key) ? 'doubtful' : 'unclear';
}

/** A model that begins with a capital writes stops too. A later capital may be a key term's, or formatting's. */
function isPunctuated(words: readonly Word[]): boolean {
  return /^\p{Lu}/u.test(words[0]?.text ?? '') || words.some(({ text }) => ENDS_SENTENCE.test(text.slice(-1)));
}

function callsForMore(tokens: readonly Token[], { key, trail }: Token, stopped: boolean): boolean {
  if (NEVER_LAST.has(key)) return true;
  if (trail.includes('?')) return false;
  // "Yes, it is."
  const shortAnswer = ANSWERS.has(tokens.at(-3)?.key ?? '') && SUBJECTS.has(tokens.at(-2)?.key ?? '');
  if (AUXILIARIES.has(key)) return !shortAnswer;
  return PREPOSITIONS.has(key) || (!stopped && SOMETIMES_LAST.has(key));
}
