// The `language` guard. A model errs most on a short answer, so an unsure one is heard again after a lead-in: first the
// caller's earlier speech, and then recordings in the job's language. That speech also shows how loud the caller is.
// A model makes unsure words out of talk across the room, so the fainter a sound is, the surer its words must be.
import { confidenceOf, LIKELY, lettersOf, SENTENCE_WORDS, SURE, type Word } from './heard-words.js';
import { echoes } from './lead-in.js';
import type { DecodeOptions, Phrase } from './recognizer.js';

/** With less voice than this a model may mistake the language, and its confidence is then below `SURE`. */
export const SHORT_SECONDS = 3;
/** With only a word or two, a wrong language can pass `SURE`, though seldom `VERY_SURE`. */
const VERY_SHORT_SECONDS = 1.2;
const VERY_SURE = 0.9;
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

export async function hearShortAnswer(answer: ShortAnswer, { context, once }: DecodeOptions): Promise<Word[]> {
  const [faint, veryFaint] = [answer.belowCallerDb >= FAINT_DB, answer.belowCallerDb >= VERY_FAINT_DB];
  const veryShort = answer.voicedSeconds <= VERY_SHORT_SECONDS;
  // Very short or faint answers nearly always need their context, so starting with it saves a decode.
  const first = context && (veryShort || faint) ? await answer.after(context) : undefined;
  if (context && first && confidenceOf(first) >= SURE && !echoes(context, first, [])) return first;
  const blank = first?.length === 0;
  if (first && (once || (blank && veryFaint))) return [];

  const alone = await answer.alone();
  const confirmed = first && lettersOf(first) === lettersOf(alone);
  const doubtful = blank || veryFaint || (veryShort && isBrief(alone));
  if (once || confidenceOf(alone) >= (confirmed ? LIKELY : doubtful ? VERY_SURE : SURE)) return alone;
  if (veryFaint) return [];

  const led = await bestLed(answer, alone, context);
  if (!faint) return led ?? alone;
  const stands = (words: Word[]): boolean => confidenceOf(words) >= (isBrief(words) ? LIKELY : SURE);
  return [led ?? [], blank ? [] : alone].find(stands) ?? [];
}

/** Every language that has a recording is written in Latin letters. A model that strays from them has left it. */
export async function inOwnScript(words: Word[], answer: ShortAnswer): Promise<Word[]> {
  const strays = (some: Word[]): boolean => /(?!\p{Script=Latin})\p{L}/u.test(lettersOf(some));
  const [leadIn] = strays(words) ? answer.recordings() : [];
  const led = leadIn && (await answer.after(leadIn));
  return led && !strays(led) && !echoes(leadIn, led, words) && confidenceOf(led) > confidenceOf(words) ? led : words;
}

/** Tries one lead-in after another. Gives a hearing that is better than `alone`, or `alone` if one agrees with it. */
async function bestLed(answer: ShortAnswer, alone: Word[], context: Phrase | undefined): Promise<Word[] | undefined> {
  let best: Word[] | undefined;
  for await (const leadIn of leadInsFor(answer, alone, context)) {
    const led = await answer.after(leadIn);
    if (!led || echoes(leadIn, led, alone)) continue;
    // The first hearing has the answer's own capitals and punctuation. A context may hide a faint word, so its
    // finding none confirms nothing.
    if (lettersOf(led) === lettersOf(alone) && (led.length > 0 || leadIn !== context)) return alone;
    if (!best || confidenceOf(led) > confidenceOf(best)) best = led;
    if (confidenceOf(best) >= SURE) break;
  }
  return best && replaces(best, alone) ? best : undefined;
}

async function* leadInsFor(answer: ShortAnswer, alone: Word[], context: Phrase | undefined): AsyncGenerator<Phrase> {
  if (context) yield context;
  // Where there is a context, a recording helps only with a word or two.
  if (context && !isBrief(alone)) return;
  // A context that gave words has done the job of the neutral recordings, which come first.
  const gaveWords = context && (await answer.after(context))?.length;
  yield* answer.recordings().slice(gaveWords ? -1 : 0);
}

/** Whether a hearing in the job's language is better. One word of another language can be the surer of the two. */
function replaces(led: readonly Word[], alone: readonly Word[]): boolean {
  if (alone.length === 0) return confidenceOf(led) >= (led.length > 1 ? SURE : LIKELY);
  if (alone.length === 1 && led.length <= 1) return led.length === 1 || confidenceOf(alone) < SURE;
  // A lead-in can make a model add a digit, so it may add words only to a first hearing that was unsure.
  if (led.length > alone.length && (alone.length === 1 || confidenceOf(alone) >= LIKELY)) return false;
  return confidenceOf(led) > confidenceOf(alone);
}
