// Where the page's tokens come from: `belay dev` hands them out, and elsewhere the visitor brings one. Every error's
// message is meant for the visitor.
const GRANT_SECONDS = 900;
/** The longest life that a gateway gives a granted token. */
const SHORT_LIVED_SECONDS = 3600;
const ANSWER_TIMEOUT_MS = 4000;
const MAKE_ONE = 'Make one with “belay token --tenant NAME --ttl 15m”.';

export const GATEWAY_AWAY = 'The gateway is not answering: check that it is running.';
const RECOGNIZER_AWAY = 'The recognizer is not answering: look at the gateway’s log.';

/** A pool, as `GET /v1/models` lists it. */
export interface ListedModel {
  readonly name: string;
  readonly languages: readonly string[];
  readonly runtime?: 'streaming' | 'offline';
  readonly available: boolean;
}

/** How a terminal names the `belay` command, a WAV file and the client library. */
export interface Paths {
  readonly command: string;
  readonly sample: string;
  readonly client: string;
}

/** The visitor has to paste a token. The message says why, unless there has been none yet. */
export class TokenNeeded extends Error {}

/** Known if the gateway is a `belay dev`. */
export let devPaths: Paths | undefined;
let visitor: { token: string; expiresAt: number } | undefined;

export async function currentToken(): Promise<string> {
  if (visitor && Date.now() < visitor.expiresAt) return visitor.token;
  if (visitor) throw new TokenNeeded('Your token has expired: paste another.');
  const { ok, body } = await request<{ access_token: string; paths: Paths }>('demo/token', { method: 'POST' });
  if (!ok) throw new TokenNeeded();
  devPaths = body.paths;
  return body.access_token;
}

/** Keeps only a short-lived token. */
export async function acceptToken(pasted: string): Promise<void> {
  const token = pasted.trim().replace(/^(bearer|token)\s+/i, '');
  if (!/^[!-~]+$/.test(token)) throw new TokenNeeded(`That is not a token. ${MAKE_ONE}`);
  const { ok, body } = await request<{ access_token: string; expires_in: number }>('v1/auth/grant', {
    method: 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify({ ttl_seconds: GRANT_SECONDS }),
  });
  if (ok) {
    visitor = { token: body.access_token, expiresAt: Date.now() + body.expires_in * 1000 };
    return;
  }
  if (body.err_code !== 'MISSING_SCOPE') throw refusal(body);
  await modelFor(token);
  const expiresAt = expiryOf(token);
  if (expiresAt - Date.now() > SHORT_LIVED_SECONDS * 1000) {
    throw new TokenNeeded(`That token lasts over an hour and cannot be exchanged. ${MAKE_ONE}`);
  }
  visitor = { token, expiresAt };
}

type Refusal = { err_code?: string; err_msg?: string };
type Answer<T> = { ok: boolean; body: T & Refusal };

/** Checks that a token works, and gives the model that a stream would get. */
export async function modelFor(token: string): Promise<ListedModel> {
  const headers = { authorization: `Bearer ${token}` };
  const { ok, body } = await request<{ stt: ListedModel[] }>('v1/models', { headers });
  if (!ok) throw refusal(body);
  const [first] = body.stt;
  if (!first) throw new TokenNeeded('That token’s tenant may use no model here: paste another.');
  return first;
}

function refusal({ err_code: code, err_msg: message = '' }: Refusal): TokenNeeded {
  if (code === 'MISSING_SCOPE') return new TokenNeeded(`That token lacks the scope stt:listen. ${MAKE_ONE}`);
  return new TokenNeeded(`The gateway refused the token: ${message.replace(/\.$/, '')}. ${MAKE_ONE}`);
}

export async function request<T>(path: string, init: RequestInit = {}, json = true): Promise<Answer<T>> {
  try {
    const response = await fetch(path, { ...init, signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) });
    // A 5xx means that the gateway is stopping, or that a proxy cannot reach it.
    if (response.status < 500) return { ok: response.ok, body: json ? await response.json() : {} };
  } catch {}
  throw new Error(GATEWAY_AWAY);
}

/** Throws unless the gateway takes new streams, and has a recognizer for this model. */
export async function checkReady({ available }: ListedModel): Promise<void> {
  // A gateway that is stopping lets go of its recognizers first.
  await request('readyz', {}, false);
  if (!available) throw new Error(RECOGNIZER_AWAY);
}

/** An API key does not show when it expires. */
function expiryOf(token: string): number {
  try {
    const [, claims = ''] = token.split('.');
    return JSON.parse(atob(claims.replaceAll('-', '+').replaceAll('_', '/'))).exp * 1000 || Number.POSITIVE_INFINITY;
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}
