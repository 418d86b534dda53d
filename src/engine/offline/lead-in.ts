// One or two words are too little for a model to tell the language, the voice or the line by: "nine" comes out as
// "Nein", and talk across the room as the caller's. A phrase heard in front, a lead-in, tells it. The best is the
// caller's own earlier speech. The others are recordings, and `lead-ins/README.md` says how they were made.
import { fileURLToPath } from 'node:url';
import sherpa from 'sherpa-onnx-node';
import { energyOf } from '../../contract/activity.js';
import { lettersOf, spanOf, type Word, wordsOf } from './heard-words.js';
import { joinTokens, type ModelToken } from './model-tokens.js';
import { type FloatAudio, type Phrase, secondsOf, type Transcribe } from './recognizer.js';

/**
 * In the order to try them. Each is spoken with a falling voice, as if whole, since a model goes on from an unfinished
 * phrase with words of its own. A neutral phrase comes before one that suggests a number.
 */
const RECORDINGS = [
  { language: 'en', text: 'my answer is', file: 'en' },
  { language: 'en', text: 'the number is', file: 'en-number' },
  { language: 'de', text: 'meine antwort ist', file: 'de' },
  { language: 'es', text: 'mi respuesta es', file: 'es' },
  { language: 'fr', text: 'alors je dis', file: 'fr' },
  { language: 'it', text: 'la mia risposta è', file: 'it' },
  { language: 'pt', text: 'a minha resposta é', file: 'pt' },
];
/** What each of those languages writes beside a to z. */
const OWN_SIGNS: Readonly<Record<string, string>> = {
  en: '',
  de: 'äöüß',
  es: 'áéíóúüñ¿¡',
  fr: 'àâæçéèêëîïôœùûüÿ',
  it: 'àèéìòù',
  pt: 'àáâãçéêíóôõú',
};
const PAUSE_SECONDS = 0.2;
/** The end of a lead-in is known by this many of its words. Its first word may have been cut short. */
const ENDING_WORDS = 3;

/** The recordings in a language, at the audio's own rate and level, since a model scales its features over the whole. */
export function recordedLeadIns({ samples, sampleRate }: FloatAudio, language?: string): Phrase[] {
  return RECORDINGS.filter((recording) => recording.language === language).map(({ text, file }) => {
    const recorded = sherpa.readWave(fileURLToPath(new URL(`lead-ins/${file}.wav`, import.meta.url)));
    const phrase = new sherpa.LinearResampler(recorded.sampleRate, sampleRate).flush(recorded.samples);
    const gain = levelOf(samples) / levelOf(phrase);
    const scaled = new Float32Array(phrase.length + Math.round(PAUSE_SECONDS * sampleRate));
    scaled.set(phrase.map((sample) => sample * gain));
    return { text, audio: { samples: scaled, sampleRate } };
  });
}

/** Whether a word has a letter or opening mark that the language lacks. A capitalised word may be a name, and passes. */
export function hasForeignSign(word: Word, language = ''): boolean {
  const [text, own] = [joinTokens(word).trim(), OWN_SIGNS[language]];
  if (own === undefined || /^\p{Lu}/u.test(text)) return false;
  return (
    text
      .toLowerCase()
      .match(/(?![a-z])[\p{L}¿¡]/gu)
      ?.some((sign) => !own.includes(sign)) ?? false
  );
}

/** The tokens of the audio alone. Undefined if they cannot be told from those of the lead-in. */
export async function hearAfter(
  leadIn: Phrase,
  transcribe: Transcribe,
  audio: FloatAudio,
): Promise<readonly ModelToken[] | undefined> {
  const samples = new Float32Array(leadIn.audio.samples.length + audio.samples.length);
  samples.set(leadIn.audio.samples);
  samples.set(audio.samples, leadIn.audio.samples.length);
  const words = wordsOf((await transcribe({ ...audio, samples }, {})).tokens);
  const count = countLeadIn(leadIn, words);
  if (count === undefined) return undefined;

  const earlier = (time = 0): number => Math.max(0, time - secondsOf(leadIn.audio));
  const tokens = words.slice(count).flat();
  return tokens.map(({ text, start, end, logProb }, index) => ({
    text: index === 0 ? text.trimStart().replace(/\p{L}/u, (letter) => letter.toUpperCase()) : text,
    start: earlier(start),
    end: earlier(end),
    logProb,
  }));
}

/**
 * How many of the words are the lead-in's. That goes by its text, since a model may date its last word well into the
 * audio. If the model garbles it or leaves it out, it goes by time, provided that the lead-in's last word or a full stop
 * marks the place.
 */
function countLeadIn(leadIn: Phrase, words: readonly Word[]): number | undefined {
  const [phrase, written] = [keysIn(leadIn), keysOf(words)];
  const endsAt = (end: number, length: number): boolean =>
    phrase.slice(-length).every((key, index, ending) => key === written[end - ending.length + index]);
  const byText = [phrase.length, phrase.length + 1, phrase.length - 1].find((end) => endsAt(end, ENDING_WORDS));
  const byTime = words.filter((word) => spanOf(word).start < secondsOf(leadIn.audio) - PAUSE_SECONDS).length;
  const last = words[byTime - 1];
  const clear = last ? endsAt(byTime, 1) || /\p{Sentence_Terminal}$/u.test(joinTokens(last)) : words.length > 0;
  return byText ?? (clear ? byTime : undefined);
}

/**
 * Whether the model repeated the lead-in: `led` starts with its last word, has two of its words in a row, or has no
 * others. A word that is also in `unled`, a hearing without the lead-in, was said.
 */
export function echoes(leadIn: Phrase, led: readonly Word[], unled: readonly Word[]): boolean {
  const [phrase, written, heard] = [keysIn(leadIn), keysOf(led), keysOf(unled)];
  const noOthers = written.every((key) => phrase.includes(key));
  const goesOn = (key: string, index: number): boolean =>
    index === 0
      ? key === phrase.at(-1)
      : phrase.some((own, at) => own === key && phrase[at - 1] === written[index - 1]);
  return written.some((key, index) => (noOthers || goesOn(key, index)) && !heard.includes(key));
}

const keysOf = (words: readonly Word[]): string[] => words.map((word) => lettersOf([word]));
const keysIn = ({ text }: Phrase): string[] => keysOf(text.split(' ').map((text) => [{ text }]));

const levelOf = (samples: Float32Array): number => Math.sqrt(energyOf(samples) / samples.length);
