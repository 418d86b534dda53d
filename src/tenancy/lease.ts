import type { BelayError } from '../protocol/errors.js';
import type { SlotOrTicket } from '../store/slots.js';
import type { UsageLabel } from '../store/usage.js';
import type { Checkpoints } from './checkpoints.js';
import type { Limits } from './rules.js';
import type { Principal } from './tokens.js';

/** The running session, as its lease sees it. */
interface LeaseHolder {
  /** Audio metered so far, on the session's clock: after a resume it includes what came before. */
  audioSeconds(): number;
  /** The session must end now, for this reason. It is called at most once, and `release` should follow. */
  end(error: BelayError): void;
}

interface LeaseTerms {
  readonly sessionId: string;
  readonly epoch: number;
  readonly startedAtMs: number;
  /** Where this connection starts, in the session's metered audio. */
  readonly fromMs: number;
  readonly principal: Principal;
  readonly pool: string;
  readonly label: UsageLabel;
  /** The tenant's limits, as they were at admission. */
  readonly limits: Limits;
  /** What admission gave its first channel. Any others are taken in the name of its `owner`. */
  readonly slot: SlotOrTicket;
}

type OnRelease = (bill: { audioMs: number; waived: boolean }) => Promise<void>;

/** One connection's right to run a session. */
export type Lease = LeaseTerms & LeaseState;

export class LeaseState {
  /** Asks the holder to end the session, once it has one. The first reason stands. */
  end: (reason: BelayError) => void = () => {};
  readonly #ending = new Promise<BelayError>((resolve) => {
    this.end = resolve;
  });
  readonly #terms: LeaseTerms;
  readonly #checkpoints: Checkpoints;
  readonly #onRelease: OnRelease;
  #holder: LeaseHolder | undefined;
  #released = false;
  /** The metered audio before its latest checkpoint. */
  #sealedMs: number;

  constructor(terms: LeaseTerms, checkpoints: Checkpoints, onRelease: OnRelease) {
    this.#terms = terms;
    this.#sealedMs = terms.fromMs;
    this.#checkpoints = checkpoints;
    this.#onRelease = onRelease;
  }

  get audioMs(): number {
    return Math.round((this.#holder?.audioSeconds() ?? 0) * 1000);
  }

  attach(holder: LeaseHolder): void {
    this.#holder = holder;
    void this.#ending.then((reason) => this.#released || holder.end(reason));
  }

  /** Makes the checkpoint that a final carries. `audioSeconds` is the metered audio before it. */
  seal(format: string, audioSeconds: number, payload: unknown): string {
    const { sessionId, epoch, startedAtMs, principal, pool } = this.#terms;
    this.#sealedMs = Math.round(audioSeconds * 1000);
    return this.#checkpoints.seal(
      { tenant: principal.tenant, pool, format },
      { sessionId, epoch, startedAtMs, audioMs: this.#sealedMs, payload },
    );
  }

  /**
   * Meters the audio for the last time, and returns the lease and its slots. A second call does nothing. Resolves when
   * the store has the usage, or has turned out to be down.
   *
   * `waive` is for a file that is refused, and takes back all that it was metered for. `rewind` is for a client that has
   * to resume because this gateway drained or froze. It will send again what came after its last checkpoint, so that
   * audio is not billed here, and does not use up its free replay.
   */
  async release({ waive = false, rewind = false } = {}): Promise<void> {
    if (this.#released) return;
    this.#released = true;
    await this.#onRelease({ audioMs: rewind ? this.#sealedMs : this.audioMs, waived: waive });
  }
}
