import type { Held, SlotOrTicket, Ticket } from '../../store/slots.js';
import type { Pool } from '../pool.js';
import type { Backend } from '../servers/backend.js';
import type { BackendSlot } from '../servers/backend-set.js';
import type { SlotUser } from './demand.js';
import { PoolSlot } from './pool-slot.js';

/** A call holds its next slot before it leaves this one. A file goes back to the queue. */
type Next = { readonly place?: BackendSlot; readonly avoid?: Backend | undefined };

/**
 * The slot that a session keeps between its legs or jobs, and its way from one backend to another: `seek` or `requeue`
 * decides where it goes next, and `move` takes it there.
 */
export class SessionSlot {
  held: PoolSlot | undefined;
  lastBackend: Backend | undefined;
  readonly #pool: Pool;
  readonly #user: SlotUser;
  readonly #releasing = new AbortController();
  /** What admission gave in place of a backend's slot, until the first `move`. */
  #ticket: Ticket | undefined;
  #next: Next | undefined;
  /** Held while a call has to leave its backend, and the others are full. */
  #claim: Held | undefined;
  #seeking: Promise<void> | undefined;

  constructor(pool: Pool, admitted: SlotOrTicket, user: SlotUser) {
    this.#pool = pool;
    this.#user = user;
    if (admitted.ticket) this.#ticket = admitted;
    else this.#hold(pool.backends.withBackend(admitted));
    if (!user.file) void pool.shares.countUnheard(user, this.#releasing.signal);
  }

  /** The next connection is to be opened in another slot. */
  get moving(): boolean {
    return this.#next !== undefined;
  }

  /** Looks for another backend. Tells whether it is now `moving`. */
  async seek(): Promise<boolean> {
    const slot = this.held;
    if (this.moving || !slot) return this.moving;
    const { backend } = slot;
    const candidates = this.#pool.backends.candidates(backend);
    if (this.#user.file) {
      if (candidates.length > 0) this.requeue(backend);
      return this.moving;
    }
    this.#seeking ??= this.#pool.backends.take(candidates, this.#user.owner).then((place) => {
      this.#seeking = undefined;
      if (this.held !== slot) return place?.release();
      if (place) this.#next = { place };
      if (place || candidates.length === 0 || backend.health === 'healthy') this.dropClaim();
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
  requeue(avoid?: Backend): void {
    if (this.held) this.#next ??= { avoid };
  }

  /** Leaves any slot that it has for the next one, and waits for that if it must: not on `avoid`, if another has room. */
  async move(avoid?: Backend): Promise<void> {
    const { signal } = this.#releasing;
    if (signal.aborted) return;
    const [next, ticket] = [this.#next, this.#ticket];
    void this.#leave();
    const { shares } = this.#pool;
    const user = this.#user;
    const unwanted = next?.avoid ?? avoid;
    if (user.file) ticket?.release();
    let place: BackendSlot | null | undefined = next?.place;
    place ??= await (user.file
      ? shares.files.take(user, signal, unwanted)
      : shares.forCall(user, signal, unwanted, ticket));
    if (signal.aborted) place?.release();
    else if (place) this.#hold(place);
  }

  /** Gives up the slots that it has. `move` takes one again. */
  async vacate(): Promise<void> {
    if (!this.held) return;
    this.#next?.place?.release();
    await this.#leave();
  }

  /** Resolves once the backend has let go of the connection. */
  release(): Promise<void> {
    this.#releasing.abort();
    this.#ticket?.release();
    return this.vacate();
  }

  #hold(place: BackendSlot): void {
    this.lastBackend = place.backend;
    this.held = new PoolSlot(this.#pool, place, this.#user);
  }

  async #leave(): Promise<void> {
    const { held } = this;
    this.held = this.#next = this.#ticket = undefined;
    this.dropClaim();
    await held?.release();
  }
}
