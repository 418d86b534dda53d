// Who may call: where clients put their credentials, the delay for bad ones, and which web pages may read the replies.

import { setTimeout as sleep } from 'node:timers/promises';
import { BelayError } from '../../protocol/errors.js';
import { isJwt } from '../../tenancy/tokens.js';
import type { Headers, IncomingRequest, Reply } from './transport.js';

/** Frameworks send every credential under one scheme, so either kind of token may come under either. */
const SCHEME = /^(bearer|token)$/i;
/** OpenAI's browser clients offer the subprotocol `realtime`, and their key after this. */
const OPENAI_KEY = 'openai-insecure-api-key.';
/** OpenAI's SDK takes no other key in a browser. A grant follows it. */
export const CLIENT_SECRET_PREFIX = 'ek_';

/**
 * A browser cannot set headers on a WebSocket, so it offers the scheme and then the token as subprotocols. It fails the
 * connection unless `protocol` is selected.
 */
export function offered(headers: Headers): { protocol: string; token: string | undefined } | undefined {
  const protocols = (headers['sec-websocket-protocol'] ?? '').split(',').map((name) => name.trim());
  const key = protocols.find((name) => name.startsWith(OPENAI_KEY))?.slice(OPENAI_KEY.length);
  if (protocols.includes('realtime')) return { protocol: 'realtime', token: key };
  const index = protocols.findIndex((name) => SCHEME.test(name));
  const protocol = protocols[index];
  return protocol === undefined ? undefined : { protocol, token: protocols[index + 1] };
}

export function credentialOf(headers: Headers): string {
  const [scheme = '', value] = (headers.authorization ?? '').trim().split(/\s+/);
  const token = (SCHEME.test(scheme) && value) || offered(headers)?.token;
  const grant = token?.startsWith(CLIENT_SECRET_PREFIX) && token.slice(CLIENT_SECRET_PREFIX.length);
  if (token) return grant && isJwt(grant) ? grant : token;
  throw new BelayError(
    'INVALID_AUTH',
    'no token or API key: send "Authorization: Bearer KEY", or the subprotocols "bearer, KEY"',
  );
}

const WINDOW_MS = 1000;
/** This many refusals in a window are sent with no delay, which covers honest mistakes. */
const PROMPT_PER_WINDOW = 50;
/** A held refusal keeps its connection open (G9). */
const MAX_HELD = 10_000;

/**
 * Slows clients that keep sending bad credentials, by holding back their refusals, so that they leave the gateway's time
 * to others (G10). A limit by address would not do: behind a proxy, good requests come from the same one.
 */
export class AuthThrottle {
  #windowEndsAtMs = 0;
  #inWindow = 0;
  #held = 0;

  /** Resolves when a refusal may be sent. */
  async wait(): Promise<void> {
    const nowMs = performance.now();
    if (nowMs >= this.#windowEndsAtMs) [this.#windowEndsAtMs, this.#inWindow] = [nowMs + WINDOW_MS, 0];
    if (++this.#inWindow <= PROMPT_PER_WINDOW || this.#held >= MAX_HELD) return;
    this.#held++;
    // The delay grows with the number held, so that about 500 a second are answered at most, and not all together.
    await sleep((WINDOW_MS + 2 * this.#held) * (1 + Math.random()));
    this.#held--;
  }
}

/** The API alone. The demo page's routes hand out tokens, so no other site may read them. */
const SHARED_PATHS = /^\/(v1\/|openapi\.json$)/;
const EXPOSED_HEADERS = 'dg-error, dg-request-id, x-request-id, belay-ignored, belay-warnings, retry-after';
/** The longest that Chromium remembers a preflight. */
const PREFLIGHT_SECONDS = 7200;

/** Lets pages from `origins` call the API. It never allows cookies: a page has to hold a token of its own. */
export async function withCors(
  origins: readonly string[],
  request: IncomingRequest,
  serve: () => Promise<Reply>,
): Promise<Reply> {
  if (origins.length === 0 || !SHARED_PATHS.test(request.path)) return serve();
  const allowed = origins.includes('*') ? '*' : origins.find((each) => each === request.headers.origin);
  const reply = (allowed && preflightReply(request)) || (await serve());
  const grant = allowed && { 'access-control-allow-origin': allowed, 'access-control-expose-headers': EXPOSED_HEADERS };
  return { ...reply, headers: { ...reply.headers, vary: 'origin', ...grant } };
}

function preflightReply({ method, headers }: IncomingRequest): Reply | undefined {
  if (method !== 'OPTIONS' || !headers['access-control-request-method']) return undefined;
  return {
    status: 204,
    headers: {
      'access-control-allow-methods': 'GET, POST',
      // Each SDK adds headers of its own, and a wildcard would leave out Authorization.
      'access-control-allow-headers': headers['access-control-request-headers'] ?? 'authorization',
      'access-control-max-age': String(PREFLIGHT_SECONDS),
    },
  };
}
