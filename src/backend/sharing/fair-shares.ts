// How calls, files and idle streams share a pool's slots, across all gateways (G10).
//
// Calls come first. Files and idle streams keep their slots only until a call needs one, and are counted in the store
// meanwhile. A call that finds the pool full is admitted against that count, with a claim in place of a slot. Gateways
// that hold such slots watch the claims, and give back enough for them and for the reserve. Idle streams also make room
// for a file that waits.
//
// A PoolSlot is one slot while it is held, a SessionSlot is the slot that a session keeps as it moves between backends,
// and files wait for theirs in the FileSlotQueue.
import { sleep } from '../../store/deadline.js';
import type { Held, SlotOrTicket, Slots, Ticket } from '../../store/slots.js';
import type { TicketRequest } from '../../store/store.js';
import type { Backend } from '../servers/backend.js';
import type { BackendSet, BackendSlot } from '../servers/backend-set.js';
import { type Counter, counterOf, filesOn, type SlotSession, type UsedSlot } from './demand.js';
import { FileSlotQueue } from './file-slot-queue.js';

const CHECK_EVERY_MS = 100;
/** A claim that is turning into a slot counts as both for a moment, and a new stream is not yet counted as unheard. */
const COUNT_AGAIN_MS = 40;
/** By then a new stream has sent audio, or its slot is counted as idle. */
const UNHEARD_FOR_MS = 1500;

export class FairShares {
  readonly counter: Counter;
  readonly files: FileSlotQueue;
  readonly #backends: BackendSet;
  readonly #slots: Slots;
  /** The slots that are held on this gateway, each with what counts it as idle. */
  readonly #held = new Map<UsedSlot, Held[]>();
  /** Those that have been asked for, and have not yet come back. */
  readonly #recalled = new Set<UsedSlot>();
  #timer: NodeJS.Timeout | undefined;
  #checking = false;

  constructor(pool: string, backends: BackendSet) {
    this.#backends = backends;
    this.#slots = backends.services.slots;
    this.counter = counterOf(pool);
    this.files = new FileSlotQueue(backends, this.counter);
  }

  add(slot: UsedSlot): void {
    this.#held.set(slot, []);
    this.#timer ??= setInterval(() => this.#check(), CHECK_EVERY_MS).unref();
  }

