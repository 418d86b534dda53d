// What depends on time passing, on a fake clock. pool.test.ts has the rest, on real engines.
import { createSocket } from 'node:dgram';
import dns from 'node:dns/promises';
import { once } from 'node:events';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import type { PoolLegsOptions } from '../../src/backend/streaming/pool-legs.js';
import { dialAmong, FakeBackend } from './fake-backends.js';
import { startPools } from './harness.js';

const STALL_MS = 700;
const SECOND = new Int16Array(16_000);

beforeEach(() => {
  vi.useFakeTimers();
  return () => vi.useRealTimers();
});

async function advanceUntil(condition: () => unknown) {
  for (let steps = 0; steps < 3000 && !condition(); steps++) await vi.advanceTimersByTimeAsync(10);
  expect(condition()).toBeTruthy();
}

async function advanceThrough<T>(work: Promise<T>) {
  const settled = vi.fn();
  work.then(settled, settled);
  await advanceUntil(() => settled.mock.calls.length);
  return work;
}

async function fakePool(config: object = {}, prepare = (_first: FakeBackend) => {}) {
  const backends = [new FakeBackend('ws://127.0.0.1:1'), new FakeBackend('ws://127.0.0.2:1')];
  prepare(backends[0]);
  const pool = { backends: backends.map(({ url }) => url), ...config };
  const started = await advanceThrough(startPools({ pool }, STALL_MS, undefined, dialAmong(backends)));
  const sit = async (url?: string, options?: Partial<PoolLegsOptions>) => {
    const sitter = await started.enter(url, options);
    await advanceUntil(() => sitter.leg);
    return sitter;
  };
  return { ...started, sit, first: backends[0], second: backends[1] };
}

test('a handshake that hangs does not hold the session, and is finished before it is closed', async () => {
  const { first, second, sit, slots } = await fakePool();
  const sitter = await sit(first.url);
  let answer = () => {};
  first.handshake = new Promise((resolve) => {
    answer = resolve;
  });
  sitter.ask();
  await advanceUntil(() => sitter.leg);
  expect(sitter.legs.backend).toBe(second.url);
  expect(slots.heldHere(first.url)).toBeGreaterThan(0);

  const before = first.opened;
  answer();
  await advanceUntil(() => first.opened > before && first.open === 0 && slots.heldHere(first.url) === 0);
});

test('a file is refused once calls have filled its pool for two minutes on end, and not before', async () => {
  const { first, sit, enter } = await fakePool({ maxActiveConnections: 1, reserveSlots: 0 });
  const [call] = [await sit(first.url), await sit()];
  const refuse = vi.fn();
  const [served] = [await enter(undefined, { live: false }), await enter(undefined, { live: false, refuse })];
  await vi.advanceTimersByTimeAsync(100_000);
  void call.legs.release();
  await advanceUntil(() => served.leg);
  await vi.advanceTimersByTimeAsync(30_000);
  expect(refuse).not.toHaveBeenCalled();

  served.listener.move = () => void served.legs.release();
  const late = await advanceThrough(enter());
  await advanceUntil(() => late.leg);
  await vi.advanceTimersByTimeAsync(119_000);
  expect(refuse).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(2000);
  expect(refuse).toHaveBeenCalledExactlyOnceWith(expect.objectContaining({ code: 'NO_CAPACITY' }));
});

test('G10: a session whose every leg fails at once slows down', async () => {
  const { sit } = await fakePool();
  const sitter = await sit();
  const waitsMs = [];
  for (let failures = 0; failures < 7; failures++) {
    const askedAtMs = performance.now();
    sitter.ask('failover');
    await advanceUntil(() => sitter.leg);
    waitsMs.push(performance.now() - askedAtMs);
  }
  expect(waitsMs).toEqual([10, 10, 10, 100, 250, 500, 1000]);
});

test('when one session finds a backend frozen, the others are moved without waiting to find out', async () => {
  const { first, second, sit, status } = await fakePool();
  const [finder, neighbour] = [await sit(first.url), await sit(first.url)];
  first.stuck = true;
  finder.leg?.send(SECOND, false);
  await vi.advanceTimersByTimeAsync(STALL_MS + (finder.leg?.paceMs ?? 0));
  finder.ask('failover', 'stalled');
  await vi.advanceTimersByTimeAsync(10);
  expect([status(first.url)?.health, neighbour.events]).toEqual(['ejected', ['stalled']]);
  neighbour.ask('failover');
  await advanceUntil(() => neighbour.leg);
  expect(neighbour.legs.backend).toBe(second.url);
});

