// The last release beside this one, as in a rollout or a rollback.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { decodeJwt } from 'jose';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { listen } from '../../src/client/node.js';
import { loadConfig } from '../../src/config/load.js';
import { render } from '../deploy/chart.js';
import { type Engine, startEngine } from '../support/engine.js';
import { admin, call, sessionId, sessionsOf, usageOf } from '../support/fleet.js';
import { type ConfigInput, type Gateway, SECRET, startGateway, token } from '../support/gateway.js';
import { installed, until } from '../support/processes.js';
import { TcpProxy } from '../support/proxy.js';
import { type RedisServer, startRedis } from '../support/redis.js';
import { buildRelease } from '../support/release.js';
import { clip } from '../support/speech.js';

const [word, speech] = [clip('one-word'), clip('no-pause')];
const WAIT = { timeout: 30_000 };

let release: string;
beforeAll(() => {
  release = buildRelease();
}, 600_000);

describe.skipIf(!installed('redis-server'))('gateways of both releases on one Redis', () => {
  let redis: RedisServer;
  let engines: Record<'old' | 'new', Engine>;
  let config: ConfigInput;
  const gateways = {} as Record<'old' | 'new', Gateway>;
  const before = { revoked: '', live: '' };

  const connect = async (gateway: Gateway, tenant: string, query = {}) =>
    gateway.connect(query, { token: await token(tenant) });
  const say = async (...args: Parameters<typeof connect>) => (await connect(...args)).send(word.pcm).finish();
  const statusFor = async (gateway: Gateway, token: string) => (await gateway.refusal({}, { token })).status;

  beforeAll(async () => {
    const env = { BELAY_TEST_MAIN: join(release, 'dist/cli/main.js') };
    const [server, oldEngine, newEngine] = await Promise.all([startRedis(), startEngine({ env }), startEngine()]);
    [redis, engines] = [server, { old: oldEngine, new: newEngine }];
    const pools = { english: { backends: [newEngine.url] }, earlier: { backends: [oldEngine.url] } };
    config = { redis: { url: redis.url }, pools };

    // The release fills Redis before this one has ever seen it.
    gateways.old = await startGateway(config, env);
    expect((await admin(gateways.old, 'GET tenants')).status).toBe(404);
    before.revoked = await token('veteran');
    await admin(gateways.old, `PUT revocations/${decodeJwt(before.revoked).jti}`);
    await admin(gateways.old, 'PUT tenants/veteran', { streams: 1, pools: ['english'] });
    await admin(gateways.old, 'PUT tenants/debtor', { suspended: true, streams: 9 });
    await say(gateways.old, 'veteran');
    before.live = sessionId(await connect(gateways.old, 'veteran'));
    gateways.new = await startGateway({ ...config, limits: { plans: { gold: { streams: 200 } } } });
  });
  afterAll(() => Promise.all([redis.stop(), ...[gateways, engines].flatMap(Object.values).map((part) => part.kill())]));

  test('what the release wrote opens whole', async () => {
    for (const path of ['usage?format=csv', 'tenants/veteran', 'tenants/debtor']) {
      const same = async () => {
        const [ours, theirs] = await Promise.all(
          [gateways.new, gateways.old].map((each) => admin(each, `GET ${path}`)),
        );
        expect(ours).toEqual(theirs);
      };
      await expect.poll(() => same().then(() => true), WAIT).toBe(true);
    }
    expect((await usageOf(gateways.new, 'veteran')).audio_seconds).toBeCloseTo(word.seconds, 1);
    expect(await sessionsOf(gateways.new, 'veteran')).toMatchObject([{ id: before.live }]);
    expect(await statusFor(gateways.new, before.revoked)).toBe(401);
    expect(await statusFor(gateways.new, await token('veteran'))).toBe(429);
    expect(await statusFor(gateways.new, await token('debtor'))).toBe(403);
    expect((await admin(gateways.new, 'GET revocations')).body.revocations).toHaveLength(1);
    expect((await admin(gateways.new, 'PATCH tenants/debtor', { suspended: false })).body.streams).toBe(9);
  });

  test('both count towards one limit and one bill, and usage with no label has a row of its own', async () => {
    await admin(gateways.new, 'PATCH tenants/shared', { streams: 2 });
    const calls = [await connect(gateways.old, 'shared'), await connect(gateways.new, 'shared', { tag: 'a' })];
    for (const gateway of Object.values(gateways)) expect(await statusFor(gateway, await token('shared'))).toBe(429);
    await Promise.all(calls.map((live) => live.send(word.pcm).finish()));
    await expect.poll(() => usageOf(gateways.old, 'shared')).toMatchObject({ sessions: 2, days: [{ sessions: 2 }] });
    const { body } = await call(`GET ${gateways.new.url}/v1/usage?group_by=kind,tag`, await token('shared'));
    const audio_seconds = expect.closeTo(word.seconds, 1);
    expect(body.days).toMatchObject([
      { kind: null, tag: null, audio_seconds },
      { kind: 'live', tag: 'a', audio_seconds },
    ]);
  });

  test('the release neither shows nor loses the fields that it does not know', async () => {
    const terms = { plan: 'gold', poolShare: 0.5, options: { numerals: true } };
    await admin(gateways.new, 'PATCH tenants/modern', { ...terms, maxSessionSeconds: 60 });
    const { body } = await admin(gateways.old, 'GET tenants/modern');
    expect(Object.keys(body).sort()).toEqual(['effective', 'maxSessionSeconds', 'suspended']);
    const live = await connect(gateways.new, 'modern');
    expect((await admin(gateways.old, 'PUT tenants/modern', { ...body, suspended: true })).status).toBe(200);
    expect((await live.closed).reason).toMatch(/^TENANT_SUSPENDED/);
    await admin(gateways.new, 'PATCH tenants/modern', { suspended: false });
    expect((await admin(gateways.new, 'GET tenants/modern')).body).toMatchObject({ ...terms, maxSessionSeconds: 60 });
    expect(await say(gateways.old, 'modern')).toBe(word.text);
  });

  test("an API key's grant works on the release, and ends there when the key is deleted", async () => {
    const { id, key } = (await admin(gateways.new, 'POST tenants/keyed/keys', { name: 'app' })).body;
    const grant = (await call(`POST ${gateways.new.url}/v1/auth/grant`, key)).body.access_token;
    expect(await statusFor(gateways.old, key)).toBe(401);
    const live = await gateways.old.connect({}, { token: grant });
    await admin(gateways.new, `DELETE tenants/keyed/keys/${id}`);
    expect((await live.closed).reason).toMatch(/^REVOKED/);
  });

  test.each([
    ['old', 'new'],
    ['new', 'old'],
  ] as const)(
    'a call moves in mid-speech from the %s gateway to the %s, with that client, billed once',
    async (from, to) => {
      const client: typeof listen =
        from === 'new' ? listen : (await import(join(release, 'dist/client/node.js'))).listen;
      const balancer = await TcpProxy.start(gateways[from].port);
      onTestFinished(() => balancer.stop());
      const stream = client({ url: balancer.url, token: await token(`from-${from}`) });
      const finals: { text: string; sessionId: string }[] = [];
      const reading = (async () => {
        for await (const event of stream) if (event.type === 'final') finals.push(event);
      })();
      const split = 2 * Math.floor(speech.samples.length * 0.7);
      stream.send(speech.pcm.subarray(0, split));
      await until('a cut in mid-speech', () => finals.some(({ text }) => text));
      balancer.target = gateways[to].port;
      balancer.cut();
      stream.send(speech.pcm.subarray(split));
      stream.close();
      await reading;

      expect(balancer.connections).toBe(2);
      expect(finals.flatMap(({ text }) => text || []).join(' ')).toBe(speech.text);
      expect(new Set(finals.map((final) => final.sessionId)).size).toBe(1);
      const billed = { sessions: 1, audio_seconds: expect.closeTo(speech.seconds, 1) };
      await expect.poll(() => usageOf(gateways.new, `from-${from}`), WAIT).toMatchObject(billed);
    },
  );

  test("each gateway transcribes with each engine, and takes the release's tokens", async () => {
    const args = [join(release, 'dist/cli/main.js'), 'token', '--tenant', 'acme'];
    const signed = execFileSync(process.execPath, args, { env: { BELAY_SECRET: SECRET }, encoding: 'utf8' }).trim();
    for (const gateway of Object.values(gateways)) {
      for (const model of ['english', 'earlier']) {
        expect(await (await gateway.connect({ model }, { token: signed })).send(speech.pcm).finish()).toBe(speech.text);
      }
    }
  });

  test('the release alone puts keys and plans back into a Redis that lost them', async () => {
    const { key } = (await admin(gateways.new, 'POST tenants/survivor/keys', { name: 'app' })).body;
    await admin(gateways.new, 'PATCH tenants/survivor', { plan: 'gold' });
    await admin(gateways.old, 'GET tenants/survivor');
    await gateways.new.kill();
    await redis.with((client) => client.flushall());
    gateways.new = await startGateway(gateways.new.config);
    await until('the key to work', async () => (await call(`GET ${gateways.new.url}/v1/models`, key)).status === 200);
    expect((await admin(gateways.new, 'GET tenants/survivor')).body.effective.streams).toBe(200);
    expect(gateways.old.logs.filter(({ level }) => level === 'error' || level === 50)).toEqual([]);
  });
});

