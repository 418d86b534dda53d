import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { type Engine, startEngine, startOfflineEngine } from '../support/engine.js';
import { FaultyOfflineBackend, type SeenJob } from '../support/faulty-offline-backend.js';
import { freePort, until } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { runJob, startPool, startPools } from './harness.js';

const word = clip('one-word');
const turn = clip('one-turn');
const isTurn = ({ samples }: SeenJob) => samples === turn.samples.length;
const finalize = { cause: 'finalize', requestedAt: 0 } as const;
let engine: Engine;
let streaming: Engine;

beforeAll(async () => {
  [engine, streaming] = await Promise.all([startOfflineEngine({ limit: 100 }), startEngine()]);
});
afterAll(() => Promise.all([engine.kill(), streaming.kill()]));

async function offlinePool(count: number, config: object = {}, { stock = false, stallMs = 30_000 } = {}) {
  const backends = await Promise.all(
    Array.from({ length: count }, () => FaultyOfflineBackend.start(engine.url, { stock })),
  );
  onTestFinished(() => {
    for (const backend of backends) backend.stop();
  });
  const started = await startPool({ backends: backends.map(({ url }) => url), ...config }, stallMs);
  for (const { url } of backends) await started.becomes(url, 'healthy');
  const held = () => backends.map(({ url }) => started.slots.heldHere(url));
  await until('the canaries to end', () => held().every((count) => count === 0));
  return { backends, held, ...started };
}

async function ownEngine() {
  const own = await startOfflineEngine();
  onTestFinished(() => own.kill());
  return own;
}

describe('a call', () => {
  test('keeps one slot and one connection for all its jobs, and gets words with times', async () => {
    const { backends, jobs, held, pool } = await offlinePool(1);
    const before = backends[0].connections;
    const call = await jobs('call');
    await until('a connection before any job', () => backends[0].open === 1);
    expect(await runJob(call, word.samples).text()).toBe('yes');
    const job = runJob(call, turn.samples);
    expect(await job.text()).toBe(turn.text);

    const times = job.outcome?.kind === 'decoded' ? job.outcome.words.flatMap(({ start, end }) => [start, end]) : [];
    expect(times).toEqual(times.toSorted((a, b) => a - b));
    expect(times.at(-1)).toBeLessThanOrEqual(turn.samples.length);
    expect([pool.runtime, held(), backends[0].connections - before]).toEqual(['offline', [1], 1]);
    await call.release();
    expect(held()).toEqual([0]);
  });

  test('an answer withdraws its own interim, and a second interim is skipped', async () => {
    const { backends, jobs } = await offlinePool(1);
    const call = await jobs('call');
    await runJob(call, word.samples).ended();
    const letGo = backends[0].hold(isTurn);
    runJob(call, turn.samples, 'interim');
    await until('the interim to arrive', () => backends[0].jobs.some(isTurn));
    expect(await runJob(call, word.samples, 'interim').text()).toBe('skipped');
    const answer = runJob(call, word.samples);
    await until('the interim to be withdrawn', () => backends[0].texts.includes('Cancel'));
    letGo();
    expect(await answer.text()).toBe('yes');
  });

  test('a speculation that gives way before it is sent is never decoded', async () => {
    const { backends, jobs } = await offlinePool(1);
    const call = await jobs('call');
    await runJob(call, word.samples).ended();
    const speculation = runJob(call, turn.samples, 'ahead');
    speculation.running.giveWay();
    expect([await speculation.text(), backends[0].jobs.filter(isTurn)]).toEqual(['skipped', []]);
    expect(await runJob(call, word.samples).text()).toBe('yes');
  });

  test('a job that is hurried while it waits at the engine goes again as an answer, with its options', async () => {
    const { backends, jobs } = await offlinePool(1, { languages: ['en'] });
    const traceparent = (awaited?: object) => (awaited ? 'of-the-answer' : 'of-the-session');
    const call = await jobs('call', undefined, { traceparent, task: 'transcribe' });
    backends[0].spoil = async (reply, { options }) => {
      if (options.priority !== 'ahead') return reply;
      job.running.hurry(finalize);
      return JSON.stringify({ text: '', skipped: true });
    };
    const job = runJob(call, turn.samples, 'ahead');
    expect(await job.text()).toBe(turn.text);
    expect(backends[0].jobs.filter(isTurn).map(({ options }) => options)).toEqual([
      { priority: 'ahead', language: 'en', task: 'transcribe', traceparent: 'of-the-session' },
      { priority: 'answer', language: 'en', task: 'transcribe', traceparent: 'of-the-answer' },
    ]);
  });

  test('G4: it leaves an engine that drains, which can then exit', async () => {
    const leaving = await ownEngine();
    const { jobs, becomes } = await startPool({ backends: [leaving.url, engine.url] });
    await becomes(leaving.url, 'healthy');
    const call = await jobs('call', leaving.url);
    await runJob(call, word.samples).ended();
    expect(await leaving.drain()).toBe(0);
    const job = runJob(call, word.samples);
    expect([await job.text(), job.losses, call.backend]).toEqual(['yes', [], engine.url]);
  });

  test('G6: one that moves while it is idle is not counted as idle after it has ended', async () => {
    const leaving = await ownEngine();
    const { jobs, becomes, slots } = await startPool({ backends: [leaving.url, engine.url] });
    for (const { url } of [leaving, engine]) await becomes(url, 'healthy');
    const call = await jobs('call', leaving.url, { idle: () => true });
    await until('it to be counted as idle', () => slots.heldHere('idle@test') === 1);
    await leaving.drain();
    await until('it to move', () => call.backend === engine.url);
    await call.release();
    expect(slots.heldHere('idle@test')).toBe(0);
  });
});

