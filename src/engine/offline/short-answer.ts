// The `language` guard. A model errs most on a short answer, so an unsure one is heard again after a lead-in: the caller's
// earlier speech, or a recording in the job's language. That speech also shows how loud the caller is. A model makes
// unsure words out of talk across the room, so the fainter a sound is, the surer its words must be.
import { confidenceOf, LIKELY, lettersOf, SENTENCE_WORDS, SURE, type Word } from './heard-words.js';
import { echoes, hasForeignSign } from './lead-in.js';
import type { DecodeOptions, Phrase } from './recognizer.js';

/** With less voice than this a model may mistake the language, and its confidence is then below `SURE`. */
export const SHORT_SECONDS = 3;
/** With only a word or two, a wrong language can pass `SURE`, though seldom `VERY_SURE`. */
const VERY_SHORT_SECONDS = 1.2;
const VERY_SURE = 0.9;
/** Words below this confidence do not stand against a hearing that found none. */
const UNLIKELY = 0.3;
/** A sound this far below the caller's voice may be someone else's. At the second figure it most likely is. */
const [FAINT_DB, VERY_FAINT_DB] = [8, 25];

export interface ShortAnswer {
  readonly voicedSeconds: number;
  /** Zero when there is no context to compare it with. */
  readonly belowCallerDb: number;
  alone(): Promise<Word[]>;
  /** Undefined if its words cannot be told from the lead-in's. */
  after(leadIn: Phrase): Promise<Word[] | undefined>;
  recordings(): Phrase[];
}

const isBrief = (words: readonly Word[]): boolean => words.length < SENTENCE_WORDS;

export function hearShortAnswer(answer: ShortAnswer, { context, once = false }: DecodeOptions): Promise<Word[]> {
  return context ? inCall(answer, context, once) : byItself(answer, once);
}

/** A caller is waiting, so this ends at the first hearing that is sure, or that has the words of an earlier one. */
async function inCall(answer: ShortAnswer, context: Phrase, once: boolean): Promise<Word[]> {
  const [faint, veryFaint] = [answer.belowCallerDb >= FAINT_DB, answer.belowCallerDb >= VERY_FAINT_DB];
  const hearings: Word[][] = [];
  for (const leadIn of leadInsInCall(answer, context, hearings)) {
    const words = await (leadIn ? answer.after(leadIn) : answer.alone());
    if (!words || (leadIn && echoes(leadIn, words, hearings.flat()))) continue;
    const confidence = confidenceOf(words);
    if (confidence >= (veryFaint && leadIn !== context ? VERY_SURE : SURE)) return words;
    if (once || (veryFaint && words.length === 0)) return leadIn ? [] : words;
    const agreed = words.length > 0 && hearings.some((earlier) => lettersOf(earlier) === lettersOf(words));
    if (agreed && (!veryFaint || confidence >= LIKELY)) return words;
    hearings.push(words);
  }
  const [best = []] = hearings.toSorted((a, b) => confidenceOf(b) - confidenceOf(a));
  const blanks = hearings.filter((words) => words.length === 0).length;
  if (veryFaint || blanks > 1) return [];
  if (faint) return confidenceOf(best) >= (isBrief(best) ? LIKELY : SURE) ? best : [];
  return blanks === 0 || confidenceOf(best) >= UNLIKELY ? best : [];
}

/** What to hear the answer after next, given the hearings so far. Null is the answer alone. */
function* leadInsInCall(answer: ShortAnswer, context: Phrase, hearings: readonly Word[][]): Generator<Phrase | null> {
  const faint = answer.belowCallerDb >= FAINT_DB;
  // A faint or very short answer nearly always needs its context, so starting with that saves a decode.
  if (answer.voicedSeconds > VERY_SHORT_SECONDS) return yield* faint ? [context, null] : [null, context];
  yield context;
  const [neutral, suggestingNumber] = answer.recordings();
  if (neutral) yield neutral;
  if (suggestingNumber && hearings.at(-1)?.length === 1) yield suggestingNumber;
  // A lead-in can hide a word, and one that the model garbles gives no hearing.
  if (!neutral || hearings.length === 0 || (!faint && hearings.flat().length === 0)) yield null;
}

/** For a file, or a caller's first words. */
async function byItself(answer: ShortAnswer, once: boolean): Promise<Word[]> {
  const alone = await answer.alone();
  const doubtful = answer.voicedSeconds <= VERY_SHORT_SECONDS && isBrief(alone);
  if (once || confidenceOf(alone) >= (doubtful ? VERY_SURE : SURE)) return alone;
  let best: Word[] | undefined;
  for (const leadIn of answer.recordings()) {
    const led = await answer.after(leadIn);
    if (!led || echoes(leadIn, led, alone)) continue;
    // The first hearing has the answer's own capitals and punctuation.
    if (lettersOf(led) === lettersOf(alone)) return alone;
    if (!best || confidenceOf(led) > confidenceOf(best)) best = led;
    if (confidenceOf(best) >= SURE) break;
  }
  return best && replaces(best, alone) ? best : alone;
}

/**
 * Every language that has a recording is written in Latin letters, so a model that strays from them has left it. In a
 * short answer, a foreign sign suggests that too. A model can be sure of "¿cuál es tu" where "what is your" was said.
 */
export async function inOwnAlphabet(words: Word[], answer: ShortAnswer, language?: string): Promise<Word[]> {
  const inOtherScript = (some: Word[]): boolean => /(?!\p{Script=Latin})\p{L}/u.test(lettersOf(some));
  const foreign = (some: Word[]): boolean => some.some((word) => hasForeignSign(word, language));
  const suspect = inOtherScript(words) || (answer.voicedSeconds <= SHORT_SECONDS && foreign(words));
  const [leadIn] = suspect ? answer.recordings() : [];
  const led = leadIn && (await answer.after(leadIn));
  if (!leadIn || !led?.length || inOtherScript(led) || echoes(leadIn, led, words)) return words;
  // A caller may really have changed language, but the model is then sure of their words.
  if (inOtherScript(words)) return confidenceOf(words) < Math.max(SURE, confidenceOf(led)) ? led : words;
  // The sign may be a loanword's, as in "café", so only a better hearing replaces it.
  return !foreign(led) && confidenceOf(led) >= Math.max(SURE, confidenceOf(words)) ? led : words;
}

/** Whether a hearing in the job's language is better. One word of another language can be the surer of the two. */
function replaces(led: readonly Word[], alone: readonly Word[]): boolean {
  if (alone.length === 0) return confidenceOf(led) >= (led.length > 1 ? SURE : LIKELY);
  if (alone.length === 1 && led.length <= 1) return led.length === 1 || confidenceOf(alone) < SURE;
  // A lead-in can make a model add a digit, so it may add words only to a first hearing that was unsure.
  if (led.length > alone.length && (alone.length === 1 || confidenceOf(alone) >= LIKELY)) return false;
  return confidenceOf(led) > confidenceOf(alone);
}
