import { type Attributes, type Counter, type Histogram, metrics } from '@opentelemetry/api';
import type { Pools } from '../../backend/pools.js';
import type { ErrorCode } from '../../protocol/errors.js';
import { SECONDS_BUCKETS } from '../../telemetry/telemetry.js';
import type { Tenancy } from '../../tenancy/tenancy.js';
import type { SileroProcess } from '../../voice/silero-process.js';

type Observe = (value: number, labels?: Attributes) => void;

/** What the gauges read. */
interface Measured {
  readonly pools: Pools;
  readonly tenancy: Tenancy;
  readonly budget: { readonly bytes: number };
  readonly messageBuffers: { readonly unfinishedBytes: number };
  readonly voiceModel: SileroProcess | null;
  readonly streams: ReadonlySet<{ readonly pool: string }>;
  readonly draining: boolean;
}

const TENANTS_NAMED = 200;
const HEALTH_STATES = ['starting', 'healthy', 'full', 'draining', 'ejected'] as const;

/** Labels take their values from the config or from a bounded list, so no client can add series without end. */
export class GatewayMetrics {
  readonly #meter = metrics.getMeter('belay-gateway');
  readonly finalize = this.#histogram('belay_finalize_seconds', 'From a Finalize to its answer');
  readonly endpoint = this.#histogram('belay_endpoint_seconds', 'From an endpoint to its final');
  readonly partialLag = this.#histogram('belay_partial_lag_seconds', 'Audio received that an interim does not cover');
  readonly audio = this.#counter('belay_audio_seconds', 'Client audio that was decoded or gated');
  readonly gaps = this.#counter('belay_gap_seconds', 'Client audio that was named as a gap');
  readonly truncated = this.#counter('belay_truncated_finals', 'Finals sent before the recognizer had answered');
  readonly failovers = this.#counter('belay_failovers', 'Legs that were lost and replaced');
  readonly speculations = this.#counter('belay_guesses', 'Answers begun in a pause: made, and then used or wasted');
  readonly finals = this.#counter('belay_finals', 'Finals with words, by the recognition that gave them');
  readonly ended = this.#counter('belay_sessions_ended', 'Sessions that have ended');
  readonly callbacks = this.#counter('belay_callbacks', 'Tries that were delivered or failed, and replies abandoned');
  readonly #refusals = this.#counter('belay_refusals', 'Requests that were answered with an error');
  lastReloadOk = true;

  constructor(services: Measured) {
    const { pools, tenancy, streams, budget, messageBuffers } = services;
    this.addPools(pools.all.map(({ name }) => name));
    for (const reason of ['NO_CAPACITY', 'NO_BACKEND', 'INTERNAL']) this.#refusals.add(0, { reason });
    for (const outcome of ['delivered', 'failed', 'abandoned']) this.callbacks.add(0, { outcome });

    this.#gauge('belay_sessions', 'Sessions on this gateway', (observe) => {
      const counts = new Map(pools.all.map(({ name }) => [name, 0]));
      // A pool that a reload has removed may still have sessions.
      for (const { pool } of streams) counts.set(pool, (counts.get(pool) ?? 0) + 1);
      for (const [pool, count] of counts) observe(count, { pool });
    });
    this.#gauge('belay_slots', 'Slots on backends, for all gateways together', async (observe) => {
      const used = await tenancy.slots.occupancy(pools.all.flatMap(({ backends }) => backends.all).map(({ id }) => id));
      const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);
      for (const pool of pools.all) {
        const { candidates, reserve } = pool.backends.slotRequest();
        const vacant = sum(candidates.map(({ id, capacity }) => Math.max(0, capacity - (used.get(id) ?? 0))));
        const reserved = Math.min(vacant, reserve);
        const states = {
          used: sum(pool.backends.all.map(({ id }) => used.get(id) ?? 0)),
          free: vacant - reserved,
          reserved,
        };
        for (const [state, count] of Object.entries(states)) observe(count, { pool: pool.name, state });
      }
    });
    this.#gauge('belay_backends', 'Backends, as this gateway sees them', (observe) => {
      for (const pool of pools.all) {
        for (const state of HEALTH_STATES) {
          observe(pool.backends.all.filter(({ health }) => health === state).length, { pool: pool.name, state });
        }
      }
    });
    this.#meter
      .createObservableCounter('belay_previous_secret_uses', {
        description: 'Tokens that only the previous secret verified',
      })
      .addCallback((result) => {
        for (const [tenant, count] of tenancy.verifier.previousSecretUses) result.observe(count, { tenant });
      });
    if (services.voiceModel) this.#watchVoiceModel(services.voiceModel);
    this.#gauge('belay_store_up', '1 while the store answers', (observe) => observe(Number(tenancy.link.reachable)));
    this.#gauge('belay_rules_known', '1 once the rules are read', (observe) => observe(Number(tenancy.link.informed)));
    this.#gauge('belay_missing_plan', '1 for a tenant that is refused because the config lacks its plan', (observe) => {
      for (const { tenant, plan } of tenancy.rules.missingPlans().slice(0, TENANTS_NAMED)) observe(1, { tenant, plan });
    });
    this.#gauge('belay_draining', '1 after SIGTERM', (observe) => observe(Number(services.draining)));
    this.#gauge('belay_last_reload_ok', '0 after a reload that was refused', (observe) =>
      observe(Number(this.lastReloadOk)),
    );
    this.#gauge('belay_buffered_bytes', 'Bytes that count against the budgets, and unfinished messages', (observe) =>
      observe(budget.bytes + messageBuffers.unfinishedBytes),
    );
    this.#gauge('belay_resident_memory_bytes', 'Resident memory', (observe) => observe(process.memoryUsage.rss()));
  }

  /** A series that appears only with its first event hides that event from rate(). */
  addPools(names: readonly string[]): void {
    for (const pool of names) {
      for (const counter of [this.audio, this.gaps, this.truncated]) counter.add(0, { pool });
      for (const outcome of ['made', 'used', 'wasted']) this.speculations.add(0, { pool, outcome });
      for (const cause of ['died', 'broken', 'stalled']) this.failovers.add(0, { pool, cause });
      for (const outcome of ['closed', 'INTERNAL', 'NO_BACKEND']) this.ended.add(0, { pool, outcome });
    }
  }

  refused(reason: ErrorCode): void {
    this.#refusals.add(1, { reason });
  }

  #watchVoiceModel(model: SileroProcess): void {
    this.#gauge('belay_voice_lines', 'Channels that the voice model listens to', (observe) => observe(model.lines));
    this.#meter
      .createObservableCounter('belay_voice_seconds', { description: 'Audio that needed the voice model, by outcome' })
      .addCallback((result) => {
        for (const [outcome, seconds] of Object.entries(model.seconds)) result.observe(seconds, { outcome });
      });
  }

  #histogram(name: string, description: string): Histogram {
    return this.#meter.createHistogram(name, { description, advice: SECONDS_BUCKETS });
  }

  #counter(name: string, description: string): Counter {
    return this.#meter.createCounter(name, { description });
  }

  #gauge(name: string, description: string, read: (observe: Observe) => void | Promise<void>): void {
    this.#meter.createObservableGauge(name, { description }).addCallback((result) => read(result.observe.bind(result)));
  }
}