describe('a file', () => {
  test('G5: its pieces go to every backend at once, two to each, and it keeps no slot afterwards', async () => {
    const { backends, jobs, held } = await offlinePool(2, { maxActiveConnections: 4 });
    const file = await jobs('file');
    expect([file.width, held()]).toEqual([4, [0, 0]]);
    const letGo = backends.map((backend) => backend.hold());
    const pieces = Array.from({ length: 9 }, () => runJob(file, turn.samples, 'file'));
    await until('four pieces to arrive', () => backends.every(({ jobs }) => jobs.filter(isTurn).length === 2));
    for (const open of letGo) open();
    for (const piece of pieces) expect(await piece.text()).toBe(turn.text);
    await until('the slots to return', () => held().every((count) => count === 0));
    expect(backends.map(({ peak }) => peak)).toEqual([2, 2]);
  });

  test('G10: it gives its slot to a call, waits until the call has ended, and loses nothing', async () => {
    const { backends, jobs } = await offlinePool(1, { maxActiveConnections: 1 });
    const letGo = backends[0].hold(isTurn);
    const piece = runJob(await jobs('file'), turn.samples, 'file');
    await until('the piece to arrive', () => backends[0].jobs.some(isTurn));
    const call = await jobs('call', undefined, { tenant: 'other' });
    expect(await runJob(call, word.samples).text()).toBe('yes');
    expect(await jobs('call')).toBeNull();

    letGo();
    expect(piece.outcome).toBeUndefined();
    await call.release();
    expect([await piece.text(), piece.losses, backends[0].peak]).toEqual([turn.text, [], 1]);
  });

  test('a second pass that finds room in the reserve costs it no piece', async () => {
    const { backends, jobs, slots } = await offlinePool(1, { maxActiveConnections: 2, reserveSlots: 1 });
    const letGo = backends[0].hold();
    const piece = runJob(await jobs('file'), turn.samples, 'file');
    await until('the piece to arrive', () => backends[0].jobs.some(isTurn));
    const pass = runJob(await jobs('secondPass'), word.samples);
    await until('the second pass to arrive', () => backends[0].open === 2);
    const room = vi.spyOn(slots, 'room');
    await until('the gateway to have looked twice for slots to give back', () => room.mock.calls.length > 2);
    letGo();
    expect([await piece.text(), await pass.text()]).toEqual([turn.text, 'yes']);
    expect(backends[0].jobs.filter(isTurn)).toHaveLength(1);
  });

  test("G10: one tenant's many uploads do not keep another's waiting", async () => {
    const { backends, jobs } = await offlinePool(1, { maxActiveConnections: 1 });
    const letGo = backends[0].hold();
    const many = [];
    for (let count = 0; count < 8; count++) many.push(runJob(await jobs('file'), word.samples, 'file'));
    const one = runJob(await jobs('file', undefined, { tenant: 'other' }), turn.samples, 'file');
    letGo();
    await Promise.all([one, ...many].map((job) => job.ended()));
    expect(backends[0].jobs.slice(-9).findIndex(isTurn)).toBeLessThan(3);
  });
});

