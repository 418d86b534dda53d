// A model that cannot be told the language goes by the sound, and one word is too little: "nine" comes out as "Nein".
// A phrase spoken in front tells it. `lead-ins/README.md` says how the recordings were made.
import { fileURLToPath } from 'node:url';
import sherpa from 'sherpa-onnx-node';
import { lettersOf, wordsOf } from './heard-words.js';
import { type FloatAudio, type ModelOutput, secondsOf, type UtteranceRecognizer } from './recognizer.js';

/** Each is spoken with a falling voice, as if whole. A model goes on from an unfinished phrase with words of its own. */
const PHRASES: Readonly<Record<string, string>> = {
  en: 'my answer is',
  es: 'mi respuesta es',
  fr: 'ma réponse est',
  it: 'la mia risposta è',
  ru: 'мой ответ',
  de: 'meine antwort ist',
  pt: 'a minha resposta é',
};

/** How the phrase is spoken: its level against the answer's, and the pause after it. */
export interface Manner {
  readonly gain: number;
  readonly pauseSeconds: number;
}

/** A model that passes over a faint or clipped answer after the first often takes it up after the second. */
export const MANNERS: readonly Manner[] = [
  { gain: 1, pauseSeconds: 0.2 },
  { gain: 0.4, pauseSeconds: 0.1 },
];

export const hasLeadIn = (language: string): boolean => Object.hasOwn(PHRASES, language);

/** The words of the audio alone. Undefined unless the model first wrote the phrase, and so took its language. */
export async function hearAfterLeadIn(
  recognizer: UtteranceRecognizer,
  audio: FloatAudio,
  language: string,
  manner: Manner,
): Promise<ModelOutput | undefined> {
  const led = withLeadIn(audio, language, manner);
  const words = wordsOf((await recognizer.transcribe(led, { language })).tokens);
  const phrase = PHRASES[language]?.split(' ') ?? [];
  if (!phrase.every((word, index) => word === lettersOf(words.slice(index, index + 1)))) return undefined;

  const earlier = (time = 0): number => Math.max(0, time - secondsOf(led) + secondsOf(audio));
  const tokens = words.slice(phrase.length).flat();
  return {
    tokens: tokens.map(({ text, start, end, logProb }, index) => ({
      text: index === 0 ? text.trimStart().replace(/\p{L}/u, (letter) => letter.toUpperCase()) : text,
      start: earlier(start),
      end: earlier(end),
      logProb,
    })),
  };
}

function withLeadIn({ samples, sampleRate }: FloatAudio, language: string, manner: Manner): FloatAudio {
  const recorded = sherpa.readWave(fileURLToPath(new URL(`lead-ins/${language}.wav`, import.meta.url)));
  const phrase = new sherpa.LinearResampler(recorded.sampleRate, sampleRate).flush(recorded.samples);
  const gain = (manner.gain * levelOf(samples)) / levelOf(phrase);
  const led = new Float32Array(phrase.length + Math.round(manner.pauseSeconds * sampleRate) + samples.length);
  led.set(phrase.map((sample) => sample * gain));
  led.set(samples, led.length - samples.length);
  return { samples: led, sampleRate };
}

const levelOf = (samples: Float32Array): number =>
  Math.sqrt(samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length);
