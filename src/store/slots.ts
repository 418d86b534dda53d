import { choosePlace } from './admission.js';
import { within } from './deadline.js';
import type { StoreLink } from './link.js';
import type { Candidate, HeldSlot, Placement, SlotRequest, TicketKind } from './store.js';

/** A failover waits this long for the store, then chooses a backend by this gateway's own counts. */
const TAKE_WITHIN_MS = 400;

/** A slot or a ticket. It is renewed until it is released. */
export interface Held {
  /** The lease that it serves, if any. Pass it on when taking another slot for the same session. */
  readonly owner: string | null;
  /** Returns at once, and does nothing the second time. */
  release(): void;
}

/** The right to one connection to a backend. */
export interface Slot extends Held {
  readonly backend: string;
  readonly ticket?: undefined;
}

/** Held in place of a slot by a session that gets its slot later. */
export interface Ticket extends Held {
  readonly backend?: undefined;
  readonly ticket: TicketKind;
}

export type SlotOrTicket = Slot | Ticket;

/** How full some backends are. */
interface Occupancy {
  readonly candidates: readonly Candidate[];
  readonly reserve: number;
  /** The part of the reserve that a new call must leave. */
  readonly callReserve: number;
  /** The reserve included. */
  readonly free: number;
  /** The slots that are held on a backend, or the tickets of a counter. */
  count(name: string): number;
}

export function totalCapacity(candidates: readonly Candidate[]): number {
  return candidates.reduce((sum, { capacity }) => sum + capacity, 0);
}

/** The slots and tickets that this gateway holds. No method rejects, and none needs the store to be up (G8). */
export class Slots {
  readonly #link: StoreLink;
  readonly #byOwner = new Map<string | null, Map<Held, HeldSlot>>();
  readonly #countByBackend = new Map<string, number>();
  #serial = 0;

  constructor(link: StoreLink) {
    this.#link = link;
    link.on('renew', () => {
      const held = [...this.#byOwner.values()].flatMap((slots) => [...slots.values()]);
      if (held.length > 0) void link.ask((store) => store.renewSlots(held));
    });
  }

  /** For a failover, a move, a canary or a further channel. Null when there is no room. */
  take(request: SlotRequest, owner?: string | null): Promise<Slot | null>;
  take(request: Placement, owner?: string | null): Promise<SlotOrTicket | null>;
  async take(request: Placement, owner: string | null = null): Promise<SlotOrTicket | null> {
    const id = this.nextId();
    const asked = this.#link.intact ? this.#link.ask((store) => store.takeSlot(id, request)) : undefined;
    const timely = asked && (await within(TAKE_WITHIN_MS, asked));
    if (timely) return timely.answer === null ? null : this.adopt(request, { id, backend: timely.answer }, owner);

    void asked?.then((late) => late?.answer && this.#free({ id, backend: late.answer }));
    // A live session matters more than this gateway's share, so it may use a backend's whole capacity.
    const backend = choosePlace(request, (name) => this.heldHere(name));
    return backend === null ? null : this.adopt(request, { id: this.nextId(), backend }, owner);
  }

  /** Adds one to a counter or a backend, whatever its count is now. `occupancy` reads it, and it lapses as a slot does. */
  count(name: string): Held {
    const stored = { id: this.nextId(), backend: name };
    void this.#link.ask((store) => store.renewSlots([stored]));
    return this.#hold(stored, null);
  }

  /** Slots held by all gateways, by backend. While the store is down, this gateway's alone. */
  async occupancy(backends: readonly string[]): Promise<Map<string, number>> {
    const counts = (await this.#link.ask((store) => store.occupancy(backends)))?.answer;
    return new Map(backends.map((backend, index) => [backend, counts?.[index] ?? this.heldHere(backend)]));
  }

  /**
   * How full these backends are. While the store's counts cannot be trusted, this covers only this gateway's share of
   * each. Otherwise it could take the slots of other gateways' calls, which reconnect at each Finalize.
   */
  async room(request: SlotRequest, counters: readonly string[]): Promise<Occupancy> {
    const names = [...request.candidates.map(({ id }) => id), ...counters];
    const shared = this.#link.intact ? (await this.#link.ask((store) => store.occupancy(names)))?.answer : undefined;
    const counts = new Map(names.map((name, index) => [name, shared?.[index] ?? this.heldHere(name)]));
    const count = (name: string): number => counts.get(name) ?? 0;
    const { candidates, reserve: callReserve } = shared ? request : this.ownPart(request);
    const reserve = shared ? request.reserve : this.#link.share(request.reserve);
    const free = candidates.reduce((sum, { id, capacity }) => sum + Math.max(0, capacity - count(id)), 0);
    return { candidates, reserve, callReserve, free, count };
  }

  /**
   * Narrows a request to this gateway's share of each backend, while the store's counts cannot be trusted. Another
   * gateway may have failed with the store and sent its callers here. So the reserve is kept only as far as the other
   * gateways' shares do not cover it. Of tickets, only a fallback's are narrowed: a claim's limit is within the share.
   */
  ownPart<Request extends Placement>(request: Request): Request {
    if ('ticket' in request) {
      const { ticket, limit } = request;
      return ticket === 'fallback' ? { ...request, limit: limit && this.#link.share(limit) } : request;
    }
    const { candidates, reserve } = request;
    const parts = candidates.map(({ id, capacity }) => ({ id, capacity: this.#link.share(capacity) }));
    const othersPart = totalCapacity(candidates) - totalCapacity(parts);
    return { ...request, candidates: parts, reserve: Math.max(0, reserve - othersPart) };
  }

  heldHere(backend: string): number {
    return this.#countByBackend.get(backend) ?? 0;
  }

  /** As the store keeps them, oldest first. */
  ownedBy(owner: string | null): HeldSlot[] {
    return [...(this.#byOwner.get(owner)?.values() ?? [])];
  }

  releaseAll(owner: string | null): void {
    for (const held of this.#byOwner.get(owner)?.keys() ?? []) held.release();
  }

  nextId(): string {
    return `${this.#link.gateway}/${++this.#serial}`;
  }

  /** Holds and renews a slot or ticket that the store has granted. */
  adopt(request: Placement, stored: HeldSlot, owner: string | null): SlotOrTicket {
    return {
      ...this.#hold(stored, owner),
      ...('ticket' in request ? { ticket: request.ticket } : { backend: stored.backend }),
    };
  }

  #hold(stored: HeldSlot, owner: string | null): Held {
    const owned = this.#byOwner.get(owner) ?? new Map();
    const held: Held = {
      owner,
      release: () => {
        if (!owned.delete(held)) return;
        if (owned.size === 0) this.#byOwner.delete(owner);
        this.#adjust(stored.backend, -1);
        this.#free(stored);
      },
    };
    this.#byOwner.set(owner, owned.set(held, stored));
    this.#adjust(stored.backend, 1);
    return held;
  }

  #adjust(backend: string, change: number): void {
    const count = this.heldHere(backend) + change;
    if (count === 0) this.#countByBackend.delete(backend);
    else this.#countByBackend.set(backend, count);
  }

  #free(slot: HeldSlot): void {
    this.#link.giveBack((store) => store.freeSlot(slot));
  }
}
