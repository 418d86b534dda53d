// Whether a speaker who pauses after these words has finished.
import type { Word } from '../session/events.js';
import { isUnfinished } from './english/format.js';
import { mayBeEnglish } from './settings.js';
import { setOf, type Token, tokenOf } from './tokens.js';

/**
 * `unclear` has no sign either way, as is usual from a model that writes no punctuation. `doubtful` sounds the same as
 * words that call for more.
 */
export type Ending = 'finished' | 'unclear' | 'doubtful' | 'unfinished';

/** No rule looks further back. */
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

/** Punctuation counts in any language, and words only in English. */
export function endingOf(words: readonly Word[], language: string | undefined): Ending {
  const tokens = words.slice(-ENDING_WORDS).map((word) => tokenOf(word));
  const last = tokens.at(-1);
  if (!last) return 'unclear';
  if (TRAILS_OFF.test(last.trail)) return 'unfinished';
  const stopped = ENDS_SENTENCE.test(last.trail);
  const english = mayBeEnglish(language);
  if (english && (callsForMore(tokens, last, stopped) || isUnfinished(tokens))) return 'unfinished';
  if (stopped) return 'finished';
  return english && SOUND_ALIKES.has(last.key) ? 'doubtful' : 'unclear';
}

function callsForMore(tokens: readonly Token[], { key, trail }: Token, stopped: boolean): boolean {
  if (NEVER_LAST.has(key)) return true;
  if (trail.includes('?')) return false;
  if (AUXILIARIES.has(key)) return !isShortAnswer(tokens);
  return PREPOSITIONS.has(key) || (!stopped && SOMETIMES_LAST.has(key));
}

/** "Yes, it is." */
function isShortAnswer(tokens: readonly Token[]): boolean {
  return ANSWERS.has(tokens.at(-3)?.key ?? '') && SUBJECTS.has(tokens.at(-2)?.key ?? '');
}
