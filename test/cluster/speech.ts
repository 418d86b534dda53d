// One side of a call for k6 to play, made from people's recordings.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readReference, referencePath } from '../../src/cli/eval/references.js';
import { type Prompt, samplesOf, sentencePrompts } from '../support/prompts.js';
import { SAMPLE_RATE, silence } from '../support/speech.js';

export const CALL_SECONDS = 40;
const LONGEST_TURN_SECONDS = 7;
/** The agent's reply. An engine's limit counts on callers who listen too. */
const PAUSE_SECONDS = 3;
/** Neighbours in a folder are often by one speaker. */
const STRIDE = 5;

function recordingsIn(folder: string): Omit<Prompt, 'name'>[] {
  return readdirSync(folder)
    .filter((name) => !/\.(txt|json)$/.test(name))
    .sort()
    .flatMap((name) => {
      const path = join(folder, name);
      const reference = referencePath(path, false);
      return reference ? { path, said: readReference(reference).join(' ') } : [];
    });
}

/** `audio` is Opus, which fits in a ConfigMap. Without a folder, it is made from Asterisk's prompts. */
export function callerSpeech(folder?: string): { audio: Buffer; turns: object[] } {
  const recordings = (folder ? recordingsIn(folder) : sentencePrompts()).map((recording, n) => ({ ...recording, n }));
  const pcm = Buffer.from(silence(CALL_SECONDS));
  const turns = [];
  let start = 0.5;
  for (const { path, said } of recordings.sort((a, b) => (a.n % STRIDE) - (b.n % STRIDE))) {
    if (start + PAUSE_SECONDS > CALL_SECONDS) break;
    const samples = samplesOf(path);
    const end = start + samples.length / SAMPLE_RATE;
    if (end - start > LONGEST_TURN_SECONDS || end + 0.5 > CALL_SECONDS) continue;
    pcm.set(new Uint8Array(samples.buffer), 2 * Math.round(start * SAMPLE_RATE));
    turns.push({ text: said, start, end });
    start = end + PAUSE_SECONDS;
  }
  assert(
    turns.length >= 4,
    `${folder} needs more recordings of up to ${LONGEST_TURN_SECONDS} s with a .txt beside them`,
  );
  const encode = `-v error -f s16le -ar ${SAMPLE_RATE} -ac 1 -i - -c:a libopus -b:a 32k -f ogg -`;
  return { audio: execFileSync('ffmpeg', encode.split(' '), { input: pcm }), turns };
}
