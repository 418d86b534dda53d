import { onTestFinished } from 'vitest';
import { type JobsOptions, PoolJobs } from '../../src/backend/offline/pool-jobs.js';
import { Pools } from '../../src/backend/pools.js';
import { PoolLegs, type PoolLegsOptions } from '../../src/backend/streaming/pool-legs.js';
import type { Dial } from '../../src/backend/wire/connection.js';
import { configSchema } from '../../src/config/schema.js';
import { samplesFor } from '../../src/contract/chunk-grid.js';
import type { JobOutcome, JobPriority } from '../../src/contract/job.js';
import type { Hypothesis, Leg, LegRequest } from '../../src/contract/leg.js';
import { CALL_POLICY, FILE_POLICY } from '../../src/contract/policy.js';
import { StoreLink } from '../../src/store/link.js';
import { MemoryStore } from '../../src/store/memory-store.js';
import { Slots } from '../../src/store/slots.js';
import type { Store } from '../../src/store/store.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { until } from '../support/processes.js';

export const logger = createLogger('test', 'silent');

/** The session core's side of `PoolLegs`, worked by hand. */
export class Sitter {
  legs!: PoolLegs;
  leg: Leg | undefined;
  hypothesis: Hypothesis | undefined;
  /** It has audio that is not yet decoded. */
  busy = false;
  readonly events: string[] = [];

  readonly listener = {
    opened: (leg: Leg) => {
      this.leg = leg;
    },
    result: (hypothesis: Hypothesis) => {
      this.hypothesis = hypothesis;
    },
    failed: (cause: string) => this.events.push(cause),
    move: () => this.events.push('move'),
    releaseLeg: () => {
      if (this.busy) return false;
      this.leg?.close('spent');
      this.leg = undefined;
      this.events.push('released');
      return true;
    },
  };

  /** Closes any leg, and asks for the next. */
  ask(reason: LegRequest['reason'] = 'rotation', close: 'spent' | 'stalled' = 'spent') {
    this.leg?.close(close);
    this.leg = undefined;
    this.hypothesis = undefined;
    this.legs.open({ reason, urgent: () => false });
  }

  /** As `ask`, and waits for it. */
  open(reason?: LegRequest['reason']) {
    this.ask(reason);
    return until('a leg', () => this.leg);
  }

  /** Sends the samples, padded as a session would, and `Done`. Gives the text. */
  async transcribe(samples: Int16Array) {
    const leg = this.leg as Leg;
    const { chunk, tail, serverPadding } = leg.timing;
    const needed = samplesFor(leg.timing, Math.ceil((samples.length + tail) / chunk));
    const padded = new Int16Array(Math.max(samples.length, needed - serverPadding));
    padded.set(samples);
    leg.send(padded, false);
    leg.hurry({ cause: 'finalize', requestedAt: 0 });
    leg.finish();
    await until('the last result', () => this.hypothesis?.terminal);
    return this.hypothesis?.words.map(({ text }) => text).join(' ');
  }
}

/** Starts a job, and notes what becomes of it. */
export function runJob(runner: PoolJobs, samples: Int16Array, priority: JobPriority = 'answer', language?: string) {
  const seen = { losses: [] as string[], outcome: undefined as JobOutcome | undefined };
  const running = runner.run(
    { samples, priority, language },
    {
      lost: (cause) => seen.losses.push(cause),
      ended: (outcome) => {
        seen.outcome = outcome;
      },
    },
  );
  const ended = () => until('the job to end', () => seen.outcome);
  /** The words, or the kind of outcome that had none. */
  const text = async () => {
    const outcome = await ended();
    return outcome.kind === 'decoded' ? outcome.words.map((word) => word.text).join(' ') : outcome.kind;
  };
  return Object.assign(seen, { running, ended, text });
}

let sessions = 0;

/** A gateway's real pools, stopped when the test ends. Those that are given one store make a fleet. */
export async function startPools(configs: object, stallMs = 30_000, store: Store = new MemoryStore(), dial?: Dial) {
  const link = new StoreLink(store, logger);
  await link.start();
  const slots = new Slots(link);
  const pools = new Pools(slots, logger, dial);
  const users: { release(): unknown }[] = [];
  onTestFinished(async () => {
    pools.stop();
    for (const user of users) void user.release();
    await link.close();
  });
  await (await pools.prepare(configSchema.parse({ pools: configs, session: { stallMs } }))).apply();
  const pool = pools.choose();
  const status = (url: string) => pools.all.flatMap(({ backends }) => backends.all).find(({ id }) => id === url);

  /** The slot that admission would give, or one on this backend. Null when there is no room. */
  async function admit(kind: 'live' | 'file', tenant: string, url?: string) {
    const owner = `session-${sessions++}`;
    const candidates = pool.backends.slotRequest().candidates.filter(({ id }) => id === url);
    const slot = await slots.take(url ? { candidates, reserve: 0 } : pool.placement(kind), owner);
    const claim = slot || url ? null : await pool.shares.claimRequest(tenant);
    return claim ? slots.take(claim, owner) : slot;
  }

  /** Admits a session and asks for its first leg. Null when there is no room. */
  async function enter(url?: string, options: Partial<PoolLegsOptions> = {}) {
    const all = { language: undefined, live: true, tenant: 'acme', traceparent: () => undefined, ...options };
    const slot = await admit(all.live ? 'live' : 'file', all.tenant, url);
    if (!slot) return null as never;
    const sitter = new Sitter();
    sitter.busy = !all.live;
    sitter.legs = new PoolLegs(pool, slot, sitter.listener, {
      ...all,
      owner: slot.owner,
      policy: all.live ? CALL_POLICY : FILE_POLICY,
    });
    users.push(sitter.legs);
    sitter.ask('start');
    return sitter;
  }

  return {
    pools,
    pool,
    slots,
    status,
    becomes: (url: string, health: string) => until(`a backend to be ${health}`, () => status(url)?.health === health),
    enter,
    /** As `enter`, and waits for the leg. */
    async sit(url?: string, options: Partial<PoolLegsOptions> = {}) {
      const sitter = await enter(url, options);
      if (sitter) await until('a leg', () => sitter.leg);
      return sitter;
    },
    /** Admits a session to an offline pool. Null when there is no room. */
    async jobs(use: JobsOptions['use'], url?: string, options: Partial<JobsOptions> = {}) {
      const { tenant = 'acme' } = options;
      const slot =
        use === 'secondPass' || use === 'fallback'
          ? undefined
          : await admit(use === 'file' ? 'file' : 'live', tenant, url);
      if (slot === null) return null as never;
      const owner = slot?.owner ?? `session-${sessions++}`;
      const runner = new PoolJobs(pool, {
        use,
        slot,
        owner,
        tenant,
        sampleRate: 16_000,
        traceparent: () => undefined,
        ...options,
      });
      users.push(runner);
      return runner;
    },
  };
}

export const startPool = (config: object, stallMs?: number, store?: Store) =>
  startPools({ test: config }, stallMs, store);
