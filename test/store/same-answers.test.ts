// Admission and metering are written twice, in TypeScript and in Lua. Any run of calls must get the same answers from both.
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { MemoryStore } from '../../src/store/memory-store.js';
import { RedisConnection } from '../../src/store/redis-connection.js';
import { redisStore } from '../../src/store/redis-store.js';
import { SETTINGS } from '../../src/store/settings.js';
import type { Store } from '../../src/store/store.js';
import { installed } from '../support/processes.js';
import { startRedis } from '../support/redis.js';

// Nothing may lapse during a run, however slow the machine.
SETTINGS.handoverMs = 600_000;
SETTINGS.leaseMs = 600_000;

const DAY = new Date().toISOString().slice(0, 10);
const MONTH = DAY.slice(0, 7);

const session = fc.nat(7).map((n) => ({
  id: `s${n}`,
  tenant: n < 6 ? 'acme' : 'other',
  pool: n % 3 ? 'english' : 'french',
  gateway: 'one',
  startedAtMs: 1,
  kind: n % 4 ? ('live' as const) : ('file' as const),
}));
const admission = fc.record({
  session,
  epoch: fc.nat(2),
  streams: fc.nat(6),
  poolSlots: fc.option(fc.nat(5), { freq: 2 }),
  perMinute: fc.nat(8),
  monthlyAudioMs: fc.option(fc.nat(300_000), { freq: 2 }),
  reserve: fc.nat(3),
  ticket: fc.boolean(),
  capacities: fc.array(fc.integer({ min: 1, max: 4 }), { maxLength: 3 }),
});
const report = fc.record({
  session,
  epoch: fc.nat(3),
  fromMs: fc.nat(30_000),
  lengthMs: fc.nat(60_000),
  slotCount: fc.nat(3),
  ended: fc.boolean(),
  waived: fc.boolean(),
});

async function answersOf(store: Store, calls) {
  const answers: unknown[] = [];
  const waivedTries = new Set<string>();
  for (const [
    n,
    {
      session: { kind, ...identity },
      ...call
    },
  ] of calls.entries()) {
    if ('streams' in call) {
      const candidates = call.capacities.map((capacity, index) => ({ id: `b${index}`, capacity }));
      const ticket = { ticket: 'claim', counter: 'claims', limit: call.reserve || null };
      const placement = call.ticket ? ticket : { candidates, reserve: call.reserve };
      const verdict = await store.admit({ ...identity, ...call, placement, slotId: `slot${n}`, month: MONTH });
      // The wait goes by each store's clock.
      answers.push(verdict.refused ?? verdict);
    } else if (!waivedTries.has(`${identity.id}/${call.epoch}`)) {
      const slots = Array.from({ length: call.slotCount }, (_, index) => ({ id: `${n}/${index}`, backend: 'b0' }));
      const label = { kind, key: null, tags: [] };
      const metered = { audioMs: call.fromMs + call.lengthMs, day: DAY, waived: call.waived && kind === 'file' };
      // A waiver is the last report of its try.
      if (metered.waived) waivedTries.add(`${identity.id}/${call.epoch}`);
      answers.push(await store.report([{ ...identity, ...call, ...metered, slots, label }]));
    }
  }
  const tenants = await store.usage.tenants(MONTH);
  const usage = await Promise.all(tenants.map((tenant) => store.usage.totals(MONTH, tenant)));
  return [answers, new Set(usage.flat())];
}

test.skipIf(!installed('redis-server'))('G5, G7: memory and Redis admit and bill alike', async () => {
  const server = await startRedis();
  const connection = new RedisConnection(server.url);
  await connection.open();
  onTestFinished(() => {
    connection.close();
    return server.stop();
  });
  let run = 0;
  const agree = fc.asyncProperty(
    fc.array(fc.oneof(admission, report), { maxLength: 30, size: 'max' }),
    async (calls) => {
      const stores = [new MemoryStore(), redisStore(connection, `run${run++}`)];
      const [inMemory, inRedis] = await Promise.all(stores.map((store) => answersOf(store, calls)));
      expect(inRedis).toEqual(inMemory);
    },
  );
  await fc.assert(agree, { seed: 1, numRuns: 200 });
});
