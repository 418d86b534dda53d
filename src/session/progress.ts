import type { ClientSample, WallMs } from '../contract/clocks.js';
import { Cutter } from './cutter.js';
import type { LegState } from './leg-state.js';
import type { Legs } from './legs.js';
import type { Mark } from './marks.js';
import type { Parts } from './parts.js';

const RETRIES_PER_ANSWER = 2;

/** Does whatever can be done next: forwards audio or gates it, and takes the head mark towards its answer. */
export class Progress {
  readonly #parts: Parts;
  readonly #legs: Legs;
  readonly #cutter: Cutter;
  readonly #onsets: ClientSample[] = [];
  #stopAt: ClientSample = Number.POSITIVE_INFINITY;
  #madeAt: WallMs = Number.NEGATIVE_INFINITY;
  #closed = false;

  constructor(parts: Parts, legs: Legs) {
    this.#parts = parts;
    this.#legs = legs;
    this.#cutter = new Cutter(parts, legs);
  }

  /** The close mark has been answered. */
  get closed(): boolean {
    return this.#closed;
  }

  get stopping(): boolean {
    return this.#stopAt < Number.POSITIVE_INFINITY;
  }

  /** There has been only silence since the last cut, and no text is pending. */
  get quiet(): boolean {
    return this.#parts.transcript.pending.length === 0 && this.#parts.sounds.first >= this.#limit;
  }

  get gated(): boolean {
    const leg = this.#legs.current;
    return this.#parts.options.gateSilence && this.quiet && leg !== null && leg.feed.cursor >= leg.ungatedUntil;
  }

