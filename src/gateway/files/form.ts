import { pipeline } from 'node:stream/promises';
import busboy, { type Busboy } from 'busboy';
import { MAX_KNOWN_SPEAKERS } from '../../dialects/openai/file.js';
import { BelayError } from '../../protocol/errors.js';
import type { IncomingRequest } from '../http/transport.js';
import type { TempFile } from './disk.js';
import type { FileJob } from './jobs.js';
import { badReferences } from './speakers.js';

/** Longer fields are cut short. No valid option is this long except `prompt`, whose rest is not needed. */
const MAX_FIELD_BYTES = 2048;
const MAX_PARTS = 512;
/** The limit for a known speaker's reference: 10 s of 24-bit stereo at 48 kHz, in base64. */
const MAX_REFERENCE_BYTES = 4 * 1024 * 1024;
const REFERENCE = /^known_speaker_references(\[\d*\])?$/;

const badForm = (why: string): BelayError => new BelayError('BAD_REQUEST', why);

/** Refuses at once what the headers rule out. */
export function formParser({ headers }: IncomingRequest): Busboy {
  const notMultipart = 'the body must be multipart/form-data, with its boundary in the Content-Type';
  // busboy also takes a URL-encoded form, which holds no file and has no parts to limit (G9).
  if (!/^multipart\//i.test(headers['content-type'] ?? '')) throw badForm(notMultipart);
  // Clients leave out the quotes that a boundary with `=` or `/` needs, and other servers let them.
  const type = headers['content-type']?.replace(/(;\s*boundary=)([^";]*[^";\s])/i, '$1"$2"');
  try {
    return busboy({ headers: { 'content-type': type }, limits: { fieldSize: MAX_REFERENCE_BYTES, parts: MAX_PARTS } });
  } catch {
    throw badForm(notMultipart);
  }
}

/** Reads the whole form: its `file` onto the job's disk, and its fields, whichever side of the file they are on. */
export async function readForm(
  body: AsyncIterable<Buffer>,
  parser: Busboy,
  job: FileJob,
): Promise<{ fields: URLSearchParams; file: TempFile }> {
  const fields: [string, string][] = [];
  let [files, references] = [0, 0];
  let stored: Promise<TempFile | undefined> | undefined;
  let failure: unknown;
  const fail = (error: unknown): undefined => {
    failure ??= error;
    parser.destroy();
  };
  const broken = (error: unknown): undefined =>
    fail(error instanceof BelayError ? error : badForm('the form is malformed, or breaks off before its end'));

  const countFile = (): void => {
    if (++files > 1) fail(badForm('the form has more than one file: send each in a request of its own'));
  };

  parser.on('error', broken);
  parser.on('field', (name, value, { valueTruncated }) => {
    // The copy lets go of the long string, which a slice would keep alive.
    if (!REFERENCE.test(name))
      fields.push([name, Buffer.from(value.slice(0, MAX_FIELD_BYTES)).toString('utf8', 0, MAX_FIELD_BYTES)]);
    else if (valueTruncated) fail(badReferences('each may be 10 s long and 4 MiB at most'));
    else if (++references > MAX_KNOWN_SPEAKERS) fail(badReferences(`may be given ${MAX_KNOWN_SPEAKERS} times at most`));
    else fields.push([name, value]);
  });
  parser.on('partsLimit', () => fail(badForm(`the form must have fewer than ${MAX_PARTS} parts`)));
  parser.on('file', (name, part, { filename }) => {
    // It may fail before anything has begun to read it.
    part.on('error', () => {});
    if (name === 'file') {
      countFile();
      // A parser that has failed still goes through the rest of its chunk, but would never end this stream.
      if (!parser.destroyed) stored = job.store(part).catch(broken);
      return;
    }
    // Clients may give a text field the type of a file, or a filename. Only a long part with a filename is a file.
    const field: [string, string] = [name, ''];
    let start = Buffer.alloc(0);
    fields.push(field);
    part.on('data', (bytes: Buffer) => {
      if (start.length > MAX_FIELD_BYTES) return;
      start = Buffer.concat([start, bytes.subarray(0, MAX_FIELD_BYTES + 1)]);
      field[1] = start.toString('utf8', 0, MAX_FIELD_BYTES);
      if (start.length > MAX_FIELD_BYTES && filename !== undefined) countFile();
    });
  });

  // After a failure, the pipeline would go on waiting for a client that has paused.
  const closed = new Promise((resolve) => parser.once('close', resolve));
  await Promise.race([pipeline(body, parser).catch(broken), closed]);
  const file = await stored;
  if (failure) throw failure;
  if (!file) throw badForm('the form has no file: send the audio as a part named "file", with a filename');
  return { fields: new URLSearchParams(fields), file };
}
