import dns, { type LookupAddress } from 'node:dns';
import { once } from 'node:events';
import type { IncomingMessage, RequestListener } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { type AddressInfo, connect, isIP } from 'node:net';
import { pipeline } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { callbackify } from 'node:util';
import { gzipSync } from 'node:zlib';
import ipaddr from 'ipaddr.js';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { outboundOrigin } from '../../src/config/schema.js';
import type { TimeLimits } from '../../src/outbound/outbound.js';
import { isPublicAddress, listing, Outbound } from '../../src/outbound/outbound.js';
import { proxyFor } from '../../src/outbound/proxy.js';
import { listen } from '../models/fake-hub.js';
import { loopbackCertificate } from '../support/certificate.js';

const BOUNDS: TimeLimits = { idleMs: 60_000, totalMs: 60_000, signal: new AbortController().signal };
const LOOPBACK = [{ address: '127.0.0.1', family: 4 }];

/** Answers for every name, whether it is asked by the guard or by a socket. */
const resolve = vi.hoisted(() => vi.fn<(name: string) => Promise<LookupAddress[]>>());
vi.mock('node:dns/promises', async (original) => {
  const { lookup } = await original<typeof dns.promises>();
  return { lookup: (name: string, options: object) => (isIP(name) ? lookup(name, options) : resolve(name)) };
});

beforeEach(() => {
  resolve.mockReset().mockResolvedValue(LOOPBACK);
  const { lookup } = dns;
  const lookupName = callbackify((name: string, _options: unknown) => resolve(name));
  vi.spyOn(dns, 'lookup').mockImplementation((name, ...rest) => (isIP(name) ? lookup : lookupName)(name, ...rest));
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy']) vi.stubEnv(name, '').stubEnv(name.toUpperCase(), '');
});

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

/** Lets a test's own server stand for one on the internet. */
const countAsPublic = () => vi.spyOn(ipaddr.IPv4.prototype, 'range').mockReturnValue('unicast');

/** A server on loopback, and a caller whose resolver leads every name to it. `PORT` in an origin or URL is its port. */
async function setUp(allow: string[], listener: RequestListener) {
  const requests: IncomingMessage[] = [];
  const server = await listen((request, response) => {
    requests.push(request);
    listener(request, response);
  });
  onTestFinished(server.stop);
  const { port } = new URL(server.url);
  const urlOf = (pattern: string) => new URL(pattern.replace('PORT', port));
  const origins = allow.map((origin) => origin.replace('PORT', port));
  const outbound = new Outbound(() => origins);
  const get = (url: string, bounds: Partial<TimeLimits> = {}) =>
    text(outbound.download(urlOf(url), 1000, { ...BOUNDS, ...bounds }));
  return { requests, port, urlOf, outbound, get };
}

const ok: RequestListener = (_, response) => response.end('ok');

/** `/STATUS/HOST` redirects to that host, on the same port. */
const redirecting: RequestListener = (request, response) => {
  const [, status, host] = String(request.url).split('/');
  if (!status) return ok(request, response);
  response.writeHead(Number(status), { location: `http://${host}:${request.socket.localPort}/` }).end();
};

describe('the list', () => {
  const allow = ['https://*.store.test', 'http://Hooks.test:7000/', 'https://exact.store.test:443'];

  test.for([
    ['https://a.b.store.test/x', 'wildcard'],
    ['https://exact.store.test', 'exact'],
    ['http://me:pass@hooks.test:7000/x', 'exact'],
    ['https://store.test', undefined],
    ['https://otherstore.test', undefined],
    ['https://a.store.test.other.test', undefined],
    ['https://a.store.test@other.test', undefined],
    ['https://a.store.test:8443', undefined],
    ['http://a.store.test', undefined],
    ['http://hooks.test', undefined],
  ])('has %s as %s', ([url, listed]) => {
    expect(listing(allow, new URL(url as string))).toBe(listed);
  });

  test('takes origins, and nothing that only looks like one', () => {
    const valid = (origin: string) => outboundOrigin.safeParse(origin).success;
    expect([...allow, 'https://*', 'http://[::1]:80'].filter((origin) => !valid(origin))).toEqual([]);
    const mistakes = ['*', 'a.test', 'https://a.test/files', 'https://*a.test', 'https://a.*.test', 'ftp://a.test'];
    expect([...mistakes, 'https://me@a.test', 'https://a.test:99999'].filter(valid)).toEqual([]);
  });

  test('counts no private, loopback or link-local address as public, however it is wrapped', () => {
    const v4 = ['0.0.0.0', '10.1.2.3', '100.64.0.1', '127.9.9.9', '169.254.1.1', '172.31.0.1', '192.168.0.1'];
    const v6 = ['::', '::1', 'fe80::1', 'fd00::1', 'ff02::1', '::ffff:10.0.0.1', '64:ff9b::a00:1', '2002:a00:1::'];
    expect([...v4, ...v6].filter(isPublicAddress)).toEqual([]);
    expect(['172.32.0.1', '2a00::1', '64:ff9b::ac20:1'].map(isPublicAddress)).toEqual([true, true, true]);
  });
});

