import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { context, metrics, propagation, trace } from '@opentelemetry/api';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { startTelemetry } from '../../src/telemetry/telemetry.js';

afterEach(() => {
  vi.unstubAllEnvs();
  for (const api of [context, metrics, propagation, trace]) api.disable();
});

/** An attribute of the resource on each export of metrics that a collector gets. */
async function exportedNames(env: Record<string, string>, attribute = 'service.name') {
  const names: string[] = [];
  const collector = createServer(async (request, response) => {
    const { resourceMetrics } = await json(request);
    names.push(resourceMetrics[0].resource.attributes.find(({ key }) => key === attribute).value.stringValue);
    response.end('{}');
  });
  await once(collector.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void collector.close());
  vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', `http://127.0.0.1:${(collector.address() as AddressInfo).port}`);
  vi.stubEnv('OTEL_EXPORTER_OTLP_PROTOCOL', 'http/json');
  vi.stubEnv('OTEL_TRACES_EXPORTER', 'none');
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const telemetry = await startTelemetry('belay-gateway', console as never);
  metrics.getMeter('test').createCounter('things').add(1);
  expect(await telemetry.prometheusText()).toContain('things_total 1');
  await telemetry.shutdown();
  return names;
}

test.each([
  [{}, ['belay-gateway']],
  [{ OTEL_RESOURCE_ATTRIBUTES: 'team=a,service.name=stt' }, ['stt']],
  [{ OTEL_RESOURCE_ATTRIBUTES: 'service.name=stt', OTEL_SERVICE_NAME: 'named' }, ['named']],
  [{ OTEL_METRICS_EXPORTER: 'otlp,prometheus' }, ['belay-gateway']],
  [{ OTEL_METRICS_EXPORTER: 'prometheus, OTLP' }, ['belay-gateway']],
  [{ OTEL_METRICS_EXPORTER: 'prometheus' }, []],
  [{ OTEL_METRICS_EXPORTER: 'none' }, []],
])('with %o, metrics are scraped, and exported as %o', async (env, names) => {
  expect(await exportedNames(env)).toEqual(names);
});

test('each process exports under an id of its own, unless it is given one', async () => {
  const idWith = async (env = {}) => {
    const [id] = await exportedNames(env, 'service.instance.id');
    metrics.disable();
    return id;
  };
  expect(await idWith()).not.toBe(await idWith());
  expect(await idWith({ OTEL_RESOURCE_ATTRIBUTES: 'service.instance.id=pod-1' })).toBe('pod-1');
});
