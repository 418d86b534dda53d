import type { BelayError } from '../protocol/errors.js';
import type { SlotOrTicket } from '../store/slots.js';
import type { SessionReport } from '../store/store.js';
import type { Limits } from './rules.js';
import type { Principal } from './tokens.js';

/** The running session, as its lease sees it. */
export interface LeaseHolder {
  /** Audio metered so far, on the session's clock: after a resume it includes what came before. */
  audioSeconds(): number;
  /** The session must end now, for this reason. It is called at most once, and `release` should follow. */
  end(error: BelayError): void;
}

/** One connection's right to run a session. `Leases` grants it. */
export interface Lease extends Pick<SessionReport, 'epoch' | 'startedAtMs' | 'pool' | 'label'> {
  readonly sessionId: string;
  readonly principal: Principal;
  /** The tenant's limits, as they were at admission. */
  readonly limits: Limits;
  /** What admission gave its first channel. Any others are taken in the name of its `owner`. */
  readonly slot: SlotOrTicket;
  attach(holder: LeaseHolder): void;
  /** Asks the holder to end the session, once it has one. The first reason stands. */
  end(reason: BelayError): void;
  /** The report that renews it. */
  report(): SessionReport;
  /** Makes the checkpoint that a final carries. `audioSeconds` is the metered audio before it. */
  seal(format: string, audioSeconds: number, payload: unknown): string;
  /**
   * Meters the audio for the last time, and returns the lease and its slots. A second call does nothing. Resolves when
   * the store has the usage, or has turned out to be down.
   *
   * `waive` is for a file that is refused, and takes back all that it was metered for. `rewind` is for a client that has
   * to resume because this gateway drained or froze. It will send again what came after its last checkpoint, so that
   * audio is not billed here, and does not use up its free replay.
   */
  release(how?: { waive?: boolean; rewind?: boolean }): Promise<void>;
}
