import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { startEngine, startOfflineEngine } from '../support/engine.js';
import { clip } from '../support/speech.js';
import { connect, floats } from './client.js';
import { connectOffline } from './offline-client.js';

const [UPGRADE, HURRY] = ['a'.repeat(32), 'b'.repeat(32)];
const PARENT = '1'.repeat(16);

async function startCollector() {
  const bodies: Record<string, string[]> = { '/v1/traces': [], '/v1/metrics': [] };
  const collector = createServer(async (request, response) => {
    bodies[`${request.url}`]?.push(await text(request));
    response.end('{}');
  });
  await once(collector.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void collector.close());
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as AddressInfo).port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
  };
  const exported = () =>
    bodies['/v1/traces']?.flatMap((body) => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans) ?? [];
  return { bodies, env, exported };
}

test('an offline engine continues the trace of a job, and exports no words (G11)', async () => {
  const { bodies, env, exported } = await startCollector();
  const engine = await startOfflineEngine({ env });
  onTestFinished(() => engine.kill());
  const client = await connectOffline(engine.url);
  expect((await client.decode(clip('one-word').samples, { traceparent: `00-${HURRY}-${PARENT}-01` })).text).toBe('YES');
  client.socket.close();
  expect(await engine.drain()).toBe(0);
  expect(exported().map(({ name, traceId }) => [name, traceId])).toEqual(
    ['queue', 'decode', 'job'].map((name) => [`belay.engine.${name}`, HURRY]),
  );
  expect(JSON.stringify(bodies) + engine.process.stdout).not.toMatch(/\bYES\b/);
});

test('the engine continues the traces of an upgrade and a Hurry, and exports no words (G11)', async () => {
  const { bodies, env, exported } = await startCollector();
  const engine = await startEngine({ encoder: 'encoder-1280.onnx', env });
  onTestFinished(() => engine.kill());

  const client = await connect(engine.url, { traceparent: `00-${UPGRADE}-${PARENT}-01` });
  client.socket.send(floats(clip('one-word').samples));
  client.socket.send(`Hurry 00-${HURRY}-${PARENT}-01`);
  expect(await client.finish()).toBe('yes');
  expect(await engine.metric('belay_engine_decode_seconds_count')).toBeGreaterThan(0);
  expect(await engine.drain()).toBe(0);

  const spans = exported();
  const flushes = spans.filter(({ name }) => name === 'belay.engine.flush');
  expect(flushes.map(({ traceId }) => traceId)).toEqual([HURRY, UPGRADE]);
  expect(spans).toContainEqual(
    expect.objectContaining({ name: 'belay.engine.accept', traceId: UPGRADE, parentSpanId: PARENT }),
  );
  expect(spans.filter(({ parentSpanId }) => parentSpanId === flushes[1].spanId).map(({ name }) => name)).toEqual([
    'belay.engine.queue',
    'belay.engine.decode',
  ]);
  expect(bodies['/v1/metrics']?.join()).toContain('belay_engine_decode_seconds');
  expect(JSON.stringify(bodies) + engine.process.stdout).not.toMatch(/\bYES\b/);
});
