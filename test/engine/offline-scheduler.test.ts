import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { Abilities } from '../../src/engine/offline/abilities.js';
import type { OfflineConnection } from '../../src/engine/offline/connection.js';
import { OfflineJob } from '../../src/engine/offline/job.js';
import { FILE_STARVED_MS, type Priority, SPECULATION_HELD_MS } from '../../src/engine/offline/policy.js';
import { JobScheduler } from '../../src/engine/offline/scheduler.js';
import type { Model } from '../../src/models/model.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());
const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);
const abilities = new Abilities({ family: 'transducer', languages: null } as Model, true);

/** A scheduler whose decodes take a tenth of their audio's length, on `cpuPerDecode` cores each. */
function engineOf(cores: number, cpuPerDecode = 1) {
  const decoder = {
    cpuMs: 0,
    running: 0,
    async ask({ samples }: { samples: ArrayLike<number> }) {
      decoder.running++;
      await new Promise((resolve) => setTimeout(resolve, samples.length * 100));
      decoder.running--;
      decoder.cpuMs += samples.length * 100 * cpuPerDecode;
      return { tokens: [{ text: ' word' }] };
    },
  };
  const scheduler = new JobScheduler(decoder, { cores, jobsAtOnce: cores, threads: cores });

  const connections: OfflineConnection[] = [];

  /** A connection. Its function sends a job, and tells how it ended and after how long. */
  function connect() {
    let job: OfflineJob | undefined;
    let ended = () => {};
    const connection = {
      openedAt: performance.now(),
      get waiting() {
        return job && !job.result && !job.decoding ? job : undefined;
      },
      flush: () => job?.result && ended(),
      keepAliveIfPaused() {},
    };
    connections.push(connection as unknown as OfflineConnection);
    scheduler.connections.add(connection as unknown as OfflineConnection);
    return (priority: Priority, seconds: number, options = {}, piece?: number) => {
      const audio = { samples: new Int16Array(seconds), sampleRate: 1 };
      const sent = new OfflineJob(audio, { ...options, priority, piece }, abilities);
      const sentAt = performance.now();
      job = sent;
      scheduler.wake();
      return new Promise<number | 'skipped'>((resolve) => {
        ended = () => resolve(sent.result?.skipped ? 'skipped' : Math.round((performance.now() - sentAt) / 50) * 50);
      });
    };
  }

  /** A connection that sends the same job again and again, with a rest after each. */
  function keepSending(priority: Priority, seconds: number, restMs = 0) {
    const send = connect();
    const outcomes: (number | 'skipped')[] = [];
    void (async () => {
      for (;;) {
        outcomes.push(await send(priority, seconds));
        if (restMs) await new Promise((resolve) => setTimeout(resolve, restMs));
      }
    })();
    return outcomes;
  }
  return { decoder, scheduler, connections, connect, keepSending };
}

async function outcomes<T>(...sent: Promise<T>[]) {
  await pass(5000);
  return Promise.all(sent);
}

test('jobs go by priority and then by age, one on each core', async () => {
  const { connect } = engineOf(2);
  const sent = (['file', 'ahead', 'answer', 'answer', 'answer'] as const).map((rank) => connect()(rank, 5));
  expect(await outcomes(...sent)).toEqual([1500, 1000, 500, 500, 1000]);
});

describe('an interim', () => {
  test('is never skipped for a caller who has the engine alone', async () => {
    const interims = engineOf(1).keepSending('interim', 5, 200);
    await pass(30_000);
    expect(new Set(interims)).toEqual(new Set([500]));
  });

  test('gives way to an answer that waits, and while other calls keep the engine busy', async () => {
    const { connect, keepSending } = engineOf(1);
    expect(await outcomes(connect()('interim', 1), connect()('answer', 1))).toEqual(['skipped', 100]);
    keepSending('answer', 5, 500);
    await pass(10_700);
    expect(await outcomes(connect()('interim', 1))).toEqual(['skipped']);
  });
});

test('a speculation starts at once on a quiet engine, and is held back for a moment on a busy one', async () => {
  const { connect, keepSending } = engineOf(1);
  expect(await outcomes(connect()('ahead', 1))).toEqual([100]);
  keepSending('answer', 19, SPECULATION_HELD_MS + 300);
  await pass(11_000);
  expect(await outcomes(connect()('ahead', 1))).toEqual([SPECULATION_HELD_MS + 100]);
});

