import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { offlineAnnouncement } from '../../src/protocol/sherpa-offline.js';
import { type Engine, startOfflineEngine } from '../support/engine.js';
import { until } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { floats } from './client.js';
import { connectOffline, request } from './offline-client.js';
import { joined } from './sounds.js';

const [word, turn, turns] = [clip('one-word'), clip('one-turn'), clip('three-turns')];
const upper = (text: string) => text.toUpperCase();
const repeated = (times: number) => joined(...Array(times).fill(turns.samples));

describe('an offline engine', () => {
  let engine: Engine;
  beforeAll(async () => {
    engine = await startOfflineEngine();
  });
  afterAll(() => engine.kill());

  test('serves a stock client: requests in frames, one after another, and then Done', async () => {
    const client = await connectOffline(engine.url);
    expect(offlineAnnouncement.parse(client.announcement)).toMatchObject({ model: 'callsign', capitalsOnly: true });
    for (const { samples, text } of [turn, word]) {
      const bytes = request(floats(samples));
      const result = await client.exchange(bytes.subarray(0, 8), bytes.subarray(8, 1001), bytes.subarray(1001));
      expect([result.text, result.tokens?.join('')]).toEqual([upper(text), upper(text)]);
      expect(result.timestamps).toHaveLength(result.tokens?.length ?? -1);
    }
    expect((await client.exchange(request(Buffer.alloc(0)))).text).toBe('');
    client.socket.send('Done');
    expect(await client.closed).toEqual([1000, '']);
  });

  test('answers in order a client that does not wait, before it closes', async () => {
    const client = await connectOffline(engine.url);
    const clips = [turns, word, turn, word];
    const results = clips.map(({ samples }) => client.decode(samples));
    client.socket.send('Done');
    expect((await Promise.all(results)).map(({ text }) => text)).toEqual(clips.map(({ text }) => upper(text)));
    expect(await client.closed).toEqual([1000, '']);
  });

  test('takes int16, and another sample rate', async () => {
    const client = await connectOffline(engine.url, { 'belay-samples': 'int16' });
    expect((await client.exchange(request(turn.pcm))).text).toBe(upper(turn.text));
    const tripled = Int16Array.from(
      { length: 3 * turn.samples.length },
      (_, i) => turn.samples[Math.floor(i / 3)] ?? 0,
    );
    expect((await client.exchange(request(Buffer.from(tripled.buffer), 48_000))).text).toBe(upper(turn.text));
  });

  test('splits audio that is longer than the model hears, and times its words from the start', async () => {
    const { text, timestamps = [] } = await (await connectOffline(engine.url)).decode(repeated(8));
    expect(text).toBe(upper(Array(8).fill(turns.text).join(' ')));
    expect(timestamps).toEqual(timestamps.toSorted((a, b) => a - b));
    expect(timestamps.at(-1)).toBeGreaterThan(7.5 * turns.seconds);
  });

  test('G10: survives samples that make sherpa-onnx abort', async () => {
    const wild = Float32Array.from(turn.samples, (sample, i) => (i < 9 ? Number.NaN : i < 19 ? 3e38 : sample / 32_768));
    const client = await connectOffline(engine.url);
    expect((await client.exchange(request(Buffer.from(wild.buffer)))).text).toBe(upper(turn.text));
  });

  test.for([
    ['Job {', /must be followed by JSON/],
    ['Job {"priority":"now"}', /bad priority/],
    ['Job {"task":"translate"}', /cannot translate/],
  ] as const)('answers the request after %s with an error, and the next with words', async ([job, error]) => {
    const client = await connectOffline(engine.url);
    expect((await client.exchange(job, request(floats(word.samples)))).error).toMatch(error);
    expect((await client.decode(word.samples)).text).toBe('YES');
  });

  test.for([
    ["a streaming client's audio", [floats(turn.samples)], 1008, /streaming client/],
    ['half a header', [Buffer.alloc(4)], 1008, /sample rate and a count/],
    ['more than was announced', [request(Buffer.alloc(8), 16_000, 4)], 1008, /more than the 4 bytes/],
    ['less than was announced', [request(Buffer.alloc(4), 16_000, 8), 'Done'], 1008, /Done came before/],
    ['half a sample', [request(Buffer.alloc(6))], 1008, /whole number of samples/],
    ['an hour', [request(Buffer.alloc(0), 16_000, 3600 * 64_000)], 1009, /split the audio/],
  ] as const)('closes with a reason on %s', async ([, messages, code, reason]) => {
    const client = await connectOffline(engine.url);
    for (const message of messages) client.socket.send(message);
    expect(await client.closed).toEqual([code, expect.stringMatching(reason)]);
  });

  test('leaves no listener behind for each part of a long job', async () => {
    const client = await connectOffline(engine.url);
    await client.exchange(request(floats(new Int16Array(170 * 8000)), 8000));
    expect(engine.process.stderr).not.toMatch(/MaxListenersExceededWarning/);
  });

  test('takes a context only with a model that announces it', async () => {
    const client = await connectOffline(engine.url);
    const options = { context: { samples: 1600, text: 'no' } };
    expect((await client.decode(word.samples, options)).error).toMatch(/only a transducer takes a context/);
  });

  test('answers a request that was cancelled as skipped, and ignores a Cancel that comes late', async () => {
    const client = await connectOffline(engine.url);
    const bytes = request(floats(word.samples));
    expect(await client.exchange(bytes.subarray(0, 8), 'Cancel', bytes.subarray(8))).toEqual({
      text: '',
      skipped: true,
    });
    expect((await client.exchange('Cancel', 'Hurry', bytes)).text).toBe('YES');
  });
});

