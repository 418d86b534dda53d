// The last release beside this one, as in a rollout or a rollback, and what each release stored.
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
import { type Gateway, SECRET, startGateway, token } from '../support/gateway.js';
import { installed, until } from '../support/processes.js';
import { TcpProxy } from '../support/proxy.js';
import { type RedisServer, startRedis } from '../support/redis.js';
import { buildRelease, RELEASES } from '../support/release.js';
import { clip } from '../support/speech.js';

const [word, speech] = [clip('one-word'), clip('no-pause')];
const WAIT = { timeout: 30_000 };

let release: string;
beforeAll(() => {
  release = buildRelease();
}, 600_000);

const mainOf = (folder: string) => ({ BELAY_TEST_MAIN: join(folder, 'dist/cli/main.js') });
const connect = async (gateway: Gateway, tenant: string, query = {}) =>
  gateway.connect(query, { token: await token(tenant) });
const say = async (...args: Parameters<typeof connect>) => (await connect(...args)).send(word.pcm).finish();
const statusFor = async (gateway: Gateway, token: string) => (await gateway.refusal({}, { token })).status;

test.skipIf(!installed('redis-server')).each(Object.entries(RELEASES))(
  'what %s stored opens whole, after its last gateway has gone',
  async (version, commit) => {
    const [redis, engine] = await Promise.all([startRedis(), startEngine()]);
    onTestFinished(async () => void (await Promise.all([redis.stop(), engine.kill()])));
    const config = { redis: { url: redis.url }, pools: { english: { backends: [engine.url] } } };
    const old = await startGateway(config, mainOf(buildRelease(commit)));
    onTestFinished(() => old.kill());
    const revoked = await token('veteran');
    await admin(old, `PUT revocations/${decodeJwt(revoked).jti}`);
    await admin(old, 'PUT tenants/veteran', { streams: 1, pools: ['english'] });
    await admin(old, 'PUT tenants/debtor', { suspended: true, streams: 9 });
    await say(old, 'veteran');
    await expect
      .poll(() => usageOf(old, 'veteran'), WAIT)
      .toMatchObject({ audio_seconds: expect.closeTo(word.seconds, 1) });
    const paths = ['usage?format=csv', 'tenants/veteran', 'tenants/debtor'];
    if (version !== '0.1.0') {
      await admin(old, 'POST tenants/veteran/keys', { name: 'app' });
      await until('a record', async () => (await admin(old, 'GET requests?tenant=veteran')).body.requests.length > 0);
      paths.push('tenants/veteran/keys', 'requests?tenant=veteran', 'revocations');
    }
    const stored = await Promise.all(paths.map((path) => admin(old, `GET ${path}`)));
    expect(stored.map(({ status }) => status)).toEqual(paths.map(() => 200));
    await old.drain();

    const gateway = await startGateway(config);
    onTestFinished(() => gateway.kill());
    expect(await Promise.all(paths.map((path) => admin(gateway, `GET ${path}`)))).toMatchObject(stored);
    expect(await statusFor(gateway, revoked)).toBe(401);
    expect(await statusFor(gateway, await token('debtor'))).toBe(403);
    expect((await admin(gateway, 'GET revocations')).body.revocations).toHaveLength(1);
    expect((await admin(gateway, 'PATCH tenants/debtor', { suspended: false })).body.streams).toBe(9);
    const { body } = await call(`GET ${gateway.url}/v1/usage?group_by=kind`, await token('veteran'));
    // Usage had no labels then, and has a row of its own.
    expect(body.days).toMatchObject([{ kind: version === '0.1.0' ? null : 'live' }]);
  },
  600_000,
);

