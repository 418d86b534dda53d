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

/** A reader for each of the exporters that are named. */
export async function pushingReaders(names: readonly string[], log: Logger): Promise<IMetricReader[]> {
  const exporters: PushMetricExporter[] = [];
  for (const name of new Set(names)) {
    if (name === 'otlp') exporters.push(await otlpMetricExporter());
    else if (name === 'console') exporters.push(new ConsoleMetricExporter());
    else
      log.warn({ exporter: name }, 'OTEL_METRICS_EXPORTER names an unknown exporter: use otlp, prometheus or console');
  }
  return exporters.map(periodicReader);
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

/** The SDK builds these readers itself only when it is given no other. */
function periodicReader(exporter: PushMetricExporter): IMetricReader {
  const exportIntervalMillis = getNumberFromEnv('OTEL_METRIC_EXPORT_INTERVAL') ?? 60_000;
  return new PeriodicExportingMetricReader({
    exporter,
    exportIntervalMillis,
    exportTimeoutMillis: Math.min(getNumberFromEnv('OTEL_METRIC_EXPORT_TIMEOUT') ?? 30_000, exportIntervalMillis),
  });
}
