import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type Engine, startEngine, startOfflineEngine } from '../support/engine.js';
import { allHealthy } from '../support/failover.js';
import { FaultyBackend } from '../support/faulty-backend.js';
import { sessionsOf, slotsInUse } from '../support/fleet.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { transcript } from '../support/live.js';
import { freePort, until } from '../support/processes.js';
import { startRedis } from '../support/redis.js';
import { clip } from '../support/speech.js';

const SLOTS = 6;
const [word, turn] = [clip('one-word'), clip('one-turn')];
let redis: Awaited<ReturnType<typeof startRedis>>;
let engine: Engine;
let offline: Engine;
let backend: FaultyBackend;
let here: Gateway;
let there: Gateway;

beforeAll(async () => {
  [redis, engine, offline] = await Promise.all([startRedis(), startEngine(), startOfflineEngine()]);
  backend = await FaultyBackend.start(engine.url);
  const config = {
    redis: { url: redis.url },
    pools: {
      main: { backends: [backend.url], maxActiveConnections: SLOTS },
      down: { backends: [`ws://127.0.0.1:${await freePort()}`], fallback: 'whole', files: 'whole' },
      whole: { backends: [offline.url] },
    },
    limits: { tenants: { limited: { pools: ['down'] } } },
  };
  [here, there] = await Promise.all([startGateway(config), startGateway(config)]);
  for (const gateway of [here, there]) {
    await allHealthy(gateway, 'main', [backend]);
    await allHealthy(gateway, 'whole', [offline]);
  }
});

afterAll(async () => {
  backend?.stop();
  await Promise.all([here?.kill(), there?.kill(), engine?.kill(), offline?.kill(), redis?.stop()]);
});

const allFree = () => until('every slot to be free', async () => (await slotsInUse(here)).every((used) => used === 0));

async function upload(tenant: string) {
  const headers = { authorization: `Token ${await token(tenant)}` };
  const url = `${here.url}/v1/listen?encoding=linear16&sample_rate=16000`;
  const reply = await fetch(url, { method: 'POST', headers, body: turn.pcm });
  const body = await reply.json();
  return reply.ok ? body.results.channels[0].alternatives[0].transcript : body;
}

test("G10: a pool full of one tenant's KeepAlive-only streams admits another's call, at another gateway", async () => {
  const idlers = await Promise.all(Array.from({ length: SLOTS }, () => here.connect()));
  for (const idler of idlers) idler.control('KeepAlive');
  expect((await there.refusal()).status).toBe(503);

  const bearer = await token('other');
  const call = await until('the call to be admitted', () => there.connect({ endpointing: false }, { token: bearer }));
  expect(transcript(await call.send(word.pcm).finalize())).toBe('yes');
  await call.finish();

  const texts = await Promise.all(idlers.map((idler) => idler.send(turn.pcm).finish()));
  expect(texts).toEqual(idlers.map(() => turn.text));
  expect(backend.peak).toBeLessThanOrEqual(SLOTS);
  await allFree();
});

test('G10: more uploads than slots all succeed, and meanwhile another tenant can fill the pool with calls', async () => {
  backend.spoil = () => null;
  onTestFinished(() => {
    backend.spoil = (message) => message;
  });
  const uploads = Array.from({ length: SLOTS + 2 }, () => upload('acme'));
  await until('the uploads to be admitted', async () => (await sessionsOf(here, 'acme')).length === uploads.length);
  await until('two to have slots', () => backend.open === 2);

  const bearer = await token('other');
  const before = backend.requests.length;
  const calls = [];
  for (let count = 0; count < SLOTS; count++)
    calls.push(await there.connect({ endpointing: false }, { token: bearer }));
  expect((await there.refusal({}, { token: bearer })).status).toBe(503);
  const callLegs = () => backend.requests.slice(before).filter((headers) => headers['belay-priority'] !== 'low');
  await until('the calls to have every slot', () => callLegs().length === SLOTS);

  backend.spoil = (message) => message;
  expect(await Promise.all(calls.map((call) => call.send(word.pcm).finish()))).toEqual(calls.map(() => 'yes'));
  expect(await Promise.all(uploads)).toEqual(uploads.map(() => turn.text));
  expect(backend.peak).toBeLessThanOrEqual(SLOTS);
  await allFree();
});

test('a tenant gets the first pool that it may use, whose helpers take its calls and files while it is down', async () => {
  const call = await here.connect({ endpointing: false }, { token: await token('limited') });
  const answer = await call.send(turn.pcm).finalize();
  expect([transcript(answer), answer.belay.source]).toEqual([turn.text, 'fallback']);
  await call.finish();
  expect(await upload('limited')).toBe(turn.text);
  await allFree();
});
