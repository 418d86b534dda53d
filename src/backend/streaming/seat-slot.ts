import type { Slot } from '../../store/slots.js';
import type { PoolContext } from '../pool-context.js';
import type { Backend, SlotHolder } from '../servers/backend.js';
import type { BackendSlot } from '../servers/backend-set.js';
import type { Lender } from '../sharing/fair-shares.js';
import { isTally } from '../sharing/tallies.js';

/** The seat, as its slot sees it. */
export interface SlotUser extends Pick<Lender, 'tenant' | 'file' | 'giveBack'>, Pick<SlotHolder, 'leave' | 'sweep'> {
  spare(): boolean;
}

/** The slot that a seat has, if any, and the next one when it is about to move. */
export class SeatSlot implements SlotHolder {
  readonly #pool: PoolContext;
  readonly #user: SlotUser;
  readonly #owner: string | null;
  /** What admission gave in place of a backend's slot. */
  #admitted: Slot | undefined;
  #held: (BackendSlot & { readonly lender: Lender; readonly sinceMs: number }) | undefined;
  #lastBackend: Backend | undefined;
  /** A call holds its next slot before it leaves this one. A file goes back to the queue. */
  #next: BackendSlot | 'queue' | undefined;
  /** Held while a call has to leave its backend, and the others are full. */
  #claim: Slot | undefined;
  #avoid: Backend | undefined;
  #seeking: Promise<void> | undefined;
  #vacated: Promise<void> | undefined;
  #released = false;

  constructor(pool: PoolContext, admitted: Slot, user: SlotUser) {
    this.#pool = pool;
    this.#user = user;
    this.#owner = admitted.owner;
    if (isTally(admitted.backend)) this.#admitted = admitted;
    else this.#enter(pool.backends.withBackend(admitted));
  }

  get backend(): Backend | undefined {
    return this.#held?.backend;
  }

  get lastBackend(): Backend | undefined {
    return this.#lastBackend;
  }

  get heldForMs(): number {
    return this.#held ? performance.now() - this.#held.sinceMs : 0;
  }

  /** The next leg is to be opened in another slot. */
  get moving(): boolean {
    return this.#next !== undefined;
  }

  /** Resolves when the slot has no connection and no handshake in it. Undefined while that is so. */
  get vacated(): Promise<void> | undefined {
    return this.#vacated;
  }

  get disconnected(): boolean {
    return this.#vacated === undefined;
  }

  leave(): void {
    this.#user.leave();
  }

  sweep(): void {
    this.#user.sweep();
  }

  /** There is a handshake or a connection in the slot until `gone` resolves. */
  occupy(gone: Promise<unknown>): void {
    const vacated: Promise<void> = gone.then(() => {
      if (this.#vacated === vacated) this.#vacated = undefined;
    });
    this.#vacated = vacated;
  }

  /** Looks for another backend. Tells whether it is now `moving`. */
  async seek(): Promise<boolean> {
    const { backend } = this;
    if (this.moving || !backend) return this.moving;
    const candidates = this.#pool.backends.candidates(backend);
    if (this.#user.file) {
      if (candidates.length > 0) [this.#next, this.#avoid] = ['queue', backend];
      return this.moving;
    }
    this.#seeking ??= this.#pool.backends.take(candidates, this.#owner).then((next) => {
      this.#seeking = undefined;
      if (this.backend !== backend) return next?.slot.release();
      this.#next = next ?? undefined;
      if (next || candidates.length === 0 || backend.health === 'healthy') this.dropClaim();
      else this.#claim ??= this.#pool.shares.claim();
    });
    await this.#seeking;
    return this.moving;
  }

  /** It has stopped looking for another backend. */
  dropClaim(): void {
    this.#claim?.release();
    this.#claim = undefined;
  }

  /** A file's next leg waits for a slot behind the others. */
  endTurn(): void {
    this.#next = 'queue';
  }

  /** Leaves any slot that it has for the next one, and waits for that if it must. */
  async move(): Promise<void> {
    const next = this.#next === 'queue' ? undefined : this.#next;
    this.#next = undefined;
    void this.#vacate();
    const place = next ?? (await this.#wait());
    if (this.#released) place?.slot.release();
    else if (place) this.#enter(place);
  }

  /** Gives up every slot that it has. `move` takes one again. */
  vacate(): Promise<void> {
    if (this.#next !== 'queue') this.#next?.slot.release();
    this.#next = undefined;
    return this.#vacate();
  }

  release(): Promise<void> {
    this.#released = true;
    this.#admitted?.release();
    return this.vacate();
  }

  #wait(): Promise<BackendSlot | null> {
    const { shares } = this.#pool;
    const waiting = {
      owner: this.#owner,
      tenant: this.#user.tenant,
      avoid: this.#avoid,
      wanted: () => !this.#released,
    };
    const admitted = this.#admitted;
    this.#avoid = undefined;
    this.#admitted = undefined;
    if (!this.#user.file) return shares.forCall(waiting, admitted);
    admitted?.release();
    return shares.files.take(waiting);
  }

  #enter(place: BackendSlot): void {
    const user = this.#user;
    const held = (): boolean => this.#held?.lender === lender;
    const lender: Lender = {
      tenant: user.tenant,
      file: user.file,
      get spare(): boolean {
        return held() && user.spare();
      },
      giveBack: (callWaits) => user.giveBack(callWaits),
    };
    this.#held = { ...place, lender, sinceMs: performance.now() };
    this.#lastBackend = place.backend;
    place.backend.holders.add(this);
    this.#pool.shares.add(lender);
  }

  /** The slot goes back only when its connection has gone, or the backend could see one too many (G5). */
  async #vacate(): Promise<void> {
    const [held, vacated] = [this.#held, this.#vacated];
    if (!held) return;
    this.dropClaim();
    this.#held = undefined;
    this.#vacated = undefined;
    held.backend.holders.delete(this);
    await vacated;
    held.slot.release();
    this.#pool.shares.remove(held.lender);
    this.#pool.backends.wake();
  }
}