describe('a request', () => {
  test('reaches a private address only if its origin is listed exactly', async () => {
    const { get, requests } = await setUp(['http://*:PORT', 'http://exact.test:PORT'], ok);
    for (const host of ['wild.test', '127.0.0.1', '2130706433', '[::ffff:127.0.0.1]']) {
      await expect(get(`http://${host}:PORT`)).rejects.toThrow(/not public, so outbound\.allow/);
    }
    expect(requests).toEqual([]);
    expect(await get('http://exact.test:PORT')).toBe('ok');
  });

  test("is refused if any one of a name's addresses is private", async () => {
    countAsPublic().mockReturnValueOnce('unicast').mockReturnValue('private');
    const { get } = await setUp(['http://*.test:PORT'], ok);
    resolve.mockResolvedValue([...LOOPBACK, ...LOOPBACK]);
    await expect(get('http://a.test:PORT')).rejects.toThrow('not public');
  });

  test('dials the address that was checked, and does not ask again', async () => {
    countAsPublic();
    const { get, requests, port } = await setUp(['http://*.test:PORT'], ok);
    resolve.mockResolvedValueOnce(LOOPBACK).mockRejectedValue(new Error('the name has moved'));
    expect(await get('http://a.test:PORT')).toBe('ok');
    expect(requests[0]?.headers.host).toBe(`a.test:${port}`);
  });

  test('has each redirect checked, and takes no credentials to another origin', async () => {
    const allow = ['http://a.test:PORT', 'http://b.test:PORT', 'http://*.wild.test:PORT'];
    const { get, requests } = await setUp(allow, redirecting);
    await expect(get('http://a.test:PORT/302/c.test')).rejects.toThrow("a redirect's origin is not in");
    await expect(get('http://a.test:PORT/302/c.wild.test')).rejects.toThrow("a redirect's address is not public");
    expect(await get('http://me:pass@a.test:PORT/302/b.test')).toBe('ok');
    const credentials = requests.map(({ headers }) => headers.authorization);
    expect(credentials).toEqual([undefined, undefined, `Basic ${btoa('me:pass')}`, undefined]);
  });

  test('keeps its credentials through a redirect to the same origin', async () => {
    const { get, requests } = await setUp(['http://a.test:PORT'], redirecting);
    expect(await get('http://me:p%40ss@a.test:PORT/301/a.test')).toBe('ok');
    expect(requests.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill(`Basic ${btoa('me:p@ss')}`));
  });

  test('with a body follows only the redirects that keep it', async () => {
    const bodies: string[] = [];
    const { outbound, urlOf } = await setUp(['http://a.test:PORT'], async (request, response) => {
      bodies.push(String(await buffer(request)));
      redirecting(request, response);
    });
    const send = (url: string) => outbound.send(urlOf(url), { method: 'POST', body: [Buffer.from('text')] }, BOUNDS);
    await send('http://a.test:PORT/308/a.test');
    await expect(send('http://a.test:PORT/302/a.test')).rejects.toThrow('answered 302');
    expect(bodies).toEqual(['text', 'text', 'text']);
  });

  test('is bounded in its inflated size, and in time though its bytes keep coming', async () => {
    const { get } = await setUp(['http://a.test:PORT'], ({ url }, response) => {
      if (url === '/zipped') response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('a'.repeat(1001)));
      else {
        const drip = setInterval(() => response.write('a'), 100);
        response.on('close', () => clearInterval(drip));
      }
    });
    await expect(get('http://a.test:PORT/zipped')).rejects.toMatchObject({ kind: 'too-large' });
    await expect(get('http://a.test:PORT/slow', { totalMs: 500 })).rejects.toThrow('it took more than 0.5 s');
  });

  test('is read no faster than it is taken, and a slow reader is no stall', async () => {
    const [part, parts] = [Buffer.alloc(1024 * 1024), 100];
    let sent = 0;
    function* file() {
      for (; sent < parts; sent++) yield part;
    }
    const { outbound, urlOf } = await setUp(['http://a.test:PORT'], (_, out) => pipeline(file, out, () => {}));
    const download = outbound.download(urlOf('http://a.test:PORT'), Infinity, { ...BOUNDS, idleMs: 2000 });
    let bytes = (await download.next()).value.length;
    await sleep(3500);
    expect(sent).toBeLessThan(parts);
    for await (const { length } of download) bytes += length;
    expect(bytes).toBe(parts * part.length);
  });

  test.for([
    ['the same file', {}, '0123456789'],
    ['a file that has changed', { etag: '"later"' }, 'the connection broke off'],
    ['another range', { 'content-range': 'bytes 0-9/10' }, 'the connection broke off'],
  ] as const)('that breaks off asks for the rest, and is offered %s', async ([, changes, outcome]) => {
    const { get } = await setUp(['http://a.test:PORT'], ({ headers: { range } }, response) => {
      const from = Number(range?.match(/\d+/) ?? 0);
      const headers = { etag: '"first"', ...(range && { 'content-range': `bytes ${from}-9/10`, ...changes }) };
      response.writeHead(range ? 206 : 200, headers);
      if (range) response.end('0123456789'.slice(from));
      else response.write('0123', () => setTimeout(() => response.destroy(), 100));
    });
    expect(await get('http://a.test:PORT').catch(({ message }) => message.replace(/ \(.*/, ''))).toBe(outcome);
  });

  test('G11: that fails does not repeat the name', async () => {
    const { get } = await setUp(['http://*.test:PORT'], ok);
    resolve.mockRejectedValue(Object.assign(new Error('ENOTFOUND secret.test'), { code: 'ENOTFOUND' }));
    await expect(get('http://secret.test:PORT')).rejects.toThrow(/^the server's name does not resolve \(ENOTFOUND\)$/);
  });
});

describe('a proxy', () => {
  test('is given the checked address for a wildcard, and the name for an exact origin', async () => {
    countAsPublic();
    const allow = ['http://*.wild.test:PORT', 'http://exact.test:PORT'];
    const { get, requests, port } = await setUp(allow, ok);
    vi.stubEnv('HTTP_PROXY', `127.0.0.1:${port}`);
    await get('http://a.wild.test:PORT/a?b');
    await get('http://exact.test:PORT/a');
    await expect(get('http://other.test:PORT')).rejects.toThrow('outbound.allow');
    expect(requests.map(({ url, headers }) => [url, headers.host])).toEqual([
      [`http://127.0.0.1:${port}/a?b`, `a.wild.test:${port}`],
      [`http://exact.test:${port}/a`, `exact.test:${port}`],
    ]);
  });

  test("tunnels to the checked address, where TLS asks for the URL's name and checks the certificate", async () => {
    const { key, cert, remove } = loopbackCertificate();
    const seen: string[] = [];
    const origin = createTlsServer({ key, cert, SNICallback: (name, done) => done(null, void seen.push(name)) }, ok);
    await once(origin.listen(0, '127.0.0.1'), 'listening');
    const { port } = origin.address() as AddressInfo;
    const proxy = await listen(ok);
    proxy.server.on('connect', ({ url = '' }, socket) => {
      seen.push(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
    });
    onTestFinished(() => void [remove(), proxy.stop(), origin.close()]);
    countAsPublic();
    vi.stubEnv('HTTPS_PROXY', proxy.url);
    const { get } = await setUp([`https://*.test:${port}`], ok);
    await expect(get(`https://a.test:${port}`)).rejects.toThrow('its certificate is not valid');
    expect(seen).toEqual([`127.0.0.1:${port}`, 'a.test']);
  });

  test.for([
    ['*', true],
    ['other.test, .store.test', true],
    ['files.store.test:443', true],
    ['files.store.test:80', false],
    ['ore.test', false],
  ] as const)('is passed by under NO_PROXY=%s: %s', ([NO_PROXY, direct]) => {
    const proxy = proxyFor(new URL('https://files.store.test'), { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY });
    expect(proxy).toBe(direct ? '' : 'http://proxy.test:3128');
  });
});
