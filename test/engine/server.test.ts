import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Engine, modelAlone, startEngine } from '../support/engine.js';
import { until } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { connect, floats, UNPADDED, zeros } from './client.js';

const [WINDOW, CHUNK] = [7480, 5120];
const turn = clip('one-turn');

describe.concurrent('the engine', () => {
  let engine: Engine;
  beforeAll(async () => {
    engine = await startEngine();
  });
  afterAll(() => engine.kill());

  test('announces the timing that it measured', async () => {
    const client = await connect(engine.url);
    expect(client.announcement).toEqual({
      model: 'callsign',
      fingerprint: expect.any(String),
      sampleRate: 16_000,
      chunkMs: 320,
      windowMs: 467.5,
      tailMs: 400,
      leadInMs: 0,
      maxActiveConnections: 32,
      capitalsOnly: true,
    });
    await client.finish();
  });

  test.for(['one-word', 'one-turn', 'no-pause'] as const)("gives a stock client the model's own %s", async (name) => {
    const { samples, text } = clip(name);
    const client = await connect(engine.url);
    expect(await client.finish(floats(samples))).toBe(text);
    expect(modelAlone(samples)).toBe(text);
    expect(client.results.filter((result) => result.is_eof)).toEqual([client.results.at(-1)]);
    expect(client.messages.at(-1)).toBe('Done!');
    expect(await client.closed).toBe(1000);
  });

  test('gives the same results for int16 as for float32, to a caller that offers it', async () => {
    const [plain, compact] = await Promise.all([
      connect(engine.url),
      connect(engine.url, { 'belay-samples': 'int16' }),
    ]);
    await plain.finish(floats(turn.samples));
    expect(await compact.finish(turn.pcm.subarray(0, 1001), turn.pcm.subarray(1001))).toBe(turn.text);
    expect(compact.results.map(({ timestamps }) => timestamps)).toEqual(
      plain.results.map(({ timestamps }) => timestamps),
    );
  });

  test('gives one result for each chunk, and is_eof even when no chunk is left', async () => {
    const client = await connect(engine.url, UNPADDED);
    client.socket.send(zeros(WINDOW + 3 * CHUNK - 1));
    await client.resultCount(3);
    await client.finish();
    expect(client.results.map((result) => result.is_eof)).toEqual([false, false, false, true]);
  });

  test('answers Done with no audio', async () => {
    const client = await connect(engine.url, UNPADDED);
    expect(await client.finish()).toBe('');
    expect(client.results).toMatchObject([{ is_final: true, is_eof: true }]);
  });

  test('adds no padding when asked not to', async () => {
    const client = await connect(engine.url, UNPADDED);
    expect(await client.finish(floats(turn.samples))).not.toBe(turn.text);
  });

  test('joins samples that frames split, and ignores other text and whatever follows Done', async () => {
    const client = await connect(engine.url);
    const audio = floats(turn.samples);
    for (let at = 0; at < audio.length; at += 1001) client.socket.send(audio.subarray(at, at + 1001));
    for (const message of ['', 'Hurry nonsense', '{}', Buffer.alloc(0), 'Done', audio]) client.socket.send(message);
    expect(await client.finish()).toBe(turn.text);
  });

  test('G10: survives samples that make sherpa-onnx abort', async () => {
    const wild = new Float32Array(16_000).map((_, i) => [Number.NaN, Number.POSITIVE_INFINITY][i % 2] as number);
    const client = await connect(engine.url);
    expect(await client.finish(Buffer.from(wild.buffer), floats(turn.samples))).toBe(turn.text);
    const loud = await connect(engine.url);
    await loud.finish(Buffer.from(wild.map((_, i) => (i % 7 ? 3e38 : -3e38)).buffer));
    expect(await loud.closed).toBe(1000);
  });

  test('keeps streams apart in a batch', async () => {
    const clips = (['one-word', 'one-turn', 'three-turns', 'short-pauses'] as const).map(clip);
    const texts = clips.map(async ({ samples }) => (await connect(engine.url)).finish(floats(samples)));
    expect(await Promise.all(texts)).toEqual(clips.map(({ text }) => text));
  });

  test('G9: takes a backlog past its buffer whole, by pausing the socket', async () => {
    const { samples, text } = clip('three-turns');
    const client = await connect(engine.url, { 'belay-priority': 'low' });
    expect(await client.finish(...Array(8).fill(floats(samples)))).toBe(Array(8).fill(text).join(' '));
  });

  test('answers its probes', async () => {
    const statuses = ['/healthz', '/readyz', '/other'].map(async (path) => (await fetch(engine.httpUrl + path)).status);
    expect(await Promise.all(statuses)).toEqual([200, 200, 404]);
    expect(await engine.metric('belay_engine_max_streams')).toBe(32);
  });
});

