import type { JobPriority } from '../../contract/job.js';
import type { Backend } from '../servers/backend.js';
import type { JobSocket } from './job-socket.js';

/** `call`: a live session on this pool. A `secondPass` or a `fallback` serves a live session on another. */
export type JobUse = 'call' | 'file' | 'secondPass' | 'fallback';

/** A job, as the source of its slot sees it. */
export interface WaitingJob {
  readonly priority: JobPriority;
  /** The backend that it last lost. */
  readonly avoid: Backend | undefined;
  /** Fires when it is cancelled. */
  readonly signal: AbortSignal;
}

/** Where a session's jobs get a connection to run on. */
export interface SlotSource {
  /** The one that it is on, or was on last. */
  readonly backend: Backend | undefined;
  /** Gives a socket that is ready. Null when the job is cancelled, or is an interim that would have to wait. */
  borrow(job: WaitingJob): Promise<JobSocket | null>;
  /** Follows every `borrow` that gave a socket. */
  finished(socket: JobSocket): void;
  /** The job on this socket is no longer wanted. */
  drop(socket: JobSocket): void;
  /** Resolves once the backends have let go of its connections. */
  release(): Promise<void>;
}