test("another caller's interims do not hold a speculation back", async () => {
  const { connect, keepSending } = engineOf(1);
  keepSending('interim', 19, SPECULATION_HELD_MS + 300);
  await pass(11_000);
  expect(await outcomes(connect()('ahead', 1))).toEqual([100]);
});

describe('files', () => {
  test('use every core, but leave one free beside calls', async () => {
    const { decoder, keepSending } = engineOf(2);
    for (let file = 0; file < 3; file++) keepSending('file', 15);
    await pass(2000);
    expect(decoder.running).toBe(2);
    const answers = keepSending('answer', 2, 1100);
    await pass(30_000);
    expect(new Set(answers.slice(1))).toEqual(new Set([200]));
  });

  test('use every core again as soon as the last call has hung up', async () => {
    const { decoder, scheduler, connections, connect, keepSending } = engineOf(2);
    void connect()('answer', 2);
    await pass(300);
    scheduler.remove(connections[0]);
    for (let file = 0; file < 3; file++) keepSending('file', 15);
    await pass(100);
    expect(decoder.running).toBe(2);
  });

  test('get a decode once in a while, however many answers wait', async () => {
    const { keepSending } = engineOf(1);
    for (let call = 0; call < 3; call++) keepSending('answer', 3);
    const pieces = keepSending('file', 1);
    await pass(3.5 * FILE_STARVED_MS);
    expect(pieces).toHaveLength(3);
  });

  test('keep the engine to its cores on a machine that has more', async () => {
    const { decoder, keepSending } = engineOf(2, 1.5);
    for (let file = 0; file < 3; file++) keepSending('file', 15);
    await pass(60_000);
    const before = decoder.cpuMs;
    await pass(300_000);
    expect((decoder.cpuMs - before) / 300_000).toBeCloseTo(2, 1);
  });
});

test("a call's voice vectors add to the load in full, and are counted apart for the limit on calls", async () => {
  const { scheduler, connect } = engineOf(1);
  const send = connect();
  // A fifth of the time goes to words, which is the most that one call counts for, and a tenth to vectors.
  for (let second = 0; second < 12; second++) {
    void send('answer', 2).then(() => send('answer', 1, { voice: true }));
    await pass(1000);
  }
  expect([scheduler.load, scheduler.voiceLoad]).toEqual([expect.closeTo(0.3), expect.closeTo(0.1)]);
});

describe('an engine says that it is full', () => {
  test('while its callers need most of its time', async () => {
    const { scheduler, keepSending } = engineOf(1);
    for (let call = 0; call < 4; call++) keepSending('answer', 3, 3000);
    await pass(20_000);
    expect(scheduler.fullAt).toBeUndefined();
    for (let call = 0; call < 8; call++) keepSending('answer', 3, 3000);
    await pass(20_000);
    expect(scheduler.fullAt).toBe(12);
  });

  test('not for the work of calls that have ended', async () => {
    const { scheduler, connect, connections } = engineOf(1);
    for (let call = 0; call < 6; call++) await Promise.all([connect()('answer', 16), pass(1650)]);
    expect(scheduler.fullAt).toBe(6);
    for (const connection of connections.slice(0, 5)) scheduler.remove(connection);
    expect(scheduler.fullAt).toBeUndefined();
  });

  test.for(['file', 'interim', 'answer'] as const)(
    'not for one client that sends each %s at full speed',
    async (rank) => {
      const { scheduler, keepSending } = engineOf(1);
      keepSending(rank, 10);
      await pass(20_000);
      expect(scheduler.load).toBeLessThan(0.3);
    },
  );
});

test('of the drafts of one piece, only the last counts as load', async () => {
  const { scheduler, connect } = engineOf(1);
  const send = connect();
  for (const piece of [1, 1, 1, 2]) await Promise.all([send('ahead', 4, {}, piece), pass(500)]);
  expect(scheduler.load).toBeCloseTo(0.08);
});

test('a connection counts towards the mean of calls by the part of the last 10 s that it was open for', async () => {
  const { scheduler, connections, connect } = engineOf(1);
  connect();
  await pass(20_000);
  connect();
  await pass(2500);
  expect(scheduler.meanCalls).toBeCloseTo(1.25);
  scheduler.connections.delete(connections[0]);
  expect(scheduler.meanCalls).toBeCloseTo(0.25);
});