test('a second pass holds a slot only while its job runs, and a cancelled job says nothing more', async () => {
  const { backends, jobs, held } = await offlinePool(1);
  const helper = await jobs('secondPass');
  backends[0].hold(isTurn);
  const cancelled = runJob(helper, turn.samples);
  await until('the job to arrive', () => backends[0].jobs.some(isTurn));
  expect(held()).toEqual([1]);
  cancelled.running.cancel();
  expect(await runJob(helper, word.samples).text()).toBe('yes');
  await until('the slots to return', () => held()[0] === 0);
  expect([cancelled.outcome, cancelled.losses]).toEqual([undefined, []]);
});

describe.for(['call', 'file'] as const)("G4: a %s's job", (use) => {
  test('is redone after two backends in a row die under it', async () => {
    const { backends, jobs } = await offlinePool(3);
    let deaths = 0;
    for (const backend of backends) {
      backend.spoil = (reply, job) => (isTurn(job) && deaths++ < 2 ? (backend.stop() ?? null) : reply);
    }
    const job = runJob(await jobs(use), turn.samples);
    expect([await job.text(), job.losses]).toEqual([turn.text, ['died', 'died']]);
  });

  test('fails when two backends report that they cannot decode it, and neither is ejected', async () => {
    const { backends, jobs, status } = await offlinePool(3);
    for (const backend of backends) {
      backend.spoil = (reply, job) => (isTurn(job) ? JSON.stringify({ text: '', error: 'no' }) : reply);
    }
    const runner = await jobs(use);
    expect(await runJob(runner, turn.samples).text()).toBe('failed');
    expect(backends.map(({ jobs }) => jobs.filter(isTurn).length).sort()).toEqual([0, 1, 1]);
    expect(await runJob(runner, word.samples).text()).toBe('yes');
    expect(backends.map(({ url }) => status(url)?.health)).toEqual(['healthy', 'healthy', 'healthy']);
  });

  test('goes back to the engine that it lost, when a call fills the other', async () => {
    const own = await ownEngine();
    const { jobs, becomes } = await startPool({
      backends: [own.url, engine.url],
      maxActiveConnections: 1,
      reserveSlots: 0,
    });
    await Promise.all([becomes(own.url, 'healthy'), becomes(engine.url, 'healthy')]);
    await until('a call on the other engine', () => jobs('call', engine.url));
    const runner = await until('its admission', () => jobs(use));
    own.freeze();
    const job = runJob(runner, word.samples, use === 'call' ? 'answer' : 'file');
    await until('its slot', () => runner.backend === own.url);
    await own.restart();
    expect(await job.text()).toBe('yes');
  });

  test('waits for a lone engine that is killed and comes back', async () => {
    const only = await ownEngine();
    const { jobs, becomes } = await startPool({ backends: [only.url], maxActiveConnections: 1 });
    await becomes(only.url, 'healthy');
    const runner = await jobs(use);
    await only.kill();
    const job = runJob(runner, turn.samples);
    await until('the pool to be down', () => !runner.available);
    await only.restart();
    expect(await job.text()).toBe(turn.text);
  });
});

test('G10: audio that kills every backend is given up, and the job beside it is not', async () => {
  const { backends, jobs } = await offlinePool(1);
  const [only] = backends;
  const dropAll = () => {
    for (const { client } of only.jobs) client.terminate();
    return null;
  };
  const poisoned = () => only.jobs.some((job) => isTurn(job) && job.client.readyState === job.client.OPEN);
  only.spoil = (reply) => (poisoned() ? dropAll() : reply);
  const helper = await jobs('secondPass');
  const [poison, beside] = [runJob(helper, turn.samples), runJob(helper, word.samples)];
  expect([await poison.text(), await beside.text()]).toEqual(['failed', 'yes']);
  expect(only.jobs.filter(isTurn)).toHaveLength(3);
});

