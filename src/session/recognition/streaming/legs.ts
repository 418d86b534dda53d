import type { ClientSample, WallMs } from '../../../contract/clocks.js';
import type { LegRequest } from '../../../contract/leg.js';
import type { Failover } from '../../events.js';
import type { Recognition } from '../recognition.js';
import type { LegState } from './leg-state.js';

/** A session that is asked to move and finds no pause in this time moves by replay. */
const MOVE_BY_REPLAY_MS = 15_000;
const RETRIES_PER_ANSWER = 2;

type Loss = Pick<Failover, 'cause' | 'failedAt'>;

/** The succession of a session's legs: asking for one, holding it, and giving it up. */
export class Legs {
  current: LegState | null = null;
  /** When the current leg has to be left, even in mid-speech. */
  moveBy: WallMs = Number.POSITIVE_INFINITY;
  /** When a leg last opened or gave a result. */
  progressAt: WallMs = Number.NEGATIVE_INFINITY;
  readonly #request: (reason: LegRequest['reason']) => void;
  #wantedSince: WallMs | null = null;
  #failingSince: WallMs | null = null;
  #failures = 0;
  #gaveUp = false;
  /** The pace of the leg that was lost while an answer waited on it. */
  #lastPaceMs = 0;
  #loss: Loss | null = null;
  #sentTo: ClientSample;

  constructor(from: ClientSample, request: (reason: LegRequest['reason']) => void) {
    this.#request = request;
    this.#sentTo = from;
  }

  /** Retries run out when too many legs are lost in a row, with nothing new decoded between them. */
  get progress(): Recognition['progress'] {
    const outOfRetries = !this.current && this.#failures > RETRIES_PER_ANSWER;
    return { at: this.progressAt, paceMs: this.current?.paceMs ?? this.#lastPaceMs, outOfRetries };
  }

  /** The end of the audio that any leg has been sent. */
  get sentTo(): ClientSample {
    const heard = this.current?.timeline.latest;
    return heard?.length ? Math.max(this.#sentTo, heard.client + heard.length) : this.#sentTo;
  }

  /** Legs that open only to fail again do not end an outage. */
  get unservedSince(): WallMs | null {
    return this.#wantedSince === null ? null : (this.#failingSince ?? this.#wantedSince);
  }

  /** Asks for a leg, unless one is open or asked for. */
  want(now: WallMs): void {
    if (this.current || this.#wantedSince !== null) return;
    this.#wantedSince = now;
    this.moveBy = Number.POSITIVE_INFINITY;
    const reason = Number.isFinite(this.progressAt) ? 'rotation' : 'start';
    this.#request(this.#loss ? 'failover' : reason);
  }

  /** Leaves the present backend, at a pause if one comes in time, and otherwise by replay. */
  move(now: WallMs, withinMs = MOVE_BY_REPLAY_MS): void {
    this.moveBy = Math.min(this.moveBy, now + withinMs);
  }

  /** Gives the loss that this leg recovers from, if there was one. */
  opened(leg: LegState): Loss | null {
    const loss = this.#loss;
    // The audio that legs failed on was given up, and no speech may come for a long time to reset the count.
    if (this.#gaveUp) this.forgetFailures();
    this.current = leg;
    this.progressAt = leg.openedAt;
    this.#wantedSince = null;
    this.#loss = null;
    return loss;
  }

  /** An answer was given up. The next has its own retries, though an outage goes on until a leg is open. */
  giveUp(): void {
    this.close();
    this.#failures = 0;
    this.#gaveUp = true;
  }

  /** The session has got further than it was when it last lost a leg. */
  forgetFailures(): void {
    this.#failingSince = null;
    this.#failures = 0;
    this.#gaveUp = false;
  }

  fail(cause: Loss['cause'], now: WallMs): void {
    // Losing an idle leg does not start an outage.
    if (this.current?.outstanding) this.#failingSince ??= now;
    this.#failures += 1;
    this.#loss = { cause, failedAt: now };
    this.close(cause === 'stalled' ? 'stalled' : 'spent');
    this.want(now);
  }

  close(reason: 'spent' | 'stalled' = 'spent'): void {
    this.#sentTo = this.sentTo;
    this.#lastPaceMs = this.progress.paceMs;
    this.current?.connection.close(reason);
    this.current = null;
  }
}
