// A gateway that does not know a tenant's rules does not serve that tenant.
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { decodeJwt } from 'jose';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { belayAdmin } from '../support/admin-command.js';
import { type Engine, startEngine } from '../support/engine.js';
import { admin, call, usageOf } from '../support/fleet.js';
import { type ConfigInput, type Gateway, SECRET, startGateway, token } from '../support/gateway.js';
import { belay, installed, ROOT, until } from '../support/processes.js';
import { type RedisServer, startRedis } from '../support/redis.js';
import { clip } from '../support/speech.js';

const turn = clip('one-turn');
const WAIT = { timeout: 30_000, interval: 100 };
const PARTS = ['notices', 'notices:order', 'notices:expiry', 'meta'];

const statusOf = async (gateway: Gateway, bearer: string) =>
  (await call(`GET ${gateway.url}/v1/models`, bearer)).status;
const readiness = async (gateway: Gateway) => (await fetch(`${gateway.url}/readyz`)).status;
const remove = (redis: RedisServer, parts: string[]) =>
  redis.with((client) => client.del(parts.map((part) => `belay:v1:${part}`)));

/** On new ports, since the old ones may still be held by closed connections. */
const restart = (gateway: Gateway) => Object.assign(gateway, { port: 0, adminPort: 0 }).restart();

/** Writes keys that cannot be evicted, until Redis has evicted all that can be. */
const fill = (redis: RedisServer) =>
  redis.with(async (client) => {
    for (let n = 0; await client.set(`filler:${n}`, 'x'.repeat(10_000)).catch(() => null); n++);
    const used = Number(/used_memory:(\d+)/.exec(await client.info('memory'))?.[1]);
    await client.config('SET', 'maxmemory', used - 500_000);
  });

