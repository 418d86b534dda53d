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
  const gaveWay: Job[] = [];
  const run = (job: Job, listener: JobListener) => {
    jobs.push(job);
    listeners.push(listener);
    return { hurry() {}, giveWay: () => gaveWay.push(job), cancel() {} };
  };
  const input = (note: (now: number) => void) => note(0);
  return {
    jobs,
    listeners,
    gaveWay,
    input,
    runner: { maxSamples: 29_000, width, takesContext, available: true, paceMs: () => 400, run },
  };
}

function buffered(options: Partial<SessionOptions>, width?: number, takesContext?: boolean, interims = false) {
  const pool = silentPool(width, takesContext);
  const recognition = (context) => new Buffered(context, { pool, source: 'buffered', interims });
  const { jobs, listeners, gaveWay } = pool;
  return Object.assign(new Harness(options, {}, { recognition }), { jobs, listeners, gaveWay });
}

test('a pause gets one speculation, when its sound has died away', () => {
  const call = buffered({});
  call.speak(1000);
  for (let frame = 0; frame < 12; frame++) call.murmur(20);
  expect(call.jobs).toEqual([]);
  for (let frame = 0; frame < 20; frame++) call.pause(20);
  expect(call.jobs.map(({ priority }) => priority)).toEqual(['ahead']);
});

test('a speculation gives way as soon as the caller talks on', () => {
  const call = buffered({}, 1, true);
  call.speak(1000);
  for (let frame = 0; frame < 6; frame++) call.pause(20);
  expect([call.jobs.length, call.gaveWay.length]).toEqual([1, 0]);
  call.speak(100);
  expect(call.gaveWay[0]).toBe(call.jobs[0]);
});

test('no interim begins in the moment before a speculation, which would have to wait for it', () => {
  const call = buffered({}, 1, true, true);
  call.speak(460);
  for (let frame = 0; frame < 6; frame++) call.pause(20);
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
  [25, 1],
  [35, 3],
] as const)('a file of %i s of unbroken talk is %i pieces', ([seconds, pieces]) => {
  const file = buffered({ policy: FILE_POLICY, language: 'en' }, 4);
  for (let second = 0; second < seconds && !file.session.full; second++) file.speak(1000);
  file.session.close(0);
  expect(file.jobs).toHaveLength(pieces);
});

test.for([
  [5000, 7000],
  [500, 1100],
] as const)('a file of %i ms of speech between two silent seconds is a job of %i ms', ([speech, heard]) => {
  const file = buffered({ policy: FILE_POLICY, language: 'en' });
  file.pause(1000);
  file.speak(speech);
  file.pause(1000);
  file.session.close(0);
  expect(file.jobs.map(({ samples }) => samples.length)).toEqual([heard]);
});

test('a short file is not split at a long pause', () => {
  const file = buffered({ policy: FILE_POLICY, language: 'en' }, 4);
  file.speak(5000);
  file.pause(4000);
  file.speak(5000);
  file.session.close(0);
  expect(file.jobs.map(({ samples }) => samples.length)).toEqual([14_000]);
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
  file.pause(30_000);
  expect(file.jobs).toHaveLength(pieces);
});

test.for([
  [300, undefined],
  [2000, 'nn'],
] as const)('after %i ms of words in a long piece, the next job asks for the language %s', ([end, asked]) => {
  const file = buffered({ policy: FILE_POLICY, language: undefined });
  file.speak(5000);
  file.pause(30_000);
  const words = [{ text: 'ja', start: 0, end, confidence: 1, joined: false }];
  file.listeners[0]?.ended({ kind: 'decoded', words, language: 'nn' });
  file.speak(1000);
  file.pause(4000);
  expect(file.jobs.map(({ language }) => language)).toEqual([undefined, asked]);
});

