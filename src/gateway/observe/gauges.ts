// The metrics that are read from a gateway's state when they are collected.
import type { Attributes } from '@opentelemetry/api';
import type { Services } from '../services.js';
import { meter } from './metrics.js';

type Observe = (value: number, labels?: Attributes) => void;

const TENANTS_NAMED = 200;
const HEALTH_STATES = ['starting', 'healthy', 'full', 'draining', 'ejected'] as const;

function gauge(name: string, description: string, read: (observe: Observe) => void | Promise<void>): void {
  meter()
    .createObservableGauge(name, { description })
    .addCallback((result) => read(result.observe.bind(result)));
}

function level(name: string, description: string, read: () => number | boolean): void {
  gauge(name, description, (observe) => observe(Number(read())));
}

/** A counter whose totals are kept elsewhere, one for each value of `label`. */
function totals(name: string, description: string, label: string, read: () => Iterable<[string, number]>): void {
  meter()
    .createObservableCounter(name, { description })
    .addCallback((result) => {
      for (const [value, total] of read()) result.observe(total, { [label]: value });
    });
}

export function addGauges(services: Services): void {
  const { pools, tenancy, streams, budget, messageBuffers, metrics, voiceModel } = services;
  gauge('belay_sessions', 'Sessions on this gateway', (observe) => {
    const counts = new Map(pools.all.map(({ name }) => [name, 0]));
    // A pool that a reload has removed may still have sessions.
    for (const { pool } of streams) counts.set(pool, (counts.get(pool) ?? 0) + 1);
    for (const [pool, count] of counts) observe(count, { pool });
  });
  gauge('belay_slots', 'Slots on backends, for all gateways together', async (observe) => {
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
  gauge('belay_backends', 'Backends, as this gateway sees them', (observe) => {
    for (const pool of pools.all) {
      for (const state of HEALTH_STATES) {
        observe(pool.backends.all.filter(({ health }) => health === state).length, { pool: pool.name, state });
      }
    }
  });
  totals(
    'belay_previous_secret_uses',
    'Tokens that only the previous secret verified',
    'tenant',
    () => tenancy.verifier.previousSecretUses,
  );
  level('belay_store_up', '1 while the store answers', () => tenancy.link.reachable);
  level('belay_rules_known', '1 once the rules are read', () => tenancy.link.informed);
  gauge('belay_missing_plan', '1 for a tenant that is refused because the config lacks its plan', (observe) => {
    for (const { tenant, plan } of tenancy.rules.missingPlans().slice(0, TENANTS_NAMED)) observe(1, { tenant, plan });
  });
  level('belay_draining', '1 after SIGTERM', () => services.draining);
  level('belay_last_reload_ok', '0 after a reload that was refused', () => metrics.lastReloadOk);
  gauge('belay_buffered_bytes', 'Bytes that count against the budgets, and unfinished messages', (observe) =>
    observe(budget.bytes + messageBuffers.unfinishedBytes),
  );
  level('belay_resident_memory_bytes', 'Resident memory', () => process.memoryUsage.rss());
  if (!voiceModel) return;
  level('belay_voice_lines', 'Channels that the voice model listens to', () => voiceModel.lines);
  totals('belay_voice_seconds', 'Audio that needed the voice model, by outcome', 'outcome', () =>
    Object.entries(voiceModel.seconds),
  );
}
