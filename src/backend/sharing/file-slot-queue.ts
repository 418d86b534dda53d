import type { Slot, Slots } from '../../store/slots.js';
import type { BackendSet, BackendSlot } from '../servers/backend-set.js';
import { sleep } from '../sleep.js';
import type { SlotWait } from './slot-wait.js';
import type { Tallies } from './tallies.js';

export const PIECES_PER_BACKEND = 2;
/** A backend that batches, or has several threads, gains from more. */
const FILES_PART = 0.25;
/** Before it takes a slot that it has just freed, a gateway gives those that are also waiting this long to ask. */
const LET_OTHERS_ASK_MS = 100;

interface Waiter extends SlotWait {
  resolve(place: BackendSlot | null): void;
}

/** The files that wait for a slot on this gateway. Tenants take turns, and so do each tenant's files. */
export class FileSlotQueue {
  readonly #backends: BackendSet;
  readonly #slots: Slots;
  readonly #tallies: Tallies;
  /** By tenant, in the order of their turns. */
  readonly #waiting = new Map<string, Waiter[]>();
  /** Tells other gateways that files wait here. */
  #mark: Slot | undefined;
  #serving = false;

  constructor(backends: BackendSet, slots: Slots, tallies: Tallies) {
    this.#backends = backends;
    this.#slots = slots;
    this.#tallies = tallies;
  }

  /** Waits for a slot that calls have left. Null once it is no longer wanted. */
  take(wait: SlotWait): Promise<BackendSlot | null> {
    return new Promise((resolve) => {
      const queue = this.#waiting.get(wait.tenant) ?? [];
      queue.push({ ...wait, resolve });
      this.#waiting.set(wait.tenant, queue);
      if (!this.#serving) void this.#serve();
    });
  }

  /** Whether a file waits on any gateway. */
  async contested(): Promise<boolean> {
    const { fileQueues } = this.#tallies;
    return this.#waiting.size > 0 || ((await this.#slots.occupancy([fileQueues])).get(fileQueues) ?? 0) > 0;
  }

  async #serve(): Promise<void> {
    this.#serving = true;
    for (let waiter = this.#next(); waiter; waiter = this.#next()) {
      const changed = this.#backends.changed();
      const place = await this.#tryFor(waiter);
      if (place) this.#grant(waiter, place);
      else {
        this.#mark ??= this.#slots.mark(this.#tallies.fileQueues);
        await changed;
      }
    }
    this.#mark?.release();
    this.#mark = undefined;
    this.#serving = false;
  }

  /** Drops those that have stopped waiting. */
  #next(): Waiter | undefined {
    for (const [tenant, queue] of this.#waiting) {
      for (const waiter of queue) if (!waiter.wanted()) waiter.resolve(null);
      const left = queue.filter((waiter) => waiter.wanted());
      if (left.length > 0) this.#waiting.set(tenant, left);
      else this.#waiting.delete(tenant);
    }
    return this.#waiting.values().next().value?.[0];
  }

  #grant(waiter: Waiter, place: BackendSlot): void {
    const rest = this.#waiting.get(waiter.tenant)?.slice(1) ?? [];
    this.#waiting.delete(waiter.tenant);
    if (rest.length > 0) this.#waiting.set(waiter.tenant, rest);
    waiter.resolve(place);
  }

  async #tryFor({ owner, avoid }: Waiter): Promise<BackendSlot | null> {
    const { claims, fileQueues, filesOn } = this.#tallies;
    const request = this.#backends.slotRequest();
    if (request.candidates.length === 0) return null;
    const { candidates, reserve, free, count } = await this.#slots.room(request, [claims, fileQueues]);
    if (free <= reserve + count(claims)) return null;
    if (count(fileQueues) > (this.#mark ? 1 : 0)) await sleep(Math.random() * 2 * LET_OTHERS_ASK_MS);

    const withRoom = candidates.filter(({ id, capacity }) => count(id) < capacity);
    const roomy = withRoom.length > 1 ? withRoom.filter(({ id }) => id !== avoid?.id) : withRoom;
    const shares = roomy.map(({ id, capacity }) => ({
      id: filesOn(id),
      capacity: Math.max(this.#backends.pieces([{ id }]), Math.ceil(capacity * FILES_PART)),
    }));
    const share = shares.length > 0 && (await this.#slots.take({ candidates: shares, reserve: 0 }));
    if (!share) return null;
    const place = await this.#backends.take(
      roomy.filter(({ id }) => filesOn(id) === share.backend),
      owner,
    );
    if (!place) {
      share.release();
      return null;
    }
    const release = (): void => {
      // In the other order, the slot would count twice as room for a call.
      share.release();
      place.slot.release();
    };
    return { backend: place.backend, slot: { ...place.slot, release } };
  }
}
