import { decodeJwt } from 'jose';
import { CALL_POLICY } from '../../contract/policy.js';
import type { LiveProtocol, Offer, StreamRequest } from '../../dialects/dialect.js';
import { openAiErrors, warningHeaders } from '../../dialects/errors.js';
import { refuseCallback } from '../../dialects/options.js';
import { changedSession, DEFAULT_SETTINGS, resolve, sessionOf } from '../../dialects/realtime/settings.js';
import { BelayError } from '../../protocol/errors.js';
import { type AudioInputChange, clientSecretReply, clientSecretRequest } from '../../protocol/realtime.js';
import { isJwt, mintGrant } from '../../tenancy/tokens.js';
import { termsOfPrompt } from '../../text/terms/prompt.js';
import { CLIENT_SECRET_PREFIX, credentialOf, offered } from '../http/access.js';
import { RequestNote } from '../http/request-note.js';
import { okJson, type Route, route, secretJson } from '../http/route.js';
import { idHeaders } from '../http/router.js';
import type { Services } from '../services.js';
import { LiveSocket } from '../socket/live-socket.js';
import { Transcription } from '../streams/transcription.js';

/** Serves one live protocol: it admits what the handshake asks for, and gives the socket to the protocol's dialect. */
export function liveRoute(services: Services, protocol: LiveProtocol): Route {
  const { path, summary, query, messages, errors } = protocol;
  return route(`GET ${path}`, 'stt:listen', {
    summary,
    query,
    errors,
    replies: { 101: { description: 'A WebSocket of these messages', content: { 'application/json': messages } } },
    async upgrade({ principal, note, request: handshake, query: options }) {
      const { headers, search } = handshake;
      refuseCallback(search);
      services.messageBuffers.refuseIfShed(principal.tenant);
      const token = credentialOf(headers);
      const { request, open } = protocol.negotiate({
        ...offerTo(services, principal.tenant),
        query: options,
        claims: isJwt(token) ? decodeJwt(token) : {},
        idleTimeoutMs: services.config.session.idleTimeoutMs,
      });
      const requester = { principal, note, request: handshake };
      const transcription = await Transcription.open(services, requester, request, CALL_POLICY);

      // Each stream on a socket is a request of its own, with its own record. This lasts as long as the socket, so it
      // keeps only what it needs of the handshake.
      const readmit = (next: StreamRequest): Promise<Transcription> => {
        const note = new RequestNote(`GET ${path}`).read(search, query);
        return Transcription.open(services, { principal, note, request: { headers, search } }, next, CALL_POLICY);
      };
      return {
        protocol: offered(headers)?.protocol,
        headers: { ...idHeaders(transcription.id), ...warningHeaders(transcription.warnings) },
        open: (socket) => new LiveSocket(services, socket, open(transcription), transcription, readmit),
        abandon(fault): void {
          if (fault) transcription.fail(fault);
          transcription.drop();
        },
      };
    },
  });
}

function offerTo({ pools, tenancy }: Services, tenant: string): Offer {
  const forced = tenancy.rules.limitsOf(tenant).options ?? {};
  return { pools, forced, mayUse: (pool) => tenancy.rules.mayUse(tenant, pool) };
}

/** A secret travels in a header, and servers and proxies bound those. */
const MAX_SECRET_SETTINGS_BYTES = 2000;

export function clientSecretsRoute(services: Services): Route {
  return route('POST /v1/realtime/client_secrets', 'stt:grant', {
    summary: "Make a short-lived key that can only listen, and that carries a Realtime session's settings",
    body: clientSecretRequest,
    replies: okJson('The key', clientSecretReply),
    errors: openAiErrors,
    async handle({ principal, note, body }) {
      const settings = changedSession(DEFAULT_SETTINGS, body.session);
      resolve(settings, offerTo(services, principal.tenant));
      const realtime = fitForSecret(body.session?.audio?.input ?? {});
      const { token } = await mintGrant(services.secrets, principal, body.expires_after.seconds, { realtime });
      const value = CLIENT_SECRET_PREFIX + token;
      const reply = { value, expires_at: decodeJwt(token).exp, session: sessionOf(note.id, settings) };
      return secretJson(reply);
    },
  });
}

/** A prompt that holds no keywords has no effect, so a long one is left out and not refused. */
function fitForSecret(input: AudioInputChange): AudioInputChange {
  const { prompt, ...transcription } = input.transcription ?? {};
  const choices = termsOfPrompt(prompt).length > 0 ? [input] : [input, { ...input, transcription }];
  const fitting = choices.find((choice) => Buffer.byteLength(JSON.stringify(choice)) <= MAX_SECRET_SETTINGS_BYTES);
  if (fitting) return fitting;
  const limit = `a client secret holds ${MAX_SECRET_SETTINGS_BYTES} bytes of settings at most`;
  throw new BelayError('BAD_REQUEST', `${limit}: send the keywords in session.update`);
}
