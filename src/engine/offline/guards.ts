// What stands between any model and its callers. Sound and words must agree, and each guard acts only on evidence
// that they do not: the audio's own map of sound and voice, and how sure the model was.
//
// - voiceless: unsure words with no voice under them are dropped, and audio with no sound in it is not decoded.
// - skipped: when talk has no words, the audio is heard again in two parts.
// - distant: a long, unsure sentence that is far fainter than the speaker is dropped. On a call, sound that is fainter
//   than the caller's whisper is not decoded.
// - language: a short answer, or text in the wrong alphabet, is heard again after a phrase in the job's language.
//
// `npm run accuracy:guards` counts the words that each mends and spoils.
import {
  confidenceOf,
  isScored,
  isTimed,
  LIKELY,
  SENTENCE_WORDS,
  SURE,
  spanOf,
  stretchOf,
  timedBySound,
  type Word,
  withoutLast,
  wordsOf,
} from './heard-words.js';
import { hearAfter, recordedLeadIns } from './lead-in.js';
import { continued, type ModelOutput, type ModelToken, spokenIn } from './model-tokens.js';
import { type DecodeOptions, type FloatAudio, type Phrase, secondsOf, type Transcribe } from './recognizer.js';
import { hearShortAnswer, inOwnAlphabet, SHORT_SECONDS, type ShortAnswer } from './short-answer.js';
import { overlapOf, type Span, secondsIn, VoiceMap, widened } from './voice-map.js';

export const GUARDS = ['voiceless', 'skipped', 'distant', 'language'] as const;
export type Guard = (typeof GUARDS)[number];

/** What a model hears on each side of a sound, since a word begins and fades below the floor. */
const MARGIN_SECONDS = 0.35;
/** Shorter audio costs little more than any decode does. */
const TRIMMED_FROM_SECONDS = 2;
/** Words below this confidence may be invented, if they are a sentence or lie over more pitched sound than one word has. */
const UNSURE = { seconds: 1, confidence: 0.35 };
/** Only a sentence this long is dropped as overheard. A model is often unsure of a shorter one that it has right. */
const OVERHEARD_WORDS = 7;
/** How far from its own times a word's sound may lie. */
const WORD_REACH_SECONDS = 0.3;
/** A transducer hears what is coming, and may write the first word after a pause this early. */
const EARLY_SECONDS = 0.4;
/** No token has more sound than this, except that each digit in it may be a word or two. */
const TOKEN_SECONDS = 0.6;
const ONE_WORD_SECONDS = 0.7;
/** More voice than a cough or an "um". */
const SKIPPED_SECONDS = 0.5;
/** How far from the edge of what was skipped to look for a pause. */
const CUT_REACH_SECONDS = 0.7;
/** Bounds the work on audio in which the model finds nothing, however it is cut. */
const MAX_SPLITS = 2;

