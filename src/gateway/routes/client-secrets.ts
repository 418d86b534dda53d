import { decodeJwt } from 'jose';
import { openAiErrors } from '../../dialects/errors.js';
import { changedSession, DEFAULT_SETTINGS, resolve, sessionOf } from '../../dialects/realtime/settings.js';
import { BelayError } from '../../protocol/errors.js';
import { type AudioInputChange, clientSecretReply, clientSecretRequest } from '../../protocol/realtime.js';
import { termsOfPrompt } from '../../text/terms/prompt.js';
import { CLIENT_SECRET_PREFIX } from '../http/access.js';
import { okJson, type Route, route, secretJson } from '../http/route.js';
import type { Services } from '../services.js';
import { offerTo } from './live.js';

/** A secret travels in a header, and servers and proxies bound those. */
const MAX_SECRET_SETTINGS_BYTES = 2000;

export function clientSecretsRoute(services: Services): Route {
  return route('POST /v1/realtime/client_secrets', 'stt:grant', {
    summary: "Make a short-lived key that can only listen, and that carries a Realtime session's settings",
    body: clientSecretRequest,
    replies: okJson('The key', clientSecretReply),
    errors: openAiErrors,
    async handle({ principal, requestId, body }) {
      const settings = changedSession(DEFAULT_SETTINGS, body.session);
      resolve(settings, offerTo(services, principal.tenant));
      const realtime = fitForSecret(body.session?.audio?.input ?? {});
      const { token } = await services.tenancy.grant(principal, body.expires_after.seconds, { realtime });
      const value = CLIENT_SECRET_PREFIX + token;
      const reply = { value, expires_at: decodeJwt(token).exp, session: sessionOf(requestId, settings) };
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
