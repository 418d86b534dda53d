import { randomUUID } from 'node:crypto';
import { decodeJwt } from 'jose';
import { z } from 'zod';
import { openAiErrors } from '../../dialects/openai/errors.js';
import { commonOptions, termsOfPrompt, textOptionsOf } from '../../dialects/options.js';
import { RealtimeLive, type Resolver } from '../../dialects/realtime/live.js';
import {
  changedSession,
  DEFAULT_SETTINGS,
  formatOf,
  languagesOf,
  realtimeTextOptions,
  sessionOf,
  turnSettingsOf,
} from '../../dialects/realtime/settings.js';
import { warningHeaders } from '../../dialects/warning-headers.js';
import { BelayError } from '../../protocol/errors.js';
import {
  type AudioInput,
  clientSecretReply,
  clientSecretRequest,
  type SessionChange,
  serverEvent,
  sessionChange,
} from '../../protocol/realtime.js';
import { textQuery } from '../../protocol/text-options.js';
import { isJwt } from '../../tenancy/tokens.js';
import { CLIENT_SECRET_PREFIX, credentialOf } from '../http/credentials.js';
import { RequestNote } from '../http/request-note.js';
import { type Call, json, type Route, route, socketRoute } from '../http/route.js';
import type { Headers } from '../http/transport.js';
import type { Services } from '../services.js';
import { acceptSocket } from '../socket/live-socket.js';
import { RealtimeSocket } from '../socket/realtime-socket.js';
import { admit } from '../streams/admission.js';

const PATH = '/v1/realtime';
/** A secret travels in a header, and servers and proxies bound those. */
const MAX_SECRET_SETTINGS_BYTES = 2000;

const realtimeOptions = commonOptions.pick({ model: true, traceparent: true, tag: true }).extend({
  ...textQuery.shape,
  intent: z.literal('transcription', 'must be transcription, since Belay has no spoken replies').optional(),
});

export const realtimeRoutes = (services: Services): Route[] => [socket(services), clientSecrets(services)];

function socket(services: Services): Route {
  return socketRoute({
    method: 'GET',
    path: PATH,
    port: 'public',
    scope: 'stt:listen',
    summary: "Transcribe live audio over a WebSocket, in OpenAI's Realtime protocol",
    query: realtimeOptions,
    replies: { 101: { description: 'A WebSocket of these events', content: { 'application/json': serverEvent } } },
    errors: openAiErrors,
    async upgrade(call) {
      const { headers } = call.request;
      const { model } = call.query;
      const fromUrl = changedSession(DEFAULT_SETTINGS, { audio: { input: { transcription: model ? { model } : {} } } });
      const settings = changedSession(fromUrl, settingsInSecret(headers));
      const resolve = resolver(services, call.principal.tenant, call.query);
      const transcription = await admit(services, call, resolve(settings).request, 'live');
      const dialect = new RealtimeLive(transcription, settings, resolve);
      return {
        ...acceptSocket(call, transcription, dialect, warningHeaders(transcription.warnings)),
        open: (socket) =>
          new RealtimeSocket(socket, transcription, {
            services,
            tenant: call.principal.tenant,
            dialect,
            readmit: (request) => admit(services, again(call), request, 'live'),
          }),
      };
    },
  });
}

/** The same handshake as a request of its own, for the next transcription on its socket. */
function again(call: Call): Call {
  const requestId = randomUUID();
  const note = new RequestNote(requestId, `GET ${PATH}`);
  note.read(call.request.search, realtimeOptions);
  return { ...call, requestId, note };
}

function clientSecrets(services: Services): Route {
  return route({
    method: 'POST',
    path: `${PATH}/client_secrets`,
    port: 'public',
    scope: 'stt:grant',
    summary: "Make a short-lived key that can only listen, and that carries a Realtime session's settings",
    body: clientSecretRequest,
    replies: { 200: { description: 'The key', content: { 'application/json': clientSecretReply } } },
    errors: openAiErrors,
    async handle({ principal, requestId, body }) {
      const settings = changedSession(DEFAULT_SETTINGS, body.session);
      resolver(services, principal.tenant)(settings);
      const realtime = fitForSecret(body.session?.audio?.input ?? {});
      const { token } = await services.tenancy.grant(principal, body.expires_after.seconds, { realtime });
      const value = CLIENT_SECRET_PREFIX + token;
      const reply = { value, expires_at: decodeJwt(token).exp, session: sessionOf(requestId, settings) };
      return json(reply, 200, { 'cache-control': 'no-store' });
    },
  });
}

/** A prompt that holds no keywords has no effect, so a long one is left out and not refused. */
function fitForSecret(input: Partial<AudioInput>): Partial<AudioInput> {
  const { prompt, ...transcription } = input.transcription ?? {};
  const choices = termsOfPrompt(prompt).length > 0 ? [input] : [input, { ...input, transcription }];
  const fitting = choices.find((choice) => Buffer.byteLength(JSON.stringify(choice)) <= MAX_SECRET_SETTINGS_BYTES);
  if (fitting) return fitting;
  const limit = `a client secret holds ${MAX_SECRET_SETTINGS_BYTES} bytes of settings at most`;
  throw new BelayError('BAD_REQUEST', `${limit}: send the keywords in session.update`);
}

/** The router has checked the token's signature. An API key is no JWT, and carries none. */
function settingsInSecret(headers: Headers): SessionChange | undefined {
  const token = credentialOf(headers);
  if (!isJwt(token)) return undefined;
  return sessionChange.safeParse({ audio: { input: decodeJwt(token).realtime } }).data;
}

/** Clients always name one of OpenAI's models in their settings, so the URL's counts unless theirs chooses a pool. */
function resolver(
  { pools, tenancy }: Services,
  tenant: string,
  url: Partial<z.output<typeof realtimeOptions>> = {},
): Resolver {
  const mayUse = (pool: string): boolean => tenancy.rules.mayUse(tenant, pool);
  return (settings) => {
    const named = settings.transcription.model;
    const chosen = pools.choose(named);
    const model = chosen.name === named || chosen !== pools.choose() ? named : (url.model ?? named);
    const [first, second] = languagesOf(settings);
    const pool = pools.choose(model, first, mayUse);
    if (!mayUse(pool.name)) throw new BelayError('POOL_NOT_ALLOWED', `the tenant may not use the pool "${pool.name}"`);
    // Given several languages, the model is left to detect one.
    const choice = second ? { model: pool.name } : { model, language: first };
    const request = {
      ...choice,
      format: formatOf(settings),
      text: realtimeTextOptions(settings, textOptionsOf(url)),
      interims: true,
      ...turnSettingsOf(settings.turn_detection),
    };
    return { pool: pool.name, request };
  };
}
