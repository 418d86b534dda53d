import { once } from 'node:events';
import { connect } from 'node:net';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { Dev } from '../support/dev.js';
import { type Engine, startEngine } from '../support/engine.js';
import { type ConfigInput, type Gateway, SECRET, startGateway, token } from '../support/gateway.js';
import { Live, type Query, transcript } from '../support/live.js';
import { until } from '../support/processes.js';
import { type RedisServer, startRedis } from '../support/redis.js';
import { clip, SAMPLE_RATE } from '../support/speech.js';
import { head } from '../support/strict-http.js';

const [oneTurn, noPause] = [clip('one-turn'), clip('no-pause')];
const byteAt = (seconds: number) => 2 * Math.round(seconds * SAMPLE_RATE);

let engine: Engine;
let redis: RedisServer;
let other: Gateway;
let leaving: Gateway | undefined;

const start = (session: ConfigInput['session'] = {}) =>
  startGateway({ pools: { p: { backends: [engine.url] } }, session }, { BELAY_REDIS_URL: redis.url });

beforeAll(async () => {
  [engine, redis] = await Promise.all([startEngine(), startRedis()]);
  other = await start();
});
afterEach(() => leaving?.kill());
afterAll(() => Promise.all([other?.kill(), engine?.kill(), redis?.stop()]));

/** Goes on at the other gateway from a stream's last final, and gives the text of both. */
async function resume(first: Live, pcm: Buffer, tenant = 'acme') {
  const last = first.finals.at(-1);
  const second = await other.connect(
    { resume: last?.belay?.checkpoint, endpointing: false },
    { token: await token(tenant) },
  );
  await second.send(pcm.subarray(byteAt(Number(last?.belay?.replay_from)))).finish();
  expect(second.headers['dg-request-id']).toBe(first.headers['dg-request-id']);
  expect(second.finals[0].start).toBeCloseTo(Number(last?.start) + Number(last?.duration), 6);
  expect(second.messages.at(-1)).toMatchObject({ duration: pcm.length / 2 / SAMPLE_RATE });
  return `${first.text} ${second.text}`.trim();
}

test('SIGTERM lets a sentence finish, moves a resumable client, and refuses new ones', async () => {
  const gateway = await start();
  leaving = gateway;
  const plain = await gateway.connect({ endpointing: false });
  const resumable = await gateway.connect({ endpointing: false, resumable: true });
  plain.send(oneTurn.pcm.subarray(0, byteAt(1)));
  resumable.send(noPause.pcm.subarray(0, byteAt(1)));

  const exited = gateway.drain();
  await until('the gateway to turn unready', async () => (await fetch(`${gateway.adminUrl}/readyz`)).status === 503);
  expect((await fetch(`${gateway.adminUrl}/healthz`)).status).toBe(200);
  expect(await gateway.refusal()).toMatchObject({ status: 503, body: { err_code: 'DRAINING' } });
  gateway.process.signal('SIGTERM');

  expect(await resumable.send(noPause.pcm.subarray(byteAt(1))).closed).toMatchObject({ code: 1012 });
  expect(resumable.finals).toHaveLength(1);
  expect(await resume(resumable, noPause.pcm)).toBe(noPause.text);
  expect(await plain.send(oneTurn.pcm.subarray(byteAt(1))).finish()).toBe(oneTurn.text);
  expect(await exited).toBe(0);
});

test('at its deadline a drain flushes the streams that are left, and closes them with 1012', async () => {
  const gateway = await start({ drainTimeoutMs: 100 });
  leaving = gateway;
  const live = await gateway.connect({ endpointing: false, interim_results: true });
  // The pong shows that all of the audio has arrived.
  await new Promise((resolve) => live.send(oneTurn.pcm).socket.once('pong', resolve).ping());
  await until('an interim', () => live.results.length > 0);
  expect(await gateway.drain()).toBe(0);
  expect(await live.closed).toEqual({ code: 1012, reason: expect.stringMatching(/^DRAINING/) });
  expect(live.text).toBe(oneTurn.text);
  expect(await gateway.sessionLog(live)).toMatchObject({ outcome: 'DRAINING', audioSeconds: oneTurn.seconds });
});

