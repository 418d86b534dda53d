import { sleep } from '../../store/deadline.js';
import type { SlotOrTicket } from '../../store/slots.js';
import type { Pool } from '../pool.js';
import type { Backend } from '../servers/backend.js';
import type { SlotSession } from '../sharing/demand.js';
import { SessionSlot } from '../sharing/session-slot.js';
import type { JobRun } from './job-run.js';
import { JobSocket } from './job-socket.js';

const URGENCY = ['answer', 'ahead', 'file', 'interim'];
const REDIAL_AFTER_MS = 100;

interface Waiter {
  readonly job: JobRun;
  resolve(socket: JobSocket | null): void;
}

/** A call's one slot, kept with its connection open, so that an answer waits for no store and no handshake. */
export class KeptSlot {
  readonly #pool: Pool;
  readonly #slot: SessionSlot;
  #socket: JobSocket | undefined;
  /** The job that has the socket. */
  #running: JobRun | undefined;
  #waiting: Waiter[] = [];
  /** It is taking a slot, or connecting in one. */
  #moving = false;
  #released = false;

  constructor(pool: Pool, session: SlotSession, admitted: SlotOrTicket) {
    this.#pool = pool;
    this.#slot = new SessionSlot(pool, admitted, {
      ...session,
      file: false,
      spare: () => !this.#moving && !this.#running && this.#waiting.length === 0 && session.idle?.() === true,
      // Its next job takes a slot again.
      giveBack: () => {
        this.#vacate();
        return true;
      },
      leave: () => this.#advance(),
      sweep: () => this.#socket?.sweep(),
    });
    void this.#connect();
  }

  get backend(): Backend | undefined {
    return this.#slot.lastBackend;
  }

  /** Gives a socket that is ready. Null when the job is cancelled, or is an interim that would have to wait. */
  borrow(job: JobRun): Promise<JobSocket | null> {
    if (job.priority === 'interim' && (this.#running || !this.#socket?.ready)) {
      this.#advance();
      return Promise.resolve(null);
    }
    if (this.#running?.priority === 'interim') this.#socket?.withdraw();
    return new Promise((resolve) => {
      this.#waiting.push({ job, resolve });
      this.#advance();
    });
  }

  finished(): void {
    this.#running = undefined;
    this.#advance();
  }

  release(): Promise<void> {
    this.#released = true;
    this.#advance();
    this.#socket?.close();
    return this.#slot.release();
  }

  #advance(): void {
    for (const { job, resolve } of this.#waiting) if (job.signal.aborted) resolve(null);
    this.#waiting = this.#waiting.filter(({ job }) => !job.signal.aborted);
    if (this.#released || this.#running || this.#moving) return;

    this.#waiting.sort((a, b) => URGENCY.indexOf(a.job.priority) - URGENCY.indexOf(b.job.priority));
    const socket = this.#socket;
    if (!socket?.ready) {
      this.#vacate();
      void this.#connect(socket?.backend);
    } else if (this.#shouldLeave(socket.backend)) void this.#trade(socket);
    else {
      this.#slot.dropClaim();
      this.#start(socket);
    }
  }

  #shouldLeave(backend: Backend): boolean {
    const unwanted = backend === this.#waiting[0]?.job.avoid || ['draining', 'ejected'].includes(backend.health);
    return unwanted && this.#pool.backends.candidates(backend).length > 0;
  }

  #start(socket: JobSocket): void {
    const next = this.#waiting.shift();
    this.#running = next?.job;
    next?.resolve(socket);
  }

  /** The old connection still works, so it is given up only for a slot elsewhere. */
  async #trade(old: JobSocket): Promise<void> {
    this.#moving = true;
    if (await this.#slot.seek()) {
      old.close();
      return this.#connect();
    }
    this.#moving = false;
    if (!old.ready) this.#advance();
    else if (this.#waiting.length > 0) this.#start(old);
    else void this.#pool.backends.changed().then(() => this.#socket === old && this.#advance());
  }

  /** Connects in the slot that it has or is moving to, and otherwise waits for one. */
  async #connect(lost?: Backend): Promise<void> {
    const slot = this.#slot;
    this.#moving = true;
    // A lone backend that drops each connection must not be dialled at full speed.
    if (lost && this.#pool.backends.candidates(lost).length === 0) await sleep(REDIAL_AFTER_MS);
    if (slot.moving || !slot.held) await slot.move(lost);
    this.#socket = slot.held && new JobSocket(slot.held, 'kept');
    await this.#socket?.connect();
    this.#moving = false;
    this.#advance();
  }

  #vacate(): void {
    this.#socket?.close();
    this.#socket = undefined;
    void this.#slot.vacate();
  }
}
