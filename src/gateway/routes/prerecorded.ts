import { z } from 'zod';
import { prerecordedOptions } from '../../dialects/deepgram/file.js';
import { acceptedReply, audioFile, linkBody, prerecordedReply } from '../../protocol/files.js';
import { CallbackAcceptor } from '../callbacks/acceptor.js';
import type { CallbackWorker } from '../callbacks/worker.js';
import type { FileJobs } from '../files/jobs.js';
import { transcribePrerecorded } from '../files/prerecorded.js';
import { downloadedBytes, hashed, linkOrFile, uploadedBytes } from '../files/source.js';
import { json, okJson, type Route, route } from '../http/route.js';
import type { Services } from '../services.js';

export function prerecordedRoute(services: Services, jobs: FileJobs, worker: CallbackWorker): Route {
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
