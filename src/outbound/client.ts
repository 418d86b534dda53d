// The HTTP client for links, callbacks and model downloads. It follows redirects, goes through the proxy that the
// environment names, and resumes a body that breaks off. What a request may do is up to its `Policy`: `Outbound` has one
// for addresses that tenants choose, and the model hub has another.
//
// undici's interceptors cannot do this work. Its redirects turn a POST into a GET and cannot send a streamed body again,
// and its retries would join the halves of two different files when the server gives no ETag.
import type { LookupAddress } from 'node:dns';
import { unescape as percentDecoded } from 'node:querystring';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type { Dispatcher } from 'undici';
import { dispatcherFor, proxyFor } from './proxy.js';

export type Response = Dispatcher.ResponseData;
type Headers = Readonly<Record<string, string>>;

export interface Message {
  readonly method: 'GET' | 'HEAD' | 'POST' | 'PUT';
  readonly headers?: Headers;
  /** It is read again after a redirect. */
  readonly body?: Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
}

/** How one URL is reached. */
export interface Route {
  /** Addresses that were checked. Only these are dialled, and the name is not resolved again. */
  readonly addresses?: LookupAddress[];
  /** For this URL alone, and not for those that it redirects to. */
  readonly headers?: Headers;
}

export interface Policy {
  /** Holds the proxy settings. */
  readonly env: NodeJS.ProcessEnv;
  /** How long the server may be silent, before an answer or within one. */
  readonly idleMs: number;
  readonly maxRedirects: number;
  readonly signal?: AbortSignal;
  /** Is asked about the first URL and about each redirect's. It refuses by throwing. */
  route(url: URL, isRedirect: boolean): Promise<Route>;
  /** Whether to go on to the `Location` of this response. */
  follows(response: Response): boolean;
}

/** Its message holds no part of a URL, since even a host's name may be a secret (G11). */
export class OutboundError extends Error {
  override readonly name = 'OutboundError';
  readonly kind: 'refused' | 'failed' | 'stalled' | 'too-large';

  constructor(kind: OutboundError['kind'], message: string) {
    super(message);
    this.kind = kind;
  }
}

export const isTimeout = (error: unknown): boolean => /^UND_ERR_\w+_TIMEOUT$/.test(`${Object(error).code}`);

/** Gives the response at the end of the redirects. Its connection closes when its body has been read or destroyed. */
export async function request(first: URL, message: Message, policy: Policy): Promise<Response> {
  for (let url = first, hop = 0; hop <= policy.maxRedirects; hop++) {
    const response = await requestOnce(url, message, await policy.route(url, hop > 0), policy);
    const { location } = response.headers;
    if (typeof location !== 'string' || !policy.follows(response)) return response;
    response.body.destroy();
    url = redirected(url, location);
  }
  throw new OutboundError('failed', `the server redirected more than ${policy.maxRedirects} times`);
}

/** No connection is shared, so none outlives the check that allowed it. */
async function requestOnce(url: URL, message: Message, route: Route, policy: Policy): Promise<Response> {
  const { env, idleMs, signal } = policy;
  const proxy = proxyFor(url, env);
  const { addresses } = route;
  const dispatcher = await dispatcherFor(proxy, idleMs, addresses);
  signal?.throwIfAborted();
  const close = (): void => {
    signal?.removeEventListener('abort', close);
    dispatcher.destroy().catch(ignore);
  };
  signal?.addEventListener('abort', close);
  try {
    const response = await dispatcher.request({
      // A proxy that was given the name would resolve it again.
      origin: proxy && addresses ? originAt(url, addresses) : url.origin,
      path: url.pathname + url.search,
      method: message.method,
      headers: { ...message.headers, ...credentialsOf(url), ...route.headers, host: url.host, 'user-agent': 'belay' },
      body: message.body && Readable.from(message.body, { objectMode: false }),
      signal,
    });
    // A body that is left unread fails when its connection is closed.
    response.body.on('error', ignore).on('close', close);
    return response;
  } catch (error) {
    close();
    throw error;
  }
}

interface BodyOptions {
  /** How much of the file the caller already has. */
  readonly offset: number;
  /** For the whole file, both as it is sent and as it is inflated. */
  readonly maxBytes: number;
  /** The body broke off at `offset`. Gives a response with the rest, or nothing if no more is needed, or throws. */
  resume(offset: number, error: unknown): Promise<Response | undefined>;
}

/** A file's bytes, read only as fast as they are taken. */
export async function* bodyOf(response: Response, options: BodyOptions): AsyncGenerator<Buffer> {
  const { headers, body } = response;
  try {
    if (Number(headers['content-length']) > options.maxBytes) throw tooLarge(options);
    const sent = bounded(resuming(response, options), options);
    // Object stores send a file as it was stored, whatever encodings were asked for.
    const zipped = /^(x-)?gzip$/i.test(String(headers['content-encoding']));
    yield* zipped ? bounded(pipeline(sent, createGunzip(), ignore), options) : sent;
  } finally {
    body.destroy();
  }
}

async function* resuming(first: Response, { offset, resume }: BodyOptions): AsyncGenerator<Buffer> {
  for (let response: Response | undefined = first; response; ) {
    // A server that ignores a range sends the file from its start.
    let position = response.statusCode === 206 ? offset : 0;
    try {
      for await (const bytes of response.body) {
        const fresh: Buffer = bytes.subarray(offset - position);
        position += bytes.length;
        offset += fresh.length;
        yield fresh;
      }
      return;
    } catch (error) {
      response = await resume(offset, error);
    }
  }
}

async function* bounded(source: AsyncIterable<Buffer>, options: BodyOptions): AsyncGenerator<Buffer> {
  let total = options.offset;
  for await (const bytes of source) {
    total += bytes.length;
    if (total > options.maxBytes) throw tooLarge(options);
    yield bytes;
  }
}

const ignore = (): void => {};

const tooLarge = ({ maxBytes }: BodyOptions): Error => new OutboundError('too-large', `it is over ${maxBytes} bytes`);

/** IPv4 comes first, since the proxy may have no route to IPv6. */
function originAt({ protocol, port }: URL, addresses: readonly LookupAddress[]): string {
  const host = addresses.find(({ family }) => family === 4)?.address ?? `[${addresses[0]?.address}]`;
  return `${protocol}//${host}${port && `:${port}`}`;
}

/** Credentials go on to the same origin, as with curl, and to no other. */
function redirected(from: URL, location: string): URL {
  const to = URL.parse(location, from.href);
  if (!to) throw new OutboundError('failed', 'a redirect leads to no valid URL');
  if (to.origin !== from.origin || to.username || to.password) return to;
  return Object.assign(to, { username: from.username, password: from.password });
}

function credentialsOf({ username, password }: URL): Headers {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(percentDecoded(`${username}:${password}`)).toString('base64')}` };
}
