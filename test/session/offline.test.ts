import { describe, expect, test } from 'vitest';
import type { Job, JobListener } from '../../src/contract/job.js';
import { FILE_POLICY } from '../../src/contract/policy.js';
import { SecondPass } from '../../src/session/delivery/second-pass.js';
import type { SessionOptions } from '../../src/session/options.js';
import { Buffered } from '../../src/session/recognition/buffered/buffered.js';
import { Harness, word } from './harness.js';

/** A pool that takes jobs and answers only through `listeners`. */
function silentPool(width = 1, takesContext = false) {
  const jobs: Job[] = [];
  const listeners: JobListener[] = [];
  const run = (job: Job, listener: JobListener) => {
    jobs.push(job);
    listeners.push(listener);
    return { hurry() {}, cancel() {} };
  };
  const input = (note: (now: number) => void) => note(0);
  return {
    jobs,
    listeners,
    input,
    runner: { maxSamples: 29_000, width, takesContext, available: true, paceMs: () => 400, run },
  };
}

function buffered(options: Partial<SessionOptions>, width?: number, takesContext?: boolean) {
  const pool = silentPool(width, takesContext);
  const recognition = (context) => new Buffered(context, { pool, source: 'buffered', interims: false });
  return Object.assign(new Harness(options, {}, { recognition }), { jobs: pool.jobs, listeners: pool.listeners });
}

test('a pause gets one speculation, when its sound has died away', () => {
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
  const file = buffered({ policy: FILE_POLICY, language: 'en' }, 64);
  for (let second = 0; second < 700 && !file.session.full; second++) {
    file.speak(1000);
  }
  expect(file.session.backlogSamples).toBeLessThan(600_000);
  expect(file.jobs.length).toBeGreaterThan(30);
});

test.for([
  ['multi', 3],
  ['en', 1],
] as const)('three phrases of a file with language=%s are %i pieces', ([language, pieces]) => {
  const file = buffered({ policy: FILE_POLICY, language }, 4);
  for (let phrase = 0; phrase < 3; phrase++) {
    file.speak(2000);
    file.pause(700);
  }
  file.pause(3000);
  expect(file.jobs).toHaveLength(pieces);
});

test.for([
  [300, undefined],
  [2000, 'nn'],
] as const)('after %i ms of words in a long piece, the next job asks for the language %s', ([end, asked]) => {
  const file = buffered({ policy: FILE_POLICY, language: undefined });
  file.speak(5000);
  file.pause(4000);
  const words = [{ text: 'ja', start: 0, end, confidence: 1, joined: false }];
  file.listeners[0]?.ended({ kind: 'decoded', words, language: 'nn' });
  file.speak(1000);
  file.pause(4000);
  expect(file.jobs.map(({ language }) => language)).toEqual([undefined, asked]);
});

test('with a second pass, an UtteranceEnd comes after the words of its utterance', () => {
  const pool = silentPool();
  const revisers = (context) => [new SecondPass(context, pool, 1500)];
  const call = new Harness({ endpointingMs: null, utteranceEndMs: 1000 }, {}, { revisers });
  call.speak(600);
  call.murmur(3500);
  call.decode(word('one', 450));
  call.wait(2000);
  const told = call.events.filter(({ type }) => type !== 'interim').map(({ type }) => type);
  expect(told).toEqual(['speechStarted', 'final', 'utteranceEnd']);
});

test('a caller who keeps hesitating costs one wrong speculation, and not one for each pause', () => {
  const call = buffered({ language: 'en' });
  const speculations = () =>
    call.events.filter((event) => event.type === 'speculation' && event.outcome === 'made').length;
  for (let phrase = 0; phrase < 5; phrase++) {
    call.speak(1000);
    for (let frame = 0; frame < 10; frame++) call.pause(20);
  }
  expect(speculations()).toBe(1);
});