describe.skipIf(!installed('redis-server'))('gateways of both releases on one Redis', () => {
  let redis: RedisServer;
  let engines: Engine[];
  const gateways = {} as Record<'old' | 'new', Gateway>;
  const POOLS = ['english', 'earlier', 'offline', 'earlier-offline'];
  let liveBefore: string;

  beforeAll(async () => {
    const env = mainOf(release);
    const args = ['--runtime=offline'];
    redis = await startRedis();
    engines = await Promise.all([{}, { env }, { args }, { args, env }].map(startEngine));
    const pools = Object.fromEntries(POOLS.map((name, n) => [name, { backends: [engines[n].url] }]));
    const config = { redis: { url: redis.url }, pools, limits: { plans: { gold: { streams: 200 } } } };

    // The release serves before this one has ever seen its Redis.
    gateways.old = await startGateway(config, env);
    await admin(gateways.old, 'PUT tenants/veteran', { streams: 1 });
    liveBefore = sessionId(await connect(gateways.old, 'veteran'));
    gateways.new = await startGateway(config);
  });
  afterAll(() => Promise.all([redis.stop(), ...[gateways, engines].flatMap(Object.values).map((part) => part.kill())]));

  test("a call on the release is listed, and counts against its tenant's limit", async () => {
    expect(await sessionsOf(gateways.new, 'veteran')).toMatchObject([{ id: liveBefore }]);
    expect(await statusFor(gateways.new, await token('veteran'))).toBe(429);
  });

  test('both count towards one limit and one bill, and list the same records', async () => {
    await admin(gateways.new, 'PATCH tenants/shared', { streams: 2 });
    const calls = [await connect(gateways.old, 'shared'), await connect(gateways.new, 'shared', { tag: 'a' })];
    for (const gateway of Object.values(gateways)) expect(await statusFor(gateway, await token('shared'))).toBe(429);
    await Promise.all(calls.map((live) => live.send(word.pcm).finish()));
    const audio_seconds = expect.closeTo(word.seconds, 1);
    for (const gateway of Object.values(gateways)) {
      const get = async (path: string) => (await call(`GET ${gateway.url}/v1/${path}`, await token('shared'))).body;
      const days = [null, 'a'].map((tag) => ({ kind: 'live', tag, audio_seconds }));
      await expect.poll(() => get('usage?group_by=kind,tag'), WAIT).toMatchObject({ sessions: 2, days });
      await expect.poll(async () => (await get('requests?outcome=closed')).requests, WAIT).toHaveLength(2);
    }
  });

  test.each([
    ['old', 'new'],
    ['new', 'old'],
  ] as const)('a plan, a suspension and a key from the %s gateway hold on the %s', async (from, to) => {
    const [here, there, tenant] = [gateways[from], gateways[to], `ruled-by-${from}`];
    const terms = { plan: 'gold', poolShare: 0.5, options: { numerals: true } };
    await admin(here, `PATCH tenants/${tenant}`, terms);
    expect((await admin(there, `GET tenants/${tenant}`)).body).toMatchObject({ ...terms, effective: { streams: 200 } });

    const { id, key } = (await admin(here, `POST tenants/${tenant}/keys`, { name: 'app' })).body;
    const [keyed, signed] = [await there.connect({}, { token: key }), await connect(there, tenant)];
    await admin(here, `DELETE tenants/${tenant}/keys/${id}`);
    expect((await keyed.closed).reason).toMatch(/^REVOKED/);
    await admin(here, `PATCH tenants/${tenant}`, { suspended: true });
    expect((await signed.closed).reason).toMatch(/^TENANT_SUSPENDED/);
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
      for (const model of POOLS) {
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
    // The one default that changed: the admin port is on loopback unless the file names a host.
    if (!parse(text).admin?.host) theirs.admin.host = '127.0.0.1';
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
      const values = { ...parse(readFileSync(join(release, path), 'utf8')), existingSecret: 'belay' };
      const [ours, theirs] = [render(values), render(values, { chart: join(release, 'helm') })];
      // A selector cannot be changed in place, so a new one would fail the upgrade.
      const identities = (objects: typeof ours) =>
        objects
          .filter(({ kind }) => kind !== 'ConfigMap')
          .map(({ kind, metadata, spec }) => ({ kind, name: metadata.name, selector: spec?.selector }));
      expect(identities(ours)).toEqual(expect.arrayContaining(identities(theirs)));
      const configs = theirs.flatMap(({ kind, data }) => (kind === 'ConfigMap' ? Object.values<string>(data) : []));
      const config = configs.find((text) => parse(text).pools);
      await expectSameMeaning(config as string);
    },
  );
});
