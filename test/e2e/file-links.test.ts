import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, onTestFinished, test } from 'vitest';
import { listen as startServer } from '../models/fake-hub.js';
import { loopbackCertificate } from '../support/certificate.js';
import { Dev } from '../support/dev.js';
import { type Engine, startEngine } from '../support/engine.js';
import { authorized, converted, DEEPGRAM_DOOR, listen, repeatedWav, wavHeader } from '../support/files.js';
import { usageOf } from '../support/fleet.js';
import { type Gateway, startGateway } from '../support/gateway.js';
import { belay, until } from '../support/processes.js';
import { clip, silence } from '../support/speech.js';
import { LINK_SECRET, TenantSite, textOf } from '../support/tenant-site.js';

const speech = clip('one-turn');
const wav = readFileSync(speech.path);
const [site, unlisted] = [new TenantSite(), new TenantSite()];
const certificate = loopbackCertificate();
const secure = createServer(certificate, (_, response) => response.end(wav));
const secureOrigin = () => `https://127.0.0.1:${(secure.address() as AddressInfo).port}`;
let engine: Engine;
let gateway: Gateway;

const byLink = (url: unknown, tenant?: string, to = gateway) => listen(to, JSON.stringify({ url }), {}, tenant);
const redirect =
  (location: () => string): RequestListener =>
  (_, response) =>
    response.writeHead(302, { location: location() }).end();

beforeAll(async () => {
  [engine] = await Promise.all([startEngine(), site.start(), unlisted.start()]);
  await once(secure.listen(0, '127.0.0.1'), 'listening');
  const outbound = { allow: [site.origin, secureOrigin()] };
  gateway = await startGateway(
    { pools: { p: { backends: [engine.url] } }, files: { maxUploadMiB: 1 }, outbound },
    { NODE_EXTRA_CA_CERTS: certificate.path },
  );
});

afterAll(() =>
  Promise.all([gateway?.kill(), engine?.kill(), site.stop(), unlisted.stop(), secure.close(), certificate.remove()]),
);

