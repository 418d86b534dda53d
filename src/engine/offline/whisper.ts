// Whisper writes its text token by token, so it can loop, lose count or stop early. A quick decode with little padding
// is right for most audio. One that shows a sign of those faults is redone with the whole window, or in short parts.
import { type Decode, graphFailed } from './load-model.js';
import { endsInLoop, lostCount, mayHaveLooped, withoutLoops } from './loops.js';
import { continued, hasWord, joinTokens, type ModelOutput, type ModelToken, modelTokensOf } from './model-tokens.js';
import { type DecodeOptions, type FloatAudio, secondsOf } from './recognizer.js';
import { endOfPart } from './sound-levels.js';
import { secondsIn, VoiceMap } from './voice-map.js';

const FRAMES_PER_SECOND = 100;
/** The 30 s window that Whisper was trained on. */
const WINDOW_FRAMES = 3000;
/** sherpa-onnx stops here, at half of the decoder's context, whatever it is told. */
const MAX_TOKENS = 224;

/** Frames of padding after the audio. This much is enough for nearly all of it, in a third of the whole window's time. */
const SHORT_PADDING = 1000;
/**
 * Limits on tokens, for each second. A loop runs until it meets the limit, so the usual ones are little more than fast
 * speech needs. Scripts such as Devanagari take several tokens for a letter, and get the highest limit on a second try.
 */
const TOKEN_RATE = { english: 8, other: 14, unbounded: 60 };
/** Whisper loses count in a long run of one word or phrase, such as a card's ones. It does not in this much audio. */
const PART_SECONDS = 4;
/** This much voice after the last word means that Whisper stopped early. Less is left to the `skipped` guard. */
const UNWRITTEN_SECONDS = 3;
/** `[BLANK_AUDIO]`, `(upbeat music)`, `*sighs*` and notes. With a digit, brackets are an area code or a key. */
const ANNOTATION = /\s*(?:\[[^\]\d]*(?:\]|$)|\([\p{L}\s'-]{2,30}\)|\*[\p{L}][\p{L}\s'-]{1,30}\*|[♪♫🎵🎶]+)/gu;

interface Attempt extends ModelOutput {
  /** It met the token limit, and not the end of its text. */
  readonly cutOff: boolean;
}

const hasVoice = (audio: FloatAudio): boolean => new VoiceMap(audio).stretches.some(({ voiced }) => voiced);

/** Whether the speaker talks on well past the last word, as when Whisper writes a repeated phrase once and ends. */
function stoppedEarly(tokens: readonly ModelToken[], audio: FloatAudio): boolean {
  const end = secondsOf(audio);
  const rest = { start: tokens.findLast(({ text }) => hasWord(text))?.end ?? end, end };
  if (rest.end - rest.start < UNWRITTEN_SECONDS) return false;
  const voice = new VoiceMap(audio);
  return secondsIn(voice.nearVoice, rest) >= UNWRITTEN_SECONDS && voice.holdsTalk(rest);
}

export async function transcribeWhisper(decode: Decode, audio: FloatAudio, asked: DecodeOptions): Promise<ModelOutput> {
  const { tokens, language } = await settle(decode, audio, asked);
  return { tokens: spokenOnly(tokens), language };
}

/** Decodes quickly, and again with the whole window when the result is in doubt. */
async function settle(decode: Decode, audio: FloatAudio, options: DecodeOptions): Promise<ModelOutput> {
  const seconds = secondsOf(audio);
  const usualRate = options.language === 'en' ? TOKEN_RATE.english : TOKEN_RATE.other;
  const quick = await attempt(decode, audio, options, SHORT_PADDING, usualRate);
  const divisible = seconds > PART_SECONDS + 1;
  // A miscount goes straight to parts: the whole window counts no better, and the times cannot tell the right count.
  const miscounted = ({ tokens, cutOff }: Attempt): boolean =>
    divisible && !cutOff && (lostCount(tokens) || (!options.translate && stoppedEarly(tokens, audio)));
  if (miscounted(quick)) return inParts(decode, audio, options);
  const hadWholeWindow = seconds * FRAMES_PER_SECOND + SHORT_PADDING >= WINDOW_FRAMES;
  // If it had the whole window and did not meet the token limit, it stands even with signs of a loop.
  if (!quick.cutOff && (hadWholeWindow || !mayHaveLooped(quick.tokens))) return quick;

  const stuck = quick.cutOff && endsInLoop(quick.tokens);
  // It often loops on music and breath, where no other decode would find words.
  if (stuck && !hasVoice(audio)) return { tokens: [] };
  if (stuck && divisible) return inParts(decode, audio, options);
  const rate = quick.cutOff && !stuck ? TOKEN_RATE.unbounded : usualRate;
  const thorough = await attempt(decode, audio, options, WINDOW_FRAMES, rate);
  if (!thorough.cutOff && !miscounted(thorough)) return thorough;
  if (divisible) return inParts(decode, audio, options);
  return { ...thorough, tokens: withoutLoops(thorough.tokens, seconds) };
}

/** A loop keeps Whisper from the words that follow it, and so does the token limit. Each part starts afresh. */
async function inParts(decode: Decode, audio: FloatAudio, options: DecodeOptions): Promise<ModelOutput> {
  const { samples, sampleRate } = audio;
  let whole: ModelOutput = { tokens: [], language: options.language };
  for (let from = 0; from < samples.length; ) {
    const to = endOfPart(samples, sampleRate, from, PART_SECONDS);
    const part = { samples: samples.slice(from, to), sampleRate };
    if (hasVoice(part)) {
      const { tokens, language } = await transcribeWhisper(decode, part, options);
      whole = { tokens: continued(whole.tokens, tokens, from / sampleRate), language: whole.language ?? language };
    }
    from = to;
  }
  return whole;
}

async function attempt(
  decode: Decode,
  audio: FloatAudio,
  { language = '', translate }: DecodeOptions,
  tailPaddings: number,
  tokensPerSecond: number,
): Promise<Attempt> {
  // The limit goes by length, so a single word needs a higher rate.
  const rate = Math.ceil(tokensPerSecond / Math.min(1, secondsOf(audio)));
  const result = await decode(audio, {
    settings: { language, task: translate ? 'translate' : 'transcribe', tailPaddings },
    streamOptions: { max_tokens_per_second: `${rate}` },
  });
  // A multilingual model names a language whenever it ran, and an English-only one writes something even for silence.
  if (!result.lang && result.tokens.length === 0) throw graphFailed();
  // sherpa-onnx counts whole frames, so its limit may be a little lower than this. It leaves special tokens out of the
  // result, so one from a graph that does not suppress them is never text. Talk that it displaces is heard again.
  const limit = Math.min(MAX_TOKENS, Math.floor((secondsOf(audio) - 2 / FRAMES_PER_SECOND) * rate));
  return { tokens: modelTokensOf(result), language: result.lang || 'en', cutOff: result.tokens.length >= limit };
}

/** Whisper learned from subtitles, so it describes sounds. This keeps the tokens that stand for spoken words. */
export function spokenOnly(tokens: readonly ModelToken[]): ModelToken[] {
  const text = joinTokens(tokens).replace(ANNOTATION, (match) => '\0'.repeat(match.length));
  let offset = 0;
  const kept = tokens.flatMap((token) => {
    const rest = text.slice(offset, offset + token.text.length).replaceAll('\0', '');
    offset += token.text.length;
    return rest ? [{ ...token, text: rest }] : [];
  });
  return hasWord(joinTokens(kept)) ? kept : [];
}