/** The words in one piece of audio. It runs one decode at a time, since the scheduler gives it one core's place. */
export async function hear(
  transcribe: Transcribe,
  audio: FloatAudio,
  options: DecodeOptions,
  guards: readonly Guard[] = GUARDS,
): Promise<ModelOutput> {
  const { context, once } = options;
  const callerLevel = context && new VoiceMap(context.audio).voiceLevel;
  const voice = new VoiceMap(audio, guards.includes('distant') ? callerLevel : undefined);
  const whole = { start: 0, end: secondsOf(audio) };
  const sound = trimmed(whole, voice);
  // Any cut changes a few doubtful words, so it must save half of the work. A call's audio has been cut already.
  const worthwhile = whole.end > TRIMMED_FROM_SECONDS && 2 * (sound.end - sound.start) <= whole.end;
  const heard = worthwhile || context ? sound : whole;
  /** The words that each lead-in has given, so that none is decoded twice. */
  const led = new Map<string, Word[] | undefined>();
  /** As the model named it, when it first had words. */
  let language: string | undefined;
  // A translation's words do not follow the sound.
  const hasTimes = (words: readonly Word[]): boolean => !options.translate && words.every(isTimed);

  const tokens = timedBySound(await bestWords(), voice.stretches, whole.end);
  return { tokens, language };

  async function bestWords(): Promise<Word[]> {
    const voicedSeconds = secondsIn(voice.voicedIn(heard), heard);
    if (!guards.includes('language') || voicedSeconds === 0) return alone(MAX_SPLITS);
    const short = voicedSeconds <= SHORT_SECONDS;
    const answer: ShortAnswer = {
      voicedSeconds,
      belowCallerDb: (callerLevel ?? voice.voiceLevel) - voice.voiceLevel,
      // With a context to try next, skipped talk is not decoded again in two halves.
      alone: () => alone(short && context ? 0 : MAX_SPLITS),
      after: afterLeadIn,
      recordings: () => (options.guessesLanguage ? recordedLeadIns(audioIn(heard, audio), options.language) : []),
    };
    const words = await (short ? hearShortAnswer(answer, options) : answer.alone());
    return once ? words : inOwnAlphabet(words, answer, options.language);
  }

  async function alone(splits: number): Promise<Word[]> {
    const words = await withoutSkips(heard, once ? 0 : splits);
    const judged = guards.includes('distant') && words.every(isScored) && hasTimes(words);
    return judged ? withoutDistant(words, voice) : words;
  }

  async function afterLeadIn(leadIn: Phrase): Promise<Word[] | undefined> {
    if (!led.has(leadIn.text)) {
      const tokens = await hearAfter(leadIn, transcribe, audioIn(heard, audio));
      led.set(leadIn.text, tokens && wordsIn(tokens, heard));
    }
    return led.get(leadIn.text);
  }

  /** Decodes a part, and again in two halves if talk in it has no words. They share no audio, so no word comes twice. */
  async function withoutSkips(part: Span, splits: number): Promise<Word[]> {
    const words = await decode(part);
    if (!guards.includes('skipped') || splits === 0 || !hasTimes(words)) return words;
    // Digits that are read out flatly may not pass for talk. Beside other words, a voice as loud as theirs is enough,
    // if the model gives probabilities by which to judge what it then finds.
    const near = words.some(isScored) ? voice.nearVoice : [];
    const spoken = (gap: Span): boolean => voice.holdsTalk(gap) || secondsIn(near, gap) >= ONE_WORD_SECONDS;
    const skipped = betweenWords(words, part).find(
      (gap) => voice.pitchedSeconds(gap) >= SKIPPED_SECONDS && spoken(gap),
    );
    const at = skipped && cutFor(skipped, part, voice);
    if (!skipped || !at) return words;

    // The silence around speech is often why it was skipped.
    const before = await withoutSkips(trimmed({ start: part.start, end: at }, voice), splits - 1);
    const after = await withoutSkips(trimmed({ start: at, end: part.end }, voice), splits - 1);
    const again = wordsOf(continued(before.flat(), after.flat(), 0));
    // A model with no probabilities may invent words for a distant voice, so those do not count as found.
    const judged = (word: Word): boolean => isScored(word) || !stretchOf(word, voice.stretches)?.distant;
    const found = again.filter((word) => overlapOf(spanOf(word), skipped) >= 0 && judged(word));
    // A number may be one word in one hearing and several in the next, so the count alone may not show the gain.
    const unheard = (some: Word[]): number =>
      betweenWords(some, part).reduce((sum, gap) => sum + voice.pitchedSeconds(gap), 0);
    const gains = again.length > words.length || unheard(words) - unheard(again) >= SKIPPED_SECONDS;
    return gains && confidenceOf(found) >= LIKELY ? again : words;
  }

  async function decode(part: Span): Promise<Word[]> {
    if (guards.includes('voiceless') && secondsIn(voice.stretches, part) === 0) return [];
    const asked = { ...options, language: options.language ?? language };
    const output = await transcribe(audioIn(part, audio), asked);
    const words = wordsIn(output.tokens, part);
    if (words.length > 0) language ??= output.language;
    return words;
  }

  function wordsIn(tokens: readonly ModelToken[], part: Span): Word[] {
    const words = wordsOf(continued([], tokens, part.start));
    if (!guards.includes('voiceless')) return words;
    const timed = hasTimes(words);
    // Notes of music with rests between them look like single words. So unsure words need talk in the audio.
    const several = words.length >= SENTENCE_WORDS || voice.pitchedSeconds(part) >= UNSURE.seconds;
    if (timed && several && confidenceOf(words) < UNSURE.confidence && !voice.holdsTalk(part)) return [];
    const voiced = voice.voicedIn(part);
    return withoutVoiceless(timed && endsInExtraWord(words, voiced) ? withoutLast(words) : words, voiced, timed);
  }
}

/** A part from its first sound to its last, with margins. */
function trimmed(part: Span, voice: VoiceMap): Span {
  const sounds = voice.stretches.filter((stretch) => overlapOf(stretch, part) > 0);
  const [first = part, last = part] = [sounds[0], sounds.at(-1)];
  const { start, end } = widened({ start: first.start, end: last.end }, MARGIN_SECONDS);
  return { start: Math.max(part.start, start), end: Math.min(part.end, end) };
}

