import type { Slot, Slots } from '../../store/slots.js';
import type { SlotRequest } from '../../store/store.js';
import type { BackendSet, BackendSlot } from '../servers/backend-set.js';
import { sleep } from '../sleep.js';
import { FileSlotQueue } from './file-slot-queue.js';
import type { SlotWait } from './slot-wait.js';
import { type Tallies, talliesOf } from './tallies.js';

const CHECK_EVERY_MS = 100;
/** A claim that is turning into a slot counts as both for about this long. */
const HANDOVER_MS = 20;

/** What holds a slot that a call might need more: a file, or a stream that may fall idle. */
export interface Lender {
  readonly tenant: string;
  readonly file: boolean;
  /** It has its slot, and could do without it now. */
  readonly spare: boolean;
  /** Tells whether the slot is on its way back. Unless a call waits for it, it would only refill the reserve. */
  giveBack(callWaits: boolean): boolean;
}

/**
 * Puts calls before files and idle streams, on all gateways. Those keep their slots until a call needs one, and are
 * counted in the store as spare. A call that finds the pool full is admitted against that count, as a claim. Gateways
 * that hold spare slots watch the store, and give back enough for the claims and the reserve. Idle streams also
 * make room for a file that waits.
 */
export class FairShares {
  readonly files: FileSlotQueue;
  readonly #backends: BackendSet;
  readonly #slots: Slots;
  readonly #tallies: Tallies;
  /** Each with the marks that count it as idle. */
  readonly #lenders = new Map<Lender, Slot[]>();
  /** Asked for their slots, which have not yet come back. */
  readonly #asked = new Set<Lender>();
  #timer: NodeJS.Timeout | undefined;
  #checking = false;

  constructor(pool: string, backends: BackendSet, slots: Slots) {
    this.#backends = backends;
    this.#slots = slots;
    this.#tallies = talliesOf(pool);
    this.files = new FileSlotQueue(backends, slots, this.#tallies);
  }

  /** For as long as it holds a slot. */
  add(lender: Lender): void {
    this.#lenders.set(lender, []);
    this.#timer ??= setInterval(() => this.#check(), CHECK_EVERY_MS).unref();
  }

  remove(lender: Lender): void {
    for (const mark of this.#lenders.get(lender) ?? []) mark.release();
    this.#lenders.delete(lender);
    this.#asked.delete(lender);
    if (this.#lenders.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** Where a call may go that found the pool full. Null unless files or other tenants' idle streams can make room. */
  async claimRequest(tenant: string): Promise<SlotRequest | null> {
    const { capacity } = await this.#countClaims(tenant);
    return capacity > 0 ? { candidates: [{ id: this.#tallies.claims, capacity }], reserve: 0 } : null;
  }

  /** Whether there is room for the claims among these. An earlier claim may have used it since `claimRequest`. */
  async honours(admitted: readonly Slot[], tenant: string): Promise<boolean> {
    const fits = async (): Promise<boolean> => {
      const { claimed, capacity } = await this.#countClaims(tenant);
      return claimed <= capacity;
    };
    if (!admitted.some(({ backend }) => backend === this.#tallies.claims) || (await fits())) return true;
    await sleep(HANDOVER_MS);
    return fits();
  }

  /** Asks those who can spare a slot for one, until it is released. */
  claim(): Slot {
    return this.#slots.mark(this.#tallies.claims);
  }

  /** Waits for a call's slot, from the reserve if need be. `admitted` is what its admission gave in place of one. */
  async forCall({ owner, avoid, signal }: SlotWait, admitted?: Slot): Promise<BackendSlot | null> {
    const { claims } = this.#tallies;
    let claim = admitted?.backend === claims ? admitted : undefined;
    let place: BackendSlot | null = null;
    while (!signal.aborted) {
      place = await this.#backends.take(this.#backends.preferred(avoid), owner);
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

  async #countClaims(tenant: string): Promise<{ claimed: number; capacity: number }> {
    this.#markIdle();
    const request = this.#backends.slotRequest();
    const { idle, idleOf, filesOn, claims } = this.#tallies;
    const files = request.candidates.map(({ id }) => filesOn(id));
    const { candidates, reserve, count } = await this.#slots.room(request, [...files, idle, idleOf(tenant), claims]);
    const room = candidates.reduce((sum, { id, capacity }) => sum + capacity - count(id) + count(filesOn(id)), 0);
    const capacity = candidates.length > 0 ? room + count(idle) - count(idleOf(tenant)) - reserve : 0;
    return { claimed: count(claims), capacity };
  }

  #markIdle(): void {
    const { idle, idleOf } = this.#tallies;
    for (const [lender, marks] of this.#lenders) {
      const isIdle = !lender.file && lender.spare;
      if (!isIdle) for (const mark of marks.splice(0)) mark.release();
      else if (marks.length === 0) marks.push(this.#slots.mark(idle), this.#slots.mark(idleOf(lender.tenant)));
    }
  }

  async #check(): Promise<void> {
    this.#markIdle();
    if (this.#checking || ![...this.#lenders.keys()].some(({ spare }) => spare)) return;
    this.#checking = true;
    const { claims, fileQueues } = this.#tallies;
    const request = this.#backends.slotRequest();
    const { candidates, reserve, free, count } = await this.#slots.room(request, [claims, fileQueues]);
    this.#checking = false;
    // A slot on a backend that is down is of no use to a call.
    if (candidates.length === 0) return;
    this.#recall(count(claims) - free, reserve, count(fileQueues));
  }

  /** Idle streams go first, since they lose no work. */
  #recall(forCalls: number, reserve: number, forFiles: number): void {
    const lenders = [...this.#lenders.keys()].sort((a, b) => Number(a.file) - Number(b.file));
    for (const lender of lenders) {
      if (this.#asked.size >= forCalls + reserve + (lender.file ? 0 : forFiles)) return;
      if (this.#asked.has(lender) || !lender.spare) continue;
      const callWaits = this.#asked.size < forCalls;
      this.#asked.add(lender);
      if (!lender.giveBack(callWaits)) this.#asked.delete(lender);
    }
  }
}
