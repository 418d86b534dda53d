import { chooseBackend } from './admission.js';
import { within } from './deadline.js';
import type { StoreLink } from './link.js';
import type { Candidate, HeldSlot, SlotRequest } from './store.js';

/** A failover waits this long for the store, then chooses by itself. */
const TAKE_WITHIN_MS = 400;

/** The right to hold a leg on one backend. It is renewed until it is released. */
export interface Slot extends HeldSlot {
  /** The lease that it serves, or null for a canary's. Pass it on when taking another slot for the same session. */
  readonly owner: string | null;
  /** Returns at once, and does nothing the second time. */
  release(): void;
}

/** How full some backends are. */
export interface Room {
  readonly candidates: readonly Candidate[];
  readonly reserve: number;
  /** The reserve included. */
  readonly free: number;
  /** The slots that are held on a backend, or under a tally's name. */
  count(name: string): number;
}

/** The slots that this gateway holds. No method rejects, and none needs the store to be up (G8). */
export class Slots {
  readonly #link: StoreLink;
  readonly #byOwner = new Map<string | null, Set<Slot>>();
  readonly #countByBackend = new Map<string, number>();
  #serial = 0;

  constructor(link: StoreLink) {
    this.#link = link;
    link.on('renew', () => {
      const held = [...this.#byOwner.values()].flatMap((slots) => [...slots]);
      if (held.length > 0) void link.ask((store) => store.renewSlots(held));
    });
  }

  /** A slot for a failover, a move or a canary. Null when there is no room. */
  async take(request: SlotRequest, owner: string | null = null): Promise<Slot | null> {
    const id = this.nextId();
    const asked = this.#link.intact ? this.#link.ask((store) => store.takeSlot(id, request)) : undefined;
    const timely = asked && (await within(TAKE_WITHIN_MS, asked));
    if (timely) return timely.answer === null ? null : this.adopt({ id, backend: timely.answer }, owner);

    void asked?.then((late) => late?.answer && this.#free({ id, backend: late.answer }));
    // A live session matters more than this gateway's share, so it may use a backend's whole capacity.
    const backend = chooseBackend(request, (candidate) => this.heldHere(candidate));
    return backend === null ? null : this.adopt({ id: this.nextId(), backend }, owner);
  }

  /** Counts one more under a name, whatever its count is now. `occupancy` reads it, and it lapses as a slot does. */
  mark(name: string): Slot {
    const slot = this.adopt({ id: this.nextId(), backend: name }, null);
    void this.#link.ask((store) => store.renewSlots([slot]));
    return slot;
  }

  /** Slots held by all gateways, by backend. While the store is down, this gateway's alone. */
  async occupancy(backends: readonly string[]): Promise<Map<string, number>> {
    const counts = (await this.#link.ask((store) => store.occupancy(backends)))?.answer;
    return new Map(backends.map((backend, index) => [backend, counts?.[index] ?? this.heldHere(backend)]));
  }

  /**
   * While the store is not intact, this is the room in this gateway's part of the backends. Its own counts against
   * their whole capacity would let it take the places of other gateways' calls, which reconnect at each Finalize.
   */
  async room(request: SlotRequest, tallies: readonly string[]): Promise<Room> {
    const names = [...request.candidates.map(({ id }) => id), ...tallies];
    const shared = this.#link.intact ? (await this.#link.ask((store) => store.occupancy(names)))?.answer : undefined;
    const counts = new Map(names.map((name, index) => [name, shared?.[index] ?? this.heldHere(name)]));
    const count = (name: string): number => counts.get(name) ?? 0;
    const { candidates, reserve } = shared ? request : this.ownPart(request);
    const free = candidates.reduce((sum, { id, capacity }) => sum + Math.max(0, capacity - count(id)), 0);
    return { candidates, reserve, free, count };
  }

  ownPart({ candidates, reserve, behind }: SlotRequest): SlotRequest {
    const parts = candidates.map(({ id, capacity }) => ({ id, capacity: this.#link.share(capacity) }));
    return { candidates: parts, reserve: this.#link.share(reserve), behind };
  }

  heldHere(backend: string): number {
    return this.#countByBackend.get(backend) ?? 0;
  }

  /** Oldest first. */
  ownedBy(owner: string | null): Slot[] {
    return [...(this.#byOwner.get(owner) ?? [])];
  }

  nextId(): string {
    return `${this.#link.gateway}/${++this.#serial}`;
  }

  /** Takes charge of a slot that an admission gave. */
  adopt({ id, backend }: HeldSlot, owner: string | null): Slot {
    const owned = this.#byOwner.get(owner) ?? new Set();
    const slot: Slot = {
      id,
      backend,
      owner,
      release: () => {
        if (!owned.delete(slot)) return;
        if (owned.size === 0) this.#byOwner.delete(owner);
        this.#count(backend, -1);
        this.#free(slot);
      },
    };
    this.#byOwner.set(owner, owned.add(slot));
    this.#count(backend, 1);
    return slot;
  }

  #count(backend: string, change: number): void {
    const count = this.heldHere(backend) + change;
    if (count === 0) this.#countByBackend.delete(backend);
    else this.#countByBackend.set(backend, count);
  }

  #free(slot: HeldSlot): void {
    this.#link.giveBack((store) => store.freeSlot(slot));
  }
}