function audioIn({ start, end }: Span, { samples, sampleRate }: FloatAudio): FloatAudio {
  return { samples: samples.slice(Math.round(start * sampleRate), Math.round(end * sampleRate)), sampleRate };
}

/** In a pause at what was skipped, or else at the quietest point near its edge. If it is all, near its middle. */
function cutFor(skipped: Span, part: Span, voice: VoiceMap): number | undefined {
  const voiced = voice.voicedIn(part);
  const [widest] = voiced
    .slice(1)
    .map(({ start }, index) => ({ start: (voiced[index] as Span).end, end: start }))
    .filter((pause) => overlapOf(pause, skipped) > -CUT_REACH_SECONDS)
    .sort((a, b) => b.end - b.start - (a.end - a.start));
  if (widest) return voice.quietestIn(widest);

  const start = Math.max(part.start, voiced[0]?.start ?? 0) + WORD_REACH_SECONDS;
  const end = Math.min(part.end, voiced.at(-1)?.end ?? part.end) - WORD_REACH_SECONDS;
  // One word is not to be cut in two.
  if (end - start < WORD_REACH_SECONDS) return undefined;
  const near = [skipped.start, skipped.end].find((edge) => edge > start && edge < end) ?? (start + end) / 2;
  return voice.quietestIn({
    start: Math.max(start, near - CUT_REACH_SECONDS),
    end: Math.min(end, near + CUT_REACH_SECONDS),
  });
}

/** A quiet party to the call is as faint as someone across the room, but the model is sure of their sentences. */
function withoutDistant(words: readonly Word[], { stretches }: VoiceMap): Word[] {
  const overheard = stretches
    .filter(({ distant }) => distant)
    .map((stretch) => words.filter((word) => stretchOf(word, stretches) === stretch))
    .filter((run) => run.length >= OVERHEARD_WORDS && confidenceOf(run) < SURE)
    .flat();
  return words.filter((word) => !overheard.includes(word));
}

/** Words with no voice under them are judged in runs, so that one weak word of a whispered sentence stays in it. */
function withoutVoiceless(words: readonly Word[], voice: readonly Span[], timed: boolean): Word[] {
  const nearVoice = (word: Word, afterSeconds: number): boolean => {
    const { start, end } = spanOf(word);
    const reach = { start: start - afterSeconds, end: end + EARLY_SECONDS };
    return voice.some((stretch) => !timed || overlapOf(stretch, reach) >= 0);
  };
  const runs: { voiced: boolean; words: Word[] }[] = [];
  for (const word of words) {
    const [voiced, run] = [nearVoice(word, 0), runs.at(-1)];
    if (run?.voiced === voiced) run.words.push(word);
    else runs.push({ voiced, words: [word] });
  }
  const stands = (run: readonly Word[]): boolean => {
    // A last word may be written just after its sound.
    if (run.some((word) => nearVoice(word, WORD_REACH_SECONDS))) return confidenceOf(run) >= LIKELY;
    return (run.every(isScored) || run.length >= SENTENCE_WORDS) && confidenceOf(run) >= SURE;
  };
  return runs.flatMap((run) => (run.voiced || stands(run.words) ? run.words : []));
}

/** Whether the model added a digit after the last of several: two words, over only enough voice for one. */
function endsInExtraWord(words: readonly Word[], voice: readonly Span[]): boolean {
  const [before, last] = words.slice(-2);
  if (!before || !last || !isScored(last) || words.length < SENTENCE_WORDS) return false;
  const rest = { start: spanOf(before).start, end: Number.POSITIVE_INFINITY };
  const seconds = secondsIn(voice, rest);
  return confidenceOf([last]) < UNSURE.confidence && confidenceOf([before]) >= SURE && seconds <= ONE_WORD_SECONDS;
}

/** The spans of a part that no token accounts for. A token that lasts far too long accounts only for its end. */
function betweenWords(words: readonly Word[], part: Span): Span[] {
  const gaps: Span[] = [];
  let covered = part.start;
  for (const { text, start = 0, end = start } of spokenIn(words.flat())) {
    const digits = (text.match(/\p{N}/gu)?.length ?? 0) * TOKEN_SECONDS;
    const own = widened({ start: Math.max(start, end - TOKEN_SECONDS), end }, WORD_REACH_SECONDS + digits);
    gaps.push({ start: covered, end: own.start });
    covered = Math.max(covered, own.end);
  }
  return [...gaps, { start: covered, end: part.end }].filter(({ start, end }) => end - start >= SKIPPED_SECONDS);
}
