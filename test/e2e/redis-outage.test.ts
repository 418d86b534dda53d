import { setTimeout as sleep } from 'node:timers/promises';
import { decodeJwt } from 'jose';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { admin, sessionId, sessionsOf, slotsInUse, usageOf } from '../support/fleet.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { type Live, transcript } from '../support/live.js';
import { installed, until } from '../support/processes.js';
import { startRedis, startSentinelSet } from '../support/redis.js';
import { clip } from '../support/speech.js';

const turn = clip('one-turn');
const WAIT = { timeout: 60_000, interval: 200 };

const say = async (live: Live) => transcript(await live.send(turn.pcm).finalize());
const redisIsBack = (gateway: Gateway) =>
  until('Redis to be back', () => gateway.logs.some(({ msg }) => msg === 'Redis is back'));

describe.skipIf(!installed('redis-server')).concurrent('G8: losing Redis interrupts no stream', () => {
  const cleanUps: (() => Promise<unknown>)[] = [];
  let engine: Engine;
  beforeAll(async () => {
    engine = await startEngine();
  });
  afterAll(() => Promise.all([engine.kill(), ...cleanUps.map((cleanUp) => cleanUp())]));

  async function gatewayOn(redis: { url: string; whenDown?: 'refuse' }, backends = [engine.url]) {
    const gateway = await startGateway({ redis, pools: { english: { backends } } });
    cleanUps.push(() => gateway.kill());
    return gateway;
  }

  test('frozen: admission, Finalize and failover go on, and usage is counted once', async ({ expect }) => {
    const [redis, doomed] = await Promise.all([startRedis(), startEngine()]);
    cleanUps.push(() => Promise.all([redis.stop(), doomed.kill()]));
    const gateway = await gatewayOn({ url: redis.url }, [doomed.url, engine.url]);
    const before = [await gateway.connect(), await gateway.connect()];
    expect(await Promise.all(before.map(say))).toEqual([turn.text, turn.text]);
    expect(await doomed.metric('belay_engine_audio_seconds_total')).toBeGreaterThan(turn.seconds);

    redis.freeze();
    const during = await gateway.connect();
    await doomed.kill();
    expect(await Promise.all([...before, during].map(say))).toEqual(Array(3).fill(turn.text));
    await during.finish();
    expect((await fetch(`${gateway.url}/readyz`)).status).toBe(200);
    expect((await admin(gateway, 'PUT revocations/x')).body.err_code).toBe('STORE_UNAVAILABLE');

    redis.thaw();
    await redisIsBack(gateway);
    await Promise.all(before.map((live) => live.finish()));
    await expect
      .poll(() => usageOf(gateway, 'acme'), WAIT)
      .toMatchObject({ sessions: 3, audio_seconds: expect.closeTo(5 * turn.seconds, 1) });
    await expect.poll(() => sessionsOf(gateway, 'acme'), WAIT).toEqual([]);
  });

  test('paused for 2 s while clients come and go: no ghost holds a place afterwards', async ({ expect }) => {
    const redis = await startRedis();
    const english = { backends: [engine.url], maxActiveConnections: 8, reserveSlots: 0 };
    const gateway = await startGateway({ redis: { url: redis.url }, pools: { english } });
    cleanUps.push(() => Promise.all([gateway.kill(), redis.stop()]));
    const leaver = await gateway.connect();

    redis.freeze();
    const visit = async () => (await gateway.connect()).finish();
    await Promise.all([Promise.allSettled(Array.from({ length: 20 }, visit)).then(() => leaver.finish()), sleep(2000)]);
    redis.thaw();
    await redisIsBack(gateway);

    // Ghosts would lapse in 12 s, so this wait must stay well short of that.
    const held = async () => [await sessionsOf(gateway, 'acme'), await slotsInUse(gateway)];
    await expect.poll(held, { timeout: 4000 }).toEqual([[], [0]]);
    expect(await say(await gateway.connect())).toBe(turn.text);
  });

  test("killed: a gateway fills only its own part of a pool, and leaves the other's places alone", async ({
    expect,
  }) => {
    const redis = await startRedis();
    const english = { backends: [engine.url], maxActiveConnections: 4, reserveSlots: 0 };
    const start = () => startGateway({ redis: { url: redis.url }, pools: { english } });
    // The second has counted both by the time that it listens.
    const [first, second] = [await start(), await start()];
    cleanUps.push(() => Promise.all([first.kill(), second.kill(), redis.stop()]));

    await redis.kill();
    const calls = [await second.connect(), await second.connect()];
    expect(await second.refusal()).toMatchObject({ status: 503, body: { err_code: 'NO_CAPACITY' } });
    expect(await Promise.all(calls.map(say))).toEqual([turn.text, turn.text]);
  });

  test('killed, then restarted empty: leases, revocations and limits return', async ({ expect }) => {
    const redis = await startRedis();
    cleanUps.push(() => redis.stop());
    const gateway = await gatewayOn({ url: redis.url });
    const revoked = await token();
    await admin(gateway, `PUT revocations/${decodeJwt(revoked).jti}`);
    await admin(gateway, 'PUT tenants/acme', { streams: 2 });
    const before = await gateway.connect();
    expect(await say(before)).toBe(turn.text);

    await redis.kill();
    const during = await gateway.connect();
    expect((await gateway.refusal()).status).toBe(429);
    expect((await gateway.refusal({}, { token: revoked })).status).toBe(401);
    expect(await Promise.all([before, during].map(say))).toEqual([turn.text, turn.text]);
    await during.finish();
    const strict = await gatewayOn({ url: redis.url, whenDown: 'refuse' });
    expect(await strict.refusal()).toMatchObject({ status: 503, body: { err_code: 'STORE_UNAVAILABLE' } });

    await redis.restart();
    await expect.poll(() => sessionsOf(strict, 'acme'), WAIT).toMatchObject([{ id: sessionId(before) }]);
    await expect.poll(async () => (await admin(strict, 'GET tenants/acme')).body.streams, WAIT).toBe(2);
    expect((await strict.refusal({}, { token: revoked })).status).toBe(401);
    expect(await say(before)).toBe(turn.text);
    await before.finish();
    await expect
      .poll(() => usageOf(strict, 'acme'), WAIT)
      .toMatchObject({ sessions: 2, audio_seconds: expect.closeTo(4 * turn.seconds, 1) });
  });

  test('failed over by Sentinel: the gateway follows, and usage is counted once', async ({ expect }) => {
    const { master, replica, sentinel, stop } = await startSentinelSet();
    cleanUps.push(stop);
    const gateway = await gatewayOn({ url: `redis+sentinel://127.0.0.1:${sentinel.port}/main` });
    const before = await gateway.connect();
    expect(await say(before)).toBe(turn.text);
    await until('usage to be written', async () => (await usageOf(gateway, 'acme')).audio_seconds > 0);

    await master.kill();
    const during = await gateway.connect();
    expect(await Promise.all([before, during].map(say))).toEqual([turn.text, turn.text]);
    await during.finish();

    await expect.poll(() => replica.with((client) => client.info('replication')), WAIT).toContain('role:master');
    await redisIsBack(gateway);
    expect(await say(before)).toBe(turn.text);
    await before.finish();
    await expect
      .poll(() => usageOf(gateway, 'acme'), WAIT)
      .toMatchObject({ sessions: 2, audio_seconds: expect.closeTo(4 * turn.seconds, 1) });
  });
});
