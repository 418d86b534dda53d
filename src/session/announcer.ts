import { type ClientSample, NEVER, type WallMs } from '../contract/clocks.js';
import type { CutRequest } from '../contract/leg.js';
import type { Delivery } from './delivery/delivery.js';
import type { OpenText, Recognition, RecognitionContext } from './recognition/recognition.js';
import type { TurnDetector } from './turn/turn.js';

/** How often a `clock` event goes out: by the audio while that comes, and by wall time once the client has stopped. */
const CLOCK_EVERY_MS = { sending: 50, stopped: 250 };
/** No dialect lets a turn wait longer. */
const STOPPED_AT_MOST_MS = 61_000;

/**
 * Makes the events that go between finals: speech starts, turn ends, utterance ends and the audio's clock. Audio is
 * announced only as the recognition nears it, so that a burst of it gives the same order of events as a live call.
 */
export class Announcer {
  clockOn: boolean;
  readonly #context: RecognitionContext;
  readonly #turn: TurnDetector;
  readonly #delivery: Delivery;
  #announcedRequest: CutRequest | undefined;
  #clockAt: ClientSample;
  #lastAudioAt: WallMs | null = null;
  /** When the next `clock` event is due, once the client is known to have stopped. */
  #tickAt: WallMs | null = null;

  constructor(context: RecognitionContext, turn: TurnDetector, delivery: Delivery) {
    this.clockOn = context.options.clock ?? false;
    this.#context = context;
    this.#turn = turn;
    this.#delivery = delivery;
    this.#clockAt = context.origin.cut;
  }

  get dueAt(): WallMs {
    return this.#tickAt ?? NEVER;
  }

  /** The clock would go on by wall time, if the client were known to have stopped sending. */
  get awaitsClientStop(): boolean {
    return this.clockOn && this.#lastAudioAt !== null && this.#tickAt === null;
  }

  audio(now: WallMs): void {
    this.#lastAudioAt = now;
    this.#tickAt = null;
  }

  clientStopped(now: WallMs): void {
    if (this.awaitsClientStop) this.#tickAt = now;
  }

  advance({ text, sentTo }: Recognition, now: WallMs): void {
    const { options, lengths } = this.#context;
    const turn = this.#turn;
    this.endUtterance(text, Math.max(text.settled, turn.silentTo), now);
    const to = Math.min(turn.limit, Math.max(sentTo, turn.silentTo) + lengths.longSegment);
    for (let event = turn.takeSpeechStart(to); event; event = turn.takeSpeechStart(to))
      this.#delivery.send([event], now);
    this.#tick(to, now);

    // Each cut is announced once, after all the speech starts before it.
    const { head } = turn.requests;
    if (!options.turnEnds || !head || head === this.#announcedRequest || head.cause === 'close' || head.at > to) return;
    this.#announcedRequest = head;
    this.#delivery.send([{ type: 'turnEnded', cause: head.cause, at: head.at }], now);
  }

  /** No word lies between the last cut and `wordlessTo`, unless the recognition has some open. */
  endUtterance({ words }: OpenText, wordlessTo: ClientSample, now: WallMs): void {
    const event = words.length === 0 && this.#turn.takeUtteranceEnd(wordlessTo);
    if (event) this.#delivery.send([event], now);
  }

  #tick(at: ClientSample, now: WallMs): void {
    const due = now >= this.dueAt;
    const caughtUp = at === this.#turn.horizon && !this.#turn.asked;
    const stoppedMs = due && caughtUp ? now - (this.#lastAudioAt ?? now) : 0;
    if (due) this.#tickAt = stoppedMs < STOPPED_AT_MOST_MS ? now + CLOCK_EVERY_MS.stopped : NEVER;
    if (!this.clockOn) return;
    if (stoppedMs === 0 && at - this.#clockAt < this.#context.lengths.ofMs(CLOCK_EVERY_MS.sending)) return;
    this.#clockAt = Math.max(this.#clockAt, at);
    this.#delivery.send([{ type: 'clock', at: this.#clockAt, stoppedMs }], now);
  }
}
