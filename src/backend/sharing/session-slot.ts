import type { Held, SlotOrTicket, Ticket } from '../../store/slots.js';
import type { PoolContext } from '../pool-context.js';
import type { Backend } from '../servers/backend.js';
import type { BackendSlot } from '../servers/backend-set.js';
import type { SlotUser } from './demand.js';
import { PoolSlot } from './pool-slot.js';

/** A call holds its next slot before it leaves this one. A file goes back to the queue. */
type Next = { readonly place: BackendSlot } | { readonly place?: undefined; readonly avoid: Backend | undefined };

type State =
  /** `ticket` is what admission gave in place of a backend's slot. */
  | { readonly phase: 'none'; readonly ticket?: Ticket }
  | { readonly phase: 'held'; readonly slot: PoolSlot; readonly next?: Next }
  | { readonly phase: 'released' };

/**
 * The slot that a session keeps between its legs or jobs, and its way from one backend to another.
 *
 *     none -> held               `move`, once there is room
 *     held -> held, with a next  `seek` or `requeue`, after which `move` changes slots
 *     held -> none               `vacate`
 *     any  -> released           `release`
 */
export class SessionSlot {
  readonly #pool: PoolContext;
  readonly #user: SlotUser;
  readonly #owner: string | null;
  readonly #releasing = new AbortController();
  #state: State;
  #lastBackend: Backend | undefined;
  /** Held while a call has to leave its backend, and the others are full. */
  #claim: Held | undefined;
  #seeking: Promise<void> | undefined;

  constructor(pool: PoolContext, admitted: SlotOrTicket, user: SlotUser) {
    this.#pool = pool;
    this.#user = user;
    this.#owner = admitted.owner;
    this.#state = admitted.ticket
      ? { phase: 'none', ticket: admitted }
      : this.#holding(pool.backends.withBackend(admitted));
    if (!user.file) void pool.shares.countUnheard(user, this.#releasing.signal);
  }

  get held(): PoolSlot | undefined {
    return this.#state.phase === 'held' ? this.#state.slot : undefined;
  }

  get backend(): Backend | undefined {
    return this.held?.backend;
  }

  get lastBackend(): Backend | undefined {
    return this.#lastBackend;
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
    this.#seeking ??= this.#pool.backends.take(candidates, this.#owner).then((place) => {
      this.#seeking = undefined;
      if (this.held !== slot) return place?.slot.release();
      if (place) this.#state = { phase: 'held', slot, next: { place } };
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
    if (this.#state.phase === 'held') this.#state = { ...this.#state, next: this.#next ?? { avoid } };
  }

  /** Leaves any slot that it has for the next one, and waits for that if it must: not on `avoid`, if another has room. */
  async move(avoid?: Backend): Promise<void> {
    const [left, next] = [this.#state, this.#next];
    if (left.phase === 'released') return;
    const ticket = left.phase === 'none' ? left.ticket : undefined;
    void this.#leave({ phase: 'none' });
    const place = next?.place ?? (await this.#wait(ticket, next?.avoid ?? avoid));
    if (this.#releasing.signal.aborted) place?.slot.release();
    else if (place) this.#state = this.#holding(place);
  }

  /** Gives up the slots that it has. `move` takes one again. */
  vacate(): void {
    if (this.held) void this.#giveUp({ phase: 'none' });
  }

  /** Resolves once the backend has let go of the connection. */
  release(): Promise<void> {
    this.#releasing.abort();
    return this.#giveUp({ phase: 'released' });
  }

  get #next(): Next | undefined {
    return this.#state.phase === 'held' ? this.#state.next : undefined;
  }

  #holding(place: BackendSlot): State {
    this.#lastBackend = place.backend;
    return { phase: 'held', slot: new PoolSlot(this.#pool, place, this.#user) };
  }

  #wait(ticket: Ticket | undefined, avoid: Backend | undefined): Promise<BackendSlot | null> {
    const { shares } = this.#pool;
    const wait = { owner: this.#owner, session: this.#user, avoid, signal: this.#releasing.signal };
    if (!this.#user.file) return shares.forCall(wait, ticket);
    ticket?.release();
    return shares.files.take(wait);
  }

  #giveUp(state: State): Promise<void> {
    if (this.#state.phase === 'none') this.#state.ticket?.release();
    this.#next?.place?.slot.release();
    return this.#leave(state);
  }

  async #leave(state: State): Promise<void> {
    const { held } = this;
    this.#state = state;
    this.dropClaim();
    await held?.release();
  }
}