test('G5: a full engine answers 503, and a place is free by is_eof or a reset', async () => {
  const engine = await startEngine({ limit: 1, encoder: 'encoder-1280.onnx', args: ['--lead-in-ms=1280'] });
  onTestFinished(() => engine.kill());
  let client = await connect(engine.url);
  expect(client.announcement).toMatchObject({ chunkMs: 1280, windowMs: 1427.5, leadInMs: 1280 });
  await expect(connect(engine.url)).rejects.toThrow('503');
  expect(await engine.metric('belay_engine_refusals_total')).toBe(1);

  for (let i = 0; i < 10; i++) {
    client.socket.send(floats(turn.samples));
    client.socket.send('Done');
    while (!client.results.at(-1)?.is_eof) await once(client.socket, 'message');
    // "hello" starts at 0.3 s. The lead-in does not show in its time.
    expect(client.results.at(-1)?.timestamps?.[0]).toBeLessThan(1);
    client = await connect(engine.url);
  }
  client.socket.send(floats(turn.samples));
  client.socket.terminate();
  await until('the place to return', async () => (await engine.metric('belay_engine_streams')) === 0);
});

test('a backlog ranks below the last words of another stream, though both are awaited', async () => {
  const engine = await startEngine({ encoder: 'encoder-heavy.onnx' });
  onTestFinished(() => engine.kill());
  const [backlog, call] = await Promise.all([connect(engine.url), connect(engine.url)]);
  backlog.socket.send(zeros(1500 * CHUNK));
  backlog.socket.send('Done');
  await backlog.resultCount(1);
  expect(await call.finish(floats(turn.samples))).toBe(turn.text);
  // The ranks show the order, whatever the machine's speed: only the call's last chunks were urgent.
  const metrics = await (await fetch(`${engine.httpUrl}/metrics`)).text();
  const decodedAs = (rank: string) => Number(metrics.match(`queue_seconds_count{.*rank="${rank}".*} (\\d+)`)?.[1]);
  expect(decodedAs('urgent')).toBeGreaterThan(0);
  expect(decodedAs('urgent')).toBeLessThanOrEqual(call.results.length);
  expect(decodedAs('bulk')).toBeGreaterThan(0);
});

test('SIGTERM refuses new streams, tells the open ones, and waits for them', async () => {
  const engine = await startEngine();
  onTestFinished(() => engine.kill());
  const client = await connect(engine.url);
  const exited = engine.drain();
  await until('the idle stream to be told', () => client.pings.includes('draining'));
  engine.process.signal('SIGTERM');
  expect((await fetch(`${engine.httpUrl}/readyz`)).status).toBe(503);
  expect((await fetch(`${engine.httpUrl}/healthz`)).status).toBe(200);
  await expect(connect(engine.url)).rejects.toThrow('503');

  expect(await client.finish(floats(turn.samples))).toBe(turn.text);
  expect(client.results.every((result) => result.draining)).toBe(true);
  expect(await exited).toBe(0);
  expect(engine.process.stdout).not.toMatch(/november/i);
});

test.runIf(process.platform === 'linux')(
  'dead audio does not pile up in an engine that serves many streams',
  async () => {
    const engine = await startEngine();
    onTestFinished(() => engine.kill());
    const status = () => readFileSync(`/proc/${engine.process.child.pid}/status`, 'utf8');
    const residentMiB = () => Number(/VmRSS:\s*(\d+)/.exec(status())?.[1]) / 1024;
    const before = residentMiB();
    for (let stream = 0; stream < 200; stream++) {
      // It hangs up before much is decoded, which keeps this quick.
      const { socket, closed } = await connect(engine.url);
      for (let chunk = 0; chunk < 20; chunk++) socket.send(zeros(CHUNK));
      socket.close();
      await closed;
    }
    expect(residentMiB() - before).toBeLessThan(25);
  },
);