test('with a second pass, an UtteranceEnd comes after the words of its utterance', () => {
  const pool = silentPool();
  const revisers = (context) => [new SecondPass(context, pool)];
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
  /** Answers each job that is open with those of the words that it hears whole. */
  const decodeNew = (call: ReturnType<typeof buffered>, said: ReturnType<typeof jobWords>) => {
    for (let listener = call.listeners.shift(); listener; listener = call.listeners.shift()) {
      const { piece = 0, samples } = call.jobs.at(-1 - call.listeners.length) as Job;
      const moved = said.map((word) => ({ ...word, start: word.start - piece, end: word.end - piece }));
      const words = moved.filter(({ start, end }) => start >= 0 && end <= samples.length);
      listener.ended({ kind: 'decoded', words, language: 'en' });
      call.session.update(0);
    }
  };
  const frames = (ms: number, send: (ms: number) => void) => {
    for (let sent = 0; sent < ms; sent += 20) send(20);
  };

  test('an interim for which the model stays blank takes back no words', () => {
    const call = buffered({ endpointingMs: null }, 1, true, true);
    frames(600, (ms) => call.speak(ms));
    answer(call, jobWords('Hello', 100));
    frames(500, (ms) => call.speak(ms));
    answer(call, []);
    expect(call.jobs.map(({ priority }) => priority)).toEqual(['interim', 'interim']);
    expect(call.events.findLast((event) => event.type === 'interim')?.words).toMatchObject([{ text: 'Hello' }]);
  });

  test.for([
    ['a speculation that gave way does not put off the next interim', 300, 100, ['ahead', 'interim']],
    ['an interim that was skipped does', 600, 0, ['interim']],
  ] as const)('%s', ([, speechMs, pauseMs, priorities]) => {
    const call = buffered({ endpointingMs: null }, 1, true, true);
    frames(speechMs, (ms) => call.speak(ms));
    frames(pauseMs, (ms) => call.pause(ms));
    frames(100, (ms) => call.speak(ms));
    call.listeners[0]?.ended({ kind: 'skipped' });
    frames(100, (ms) => call.speak(ms));
    expect(call.jobs.map(({ priority }) => priority)).toEqual(priorities);
  });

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
    const decode = () => decodeNew(call, jobWords(said.join(' '), 0));
    frames(60_000, (ms) => [call.speak(ms), decode()]);
    call.session.finalize(0);
    decode();
    expect(call.texts.join(' ')).toBe(said.join(' '));
    expect(Math.max(...call.jobs.map(({ samples }) => samples.length))).toBeLessThan(6500);
    expect(call.finals.length).toBeGreaterThan(4);
  });

  describe('a draft that the caller talks past', () => {
    /** A sentence, `between`, and a second one with a hesitation in it. Gives the last job. */
    const talk = (first: string, between: 'pause' | 'speak') => {
      const call = buffered({ endpointingMs: null, language: 'en' }, 1, true);
      const said = [...jobWords(first, 400), ...jobWords('Can you send one?', 2200)];
      for (const [kind, length] of [
        ['speak', 2000],
        [between, 160],
        ['speak', 840],
        ['pause', 160],
        ['speak', 640],
      ] as const) {
        frames(length, (ms) => [call[kind](ms), decodeNew(call, said)]);
      }
      call.session.finalize(0);
      decodeNew(call, said);
      expect(call.texts).toEqual([`${first} Can you send one?`]);
      return call.jobs.at(-1) as Job;
    };

    test('settles a sentence that a pause follows, and that is the context of the rest', () => {
      const { piece, context } = talk('I lost my card.', 'pause');
      expect(piece).toBeGreaterThan(2000);
      expect(piece).toBeLessThan(2160);
      expect(context?.text).toBe('lost my card.');
      expect(context?.samples.at(-1)).toBe(1);
    });

    test.for([
      ['I lost my card.', 'speak'],
      ['I lost my card,', 'pause'],
    ] as const)('settles nothing of "%s" before a %s', ([first, between]) => {
      expect(talk(first, between).piece).toBe(0);
    });
  });

  test('a turn ends in noise, though a cut for length took its last words', () => {
    const call = buffered({ language: 'en' }, 1, true);
    const said = jobWords(Array.from({ length: 24 }, (_, i) => `w${i}`).join(' '), 0);
    frames(20_000, (ms) => [call.speak(ms), decodeNew(call, said)]);
    expect(call.finals.map(({ cause, words }) => `${cause} ${words.length}`)).toEqual(['length 24', 'endpoint 0']);
  });

  test('a word that a draft dates before the settled ones end is not yet settled itself', () => {
    const call = buffered({ endpointingMs: null, language: 'en' }, 1, true);
    const timed = (text: string, start: number, end: number) => ({ text, start, end, confidence: 1, joined: false });
    const before = jobWords('I would like', 3800);
    frames(6500, (ms) => [call.speak(ms), decodeNew(call, [...before, timed('a', 5380, 5460)])]);
    const drifted = [...before, timed('the', 5240, 5320), timed('card', 5600, 5900)];
    frames(200, (ms) => [call.pause(ms), decodeNew(call, drifted)]);
    const interim = call.events.findLast((event) => event.type === 'interim');
    expect([interim?.words.length, interim?.settled]).toEqual([5, 3]);
  });

  test('G10: audio on which a draft failed is not sent again until its piece ends', () => {
    const call = buffered({ endpointingMs: null, language: 'en' }, 1, true);
    frames(10_000, (ms) => {
      call.speak(ms);
      call.listeners.splice(0)[0]?.ended({ kind: 'failed' });
    });
    expect(call.jobs).toHaveLength(1);
    call.session.finalize(0);
    answer(call, jobWords('Hello.', 0));
    expect(call.texts).toEqual(['Hello.']);
  });

  test('G7: the overlap of a piece that failed is not metered', () => {
    const call = buffered({ endpointingMs: null, language: 'en' }, 1, true);
    frames(6500, (ms) => call.speak(ms));
    call.listeners[0]?.ended({ kind: 'failed' });
    call.session.update(0);
    expect(call.session.meteredSamples).toBe(0);
  });

  test.for(['de', 'multi'])('an English phrase is no context once the language is changed to %s', (language) => {
    const call = buffered({ endpointingMs: null, language: 'en' }, 1, true);
    call.speak(1600);
    call.session.finalize(0);
    answer(call, jobWords('I lost my card.', 0));
    call.session.configure({ language }, 0);
    call.speak(400);
    call.session.finalize(0);
    expect(call.jobs.map((job) => job.context)).toEqual([undefined, undefined]);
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