describe.concurrent('a body of {"url": ...}', () => {
  const m4a = converted(speech.path, 'm4a');

  test.for<[string, Buffer, Buffer | RequestListener]>([
    ['a WAV file', wav, wav],
    ['an M4A file, which has to be stored', m4a, m4a],
    ['a redirect to HTTPS', wav, redirect(secureOrigin)],
    ['a gzipped object', wav, (_, out) => out.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(wav))],
  ])('%s gives its words and its hash', async ([, bytes, file], { expect }) => {
    const reply = await (await byLink(site.link(file))).json();
    expect(DEEPGRAM_DOOR.textOf(reply)).toBe(speech.text);
    expect(reply.metadata.sha256).toBe(createHash('sha256').update(bytes).digest('hex'));
  });

  const long = repeatedWav(silence(1), 40);
  const half = wav.subarray(0, wav.length / 2);

  test.for<[string, RequestListener, number, RegExp]>([
    ['a missing file', (_, out) => out.writeHead(404).end(), 400, /^REMOTE_CONTENT_ERROR .*answered 404/],
    ['a page', (_, out) => out.end('<!doctype html><html>Please sign in</html>'), 415, /^UNSUPPORTED_MEDIA/],
    ['a cut connection', (_, out) => out.write(half, () => out.destroy()), 400, /^REMOTE_CONTENT_ERROR .*broke off/],
    ['a stated size over the limit', (_, out) => out.end(long), 413, /^TOO_LARGE .*1 MiB/],
    ['an unstated size over the limit', (_, out) => out.write(long), 413, /^TOO_LARGE .*1 MiB/],
    ['a redirect to an unlisted origin', redirect(() => unlisted.link(wav)), 400, /redirect's .*outbound\.allow/],
    ['endless redirects', redirect(() => ''), 400, /redirected more than 5 times/],
  ])('%s is refused by name, and costs nothing', async ([name, file, status, message], { expect }) => {
    const tenant = name.replaceAll(' ', '-');
    const reply = await byLink(site.link(file), tenant);
    const { err_code, err_msg } = await reply.json();
    expect([reply.status, `${err_code} ${err_msg}`]).toEqual([status, expect.stringMatching(message)]);
    expect((await usageOf(gateway, tenant)).audio_seconds).toBe(0);
    expect(gateway.process.stdout + err_msg).not.toContain(LINK_SECRET);
  });

  test('an unlisted origin is not contacted, and the refusal names the setting', async ({ expect }) => {
    let asked = false;
    const reply = await byLink(
      unlisted.link((_, response) => {
        asked = true;
        response.end(wav);
      }),
    );
    expect([reply.status, (await reply.json()).err_msg]).toEqual([400, expect.stringContaining('outbound.allow')]);
    expect(asked).toBe(false);
  });

  test.for([
    ['{}', /^url/],
    ['{"url": 7}', /^url: must be a URL/],
    ['{"url": "recording.wav"}', /^url: must be a URL/],
    ['{"url": "ftp://127.0.0.1/a.wav"}', /http:\/\/ or https:\/\//],
    ['{"url": "http://', /starts as JSON, but is not/],
  ] as const)('%s is refused', async ([body, message], { expect }) => {
    const reply = await listen(gateway, body);
    expect([reply.status, (await reply.json()).err_msg]).toEqual([400, expect.stringMatching(message)]);
  });

  test('a client that leaves ends the download', async ({ expect }) => {
    const client = new AbortController();
    let closed = false;
    const url = site.link((_, response) => {
      response.on('close', () => {
        closed = true;
      });
      response.write(wavHeader(1000), () => client.abort());
    });
    const request = { method: 'POST', headers: await authorized(), body: JSON.stringify({ url }) };
    await expect(fetch(`${gateway.url}/v1/listen`, { ...request, signal: client.signal })).rejects.toThrow();
    // Well before the download would count as stalled.
    await until('the download to end', () => closed, 30_000);
  });
});

test("a gateway's links and callbacks go through HTTP_PROXY, and a stalled download is named", async ({ expect }) => {
  const seen: string[] = [];
  const proxy = await startServer(({ method, url = '' }, response) => {
    seen.push(`${method} ${url}`);
    if (method === 'GET') response.write(wav.subarray(0, 100));
    else response.end();
  });
  const behind = await startGateway(
    { ...gateway.config, session: { idleTimeoutMs: 2000 } },
    { http_proxy: proxy.url, no_proxy: 'nothing.invalid' },
  );
  onTestFinished(async () => void (await Promise.all([behind.kill(), proxy.stop()])));
  const link = site.link(wav);
  const reply = await byLink(link, 'acme', behind);
  expect([reply.status, (await reply.json()).err_msg]).toEqual([400, expect.stringContaining('stalled')]);
  await site.submit(behind, wav);
  await expect.poll(() => seen, { timeout: 60_000 }).toEqual([`GET ${link}`, `POST ${site.hook}`]);
});

test('belay dev takes links and callbacks for the origins in --outbound-allow', async ({ expect }) => {
  const dev = new Dev();
  onTestFinished(() => dev.remove());
  const mistaken = belay(['dev', '--outbound-allow', 'example.com'], dev.env);
  expect([await mistaken.exited, mistaken.stderr]).toEqual([1, expect.stringContaining('expected an origin')]);

  await dev.start('--outbound-allow', site.origin);
  const minting = belay(['token', '--tenant', 'dev'], dev.env);
  await minting.exited;
  const reply = await fetch(`${dev.url}/v1/listen?${new URLSearchParams({ callback: site.hook })}`, {
    method: 'POST',
    headers: { authorization: `Token ${minting.stdout.trim()}` },
    body: JSON.stringify({ url: site.link(wav) }),
  });
  expect(textOf(await site.delivered((await reply.json()).request_id))).toBe(speech.text);
});
