import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { JobPace } from '../../src/backend/servers/pace.js';
import { usableCores } from '../../src/engine/cores.js';
import { sameModel } from '../../src/models/identity.js';
import { folderOf, nemotron, parakeet } from '../engine/stand-ins.js';
import { CALLSIGN, type EngineOptions, startEngine } from '../support/engine.js';
import { FaultyBackend, rewrite } from '../support/faulty-backend.js';
import { FaultyOfflineBackend } from '../support/faulty-offline-backend.js';
import { until } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { runJob, startPool } from './harness.js';

const turn = clip('one-turn');

async function engineOf(options: EngineOptions = {}) {
  const engine = await startEngine(options);
  onTestFinished(() => engine.kill());
  return engine;
}

describe('what an offline engine says of its work', () => {
  async function watchedPool(options: EngineOptions) {
    const backend = await FaultyOfflineBackend.start((await engineOf(options)).url);
    onTestFinished(() => backend.stop());
    const started = await startPool({ backends: [backend.url] });
    await started.becomes(backend.url, 'healthy');
    await until('the canary to end', () => started.slots.heldHere(backend.url) === 0);
    return { backend, ...started };
  }

  test.runIf(usableCores() >= 2)('a file has a piece there for each core, and one more', async () => {
    const { backend, jobs } = await watchedPool({ model: folderOf(parakeet()), limit: 4, args: ['--cores=2'] });
    const file = await jobs('file');
    const letGo = backend.hold();
    const pieces = Array.from({ length: 6 }, () => runJob(file, turn.samples, 'file'));
    await until('three pieces to arrive', () => backend.open === 3);
    letGo();
    await Promise.all(pieces.map(({ ended }) => ended()));
    expect([file.width, backend.peak]).toEqual([3, 3]);
  });

  test('its own timing gives the pace from the first job, and a slow decode is not taken for a queue', () => {
    const pace = new JobPace();
    pace.reset({ audioMs: 3000, decodeMs: 300 });
    expect(pace.decodeMs(3)).toBe(300);
    const job = { seconds: 3, sentAtMs: performance.now() - 60_000 };
    pace.decoded(job, true, 3_600_000);
    expect(pace.queueMs).toBe(0);
    pace.decoded(job, true, 300);
    expect(pace.queueMs).toBeGreaterThan(0);
  });

  test('one whose canary is slower than it says, as on a busy machine, is given that much longer', async () => {
    const backend = await FaultyOfflineBackend.start((await engineOf({ args: ['--runtime=offline'] })).url);
    onTestFinished(() => backend.stop());
    backend.announces = { timed: { audioMs: 3000, decodeMs: 1 } };
    backend.spoil = (reply) => sleep(600, reply);
    const { jobs, becomes } = await startPool({ backends: [backend.url] });
    await becomes(backend.url, 'healthy');
    expect((await jobs('call')).paceMs(3 * 16_000)).toBeGreaterThan(500);
  });

  test('while it is overloaded new calls are refused, and the present ones go on', async () => {
    const { backend, jobs } = await watchedPool({ args: ['--runtime=offline'] });
    const call = await jobs('call');
    backend.spoil = (reply) => JSON.stringify({ ...JSON.parse(reply), full_at: 1 });
    expect(await runJob(call, turn.samples).text()).toBe(turn.text);
    expect(await jobs('call')).toBeNull();

    backend.spoil = (reply) => reply;
    expect(await runJob(call, turn.samples).text()).toBe(turn.text);
    expect(await jobs('call')).not.toBeNull();
  });
});

/** A copy of callsign in a folder of this name. */
function copyOfCallsign(name: string, tokens: (text: string) => string = (text) => text) {
  const folder = `${folderOf({})}/${name}`;
  cpSync(CALLSIGN, folder, { recursive: true });
  writeFileSync(`${folder}/tokens.txt`, tokens(readFileSync(`${folder}/tokens.txt`, 'utf8')));
  return folder;
}

/** Gives a function that makes another backend out of one engine. */
async function backendsOf(options: EngineOptions = {}) {
  const engine = await engineOf(options);
  return async () => {
    const backend = await FaultyBackend.start(engine.url);
    onTestFinished(() => backend.stop());
    return backend;
  };
}

test('G5: a full pool has room for every call of whichever engine fails', async () => {
  const engines = await Promise.all([4, 3].map((limit) => engineOf({ limit })));
  const { sit, becomes, slots } = await startPool({ backends: engines.map(({ url }) => url) });
  for (const { url } of engines) await becomes(url, 'healthy');
  await until('the canaries to end', () => engines.every(({ url }) => slots.heldHere(url) === 0));
  const calls = [];
  for (let call = await sit(); call; call = await sit()) calls.push(call);
  expect(calls).toHaveLength(3);

  await engines[0]?.kill();
  for (const call of calls) await call.open('failover');
  for (const call of calls) expect(await call.transcribe(turn.samples)).toBe(turn.text);
});