test('G4: pings find a frozen engine, and its job goes to another', async () => {
  const frozen = await ownEngine();
  const { jobs, becomes, status } = await startPool({ backends: [frozen.url, engine.url] }, 1500);
  await becomes(frozen.url, 'healthy');
  const call = await jobs('call', frozen.url);
  await runJob(call, word.samples).ended();
  frozen.freeze();
  const job = runJob(call, turn.samples);
  expect([await job.text(), job.losses]).toEqual([turn.text, ['stalled']]);
  expect(status(frozen.url)).toMatchObject({ health: 'ejected', reason: 'it does not answer pings' });
});

test('G4: a backend that answers pings and decodes nothing loses its job at the deadline', async () => {
  const { backends, jobs, status } = await offlinePool(2, {}, { stallMs: 1500 });
  const call = await jobs('call', backends[0].url);
  await runJob(call, word.samples).ended();
  backends[0].spoil = () => null;
  const job = runJob(call, word.samples);
  expect([await job.text(), job.losses]).toEqual(['yes', ['stalled']]);
  expect(status(backends[0].url)).toMatchObject({ health: 'ejected', reason: 'it has stopped decoding' });
});

test('a server that answers as the stock Python one does is sent no options, and its words are spread over the job', async () => {
  const backend = await FaultyOfflineBackend.start(engine.url, { stock: true });
  onTestFinished(() => backend.stop());
  backend.spoil = (reply) => JSON.parse(reply).text || '<EMPTY>';
  const { jobs, becomes, status } = await startPool({
    backends: [backend.url],
    runtime: 'offline',
    maxActiveConnections: 2,
  });
  await becomes(backend.url, 'healthy');
  const call = await jobs('call');
  const job = runJob(call, turn.samples);
  expect([await job.text(), await runJob(call, new Int16Array(8000)).text()]).toEqual([turn.text, '']);
  const words = job.outcome?.kind === 'decoded' ? job.outcome.words : [];
  expect([words[0].start, words.at(-1)?.end]).toEqual([0, turn.samples.length]);
  expect([status(backend.url)?.profile?.flavour.id, backend.texts]).toEqual(['python', []]);
});

describe("a pool's runtime", () => {
  test('is unknown while its engines are down, and it admits nothing until one says', async () => {
    const port = await freePort();
    const { pool, becomes } = await startPool({ backends: [`ws://127.0.0.1:${port}`] });
    expect([pool.runtime, pool.placement('live').candidates, pool.placement('file').candidates]).toEqual([
      undefined,
      [],
      [],
    ]);
    const late = await startOfflineEngine({ port });
    onTestFinished(() => late.kill());
    await becomes(late.url, 'healthy');
    expect(pool.runtime).toBe('offline');
  });

  test('is that of the first engine to answer, and one of the other kind is kept out', async () => {
    const { pool } = await startPool({ backends: [engine.url, streaming.url] });
    await until('both canaries', () => pool.backends.all.every(({ health }) => health !== 'starting'));
    const [served, other] = pool.runtime === 'offline' ? [engine, streaming] : [streaming, engine];
    expect(pool.backends.slotRequest().candidates.map(({ id }) => id)).toEqual([served.url]);
    expect(pool.backends.all.find(({ id }) => id === other.url)?.reason).toMatch(`its pool is ${pool.runtime}`);
  });

  test('stops the start when a second pass turns out to be streaming', async () => {
    const backends = [streaming.url];
    await expect(startPools({ live: { backends, secondPass: 'other' }, other: { backends } })).rejects.toThrow(
      'pools.live.secondPass: "other" is a streaming pool: name an offline pool',
    );
  });

  test('calls are admitted to the fallback while the streaming pool is down, and take a slot when it is back', async () => {
    const port = await freePort();
    const { enter, becomes, slots } = await startPools({
      live: { backends: [`ws://127.0.0.1:${port}`], fallback: 'spare' },
      spare: { backends: [engine.url], maxActiveConnections: 2 },
    });
    await becomes(engine.url, 'healthy');
    const calls = [await enter(), await enter(), await enter()];
    expect(calls.map((call) => call?.legs.backend)).toEqual(['none', 'none', undefined]);

    const back = await startEngine({ port });
    onTestFinished(() => back.kill());
    await until('a leg', () => calls[0].leg && calls[1].leg);
    expect(await calls[0].transcribe(word.samples)).toBe('yes');
    expect([slots.heldHere(back.url), slots.heldHere('fallback@live')]).toEqual([2, 0]);
  });
});
