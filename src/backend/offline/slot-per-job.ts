import type { Pool } from '../pool.js';
import type { Backend } from '../servers/backend.js';
import type { BackendSlot } from '../servers/backend-set.js';
import type { SlotSession } from '../sharing/demand.js';
import { PoolSlot } from '../sharing/pool-slot.js';
import type { JobRun } from './job-run.js';
import { JobSocket } from './job-socket.js';

/** Takes a slot for each job, and holds none between them: for a file, a second pass or a fallback. */
export class SlotPerJob {
  backend: Backend | undefined;
  readonly #pool: Pool;
  readonly #session: SlotSession;
  readonly #held = new Set<JobSocket>();

  constructor(pool: Pool, session: SlotSession) {
    this.#pool = pool;
    this.#session = session;
  }

  /** Gives a socket that is ready. Null when the job is cancelled, or is an interim that would have to wait. */
  async borrow(job: JobRun): Promise<JobSocket | null> {
    for (let place = await this.#place(job); place; place = await this.#place(job)) {
      const socket = this.#hold(place, job);
      if (!job.signal.aborted && (await socket.connect())) return socket;
      void this.finished(socket);
      if (job.signal.aborted || job.priority === 'interim') break;
      if (socket.backend.health === 'full') await this.#pool.backends.changed();
    }
    return null;
  }

  async finished(socket: JobSocket): Promise<void> {
    socket.close();
    await socket.slot.release();
    this.#held.delete(socket);
  }

  async release(): Promise<void> {
    await Promise.all([...this.#held].map((socket) => this.finished(socket)));
  }

  async #place(job: JobRun): Promise<BackendSlot | null> {
    const { backends, shares } = this.#pool;
    if (job.priority === 'file') return shares.files.take(this.#session, job.signal, job.avoid);
    if (job.priority === 'interim') {
      const slot = await backends.services.slots.take(backends.slotRequest(), this.#session.owner);
      // An interim does not wait, unless it has been hurried meanwhile.
      if (slot || job.priority === 'interim') return slot && backends.withBackend(slot);
    }
    return shares.forCall(this.#session, job.signal, job.avoid);
  }

  #hold(place: BackendSlot, job: JobRun): JobSocket {
    const file = job.priority === 'file';
    const slot = new PoolSlot(this.#pool, place, {
      ...this.#session,
      file,
      spare: () => file,
      // A piece can take seconds, which a call cannot wait, so it is dropped and done again.
      giveBack: (callWaits) => {
        if (callWaits) void this.finished(socket);
        return callWaits;
      },
      // It leaves when its job ends.
      leave: () => {},
      sweep: () => socket.sweep(),
    });
    const socket: JobSocket = new JobSocket(slot, 'oneJob');
    this.backend = place.backend;
    this.#held.add(socket);
    return socket;
  }
}