describe('with no canary in the config, a known model', () => {
  test.for(['streaming', 'offline'])('that writes nonsense is refused (%s)', async (runtime) => {
    const model = copyOfCallsign('callsign', (tokens) => tokens.replace(/[AEIOU]/g, (vowel) => `${vowel}X`));
    const { url } = await engineOf({ model, args: [`--runtime=${runtime}`] });
    const { status, becomes, pool } = await startPool({ backends: [url] });
    await until('its canary', () => status(url)?.health !== 'starting');
    expect(status(url)?.reason).toMatch(/does not hear the canary's text/);
    await becomes(url, 'ejected');
    expect(pool.backends.slotRequest().candidates).toEqual([]);
  });

  test.for([
    ['writes nothing is refused', /.*/, 'ejected'],
    ['misses a word is used', /PLEASE/, 'healthy'],
  ] as const)('that %s', async ([, lost, health]) => {
    const backend = await (await backendsOf())();
    backend.spoil = rewrite(({ text }) => ({ text: text.replace(lost, '') }));
    const { status } = await startPool({ backends: [backend.url] });
    await until('its canary', () => status(backend.url)?.health !== 'starting');
    expect(status(backend.url)?.health).toBe(health);
  });
});

describe('a pool has one model', () => {
  const serving = ({ pool }: Awaited<ReturnType<typeof startPool>>) =>
    pool.backends.slotRequest().candidates.map(({ id }) => id);

  test('a backend with another is refused by cause, and a copy under another name is not', async () => {
    const models = [folderOf(nemotron()), CALLSIGN, copyOfCallsign('renamed')];
    const [stray = '', ...urls] = await Promise.all(models.map(async (model) => (await engineOf({ model })).url));
    const started = await startPool({ backends: [stray, ...urls] });
    await until('the canaries', () => started.pool.backends.all.every(({ health }) => health !== 'starting'));
    expect(serving(started)).toEqual(urls);
    expect(started.status(stray)).toMatchObject({
      health: 'ejected',
      reason: expect.stringMatching(/its model is belay-stand-in.*its pool's is (callsign|renamed)/),
    });
  });

  test('a rollout of a new one takes over halfway, and never leaves the pool without a backend', async () => {
    const [old, fresh] = await Promise.all([backendsOf(), backendsOf({ model: folderOf(nemotron()) })]);
    const [a = '', b = '', c = '', d = ''] = (await Promise.all([old(), old(), fresh(), fresh()])).map(
      ({ url }) => url,
    );
    const started = await startPool({ backends: [a, b] });
    const list = async (...backends: string[]) => {
      await started.pool.backends.reconfigure({ ...started.pool.config, backends }, undefined);
      return serving(started);
    };
    expect(await list(a, b, c)).toEqual([a, b]);
    expect(await list(c, b)).toEqual([b]);
    expect(await list(b, c, d)).toEqual([c, d]);
    expect(await list(a)).toEqual([a]);
  });

  test('a crash does not hand the pool to a stray backend', async () => {
    const [own, stray] = await Promise.all([engineOf(), engineOf({ model: folderOf(nemotron()) })]);
    const started = await startPool({ backends: [own.url] });
    await started.becomes(own.url, 'healthy');
    await started.pool.backends.reconfigure({ ...started.pool.config, backends: [own.url, stray.url] }, undefined);
    const call = await started.sit();
    await own.kill();
    call.ask('failover');
    await until('its next canary to fail', () => serving(started).length === 0);
    await own.restart();
    await until('the call to go on', () => call.leg);
    expect(await call.transcribe(turn.samples)).toBe(turn.text);
  });

  test.for([
    ['an engine of 0.2 and a new one', { model: 'mine' }, { model: 'mine', fingerprint: 'a' }, true],
    ['two conversions', { model: 'parakeet', fingerprint: 'a' }, { model: 'parakeet', fingerprint: 'b' }, true],
    ['two folders of one name', { model: 'model', fingerprint: 'a' }, { model: 'model', fingerprint: 'b' }, false],
    ['two names', { model: 'kroko-en' }, { model: 'seda-tr', fingerprint: 'b' }, false],
  ] as const)('%s', ([, a, b, same]) => expect(sameModel(a, b)).toBe(same));
});
