import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { FileJobs } from '../../src/gateway/files/jobs.js';
import { Budget } from '../../src/gateway/streams/budget.js';

const MIB = 1024 * 1024;
const never = () => new AbortController().signal;

/** A running file sets 2 MiB aside, and files get half of each budget. */
function start({ gatewayMiB = 512, tenantMiB = 16, streams = 100 } = {}) {
  const budget = new Budget(gatewayMiB);
  const tenancy = { rules: { limitsOf: () => ({ streams, maxBufferedMiB: tenantMiB }) } };
  const jobs = new FileJobs({ config: { limits: { maxBufferedMiB: gatewayMiB } }, budget, tenancy });
  const open = (tenant: string, signal = never()) => jobs.open({ principal: { tenant } }, signal);
  const started = [];
  const enter = async (tenant: string, count = 1) => {
    for (let n = 0; n < count; n++) void open(tenant).then((job) => started.push({ tenant, ...job }));
    await setImmediate();
  };
  return { budget, open, started, enter };
}

const settles = (promise: Promise<unknown>) => Promise.race([promise.then(() => true), setImmediate(false)]);

test("G9: files past their tenant's share wait, and start as others end", async () => {
  const { budget, started, enter } = start();
  await enter('a', 10);
  expect(started).toHaveLength(3);
  for (let ended = 0; ended < 10; ended++) {
    started[ended].release();
    await setImmediate();
    expect(started).toHaveLength(Math.min(10, ended + 4));
  }
  expect(budget.bytes).toBe(0);
});

test("G10: when one tenant fills the gateway's share, another starts at once and gets the next turns", async () => {
  const { started, enter } = start({ gatewayMiB: 32, tenantMiB: 128 });
  await enter('greedy', 50);
  const running = started.length;
  await enter('modest', 3);
  for (const { release } of started.slice(0, 3)) release();
  await setImmediate();
  expect(started.slice(running).map(({ tenant }) => tenant)).toEqual(['modest', 'modest', 'modest']);
});

test('G9: words count against the budget, and when they fill the share only the largest file reads on', async () => {
  const { budget, started, enter } = start();
  await enter('a', 2);
  const [small, large] = started;
  const before = budget.bytes;
  large.hold(0, 5 * MIB);
  expect(budget.bytes - before).toBe(5 * MIB);
  const waiting = small.room();
  expect([await settles(waiting), await settles(large.room())]).toEqual([false, true]);
  large.release();
  expect(await settles(waiting)).toBe(true);
});

test('a file whose words alone pass the budget is told so', async () => {
  const { started, enter } = start();
  await enter('a');
  started[0].hold(0, 16 * MIB);
  expect(started[0].signal.reason).toMatchObject({ code: 'TOO_LARGE' });
});

test("a waiting file counts against its tenant's streams until its client leaves", async () => {
  const { open, enter } = start({ streams: 4 });
  await enter('a', 3);
  const client = new AbortController();
  const waiting = open('a', client.signal);
  await expect(open('a')).rejects.toMatchObject({ code: 'STREAM_LIMIT' });
  client.abort();
  await expect(waiting).rejects.toBe(client.signal.reason);
  expect(await settles(open('a'))).toBe(false);
});