  remove(slot: UsedSlot): void {
    for (const count of this.#held.get(slot)?.toReversed() ?? []) count.release();
    this.#held.delete(slot);
    this.#recalled.delete(slot);
    if (this.#held.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** Counts a new stream as unheard, until it sends audio or ends. */
  async countUnheard({ tenant, idle }: SlotSession, ended: AbortSignal): Promise<void> {
    if (!idle) return;
    const counts = [undefined, tenant].map((whose) => this.#slots.count(this.counter('unheard', whose)));
    const untilMs = performance.now() + UNHEARD_FOR_MS;
    do await sleep(CHECK_EVERY_MS);
    while (!ended.aborted && idle() !== false && performance.now() < untilMs);
    for (const count of counts) count.release();
  }

  /** For a call that found the pool full. Null unless files or other tenants' idle streams can make room. */
  async claimRequest(tenant: string): Promise<TicketRequest | null> {
    const limit = await this.#claimLimit(tenant, 1);
    return limit === null ? null : { ticket: 'claim', counter: this.counter('claims'), limit };
  }

  /** Whether there is room for the claims among these. An earlier claim may have used it since `claimRequest`. */
  async hasRoomFor(admitted: readonly SlotOrTicket[], tenant: string): Promise<boolean> {
    return !admitted.some(({ ticket }) => ticket === 'claim') || (await this.#claimLimit(tenant, 0)) !== null;
  }

  /** Counts a waiting call, so that files and idle streams give a slot back, until the claim is released. */
  claim(): Held {
    return this.#slots.count(this.counter('claims'));
  }

  /**
   * Waits for a call's slot, from the reserve if need be, and on `avoid` only if no other backend has room. `admitted`
   * is what its admission gave in place of a slot. Null once the signal has fired.
   */
  async forCall(
    { owner }: SlotSession,
    signal: AbortSignal,
    avoid?: Backend,
    admitted?: Ticket,
  ): Promise<BackendSlot | null> {
    let claim: Held | undefined = admitted?.ticket === 'claim' ? admitted : undefined;
    let place: BackendSlot | null = null;
    while (!signal.aborted) {
      place = await this.#backends.take(this.#backends.candidates(avoid), owner);
      if (!place && avoid) place = await this.#backends.take(this.#backends.candidates(), owner);
      if (place) break;
      claim ??= this.claim();
      void this.#check();
      await this.#backends.changed();
    }
    claim?.release();
    admitted?.release();
    return place;
  }

  /**
   * How many claims the pool can meet, or null if it cannot meet `more` besides. It waits while other tenants have new
   * streams that have sent no audio, or a burst of silent streams would shut calls out.
   */
  async #claimLimit(tenant: string, more: number): Promise<number | null> {
    const claims = this.counter('claims');
    const [idle, ownIdle] = [this.counter('idle'), this.counter('idle', tenant)];
    const [unheard, ownUnheard] = [this.counter('unheard'), this.counter('unheard', tenant)];
    const untilMs = performance.now() + UNHEARD_FOR_MS;
    for (let first = true; ; first = false) {
      this.#countIdle();
      const request = this.#backends.slotRequest();
      if (request.candidates.length === 0) return null;
      const files = request.candidates.map(({ id }) => filesOn(id));
      const counters = [...files, idle, ownIdle, unheard, ownUnheard, claims];
      const { candidates, callReserve, count } = await this.#slots.room(request, counters);
      const room = candidates.reduce((sum, { id, capacity }) => sum + capacity - count(id) + count(filesOn(id)), 0);
      const limit = room + count(idle) - count(ownIdle) - callReserve;
      if (count(claims) + more <= limit) return limit;
      if (!first && (count(unheard) <= count(ownUnheard) || performance.now() > untilMs)) return null;
      await sleep(COUNT_AGAIN_MS);
    }
  }

  /** Tells whether any slot is spare. This runs often, for every call, so it asks each only once. */
  #countIdle(): boolean {
    const countIdle = (tenant?: string): Held => this.#slots.count(this.counter('idle', tenant));
    let anySpare = false;
    for (const [{ user, spare }, counts] of this.#held) {
      anySpare ||= spare;
      // The tenant's count comes first and goes last, or for a moment its own idle stream would pass for another's.
      if (user.file || !spare) while (counts.length > 0) counts.pop()?.release();
      else if (counts.length === 0) counts.push(countIdle(user.tenant), countIdle());
    }
    return anySpare;
  }

  async #check(): Promise<void> {
    if (!this.#countIdle() || this.#checking) return;
    this.#checking = true;
    const [claims, fileQueues] = [this.counter('claims'), this.counter('file-queues')];
    const request = this.#backends.slotRequest();
    const { candidates, reserve, free, count } = await this.#slots.room(request, [claims, fileQueues]);
    this.#checking = false;
    // A slot on a backend that is down is of no use to a call.
    if (candidates.length === 0) return;
    this.#recall(count(claims) - free, reserve, count(fileQueues));
  }

  /** Idle streams go first, since they lose no work. */
  #recall(forCalls: number, reserve: number, forFiles: number): void {
    for (const slot of [...this.#held.keys()].sort((a, b) => Number(a.user.file) - Number(b.user.file))) {
      if (this.#recalled.size >= forCalls + reserve + (slot.user.file ? 0 : forFiles)) return;
      if (this.#recalled.has(slot) || !slot.spare) continue;
      const callWaits = this.#recalled.size < forCalls;
      this.#recalled.add(slot);
      if (!slot.user.giveBack(callWaits)) this.#recalled.delete(slot);
    }
  }
}
