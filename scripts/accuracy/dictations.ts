// Calls in which a card is read out, as people do it. The only numbers in them are the card's, and counts of its digits.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from '../../test/simulator/random.js';
import { samplesOf } from '../../test/support/prompts.js';
import { SAMPLE_RATE } from '../../test/support/speech.js';
import { synthesized, VOICES, WAV_HEADER_BYTES } from './heard.js';

const UNITS = 'zero one two three four five six seven eight nine'.split(' ');
const OPENINGS = ['', '', 'Sure, it is', 'Okay.', 'My card number is', 'Here it is.', 'The long number is'];
const ANSWERS = [
  'Okay.',
  'Yes, go on.',
  'Okay, I have got that.',
  'Thank you, please go ahead.',
  'What about the next four?',
  'May I have the rest?',
  'Right, I am typing that in now, carry on.',
];
const ASIDES = ['Hold on, I need my glasses.', 'Sorry, it is hard to read.', 'and then', 'um'];
const CORRECTIONS = ['No, sorry,', 'I mean', 'Wait, that is wrong. It is'];
const STYLES = ['groups', 'answers', 'answers', 'read-backs', 'corrections', 'asides'] as const;
const RATE_OFFSET = 24;
const NOISE_AMPLITUDE = 12;

export interface Dictation {
  readonly style: string;
  readonly said: string;
  /** 16 kHz PCM16 of equal length. */
  readonly caller: Buffer;
  readonly agent: Buffer;
  readonly mixed: Buffer;
}

const clips = new Map<string, Int16Array>();

/** Without the silence at its ends, so that pauses are as long as they are meant to be. */
function clipOf(path: string): Int16Array {
  const known = clips.get(path);
  if (known) return known;
  // Starting ffmpeg for each of flite's clips would cost as much as decoding it.
  const wav = readFileSync(path);
  const isReady = wav.readUInt32LE(RATE_OFFSET) === SAMPLE_RATE;
  const samples = isReady ? new Int16Array(new Uint8Array(wav.subarray(WAV_HEADER_BYTES)).buffer) : samplesOf(path);
  const isLoud = (sample: number): boolean => Math.abs(sample) > 60;
  const clip = samples.subarray(samples.findIndex(isLoud), samples.findLastIndex(isLoud));
  clips.set(path, clip);
  return clip;
}

/** `digitsFolder` has people's single digits, named as `7-speaker-take.wav`. A third of the callers are spliced from it. */
export function dictationOf(seed: number, digitsFolder: string): Dictation {
  const random = new Random(seed);
  const recorded = readdirSync(digitsFolder).filter((name) => name.endsWith('.wav'));
  const person = random.chance(1 / 3) ? random.pick(recorded)?.split('-')[1] : undefined;
  const inPairs = !person && random.chance(0.3);
  const voice = random.int(0, VOICES.length - 1);
  const style = random.pick(STYLES) as string;
  const parts: { side: number; at: number; clip: Int16Array }[] = [];
  const said: string[] = [];
  let at = SAMPLE_RATE / 4;

  const play = (side: number, text: string, path: string, pauseMs: number): void => {
    const clip = clipOf(path);
    parts.push({ side, at, clip });
    said.push(text);
    at += clip.length + (pauseMs * SAMPLE_RATE) / 1000;
  };
  const say = (side: number, text = ''): void => {
    const speaker = VOICES[(voice + side) % VOICES.length] as string;
    if (text) play(side, text, synthesized(text, speaker), random.int(200, 900));
  };
  const read = (side: number, digits: readonly number[]): void => {
    if (person && side === 0) {
      for (const [index, digit] of digits.entries()) {
        const take = random.pick(recorded.filter((name) => name.startsWith(`${digit}-${person}-`))) as string;
        play(0, `${UNITS[digit]}`, join(digitsFolder, take), index < digits.length - 1 ? 60 : random.int(200, 900));
      }
      return;
    }
    const zero = random.pick(['zero', 'oh']);
    const singly = (some: string): string => [...some].map((digit) => (+digit ? UNITS[+digit] : zero)).join(' ');
    const pairs = digits.join('').match(/..?/g) ?? [];
    const spoken = pairs.map((pair) => (inPairs && +pair >= 10 ? pair : singly(pair))).join(' ');
    say(side, spoken.replace(/\b([a-z]+) \1\b/, 'double $1'));
  };
  const digitsOf = (length: number): number[] => Array.from({ length }, () => random.int(0, 9));

  const groups = (random.chance(0.15) ? [4, 6, 5] : [4, 4, 4, 4]).map(digitsOf);
  const slip = random.int(0, groups.length - 1);
  say(0, random.pick(OPENINGS));
  for (const [index, group] of groups.entries()) {
    if (style === 'corrections' && index === slip) {
      read(0, [...group.slice(0, random.int(1, 2)), ...digitsOf(1)]);
      say(0, random.pick(CORRECTIONS));
    }
    read(0, group);
    if (style === 'read-backs') read(1, group);
    if (index === groups.length - 1) break;
    if (style === 'answers') say(1, random.pick(ANSWERS));
    if (style === 'asides' && random.chance(0.6)) say(0, random.pick(ASIDES));
  }
  if (random.chance(0.25)) {
    say(1, 'So that ends in');
    read(1, groups.at(-1)?.slice(-4) ?? []);
  } else if (random.chance(0.3)) {
    say(1, 'And the security code?');
    read(0, digitsOf(3));
  }

  const sideOf = (...sides: number[]): Buffer => {
    const samples = Int16Array.from({ length: at }, () => random.int(-NOISE_AMPLITUDE, NOISE_AMPLITUDE));
    for (const part of parts) if (sides.includes(part.side)) samples.set(part.clip, part.at);
    return Buffer.from(samples.buffer);
  };
  return { style, said: said.join(' '), caller: sideOf(0), agent: sideOf(1), mixed: sideOf(0, 1) };
}
