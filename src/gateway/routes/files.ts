import { createHash, type Hash } from 'node:crypto';
import { z } from 'zod';
import { prerecorded, prerecordedOptions } from '../../dialects/deepgram/file.js';
import { openAiErrors, optionsInput, renderTranscription, transcriptionOptions } from '../../dialects/openai/file.js';
import { commonRequest, ignoredHeader, refuseMisleading } from '../../dialects/options.js';
import { BelayError } from '../../protocol/errors.js';
import { prerecordedReply, transcription, verboseTranscription } from '../../protocol/files.js';
import { uploadedBytes } from '../files/body.js';
import { readForm } from '../files/form.js';
import { Spools } from '../files/spool.js';
import { transcribeFile } from '../files/transcribe.js';
import { parsed } from '../http/request-input.js';
import { json, type Route, route, text } from '../http/route.js';
import type { Services } from '../services.js';
import { leaving } from '../streams/endings.js';

const FILE_ROUTE = { method: 'POST', port: 'public', scope: 'stt:listen' } as const;
const audioFile = z.file().describe('WAV, MP3, M4A, AAC, FLAC, Ogg or WebM. The format is found from the bytes');

export function fileRoutes(services: Services): Route[] {
  const spools = new Spools(services);
  return [prerecordedRoute(services, spools), transcriptionsRoute(services, spools)];
}

function prerecordedRoute(services: Services, spools: Spools): Route {
  return route({
    ...FILE_ROUTE,
    path: '/v1/listen',
    summary: "Transcribe a file, in Deepgram's prerecorded API",
    query: prerecordedOptions,
    upload: { 'application/octet-stream': audioFile },
    replies: { 200: { description: 'The whole transcript', content: { 'application/json': prerecordedReply } } },
    async handle(call) {
      const { request, query } = call;
      refuseMisleading(request.search);
      if (services.draining) throw leaving();
      const digest = createHash('sha256');
      const bytes = bareFile(uploadedBytes(request, services.config), digest);
      const transcript = await spools.lend(call.principal.tenant, (spool) =>
        transcribeFile(services, call, commonRequest(query), bytes, spool),
      );
      const reply = prerecorded(transcript, digest.digest('hex'), query.utterances);
      return json(reply, 200, ignoredHeader(request.search, prerecordedOptions));
    },
  });
}

/** Hashes a body, and refuses one that is a link or a form. Clients label bodies carelessly, so the bytes decide. */
async function* bareFile(body: AsyncIterable<Buffer>, digest: Hash): AsyncGenerator<Buffer> {
  let first = true;
  for await (const bytes of body) {
    const head = first ? bytes.toString('latin1', 0, 256) : '';
    first = false;
    if (/^\s*\{\s*"\w+"\s*:/.test(head) || /^--.+\r\ncontent-/i.test(head)) {
      const why = head.startsWith('--') ? 'this path takes no form' : 'Belay fetches no url';
      throw new BelayError('BAD_REQUEST', `${why}: send the file's own bytes as the body`);
    }
    digest.update(bytes);
    yield bytes;
  }
}

/** OpenAI's own clients send the file before the options that choose its pool, so it waits on disk for them. */
function transcriptionsRoute(services: Services, spools: Spools): Route {
  return route({
    ...FILE_ROUTE,
    path: '/v1/audio/transcriptions',
    summary: "Transcribe a file, in OpenAI's API",
    upload: { 'multipart/form-data': transcriptionOptions.extend({ file: audioFile }) },
    replies: {
      200: {
        description: 'The whole transcript, as `response_format` asks. SRT is text/plain',
        content: {
          'application/json': z.union([transcription, verboseTranscription]),
          'text/plain': z.string(),
          'text/vtt': z.string(),
          'text/event-stream': z.string(),
        },
      },
    },
    errors: openAiErrors,
    handle(call) {
      if (services.draining) throw leaving();
      return spools.lend(call.principal.tenant, async (spool) => {
        const fields = await readForm(call.request, services.config, spool);
        refuseMisleading(call.request.search);
        refuseMisleading(fields);
        const options = parsed(transcriptionOptions, optionsInput(fields), 'BAD_OPTION');
        const { model, language } = options;
        const transcript = await transcribeFile(services, call, { model, language, format: {} }, spool.read(), spool);

        const served = services.config.pools[transcript.stream.pool]?.languages;
        const spoken = language ?? (served?.length === 1 ? served[0] : undefined);
        const { mediaType, body } = renderTranscription(transcript, { ...options, language: spoken });
        const names = new URLSearchParams(
          [...fields.keys()].map((name): [string, string] => [name.replace(/\[\d*\]$/, ''), '']),
        );
        const reply = text(body, mediaType);
        return { ...reply, headers: { ...reply.headers, ...ignoredHeader(names, transcriptionOptions) } };
      });
    },
  });
}
