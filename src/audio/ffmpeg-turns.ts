import { FairQueue } from '../queue/fair-queue.js';

const MAX_RUNNING = 12;
/** The rest are kept for owners that have none running. */
const MAX_SHARED = 8;

const processes: FairQueue = new FairQueue(
  (owner) => processes.running() < (processes.running(owner) > 0 ? MAX_SHARED : MAX_RUNNING),
);

/** Waits for the right to run a process, and returns the function that gives it back. */
export const takeTurn = (owner: string | undefined, signal: AbortSignal | undefined): Promise<() => void> =>
  processes.enter(owner ?? '', signal);
