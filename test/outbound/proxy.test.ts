import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { exportJWK, generateKeyPair } from 'jose';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { pullModel } from '../../src/models/locate.js';
import { isTimeout, request } from '../../src/outbound/client.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { IssuerKeys } from '../../src/tenancy/issuer-keys.js';
import { listen } from '../models/fake-hub.js';

const keys = [await exportJWK((await generateKeyPair('ES256')).publicKey)];

let origin: Awaited<ReturnType<typeof listen>>;
let proxy: Awaited<ReturnType<typeof listen>>;
/** What the proxy was asked. It answers plain requests itself, and refuses tunnels. */
let seen: { line: string; credentials?: string; token?: string }[];

const get = (env: NodeJS.ProcessEnv, url: string, idleMs = 10_000) =>
  request(
    new URL(url),
    { method: 'GET' },
    { env, idleMs, maxRedirects: 0, route: async () => ({}), follows: () => false },
  );

beforeEach(async () => {
  seen = [];
  origin = await listen((_, response) => response.end('direct'));
  proxy = await listen(({ method, url, headers }, response) => {
    seen.push({ line: `${method} ${url}`, credentials: headers['proxy-authorization'] });
    response.end(JSON.stringify({ keys }));
  });
  proxy.server.on('connect', ({ url, headers }, socket) => {
    seen.push({ line: `CONNECT ${url}`, token: headers.authorization });
    socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
  });
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy']) vi.stubEnv(name, '').stubEnv(name.toUpperCase(), '');
});

afterEach(() => {
  origin.stop();
  proxy.stop();
  vi.unstubAllEnvs();
});

test('a request goes to the proxy, which may be written with a password and no scheme', async () => {
  await get({ http_proxy: proxy.url.replace('http://', 'me:p%40ss@') }, `${origin.url}/a`);
  expect(seen).toEqual([{ line: `GET ${origin.url}/a`, credentials: `Basic ${btoa('me:p@ss')}` }]);
});

test.for(['example.com, 127.0.0.1', '*'])('NO_PROXY=%s goes around the proxy', async (hosts) => {
  const response = await get({ HTTP_PROXY: proxy.url, NO_PROXY: hosts }, origin.url);
  expect(await response.body.text()).toBe('direct');
});

test('a proxy that is no address is named, without its password', async () => {
  const fetched = get({ HTTPS_PROXY: 'http://me:secret@' }, origin.url.replace('http', 'https'));
  await expect(fetched).rejects.toThrow(/^HTTPS_PROXY is not an address(?!.*secret)/);
});

test('a download asks HTTPS_PROXY for a tunnel, keeps the token from it, and names its refusal', async () => {
  const cache = mkdtempSync(`${tmpdir()}/belay-proxy-`);
  onTestFinished(() => rmSync(cache, { recursive: true }));
  const { host } = new URL(origin.url);
  vi.stubEnv('BELAY_MODEL_CACHE', cache).stubEnv('HF_ENDPOINT', `https://${host}`).stubEnv('HF_TOKEN', 'hf_example');
  vi.stubEnv('HTTPS_PROXY', proxy.url);
  await expect(pullModel('kroko-en')).rejects.toThrow(/cannot be reached \(Proxy response \(407\)/);
  expect(seen).toEqual([{ line: `CONNECT ${host}`, token: undefined }]);
});

test('a proxy that never opens the tunnel is given up on', async () => {
  proxy.server.removeAllListeners('connect').on('connect', (_, socket) => socket.resume().on('error', () => {}));
  await expect(get({ HTTPS_PROXY: proxy.url }, origin.url.replace('http', 'https'), 500)).rejects.toSatisfy(isTimeout);
});

test("an issuer's keys are fetched through the proxy", async () => {
  vi.stubEnv('HTTP_PROXY', proxy.url);
  const issuer = { issuer: 'id', audience: 'belay', jwksUrl: `${origin.url}/jwks.json` };
  expect(await new IssuerKeys(issuer, createLogger('test', 'silent')).refresh()).toBe(1);
  expect(seen).toMatchObject([{ line: `GET ${issuer.jwksUrl}` }]);
});