test('G1: a Finalize waits for a decode that is slow but not overdue, and gives up only after that', () => {
  const call = buffered({ language: 'en', endpointingMs: null });
  call.speak(1000);
  call.session.finalize(0);
  call.wait(4 * 400 + 1400);
  expect(call.finals).toEqual([]);
  call.wait(200);
  expect(call.finals).toMatchObject([{ truncated: true }]);
});

describe('on a model that takes context', () => {
  const jobWords = (text: string, from: number, confidence = 1) =>
    text
      .split(' ')
      .map((text, i) => ({ text, start: from + 400 * i, end: from + 400 * i + 300, confidence, joined: false }));
  const answer = (call: ReturnType<typeof buffered>, words: ReturnType<typeof jobWords>) => {
    call.listeners.at(-1)?.ended({ kind: 'decoded', words, language: 'en' });
    call.session.update(0);
  };
  const frames = (ms: number, send: (ms: number) => void) => {
    for (let sent = 0; sent < ms; sent += 20) send(20);
  };

  test('the first turn is decoded before its Finalize comes, though there are no endpoints', () => {
    const call = buffered({ endpointingMs: null }, 1, true);
    call.speak(1000);
    frames(200, (ms) => call.pause(ms));
    answer(call, jobWords('Yes.', 300));
    call.session.finalize(0);
    expect([call.jobs.length, call.texts]).toEqual([1, ['Yes.']]);
  });

  test('a word that follows the pause is not left to the decode that began in it', () => {
    const call = buffered({ endpointingMs: null }, 1, true);
    call.speak(1000);
    frames(200, (ms) => call.pause(ms));
    answer(call, jobWords('Yes.', 300));
    call.murmur(200);
    call.session.finalize(0);
    expect([call.jobs.at(-1)?.samples.length, call.texts]).toEqual([1400, []]);
  });

  test('a minute of unbroken talk is decoded a few seconds at a time, and each word comes once', () => {
    const call = buffered({ endpointingMs: null, language: 'en' }, 1, true);
    const said = Array.from({ length: 150 }, (_, i) => `w${i}`);
    let answered = 0;
    const decode = () => {
      for (const { piece = 0, samples } of call.jobs.slice(answered)) {
        answered++;
        const inside = ({ start, end }: { start: number; end: number }) => start >= 0 && end <= samples.length;
        answer(call, jobWords(said.join(' '), -piece).filter(inside));
      }
    };
    frames(60_000, (ms) => [call.speak(ms), decode()]);
    call.session.finalize(0);
    decode();
    expect(call.texts.join(' ')).toBe(said.join(' '));
    expect(Math.max(...call.jobs.map(({ samples }) => samples.length))).toBeLessThan(6500);
    expect(call.finals.length).toBeGreaterThan(4);
  });

  test.for([
    ['I lost my card.', 1, 'en', 'lost my card.'],
    ['I lost my card.', 0.6, 'en', undefined],
    ['I lost my card', 1, 'en', undefined],
    ['I lost my card.', 1, 'multi', undefined],
  ] as const)('after "%s" at confidence %d in %s, the context is %s', ([said, confidence, language, context]) => {
    const call = buffered({ endpointingMs: null, language }, 1, true);
    call.speak(1600);
    call.session.finalize(0);
    answer(call, jobWords(said, 0, confidence));
    call.speak(400);
    call.session.finalize(0);
    expect(call.jobs.map((job) => job.context?.text)).toEqual([undefined, context]);
  });
});

test('a faint sound that has just begun at an endpoint is heard whole with the next turn', () => {
  const call = buffered({ language: 'en', answerAhead: false });
  call.speak(1000);
  call.pause(450);
  call.murmur(50);
  call.listeners[0]?.ended({ kind: 'decoded', words: [], language: 'en' });
  call.murmur(300);
  call.session.finalize(0);
  expect([call.finals[0]?.end, call.jobs[1]?.samples.length]).toEqual([1500, 350]);
});
