// Requests to addresses that a tenant chose: links to files, and callbacks. The first URL and each redirect must be
// listed in `outbound.allow`. An origin that is listed exactly is trusted wherever it is. A name that only a wildcard
// lists is resolved once, must be public, and is dialled at the addresses that were checked.
import { lookup } from 'node:dns/promises';
import ipaddr from 'ipaddr.js';
import { within } from '../store/deadline.js';
import type { Message, Policy, Response, Route } from './client.js';
import { bodyOf, isTimeout, OutboundError, request } from './client.js';

const MAX_REDIRECTS = 5;
const MAX_RESUMES = 20;
const RESOLVE_WITHIN_MS = 10_000;
const REDIRECTS_OF_GET = [301, 302, 303, 307, 308];
/** Other redirects would change the request to a GET, and lose its body. */
const REDIRECTS_WITH_BODY = [307, 308];

export interface TimeLimits {
  /** How long the server may keep us waiting. */
  readonly idleMs: number;
  /** For the whole exchange, with its redirects. */
  readonly totalMs: number;
  readonly signal: AbortSignal;
}

/** Its methods throw an `OutboundError`, or the reason of the caller's signal. */
export class Outbound {
  readonly #allow: () => readonly string[];

  constructor(allow: () => readonly string[]) {
    this.#allow = allow;
  }

  lists(url: URL): boolean {
    return listing(this.#allow(), url) !== undefined;
  }

  /** Throws if a request would be refused. It contacts nobody but the resolver. */
  async check(url: URL): Promise<void> {
    await this.#route(url, false).catch((error) => Promise.reject(outboundError(error, 0)));
  }

  /** Reads only as fast as it is taken. `maxBytes` holds for the body as it is sent, and as it is inflated. */
  download(url: URL, maxBytes: number, limits: TimeLimits): AsyncGenerator<Buffer> {
    return this.#exchange(url, { method: 'GET' }, limits, maxBytes);
  }

  /** Resolves if the answer is 2xx, whose body is not read. */
  async send(url: URL, message: Message, limits: TimeLimits): Promise<void> {
    await this.#exchange(url, message, limits).next();
  }

  /** One download or send, with all of its requests. Only a GET's body is read. Its connections close when it ends. */
  async *#exchange(url: URL, message: Message, limits: TimeLimits, maxBytes = 0): AsyncGenerator<Buffer> {
    const { signal, idleMs, totalMs } = limits;
    signal.throwIfAborted();
    const over = new AbortController();
    const late = new OutboundError('stalled', `it took more than ${totalMs / 1000} s`);
    const timer = setTimeout(() => over.abort(late), totalMs);
    const end = (): void => {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
      over.abort(signal.reason);
    };
    signal.addEventListener('abort', end);
    const isGet = message.method === 'GET';
    const redirects = isGet ? REDIRECTS_OF_GET : REDIRECTS_WITH_BODY;
    const policy: Policy = {
      env: process.env,
      idleMs,
      maxRedirects: MAX_REDIRECTS,
      signal: over.signal,
      route: (next, isRedirect) => this.#route(next, isRedirect),
      follows: ({ statusCode }) => redirects.includes(statusCode),
    };
    try {
      const response = await request(url, message, policy);
      const status = response.statusCode;
      if (isGet ? status !== 200 : status >= 300) throw new OutboundError('failed', `the server answered ${status}`);
      if (isGet) yield* bodyOf(response, { offset: 0, maxBytes, resume: resumer(url, response, policy) });
    } catch (error) {
      throw over.signal.aborted ? over.signal.reason : outboundError(error, idleMs);
    } finally {
      end();
    }
  }

