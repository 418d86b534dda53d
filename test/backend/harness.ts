import { onTestFinished } from 'vitest';
import { Pools } from '../../src/backend/pools.js';
import { samplesFor } from '../../src/backend/profile.js';
import type { Seat, SeatOptions } from '../../src/backend/seat.js';
import { configSchema } from '../../src/config/schema.js';
import type { Hypothesis, Leg, LegRequest } from '../../src/contract/leg.js';
import { StoreLink } from '../../src/store/link.js';
import { MemoryStore } from '../../src/store/memory-store.js';
import { Slots } from '../../src/store/slots.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { until } from '../support/processes.js';

export const logger = createLogger('test', 'silent');

/** The session core's side of a seat, worked by hand. */
class Sitter {
  seat!: Seat;
  leg: Leg | undefined;
  hypothesis: Hypothesis | undefined;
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
  };

  open(reason: LegRequest['reason'] = 'rotation', close: 'spent' | 'stalled' = 'spent') {
    this.leg?.close(close);
    this.leg = undefined;
    this.hypothesis = undefined;
    this.seat.open({ reason, urgent: () => false });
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

/** One real pool on the in-memory store, stopped when the test ends. */
export async function startPool(config: object, stallMs = 30_000) {
  const link = new StoreLink(new MemoryStore(), logger);
  await link.start();
  const slots = new Slots(link);
  const pools = new Pools(configSchema.parse({ pools: { test: config }, session: { stallMs } }), slots, logger);
  const sitters: Sitter[] = [];
  onTestFinished(async () => {
    pools.stop();
    for (const { seat } of sitters) void seat.release();
    await link.close();
  });
  await pools.start();
  const pool = pools.choose();
  const status = (url: string) => pool.status().find(({ id }) => id === url);

  return {
    pool,
    slots,
    status,
    becomes: (url: string, health: string) => until(`a backend to be ${health}`, () => status(url)?.health === health),
    /** Seats a session on this backend, or wherever admission would. Null when there is no room. */
    async sit(url?: string, options: Partial<SeatOptions> = {}) {
      const request = pool.slotRequest();
      const only = { candidates: request.candidates.filter(({ id }) => id === url), reserve: 0 };
      const slot = await slots.take(url ? only : request, `session-${sitters.length}`);
      if (!slot) return null as never;
      const sitter = new Sitter();
      const defaults = { language: undefined, live: true, traceparent: () => undefined };
      sitter.seat = pool.seat(slot, sitter.listener, { ...defaults, ...options });
      sitters.push(sitter);
      await sitter.open('start');
      return sitter;
    },
  };
}
