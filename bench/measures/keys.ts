import { createHash } from 'node:crypto';
import { openStore } from '../../src/store/open.js';
import { inParts } from '../../src/store/store.js';
import { keyNotice } from '../../src/tenancy/api-keys.js';
import { DEFAULT_SCOPES } from '../../src/tenancy/tokens.js';
import { startEngine } from '../../test/support/engine.js';
import { startGateway } from '../../test/support/gateway.js';
import { type RedisServer, startRedis } from '../../test/support/redis.js';
import { clip } from '../../test/support/speech.js';
import { type Figure, percentile, ratios } from '../figures.js';
import { CORES, pin, residentKiB } from '../machine.js';
import type { Measure, Trial } from './measure.js';

interface Size {
  readonly name: string;
  readonly keys: number;
  readonly tenants: number;
}

interface Result {
  readonly startMs: number;
  readonly residentMiB: number;
  readonly admissionsMs: number[];
}

const WARM_UP = 50;
const keyText = (index: number): string => `belay_${index.toString(16).padStart(48, '0')}`;

/** Writes what the admin routes would, without a request for each key. */
async function fill(url: string, { keys, tenants }: Size): Promise<void> {
  const apiKeys = Array.from({ length: keys }, (_, index) =>
    keyNotice({
      hash: createHash('sha256').update(keyText(index)).digest('hex'),
      id: `key_${index.toString(16).padStart(20, '0')}`,
      tenant: `customer-${index % tenants}`,
      name: 'production',
      scopes: DEFAULT_SCOPES,
      createdAtMs: Date.now(),
      expiresAtMs: null,
    }),
  );
  const plans = Array.from({ length: tenants }, (_, index) => ({
    key: `tenant:customer-${index}`,
    value: JSON.stringify({ plan: 'gold', streams: 50 }),
    expiresAtMs: null,
  }));
  const store = await openStore({ url, keyPrefix: 'belay', whenDown: 'admit', forgetful: false });
  for (const notices of inParts([...apiKeys, ...plans], 1000)) await store.publish(notices);
  store.close();
}

/** The gateways start one after the other, and then admit calls in turn, so that a slow spell falls on both. */
async function round(trial: Trial, backend: string, fleets: readonly (Size & { url: string })[]): Promise<Result[]> {
  const sides = [];
  for (const fleet of fleets) {
    const startedAt = performance.now();
    const limits = { plans: { gold: { streamsPerMinute: 100_000 } } };
    const gateway = await startGateway({
      redis: { url: fleet.url },
      pools: { english: { backends: [backend] } },
      limits,
    });
    sides.push({ fleet, gateway, startMs: performance.now() - startedAt, admissionsMs: [] as number[] });
    pin(gateway.process.child.pid, CORES.subject);
  }
  for (let call = 0; call < WARM_UP + (trial.short ? 20 : 300); call++) {
    for (const { fleet, gateway, admissionsMs } of call % 2 ? sides : sides.toReversed()) {
      const askedAt = performance.now();
      const live = await gateway.connect({}, { token: keyText((call * 7919) % fleet.keys) });
      if (call >= WARM_UP) admissionsMs.push(performance.now() - askedAt);
      await live.finish();
    }
  }
  const results: Result[] = [];
  const word = clip('one-word');
  for (const { fleet, gateway, startMs, admissionsMs } of sides) {
    const heard = await (await gateway.connect({}, { token: keyText(fleet.keys - 1) })).send(word.pcm).finish();
    trial.check(fleet.name, [{ expected: word.text, heard }]);
    results.push({ startMs, admissionsMs, residentMiB: residentKiB(gateway.process) / 1024 });
    await gateway.kill();
  }
  return results;
}

export const keys: Measure = {
  about: "admission, and a gateway's start and memory, with 100,000 API keys and 10,000 tenants against ten of each",
  needs: ['redis-server'],
  async run(trial) {
    const sizes = [
      { name: 'ten keys', keys: 10, tenants: 10 },
      { name: '100,000 keys', keys: 100_000, tenants: 10_000 },
    ];
    const engine = await startEngine();
    const fleets: (Size & { redis: RedisServer; url: string })[] = [];
    // One at a time: making the keys blocks this process for long enough to time out another connection.
    for (const size of sizes) {
      const redis = await startRedis();
      await fill(redis.url, size);
      fleets.push({ ...size, redis, url: redis.url });
    }
    const rounds = await trial.repeat(() => round(trial, engine.url, fleets));
    await Promise.all([engine.kill(), ...fleets.map(({ redis }) => redis.stop())]);

    const across = (side: number, read: (result: Result) => number): number[] =>
      rounds.map((results) => read(results[side] as Result));
    const admission = (side: number, percent: number): number[] =>
      across(side, ({ admissionsMs }) => percentile(admissionsMs, percent));
    const figures = sizes.flatMap(({ name }, side): Figure[] => [
      { name: `Admission p50, ${name}`, unit: 'ms', values: admission(side, 50) },
      { name: `Admission p95, ${name}`, unit: 'ms', values: admission(side, 95) },
      { name: `Start, ${name}`, unit: 'ms', values: across(side, ({ startMs }) => startMs) },
      { name: `Resident memory, ${name}`, unit: 'MiB', values: across(side, ({ residentMiB }) => residentMiB) },
    ]);
    const values = ratios(admission(1, 50), admission(0, 50));
    return {
      figures: [...figures, { name: 'Admission p50, many over few', unit: '×', values, target: { atMost: 1.2 } }],
    };
  },
};
