import { within } from '../../store/deadline.js';
import type { Pool } from '../pool.js';
import type { Backend } from '../servers/backend.js';
import type { BackendSlot } from '../servers/backend-set.js';
import { BackendFault, type Connection } from '../wire/connection.js';
import type { SlotUser, UsedSlot } from './demand.js';

/** Longer than a connection takes to close, and shorter than an ended session waits before it gives up its lease. */
const CLOSES_WITHIN_MS = 400;

/**
 * One slot on one backend, from when it is taken until it is back in the store, for a leg or a job alike.
 *
 * While it is held, its backend can tell its user to leave, and the pool can ask for it back. It holds one connection
 * at a time, and goes back only when that has gone, or the backend could see one too many (G5).
 */
export class PoolSlot implements UsedSlot {
  readonly pool: Pool;
  readonly backend: Backend;
  readonly user: SlotUser;
  readonly takenAtMs = performance.now();
  /** Resolves when the handshake or the connection that is in it has gone. Undefined if there is none. */
  vacated: Promise<void> | undefined;
  readonly #place: BackendSlot;
  #returned: Promise<void> | undefined;

  constructor(pool: Pool, place: BackendSlot, user: SlotUser) {
    this.backend = place.backend;
    this.user = user;
    this.pool = pool;
    this.#place = place;
    place.backend.holders.add(this);
    pool.shares.add(this);
  }

  get spare(): boolean {
    return !this.#returned && this.user.spare();
  }

  /** It must be vacant. The caller closes the connection, however late that opens. Never rejects. */
  connect(headers?: Readonly<Record<string, string>>): Promise<Connection | BackendFault> {
    const handshake = this.backend.connect(headers);
    const vacated: Promise<void> = handshake.then(async (outcome) => {
      if (!(outcome instanceof BackendFault)) await outcome.closed;
      if (this.vacated === vacated) this.vacated = undefined;
    });
    this.vacated = vacated;
    return handshake;
  }

  /** Resolves when the slot is back. */
  release(): Promise<void> {
    this.#returned ??= this.#return();
    return this.#returned;
  }

  async #return(): Promise<void> {
    const { shares, backends } = this.pool;
    const { slots } = backends.services;
    this.backend.holders.delete(this);
    const gone = Promise.resolve(this.vacated).then(() => true);
    // A frozen backend can keep a handshake open for longer than its session lasts, so the gateway takes the slot over.
    const takenOver = (await within(CLOSES_WITHIN_MS, gone)) ? undefined : slots.count(this.backend.id);
    this.#place.release();
    await gone;
    takenOver?.release();
    shares.remove(this);
    backends.wake();
  }
}
