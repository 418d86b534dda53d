import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { checkRedis } from '../../src/store/open.js';
import { type Engine, startEngine } from '../support/engine.js';
import { admin, sessionId, sessionsOf, usageOf } from '../support/fleet.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { type Live, transcript } from '../support/live.js';
import { freePort, installed, until } from '../support/processes.js';
import { type RedisServer, startRedis } from '../support/redis.js';
import { startRedisCluster } from '../support/redis-cluster.js';
import { clip } from '../support/speech.js';

const turn = clip('one-turn');
const WAIT = { timeout: 60_000, interval: 200 };
const say = async (live: Live) => transcript(await live.send(turn.pcm).finalize());

describe.skipIf(!installed('redis-server'))('Redis Cluster', () => {
  let engine: Engine;
  beforeAll(async () => {
    engine = await startEngine();
  });
  afterAll(() => engine.kill());

  test.each(['SIGKILL', 'SIGSTOP'] as const)(
    'G5, G7, G8: two gateways share limits, keys and usage, and follow a failover after %s',
    async (signal) => {
      const cluster = await startRedisCluster();
      onTestFinished(async () => void (await cluster.stop()));
      const { master, replica } = await cluster.shardOf('{belay}');
      // One is told that it is a cluster. The other is given a plain URL of a node that holds none of the keys.
      const urls = [cluster.url, cluster.masters.find((node) => node !== master)?.url as string];
      const pools = { english: { backends: [engine.url] } };
      const gateways = await Promise.all(urls.map((url) => startGateway({ redis: { url }, pools })));
      onTestFinished(async () => void (await Promise.all(gateways.map((gateway) => gateway.kill()))));
      const [one, two] = gateways as [Gateway, Gateway];
      for (const url of urls)
        expect(await checkRedis({ url, keyPrefix: 'belay', whenDown: 'admit' })).toContain('cluster');

      await admin(one, 'PATCH tenants/acme', { streams: 1 });
      const { id, key } = (await admin(one, 'POST tenants/acme/keys', { name: 'app' })).body;
      const before = await two.connect({ tag: 'before' }, { token: key });
      expect((await one.refusal()).status).toBe(429);
      await admin(two, 'PATCH tenants/acme', { streams: 4 });
      expect(await say(before)).toBe(turn.text);
      await until('usage to be written', async () => (await usageOf(one, 'acme')).audio_seconds > 0);

      master.process.signal(signal);
      const during = await one.connect({ tag: 'during' }, { token: key });
      expect(await Promise.all([before, during].map(say))).toEqual([turn.text, turn.text]);
      await during.finish();

      await expect.poll(() => replica.with((client) => client.info('replication')), WAIT).toContain('role:master');
      for (const gateway of gateways) {
        await expect.poll(() => sessionsOf(gateway, 'acme'), WAIT).toMatchObject([{ id: sessionId(before) }]);
      }
      expect(await say(before)).toBe(turn.text);
      expect((await admin(one, `DELETE tenants/acme/keys/${id}`)).status).toBe(204);
      expect((await before.closed).reason).toMatch(/^REVOKED/);
      const billed = { sessions: 2, audio_seconds: expect.closeTo(4 * turn.seconds, 1) };
      await expect.poll(() => usageOf(two, 'acme'), WAIT).toMatchObject(billed);
      expect((await admin(two, 'GET requests?tag=during')).body.requests).toHaveLength(1);
      expect(await (await two.connect({}, { token: await token('later') })).send(turn.pcm).finish()).toBe(turn.text);
    },
  );

  test('a cluster of one shard that gains another keeps its rules and usage, under running and new gateways', async () => {
    const buses = [await freePort(), await freePort()];
    const nodes = await Promise.all(
      buses.map((bus) => startRedis({ config: () => ['cluster-enabled yes', `cluster-port ${bus}`] })),
    );
    onTestFinished(async () => void (await Promise.all(nodes.map((node) => node.stop()))));
    const [first, second] = nodes as [RedisServer, RedisServer];
    const send = (node: RedisServer, ...args: (string | number)[]) =>
      node.with((client) => client.call('CLUSTER', ...args));
    await send(first, 'ADDSLOTSRANGE', 0, 16_383);
    await until('the cluster to form', async () => /cluster_state:ok/.test(String(await send(first, 'INFO'))));
    const config = { redis: { url: first.url }, pools: { english: { backends: [engine.url] } } };
    const gateways = await Promise.all([startGateway(config), startGateway(config)]);
    onTestFinished(async () => void (await Promise.all(gateways.map((gateway) => gateway.kill()))));
    const [one, two] = gateways;
    const { key } = (await admin(one, 'POST tenants/acme/keys', { name: 'app' })).body;
    await (await one.connect()).send(turn.pcm).finish();
    const running = await two.connect();
    await say(running);

    await send(first, 'MEET', '127.0.0.1', second.port, buses[1] as number);
    await until('the nodes to meet', async () => /cluster_state:ok/.test(String(await send(second, 'INFO'))));
    const [from, to] = [String(await send(first, 'MYID')), String(await send(second, 'MYID'))];
    const month = new Date().toISOString().slice(0, 7);
    for (const name of [`belay:v1:usage:${month}:acme`, 'belay:v1:notices', '{belay}']) {
      const slot = Number(await send(first, 'KEYSLOT', name));
      await send(second, 'SETSLOT', slot, 'IMPORTING', from);
      await send(first, 'SETSLOT', slot, 'MIGRATING', to);
      const keys = (await send(first, 'GETKEYSINSLOT', slot, 1000)) as string[];
      if (keys.length > 0)
        await first.with((client) => client.call('MIGRATE', '127.0.0.1', second.port, '', 0, 5000, 'KEYS', ...keys));
      for (const node of [second, first]) await send(node, 'SETSLOT', slot, 'NODE', to);
    }

    expect(await say(running)).toBe(turn.text);
    await running.finish();
    const billed = { sessions: 2, audio_seconds: expect.closeTo(3 * turn.seconds, 1) };
    await expect.poll(() => usageOf(two, 'acme'), WAIT).toMatchObject(billed);
    await Promise.all(gateways.map((gateway) => gateway.kill()));
    const later = await startGateway(config);
    gateways.push(later);
    await expect.poll(() => usageOf(later, 'acme'), WAIT).toMatchObject(billed);
    expect((await admin(later, 'GET requests')).body.requests).toHaveLength(2);
    expect(await (await later.connect({}, { token: key })).send(turn.pcm).finish()).toBe(turn.text);
  });
});
