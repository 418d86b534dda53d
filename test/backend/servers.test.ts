import { describe, expect, onTestFinished, test } from 'vitest';
import { usableCores } from '../../src/engine/cores.js';
import { folderOf, parakeet } from '../engine/stand-ins.js';
import { type EngineOptions, startEngine } from '../support/engine.js';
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
