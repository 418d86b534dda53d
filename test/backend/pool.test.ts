import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { FaultyBackend, rewrite } from '../support/faulty-backend.js';
import { until } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { startPool } from './harness.js';

const word = clip('one-word');
const turn = clip('one-turn');
let engine: Engine;

beforeAll(async () => {
  engine = await startEngine({ limit: 100 });
});
afterAll(() => engine.kill());

async function backend(options = {}) {
  const started = await FaultyBackend.start(engine.url, options);
  onTestFinished(() => started.stop());
  return started;
}

async function healthyPool(count: number, config: object = {}) {
  const backends = await Promise.all(Array.from({ length: count }, () => backend()));
  const started = await startPool({ backends: backends.map(({ url }) => url), ...config });
  for (const { url } of backends) await started.becomes(url, 'healthy');
  return { backends, ...started };
}

describe('slots', () => {
  test('G5: sessions spread evenly, leave the reserve free, and rotate without one connection too many', async () => {
    const { backends, sit, slots } = await healthyPool(2, { maxActiveConnections: 4 });
    const sitters = [];
    for (let sitter = await sit(); sitter; sitter = await sit()) sitters.push(sitter);
    expect(backends.map(({ url }) => slots.heldHere(url))).toEqual([2, 2]);

    await Promise.all(
      sitters.map(async (sitter) => {
        for (let rotation = 0; rotation < 3; rotation++) {
          expect(await sitter.transcribe(word.samples)).toBe('yes');
          await sitter.open();
        }
        await sitter.legs.release();
      }),
    );
    expect(backends.map(({ peak }) => peak)).toEqual([2, 2]);
    expect(backends.map(({ url }) => slots.heldHere(url))).toEqual([0, 0]);
  });

  test("a lone backend has no reserve, and several keep one backend's", async () => {
    expect((await healthyPool(1, { maxActiveConnections: 8 })).pool.backends.slotRequest().reserve).toBe(0);
    expect((await healthyPool(6, { maxActiveConnections: 8 })).pool.backends.slotRequest().reserve).toBe(8);
  });

  test.each([2, 3])('a pool of %i admits as many calls with one backend down as with none', async (count) => {
    const { backends, becomes, sit } = await healthyPool(count, { maxActiveConnections: 2 });
    const fill = async () => {
      const sitters = [];
      for (let sitter = await sit(); sitter; sitter = await sit()) sitters.push(sitter);
      return sitters;
    };
    const before = await fill();
    const { url } = backends[0];
    await backends[0].stop();
    await becomes(url, 'ejected');
    await Promise.all(before.map(({ legs }) => legs.release()));
    expect([before.length, (await fill()).length]).toEqual([2 * (count - 1), 2 * (count - 1)]);
  });

  test("an engine is told a session's language, priority and trace", async () => {
    const { backends, sit } = await healthyPool(1);
    const traceparent = (awaited?: object) => (awaited ? 'of-the-answer' : 'of-the-session');
    await (await sit(undefined, { language: 'en-US', live: false, traceparent })).transcribe(word.samples);
    expect(backends[0].requests.at(-1)).toMatchObject({
      'belay-language': 'en-US',
      'belay-priority': 'low',
      traceparent: 'of-the-session',
    });
    expect(backends[0].texts.slice(-2)).toEqual(['Hurry of-the-answer', 'Done']);

    await sit(undefined, { language: 'en\r\nx: y' });
    expect(backends[0].requests.at(-1)).not.toHaveProperty('belay-language');
  });

  test.each([
    [['de'], undefined, 'de'],
    [['de'], 'multi', 'de'],
    [['de'], 'de-AT', 'de-AT'],
    [['de', 'fr'], undefined, undefined],
    [['de', 'fr'], 'multi', undefined],
  ])('a pool of %s, asked for the language %s, tells its engine %s', async (languages, language, told) => {
    const { backends, sit } = await healthyPool(1, { languages });
    await sit(undefined, { language });
    expect(backends[0].requests.at(-1)?.['belay-language']).toBe(told);
  });

  test("G10: an endpoint inside a backlog does not go before other sessions' last words", async () => {
    const { backends, sit } = await healthyPool(1);
    const sitter = await sit();
    const before = backends[0].texts.length;
    for (const backlog of [true, false]) {
      sitter.leg?.send(word.samples, backlog);
      sitter.leg?.hurry({ cause: 'endpoint', requestedAt: 0 });
    }
    sitter.leg?.finish();
    await until('the last result', () => sitter.hypothesis?.terminal);
    expect(backends[0].texts.slice(before)).toEqual(['Hurry', 'Done']);
  });

  test('a 503 means full: a brief one is waited out, and a lasting one moves the session', async () => {
    const { backends, sit, status, becomes } = await healthyPool(2);
    const [first, second] = backends;
    const sitter = await sit(first.url);
    const refusals = [503];
    first.gate = () => refusals.pop();
    await sitter.open();
    expect([sitter.legs.backend, status(first.url)?.health]).toEqual([first.url, 'healthy']);

    first.gate = () => 503;
    await sitter.open();
    expect([sitter.legs.backend, status(first.url)?.health]).toEqual([second.url, 'full']);
    first.gate = () => undefined;
    await becomes(first.url, 'healthy');
  });
});

