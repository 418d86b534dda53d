import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { FileJobs } from '../../src/gateway/files/jobs.js';
import { Budget } from '../../src/gateway/streams/budget.js';

const KIB = 1024;
const requester = { principal: { tenant: 'acme' } };
const never = new AbortController().signal;

const start = () =>
  new FileJobs({
    config: { limits: { maxBufferedMiB: 512 }, files: { maxUploadMiB: 1, maxSpoolMiB: 1 } },
    budget: new Budget(512),
    tenancy: { rules: { limitsOf: () => ({ streams: 10, maxBufferedMiB: 64 }) } },
  });

async function* bytes(count: number) {
  yield Buffer.alloc(count);
}

test('G9: a released job keeps nothing that listened to it, though the signal that it was given lives on', async () => {
  setFlagsFromString('--expose-gc');
  const transcript = await (async () => {
    const job = await start().open(requester, never);
    const words: string[] = [];
    job.signal.addEventListener('abort', () => words.pop());
    job.release();
    return new WeakRef(words);
  })();
  await setImmediate();
  runInNewContext('gc')();
  expect(transcript.deref()).toBeUndefined();
});

test('G9: the disk comes back when a file is refused, and when its job is released', async () => {
  const jobs = start();
  const job = await jobs.open(requester, never);
  async function* halves() {
    yield* bytes(300 * KIB);
    yield* bytes(300 * KIB);
  }
  await job.store(bytes(600 * KIB));
  await expect(job.store(halves())).rejects.toMatchObject({ code: 'NO_CAPACITY' });
  await job.store(bytes(400 * KIB));
  job.release();
  (await jobs.disk.store('acme', bytes(1024 * KIB))).close();
});