test('a stall on a backend that still serves others makes them patient, and ejects nothing', async () => {
  const { first, sit, status } = await fakePool();
  const [unlucky, served] = [await sit(first.url), await sit(first.url)];
  served.leg?.send(SECOND, false);
  await advanceUntil(() => served.hypothesis);
  unlucky.leg?.close('stalled');
  expect(served.leg?.paceMs).toBeGreaterThanOrEqual(STALL_MS);
  expect([status(first.url)?.health, served.leg?.contended, served.events]).toEqual(['healthy', true, []]);
});

test('a backend that decodes nothing is never offered a session', async () => {
  const { first, second, pool, status } = await fakePool({}, (backend) => {
    backend.stuck = true;
  });
  const offered = () => pool.backends.slotRequest().candidates.map(({ id }) => id);
  expect(offered()).toEqual([second.url]);
  await advanceUntil(() => status(first.url)?.reason?.includes('decodes nothing'));
  expect(offered()).toEqual([second.url]);
});

test('a file keeps its slot while no other waits, and then they take turns', async () => {
  const { first, sit, enter } = await fakePool({ backends: ['ws://127.0.0.1:1'], maxActiveConnections: 1 });
  const long = await sit(undefined, { live: false });
  await vi.advanceTimersByTimeAsync(10_000);
  const short = await enter(undefined, { live: false });
  expect([long.events, short.legs.waitingForSlot]).toEqual([[], true]);

  await advanceUntil(() => long.events.includes('move'));
  long.ask();
  await advanceUntil(() => short.leg);
  expect([long.legs.waitingForSlot, first.open]).toEqual([true, 1]);
  await short.legs.release();
  await advanceUntil(() => long.leg);
});

/** Answers every question for an IPv4 address with `addresses`, or with a failure when that is null. */
async function nameServer(addresses: string[] | null) {
  const state = { addresses, questions: 0 };
  const socket = createSocket('udp4').on('message', (query, { port, address }) => {
    state.questions++;
    const reply = Buffer.from(query.subarray(0, query.indexOf(0, 12) + 5));
    reply.set([0x81, state.addresses ? 0x80 : 0x82, 0, 1, 0, state.addresses?.length ?? 0, 0, 0, 0, 0], 2);
    const record = (ip: string) => Buffer.from([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, ...ip.split('.').map(Number)]);
    socket.send(Buffer.concat([reply, ...(state.addresses ?? []).map(record)]), port, address);
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  const servers = dns.getServers();
  dns.setServers([`127.0.0.1:${socket.address().port}`]);
  onTestFinished(() => {
    dns.setServers(servers);
    socket.close();
  });
  return state;
}

test('DNS adds and retires backends, and a failure changes nothing', async () => {
  const names = await nameServer(['127.0.0.1']);
  const { first, second, sit, status } = await fakePool({ backends: undefined, dns: 'engines.test:1' });
  const sitter = await sit();

  const asked = names.questions;
  names.addresses = null;
  await advanceUntil(() => names.questions > asked + 1);
  expect(status(first.url)?.health).toBe('healthy');

  names.addresses = ['127.0.0.2'];
  await advanceUntil(() => sitter.events.length);
  expect(sitter.events).toEqual(['move']);
  sitter.ask();
  await advanceUntil(() => sitter.leg);
  expect(sitter.legs.backend).toBe(second.url);
  await advanceUntil(() => !status(first.url));
});

test('the reserve stands in for a backend that fails and leaves DNS, until an address replaces it', async () => {
  const names = await nameServer(['127.0.0.1', '127.0.0.2']);
  const { first, pool, status } = await fakePool({ backends: undefined, dns: 'engines.test:1', reserveSlots: 8 });
  await advanceUntil(() => pool.backends.slotRequest().candidates.length === 2);
  first.stuck = true;
  await vi.advanceTimersByTimeAsync(30_000);
  await advanceUntil(() => status(first.url)?.health === 'ejected');

  names.addresses = ['127.0.0.2'];
  await advanceUntil(() => !status(first.url));
  expect(pool.backends.slotRequest().reserve).toBe(0);

  first.stuck = false;
  names.addresses = ['127.0.0.1', '127.0.0.2'];
  await advanceUntil(() => status(first.url)?.health === 'healthy');
  expect(pool.backends.slotRequest().reserve).toBe(8);
});
