import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { checkRedis } from '../../src/store/open.js';
import { type Engine, startEngine } from '../support/engine.js';
import { admin, sessionId, sessionsOf, usageOf } from '../support/fleet.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { type Live, transcript } from '../support/live.js';
import { installed, until } from '../support/processes.js';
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
});
