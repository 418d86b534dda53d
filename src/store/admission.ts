// The rules of admission (G5), for the store in memory and for a gateway that is cut off from Redis. Redis applies
// the same in lua/sessions.lua and lua/slots.lua, and test/store/same-answers.test.ts holds the two equal.
import { SETTINGS } from './settings.js';
import type { Admission, LiveSession, Placement, Refusal } from './store.js';

/** What a tenant has already, when it asks for a session. */
interface TenantLoad {
  readonly monthAudioMs: number;
  readonly sessions: readonly Pick<LiveSession, 'id' | 'pool' | 'slots'>[];
  /** When its latest admissions of this kind were made, oldest first. */
  readonly admittedAtMs: readonly number[];
}

/** The first of the tenant's limits that refuses the admission. A resume of a live session keeps that one's place. */
export function limitReached(admission: Admission, load: TenantLoad, nowMs: number): Refusal | undefined {
  const { id, pool, streams, poolSlots, perMinute, monthlyAudioMs } = admission;
  if (monthlyAudioMs !== null && load.monthAudioMs >= monthlyAudioMs) return { refused: 'quota' };
  if (!load.sessions.some((session) => session.id === id)) {
    if (load.sessions.length >= streams) return { refused: 'streams' };
    // A session that has no slot just now may take one at any time, so it counts as one.
    const inPool = load.sessions.filter((session) => session.pool === pool);
    const held = inPool.reduce((sum, { slots }) => sum + Math.max(1, slots.length), 0);
    if (poolSlots !== null && held >= poolSlots) return { refused: 'share' };
  }
  const recent = load.admittedAtMs.filter((atMs) => atMs > nowMs - SETTINGS.rateWindowMs);
  if (recent.length < perMinute) return undefined;
  const blockingSinceMs = recent[recent.length - perMinute] ?? nowMs;
  return { refused: 'rate', retryAfterMs: blockingSinceMs + SETTINGS.rateWindowMs - nowMs };
}

/**
 * A ticket's counter, or the candidate with the lowest occupied fraction. Null when only the reserve is left.
 *
 * `orphans` are the slots of gateways that have stopped polling. They are not given out before they lapse, since a frozen
 * gateway still has its connections. They do count towards the reserve, so a dead gateway's callers can come straight back.
 */
export function choosePlace(request: Placement, occupied: (name: string) => number, orphans = 0): string | null {
  if ('ticket' in request) return occupied(request.counter) < (request.limit ?? Infinity) ? request.counter : null;
  let best: string | null = null;
  let lowestFraction = 1;
  let free = 0;
  for (const { id, capacity } of request.candidates) {
    const used = occupied(id);
    free += Math.max(0, capacity - used);
    if (used / capacity < lowestFraction) {
      best = id;
      lowestFraction = used / capacity;
    }
  }
  const promised = request.behind === undefined ? 0 : occupied(request.behind);
  return free - promised > Math.max(0, request.reserve - orphans) ? best : null;
}

const rateKeyOf = ({ epoch, tenant }: Admission): string => `${epoch === 0 ? 'starts' : 'resumes'}:${tenant}`;

/** The times of the last minute's admissions, for each tenant's new sessions and for its resumes. */
export class RateWindows {
  readonly #times = new Map<string, number[]>();

  timesOf(admission: Admission): readonly number[] {
    return this.#times.get(rateKeyOf(admission)) ?? [];
  }

  record(admission: Admission, nowMs: number): void {
    const key = rateKeyOf(admission);
    const times = this.#times.get(key) ?? [];
    while ((times[0] ?? nowMs) <= nowMs - SETTINGS.rateWindowMs) times.shift();
    times.push(nowMs);
    // Setting it anew keeps the map in order of last use, so that idle keys are found at its front.
    this.#times.delete(key);
    this.#times.set(key, times);
    for (const [idleKey, idle] of this.#times) {
      if ((idle.at(-1) ?? 0) > nowMs - SETTINGS.rateWindowMs) break;
      this.#times.delete(idleKey);
    }
  }
}
