import type { Pool } from '../pool.js';
import type { Backend } from '../servers/backend.js';
import type { BackendSlot } from '../servers/backend-set.js';
import { PoolSlot } from '../sharing/pool-slot.js';
import type { JobRun, JobsOptions, SlotSource } from './job-run.js';
import { JobSocket } from './job-socket.js';

/** Takes a slot for each job, and holds none between them: for a file, a second pass or a fallback. */
export class SlotPerJob implements SlotSource {
  backend: Backend | undefined;
  readonly #pool: Pool;
  readonly #session: JobsOptions;
  /** Each socket, with the function that releases its place in the second passes' queue, if it has one. */
  readonly #held = new Map<JobSocket, (() => void) | undefined>();

  constructor(pool: Pool, session: JobsOptions) {
    this.#pool = pool;
    this.#session = session;
  }

  async borrow(job: JobRun): Promise<JobSocket | null> {
    const { secondPasses } = this.#pool;
    const { use, tenant } = this.#session;
    // The files' queue has its own limit and its own order.
    if (use !== 'secondPass' || job.priority === 'file') return this.#connected(job);
    const leave = await secondPasses.enter(tenant, job.signal).catch(() => null);
    if (!leave) return null;
    const socket = await this.#connected(job);
    if (socket) this.#held.set(socket, leave);
    else leave();
    return socket;
  }

  finished(socket: JobSocket): void {
    this.#held.get(socket)?.();
    void this.#release(socket);
  }

  drop(socket: JobSocket): void {
    this.finished(socket);
  }

  async release(): Promise<void> {
    await Promise.all([...this.#held.keys()].map((socket) => this.#release(socket)));
  }

  async #connected(job: JobRun): Promise<JobSocket | null> {
    for (let place = await this.#place(job); place; place = await this.#place(job)) {
      const socket = this.#hold(place, job);
      if (!job.signal.aborted && (await socket.connect())) return socket;
      this.finished(socket);
      if (job.signal.aborted || job.priority === 'interim') break;
      if (socket.backend.health === 'full') await this.#pool.backends.changed();
    }
    return null;
  }

  async #place(job: JobRun): Promise<BackendSlot | null> {
    const { backends, shares } = this.#pool;
    const wait = { session: this.#session, owner: this.#session.owner, avoid: job.avoid, signal: job.signal };
    if (job.priority === 'file') return shares.files.take(wait);
    if (job.priority === 'interim') {
      const slot = await backends.services.slots.take(backends.slotRequest(), wait.owner);
      // An interim does not wait, unless it has been hurried meanwhile.
      if (slot || job.priority === 'interim') return slot && backends.withBackend(slot);
    }
    return shares.forCall(wait);
  }

  #hold(place: BackendSlot, job: JobRun): JobSocket {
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
    const socket: JobSocket = new JobSocket(slot);
    this.backend = place.backend;
    this.#held.set(socket, undefined);
    return socket;
  }

  async #release(socket: JobSocket): Promise<void> {
    socket.close();
    await socket.slot.release();
    this.#held.delete(socket);
  }
}
