// Who gets the demo page, and who gets its tokens. demo.slow.ts uses the page itself.
import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { decodeJwt } from 'jose';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Dev } from '../support/dev.js';
import { startGateway } from '../support/gateway.js';
import { freePort } from '../support/processes.js';

const dev = new Dev();
beforeAll(() => dev.start());
afterAll(() => dev.remove());

/** Not by `fetch`, which sets `Host` itself. */
async function askForToken(url: string, headers: Record<string, string>) {
  const [response] = await once(request(`${url}/demo/token`, { method: 'POST', headers }).end(), 'response');
  const body = (await json(response)) as { access_token?: string };
  return {
    status: response.statusCode,
    cors: response.headers['access-control-allow-origin'],
    token: body.access_token,
  };
}

test('belay dev serves the page under a policy that loads nothing from elsewhere, and no other file', async () => {
  const page = await fetch(dev.url);
  expect(page.headers.get('content-security-policy')).toMatch(/^default-src 'none';.*frame-ancestors 'none'$/);
  expect(await page.text()).toContain('demo/web/main.js');
  expect((await fetch(`${dev.url}/demo/web/main.js`)).headers.get('content-type')).toContain('text/javascript');
  expect((await fetch(`${dev.url}/demo/web/pico.css`)).headers.get('content-type')).toContain('text/css');
  for (const path of ['cli/main.js', 'web/..%2Fcli%2Fmain.js']) {
    expect((await fetch(`${dev.url}/demo/${path}`)).status).toBe(404);
  }
});

test('its own page gets a token that can only listen, for 30 s', async () => {
  const { token = '', cors } = await askForToken(dev.url, { origin: dev.url, 'sec-fetch-site': 'same-origin' });
  const { scope, exp = 0, iat = 0 } = decodeJwt(token);
  expect([scope, exp - iat, cors]).toEqual(['stt:listen', 30, undefined]);
});

test.for<[string, () => Record<string, string>]>([
  ['another site', () => ({ origin: 'https://other.test' })],
  ['another port of this machine', () => ({ origin: 'http://127.0.0.1:1' })],
  ['a sandboxed frame', () => ({ origin: 'null' })],
  ['a request with no origin', () => ({})],
  ['a request that the browser calls cross-site', () => ({ origin: dev.url, 'sec-fetch-site': 'cross-site' })],
  [
    'a name that was pointed at 127.0.0.1',
    () => ({ host: 'localhost.other.test', origin: 'http://localhost.other.test' }),
  ],
])('%s gets none', async ([, headers]) => {
  expect(await askForToken(dev.url, headers())).toEqual({ status: 403, cors: undefined, token: undefined });
});

test.concurrent.for([
  [undefined, 404],
  [true, 200],
] as const)(
  'an ordinary gateway with demo: %s answers %i for the page, and gives no token',
  async ([demo, status], context) => {
    const gateway = await startGateway({ demo, pools: { none: { backends: [`ws://127.0.0.1:${await freePort()}`] } } });
    context.onTestFinished(() => gateway.kill());
    expect((await fetch(gateway.url)).status).toBe(status);
    expect(await askForToken(gateway.url, { origin: gateway.url })).toMatchObject({ status: 404, token: undefined });
  },
);