describe.skipIf(!installed('redis-server')).concurrent('G13: failing closed', () => {
  const folder = mkdtempSync(join(tmpdir(), 'belay-rules-'));
  const cleanUps: (() => Promise<unknown>)[] = [];
  let engine: Engine;
  beforeAll(async () => {
    engine = await startEngine();
  });
  afterAll(async () => {
    await Promise.all([engine.kill(), ...cleanUps.map((cleanUp) => cleanUp())]);
    rmSync(folder, { recursive: true });
  });

  const configOf = (url: string, config: Partial<ConfigInput> = {}) => ({
    redis: { url },
    pools: { english: { backends: [engine.url] } },
    ...config,
  });

  async function gatewayOn(redis: { url: string }, config: Partial<ConfigInput> = {}) {
    const gateway = await startGateway(configOf(redis.url, config));
    cleanUps.push(() => gateway.kill());
    return gateway;
  }

  /** A Redis and a gateway, with one token revoked. */
  async function installation(settings: string[] = [], config: Partial<ConfigInput> = {}) {
    const redis = await startRedis({ config: () => settings });
    cleanUps.push(() => redis.stop());
    const gateway = await gatewayOn(redis, config);
    const revoked = await token();
    await admin(gateway, `PUT revocations/${decodeJwt(revoked).jti}`);
    return { redis, gateway, revoked };
  }

  async function doctor(config: object) {
    const file = join(folder, `${crypto.randomUUID()}.json`);
    writeFileSync(file, JSON.stringify(config));
    const run = belay(['doctor', '--config', file], { BELAY_SECRET: SECRET });
    return { code: await run.exited, said: run.stdout };
  }

  test('a gateway that starts in an outage serves nobody until an emptied Redis has been restored', async ({
    expect,
  }) => {
    const { redis, gateway, revoked } = await installation();
    await redis.kill();
    const late = await gatewayOn(redis);
    expect([await statusOf(late, revoked), await statusOf(late, await token()), await readiness(late)]).toEqual([
      503, 503, 503,
    ]);
    expect([await statusOf(gateway, await token()), await readiness(gateway)]).toEqual([200, 200]);

    // The newcomer reaches the empty Redis first.
    gateway.process.signal('SIGSTOP');
    await redis.restart();
    await until('Redis to be back', () => late.logs.some(({ msg }) => msg === 'Redis is back'));
    expect(await statusOf(late, revoked)).toBe(503);
    gateway.process.signal('SIGCONT');
    await expect.poll(() => readiness(late), WAIT).toBe(200);
    expect([await statusOf(late, revoked), await statusOf(late, await token())]).toEqual([401, 200]);
  });

  test('any part of the rules that goes missing is put back, and a backup then counts no usage twice', async ({
    expect,
  }) => {
    const { redis, gateway, revoked } = await installation();
    await (await gateway.connect()).send(turn.pcm).finish();
    await until('usage to be written', async () => (await usageOf(gateway, 'acme')).audio_seconds > 0);
    const backup = await belayAdmin(gateway, ['export']);
    const stored = () =>
      redis.with(async (client) => {
        const name = `revoked%3A${decodeJwt(revoked).jti}`;
        const parts = await client.exists(PARTS.map((part) => `belay:v1:${part}`));
        return (
          parts === 4 && (await client.hget('belay:v1:notices', name)) && client.zscore('belay:v1:notices:order', name)
        );
      });
    for (const parts of [...PARTS.map((part) => [part]), PARTS.slice(0, 2), PARTS.slice(0, 3)]) {
      await remove(redis, parts);
      await until(`${parts} to be restored`, stored, 10_000);
    }
    await belayAdmin(gateway, ['import', '-'], backup);
    await restart(gateway);
    expect([await statusOf(gateway, revoked), await statusOf(gateway, await token())]).toEqual([401, 200]);
    expect(await usageOf(gateway, 'acme')).toMatchObject({ sessions: 1 });
  });

  test('rules that are lost while no gateway runs stop all tenants until an admin acts', async ({ expect }) => {
    const { redis, gateway, revoked } = await installation();
    const backup = await belayAdmin(gateway, ['export']);
    const lose = async () => {
      await gateway.kill();
      await remove(redis, ['notices']);
      await restart(gateway);
      expect([await statusOf(gateway, revoked), await readiness(gateway)]).toEqual([503, 503]);
    };
    await lose();
    expect(await doctor(configOf(redis.url))).toMatchObject({
      code: 1,
      said: expect.stringMatching(/FAIL +rules: .*import/),
    });
    expect((await admin(gateway, 'GET export')).status).toBe(503);
    // It would be kept as the whole of the tenant's settings, in place of those in the backup.
    expect((await admin(gateway, 'PATCH tenants/acme', { streams: 5 })).status).toBe(503);
    await belayAdmin(gateway, ['import', '-'], backup);
    await expect.poll(() => statusOf(gateway, revoked), WAIT).toBe(401);
    await lose();
    await belayAdmin(gateway, ['accept-loss']);
    await expect.poll(() => readiness(gateway), WAIT).toBe(200);
  });

  test.for(['volatile-lru', 'noeviction'])(
    'a Redis that is full under %s gives up records, keeps rules and usage, and takes more of both',
    async (policy, { expect }) => {
      const { redis, gateway, revoked } = await installation(['maxmemory 8mb', `maxmemory-policy ${policy}`]);
      const { id, key } = (await admin(gateway, 'POST tenants/acme/keys', { name: 'app' })).body;
      await (await gateway.connect()).send(turn.pcm).finish();
      const running = await gateway.connect();
      await running.send(turn.pcm).finalize();
      await until(
        'usage to be written',
        async () => (await usageOf(gateway, 'acme')).audio_seconds > 1.9 * turn.seconds,
      );

      await fill(redis);
      expect((await admin(gateway, `DELETE tenants/acme/keys/${id}`)).status).toBe(204);
      await running.send(turn.pcm).finish();
      const billed = { sessions: 2, audio_seconds: expect.closeTo(3 * turn.seconds, 1) };
      await expect.poll(() => usageOf(gateway, 'acme'), WAIT).toMatchObject(billed);
      await expect.poll(async () => (await admin(gateway, 'GET requests')).body.requests, WAIT).toEqual([]);
      await restart(gateway);
      expect([await statusOf(gateway, revoked), await statusOf(gateway, key)]).toEqual([401, 401]);
    },
  );

  test('a tenant whose plan has left the file is refused by cause and named, and the others are served', async ({
    expect,
  }) => {
    const plans = { gold: { options: { redact: 'pci' } } };
    const { redis, gateway } = await installation([], { limits: { plans } });
    await admin(gateway, 'PATCH tenants/acme', { plan: 'gold' });
    const renamed = { limits: { plans: { golden: plans.gold } } };
    const next = await gatewayOn(redis, renamed);
    expect(await next.refusal()).toMatchObject({
      status: 503,
      body: { err_code: 'PLAN_MISSING', err_msg: expect.stringContaining('"gold"') },
    });
    expect([await statusOf(next, await token('other')), await readiness(next)]).toEqual([200, 200]);
    expect(await next.metric('belay_missing_plan', { tenant: 'acme', plan: 'gold' })).toBe(1);
    expect(await doctor(configOf(redis.url, renamed))).toMatchObject({
      code: 1,
      said: expect.stringMatching(/FAIL +rules: .*"gold".*"acme"/),
    });
    await admin(next, 'PATCH tenants/acme', { plan: 'golden' });
    expect([await statusOf(next, await token()), await next.metric('belay_missing_plan')]).toEqual([200, 0]);
  });

  test('with no Redis, a change that a restart would undo is refused', async ({ expect }) => {
    const gateway = await gatewayOn({ url: '' }, { redis: {} });
    const changes = { 'PUT revocations/x': undefined, 'PATCH tenants/a': {}, 'POST tenants/a/keys': { name: 'app' } };
    for (const [request, body] of Object.entries(changes)) {
      expect(await admin(gateway, request, body)).toMatchObject({ status: 409, body: { err_code: 'NEEDS_REDIS' } });
    }
    expect([(await admin(gateway, 'GET tenants')).status, await statusOf(gateway, await token())]).toEqual([200, 200]);
  });

  test('with no Redis, usage says since when it has been counted', async ({ expect }) => {
    const gateway = await gatewayOn({ url: '' }, { redis: {} });
    const restartedAtMs = Date.now();
    await restart(gateway);
    for (const usage of [await usageOf(gateway, 'acme'), (await admin(gateway, 'GET usage')).body]) {
      expect(Date.parse(usage.counted_since)).toSatisfy((atMs) => atMs >= restartedAtMs && atMs <= Date.now());
    }
  });

  test('doctor fails a policy that can evict rules, and passes a user that lacks dangerous commands', async ({
    expect,
  }) => {
    const acl = 'user belay on >pw ~* &* +@all -@dangerous';
    const manual = readFileSync(`${ROOT}docs/security.md`, 'utf8');
    const least = /^user belay[^`]+/m.exec(manual)?.[0].replace('belay', 'least').replace(/\s+/g, ' ') ?? '';
    const redis = await startRedis({ config: () => ['maxmemory-policy allkeys-lru', acl, least] });
    cleanUps.push(() => redis.stop());
    expect(await doctor(configOf(redis.url))).toMatchObject({
      code: 1,
      said: expect.stringMatching(/FAIL +redis: .*allkeys-lru/),
    });
    const url = redis.url.replace('//', '//belay:pw@');
    expect(await doctor(configOf(url))).toMatchObject({ code: 0 });

    // The manual's own list has every command in the scripts, and serves a call.
    const scripts = readdirSync(`${ROOT}src/store/lua`).map((file) => readFileSync(`${ROOT}src/store/lua/${file}`));
    for (const command of scripts.join().match(/(?<=redis\.p?call\(\s*')\w+/g) ?? []) {
      expect(least).toContain(`+${command.toLowerCase()} `);
    }
    const gateway = await gatewayOn({ url: redis.url.replace('//', '//least:PASSWORD@') });
    expect(await (await gateway.connect()).send(turn.pcm).finish()).toBe(turn.text);
    await expect.poll(() => usageOf(gateway, 'acme'), WAIT).toMatchObject({ sessions: 1 });
    expect(gateway.process.stderr).toBe('');
  });
});
