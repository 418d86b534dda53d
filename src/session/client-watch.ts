import type { WallMs } from '../contract/clocks.js';

const PAUSE_MS = 1000;
/** Allowed for a first long frame, before the client's cadence is known. */
const FIRST_CADENCE_MS = 250;

/**
 * Tells a client that has stopped sending from one whose network has stalled. After a quiet second it is pinged, and
 * only an answer with no audio ahead of it proves a pause: a stall in mid-word would deliver its audio first.
 */
export class ClientWatch {
  readonly #idleTimeoutMs: number;
  readonly #pauseMs: number;
  #aliveAt: WallMs;
  #quietSince: WallMs;
  #frameAt: WallMs | null = null;
  #frameMs = 0;
  #frameGapMs = FIRST_CADENCE_MS;
  #pinged = false;
  #pongsOwed = 0;

  constructor(idleTimeoutMs: number, endpointingMs: number | null, now: WallMs) {
    this.#idleTimeoutMs = idleTimeoutMs;
    this.#pauseMs = endpointingMs === null ? Number.POSITIVE_INFINITY : Math.max(PAUSE_MS, endpointingMs);
    this.#aliveAt = now;
    this.#quietSince = now;
  }

  get idleAt(): WallMs {
    return this.#aliveAt + this.#idleTimeoutMs;
  }

  get pingAt(): WallMs {
    // A recorder that sends one long frame a second is not pausing between them.
    const cadenceMs = this.#frameMs > PAUSE_MS / 2 ? Math.min(this.#frameMs, this.#frameGapMs) : 0;
    return this.#pinged ? Number.POSITIVE_INFINITY : this.#quietSince + this.#pauseMs + cadenceMs;
  }

  audio(durationMs: number, now: WallMs): void {
    if (now !== this.#frameAt) {
      if (this.#frameAt !== null) this.#frameGapMs = now - this.#frameAt;
      this.#frameAt = now;
      this.#frameMs = 0;
    }
    this.#frameMs += durationMs;
    this.excuse(now);
  }

  /** Starts both waits again. A client that is waiting for us is neither idle nor pausing. */
  excuse(now: WallMs): void {
    this.#aliveAt = now;
    this.#quietSince = now;
    this.#pinged = false;
  }

  ping(): void {
    this.#pinged = true;
    this.#pongsOwed += 1;
  }

  /** Whether this proves a pause. */
  pong(): boolean {
    this.#pongsOwed = Math.max(0, this.#pongsOwed - 1);
    return this.#pinged && this.#pongsOwed === 0;
  }

  /** Whether this proves a pause. */
  message(now: WallMs): boolean {
    this.#aliveAt = now;
    return this.#pinged;
  }
}
