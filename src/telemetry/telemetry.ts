// Metrics and traces, through OpenTelemetry. Every process serves `/metrics`, and pushes either signal to a collector
// only if the standard `OTEL_*` variables ask for that.

import { type Context, defaultTextMapGetter, defaultTextMapSetter, metrics, ROOT_CONTEXT } from '@opentelemetry/api';
import { getBooleanFromEnv, getStringListFromEnv, W3CTraceContextPropagator } from '@opentelemetry/core';
import { PrometheusExporter, PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import { AggregationTemporality, type IMetricReader, InstrumentType, MeterProvider } from '@opentelemetry/sdk-metrics';
import type { Logger } from './logger.js';

export const PROMETHEUS_CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

/** A histogram's `advice`, for durations in seconds. The default buckets suit milliseconds. */
export const SECONDS_BUCKETS = {
  explicitBucketBoundaries: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10],
};

export interface Telemetry {
  /** The body of a `/metrics` reply. */
  prometheusText(): Promise<string>;
  /** Sends what is still buffered. It never rejects: a collector that is down must not fail a clean exit. */
  shutdown(): Promise<void>;
}

/** The exporters that the environment asks for, in a list with commas and in any case. */
function exportersOf(signal: 'TRACES' | 'METRICS'): string[] {
  const { env } = process;
  const named = getStringListFromEnv(`OTEL_${signal}_EXPORTER`)?.map((name) => name.toLowerCase());
  if (getBooleanFromEnv('OTEL_SDK_DISABLED') || named?.includes('none')) return [];
  // `/metrics` is always served.
  if (named?.length) return named.filter((name) => name !== 'prometheus');
  // Left alone, the SDK would send to localhost when nobody asked for it.
  return env.OTEL_EXPORTER_OTLP_ENDPOINT || env[`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`] ? ['otlp'] : [];
}

/**
 * Makes a reader drop a gauge's series once it is no longer observed, as when a pool has been removed. A cumulative
 * reader would repeat its last value for ever.
 */
function withCurrentGauges<Reader extends IMetricReader>(reader: Reader): Reader {
  const usual = reader.selectAggregationTemporality.bind(reader);
  reader.selectAggregationTemporality = (type) =>
    type === InstrumentType.OBSERVABLE_GAUGE ? AggregationTemporality.DELTA : usual(type);
  return reader;
}

/** Installs the process's global providers. Call it once, before `metrics.getMeter`. */
export async function startTelemetry(service: string, log: Logger): Promise<Telemetry> {
  const scraped = withCurrentGauges(new PrometheusExporter({ preventServerStart: true }));
  const signals = { traces: exportersOf('TRACES'), metrics: exportersOf('METRICS') };

  let provider: { shutdown(): Promise<void> };
  if (signals.traces.length > 0 || signals.metrics.length > 0) {
    // The SDK and its exporters are slow to load, so only a process that exports pays for them.
    const { startSdk, pushingReaders } = await import('./sdk.js');
    const pushing = await pushingReaders(signals.metrics, log);
    provider = startSdk(service, [scraped, ...pushing.map(withCurrentGauges)], signals.traces);
  } else {
    const meters = new MeterProvider({ readers: [scraped] });
    metrics.setGlobalMeterProvider(meters);
    provider = meters;
  }

  // No prefix, timestamps or resource labels, and neither `target_info` nor scope labels: the scraper names the pod.
  const serializer = new PrometheusSerializer('', false, undefined, true, true);
  let collecting: ReturnType<typeof scraped.collect> | undefined;
  return {
    async prometheusText(): Promise<string> {
      // Scrapes that overlap share one collection, or the first would take the gauges of both.
      collecting ??= scraped.collect().finally(() => {
        collecting = undefined;
      });
      return serializer.serialize((await collecting).resourceMetrics);
    },
    shutdown: () => provider.shutdown().catch((error) => log.warn({ cause: `${error}` }, 'telemetry was not flushed')),
  };
}

/** Nothing instruments uWebSockets.js or ws, so trace context is passed by hand. */
const propagator = new W3CTraceContextPropagator();

/** The context that continues a W3C `traceparent`. One that is missing or malformed gives `ROOT_CONTEXT`. */
export function contextFromTraceparent(traceparent: string | undefined): Context {
  return propagator.extract(ROOT_CONTEXT, { traceparent }, defaultTextMapGetter);
}

/** The `traceparent` of the context's span, if it has one. */
export function traceparentOf(context: Context): string | undefined {
  const carrier: { traceparent?: string } = {};
  propagator.inject(context, carrier, defaultTextMapSetter);
  return carrier.traceparent;
}
