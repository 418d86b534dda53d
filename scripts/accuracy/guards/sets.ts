// The recordings that the guards are measured on, and sounds in which nobody speaks.
import { execFileSync } from 'node:child_process';
import { createReadStream, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, sep } from 'node:path';
import { decodeFile } from '../../../src/audio/files/decode.js';
import { readReference, referencePath } from '../../../src/cli/eval/references.js';
import { planInputs } from '../../../src/cli/transcribe/inputs.js';
import { joinSamples } from '../../../src/contract/activity.js';
import { repeatedWav } from '../../../test/support/files.js';
import { samplesOf } from '../../../test/support/prompts.js';
import { mix, noise, SAMPLE_RATE } from '../noise.js';

const MUSIC = '/usr/share/asterisk/moh';
const MUSIC_SECONDS = 84;
const SILENCE_SECONDS = 1.5;
/** The times of a call's phrases are good to this. */
const PHRASE_MARGIN_SECONDS = 0.3;

export interface Recording {
  readonly path: string;
  readonly language: string;
  /** A text for each channel. */
  readonly said: readonly string[];
  /** For each channel, what a model alone is given: each phrase of a call, or else the whole clip. */
  clips(): Promise<Int16Array[][]>;
}

/** Each subfolder is a set. It is in English, except in a folder of its own that a language's code names. */
export function readSets(folder: string): Map<string, Recording[]> {
  const names = readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? entry.name : [],
  );
  const recordingsIn = (name: string): Recording[] =>
    planInputs([join(folder, name)], 'text', undefined).flatMap(({ path }) => recordingAt(path) ?? []);
  return new Map(names.map((name) => [name, recordingsIn(name)]));
}

function recordingAt(path: string): Recording | undefined {
  const reference = referencePath(path, true);
  if (!reference) return undefined;
  const said = readReference(reference);
  const language = /^[a-z]{2}$/.exec(path.split(sep).at(-2) ?? '')?.[0] ?? 'en';
  const clips = async (): Promise<Int16Array[][]> =>
    reference.endsWith('.json')
      ? said.map((_, channel) => phrasesOf(path, reference, channel))
      : [[await decoded(path)]];
  return { path, language, said, clips };
}

/** The samples that a gateway gets from the file. Another resampler's differ enough to change a word in a hundred. */
async function decoded(path: string): Promise<Int16Array> {
  const blocks: Int16Array[] = [];
  for await (const block of decodeFile(createReadStream(path), { sampleRate: SAMPLE_RATE })) blocks.push(block.slice());
  return joinSamples(blocks);
}

function phrasesOf(path: string, reference: string, channel: number): Int16Array[] {
  const phrases: { channel: number; start: number; end: number }[] = JSON.parse(readFileSync(reference, 'utf8'));
  const output = ['-af', `pan=mono|c0=c${channel}`, '-ar', `${SAMPLE_RATE}`, '-f', 's16le', '-'];
  const pcm = execFileSync('ffmpeg', ['-v', 'error', '-i', path, ...output], { maxBuffer: 2 ** 28 });
  const samples = new Int16Array(new Uint8Array(pcm).buffer);
  const at = (seconds: number): number => Math.max(0, Math.round(seconds * SAMPLE_RATE));
  const own = phrases.filter((phrase) => phrase.channel === channel).sort((a, b) => a.start - b.start);
  // A margin stops halfway to the next phrase, so that no word is heard twice.
  return own.map(({ start, end }, i) => {
    const before = Math.min(PHRASE_MARGIN_SECONDS, (start - (own[i - 1]?.end ?? -Infinity)) / 2);
    const after = Math.min(PHRASE_MARGIN_SECONDS, ((own[i + 1]?.start ?? Infinity) - end) / 2);
    return samples.slice(at(start - before), at(end + after));
  });
}

/**
 * Every third recording of one word, as a quiet line sends it: between seconds of digital silence, or of faint hiss.
 * They are written to `folder`.
 */
export function betweenSilences(recordings: readonly Recording[], folder: string): Recording[] {
  const words = recordings.filter(({ said }) => /^\S+$/.test(said.join(' ').trim()));
  return words
    .filter((_, index) => index % 3 === 0)
    .map((recording, index) => {
      const word = samplesOf(recording.path);
      const length = word.length + 2 * SILENCE_SECONDS * SAMPLE_RATE;
      const line = index % 2 ? noise('pink', -70, length, index) : new Float32Array(length);
      const samples = mix(word, 0, line, SILENCE_SECONDS * SAMPLE_RATE);
      const path = join(folder, `${basename(recording.path)}.padded.wav`);
      writeFileSync(path, repeatedWav(Buffer.from(samples.buffer), 1));
      return { ...recording, path, clips: async () => [[samples]] };
    });
}

/** The English sentences as one long file, which a gateway must cut. It is written to `folder`. */
export function inOneFile(recordings: readonly Recording[], folder: string): Recording[] {
  const sentences = recordings.filter(
    ({ language, said }) => language === 'en' && said.length === 1 && /\S\s+\S/.test(said.join()),
  );
  const clips = sentences.map(({ path }) => samplesOf(path));
  const path = join(folder, 'joined.wav');
  writeFileSync(path, repeatedWav(Buffer.from(joinSamples(clips).buffer), 1));
  return [{ path, language: 'en', said: [sentences.map(({ said }) => said).join(' ')], clips: async () => [clips] }];
}

/** Ten minutes: one each of a line's hiss, of breaths and of telephone tones, and seven of Asterisk's hold music. */
export function nobodySpeaking(): Buffer {
  const line = (seconds: number, sound: (time: number, at: number) => number, seed: number): Int16Array => {
    const length = seconds * SAMPLE_RATE;
    const samples = Int16Array.from({ length }, (_, at) => sound(at / SAMPLE_RATE, at));
    return mix(samples, 0, noise('pink', -70, length, seed));
  };
  const breath = (seed: number): Int16Array => {
    const [air, seconds] = [noise('pink', -20 - 2 * seed, 3 * SAMPLE_RATE, seed), 0.4 + (seed % 4) / 5];
    return line(3, (time, at) => (time < seconds ? (air[at] ?? 0) * Math.sin((Math.PI * time) / seconds) : 0), seed);
  };
  const tone = (hertz: number[], on: number, period: number): Int16Array => {
    const chord = (time: number): number =>
      hertz.reduce((sum, hz) => sum + 3000 * Math.sin(2 * Math.PI * hz * time), 0);
    return line(15, (time) => (time % period < on ? chord(time) : 0), 1);
  };
  const parts = [
    line(60, () => 0, 1),
    ...Array.from({ length: 20 }, (_, seed) => breath(seed)),
    ...[tone([440, 480], 2, 6), tone([480, 620], 0.5, 1), tone([697, 1209], 0.1, 0.4), tone([1000], 0.4, 3)],
    ...readdirSync(MUSIC).map((name) => samplesOf(join(MUSIC, name)).slice(0, MUSIC_SECONDS * SAMPLE_RATE)),
  ];
  return Buffer.concat(parts.map(({ buffer }) => Buffer.from(buffer)));
}
