import type { Job, JobPriority, RunningJob } from '../../contract/job.js';
import type { CutRequest } from '../../contract/leg.js';
import type { Backend } from '../servers/backend.js';
import type { JobSocket } from './job-socket.js';

/** A job that is under way, with all that can change about it. */
export class JobRun implements RunningJob {
  readonly job: Job;
  priority: JobPriority;
  /** It is not sent after this. An interim is decoded with less care, and its words would pass for an answer's. */
  gaveWay = false;
  /** What it was last hurried for. */
  request: CutRequest | undefined;
  /** The backend that it last failed on. */
  avoid: Backend | undefined;
  /** The one that it has borrowed for its present attempt. */
  socket: JobSocket | undefined;
  readonly #cancelling = new AbortController();
  readonly signal: AbortSignal = this.#cancelling.signal;

  constructor(job: Job) {
    this.job = job;
    this.priority = job.priority;
  }

  hurry(request: CutRequest): void {
    this.request = request;
    if (this.priority === 'answer') return;
    this.priority = 'answer';
    this.gaveWay = false;
    // If it is still in the server's queue, it is sent again with its new priority.
    this.socket?.withdraw();
  }

  giveWay(): void {
    if (this.priority === 'interim') return;
    this.priority = 'interim';
    this.gaveWay = true;
    this.socket?.withdraw();
  }

  cancel(): void {
    if (this.signal.aborted) return;
    this.#cancelling.abort();
    this.socket?.drop();
  }
}
