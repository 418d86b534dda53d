import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { FairQueue } from '../../src/queue/fair-queue.js';

/** Each piece of work is named by its tenant's letter and a number. */
function start(room: number) {
  const queue: FairQueue = new FairQueue(() => queue.running() < room);
  const leaves = new Map<string, () => void>();
  const enter = (work: string, signal?: AbortSignal) =>
    queue.enter(work[0], signal).then((leave) => leaves.set(work, leave));
  const finish = async (work: string) => {
    await setImmediate();
    leaves.get(work)();
    await setImmediate();
  };
  return { queue, enter, finish, started: () => [...leaves.keys()].join(' ') };
}

test('G10: tenants take turns, and each keeps its own order', async () => {
  const { enter, finish, started } = start(1);
  for (const work of ['c1', 'a1', 'a2', 'a3', 'b1', 'b2']) void enter(work);
  for (const work of ['c1', 'a1', 'b1', 'a2', 'b2']) await finish(work);
  expect(started()).toBe('c1 a1 b1 a2 b2 a3');
});

test("G10: a tenant that comes while another's work runs goes next", async () => {
  const { enter, finish, started } = start(1);
  for (const work of ['a1', 'a2', 'b1']) void enter(work);
  await finish('a1');
  expect(started()).toBe('a1 b1');
});

test('G10: the tenant with the least running goes first, and leaving twice frees one place', async () => {
  const { enter, finish, started } = start(3);
  for (const work of ['a1', 'a2', 'b1', 'a3', 'b2']) void enter(work);
  await finish('b1');
  await finish('b1');
  expect(started()).toBe('a1 a2 b1 b2');
});

test('G9: work that is given up leaves the queue at once', async () => {
  const { queue, enter, finish, started } = start(1);
  const client = new AbortController();
  const [, givenUp] = [enter('a1'), enter('b1', client.signal), enter('b2')];
  client.abort(new Error('left'));
  await expect(givenUp).rejects.toThrow('left');
  expect(queue.waiting()).toBe(1);
  await finish('a1');
  expect(started()).toBe('a1 b2');
});
