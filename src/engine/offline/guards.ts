// What stands between any model and its callers.
import {
  type DecodeOptions,
  type FloatAudio,
  type ModelOutput,
  secondsOf,
  type UtteranceRecognizer,
} from './recognizer.js';
import { SpeechMap } from './speech-check.js';
import { tidyTimes } from './token-times.js';

/** The words in one piece of audio. It runs one decode at a time, since the scheduler gives it one core's place. */
export async function hear(
  recognizer: UtteranceRecognizer,
  audio: FloatAudio,
  options: DecodeOptions,
): Promise<ModelOutput> {
  const speech = new SpeechMap(audio);
  if (speech.seconds === 0) return { tokens: [] };
  const { tokens, language } = await recognizer.transcribe(audio, options);
  return { tokens: tidyTimes(tokens, secondsOf(audio), speech), language };
}
