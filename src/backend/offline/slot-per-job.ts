import type { PoolContext } from '../pool-context.js';
import type { Backend } from '../servers/backend.js';
import type { BackendSlot } from '../servers/backend-set.js';
import type { Lender } from '../sharing/fair-shares.js';
import type { SlotWait } from '../sharing/slot-wait.js';
import { JobSlot } from './job-slot.js';
import type { JobUse, SlotSource, WaitingJob } from './slot-source.js';

type Session = Pick<SlotWait, 'owner' | 'tenant'> & { readonly use: JobUse };

/** Takes a slot for each job, and holds none between them: for a file, a second pass or a fallback. */
export class SlotPerJob implements SlotSource {
  backend: Backend | undefined;
  readonly #pool: PoolContext;
  readonly #session: Session;
  readonly #held = new Map<JobSlot, Lender>();
  /** The slots of the jobs that count towards their tenant's limit on second passes. */
  readonly #limited = new Set<JobSlot>();

  constructor(pool: PoolContext, session: Session) {
    this.#pool = pool;
    this.#session = session;
  }

  async borrow(job: WaitingJob): Promise<JobSlot | null> {
    const { secondPasses } = this.#pool;
    const { use, tenant } = this.#session;
    // The files' queue has its own limit and its own turns.
    if (use !== 'secondPass' || job.priority === 'file') return this.#connected(job);
    await secondPasses.enter(tenant);
    const slot = await this.#connected(job);
    if (slot) this.#limited.add(slot);
    else secondPasses.leave(tenant);
    return slot;
  }

  finished(slot: JobSlot): void {
    if (this.#limited.delete(slot)) this.#pool.secondPasses.leave(this.#session.tenant);
    void this.#release(slot);
  }

  drop(slot: JobSlot): void {
    this.finished(slot);
  }

  async release(): Promise<void> {
    await Promise.all([...this.#held.keys()].map((slot) => this.#release(slot)));
  }

  async #connected(job: WaitingJob): Promise<JobSlot | null> {
    for (let place = await this.#place(job); place; place = await this.#place(job)) {
      const slot = this.#hold(place, job);
      if (!job.cancelled && (await slot.connect())) return slot;
      this.finished(slot);
      if (job.cancelled || job.priority === 'interim') break;
      if (slot.backend.health === 'full') await this.#pool.backends.changed();
    }
    return null;
  }

  async #place(job: WaitingJob): Promise<BackendSlot | null> {
    const { backends, shares, slots } = this.#pool;
    const { owner, tenant } = this.#session;
    const wait = { owner, tenant, avoid: job.avoid, wanted: () => !job.cancelled };
    if (job.priority === 'file') return shares.files.take(wait);
    if (job.priority === 'interim') {
      const slot = await slots.take(backends.slotRequest(), wait.owner);
      if (slot || job.priority === 'interim') return slot && backends.withBackend(slot);
    }
    return shares.forCall(wait);
  }

  #hold(place: BackendSlot, job: WaitingJob): JobSlot {
    const slot = new JobSlot(this.#pool, place);
    const lender: Lender = {
      tenant: this.#session.tenant,
      file: true,
      spare: true,
      // A piece can take seconds, which a call cannot wait, so it is dropped and done again.
      giveBack: (callWaits) => {
        if (callWaits) this.finished(slot);
        return callWaits;
      },
    };
    this.backend = place.backend;
    this.#held.set(slot, lender);
    if (job.priority === 'file') this.#pool.shares.add(lender);
    return slot;
  }

  async #release(slot: JobSlot): Promise<void> {
    const lender = this.#held.get(slot);
    await slot.release();
    this.#held.delete(slot);
    if (lender) this.#pool.shares.remove(lender);
  }
}
