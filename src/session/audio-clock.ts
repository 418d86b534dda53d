import type { ClientSample, WallMs } from '../contract/clocks.js';
import type { Clock } from './events.js';
import type { Lengths } from './lengths.js';

const STOPPED_EVERY_MS = 250;
/** No dialect lets a turn wait longer. */
const STOPPED_AT_MOST_MS = 61_000;

/** Tells a dialect that times its own turns how far the audio has come, and how long its client has sent none. */
export class AudioClock {
  on: boolean;
  readonly #step: number;
  #toldTo: ClientSample;
  #audioAt: WallMs | null = null;
  /** Set once the client is known to have stopped. */
  #dueAt: WallMs | null = null;

  constructor(on: boolean, lengths: Lengths, from: ClientSample) {
    this.on = on;
    this.#step = lengths.ofMs(50);
    this.#toldTo = from;
  }

  /** It would run on by itself, if the client were known to have stopped. */
  get wantsProof(): boolean {
    return this.on && this.#audioAt !== null && this.#dueAt === null;
  }

  get dueAt(): WallMs {
    return this.#dueAt ?? Number.POSITIVE_INFINITY;
  }

  audio(now: WallMs): void {
    this.#audioAt = now;
    this.#dueAt = null;
  }

  clientStopped(now: WallMs): void {
    if (this.wantsProof) this.#dueAt = now;
  }

  /** `atEnd`: no audio or request lies beyond `at`. */
  take(at: ClientSample, atEnd: boolean, now: WallMs): Clock | null {
    const due = now >= this.dueAt;
    const stoppedMs = due && atEnd ? now - (this.#audioAt ?? now) : 0;
    if (due) this.#dueAt = stoppedMs < STOPPED_AT_MOST_MS ? now + STOPPED_EVERY_MS : Number.POSITIVE_INFINITY;
    if (!this.on || (stoppedMs === 0 && at - this.#toldTo < this.#step)) return null;
    this.#toldTo = Math.max(this.#toldTo, at);
    return { type: 'clock', at: this.#toldTo, stoppedMs };
  }
}
