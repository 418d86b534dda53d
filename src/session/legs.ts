import type { ClientSample, WallMs } from '../contract/clocks.js';
import type { Hypothesis, Leg, LegRequest, LegWord } from '../contract/leg.js';
import type { Failover, Range } from './events.js';
import { LegState, type Origin } from './leg-state.js';
import type { Parts } from './parts.js';

/** A session that is asked to move and finds no pause in this time moves by replay. */
const MOVE_BY_REPLAY_MS = 15_000;

/** The succession of a session's legs: asking for one, starting it from the last cut, and giving it up. */
export class Legs {
  readonly #parts: Parts;
  readonly #request: (reason: LegRequest['reason']) => void;
  #current: LegState | null = null;
  #wantedSince: WallMs | null = null;
  #failingSince: WallMs | null = null;
  #failures = 0;
  #lastPaceMs = 0;
  #lost: Pick<Failover, 'cause' | 'failedAt'> | null = null;
  #suspect: Range | null = null;
  #silenced: Range | null = null;
  #sentTo: ClientSample;
  /** A replay's words replace those of the lost leg only once it has come this far. */
  #catchUpTo: ClientSample | null = null;
  #published: readonly LegWord[] | null = null;
  #moveBy: WallMs = Number.POSITIVE_INFINITY;

  constructor(parts: Parts, request: (reason: LegRequest['reason']) => void) {
    this.#parts = parts;
    this.#request = request;
    this.#sentTo = parts.transcript.checkpoint.replayFrom;
  }

  get current(): LegState | null {
    return this.#current;
  }

  /** Whether the transcript's pending words are the current leg's. */
  get caughtUp(): boolean {
    return this.#catchUpTo === null;
  }

  /** Legs lost in a row, with nothing new decoded between them. */
  get failures(): number {
    return this.#failures;
  }

