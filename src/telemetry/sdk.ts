import { randomUUID } from 'node:crypto';
import { getNumberFromEnv } from '@opentelemetry/core';
import {
  ConsoleMetricExporter,
  type IMetricReader,
  PeriodicExportingMetricReader,
  type PushMetricExporter,
} from '@opentelemetry/sdk-metrics';
import { NodeSDK, resources } from '@opentelemetry/sdk-node';
import { withCurrentGauges } from './current-gauges.js';
import type { Logger } from './logger.js';

/** Starts the SDK from the standard `OTEL_*` variables, with `scraped` as one more reader of the metrics. */
export async function startSdk(
  service: string,
  scraped: IMetricReader,
  signals: { traces: readonly string[]; metrics: readonly string[] },
  log: Logger,
): Promise<NodeSDK> {
  const metricReaders = [scraped];
  for (const name of new Set(signals.metrics)) {
    if (name === 'otlp') metricReaders.push(periodicReader(await otlpMetricExporter()));
    else if (name === 'console') metricReaders.push(periodicReader(new ConsoleMetricExporter()));
    else
      log.warn({ exporter: name }, 'OTEL_METRICS_EXPORTER names an unknown exporter: use otlp, prometheus or console');
  }
  // The SDK reads this list itself, and knows only lower case.
  if (signals.traces.length > 0) process.env.OTEL_TRACES_EXPORTER = signals.traces.join(',');
  const sdk = new NodeSDK({
    // Without an id, all replicas would write one series. Both are defaults.
    // The detector reads OTEL_RESOURCE_ATTRIBUTES, and then OTEL_SERVICE_NAME over it.
    resource: resources
      .defaultResource()
      .merge(resources.resourceFromAttributes({ 'service.name': service, 'service.instance.id': randomUUID() }))
      .merge(resources.detectResources({ detectors: [resources.envDetector] })),
    metricReaders,
    spanProcessors: signals.traces.length > 0 ? undefined : [],
    logRecordProcessors: [],
  });
  sdk.start();
  return sdk;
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
  const reader = new PeriodicExportingMetricReader({
    exporter,
    exportIntervalMillis,
    exportTimeoutMillis: Math.min(getNumberFromEnv('OTEL_METRIC_EXPORT_TIMEOUT') ?? 30_000, exportIntervalMillis),
  });
  return withCurrentGauges(reader);
}