test('calls go between the parts of a long job, and Hurry makes a file a call', async () => {
  const engine = await startOfflineEngine({ encoder: 'encoder-heavy.onnx' });
  onTestFinished(() => engine.kill());
  const [long, hurried] = [
    await connectOffline(engine.url),
    await connectOffline(engine.url, { 'belay-priority': 'low' }),
  ];
  const file = long.decode(repeated(30));
  await until('the long job to begin', () => engine.metric('belay_engine_decode_seconds_count'));
  const bytes = request(floats(word.samples));
  expect((await hurried.exchange(bytes.subarray(0, 8), 'Hurry', bytes.subarray(8))).text).toBe('YES');
  // The long job is still open, or it could not be cancelled.
  long.socket.send('Cancel');
  expect(await file).toEqual({ text: '', skipped: true });
  const metrics = await (await fetch(`${engine.httpUrl}/metrics`)).text();
  expect(metrics).toMatch(/^belay_engine_queue_seconds_count{.*rank="answer".*} 1$/m);
});

test('an engine that sets its own limit refuses only at the highest that it could announce', async () => {
  const engine = await startOfflineEngine({ limit: null, args: ['--cores=1'] });
  onTestFinished(() => engine.kill());
  const announced = await engine.metric('belay_engine_max_streams');
  const tries = await Promise.allSettled(Array.from({ length: 2 * announced + 5 }, () => connectOffline(engine.url)));
  const refusals = tries.flatMap((each) => (each.status === 'rejected' ? each.reason.message : []));
  expect(refusals).toEqual(Array(3).fill(expect.stringContaining('503')));
});

test('an offline engine keeps its limit, and in a drain finishes what its connections send', async () => {
  const engine = await startOfflineEngine({ limit: 1 });
  onTestFinished(() => engine.kill());
  const client = await connectOffline(engine.url);
  await expect(connectOffline(engine.url)).rejects.toThrow('503');
  const exited = engine.drain();
  await until('the idle connection to be told', () => client.pings.includes('draining'));
  expect(await client.decode(word.samples)).toMatchObject({ text: 'YES', draining: true });
  client.socket.close();
  expect(await exited).toBe(0);
});
