import { type Histogram, type Meter, metrics } from '@opentelemetry/api';
import { SECONDS_BUCKETS } from '../telemetry/telemetry.js';

const BATCH_BUCKETS = { explicitBucketBoundaries: [1, 2, 3, 4, 6, 8] };

/** What one decode holds: a streaming model decodes the chunks of several streams together. */
export type Batch = readonly { readonly rank: string; readonly waitedMs: number }[];

const meter = (): Meter => metrics.getMeter('belay-engine');
const histogram = (name: string, description: string, advice = SECONDS_BUCKETS): Histogram =>
  meter().createHistogram(name, { description, advice });

/** A counter that starts at 0 for each of a label's values. One that appears with its first event hides it from rate(). */
export function labelledCounter<Value extends string>(
  name: string,
  description: string,
  label: string,
  values: readonly Value[],
): (value: Value) => void {
  const counter = meter().createCounter(name, { description });
  for (const value of values) counter.add(0, { [label]: value });
  return (value) => counter.add(1, { [label]: value });
}

export function gauge(name: string, description: string, read: () => number): void {
  meter()
    .createObservableGauge(name, { description })
    .addCallback((result) => result.observe(read()));
}

export class DecodeMetrics {
  readonly #audio = meter().createCounter('belay_engine_audio_seconds', { description: 'Audio decoded, with padding' });
  readonly #decode = histogram('belay_engine_decode_seconds', 'Time to decode one batch');
  readonly #queue = histogram('belay_engine_queue_seconds', 'Time that a ready chunk waited for the decoder');
  readonly #batchSize = histogram('belay_engine_batch_size', 'Chunks in one batch', BATCH_BUCKETS);
  readonly #busy = meter().createCounter('belay_engine_busy_seconds', {
    description: 'Time spent decoding, divided by how many decodes can run at once',
  });

  constructor(ranks: readonly string[]) {
    this.#audio.add(0);
    for (const rank of ranks) this.#busy.add(0, { rank });
  }

  decoded(batch: Batch, audioMs: number, tookMs: number, jobsAtOnce: number): void {
    this.#audio.add(audioMs / 1000);
    this.#decode.record(tookMs / 1000);
    this.#batchSize.record(batch.length);
    for (const { rank, waitedMs } of batch) {
      this.#queue.record(waitedMs / 1000, { rank });
      this.#busy.add(tookMs / 1000 / batch.length / jobsAtOnce, { rank });
    }
  }
}