describe("the release's settings", () => {
  const folder = mkdtempSync(join(tmpdir(), 'belay-rollout-'));
  afterAll(() => rmSync(folder, { recursive: true }));

  /** Loads a config with both releases. This one may add to what the other makes of it, and must change none of that. */
  async function expectSameMeaning(text: string) {
    const file = join(folder, 'config.yaml');
    writeFileSync(file, text);
    const theirs = (await import(join(release, 'dist/config/load.js'))).loadConfig(file, {});
    expect(loadConfig(file, {})).toMatchObject(theirs);
  }

  test('a config with every section means what it did', () =>
    expectSameMeaning(`
      listen: { port: 8443, tls: { certFile: cert.pem, keyFile: key.pem } }
      admin: { host: 127.0.0.1 }
      redis: { url: "redis+sentinel://:pw@a,b/main/1", whenDown: refuse, keyPrefix: stt }
      auth: { issuers: [{ issuer: "https://id.example.com/", audience: belay, jwksUrl: "https://id.example.com/keys" }] }
      pools:
        english: { backends: ["ws://127.0.0.1:6006"], aliases: [nova-3], languages: [en], finalize: flush, tailMs: 300 }
        german: { dns: "engines.stt:6006", maxActiveConnections: 8, reserveSlots: 1, canary: { clip: a.wav, text: ja } }
      session: { replayWindowMs: 9000, drainTimeoutMs: 0 }
      limits: { maxBufferedMiB: 64, default: { streams: 20 }, tenants: { acme: { audioSecondsPerMonth: 9, pools: [german] } } }
      files: { maxUploadMiB: 20 }
      cors: { origins: ["https://app.example.com"] }
      demo: true
    `));

  test.skipIf(!installed('helm')).each(['helm/values.yaml', 'test/deploy/every-part.yaml', 'test/cluster/values.yaml'])(
    'its %s renders the same objects with this chart, and its rendered config loads',
    async (path) => {
      const values = parse(readFileSync(join(release, path), 'utf8'));
      const [ours, theirs] = [render(values), render(values, { chart: join(release, 'helm') })];
      // A selector cannot be changed in place, so a new one would fail the upgrade.
      const identities = (objects: typeof ours) =>
        objects.map(({ kind, metadata, spec }) => ({ kind, name: metadata.name, selector: spec?.selector }));
      expect(identities(ours)).toEqual(expect.arrayContaining(identities(theirs)));
      const configs = theirs.flatMap(({ kind, data }) => (kind === 'ConfigMap' ? Object.values<string>(data) : []));
      const config = configs.find((text) => parse(text).pools);
      await expectSameMeaning(config as string);
    },
  );
});
