import { expect, test } from 'vitest';
import type { Job } from '../../src/contract/job.js';
import type { SessionOptions } from '../../src/session/options.js';
import { Buffered } from '../../src/session/recognition/buffered/buffered.js';
import { Harness, word } from './harness.js';

/** A pool that takes jobs and never answers. */
function silentPool(width = 1) {
  const jobs: Job[] = [];
  const run = (job: Job) => {
    jobs.push(job);
    return { hurry() {}, cancel() {} };
  };
  return { jobs, input() {}, runner: { maxSamples: 29_000, width, available: true, paceMs: () => 400, run } };
}

function buffered(options: Partial<SessionOptions>, width?: number) {
  const pool = silentPool(width);
  const recognition = (context) => new Buffered(context, { pool, source: 'buffered', interims: false });
  return Object.assign(new Harness(options, {}, { recognition }), { jobs: pool.jobs });
}

test('a pause is guessed in once, when its sound has died away', () => {
  const call = buffered({});
  call.speak(1000);
  for (let frame = 0; frame < 12; frame++) call.murmur(20);
  expect(call.jobs).toEqual([]);
  for (let frame = 0; frame < 20; frame++) call.pause(20);
  expect(call.jobs.map(({ priority }) => priority)).toEqual(['ahead']);
});

test('with the gate off, a turn costs one job', () => {
  const call = buffered({ gateSilence: false });
  call.speak(1000);
  for (let frame = 0; frame < 30; frame++) call.pause(20);
  expect(call.jobs.map(({ priority }) => priority)).toEqual(['answer']);
});

test('a file on a wide pool is not read so far ahead that it is ended for its backlog', () => {
  const file = buffered({ live: false, language: 'en' }, 64);
  for (let second = 0; second < 700 && file.session.backlogSamples <= file.session.readAheadSamples; second++) {
    file.speak(1000);
  }
  expect(file.session.backlogSamples).toBeLessThan(600_000);
  expect(file.jobs.length).toBeGreaterThan(30);
});

test('with a second pass, an UtteranceEnd comes after the words of its utterance', () => {
  const secondPass = { pool: silentPool(), timeoutMs: 1500 };
  const call = new Harness({ endpointingMs: null, utteranceEndMs: 1000 }, {}, { secondPass });
  call.speak(600);
  call.murmur(3500);
  call.decode(word('one', 450));
  call.wait(2000);
  const told = call.events.filter(({ type }) => type !== 'interim').map(({ type }) => type);
  expect(told).toEqual(['speechStarted', 'final', 'utteranceEnd']);
});

test('a caller who keeps hesitating costs one wrong guess, and not one for each pause', () => {
  const call = buffered({ language: 'en' });
  const guesses = () => call.events.filter((event) => event.type === 'guess' && event.outcome === 'made').length;
  for (let phrase = 0; phrase < 5; phrase++) {
    call.speak(1000);
    for (let frame = 0; frame < 10; frame++) call.pause(20);
  }
  expect(guesses()).toBe(1);
});
