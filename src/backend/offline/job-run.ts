import type { Job, JobPriority, RunningJob } from '../../contract/job.js';
import type { CutRequest } from '../../contract/leg.js';
import type { Backend } from '../servers/backend.js';
import type { JobSocket } from './job-socket.js';

/** Where a session's jobs get a connection to run on. */
export interface SlotSource {
  /** The one that it is on, or was on last. */
  readonly backend: Backend | undefined;
  /** Gives a socket that is ready. Null when the job is cancelled, or is an interim that would have to wait. */
  borrow(job: JobRun): Promise<JobSocket | null>;
  /** Follows every `borrow` that gave a socket. */
  finished(socket: JobSocket): void;
  /** The job on this socket is no longer wanted. */
  drop(socket: JobSocket): void;
  /** Resolves once the backends have let go of its connections. */
  release(): Promise<void>;
}

/** A job that is under way, with all that can change about it. */
export class JobRun implements RunningJob {
  readonly job: Job;
  priority: JobPriority;
  /** What it was last hurried for. */
  request: CutRequest | undefined;
  /** The backend that it last failed on. */
  avoid: Backend | undefined;
  /** The one that it has borrowed for its present attempt. */
  socket: JobSocket | undefined;
  readonly #cancelling = new AbortController();
  readonly signal: AbortSignal = this.#cancelling.signal;
  readonly #source: SlotSource;

  constructor(job: Job, source: SlotSource) {
    this.job = job;
    this.priority = job.priority;
    this.#source = source;
  }

  hurry(request: CutRequest): void {
    this.request = request;
    if (this.priority === 'answer') return;
    this.priority = 'answer';
    // If it is still in the server's queue, it is sent again with its new priority.
    this.socket?.withdraw();
  }

  giveWay(): void {
    if (this.priority === 'interim') return;
    this.priority = 'interim';
    this.socket?.withdraw();
  }

  cancel(): void {
    if (this.signal.aborted) return;
    this.#cancelling.abort();
    if (this.socket) this.#source.drop(this.socket);
  }
}
