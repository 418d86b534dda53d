// Turns a folder of recorded calls into what finalize.js plays, since k6 can neither list a folder nor decode audio.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sidesOf } from '../src/cli/eval/call.js';
import { readReference, referencePath } from '../src/cli/eval/references.js';
import { planInputs } from '../src/cli/transcribe/inputs.js';
import { wavHeader } from '../test/support/files.js';

const FRAME_SECONDS = 0.02;
/** finalize.js adds this to a turn's end again. */
const FINALIZE_AFTER_FRAMES = 10;

/**
 * Writes a WAV file for each side that speaks, and gives the path of their list, which is the setting `SIDES`. It takes
 * the folders that `belay eval` does, and finds the turns' ends in the audio as that does.
 */
export async function writeSides(recordings: string, out: string): Promise<string> {
  const list: object[] = [];
  for (const [index, { path }] of planInputs([recordings], 'text', undefined).entries()) {
    const reference = referencePath(path, true);
    if (!reference) {
      console.warn(`${path} is left out: it needs its words beside it, in a .json or a .txt`);
      continue;
    }
    const said = readReference(reference);
    const sides = await sidesOf(path, /\.json$/i.test(reference), join(out, `${index}`), console.warn);
    for (const [channel, { samplesPath, finalizeFrames }] of sides.entries()) {
      if (finalizeFrames.length === 0) continue;
      const pcm = readFileSync(samplesPath);
      writeFileSync(samplesPath, Buffer.concat([wavHeader(pcm.length), pcm]));
      // A call is scored whole, so its words need not be divided among its turns.
      const turns = finalizeFrames.map((frames, turn) => ({
        text: turn === 0 ? (said[channel] ?? '') : '',
        end: (frames - FINALIZE_AFTER_FRAMES) * FRAME_SECONDS,
      }));
      list.push({ audio: samplesPath, turns });
    }
  }
  if (list.length === 0) throw new Error(`${recordings} has no recording with speech in it and its words beside it`);
  const listPath = join(out, 'sides.json');
  writeFileSync(listPath, JSON.stringify(list));
  return listPath;
}
