// A model that cannot be told the language goes by the sound, and one word is too little: "nine" comes out as "Nein".
// A phrase spoken in front tells it. `lead-ins/README.md` says how the recordings were made.
import { fileURLToPath } from 'node:url';
import sherpa from 'sherpa-onnx-node';
import { lettersOf, type Word, wordsOf } from './heard-words.js';
import { type FloatAudio, type ModelToken, secondsOf, type UtteranceRecognizer } from './recognizer.js';

export interface LeadIn {
  readonly text: string;
  readonly file: string;
}

/**
 * In the order to try them. Each is spoken with a falling voice, as if whole, since a model goes on from an unfinished
 * phrase with words of its own. One that leans towards numbers comes after one that leans nowhere.
 */
const LEAD_INS: ReadonlyMap<string, readonly LeadIn[]> = new Map([
  [
    'en',
    [
      { text: 'my answer is', file: 'en' },
      { text: 'the number is', file: 'en-number' },
    ],
  ],
  ['de', [{ text: 'meine antwort ist', file: 'de' }]],
  ['es', [{ text: 'mi respuesta es', file: 'es' }]],
  ['fr', [{ text: 'alors je dis', file: 'fr' }]],
  ['it', [{ text: 'la mia risposta è', file: 'it' }]],
  ['pt', [{ text: 'a minha resposta é', file: 'pt' }]],
]);
const PAUSE_SECONDS = 0.2;

export const leadInsFor = (language = ''): readonly LeadIn[] => LEAD_INS.get(language) ?? [];

/**
 * The words of the audio alone. Undefined unless the model first wrote the phrase, and so took its language. It may
 * also echo the phrase, which shows as its words side by side again where `unled`, the first hearing, lacks them.
 */
export async function hearAfter(
  { text, file }: LeadIn,
  recognizer: UtteranceRecognizer,
  audio: FloatAudio,
  unled: readonly Word[],
): Promise<readonly ModelToken[] | undefined> {
  const led = withLeadIn(audio, file);
  const words = wordsOf((await recognizer.transcribe(led, {})).tokens);
  const phrase = text.split(' ');
  const [written, heard] = [keysOf(words), keysOf(unled)];
  if (!phrase.every((key, index) => key === written[index])) return undefined;
  const echoes = (key: string, index: number): boolean =>
    index >= phrase.length && phrase.includes(key) && phrase.includes(written[index - 1] ?? '') && !heard.includes(key);
  if (written.some(echoes)) return undefined;

  const earlier = (time = 0): number => Math.max(0, time - secondsOf(led) + secondsOf(audio));
  const tokens = words.slice(phrase.length).flat();
  return tokens.map(({ text, start, end, logProb }, index) => ({
    text: index === 0 ? text.trimStart().replace(/\p{L}/u, (letter) => letter.toUpperCase()) : text,
    start: earlier(start),
    end: earlier(end),
    logProb,
  }));
}

const keysOf = (words: readonly Word[]): string[] => words.map((word) => lettersOf([word]));

/** At the audio's own level, since a model scales its features over the whole. */
function withLeadIn({ samples, sampleRate }: FloatAudio, file: string): FloatAudio {
  const recorded = sherpa.readWave(fileURLToPath(new URL(`lead-ins/${file}.wav`, import.meta.url)));
  const phrase = new sherpa.LinearResampler(recorded.sampleRate, sampleRate).flush(recorded.samples);
  const gain = levelOf(samples) / levelOf(phrase);
  const led = new Float32Array(phrase.length + Math.round(PAUSE_SECONDS * sampleRate) + samples.length);
  led.set(phrase.map((sample) => sample * gain));
  led.set(samples, led.length - samples.length);
  return { samples: led, sampleRate };
}

const levelOf = (samples: Float32Array): number =>
  Math.sqrt(samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length);
