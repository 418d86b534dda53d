import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction } from 'node:net';
import { unescape as percentDecoded } from 'node:querystring';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import ipaddr from 'ipaddr.js';
import type { Dispatcher } from 'undici';
import { OutboundError, outboundError } from './client.js';
import { proxyFor } from './proxy.js';

const MAX_REDIRECTS = 5;
const MAX_RESUMES = 20;
const RESOLVE_WITHIN_MS = 10_000;
const REDIRECTS_OF_GET = [301, 302, 303, 307, 308];
/** The others would turn the request into a GET, and lose its body. */
const REDIRECTS_WITH_BODY = [307, 308];

export interface Network {
  resolve(name: string): Promise<LookupAddress[]>;
  isPublic(address: string): boolean;
  /** Holds the proxy settings. */
  readonly env: NodeJS.ProcessEnv;
}

const REAL_NETWORK: Network = {
  resolve: (name) => lookup(name, { all: true }),
  isPublic: isPublicAddress,
  env: process.env,
};

export interface Message {
  readonly method: 'GET' | 'POST' | 'PUT';
  readonly headers?: Readonly<Record<string, string>>;
  /** It is read again after a redirect. */
  readonly body?: Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
}

/**
 * Makes every request to an address that a tenant chose. Each hop must be listed in `outbound.allow`. A name that only
 * a wildcard lists is resolved once, must be public, and is dialled at the addresses that were checked. Methods throw an
 * `OutboundError`, or the reason of the caller's signal.
 */
export class Outbound {
  readonly #allow: () => readonly string[];
  readonly #network: Network;

  constructor(allow: () => readonly string[], network: Network = REAL_NETWORK) {
    this.#allow = allow;
    this.#network = network;
  }

  lists(url: URL): boolean {
    return listing(this.#allow(), url) !== undefined;
  }

  /** Throws if a request would be refused. It contacts nobody but the resolver. */
  async check(url: URL): Promise<void> {
    await this.#checkedAddresses(url).catch((error) => Promise.reject(outboundError(error, 0)));
  }

  /** Reads only as fast as it is taken. `maxBytes` holds for the body as it is sent, and as it is inflated. */
  async *download(url: URL, maxBytes: number, bounds: TimeLimits): AsyncGenerator<Buffer> {
    const exchange = timed(bounds);
    try {
      const response = await this.#follow(url, { method: 'GET' }, exchange);
      const { statusCode, headers } = response;
      if (statusCode !== 200) throw new OutboundError('failed', `the server answered ${statusCode}`);
      if (Number(headers['content-length']) > maxBytes) throw tooLarge(maxBytes);
      const sent = bounded(this.#resuming(url, response, exchange), maxBytes);
      // Object stores send a file as it was stored, whatever encodings were asked for.
      const zipped = /^(x-)?gzip$/i.test(String(headers['content-encoding']));
      yield* zipped ? bounded(pipeline(sent, createGunzip(), ignore), maxBytes) : sent;
    } catch (error) {
      throw exchange.errorFor(error);
    } finally {
      exchange.end();
    }
  }

  /** Resolves if the answer is 2xx, whose body is not read. */
  async send(url: URL, message: Message, bounds: TimeLimits): Promise<void> {
    const exchange = timed(bounds);
    try {
      const { statusCode } = await this.#follow(url, message, exchange);
      if (statusCode >= 300) throw new OutboundError('failed', `the server answered ${statusCode}`);
    } catch (error) {
      throw exchange.errorFor(error);
    } finally {
      exchange.end();
    }
  }

  /**
   * A server may hang up on a reader that is waiting for the recognizers. If it can tell that the file is still the same,
   * it is asked for the rest.
   */
  async *#resuming(url: URL, first: Dispatcher.ResponseData, exchange: TimedExchange): AsyncGenerator<Buffer> {
    const { etag } = first.headers;
    for (let response = first, received = 0, resumes = 0; ; resumes++) {
      try {
        for await (const bytes of response.body) {
          received += bytes.length;
          yield bytes;
        }
        return;
      } catch (error) {
        const brokeOff = !exchange.signal.aborted && outboundError(error, exchange.idleMs).kind === 'failed';
        if (!brokeOff || resumes === MAX_RESUMES || typeof etag !== 'string' || etag.startsWith('W/')) throw error;
        const headers = { range: `bytes=${received}-`, 'if-range': etag };
        response = await this.#follow(url, { method: 'GET', headers }, exchange);
        if (response.headers.etag !== etag || !isRestFrom(received, response)) throw error;
      }
    }
  }

  async #follow(first: URL, message: Message, exchange: TimedExchange): Promise<Dispatcher.ResponseData> {
    const redirects = message.method === 'GET' ? REDIRECTS_OF_GET : REDIRECTS_WITH_BODY;
    for (let url = first, hop = 0; hop <= MAX_REDIRECTS; hop++) {
      const addresses = await this.#checkedAddresses(url, hop === 0 ? 'its' : "a redirect's");
      const response = await this.#request(url, addresses, message, exchange);
      // A body that is left unread fails when its connection is closed.
      response.body.on('error', ignore);
      const { location } = response.headers;
      if (!redirects.includes(response.statusCode) || typeof location !== 'string') return response;
      response.body.destroy();
      if (!URL.canParse(location, url.href)) throw new OutboundError('failed', 'a redirect leads to no valid URL');
      url = redirected(url, location);
    }
    throw new OutboundError('failed', `the server redirected more than ${MAX_REDIRECTS} times`);
  }

