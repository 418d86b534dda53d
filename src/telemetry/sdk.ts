import { randomUUID } from 'node:crypto';
import { getNumberFromEnv } from '@opentelemetry/core';
import {
  ConsoleMetricExporter,
  type IMetricReader,
  PeriodicExportingMetricReader,
  type PushMetricExporter,
} from '@opentelemetry/sdk-metrics';
import { NodeSDK, resources } from '@opentelemetry/sdk-node';
import type { Logger } from './logger.js';

/** Starts the SDK from the standard `OTEL_*` variables. */
export function startSdk(service: string, metricReaders: IMetricReader[], traces: readonly string[]): NodeSDK {
  // The SDK reads this list itself, and knows only lower case.
  if (traces.length > 0) process.env.OTEL_TRACES_EXPORTER = traces.join(',');
  const sdk = new NodeSDK({
    // Without an id, all replicas would write one series. Both are defaults.
    // The detector reads OTEL_RESOURCE_ATTRIBUTES, and then OTEL_SERVICE_NAME over it.
    resource: resources
      .defaultResource()
      .merge(resources.resourceFromAttributes({ 'service.name': service, 'service.instance.id': randomUUID() }))
      .merge(resources.detectResources({ detectors: [resources.envDetector] })),
    metricReaders,
    spanProcessors: traces.length > 0 ? undefined : [],
    logRecordProcessors: [],
  });
  sdk.start();
  return sdk;
}

/** A reader for each of the exporters that are named. The SDK builds these itself only when it is given no other. */
export async function pushingReaders(names: readonly string[], log: Logger): Promise<IMetricReader[]> {
  const exportIntervalMillis = getNumberFromEnv('OTEL_METRIC_EXPORT_INTERVAL') ?? 60_000;
  const exportTimeoutMillis = Math.min(getNumberFromEnv('OTEL_METRIC_EXPORT_TIMEOUT') ?? 30_000, exportIntervalMillis);
  const exporters: PushMetricExporter[] = [];
  for (const exporter of new Set(names)) {
    if (exporter === 'otlp') exporters.push(await otlpMetricExporter());
    else if (exporter === 'console') exporters.push(new ConsoleMetricExporter());
    else log.warn({ exporter }, 'OTEL_METRICS_EXPORTER names an unknown exporter: use otlp, prometheus or console');
  }
  const timing = { exportIntervalMillis, exportTimeoutMillis };
  return exporters.map((exporter) => new PeriodicExportingMetricReader({ exporter, ...timing }));
}

async function otlpMetricExporter(): Promise<PushMetricExporter> {
  const protocol = process.env.OTEL_EXPORTER_OTLP_METRICS_PROTOCOL || process.env.OTEL_EXPORTER_OTLP_PROTOCOL;
  const { OTLPMetricExporter } = await (protocol === 'grpc'
    ? import('@opentelemetry/exporter-metrics-otlp-grpc')
    : protocol === 'http/json'
      ? import('@opentelemetry/exporter-metrics-otlp-http')
      : import('@opentelemetry/exporter-metrics-otlp-proto'));
  return new OTLPMetricExporter();
}
