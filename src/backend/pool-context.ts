import type { FairQueue } from '../queue/fair-queue.js';
import type { Slots } from '../store/slots.js';
import type { BackendSet } from './servers/backend-set.js';
import type { FairShares } from './sharing/fair-shares.js';
import type { CaseEvidence } from './words/spelling.js';

/** The parts of a pool that its sessions' legs and jobs share. */
export interface PoolContext {
  readonly backends: BackendSet;
  readonly shares: FairShares;
  readonly slots: Slots;
  readonly casing: CaseEvidence;
  readonly sampleRate: number;
  /** As the config lists them. */
  readonly languages: readonly string[] | undefined;
  readonly stallMs: number;
  /** The job runners of the files that are under way. */
  readonly files: Set<object>;
  /**
   * An engine serves jobs of equal priority in order of arrival. So a tenant's jobs beyond those that keep the pool
   * busy wait here, or other tenants' second passes would wait behind them at the engine (G10).
   */
  readonly secondPasses: FairQueue;
  /** The last attempts of jobs that may be killing backends, which run one at a time. */
  readonly lastAttempts: FairQueue;
}