  async #route(url: URL, isRedirect: boolean): Promise<Route> {
    const whose = isRedirect ? "a redirect's" : 'its';
    const listed = listing(this.#allow(), url);
    if (!listed) throw new OutboundError('refused', `${whose} origin is not in the gateway's outbound.allow`);
    if (listed === 'exact') return {};
    const host = url.hostname.replace(/^\[|\]$/g, '');
    // A lookup cannot be cancelled, only left behind. It gives an IP address back as it is.
    const addresses = await within(RESOLVE_WITHIN_MS, lookup(host, { all: true }));
    if (!addresses) throw new OutboundError('stalled', 'no name server answered');
    if (addresses.length > 0 && addresses.every(({ address }) => isPublicAddress(address))) return { addresses };
    throw new OutboundError('refused', `${whose} address is not public, so outbound.allow must list the exact origin`);
  }
}

/**
 * A server may hang up on a reader that is waiting for the recognizers. If it can tell that the file is still the same,
 * it is asked for the rest.
 */
function resumer(url: URL, first: Response, policy: Policy): (offset: number, error: unknown) => Promise<Response> {
  const { etag } = first.headers;
  let resumes = 0;
  return async (offset, error) => {
    const brokeOff = !policy.signal?.aborted && !isTimeout(error);
    if (!brokeOff || resumes++ === MAX_RESUMES || typeof etag !== 'string' || etag.startsWith('W/')) throw error;
    const headers = { range: `bytes=${offset}-`, 'if-range': etag };
    const response = await request(url, { method: 'GET', headers }, policy);
    if (response.headers.etag !== etag || !isRestFrom(offset, response)) throw error;
    return response;
  };
}

function isRestFrom(offset: number, { statusCode, headers }: Response): boolean {
  const [, first, last, size] = /^bytes (\d+)-(\d+)\/(\d+)$/.exec(String(headers['content-range'])) ?? [];
  return statusCode === 206 && Number(first) === offset && Number(last) === Number(size) - 1;
}

/** Keeps only the code of a network error, whose message may quote the address. */
function outboundError(thrown: unknown, idleMs: number): OutboundError {
  if (thrown instanceof OutboundError) return thrown;
  if (isTimeout(thrown)) return new OutboundError('stalled', `nothing came for ${idleMs / 1000} s`);
  const { code = (thrown as Error).name } = thrown as NodeJS.ErrnoException;
  return new OutboundError('failed', `${causeOf(String(code))} (${code})`);
}

function causeOf(code: string): string {
  if (/^(ENOTFOUND|EAI_)/.test(code)) return "the server's name does not resolve";
  if (/CERT|TLS|SSL|SIGNATURE/.test(code)) return "the server's TLS or its certificate is not valid";
  if (/^(UND_ERR_(SOCKET|RES_CONTENT_LENGTH_MISMATCH)|ECONNRESET|EPIPE)$/.test(code)) return 'the connection broke off';
  if (code.startsWith('Z_')) return 'the body is not whole gzip, as its Content-Encoding says';
  return 'the server could not be reached';
}

/** How `outbound.allow` lists a URL's origin, if it does. */
export function listing(allow: readonly string[], url: URL): 'exact' | 'wildcard' | undefined {
  const hosts = allow
    .map((origin) => new URL(origin))
    .filter(({ protocol, port }) => protocol === url.protocol && port === url.port)
    .map(({ hostname }) => hostname);
  if (hosts.some((host) => !host.startsWith('*') && host === url.hostname)) return 'exact';
  return hosts.some((host) => host.startsWith('*') && url.hostname.endsWith(host.slice(1))) ? 'wildcard' : undefined;
}

const GLOBAL_V6 = ipaddr.parseCIDR('2000::/3');
/** An IPv6-only network reaches each IPv4 address under this prefix. */
const NAT64 = ipaddr.parseCIDR('64:ff9b::/96');

/** False for private, loopback, link-local and all other reserved addresses, and for those that wrap one. */
export function isPublicAddress(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.parse(text);
  if (address.kind() === 'ipv6') {
    if (address.match(NAT64)) return isPublicAddress(address.toByteArray().slice(-4).join('.'));
    if (!address.match(GLOBAL_V6)) return false;
  }
  return address.range() === 'unicast';
}
