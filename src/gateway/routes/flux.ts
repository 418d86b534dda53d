import { FluxLive } from '../../dialects/flux/live.js';
import { fluxOptions, fluxRequest, settingsFromQuery } from '../../dialects/flux/settings.js';
import { refuseMisleading } from '../../dialects/options.js';
import { warningHeaders } from '../../dialects/warning-headers.js';
import { serverMessage } from '../../protocol/flux.js';
import { redactableLanguage } from '../../text/settings.js';
import { type Route, socketRoute } from '../http/route.js';
import type { Services } from '../services.js';
import { acceptSocket } from '../socket/live-socket.js';
import { admit } from '../streams/admission.js';
import { poolRouteOf } from '../streams/placement.js';

/** Flux's clients have no KeepAlive, and ping twice a minute. This makes the default idle timeout Flux's 60 s. */
const IDLE_TIMEOUTS = 6;

export function fluxRoute(services: Services): Route {
  return socketRoute({
    method: 'GET',
    path: '/v2/listen',
    port: 'public',
    scope: 'stt:listen',
    summary: "Transcribe live audio turn by turn over a WebSocket, in Deepgram's Flux protocol",
    query: fluxOptions,
    replies: { 101: { description: 'A WebSocket of these messages', content: { 'application/json': serverMessage } } },
    async upgrade(call) {
      refuseMisleading(call.request.search);
      const { tenant } = call.principal;
      const { model } = call.query;
      const settings = settingsFromQuery(call.query);
      const request = fluxRequest(call.query, settings);
      const [firstHint] = settings.language_hints;
      const { pool } = poolRouteOf(services, tenant, { model, language: request.language ?? firstHint }, 'live');
      const forced = services.tenancy.rules.limitsOf(tenant).options ?? {};
      const checkLanguage = (language: string): void => {
        services.pools.choose(pool.name, language);
        redactableLanguage(language, request.text ?? {}, forced);
      };
      for (const hint of settings.language_hints) checkLanguage(hint);

      const idleTimeoutMs = IDLE_TIMEOUTS * services.config.session.idleTimeoutMs;
      const asked = { ...request, model: firstHint ? pool.name : model, idleTimeoutMs };
      const transcription = await admit(services, call, asked, 'live');
      const dialect = new FluxLive(transcription, { model, settings, forced, checkLanguage });
      return acceptSocket(call, transcription, dialect, warningHeaders(transcription.warnings));
    },
  });
}
