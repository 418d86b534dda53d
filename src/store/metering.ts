// What a report adds to a session's bill (G7). lua/report.lua does the same sum in Redis.

import { SETTINGS } from './settings.js';
import type { SessionReport } from './store.js';

/** One session's metered audio, over all its connections. */
export class Meter {
  /** The furthest point that any connection has reached. */
  furthestMs = 0;
  /** Where each connection has got to, by epoch, so that a repeated or late report adds nothing twice. */
  readonly reachedMs = new Map<number, number>();
  /** Audio that was decoded again and not billed, less any that was billed before it was reported. */
  #forgivenMs = 0;

  /** Gives the audio to bill for the report, which is negative when some is taken back. */
  add({ epoch, fromMs: startMs, audioMs, ended }: SessionReport): number {
    const beforeMs = this.furthestMs;
    const fromMs = this.reachedMs.get(epoch) ?? startMs;
    // Audio may be billed, and later become a gap. While the session goes on, that is offset against its next audio. A
    // connection's last report refunds the rest, except for audio that a later connection has covered.
    if (ended && fromMs > Math.max(audioMs, startMs) && fromMs === beforeMs) {
      const later = [...this.reachedMs].flatMap(([other, reachedMs]) => (other > epoch ? reachedMs : []));
      this.reachedMs.set(epoch, Math.max(audioMs, startMs));
      this.furthestMs = Math.min(beforeMs, Math.max(audioMs, startMs, ...later));
      return this.furthestMs - beforeMs;
    }
    if (this.reachedMs.has(epoch) && audioMs <= fromMs) return 0;

    this.furthestMs = Math.max(beforeMs, audioMs);
    this.reachedMs.set(epoch, Math.max(fromMs, audioMs));
    const againMs = Math.max(0, Math.min(audioMs, beforeMs) - fromMs);
    const allowanceMs =
      Math.min(this.furthestMs, SETTINGS.freeReplayMs) + Math.floor(this.furthestMs * SETTINGS.freeReplayShare);
    const freeMs = Math.min(againMs, Math.max(0, allowanceMs - this.#forgivenMs));
    // A resume also pays for what an earlier connection has yet to report, so that report must not pass for a repeat.
    const prepaidMs = Math.max(0, fromMs - beforeMs);
    this.#forgivenMs += freeMs - prepaidMs;
    return this.furthestMs - beforeMs + againMs - freeMs;
  }
}