test.for([
  ['before its first final', 1.3],
  ['after a cut', 9.1],
] as const)('G1, G7: a deadline in mid-word, %s, closes a resumable stream at its checkpoint', async ([, seconds]) => {
  const tenant = `cut-at-${seconds}`;
  const gateway = await start({ drainTimeoutMs: 0 });
  leaving = gateway;
  const live = await gateway.connect(
    { endpointing: false, resumable: true, interim_results: true },
    { token: await token(tenant) },
  );
  live.send(noPause.pcm.subarray(0, byteAt(seconds)));
  await until('words in progress', () => live.results.some((r) => !r.is_final && r.start + r.duration > seconds - 0.7));
  const delivered = live.text;

  expect(await gateway.drain()).toBe(0);
  expect(await live.closed).toMatchObject({ code: 1012 });
  expect(live.text).toBe(delivered);
  expect(await resume(live, noPause.pcm, tenant)).toBe(noPause.text);
  const headers = { authorization: `Token ${await token(tenant)}` };
  const usage = async () => (await fetch(`${other.url}/v1/usage`, { headers })).json();
  await expect.poll(usage).toMatchObject({ sessions: 1, audio_seconds: expect.closeTo(noPause.seconds, 2) });
});

test('G1: Ctrl-C on belay dev in mid-word leaves a resumable stream exact', async ({ onTestFinished }) => {
  const dev = new Dev();
  Object.assign(dev.env, { BELAY_SECRET: SECRET });
  onTestFinished(() => dev.remove());
  const connect = async (query: Query) => {
    await dev.start();
    return Live.connect(dev.url, { token: await token(), query: { endpointing: false, ...query } });
  };
  const first = await connect({ resumable: true, interim_results: true });
  first.send(noPause.pcm.subarray(0, byteAt(1.3)));
  await until('words in progress', () => first.results.some(transcript));
  dev.process.signal('SIGINT');
  expect(await first.closed).toMatchObject({ code: 1012 });
  await dev.process.exited;

  expect(first.text).toBe('');
  const second = await connect({ resume: first.finals.at(-1)?.belay?.checkpoint });
  expect(await second.send(noPause.pcm).finish()).toBe(noPause.text);
});

test('G1: a resume in mid-speech has every word once, and ends the connection that it replaces', async () => {
  const first = await other.connect({ endpointing: false });
  first.send(noPause.pcm.subarray(0, byteAt(9)));
  await until('a cut', () => first.finals.some(transcript));
  first.socket.removeAllListeners('message');
  expect(await resume(first, noPause.pcm)).toBe(noPause.text);
  expect(await first.closed).toEqual({ code: 1008, reason: expect.stringMatching(/^SUPERSEDED/) });
});

test('a resume that its client gave up at a frozen gateway ends nothing when that thaws', async () => {
  leaving = await start();
  const first = await other.connect();
  const checkpoint = String((await first.send(oneTurn.pcm).finalize()).belay?.checkpoint);
  const upgrade = { connection: 'upgrade', upgrade: 'websocket', 'sec-websocket-version': 13 };
  const keys = { authorization: `Token ${await token()}`, 'sec-websocket-key': 'dGhlIHNhbXBsZSBub25jZQ==' };
  const line = `GET /v1/listen?encoding=linear16&sample_rate=16000&resume=${checkpoint}`;

  leaving.process.signal('SIGSTOP');
  const givenUp = connect(leaving.port, '127.0.0.1').resume();
  await once(givenUp.end(head(line, { ...upgrade, ...keys })), 'finish');
  const second = await other.connect({ resume: checkpoint });
  leaving.process.signal('SIGCONT');
  // By the end of these, both gateways have dealt with all that came before.
  for (const gateway of [leaving, other]) await (await gateway.connect()).finish();
  expect(await second.send(oneTurn.pcm).finish()).toBe(oneTurn.text);
});

test('a checkpoint serves only its own tenant and audio format, and shows no text', async () => {
  const live = await other.connect({ endpointing: false });
  await live.send(noPause.pcm.subarray(0, byteAt(9))).finish();
  const checkpoint = String(live.finals[0].belay?.checkpoint);
  expect(checkpoint).toMatch(/^[\w.-]+$/);
  const readable = checkpoint.split('.').map((part) => Buffer.from(part, 'base64url').toString('latin1'));
  expect(readable.join()).not.toMatch(/anchor|acme/);

  const refused = { status: 400, body: { err_code: 'BAD_CHECKPOINT' } };
  expect(await other.refusal({ resume: checkpoint }, { token: await token('rival') })).toMatchObject(refused);
  expect(await other.refusal({ resume: checkpoint, sample_rate: 8000 })).toMatchObject(refused);
});
