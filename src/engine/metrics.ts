import { type Counter, type Histogram, type Meter, metrics } from '@opentelemetry/api';
import { SECONDS_BUCKETS } from '../telemetry/telemetry.js';

const meter = (): Meter => metrics.getMeter('belay-engine');
export const counter = (name: string, description: string): Counter => meter().createCounter(name, { description });
export const histogram = (name: string, description: string, advice = SECONDS_BUCKETS): Histogram =>
  meter().createHistogram(name, { description, advice });

/** A counter that starts at 0 for each of a label's values. One that appears with its first event hides it from rate(). */
export function labelledCounter<Value extends string>(
  name: string,
  description: string,
  label: string,
  values: readonly Value[],
): (value: Value) => void {
  const total = counter(name, description);
  for (const value of values) total.add(0, { [label]: value });
  return (value) => total.add(1, { [label]: value });
}

export function gauge(name: string, description: string, read: () => number): void {
  meter()
    .createObservableGauge(name, { description })
    .addCallback((result) => result.observe(read()));
}
