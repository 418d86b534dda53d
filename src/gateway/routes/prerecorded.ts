import { createHash, type Hash } from 'node:crypto';
import { type PrerecordedOptions, prerecorded, prerecordedOptions } from '../../dialects/deepgram/file.js';
import { jsonParts } from '../../dialects/lazy-json.js';
import { commonRequest, refuseMisleading } from '../../dialects/options.js';
import { warningHeaders } from '../../dialects/warning-headers.js';
import { BelayError } from '../../protocol/errors.js';
import { audioFile, prerecordedReply } from '../../protocol/files.js';
import { uploadedBytes } from '../files/body.js';
import type { FileJob, FileJobs } from '../files/jobs.js';
import { transcribeFile } from '../files/transcribe.js';
import { type Route, route } from '../http/route.js';
import { slicedBody } from '../http/sliced-body.js';
import type { Reply } from '../http/transport.js';
import type { Services } from '../services.js';

export function prerecordedRoute(services: Services, jobs: FileJobs): Route {
  return route({
    method: 'POST',
    path: '/v1/listen',
    port: 'public',
    scope: 'stt:listen',
    summary: "Transcribe a file, in Deepgram's prerecorded API",
    query: prerecordedOptions,
    upload: { 'application/octet-stream': audioFile },
    replies: { 200: { description: 'The whole transcript', content: { 'application/json': prerecordedReply } } },
    async handle(call) {
      const { request, query } = call;
      refuseMisleading(request.search);
      const bytes = bareFile(uploadedBytes(request, services.config));
      const job = await jobs.open(call, request.signal, request.finished);
      return transcribePrerecorded(services, job, query, bytes);
    },
  });
}

/** The reply for a file's bytes, wherever they come from. */
export async function transcribePrerecorded(
  services: Services,
  job: FileJob,
  options: PrerecordedOptions,
  bytes: AsyncIterable<Uint8Array>,
): Promise<Reply> {
  const { diarize, detect_language: detect, utterances, utt_split: split } = options;
  if (split !== undefined && !utterances) job.applicant.note.ignore('utt_split', 'it needs utterances=true');
  const among = detect.filter((value) => !/^true$/i.test(value));
  const detection = detect.length > 0 ? { option: 'detect_language', among } : undefined;
  const order = { request: commonRequest(options), diarize, detection };
  const digest = createHash('sha256');
  const transcript = await transcribeFile(services, job, order, hashed(bytes, digest));
  const sha256 = digest.digest('hex');
  return {
    status: 200,
    headers: { 'content-type': 'application/json', ...warningHeaders(transcript.warnings) },
    body: await slicedBody(() => jsonParts(prerecorded(transcript, sha256, options))),
  };
}

async function* hashed(source: AsyncIterable<Uint8Array>, digest: Hash): AsyncGenerator<Uint8Array> {
  for await (const bytes of source) {
    digest.update(bytes);
    yield bytes;
  }
}

/** Refuses a body that is a link or a form. Clients label bodies carelessly, so the bytes decide. */
async function* bareFile(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let first = true;
  for await (const bytes of body) {
    const head = first ? bytes.toString('latin1', 0, 256) : '';
    first = false;
    if (/^\s*\{\s*"\w+"\s*:/.test(head) || /^--.+\r\ncontent-/i.test(head)) {
      const why = head.startsWith('--') ? 'this path takes no form' : 'Belay fetches no url';
      throw new BelayError('BAD_REQUEST', `${why}: send the file's own bytes as the body`);
    }
    yield bytes;
  }
}
