// What was said in a recording: the `.txt` beside it, or for each channel a `.json` of phrases.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { extname } from 'node:path';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { z } from 'zod';

/** About 20 hours of speech as text. The time to align two texts grows with the product of their lengths. */
const MAX_TEXT_CHARACTERS = 1_000_000;
const MAX_FILE_BYTES = 16 * 2 ** 20;

const phrasesSchema = z.array(
  z.object({ channel: z.int().min(0).max(99), start: z.number().optional(), text: z.string() }),
);

/** The file that holds a recording's words, if there is one. */
export function referencePath(recording: string, multichannel: boolean): string | undefined {
  const stem = recording.slice(0, recording.length - extname(recording).length);
  return (multichannel ? ['json', 'txt'] : ['txt'])
    .flatMap((ending) => [`${recording}.${ending}`, `${stem}.${ending}`, `${stem}.${ending.toUpperCase()}`])
    .find(existsSync);
}

/** A text for each channel. A `.txt` has one. */
export function readReference(path: string): string[] {
  if (statSync(path).size > MAX_FILE_BYTES) throw tooLong(path);
  const text = textOf(path);
  const channels = /\.json$/i.test(path) ? channelsOf(text, path) : [text];
  if (channels.some(({ length }) => length > MAX_TEXT_CHARACTERS)) throw tooLong(path);
  return channels;
}

const tooLong = (path: string): Error =>
  new Error(`${path} is too long to score: the limit is ${MAX_TEXT_CHARACTERS} characters, so split the recording`);

function textOf(path: string): string {
  const bytes = readFileSync(path);
  try {
    const text = new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
    if (!text.includes('\0')) return text;
  } catch {
    // The message below says more than the decoder's.
  }
  throw new Error(`${path} is not UTF-8, nor UTF-16 with a byte-order mark: save it as UTF-8`);
}

function channelsOf(json: string, path: string): string[] {
  try {
    const phrases = phrasesSchema.parse(JSON.parse(json)).sort((one, other) => (one.start ?? 0) - (other.start ?? 0));
    const channels: string[] = [];
    for (const { channel, text } of phrases) channels[channel] = `${channels[channel] ?? ''}${text}\n`;
    return Array.from(channels, (text) => text ?? '');
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    const cause = issue ? `${z.core.toDotPath(issue.path) || 'the top'}: ${issue.message}` : (error as Error).message;
    throw new Error(`${path} must be a list such as [{"channel": 0, "start": 1.5, "text": "hello"}]: ${cause}`);
  }
}
