// A file's transcript in Deepgram's API, for a client that waits and for a callback alike.
import { type PrerecordedOptions, prerecorded } from '../../dialects/deepgram/file.js';
import { diarizes } from '../../dialects/deepgram/words.js';
import { warningHeaders } from '../../dialects/errors.js';
import { jsonParts } from '../../dialects/lazy-json.js';
import { commonRequest } from '../../dialects/options.js';
import { slicedBody } from '../http/route.js';
import type { SizedBody } from '../http/transport.js';
import type { Services } from '../services.js';
import type { FileJob } from './jobs.js';
import type { HashedBytes } from './source.js';
import { type FileOrder, transcribeFile } from './transcribe.js';

export function fileOrderOf(options: PrerecordedOptions): FileOrder {
  const { detect_language: detect } = options;
  const among = detect.filter((value) => !/^true$/i.test(value));
  const detection = detect.length > 0 ? { option: 'detect_language', among } : undefined;
  return { request: commonRequest(options), diarize: diarizes(options), detection };
}

export async function transcribePrerecorded(
  services: Services,
  job: FileJob,
  options: PrerecordedOptions,
  source: HashedBytes,
): Promise<{ headers: Record<string, string>; body: Uint8Array | SizedBody }> {
  const { utterances, utt_split: split, callback, callback_method: method } = options;
  if (split !== undefined && !utterances) job.requester.note.ignore('utt_split', 'it needs utterances=true');
  if (method && !callback) job.requester.note.ignore('callback_method', 'it needs callback');
  const transcript = await transcribeFile(services, job, fileOrderOf(options), source.bytes);
  const sha256 = source.sha256();
  return {
    headers: { 'content-type': 'application/json', ...warningHeaders(transcript.warnings) },
    body: await slicedBody(() => jsonParts(prerecorded(transcript, sha256, options))),
  };
}
