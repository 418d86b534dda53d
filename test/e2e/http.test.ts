import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import {
  authorized,
  converted,
  DEEPGRAM_DOOR,
  DOORS,
  listen,
  OPENAI_DOOR,
  openUpload,
  repeatedWav,
  transcriptions,
} from '../support/files.js';
import { type ConfigInput, type Gateway, startGateway, token } from '../support/gateway.js';
import { POISONED_HEAP } from '../support/heap.js';
import { installed, until } from '../support/processes.js';
import { clip, silence } from '../support/speech.js';
import { head, parseReply, strictRequest } from '../support/strict-http.js';

const MIB = 1024 * 1024;
const APP = 'https://app.example.com';
const speech = clip('one-turn');
const wav = readFileSync(speech.path);

let engine: Engine;
let gateway: Gateway;
const start = (config: Partial<ConfigInput> = {}, env = {}) =>
  startGateway({ pools: { p: { backends: [engine.url] } }, ...config }, env);
const portOf = (url: string) => Number(new URL(url).port);

beforeAll(async () => {
  engine = await startEngine({ limit: 64 });
  gateway = await start({ files: { maxUploadMiB: 20 }, cors: { origins: [APP] }, demo: true }, POISONED_HEAP);
});
afterAll(() => Promise.all([gateway?.kill(), engine?.kill()]));

async function ownGateway(config: Partial<ConfigInput> = {}, env = {}) {
  const own = await start(config, env);
  onTestFinished(() => own.kill());
  return own;
}

test('no connection in a burst is dropped after its 101', async () => {
  for (const size of [8, 40]) {
    const streams = await Promise.all(Array.from({ length: size }, () => gateway.connect()));
    for (const live of streams.filter(({ open }) => open)) live.socket.send('{"type":"CloseStream"}');
    expect(await Promise.all(streams.map(async ({ closed }) => (await closed).code))).toEqual(Array(size).fill(1000));
  }
  expect(gateway.process.stderr).toBe('');
});

test('a strict client reads every kind of reply', async () => {
  const preflight = { origin: APP, 'access-control-request-method': 'POST' };
  const admin = { authorization: `Bearer ${await token('ops', { scopes: ['stt:admin'] })}` };
  const live = await gateway.connect();
  const [api, adminPort] = [gateway.url, gateway.adminUrl].map(portOf);
  const replies = await Promise.all([
    strictRequest(api, 'OPTIONS /v1/listen', preflight),
    strictRequest(adminPort, `DELETE /admin/sessions/${live.headers['dg-request-id']}`, admin),
    strictRequest(api, 'HEAD /healthz'),
    strictRequest(api, 'HEAD /'),
    strictRequest(api, 'GET /openapi.json'),
    strictRequest(api, 'POST /v1/listen/', await authorized(), wav),
    strictRequest(api, 'HEAD /nowhere'),
    strictRequest(api, 'PUT /v1/listen'),
    strictRequest(api, 'POST /v1/listen', {}, 'short'),
  ]);
  expect(replies.flatMap(({ statuses }) => statuses)).toEqual([204, 204, 200, 200, 200, 200, 404, 405, 401]);
});

describe.for(DOORS)('$path', (door) => {
  const framed = (file: Buffer) => Buffer.concat([Buffer.from(door.before), file, Buffer.from(door.after)]);
  const post = async (body: Buffer, headers = {}) =>
    fetch(gateway.url + door.path, {
      method: 'POST',
      body,
      headers: { ...(await authorized()), 'content-type': door.type, ...headers },
    });

  test('a gzipped body is inflated, within the limit', async () => {
    const gzip = { 'content-encoding': 'gzip' };
    expect(door.textOf(await (await post(gzipSync(framed(wav)), gzip)).json())).toBe(speech.text);
    expect((await post(gzipSync(framed(repeatedWav(silence(100), 7))), gzip)).status).toBe(413);
    expect((await post(framed(wav), { 'content-encoding': 'br' })).status).toBe(415);
  });

  test('a client with Connection: close that reads only after its upload gets its 413', async () => {
    const socket = connect(portOf(gateway.url), '127.0.0.1').pause();
    const headers = { ...(await authorized()), 'content-type': door.type, connection: 'close' };
    socket.write(head(`POST ${door.path}`, { ...headers, 'content-length': 30 * MIB }));
    expect(await new Promise((resolve) => socket.write(Buffer.alloc(30 * MIB), resolve))).toBeFalsy();
    const { statuses, body } = parseReply(await buffer(socket.end()));
    expect([statuses, door.errorOf(JSON.parse(String(body))).code]).toEqual([[413], 'TOO_LARGE']);
  });

  test('G7: a file that is refused is not metered', async () => {
    const tenant = `refused at ${door.path}`;
    const long = readFileSync(clip('three-turns').path);
    expect(
      (await door.post(gateway, repeatedWav(long.subarray(44), 6).subarray(0, 4 * long.length), {}, tenant)).status,
    ).toBe(400);
    await door.post(gateway, wav, {}, tenant);
    const usage = async () => (await fetch(`${gateway.url}/v1/usage`, { headers: await authorized(tenant) })).json();
    await expect.poll(async () => (await usage()).audio_seconds, { timeout: 30_000 }).toBeCloseTo(speech.seconds, 2);
  });
});

