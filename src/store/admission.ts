// The rules of admission (G5), for the store in memory and for a gateway that is cut off from Redis. Redis applies
// the same in lua/sessions.lua and lua/slots.lua, and test/store/same-answers.test.ts holds the two equal.
import { SETTINGS } from './settings.js';
import type { Admission, LiveSession, Placement, Refusal } from './store.js';

/** What a tenant has already, when it asks for a session. */
interface TenantLoad {
  readonly monthAudioMs: number;
  readonly sessions: readonly Pick<LiveSession, 'id' | 'pool' | 'slots'>[];
  /** Those in its rate window, oldest first, each with the time at which it stops counting. */
  readonly admissions: ReadonlyMap<string, number>;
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
  if (load.admissions.size < perMinute) return undefined;
  const roomAtMs = [...load.admissions.values()][load.admissions.size - perMinute];
  return { refused: 'rate', retryAfterMs: roomAtMs === undefined ? SETTINGS.rateWindowMs : roomAtMs - nowMs };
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

/** A tenant's new sessions and its resumes are counted apart. */
export const rateWindowOf = ({ epoch, tenant }: Admission): string => `${epoch === 0 ? 'starts' : 'resumes'}:${tenant}`;

/** Groups of members, each with the time at which it lapses. Redis keeps such a group as a sorted set. */
export class MemoryLeases {
  readonly #groups = new Map<string, Map<string, number>>();

  live(group: string): ReadonlyMap<string, number> {
    const nowMs = Date.now();
    for (const [member, untilMs] of this.#groups.get(group) ?? []) if (untilMs <= nowMs) this.drop(group, member);
    return this.#groups.get(group) ?? new Map();
  }

  has(group: string, member: string): boolean {
    return (this.#groups.get(group)?.get(member) ?? 0) > Date.now();
  }

  hold(group: string, member: string, forMs = SETTINGS.leaseMs): void {
    this.#groups.set(group, (this.#groups.get(group) ?? new Map()).set(member, Date.now() + forMs));
  }

  drop(group: string, member: string): void {
    const members = this.#groups.get(group);
    if (members?.delete(member) && members.size === 0) this.#groups.delete(group);
  }

  /** Forgets what has lapsed in groups that nobody reads. */
  sweep(): void {
    for (const group of this.#groups.keys()) this.live(group);
  }
}
