import type { PoolContext } from '../pool-context.js';
import type { Backend } from '../servers/backend.js';
import type { BackendSlot } from '../servers/backend-set.js';
import { PoolSlot } from '../sharing/pool-slot.js';
import type { SlotWait } from '../sharing/slot-wait.js';
import { JobSocket } from './job-socket.js';
import type { JobUse, SlotSource, WaitingJob } from './slot-source.js';

type Session = Pick<SlotWait, 'owner' | 'tenant'> & { readonly use: JobUse };

/** Takes a slot for each job, and holds none between them: for a file, a second pass or a fallback. */
export class SlotPerJob implements SlotSource {
  backend: Backend | undefined;
  readonly #pool: PoolContext;
  readonly #session: Session;
  readonly #held = new Set<JobSocket>();
  /** For each job that counts towards its tenant's second passes, how it stops counting. */
  readonly #counted = new Map<JobSocket, () => void>();

  constructor(pool: PoolContext, session: Session) {
    this.#pool = pool;
    this.#session = session;
  }

  async borrow(job: WaitingJob): Promise<JobSocket | null> {
    const { secondPasses } = this.#pool;
    const { use, tenant } = this.#session;
    // The files' queue has its own limit and its own turns.
    if (use !== 'secondPass' || job.priority === 'file') return this.#connected(job);
    const leave = await secondPasses.enter(tenant, job.signal).catch(() => null);
    if (!leave) return null;
    const socket = await this.#connected(job);
    if (socket) this.#counted.set(socket, leave);
    else leave();
    return socket;
  }

  finished(socket: JobSocket): void {
    this.#counted.get(socket)?.();
    this.#counted.delete(socket);
    void this.#release(socket);
  }

  drop(socket: JobSocket): void {
    this.finished(socket);
  }

  async release(): Promise<void> {
    await Promise.all([...this.#held].map((socket) => this.#release(socket)));
  }

  async #connected(job: WaitingJob): Promise<JobSocket | null> {
    for (let place = await this.#place(job); place; place = await this.#place(job)) {
      const socket = this.#hold(place, job);
      if (!job.signal.aborted && (await socket.connect())) return socket;
      this.finished(socket);
      if (job.signal.aborted || job.priority === 'interim') break;
      if (socket.backend.health === 'full') await this.#pool.backends.changed();
    }
    return null;
  }

  async #place(job: WaitingJob): Promise<BackendSlot | null> {
    const { backends, shares, slots } = this.#pool;
    const { owner, tenant } = this.#session;
    const wait = { owner, tenant, avoid: job.avoid, signal: job.signal };
    if (job.priority === 'file') return shares.files.take(wait);
    if (job.priority === 'interim') {
      const slot = await slots.take(backends.slotRequest(), wait.owner);
      if (slot || job.priority === 'interim') return slot && backends.withBackend(slot);
    }
    return shares.forCall(wait);
  }

  #hold(place: BackendSlot, job: WaitingJob): JobSocket {
    const file = job.priority === 'file';
    const slot = new PoolSlot(this.#pool, place, {
      tenant: this.#session.tenant,
      file,
      spare: () => file,
      // A piece can take seconds, which a call cannot wait, so it is dropped and done again.
      giveBack: (callWaits) => {
        if (callWaits) this.finished(socket);
        return callWaits;
      },
      // It leaves when its job ends.
      leave: () => {},
      sweep: () => socket.sweep(),
    });
    const socket: JobSocket = new JobSocket(this.#pool, slot);
    this.backend = place.backend;
    this.#held.add(socket);
    return socket;
  }

  async #release(socket: JobSocket): Promise<void> {
    socket.close();
    await socket.slot.release();
    this.#held.delete(socket);
  }
}
