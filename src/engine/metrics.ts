import { type Counter, type Histogram, metrics } from '@opentelemetry/api';
import { SECONDS_BUCKETS } from '../telemetry/telemetry.js';

export type UpgradeRefusal = 'full' | 'draining';

export interface ServerState {
  readonly streams: number;
  readonly maxStreams: number;
  readonly draining: boolean;
  readonly cores: number;
  readonly load: number;
  readonly residentBytes: number;
}

/** A counter that starts at 0 for each of a label's values. One that appears with its first event hides it from rate(). */
export function labelledCounter<Value extends string>(
  name: string,
  description: string,
  label: string,
  values: readonly Value[],
): (value: Value) => void {
  const counter = metrics.getMeter('belay-engine').createCounter(name, { description });
  for (const value of values) counter.add(0, { [label]: value });
  return (value) => counter.add(1, { [label]: value });
}

export function observeServer(state: () => ServerState): void {
  const meter = metrics.getMeter('belay-engine');
  const gauge = (name: string, description: string, read: () => number): void =>
    meter.createObservableGauge(name, { description }).addCallback((result) => result.observe(read()));
  gauge('belay_engine_streams', 'Streams that hold a place', () => state().streams);
  gauge('belay_engine_max_streams', 'Places for streams', () => state().maxStreams);
  gauge('belay_engine_draining', '1 after SIGTERM', () => Number(state().draining));
  gauge('belay_engine_resident_memory_bytes', 'Resident memory of its two processes', () => state().residentBytes);
  gauge('belay_engine_cores', 'Cores that it may keep busy', () => state().cores);
  gauge('belay_engine_load', 'Share of the last 10 s that went to work which calls need', () => state().load);
}

export class DecodeMetrics {
  readonly #audio: Counter;
  readonly #decode: Histogram;
  readonly #queue: Histogram;
  readonly #batchSize: Histogram;
  readonly #busy: Counter;

  constructor(ranks: readonly string[]) {
    const meter = metrics.getMeter('belay-engine');
    this.#audio = meter.createCounter('belay_engine_audio_seconds', { description: 'Audio decoded, with padding' });
    this.#decode = meter.createHistogram('belay_engine_decode_seconds', {
      description: 'Time to decode one batch',
      advice: SECONDS_BUCKETS,
    });
    this.#queue = meter.createHistogram('belay_engine_queue_seconds', {
      description: 'Time that a ready chunk waited for the decoder',
      advice: SECONDS_BUCKETS,
    });
    this.#batchSize = meter.createHistogram('belay_engine_batch_size', {
      description: 'Chunks in one batch',
      advice: { explicitBucketBoundaries: [1, 2, 3, 4, 6, 8] },
    });
    this.#busy = meter.createCounter('belay_engine_busy_seconds', {
      description: 'Time spent decoding, divided by how many decodes can run at once',
    });
    this.#audio.add(0);
    for (const rank of ranks) this.#busy.add(0, { rank });
  }

  decoded(
    batch: readonly { rank: string; waitedMs: number }[],
    audioMs: number,
    tookMs: number,
    jobsAtOnce: number,
  ): void {
    this.#audio.add(audioMs / 1000);
    this.#decode.record(tookMs / 1000);
    this.#batchSize.record(batch.length);
    for (const { rank, waitedMs } of batch) {
      this.#queue.record(waitedMs / 1000, { rank });
      this.#busy.add(tookMs / 1000 / batch.length / jobsAtOnce, { rank });
    }
  }
}
