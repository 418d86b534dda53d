import { NEVER, type WallMs } from '../contract/clocks.js';

const PAUSE_MS = 1000;
/** Allowed for a first long frame, before the client's cadence is known. */
const FIRST_CADENCE_MS = 250;

/**
 * Tells a client that has stopped sending from one whose network has stalled. After a quiet second it is pinged, and
 * only an answer with no audio ahead of it proves a pause: a stall in mid-word would deliver its audio first.
 */
export class ClientWatch {
  /** It has been pinged, and no audio has come since. */
  pinged = false;
  /** Its idle timeout counts from here. Any message moves it. */
  aliveAt: WallMs;
  #quietSince: WallMs;
  #frameAt: WallMs | null = null;
  #frameMs = 0;
  #frameGapMs = FIRST_CADENCE_MS;

  constructor(now: WallMs) {
    this.aliveAt = now;
    this.#quietSince = now;
  }

  pingAt(endpointingMs: number): WallMs {
    // A recorder that sends one long frame a second is not pausing between them.
    const cadenceMs = this.#frameMs > PAUSE_MS / 2 ? Math.min(this.#frameMs, this.#frameGapMs) : 0;
    return this.pinged ? NEVER : this.#quietSince + Math.max(PAUSE_MS, endpointingMs) + cadenceMs;
  }

  audio(durationMs: number, now: WallMs): void {
    if (now !== this.#frameAt) {
      if (this.#frameAt !== null) this.#frameGapMs = now - this.#frameAt;
      this.#frameAt = now;
      this.#frameMs = 0;
    }
    this.#frameMs += durationMs;
    this.restart(now);
  }

  /** Starts both waits again. A client that is waiting for us is neither idle nor pausing. */
  restart(now: WallMs): void {
    this.aliveAt = now;
    this.#quietSince = now;
    this.pinged = false;
  }
}