  /** The end of the audio that any leg has been sent. */
  get sentTo(): ClientSample {
    const heard = this.#current?.feed.timeline.latest;
    return heard?.length ? Math.max(this.#sentTo, heard.client + heard.length) : this.#sentTo;
  }

  /** That of the current leg, or of the one that was lost while an answer waited on it. */
  get paceMs(): number {
    return this.#current?.paceMs ?? this.#lastPaceMs;
  }

  get moveBy(): WallMs {
    return this.#moveBy;
  }

  /** Legs that open only to fail again do not end an outage. */
  get outageAt(): WallMs {
    if (this.#wantedSince === null) return Number.POSITIVE_INFINITY;
    return (this.#failingSince ?? this.#wantedSince) + this.#parts.options.outageTimeoutMs;
  }

  want(reason: LegRequest['reason'], now: WallMs): void {
    if (this.#wantedSince !== null) return;
    this.#wantedSince = now;
    this.#moveBy = Number.POSITIVE_INFINITY;
    this.#request(reason);
  }

  move(now: WallMs): void {
    this.#moveBy = Math.min(this.#moveBy, now + MOVE_BY_REPLAY_MS);
  }

  opened(leg: Leg, now: WallMs): void {
    const { log, transcript, spans, emit } = this.#parts;
    const origin = this.#withinReplayWindow(spans.replayWindow ?? 8 * spans.second + 4 * leg.timing.chunk);
    this.#current = new LegState(leg, log, origin, spans, now);
    this.#wantedSince = null;
    this.#published = null;
    this.#catchUpTo = transcript.pending.length > 0 ? transcript.settled : null;
    if (!this.#lost) return;
    const replaySamples = Math.max(0, this.#sentTo - this.#firstHeard(origin));
    emit({ type: 'failover', ...this.#lost, recoveredAt: now, replaySamples });
    this.#lost = null;
  }

  accept(hypothesis: Hypothesis, now: WallMs): void {
    const leg = this.#current;
    if (!leg) return;
    const { transcript } = this.#parts;
    leg.accept(hypothesis, now);
    const { timeline } = leg.feed;
    const decoded = timeline.toClient(leg.decoded);
    const settled = timeline.toClient(leg.decoded - leg.timing.tail);
    if (decoded > transcript.decoded) this.recovered();
    if (this.#catchUpTo !== null && settled < this.#catchUpTo) return;
    this.publish(leg);
    transcript.reach(decoded, settled);
  }

  /** Makes the leg's open words the transcript's pending ones. */
  publish(leg: LegState): void {
    this.#catchUpTo = null;
    if (this.#published !== leg.open) this.#parts.transcript.revise(leg.timedWords());
    this.#published = leg.open;
  }

  /** The session has got further than it was when it last lost a leg. */
  recovered(): void {
    this.#failingSince = null;
    this.#failures = 0;
  }

  /** Gives up on an answer. The leg is in audio that is now closed for good, and the next answer has its own retries. */
  giveUp(): void {
    this.close('spent');
    this.#failures = 0;
  }

  fail(cause: Failover['cause'], now: WallMs): void {
    const leg = this.#current;
    if (!leg) return;
    if (cause === 'died') this.#blame(leg.outstanding);
    // An idle leg that is lost says nothing about how long there has been no service.
    if (leg.outstanding) this.#failingSince ??= now;
    this.#failures += 1;
    this.#lost = { cause, failedAt: now };
    this.close(cause === 'stalled' ? 'stalled' : 'spent');
    this.want('failover', now);
  }

  /** Swaps a leg that works for a fresh one, which goes on from the last cut. */
  replace(now: WallMs): void {
    this.close('spent');
    this.want('rotation', now);
  }

  close(reason: 'spent' | 'stalled'): void {
    this.#sentTo = this.sentTo;
    this.#lastPaceMs = this.paceMs;
    this.#current?.close(reason);
    this.#current = null;
  }

  /** Audio that two backends died on is silenced, or it would go on to kill the whole pool (G10). */
  #blame(chunk: Range | null): void {
    const suspect = this.#suspect;
    this.#suspect = chunk;
    if (!chunk || !overlap(chunk, suspect)) return;
    // If they still die there, it is on one of the chunks that were in flight behind it.
    this.#silenced = overlap(chunk, this.#silenced) ? { start: chunk.start, end: this.sentTo } : chunk;
    const { log, transcript, spans } = this.#parts;
    const { cut, anchor } = transcript.checkpoint;
    log.erase(this.#silenced);
    transcript.addGap(this.#silenced);
    // A cut in mid-speech is an estimate, so the end of the overlap may hold the start of the next word.
    if (anchor && this.#silenced.end <= cut && this.#silenced.end > cut - spans.longWord) {
      transcript.addGap({ start: cut, end: Math.min(cut + spans.longWord, this.sentTo) });
    }
    this.#suspect = null;
  }

  /** Shortens the overlap first, and then gives up the oldest audio. */
  #withinReplayWindow(window: number): Origin {
    const { transcript, spans } = this.#parts;
    const { checkpoint } = transcript;
    const { cut, anchor, phase } = checkpoint;
    const earliest = this.#sentTo - window;
    if (earliest <= this.#firstHeard(checkpoint)) return checkpoint;
    // A cut in mid-speech is an estimate, so the next word may have begun a little before it.
    const margin = anchor ? spans.longWord : 0;
    if (earliest <= Math.min(cut, (transcript.pending[0]?.start ?? cut) - margin)) {
      return {
        cut,
        anchor,
        replayFrom: earliest,
        phase: phase === null ? null : phase + earliest - checkpoint.replayFrom,
      };
    }
    const replayFrom = Math.max(earliest, Math.min(cut + margin, this.#sentTo));
    transcript.addGap({ start: cut, end: replayFrom });
    return { cut, anchor: null, replayFrom, phase: null };
  }

  #firstHeard({ replayFrom, anchor }: Origin): ClientSample {
    const { options, sounds, spans } = this.#parts;
    return options.gateSilence && !anchor ? Math.max(replayFrom, sounds.first - spans.preRoll) : replayFrom;
  }
}

function overlap(one: Range, other: Range | null): boolean {
  return other !== null && Math.max(one.start, other.start) < Math.min(one.end, other.end);
}
