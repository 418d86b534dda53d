import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startEngine } from '../support/engine.js';
import { usageOf } from '../support/fleet.js';
import { type Gateway, startGateway } from '../support/gateway.js';
import { installed, until } from '../support/processes.js';
import { startRedis } from '../support/redis.js';
import { startRedisCluster } from '../support/redis-cluster.js';
import { clip } from '../support/speech.js';
import { TenantSite, textOf } from '../support/tenant-site.js';

const speech = clip('one-turn');
const wav = readFileSync(speech.path);

describe.skipIf(!installed('redis-server'))(
  'two gateways, one killed, and a receiver that fails one time in three',
  () => {
    test.for([
      { store: 'Redis', start: startRedis, count: 200 },
      { store: 'Redis Cluster', start: startRedisCluster, count: 40 },
    ])('G7: on $store, each of $count jobs is answered, and metered once', async ({ start, count }) => {
      const [redis, engine, site] = await Promise.all([start(), startEngine(), new TenantSite().start()]);
      onTestFinished(async () => void (await Promise.all([redis.stop(), engine.kill(), site.stop()])));
      const config = {
        redis: { url: redis.url },
        pools: { p: { backends: [engine.url] } },
        outbound: { allow: [site.origin] },
      };
      const gateways: [Gateway, Gateway] = await Promise.all([startGateway(config), startGateway(config)]);
      onTestFinished(async () => void (await Promise.all(gateways.map((gateway) => gateway.kill()))));
      const [doomed, survivor] = gateways;

      // It dies just as it is told to try again, so it is sure to hold a job that it has metered.
      let submitted = false;
      let orphan: string | undefined;
      site.answer = (id) => {
        if (site.posts.length % 3 !== 0) return 200;
        if (!orphan && doomed.process.stdout.includes(id)) {
          orphan = id;
          doomed.process.signal('SIGKILL');
        }
        return 500;
      };
      // No download ends before all are accepted, so that none is sent to a gateway that is dead.
      const link = site.link(async (_, response) => {
        await until('all jobs to be accepted', () => submitted);
        response.end(wav);
      });
      // A tenant for each four jobs, so that one bill too many cannot hide one too few.
      const tenants = Array.from({ length: count / 4 }, (_, index) => `tenant-${index}`);
      const ids: string[] = [];
      for (const tenant of tenants) {
        ids.push(...(await Promise.all([...gateways, ...gateways].map((to) => site.submit(to, link, tenant)))));
      }
      submitted = true;

      for (const id of ids) expect(textOf(await site.delivered(id, 180_000))).toBe(speech.text);
      const finishedBySurvivor = survivor.logs
        .filter(({ msg }) => msg === 'session ended')
        .map(({ session }) => session);
      expect(finishedBySurvivor).toContain(orphan);
      const billed = { sessions: 4, audio_seconds: expect.closeTo(4 * speech.seconds, 1) };
      for (const tenant of tenants) {
        await expect.poll(() => usageOf(survivor, tenant), { timeout: 60_000 }).toMatchObject(billed);
      }
    });
  },
);
