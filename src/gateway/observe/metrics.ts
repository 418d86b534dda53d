import { type Counter, type Histogram, type Meter, metrics } from '@opentelemetry/api';
import { SECONDS_BUCKETS } from '../../telemetry/telemetry.js';

export const meter = (): Meter => metrics.getMeter('belay-gateway');
const counter = (name: string, description: string): Counter => meter().createCounter(name, { description });
const histogram = (name: string, description: string): Histogram =>
  meter().createHistogram(name, { description, advice: SECONDS_BUCKETS });

/** Labels take their values from the config or from a bounded list, so no client can add series without end. */
export class GatewayMetrics {
  readonly finalize = histogram('belay_finalize_seconds', 'From a Finalize to its answer');
  readonly endpoint = histogram('belay_endpoint_seconds', 'From an endpoint to its final');
  readonly partialLag = histogram('belay_partial_lag_seconds', 'Audio received that an interim does not cover');
  readonly audio = counter('belay_audio_seconds', 'Client audio that was decoded or gated');
  readonly gaps = counter('belay_gap_seconds', 'Client audio that was named as a gap');
  readonly truncated = counter('belay_truncated_finals', 'Finals sent before the recognizer had answered');
  readonly failovers = counter('belay_failovers', 'Legs that were lost and replaced');
  readonly speculations = counter('belay_guesses', 'Answers begun in a pause: made, and then used or wasted');
  readonly finals = counter('belay_finals', 'Finals with words, by the recognition that gave them');
  readonly ended = counter('belay_sessions_ended', 'Sessions that have ended');
  readonly callbacks = counter('belay_callbacks', 'Tries that were delivered or failed, and replies abandoned');
  readonly refusals = counter('belay_refusals', 'Requests that were answered with an error');
  lastReloadOk = true;

  constructor(pools: readonly string[]) {
    this.addPools(pools);
    for (const reason of ['NO_CAPACITY', 'NO_BACKEND', 'INTERNAL']) this.refusals.add(0, { reason });
    for (const outcome of ['delivered', 'failed', 'abandoned']) this.callbacks.add(0, { outcome });
  }

  /** A series that appears only with its first event hides that event from rate(). */
  addPools(names: readonly string[]): void {
    for (const pool of names) {
      for (const each of [this.audio, this.gaps, this.truncated]) each.add(0, { pool });
      for (const outcome of ['made', 'used', 'wasted']) this.speculations.add(0, { pool, outcome });
      for (const cause of ['died', 'broken', 'stalled']) this.failovers.add(0, { pool, cause });
      for (const outcome of ['closed', 'INTERNAL', 'NO_BACKEND']) this.ended.add(0, { pool, outcome });
    }
  }
}
