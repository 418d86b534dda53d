import { within } from '../../store/deadline.js';
import type { Slot } from '../../store/slots.js';
import type { PoolContext } from '../pool-context.js';
import type { Backend, SlotHolder } from '../servers/backend.js';
import type { BackendSlot } from '../servers/backend-set.js';
import type { Connection } from '../wire/connection.js';
import { BackendFault } from '../wire/connection.js';
import type { SlotUser } from './demand.js';

/** Longer than a connection takes to close, and shorter than an ended session waits before it gives up its lease. */
const CLOSES_WITHIN_MS = 400;

type State =
  | { readonly phase: 'vacant' }
  | { readonly phase: 'occupied'; readonly vacated: Promise<void> }
  | { readonly phase: 'released'; readonly returned: Promise<void> };

/**
 * One slot on one backend, from when it is taken until it is back in the store, for a leg or a job alike.
 *
 *     vacant <-> occupied        `connect`, and the end of that handshake or connection
 *     either  -> released        `release`
 *
 * While it is held, its backend can tell its user to leave, and the pool can ask for it back. It holds one connection
 * at a time, and goes back only when that has gone, or the backend could see one too many (G5).
 */
export class PoolSlot implements SlotHolder {
  readonly backend: Backend;
  readonly user: SlotUser;
  readonly takenAtMs = performance.now();
  readonly #pool: PoolContext;
  readonly #slot: Slot;
  #state: State = { phase: 'vacant' };

  constructor(pool: PoolContext, { slot, backend }: BackendSlot, user: SlotUser) {
    this.backend = backend;
    this.user = user;
    this.#pool = pool;
    this.#slot = slot;
    backend.holders.add(this);
    pool.shares.add(this);
  }

  get disconnected(): boolean {
    return this.#state.phase === 'vacant';
  }

  /** Resolves when the handshake or the connection that is in it has gone. Undefined if there is none. */
  get vacated(): Promise<void> | undefined {
    return this.#state.phase === 'occupied' ? this.#state.vacated : undefined;
  }

  get spare(): boolean {
    return this.#state.phase !== 'released' && this.user.spare();
  }

  /** It must be vacant. The caller closes the connection, however late that opens. Never rejects. */
  connect(headers?: Readonly<Record<string, string>>): Promise<Connection | BackendFault> {
    const handshake = this.backend.connect(headers);
    const vacated: Promise<void> = handshake.then(async (outcome) => {
      if (!(outcome instanceof BackendFault)) await outcome.closed;
      if (this.vacated === vacated) this.#state = { phase: 'vacant' };
    });
    this.#state = { phase: 'occupied', vacated };
    return handshake;
  }

  /** Resolves when the slot is back. */
  release(): Promise<void> {
    if (this.#state.phase !== 'released') this.#state = { phase: 'released', returned: this.#return(this.vacated) };
    return this.#state.returned;
  }

  async #return(vacated: Promise<void> | undefined): Promise<void> {
    const { slots, shares, backends } = this.#pool;
    this.backend.holders.delete(this);
    const gone = Promise.resolve(vacated).then(() => true);
    // A frozen backend can keep a handshake open for longer than its session lasts, so the gateway takes the slot over.
    const takenOver = (await within(CLOSES_WITHIN_MS, gone)) ? undefined : slots.count(this.backend.id);
    this.#slot.release();
    await gone;
    takenOver?.release();
    shares.remove(this);
    backends.wake();
  }
}
