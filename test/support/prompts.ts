// Debian's Asterisk prompts: a person's speech, with its text. They are installed, and never committed.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { silence } from './speech.js';

const G722_BYTES_PER_SECOND = 8000;
const SOUNDS = '/usr/share/asterisk/sounds/en';
export const PROMPT_TEXTS = '/usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz';

export interface Prompt {
  readonly name: string;
  readonly said: string;
  readonly path: string;
}

/** The English prompts, less those that are only tones or silence. */
export function asteriskPrompts(): Prompt[] {
  if (!existsSync(PROMPT_TEXTS)) throw new Error('install asterisk-core-sounds-en and asterisk-core-sounds-en-g722');
  return [...`${gunzipSync(readFileSync(PROMPT_TEXTS))}`.matchAll(/^(?!silence\/)([\w/-]+): ([^[].*)$/gm)]
    .map(([, name = '', said = '']) => ({ name, said: said.trim(), path: `${SOUNDS}/${name}.g722` }))
    .filter(({ path }) => existsSync(path));
}

/** The 153 that word error is measured on: five or more words, under 20 s, and with no digit or symbol in their text. */
export function sentencePrompts(): Prompt[] {
  return asteriskPrompts().filter(
    ({ said, path }) =>
      said.split(/\s+/).length >= 5 && !/[\d[(*#]/.test(said) && statSync(path).size < 20 * G722_BYTES_PER_SECOND,
  );
}

/** The clips as one recording, with a second of silence after each. */
export function joinedClips(clips: readonly Int16Array[]): Buffer {
  return Buffer.concat(clips.flatMap(({ buffer }) => [Buffer.from(buffer), silence(1)]));
}

/** Any audio file as 16 kHz mono samples. */
export function samplesOf(path: string): Int16Array {
  const output = ['-ar', '16000', '-ac', '1', '-f', 's16le', '-'];
  const pcm = execFileSync('ffmpeg', ['-v', 'error', '-i', path, ...output], { maxBuffer: 2 ** 27 });
  return new Int16Array(new Uint8Array(pcm).buffer);
}
