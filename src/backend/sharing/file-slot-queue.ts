import { BelayError } from '../../protocol/errors.js';
import { FairQueue } from '../../queue/fair-queue.js';
import { sleep } from '../../store/deadline.js';
import type { Held, Slots } from '../../store/slots.js';
import type { Backend } from '../servers/backend.js';
import type { BackendSet, BackendSlot } from '../servers/backend-set.js';
import { type Counter, filesOn, type SlotSession } from './demand.js';

/** A backend that batches, or has several threads, gains from more. */
const FILES_PART = 0.25;
/** Before it takes a slot that it has just freed, a gateway gives those that are also waiting this long to ask. */
const LET_OTHERS_ASK_MS = 100;
/** A file is refused when calls have left no slot for any file during this much of its wait. */
const CROWDED_OUT_MS = 120_000;
const RETRY_AFTER_SECONDS = 30;

/** The files that wait for a slot on this gateway. Tenants are served in rotation, and so are each tenant's files. */
export class FileSlotQueue {
  readonly #backends: BackendSet;
  readonly #slots: Slots;
  readonly #counter: Counter;
  /** One file at a time asks the store. */
  readonly #queue: FairQueue = new FairQueue(() => this.#queue.running() === 0);
  /** Tells other gateways that files wait here. */
  #waitingHere: Held | undefined;
  /** When it last saw that calls did not fill the pool. */
  #roomAtMs = 0;

  constructor(backends: BackendSet, counter: Counter) {
    this.#backends = backends;
    this.#slots = backends.services.slots;
    this.#counter = counter;
  }

  /** Waits for a slot that calls have left, on `avoid` only if no other has room. Null once the signal has fired. */
  async take(session: SlotSession, signal: AbortSignal, avoid?: Backend): Promise<BackendSlot | null> {
    const look = (): void => {
      const leftMs = this.#roomAtMs + CROWDED_OUT_MS - performance.now();
      const cause = `calls have filled the pool for ${CROWDED_OUT_MS / 1000} s, and files wait behind calls`;
      if (leftMs > 0) timer = setTimeout(look, leftMs);
      else session.refuse?.(new BelayError('NO_CAPACITY', cause, RETRY_AFTER_SECONDS));
    };
    let timer = setTimeout(look, CROWDED_OUT_MS);
    const leave = await this.#queue.enter(session.tenant, signal).catch(() => null);
    let place: BackendSlot | null = null;
    while (leave && !signal.aborted) {
      const changed = this.#backends.changed();
      place = await this.#tryFor(session, avoid);
      if (place) break;
      this.#waitingHere ??= this.#slots.count(this.#counter('file-queues'));
      await changed;
    }
    clearTimeout(timer);
    leave?.();
    if (this.#queue.running() === 0) {
      this.#waitingHere?.release();
      this.#waitingHere = undefined;
    }
    return place;
  }

  /** Whether a file waits on any gateway. */
  async contested(): Promise<boolean> {
    const fileQueues = this.#counter('file-queues');
    return this.#queue.running() > 0 || ((await this.#slots.occupancy([fileQueues])).get(fileQueues) ?? 0) > 0;
  }

  async #tryFor({ owner }: SlotSession, avoid: Backend | undefined): Promise<BackendSlot | null> {
    const [claims, fileQueues] = [this.#counter('claims'), this.#counter('file-queues')];
    const request = this.#backends.slotRequest();
    if (request.candidates.length === 0) {
      // An outage has a time limit of its own.
      this.#roomAtMs = performance.now();
      return null;
    }
    const files = request.candidates.map(({ id }) => filesOn(id));
    const { candidates, reserve, free, count } = await this.#slots.room(request, [claims, fileQueues, ...files]);
    const full = free <= reserve + count(claims);
    if (!full || files.some((name) => count(name) > 0)) this.#roomAtMs = performance.now();
    if (full) return null;
    if (count(fileQueues) > (this.#waitingHere ? 1 : 0)) await sleep(Math.random() * 2 * LET_OTHERS_ASK_MS);

    const withRoom = candidates.filter(({ id, capacity }) => count(id) < capacity);
    const roomy = withRoom.length > 1 ? withRoom.filter(({ id }) => id !== avoid?.id) : withRoom;
    const piecesOn = (id: string): number => this.#backends.all.find((backend) => backend.id === id)?.pieces ?? 0;
    const shares = roomy.map(({ id, capacity }) => ({
      id: filesOn(id),
      capacity: Math.max(piecesOn(id), Math.ceil(capacity * FILES_PART)),
    }));
    const share = shares.length > 0 && (await this.#slots.take({ candidates: shares, reserve: 0 }));
    if (!share) return null;
    const chosen = roomy.filter(({ id }) => filesOn(id) === share.backend);
    const place = await this.#backends.take(chosen, owner);
    if (!place) {
      share.release();
      return null;
    }
    const release = (): void => {
      // In the other order, the slot would count twice as room for a call.
      share.release();
      place.release();
    };
    return { backend: place.backend, release };
  }
}