  /** Gives undefined for an origin that is listed exactly: the operator trusts it wherever it is. */
  async #checkedAddresses(url: URL, whose = 'its'): Promise<LookupAddress[] | undefined> {
    const listed = listing(this.#allow(), url);
    if (!listed) throw new OutboundError('refused', `${whose} origin is not in the gateway's outbound.allow`);
    if (listed === 'exact') return undefined;
    const host = url.hostname.replace(/^\[|\]$/g, '');
    const addresses = isIP(host) ? [{ address: host, family: isIP(host) }] : await this.#resolve(host);
    if (addresses.length > 0 && addresses.every(({ address }) => this.#network.isPublic(address))) return addresses;
    throw new OutboundError('refused', `${whose} address is not public, so outbound.allow must list the exact origin`);
  }

  /** A lookup cannot be cancelled, only left behind. */
  #resolve(name: string): Promise<LookupAddress[]> {
    return new Promise((resolve, reject) => {
      const late = setTimeout(reject, RESOLVE_WITHIN_MS, new OutboundError('stalled', 'no name server answered'));
      void this.#network
        .resolve(name)
        .then(resolve, reject)
        .finally(() => clearTimeout(late));
    });
  }

  async #request(
    url: URL,
    checked: LookupAddress[] | undefined,
    { method, headers, body }: Message,
    { signal, idleMs }: TimedExchange,
  ): Promise<Dispatcher.ResponseData> {
    // Loaded on first use, as most processes never call out.
    const { Agent, ProxyAgent } = await import('undici');
    signal.throwIfAborted();
    const proxy = proxyFor(url, this.#network.env);
    const resolve: Network['resolve'] = async (name) => checked ?? this.#network.resolve(name);
    // No connection is shared, so none outlives the check that allowed it.
    const dispatcher = proxy
      ? new ProxyAgent({ uri: proxy, proxyTunnel: false })
      : new Agent({ connect: { lookup: lookupBy(resolve), autoSelectFamily: true, timeout: idleMs } });
    signal.addEventListener('abort', () => void dispatcher.destroy().catch(ignore));
    return dispatcher.request({
      // A proxy that was given the name would resolve it again.
      origin: proxy && checked ? originAt(url, checked) : url.origin,
      path: url.pathname + url.search,
      method,
      headers: { ...headers, ...credentialsOf(url), host: url.host, 'user-agent': 'belay' },
      body: body && Readable.from(body, { objectMode: false }),
      headersTimeout: idleMs,
      bodyTimeout: idleMs,
      signal,
    });
  }
}

const ignore = (): void => {};

const tooLarge = (maxBytes: number): OutboundError => new OutboundError('too-large', `it is over ${maxBytes} bytes`);

async function* bounded(source: AsyncIterable<Buffer>, maxBytes: number): AsyncGenerator<Buffer> {
  let total = 0;
  for await (const bytes of source) {
    total += bytes.length;
    if (total > maxBytes) throw tooLarge(maxBytes);
    yield bytes;
  }
}

function isRestFrom(offset: number, { statusCode, headers }: Dispatcher.ResponseData): boolean {
  const [, first, last, size] = /^bytes (\d+)-(\d+)\/(\d+)$/.exec(String(headers['content-range'])) ?? [];
  return statusCode === 206 && Number(first) === offset && Number(last) === Number(size) - 1;
}

/** With `autoSelectFamily`, a socket asks for all of a name's addresses. */
function lookupBy(resolve: Network['resolve']): LookupFunction {
  return (name, _options, found) => {
    resolve(name).then(
      (addresses) => found(null, addresses),
      (error) => found(error, []),
    );
  };
}

/** IPv4 comes first, since the proxy may have no route to IPv6. */
function originAt({ protocol, port }: URL, addresses: readonly LookupAddress[]): string {
  const host = addresses.find(({ family }) => family === 4)?.address ?? `[${addresses[0]?.address}]`;
  return `${protocol}//${host}${port && `:${port}`}`;
}

/** Credentials go on to the same origin, as with curl, and to no other. */
function redirected(from: URL, location: string): URL {
  const to = new URL(location, from);
  if (to.origin !== from.origin || to.username || to.password) return to;
  return Object.assign(to, { username: from.username, password: from.password });
}

function credentialsOf({ username, password }: URL): { authorization?: string } {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(percentDecoded(`${username}:${password}`)).toString('base64')}` };
}

// The time that one request may take, with its redirects.

export interface TimeLimits {
  /** How long the server may keep us waiting. */
  readonly idleMs: number;
  /** For the whole exchange, with its redirects. */
  readonly totalMs: number;
  readonly signal: AbortSignal;
}

export interface TimedExchange {
  readonly signal: AbortSignal;
  readonly idleMs: number;
  errorFor(thrown: unknown): unknown;
  /** Closes its connections. */
  end(): void;
}

export function timed({ signal, idleMs, totalMs }: TimeLimits): TimedExchange {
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
  const errorFor = (thrown: unknown): unknown =>
    over.signal.aborted ? over.signal.reason : outboundError(thrown, idleMs);
  return { signal: over.signal, idleMs, errorFor, end };
}

// Which addresses a tenant may make a gateway contact.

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
