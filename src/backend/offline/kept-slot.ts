import type { Slot } from '../../store/slots.js';
import type { PoolContext } from '../pool-context.js';
import type { Backend } from '../servers/backend.js';
import type { BackendSlot } from '../servers/backend-set.js';
import type { Lender } from '../sharing/fair-shares.js';
import type { SlotWait } from '../sharing/slot-wait.js';
import { isTally } from '../sharing/tallies.js';
import { sleep } from '../sleep.js';
import { JobSlot } from './job-slot.js';
import type { SlotSource, WaitingJob } from './slot-source.js';

const URGENCY = ['answer', 'ahead', 'file', 'interim'];
const REDIAL_AFTER_MS = 100;

export interface CallSession extends Pick<SlotWait, 'owner' | 'tenant'> {
  idle?(): boolean;
}

interface Waiter {
  readonly job: WaitingJob;
  resolve(slot: JobSlot | null): void;
}

/** A call's one slot, kept with its connection open, so that an answer waits for no store and no handshake. */
export class KeptSlot implements SlotSource, Lender {
  readonly file = false;
  backend: Backend | undefined;
  readonly #pool: PoolContext;
  readonly #session: CallSession;
  #slot: JobSlot | undefined;
  /** The job that has the slot. */
  #running: WaitingJob | undefined;
  #waiting: Waiter[] = [];
  /** It is taking a slot, or connecting in one. */
  #moving = false;
  #released = false;

  constructor(pool: PoolContext, session: CallSession, admitted: Slot | undefined) {
    this.#pool = pool;
    this.#session = session;
    void this.#move(admitted);
  }

  get tenant(): string {
    return this.#session.tenant;
  }

  get spare(): boolean {
    return !this.#moving && !this.#running && this.#waiting.length === 0 && this.#session.idle?.() === true;
  }

  borrow(job: WaitingJob): Promise<JobSlot | null> {
    if (job.priority === 'interim' && (this.#running || !this.#slot?.ready)) {
      this.#advance();
      return Promise.resolve(null);
    }
    if (this.#running?.priority === 'interim') this.#slot?.withdraw();
    return new Promise((resolve) => {
      this.#waiting.push({ job, resolve });
      this.#advance();
    });
  }

  finished(): void {
    this.#running = undefined;
    this.#advance();
  }

  drop(slot: JobSlot): void {
    slot.withdraw();
  }

  /** The call has sent no audio for a while, and another needs the slot. Its next job takes one again. */
  giveBack(): boolean {
    void this.#vacate();
    return true;
  }

  release(): Promise<void> {
    this.#released = true;
    this.#advance();
    return this.#vacate();
  }

  #advance(): void {
    for (const { job, resolve } of this.#waiting) if (job.cancelled) resolve(null);
    this.#waiting = this.#waiting.filter(({ job }) => !job.cancelled);
    if (this.#released || this.#running || this.#moving) return;

    this.#waiting.sort((a, b) => URGENCY.indexOf(a.job.priority) - URGENCY.indexOf(b.job.priority));
    const slot = this.#slot;
    const avoid = this.#waiting[0]?.job.avoid;
    if (!slot?.ready) void this.#move(undefined, slot?.backend);
    else if (this.#shouldLeave(slot.backend, avoid)) void this.#trade(slot);
    else this.#start(slot);
  }

  #shouldLeave(backend: Backend, avoid: Backend | undefined): boolean {
    const unwanted = backend === avoid || backend.health === 'draining' || backend.health === 'ejected';
    return unwanted && this.#pool.backends.candidates(backend).length > 0;
  }

  #start(slot: JobSlot): void {
    const next = this.#waiting.shift();
    this.#running = next?.job;
    next?.resolve(slot);
  }

  /** The old connection still works, so it is given up only for a slot elsewhere. */
  async #trade(old: JobSlot): Promise<void> {
    const { backends } = this.#pool;
    this.#moving = true;
    const place = await backends.take(backends.candidates(old.backend), this.#session.owner);
    if (place) await this.#enter(place);
    this.#moving = false;
    if (place || !old.ready) this.#advance();
    else if (this.#waiting.length > 0) this.#start(old);
    else void backends.changed().then(() => this.#slot === old && this.#advance());
  }

  async #move(admitted: Slot | undefined, avoid?: Backend): Promise<void> {
    const { backends, shares } = this.#pool;
    const { owner, tenant } = this.#session;
    this.#moving = true;
    void this.#vacate();
    // A lone backend that drops each connection must not be dialled at full speed.
    if (avoid && backends.candidates(avoid).length === 0) await sleep(REDIAL_AFTER_MS);
    const place =
      admitted && !isTally(admitted.backend)
        ? backends.withBackend(admitted)
        : await shares.forCall({ owner, tenant, avoid, wanted: () => !this.#released }, admitted);
    if (place) await this.#enter(place);
    this.#moving = false;
    this.#advance();
  }

  async #enter(place: BackendSlot): Promise<void> {
    void this.#vacate();
    const slot = new JobSlot(this.#pool, place);
    if (this.#released) return slot.release();
    this.#slot = slot;
    this.backend = place.backend;
    slot.onLeave = () => this.#advance();
    // It may still be counted as idle, or as asked, for the slot that it is leaving.
    this.#pool.shares.remove(this);
    this.#pool.shares.add(this);
    await slot.connect();
  }

  async #vacate(): Promise<void> {
    const slot = this.#slot;
    this.#slot = undefined;
    await slot?.release();
    if (!this.#slot) this.#pool.shares.remove(this);
  }
}
