import { z } from 'zod';
import { prerecordedOptions } from '../../dialects/deepgram/file.js';
import { acceptedReply, audioFile, callbackSecretReply, linkBody, prerecordedReply } from '../../protocol/files.js';
import type { CallbackAcceptor } from '../callbacks/acceptor.js';
import { callbackSecret } from '../callbacks/sender.js';
import type { FileJobs } from '../files/jobs.js';
import { transcribePrerecorded } from '../files/prerecorded.js';
import { downloadedBytes, hashed, linkOrFile } from '../files/source.js';
import { uploadedBytes } from '../files/upload-body.js';
import { json, type Route, route } from '../http/route.js';
import type { Services } from '../services.js';

export function prerecordedRoute(services: Services, jobs: FileJobs, callbacks: CallbackAcceptor): Route {
  return route({
    method: 'POST',
    path: '/v1/listen',
    port: 'public',
    scope: 'stt:listen',
    summary: "Transcribe a file, in Deepgram's prerecorded API",
    query: prerecordedOptions,
    upload: { 'application/octet-stream': audioFile, 'application/json': linkBody },
    replies: {
      200: {
        description: "The whole transcript, or with `callback` the request's id",
        content: { 'application/json': z.union([prerecordedReply, acceptedReply]) },
      },
    },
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

export function callbackSecretRoute({ secrets }: Services): Route {
  return route({
    method: 'GET',
    path: '/v1/callbacks/secret',
    port: 'public',
    // A browser's token can listen, and must not be able to forge a callback.
    scope: 'stt:grant',
    summary: "Get the secret that this tenant's callbacks are signed with",
    replies: { 200: { description: 'The secret', content: { 'application/json': callbackSecretReply } } },
    handle: ({ principal }) =>
      json({ secret: callbackSecret(secrets, principal.tenant) }, 200, { 'cache-control': 'no-store' }),
  });
}
