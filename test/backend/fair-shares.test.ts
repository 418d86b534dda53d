import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { MemoryStore } from '../../src/store/memory-store.js';
import { type Engine, startEngine } from '../support/engine.js';
import { FaultyBackend } from '../support/faulty-backend.js';
import { until } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { type Sitter, startPool } from './harness.js';

const word = clip('one-word');
let engine: Engine;

beforeAll(async () => {
  engine = await startEngine({ limit: 100 });
});
afterAll(() => engine.kill());

/** Two gateways that share a store and one backend. */
async function fleet(maxActiveConnections: number) {
  const backend = await FaultyBackend.start(engine.url);
  onTestFinished(() => backend.stop());
  const store = new MemoryStore();
  const start = async () => {
    const gateway = await startPool({ backends: [backend.url], maxActiveConnections }, undefined, store);
    await gateway.becomes(backend.url, 'healthy');
    return gateway;
  };
  return { backend, store, here: await start(), there: await start() };
}

const withEvent = (sitters: Sitter[], event: string) => sitters.filter(({ events }) => events.includes(event));

test("G10: idle streams give another tenant's calls their slots, one for each, and take one again to speak", async () => {
  const { backend, store, here, there } = await fleet(3);
  const idlers = [];
  for (let count = 0; count < 2; count++) idlers.push(await here.sit(undefined, { idle: () => true }));
  const talker = await here.sit(undefined, { idle: () => false });
  await until('the idle streams to be counted', async () => (await store.occupancy(['idle@test']))[0] === 2);
  expect(await there.enter()).toBeNull();

  const call = await there.sit(undefined, { tenant: 'other' });
  expect(await call.transcribe(word.samples)).toBe('yes');
  expect([withEvent(idlers, 'released').length, talker.events]).toEqual([1, []]);

  const [woken] = withEvent(idlers, 'released');
  await woken.open();
  expect(await woken.transcribe(word.samples)).toBe('yes');
  expect([withEvent(idlers, 'released').length, backend.peak]).toEqual([2, 3]);
});

test('G10: calls can take every slot from files, which wait, and no more calls are admitted than that', async () => {
  const { backend, here, there } = await fleet(4);
  const files: Sitter[] = [];
  for (let count = 0; count < 6; count++) {
    const file = await here.enter(undefined, { live: false });
    file.listener.move = () => file.ask() as never;
    files.push(file);
  }
  await until('two files to have legs', () => files.filter(({ leg }) => leg).length === 2);

  const calls = [];
  for (let call = await there.sit(); call; call = await there.sit()) calls.push(call);
  expect([calls.length, backend.peak]).toEqual([4, 4]);
  expect(files.every(({ legs }) => legs.waitingForSlot)).toBe(true);

  await calls[0].legs.release();
  await until('a file to go on', () => files.some(({ leg }) => leg));
});

test.each([
  ['say nothing', true, true],
  ['speak', false, false],
])("G10: a call waits to see whether another tenant's new streams %s", async (_, idle, admitted) => {
  const { here, there } = await fleet(2);
  let verdict = null;
  for (let count = 0; count < 2; count++) await here.enter(undefined, { idle: () => verdict });
  const call = there.enter(undefined, { tenant: 'other' });
  setTimeout(() => {
    verdict = idle;
  }, 300);
  expect((await call) !== null).toBe(admitted);
});

test('G5: a claim is turned down when an earlier one has used its room since it was counted', async () => {
  const { store, here, there } = await fleet(1);
  await here.sit(undefined, { idle: () => true });
  await until('the idle stream to be counted', async () => (await store.occupancy(['idle@test']))[0] === 1);
  const counted = await there.pool.shares.claimRequest('late');
  await there.sit(undefined, { tenant: 'early', idle: () => false });
  const claim = await there.slots.take(counted);
  expect(await there.pool.shares.hasRoomFor([claim], 'late')).toBe(false);
});