describe('health', () => {
  test('a result that is not JSON fails the leg, and its backend stays out until it is well', async () => {
    const { backends, sit, becomes, pool } = await healthyPool(2);
    const [first, second] = backends;
    const sitter = await sit(first.url);
    first.spoil = () => '<html>';
    sitter.leg?.send(turn.samples, false);
    await until('the leg to fail', () => sitter.events.length);
    expect(sitter.events).toEqual(['broken']);
    expect(pool.backends.slotRequest().candidates.map(({ id }) => id)).toEqual([second.url]);

    await sitter.open('failover');
    expect(sitter.legs.backend).toBe(second.url);
    first.spoil = (message) => message;
    await becomes(first.url, 'healthy');
  });

  test('a lone backend comes back, though the sessions that wait for it hold every slot', async () => {
    const { backends, sit, status, pool } = await healthyPool(1, { maxActiveConnections: 1 });
    const [only] = backends;
    const sitter = await sit();
    only.gate = () => 500;
    only.cut();
    await until('the leg to fail', () => sitter.events.length);
    const reopened = sitter.open('failover');
    await until('a failed canary', () => status(only.url)?.reason?.includes('HTTP 500'));
    expect(pool.backends.slotRequest().candidates).toEqual([]);

    only.gate = () => undefined;
    await reopened;
    expect(await sitter.transcribe(word.samples)).toBe('yes');
    expect(only.peak).toBe(1);
  });

  test('when all are ejected one is still tried, and a result readmits it', async () => {
    const { backends, sit, status } = await healthyPool(1, { maxActiveConnections: 1 });
    const sitter = await sit();
    backends[0].cut();
    await until('the leg to fail', () => sitter.events.length);
    await sitter.open('failover');
    expect(status(backends[0].url)?.health).toBe('ejected');
    expect(await sitter.transcribe(word.samples)).toBe('yes');
    expect(status(backends[0].url)?.health).toBe('healthy');
  });
});

describe('canary', () => {
  const canary = { clip: turn.path, text: 'Hello, four seven tango November.' };

  test.each([
    ['decodes wrongly', rewrite(({ text }) => ({ text: text.replace('FOUR', 'FIVE') })), { canary }, /canary's text/],
    ['has a shorter chunk', undefined, { chunkMs: 640 }, /more results.*belay doctor/],
    ['has another sample rate', undefined, { sampleRate: 8000 }, /takes 16000 Hz/],
  ])('a backend that %s is never offered a session', async (_what, spoil, config, reason) => {
    const faulty = await backend();
    if (spoil) faulty.spoil = spoil;
    const { pool, status, becomes } = await startPool({ backends: [faulty.url], ...config });
    expect(pool.backends.slotRequest().candidates).toEqual([]);
    await becomes(faulty.url, 'ejected');
    expect(pool.backends.slotRequest().candidates).toEqual([]);
    expect(status(faulty.url)?.reason).toMatch(reason);
    expect(status(faulty.url)?.reason).not.toMatch(/tango/i);
  });

  test('one that hears the clip joins, whatever the case and punctuation of the text', async () => {
    const { backends, status } = await healthyPool(1, { canary });
    expect(status(backends[0].url)).toMatchObject({ profile: { flavour: { id: 'engine' } }, capacity: 100 });
  });

  test('a clip that is missing stops the start, by name', async () => {
    const started = startPool({ backends: [engine.url], canary: { clip: 'absent.wav', text: 'yes' } });
    await expect(started).rejects.toThrow(/absent\.wav.*no such file/);
  });
});
