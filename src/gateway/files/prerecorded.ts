// A file's transcript in Deepgram's API, for a client that waits and for a callback alike.

import { createHash } from 'node:crypto';
import { type PrerecordedOptions, prerecorded, prerecordedOrder } from '../../dialects/deepgram/file.js';
import { warningHeaders } from '../../dialects/errors.js';
import { jsonParts } from '../../dialects/lazy-json.js';
import { slicedBody } from '../http/route.js';
import type { SizedBody } from '../http/transport.js';
import type { Services } from '../services.js';
import { TempFile } from './disk.js';
import type { FileJob } from './jobs.js';
import { downloadedBytes } from './source.js';
import { transcribeFile } from './transcribe.js';

export async function transcribePrerecorded(
  services: Services,
  job: FileJob,
  options: PrerecordedOptions,
  source: URL | AsyncIterable<Uint8Array>,
): Promise<{ headers: Record<string, string>; body: Uint8Array | SizedBody }> {
  const { utterances, utt_split: split, callback, callback_method: method } = options;
  if (split !== undefined && !utterances) job.requester.note.ignore('utt_split', 'it needs utterances=true');
  if (method && !callback) job.requester.note.ignore('callback_method', 'it needs callback');
  const bytes = source instanceof URL ? downloadedBytes(services, source, job.signal) : source;
  const hash = createHash('sha256');
  async function* hashed(): AsyncGenerator<Uint8Array> {
    for await (const part of bytes) {
      hash.update(part);
      yield part;
    }
  }
  const stored = bytes instanceof TempFile;
  const transcript = await transcribeFile(services, job, prerecordedOrder(options), stored ? bytes : hashed());
  // A stored file may have been read twice, or only by ffmpeg, so it is hashed in a pass of its own.
  if (stored) for await (const part of bytes) hash.update(part);
  const sha256 = hash.digest('hex');
  return {
    headers: { 'content-type': 'application/json', ...warningHeaders(transcript.warnings) },
    body: await slicedBody(() => jsonParts(prerecorded(transcript, sha256, options))),
  };
}
