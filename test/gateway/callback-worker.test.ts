import { setImmediate } from 'node:timers/promises';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { CallbackWorker } from '../../src/gateway/callbacks/worker.js';
import { MemoryCallbacks } from '../../src/store/callbacks.js';
import { SETTINGS } from '../../src/store/settings.js';

// No job may lapse during a test.
SETTINGS.leaseMs = 3_600_000;

/** The jobs that have started. Each stays at its step until the test moves it on. */
const started = vi.hoisted(() => [] as { tenant: string; transcribed(): void; delivered(): void }[]);

vi.mock('../../src/gateway/callbacks/job.js', () => ({
  CallbackJob: class {
    readonly tenant: string;
    constructor(_services: unknown, _files: unknown, { tenant }: { tenant: string }) {
      this.tenant = tenant;
    }
    run(transcribed: () => void) {
      return new Promise<void>((delivered) => started.push({ tenant: this.tenant, transcribed, delivered }));
    }
    cutShort() {}
  },
}));

beforeEach(() => {
  started.length = 0;
});

const startedOf = (name: string) => started.filter(({ tenant }) => tenant === name);

function start(streams = 100) {
  const queue = new MemoryCallbacks();
  const config = { outbound: { allow: ['https://*'] }, redis: {} };
  const callbacks = { take: (except: string[]) => queue.take('gateway', except) };
  const worker = new CallbackWorker({ config, tenancy: { callbacks, rules: { limitsOf: () => ({ streams }) } } }, {});
  onTestFinished(() => {
    config.outbound.allow = [];
  });
  let ids = 0;
  const addLinks = async (tenant: string, count: number) => {
    for (let n = 0; n < count; n++) await queue.add({ id: String(ids++), tenant, sealed: '' }, null, null);
    worker.wake();
    await setImmediate();
  };
  /** Leaves every job that can start waiting for its receiver. */
  const transcribeAll = async () => {
    for (const { transcribed } of started) {
      transcribed();
      await setImmediate();
    }
  };
  return { worker, addLinks, transcribeAll };
}

test.for([
  [100, 8],
  [6, 3],
  [1, 1],
] as const)('G9: a tenant with %i streams has %i jobs running, uploads and links together', async ([streams, most]) => {
  const { worker, addLinks } = start(streams);
  await addLinks('a', 20);
  void worker.run({ tenant: 'a' }, {});
  expect(started).toHaveLength(most);
  started[0].transcribed();
  await setImmediate();
  expect(started).toHaveLength(most + 1);
});

test('G10: once 32 jobs run, each other tenant still gets one, up to 256 in all', async () => {
  const { addLinks } = start();
  for (let tenant = 0; tenant < 240; tenant++) await addLinks(`t${tenant}`, 9);
  expect(['t3', 't4', 't227', 't228'].map((tenant) => startedOf(tenant).length)).toEqual([8, 1, 1, 0]);
  expect(started).toHaveLength(256);
});

test("G9: a gateway holds 250 of a tenant's replies, and takes another job when one is delivered", async () => {
  const { worker, addLinks, transcribeAll } = start();
  await addLinks('a', 260);
  await transcribeAll();
  expect([started.length, worker.hasRoomFor('a'), worker.hasRoomFor('b')]).toEqual([250, false, true]);
  started[0].delivered();
  await setImmediate();
  expect(started).toHaveLength(251);
});

test('G10: receivers that are down for four tenants leave room for a fifth', async () => {
  const { addLinks, transcribeAll } = start();
  for (const tenant of 'abcd') await addLinks(tenant, 250);
  await transcribeAll();
  await addLinks('e', 20);
  await transcribeAll();
  expect([started.length, startedOf('e').length]).toEqual([1008, 8]);
});
