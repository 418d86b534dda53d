// Two gateways, two engines and Redis, all real.
import { decodeJwt } from 'jose';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { listen } from '../../src/client/node.js';
import { modelsReply, sessionsReply, usageReply } from '../../src/protocol/account.js';
import { allSessionsReply, allUsageReply, backendsReply, tenantReply } from '../../src/protocol/admin.js';
import { type Engine, startEngine } from '../support/engine.js';
import { admin, call, sessionId, sessionsOf, slotsInUse, usageOf } from '../support/fleet.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { Live, type Query, type Refusal, transcript } from '../support/live.js';
import { installed, until } from '../support/processes.js';
import { TcpProxy } from '../support/proxy.js';
import { type RedisServer, startRedis } from '../support/redis.js';
import { clip, silence } from '../support/speech.js';

const BACKEND_LIMIT = 8;
const HOSTILE = ['=cmd|x', 'a:b{c}*', 'two\nlines"', '__proto__', 'a/../b%'];
const word = clip('one-word');

describe.skipIf(!installed('redis-server'))('a fleet', () => {
  let redis: RedisServer;
  let engines: Engine[];
  let one: Gateway;
  let two: Gateway;

  beforeAll(async () => {
    [redis, ...engines] = await Promise.all([startRedis(), startEngine(), startEngine()]);
    // The engines would take more, so only the gateways' shared count can hold them to the limit.
    const english = { backends: engines.map(({ url }) => url), maxActiveConnections: BACKEND_LIMIT, reserveSlots: 0 };
    const tenants = { racer: { streams: 11 }, mover: { streams: 3 }, poolless: { pools: [] } };
    const config = { redis: { url: redis.url }, pools: { english }, limits: { tenants } };
    [one, two] = await Promise.all([startGateway(config), startGateway(config)]);
  });
  afterAll(() => Promise.all([one.kill(), two.kill(), redis.stop(), ...engines.map((engine) => engine.kill())]));

  const connect = async (gateway: Gateway, tenant: string) => gateway.connect({}, { token: await token(tenant) });
  const refusal = async (gateway: Gateway, tenant: string, query: Query = {}) =>
    (await gateway.refusal(query, { token: await token(tenant) })).status;
  const idle = () => until('every slot to be free', async () => (await slotsInUse(two)).every((used) => used === 0));

  async function race(tenant: string) {
    await idle();
    const options = { token: await token(tenant) };
    const attempts = Array.from({ length: 200 }, (_, n) => Live.connect((n % 2 ? one : two).url, options));
    const outcomes = await Promise.all(attempts.map((attempt) => attempt.catch((refused: Refusal) => refused)));
    const admitted = outcomes.filter((outcome) => outcome instanceof Live);
    const refused = outcomes.flatMap((outcome) => (outcome instanceof Live ? [] : outcome));
    expect(refused.filter(({ headers }) => !headers['retry-after'])).toEqual([]);
    return { admitted, statuses: new Set(refused.map(({ status }) => status)) };
  }

  test("G5: of 200 connections racing at two gateways, exactly the tenant's limit get in", async () => {
    const { admitted, statuses } = await race('racer');
    expect([admitted.length, statuses]).toEqual([11, new Set([429])]);
    await Promise.all(admitted.map((live) => live.finish()));
  });

  test('G5: the same race fills each backend to its limit, and no further', async () => {
    const { admitted, statuses } = await race('crowd');
    expect([admitted.length, statuses]).toEqual([2 * BACKEND_LIMIT, new Set([503])]);
    for (const live of admitted) live.send(word.pcm);
    const legs = () => Promise.all(engines.map((engine) => engine.metric('belay_engine_streams')));
    await expect.poll(legs, { timeout: 30_000 }).toEqual([BACKEND_LIMIT, BACKEND_LIMIT]);
    const { backends } = backendsReply.parse((await admin(one, 'GET backends')).body);
    expect(backends.map(({ slots }) => slots)).toEqual(Array(2).fill({ used: BACKEND_LIMIT, capacity: BACKEND_LIMIT }));
    expect(new Set(await Promise.all(admitted.map((live) => live.finish())))).toEqual(new Set([word.text]));
    await idle();
  });

  test('a revoked token and its grants lose their streams on every gateway, and other tokens do not', async () => {
    const key = await token('leaky');
    const grant = (await call(`POST ${one.url}/v1/auth/grant`, key)).body;
    expect(grant.expires_in).toBe(30);
    expect((await call(`POST ${one.url}/v1/auth/grant`, grant.access_token)).status).toBe(403);
    expect((await call(`POST ${one.url}/v1/auth/grant`, key, { ttl_seconds: 3601 })).status).toBe(400);
    const uses = [one, two].flatMap((gateway) => [key, grant.access_token].map((token) => ({ gateway, token })));
    const doomed = await Promise.all(uses.map(({ gateway, token }) => gateway.connect({}, { token })));
    const spared = await connect(two, 'leaky');

    expect((await admin(one, `PUT revocations/${key}`)).status).toBe(400);
    expect((await admin(one, `PUT revocations/${decodeJwt(key).jti}`)).status).toBe(204);
    for (const live of doomed)
      expect(await live.closed).toEqual({ code: 1008, reason: expect.stringMatching(/^REVOKED/) });
    for (const { gateway, token } of uses) expect((await gateway.refusal({}, { token })).status).toBe(401);
    expect(await spared.send(word.pcm).finish()).toBe(word.text);
  });

  test("G10: no tenant can list, end, resume or read the usage of another's session", async () => {
    const live = await connect(one, 'owner');
    const resume = (await live.send(word.pcm).finalize()).belay?.checkpoint;
    await until('its usage', async () => (await usageOf(two, 'owner')).audio_seconds > 0);
    const listed = sessionsReply.parse((await call(`GET ${two.url}/v1/sessions`, await token('owner'))).body);
    expect(listed.sessions).toMatchObject([{ id: sessionId(live), pool: 'english' }]);

    const stranger = await token('stranger');
    expect(await sessionsOf(two, 'stranger')).toEqual([]);
    expect(await usageOf(two, 'stranger')).toMatchObject({ tenant: 'stranger', audio_seconds: 0, days: [] });
    expect((await call(`GET ${two.url}/v1/usage?tenant=owner`, stranger)).body.tenant).toBe('stranger');
    expect((await call(`DELETE ${two.adminUrl}/admin/sessions/${sessionId(live)}`, stranger)).status).toBe(403);
    expect((await call(`GET ${two.url}/admin/sessions`, await token('x', { scopes: ['stt:admin'] }))).status).toBe(404);
    expect(await refusal(two, 'stranger', { resume })).toBe(400);

    const { sessions } = allSessionsReply.parse((await admin(two, 'GET sessions')).body);
    expect(sessions).toMatchObject([{ tenant: 'owner', backend: expect.stringContaining('127.0.0.1') }]);
    expect((await admin(two, `DELETE sessions/${sessionId(live)}`)).status).toBe(204);
    expect((await live.closed).reason).toMatch(/^ENDED_BY_ADMIN/);
    expect(await refusal(one, 'owner', { resume })).toBe(400);
    expect((await admin(two, 'DELETE sessions/unknown')).status).toBe(404);
  });

  test('G7: different audio behind an old checkpoint is billed, past a small allowance', async () => {
    const options = { token: await token('rewinder') };
    const first = await one.connect({}, options);
    const resume = (await first.finalize()).belay?.checkpoint;
    await first.send(silence(60), 32_000).finish();
    for (const gateway of [one, two]) {
      const again = (await gateway.connect({ resume }, options)).send(word.pcm);
      expect(await again.send(silence(60).subarray(word.pcm.length), 32_000).finish()).toBe(word.text);
    }
    await expect.poll(() => usageOf(two, 'rewinder')).toMatchObject({ sessions: 1, audio_seconds: 3 * 60 - 21 });
  });

  test('G5: limits set at run time hold on the other gateway', async () => {
    const live = await connect(two, 'managed');
    const set = async (overrides: object) => {
      const { body } = await admin(one, 'PUT tenants/managed', overrides);
      await expect.poll(async () => (await admin(two, 'GET tenants/managed')).body, { timeout: 30_000 }).toEqual(body);
      return tenantReply.parse(body);
    };
    const limited = await set({ streams: 1 });
    expect(limited).toMatchObject({ streams: 1, suspended: false, effective: { streams: 1, streamsPerMinute: 600 } });
    expect(await refusal(two, 'managed')).toBe(429);
    await set({ ...limited, suspended: true });
    expect((await live.closed).reason).toMatch(/^TENANT_SUSPENDED/);
    expect(await refusal(two, 'managed')).toBe(403);
    await set({ audioSecondsPerMonth: 0 });
    expect(await refusal(two, 'managed')).toBe(402);
    for (const body of [{ streams: -1 }, { stream: 1 }, { pools: ['french'] }]) {
      expect((await admin(one, 'PUT tenants/managed', body)).status).toBe(400);
    }
    expect((await admin(two, 'DELETE tenants/managed')).status).toBe(204);
    expect(await (await connect(two, 'managed')).finish()).toBe('');
  });

  test('a tenant sees and uses only its pools', async () => {
    const models = async (tenant: string) =>
      modelsReply.parse((await call(`GET ${one.url}/v1/models`, await token(tenant))).body);
    expect(await models('acme')).toMatchObject({
      stt: [{ name: 'english', default: true }],
      data: [{ id: 'english' }],
    });
    expect(await models('poolless')).toMatchObject({ stt: [], data: [] });
    expect(await refusal(one, 'poolless')).toBe(403);
  });

  test('G10: a hostile tenant name stays text in keys, logs, labels and the CSV', async () => {
    for (const tenant of HOSTILE) {
      const { body } = await admin(one, `PUT tenants/${encodeURIComponent(tenant)}`, { streams: 1 });
      expect(body.effective.streams).toBe(1);
      const live = await connect(one, tenant);
      expect(await refusal(one, tenant)).toBe(429);
      expect(await live.send(word.pcm).finish()).toBe(word.text);
      expect(await one.sessionLog(live)).toMatchObject({ tenant });
      const usage = usageReply.parse(await usageOf(one, tenant));
      expect(usage).toMatchObject({ tenant, sessions: 1, audio_seconds: expect.closeTo(word.seconds, 2) });
    }
    const { tenants } = allUsageReply.parse((await admin(two, 'GET usage?from=2020-01-01')).body);
    expect(tenants.map(({ tenant }) => tenant)).toEqual(expect.arrayContaining(HOSTILE));
    const csv = (await admin(two, 'GET usage?from=2020-01-01&format=csv')).body;
    for (const cell of [`"'=cmd|x"`, '"a:b{c}*"', '"two\nlines"""']) expect(csv).toContain(`\r\n${cell},20`);
    await until('the counts of new streams to end', async () =>
      (await redis.dump()).every(({ key }) => !/:(unheard|idle)@/.test(key)),
    );
    for (const { key } of await redis.dump()) expect(key).toMatch(/^belay:v1:[\w:%/.-]+$/);
    for (const line of (await one.metrics()).trim().split('\n')) {
      expect(line).toMatch(/^(#.*|\w+(\{(\w+="([^"\\]|\\.)*",?)*\})? \S+)$/);
    }
  });

  test.each(['from=yesterday', 'from=2030-02-30', 'from=2030-02-02&to=2030-02-01', 'format=xml'])(
    'usage with %s is refused by name',
    async (query) => {
      const { status, body } = await admin(one, `GET usage?${query}`);
      expect([status, body.err_msg]).toEqual([400, expect.stringContaining(query.split('=')[0] as string)]);
    },
  );

  test('G6, G7: after kill -9, leases return and resuming clients finish on the other gateway, metered once', async () => {
    const speech = clip('no-pause');
    const balancer = await TcpProxy.start(one.port);
    onTestFinished(() => balancer.stop());
    const plain = await connect(one, 'stayer');
    expect(transcript(await plain.send(word.pcm).finalize())).toBe(word.text);

    const key = await token('mover');
    const clients = Array.from({ length: 3 }, () => {
      const stream = listen({ url: balancer.url, token: key });
      const finals: { text: string; sessionId: string }[] = [];
      const reading = async () => {
        for await (const event of stream) if (event.type === 'final') finals.push(event);
      };
      return { stream, finals, done: reading() };
    });
    const split = 2 * Math.floor(speech.samples.length * 0.7);
    for (const { stream } of clients) stream.send(speech.pcm.subarray(0, split));
    await until('a cut in mid-speech', () => clients.every(({ finals }) => finals.some(({ text }) => text)));
    // The clients go on speaking meanwhile, since a pause in mid-word would end the turn.
    let sent = split;
    await until('usage to be written', async () => {
      for (const { stream } of clients) stream.send(speech.pcm.subarray(sent, sent + 320));
      sent += 320;
      return (await usageOf(two, 'mover')).sessions === 3;
    });

    balancer.target = two.port;
    await one.kill();
    for (const { stream } of clients) {
      stream.send(speech.pcm.subarray(sent));
      stream.close();
    }
    for (const { done, finals } of clients) {
      await done;
      expect(finals.flatMap(({ text }) => text || []).join(' ')).toBe(speech.text);
      expect(new Set(finals.map(({ sessionId }) => sessionId)).size).toBe(1);
    }

    // Leases carry their own deadline, so G6 can be read from Redis without timing the wait.
    const leases = await redis.with((client) => client.zrange('belay:v1:streams:stayer', '-1', '-1', 'WITHSCORES'));
    expect(Number(leases[1] ?? 0) - Date.now()).toBeLessThan(15_000);
    await idle();
    await until('its lease to lapse', async () => (await admin(two, 'GET sessions')).body.sessions.length === 0);
    const [moved, stayed] = [await usageOf(two, 'mover'), await usageOf(two, 'stayer')];
    expect(moved).toMatchObject({ sessions: 3, audio_seconds: expect.closeTo(3 * speech.seconds, 1) });
    expect(stayed.audio_seconds).toBeCloseTo(word.seconds, 1);
  });

  test('G11: after all that, Redis and the logs hold no token and no transcript', async () => {
    const kept = JSON.stringify(await redis.dump()) + one.process.stdout + two.process.stdout;
    expect(kept).toContain('mover');
    expect(kept).not.toMatch(/eyJ[\w-]{10}|\b(yes|tango|november|uniform)\b/i);
  });
});
