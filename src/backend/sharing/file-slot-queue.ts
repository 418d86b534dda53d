import { FairQueue } from '../../queue/fair-queue.js';
import type { Slot, Slots } from '../../store/slots.js';
import type { BackendSet, BackendSlot } from '../servers/backend-set.js';
import { sleep } from '../sleep.js';
import type { SlotWait } from './slot-wait.js';
import type { Tallies } from './tallies.js';

/** A backend that batches, or has several threads, gains from more. */
const FILES_PART = 0.25;
/** Before it takes a slot that it has just freed, a gateway gives those that are also waiting this long to ask. */
const LET_OTHERS_ASK_MS = 100;

/** The files that wait for a slot on this gateway. Tenants take turns, and so do each tenant's files. */
export class FileSlotQueue {
  readonly #backends: BackendSet;
  readonly #slots: Slots;
  readonly #tallies: Tallies;
  /** One file at a time asks the store. */
  readonly #queue: FairQueue = new FairQueue(() => this.#queue.running() === 0);
  /** Tells other gateways that files wait here. */
  #mark: Slot | undefined;

  constructor(backends: BackendSet, slots: Slots, tallies: Tallies) {
    this.#backends = backends;
    this.#slots = slots;
    this.#tallies = tallies;
  }

  /** Waits for a slot that calls have left. Null once it is no longer wanted. */
  async take(wait: SlotWait): Promise<BackendSlot | null> {
    const leave = await this.#queue.enter(wait.tenant, wait.signal).catch(() => null);
    if (!leave) return null;
    let place: BackendSlot | null = null;
    while (!wait.signal.aborted) {
      const changed = this.#backends.changed();
      place = await this.#tryFor(wait);
      if (place) break;
      this.#mark ??= this.#slots.mark(this.#tallies.fileQueues);
      await changed;
    }
    leave();
    if (this.#queue.running() === 0) {
      this.#mark?.release();
      this.#mark = undefined;
    }
    return place;
  }

  /** Whether a file waits on any gateway. */
  async contested(): Promise<boolean> {
    const { fileQueues } = this.#tallies;
    return this.#queue.running() > 0 || ((await this.#slots.occupancy([fileQueues])).get(fileQueues) ?? 0) > 0;
  }

  async #tryFor({ owner, avoid }: SlotWait): Promise<BackendSlot | null> {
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