test('G7: a file that the gateway ends with an error gives back what it was metered', async () => {
  const usage = async () =>
    (await (await fetch(`${gateway.url}/v1/usage`, { headers: await authorized('ended') })).json()).audio_seconds;
  const { body, reply } = await openUpload(gateway, DEEPGRAM_DOOR, 'ended');
  body.write(repeatedWav(clip('three-turns').pcm, 4).subarray(0, 600_000));
  await until('some usage', usage);
  const headers = { authorization: `Bearer ${await token('ops', { scopes: ['stt:admin'] })}` };
  const { sessions } = await (await fetch(`${gateway.adminUrl}/admin/sessions`, { headers })).json();
  const { id } = sessions.find(({ tenant }) => tenant === 'ended');
  await fetch(`${gateway.adminUrl}/admin/sessions/${id}`, { method: 'DELETE', headers });
  await expect.poll(usage, { timeout: 30_000 }).toBe(0);
  body.end();
  expect((await reply).status).toBe(409);
});

test.skipIf(!installed('ffmpeg'))('a form and an M4A file that are half sent at SIGTERM get their text', async () => {
  const own = await ownGateway();
  const files = [Buffer.concat([wav, Buffer.from(OPENAI_DOOR.after)]), converted(speech.path, 'm4a')];
  const uploads = await Promise.all([openUpload(own, OPENAI_DOOR), openUpload(own, DEEPGRAM_DOOR)]);
  for (const [index, { body }] of uploads.entries()) body.write(files[index].subarray(0, 5000));
  await until('both to be taken', async () => (await own.metric('belay_buffered_bytes')) >= 2 * MIB);
  const exited = own.drain();
  await until('the drain', () => own.logs.some(({ msg }) => msg === 'draining'));
  expect((await listen(own, wav)).status).toBe(503);

  for (const [index, { body }] of uploads.entries()) body.end(files[index].subarray(5000));
  const [form, bare] = await Promise.all(uploads.map(({ reply }) => reply));
  expect([OPENAI_DOOR.textOf(form.body), DEEPGRAM_DOOR.textOf(bare.body)]).toEqual([speech.text, speech.text]);
  expect(await exited).toBe(0);
});

test('a TMPDIR that cannot be written is named at the start, and to each upload that needs it', async () => {
  const own = await ownGateway({}, { TMPDIR: '/proc/nowhere' });
  await until('the warning', () => own.logs.some(({ msg }) => /TMPDIR/.test(String(msg))));
  const refusal = await transcriptions(own, wav);
  expect([refusal.status, (await refusal.json()).error.message]).toEqual([503, expect.stringContaining('TMPDIR')]);
  expect((await listen(own, wav)).status).toBe(200);
});

test('G9: uploads that do not all fit the memory budget wait, and all get their text', async () => {
  const own = await ownGateway({ limits: { default: { maxBufferedMiB: 12 } } });
  const file = repeatedWav(Buffer.concat([speech.pcm, silence(30)]), 1);
  const texts = Array.from({ length: 24 }, async (_, index) => {
    const door = DOORS[index % 2];
    return door.textOf(await (await door.post(own, file)).json());
  });
  expect(await Promise.all(texts)).toEqual(Array(24).fill(speech.text));
  await expect.poll(() => own.metric('belay_buffered_bytes')).toBe(0);
});