  /** The client has sent something that is not dealt with yet. */
  get behind(): boolean {
    if (this.#parts.marks.head) return true;
    return !this.quiet && (this.#legs.current?.feed.hasWindowBefore(this.#limit) ?? true);
  }

  /** The end of the audio that has been decoded or gated. */
  get position(): ClientSample {
    const { options, transcript } = this.#parts;
    return options.gateSilence ? Math.max(transcript.decoded, this.#silentTo) : transcript.decoded;
  }

  /** When `advance` has work that no input will bring. */
  get dueAt(): WallMs {
    const { marks } = this.#parts;
    const { head } = marks;
    const leg = this.#legs.current;
    const moveBy = leg && !leg.flushing ? this.#legs.moveBy : Number.POSITIVE_INFINITY;
    if (!head) return moveBy;
    return Math.min(moveBy, head.activeAt === null ? marks.throttledUntil : this.#answerBy(head.activeAt));
  }

  /** A backend has done something, so an answer that waits on it is worth waiting for. */
  made(now: WallMs): void {
    this.#madeAt = now;
  }

  /** Speech is announced when its turn comes, so that a burst of audio gives the same order as a live call. */
  speechStarted(at: ClientSample): void {
    this.#onsets.push(at);
  }

  /** Decodes only a little more. The marks beyond that are answered with gaps. */
  stop(): void {
    const { log, marks, spans } = this.#parts;
    const soon = Math.max(this.#legs.sentTo, this.position) + spans.lastWords;
    this.#stopAt = Math.min(this.#stopAt, soon, log.end, marks.firstAsked?.at ?? soon);
    marks.dropEndpointsAfter(this.#stopAt);
  }

  /** Looks for a cut among the words that a result has brought. */
  decoded(): void {
    const leg = this.#legs.current;
    if (leg && this.#legs.caughtUp && !leg.flushing) this.#cutter.cutBetweenWords(leg);
  }

  /** `hopeless`: no backend is coming, so no mark waits for one. */
  advance(now: WallMs, hopeless: boolean): void {
    const { marks, transcript, emit } = this.#parts;
    for (;;) {
      this.#passSilence();
      this.#forward(now);
      const { head } = marks;
      if (!head || !this.#resolve(head, now, hopeless)) break;
      this.#madeAt = now;
      this.#closed = head.cause === 'close';
      if (this.#closed) {
        this.#cutter.endUtterance(head.at);
        return;
      }
      if (!this.#legs.current && marks.head?.cause !== 'close') this.#legs.want('rotation', now);
    }
    if (!this.#legs.current) this.#legs.want('rotation', now);
    const interim = transcript.interim();
    if (interim) emit(interim);
  }

  /** No audio passes the head mark. */
  get #limit(): ClientSample {
    const { marks, log } = this.#parts;
    return Math.min(marks.head?.at ?? log.end, log.end, this.#stopAt);
  }

  get #silentTo(): ClientSample {
    return Math.min(this.#parts.sounds.first, this.#limit);
  }

  #passSilence(): void {
    const { options, transcript, spans, emit } = this.#parts;
    const silentTo = this.#silentTo;
    const leg = this.#legs.current;
    if (options.gateSilence) {
      if (leg && leg.open.length === 0 && leg.feed.cursor >= leg.ungatedUntil)
        leg.feed.skipTo(silentTo - spans.preRoll);
      if (transcript.pending.length === 0) this.#cutter.cutSilence(silentTo);
    }
    this.#cutter.endUtterance(Math.max(transcript.settled, silentTo));
    const announceTo = Math.min(this.#limit, Math.max(this.#legs.sentTo, silentTo) + spans.longSegment);
    for (let at = this.#onsets[0]; at !== undefined && at < announceTo; at = this.#onsets[0]) {
      this.#onsets.shift();
      emit({ type: 'speechStarted', at });
    }
  }

  #forward(now: WallMs): void {
    const leg = this.#legs.current;
    if (!leg) return;
    leg.follow(this.#parts.marks.head);
    if (!leg.flushing && this.#spent(leg, now)) {
      this.#legs.replace(now);
      return;
    }
    if (!this.gated) leg.forward(this.#neededBy(leg), now);
  }

  /** The head mark does not wait for silence that is longer than the tail to be decoded. */
  #neededBy({ timing, ungatedUntil }: LegState): ClientSample {
    const { options, marks } = this.#parts;
    if (!marks.head || !options.gateSilence) return this.#limit;
    return Math.min(this.#limit, Math.max(marks.head.soundEnd, ungatedUntil) + timing.tail + timing.window);
  }

  #spent(leg: LegState, now: WallMs): boolean {
    const { transcript, sounds, spans } = this.#parts;
    const { moveBy } = this.#legs;
    const age = leg.feed.position;
    if (now >= moveBy || age >= spans.ancientLeg) return true;
    if (moveBy === Number.POSITIVE_INFINITY && age < spans.oldLeg) return false;
    return transcript.pending.length === 0 && sounds.first >= leg.feed.cursor;
  }

  /** Whether the head mark has now been answered. */
  #resolve(head: Mark, now: WallMs, hopeless: boolean): boolean {
    const { options, marks, transcript } = this.#parts;
    const limit = this.#limit;
    const leg = this.#legs.current;
    // With the gate off, nothing is left undecoded on the detector's word alone.
    const unheard = !options.gateSilence && head.cause === 'close' && limit > transcript.cut;
    if (this.quiet && !unheard && !leg?.flushing) {
      this.#cutter.answerAtOnce(head, limit, now);
      return true;
    }
    if (!marks.activate(head, now, this.stopping)) return false;

    const rotate = head.cause === 'close' || (head.cause === 'finalize' && options.finalize === 'rotate');
    const cover = options.gateSilence || head.cause === 'endpoint' ? transcript.cut : limit;
    if (leg?.resolve(head, { limit: this.#neededBy(leg), cover }, rotate, now)) {
      this.#cutter.answer(head, leg, limit, now);
      return true;
    }
    const answerBy = this.#answerBy(head.activeAt ?? now);
    const outOfRetries = answerBy < Number.POSITIVE_INFINITY && !leg && this.#legs.failures > RETRIES_PER_ANSWER;
    if (!hopeless && !outOfRetries && now < answerBy) return false;
    this.#cutter.giveUp(head, now);
    return true;
  }

  /** An endpoint that no client waits behind is worth more late than truncated, and so is the end of a file. */
  #answerBy(activeAt: WallMs): WallMs {
    const { options, marks } = this.#parts;
    const asked = marks.firstAsked;
    if (!asked || !(options.live || this.stopping)) return Number.POSITIVE_INFINITY;
    return Math.max(activeAt, asked.requestedAt, this.#madeAt) + this.#legs.paceMs + options.finalizeTimeoutMs;
  }
}
