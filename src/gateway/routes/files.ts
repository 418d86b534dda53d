import { PassThrough } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import { prerecordedOptions } from '../../dialects/deepgram/file.js';
import { openAiErrors, warningHeaders } from '../../dialects/errors.js';
import {
  isStreamed,
  settingsIn,
  showsSpeakers,
  type TranscriptionOptions,
  transcriptionOptions,
  transcriptionRequest,
  unappliedOptions,
} from '../../dialects/openai/file.js';
import { mediaTypeOf, sentencesIn, TranscriptEvents, transcriptionParts } from '../../dialects/openai/file-reply.js';
import { refuseCallback } from '../../dialects/options.js';
import { sentencesOf } from '../../dialects/passages.js';
import type { Warning } from '../../protocol/common.js';
import {
  acceptedReply,
  audioFile,
  diarizedTranscription,
  linkBody,
  prerecordedReply,
  transcription,
  verboseTranscription,
} from '../../protocol/files.js';
import { CallbackAcceptor } from '../callbacks/acceptor.js';
import type { CallbackWorker } from '../callbacks/worker.js';
import { formReader } from '../files/form.js';
import type { FileJob, FileJobs } from '../files/jobs.js';
import { transcribePrerecorded } from '../files/prerecorded.js';
import { downloadedBytes, hashed, linkOrFile, MIB, uploadedBytes } from '../files/source.js';
import { type FileOrder, transcribeFile } from '../files/transcribe.js';
import { parsedOptions, withoutBrackets } from '../http/query.js';
import { json, okJson, type Route, route, slicedBody } from '../http/route.js';
import type { Reply } from '../http/transport.js';
import { type Services, toClientError } from '../services.js';

export function fileRoutes(services: Services, jobs: FileJobs, callbacks: CallbackWorker): Route[] {
  const openAi = [openAiFileRoute(services, jobs, 'transcribe'), openAiFileRoute(services, jobs, 'translate')];
  return [prerecordedRoute(services, jobs, callbacks), ...openAi];
}

function prerecordedRoute(services: Services, jobs: FileJobs, worker: CallbackWorker): Route {
  const callbacks = new CallbackAcceptor(services, jobs, worker);
  return route('POST /v1/listen', 'stt:listen', {
    summary: "Transcribe a file, in Deepgram's prerecorded API",
    query: prerecordedOptions,
    upload: { 'application/octet-stream': audioFile, 'application/json': linkBody },
    replies: okJson(
      "The whole transcript, or with `callback` the request's id",
      z.union([prerecordedReply, acceptedReply]),
    ),
    async handle(call) {
      const { request, query } = call;
      const sent = uploadedBytes(request, services.config);
      if (query.callback) {
        await callbacks.accept(call, new URL(query.callback), sent);
        return json({ request_id: call.requestId });
      }
      const { job, body: received } = await jobs.open(call, request, sent);
      const body = await linkOrFile(received);
      const over = new AbortController();
      void request.finished.then(() => over.abort());
      const bytes = body instanceof URL ? downloadedBytes(services, body, over.signal) : body;
      return { status: 200, ...(await transcribePrerecorded(services, job, query, hashed(bytes))) };
    },
  });
}

const TASKS = {
  transcribe: { path: '/v1/audio/transcriptions', summary: "Transcribe a file, in OpenAI's API" },
  translate: { path: '/v1/audio/translations', summary: "Translate a file into English, in OpenAI's API" },
};

/** OpenAI's own clients send the file before the options that choose its pool, so it waits on disk for them. */
function openAiFileRoute(services: Services, jobs: FileJobs, task: keyof typeof TASKS): Route {
  return route(`POST ${TASKS[task].path}`, 'stt:listen', {
    summary: TASKS[task].summary,
    // Some clients can add to the URL but not to the form.
    query: transcriptionOptions,
    upload: { 'multipart/form-data': transcriptionOptions.extend({ file: audioFile }) },
    replies: {
      200: {
        description: 'The whole transcript, as `response_format` asks. SRT is text/plain',
        content: {
          'application/json': z.union([transcription, verboseTranscription, diarizedTranscription]),
          'text/plain': z.string(),
          'text/vtt': z.string(),
          'text/event-stream': z.string(),
        },
      },
    },
    errors: openAiErrors,
    async handle(call) {
      const { request } = call;
      const readForm = formReader(request);
      const { job, body } = await jobs.open(call, request, uploadedBytes(request, services.config, MIB));
      const { fields, file } = await readForm(body, job.spool);
      const given = settingsIn(withoutBrackets([...request.search, ...fields]));
      refuseCallback(given);
      const options = parsedOptions(transcriptionOptions, given);
      call.note.read(settingsIn(fields), transcriptionOptions);
      for (const [name, reason] of unappliedOptions(options, given)) call.note.ignore(name, reason);
      const order = orderOf(options, task);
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

function orderOf(options: TranscriptionOptions, task: keyof typeof TASKS): FileOrder {
  const { language, languages: among } = options;
  return {
    request: { ...transcriptionRequest(options), detectLanguage: true, task: task === 'translate' ? task : undefined },
    diarize: showsSpeakers(options),
    known: showsSpeakers(options)
      ? { names: options.known_speaker_names, references: options.known_speaker_references }
      : undefined,
    detection: language === undefined && among.length > 0 ? { option: 'languages', among } : undefined,
  };
}

/** The 200 waits for the first text, so that a file which fails before then gets its proper status. */
function streamed(services: Services, job: FileJob, order: FileOrder, file: AsyncIterable<Uint8Array>): Promise<Reply> {
  const writer = new TranscriptEvents(order.diarize === true);
  const events = new PassThrough({ objectMode: true });
  return new Promise((resolve, reject) => {
    let begun = false;
    const send = (event: string, warnings: readonly Warning[] = job.requester.note.warnings): void => {
      events.write(event);
      if (begun) return;
      begun = true;
      const headers = { 'cache-control': 'no-cache', 'x-accel-buffering': 'no', ...warningHeaders(warnings) };
      resolve({
        status: 200,
        headers: { 'content-type': 'text/event-stream; charset=utf-8', ...headers },
        body: { events },
      });
    };
    const onSegment: FileOrder['onSegment'] = (segment, { sampleRate }) => {
      for (const sentence of sentencesOf([segment], sampleRate)) send(writer.sentence(sentence, sampleRate));
      return true;
    };
    transcribeFile(services, job, { ...order, onSegment }, file)
      .then(async (transcript) => {
        const { stream, warnings } = transcript;
        for (const sentence of transcript.diarized ? sentencesIn(transcript) : []) {
          send(writer.sentence(sentence, stream.sampleRate, transcript), warnings);
          await setImmediate();
        }
        send(writer.done(transcript), warnings);
      })
      .catch((error: unknown) => {
        if (!begun) reject(error);
        else if (!job.signal.aborted) send(writer.failed(toClientError(error, services.log)));
      })
      .finally(() => events.end());
  });
}
