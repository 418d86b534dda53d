import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import { prerecordedOptions } from '../../dialects/deepgram/file.js';
import { openAiErrors, warningHeaders } from '../../dialects/errors.js';
import type { FileOrder } from '../../dialects/file-transcript.js';
import {
  isStreamed,
  settingsIn,
  transcriptionOptions,
  transcriptionOrder,
  unappliedOptions,
} from '../../dialects/openai/file.js';
import { mediaTypeOf, TranscriptEvents, transcriptionParts } from '../../dialects/openai/file-reply.js';
import { refuseCallback } from '../../dialects/options.js';
import { sentencesIn, sentencesOf } from '../../dialects/passages.js';
import { anyTranscription, audioFile, linkBody, prerecordedReply } from '../../protocol/files.js';
import type { CallbackWorker } from '../callbacks/worker.js';
import type { TempFile } from '../files/disk.js';
import { formParser, readForm } from '../files/form.js';
import type { FileJob, FileJobs } from '../files/jobs.js';
import { linkOrFile, uploadedBytes } from '../files/source.js';
import { type SegmentListener, transcribeFile, transcribePrerecorded } from '../files/transcribe.js';
import { parsedOptions, withoutBrackets } from '../http/query.js';
import { json, okJson, type Route, route, slicedBody } from '../http/route.js';
import type { Reply } from '../http/transport.js';
import { type Services, toClientError } from '../services.js';
import { MIB } from '../streams/budget.js';

export function prerecordedRoute(services: Services, jobs: FileJobs, worker: CallbackWorker): Route {
  const reply = z.union([prerecordedReply, z.object({ request_id: z.string() }).describe('With `callback`')]);
  return route('POST /v1/listen', 'stt:listen', {
    summary: "Transcribe a file, in Deepgram's prerecorded API",
    query: prerecordedOptions,
    upload: { 'application/octet-stream': audioFile, 'application/json': linkBody },
    replies: okJson("The whole transcript, or with `callback` the request's id", reply),
    async handle(call) {
      const { request, query } = call;
      const sent = uploadedBytes(request, services.config);
      if (query.callback) {
        await worker.accept(call, sent);
        return json({ request_id: call.note.id });
      }
      const { job, body } = await jobs.openUpload(call, sent);
      return { status: 200, ...(await transcribePrerecorded(services, job, query, await linkOrFile(request, body))) };
    },
  });
}

const TASKS = {
  transcribe: { path: '/v1/audio/transcriptions', summary: "Transcribe a file, in OpenAI's API" },
  translate: { path: '/v1/audio/translations', summary: "Translate a file into English, in OpenAI's API" },
};

/** OpenAI's own clients send the file before the options that choose its pool, so it waits on disk for them. */
export function openAiFileRoute(services: Services, jobs: FileJobs, task: keyof typeof TASKS): Route {
  return route(`POST ${TASKS[task].path}`, 'stt:listen', {
    summary: TASKS[task].summary,
    // Some clients can add to the URL but not to the form.
    query: transcriptionOptions,
    upload: { 'multipart/form-data': transcriptionOptions.extend({ file: audioFile }) },
    replies: {
      200: {
        description: 'The whole transcript, as `response_format` asks. SRT is text/plain',
        content: {
          'application/json': anyTranscription,
          'text/plain': z.string(),
          'text/vtt': z.string(),
          'text/event-stream': z.string(),
        },
      },
    },
    errors: openAiErrors,
    async handle(call) {
      const { request } = call;
      const parser = formParser(request);
      const { job, body } = await jobs.openUpload(call, uploadedBytes(request, services.config, MIB));
      const { fields, file } = await readForm(body, parser, job);
      const given = settingsIn(withoutBrackets([...request.search, ...fields]));
      refuseCallback(given);
      const options = parsedOptions(transcriptionOptions, given);
      call.note.read(settingsIn(fields), transcriptionOptions);
      for (const [name, reason] of unappliedOptions(options, given)) call.note.ignore(name, reason);
      const order = transcriptionOrder(options, task);
      if (isStreamed(options)) return streamed(services, job, order, file);

      const transcript = await transcribeFile(services, job, order, file);
      return {
        status: 200,
        headers: {
          'content-type': `${mediaTypeOf(options.response_format)}; charset=utf-8`,
          ...warningHeaders(transcript.warnings),
        },
        body: await slicedBody(() => transcriptionParts(transcript, { ...options, task })),
      };
    },
  });
}

/** The 200 waits for the first text, so that a file which fails before then gets its proper status. */
async function streamed(services: Services, job: FileJob, order: FileOrder, file: TempFile): Promise<Reply> {
  const writer = new TranscriptEvents(order.diarize);
  const events = new PassThrough({ objectMode: true });
  const onSegment: SegmentListener = (segment, { sampleRate }) => {
    for (const sentence of sentencesOf([segment], sampleRate)) events.write(writer.sentence(sentence, sampleRate));
    events.emit('text');
  };
  const firstText = once(events, 'text').then(() => job.requester.note);
  const transcribing = transcribeFile(services, job, order, file, onSegment);
  const { warnings } = await Promise.race([firstText, transcribing]);
  transcribing
    .then(async (transcript) => {
      for (const sentence of transcript.diarized ? sentencesIn(transcript) : []) {
        events.write(writer.sentence(sentence, transcript.stream.sampleRate, transcript));
        await setImmediate();
      }
      events.end(writer.done(transcript));
    })
    .catch((error) => events.end(job.wanted() ? writer.failed(toClientError(error, services.log)) : undefined));
  const headers = { 'cache-control': 'no-cache', 'x-accel-buffering': 'no', ...warningHeaders(warnings) };
  return { status: 200, headers: { 'content-type': 'text/event-stream; charset=utf-8', ...headers }, body: { events } };
}
