import type { ClientSample, WallMs } from '../contract/clocks.js';
import type { CutRequest } from '../contract/leg.js';
import type { AudioClock } from './audio-clock.js';
import type { Delivery } from './delivery/delivery.js';
import { fitted, type Segment } from './delivery/segment.js';
import type { Word } from './events.js';
import { speechIn } from './offline/speech.js';
import { clamp, clip, totalLength } from './ranges.js';
import type { Answer, Cut, Recognition, RecognitionContext } from './recognition/recognition.js';
import type { Turn } from './turn/turn.js';

const NEVER: WallMs = Number.POSITIVE_INFINITY;
/** A stream that closes with more than this undecoded is a recording, whose sender can wait out an outage. */
const LONG_BACKLOG_MS = 30_000;

/** Moves the work down the line: Turn's requests to Recognition, and Recognition's cuts to Delivery. */
export class Pipeline {
  readonly #context: RecognitionContext;
  readonly #turn: Turn;
  readonly #recognition: Recognition;
  readonly #delivery: Delivery;
  readonly #clock: AudioClock;
  #cut: ClientSample;
  #answeredAt: WallMs = Number.NEGATIVE_INFINITY;
  #shown: readonly Word[] | null = null;
  #announcedRequest: CutRequest | undefined;
  #closed = false;

  constructor(
    context: RecognitionContext,
    turn: Turn,
    recognition: Recognition,
    delivery: Delivery,
    clock: AudioClock,
  ) {
    this.#context = context;
    this.#turn = turn;
    this.#recognition = recognition;
    this.#delivery = delivery;
    this.#clock = clock;
    this.#cut = context.origin.cut;
  }

  /** The close request's final has been sent. */
  get finished(): boolean {
    return this.#closed && this.#delivery.idle;
  }

  /** The client has sent something that is not dealt with yet. */
  get behind(): boolean {
    return this.#turn.asked || this.#recognition.behind || !this.#delivery.idle;
  }

  /** The end of the audio that has been decoded or gated. */
  get position(): ClientSample {
    const { decoded } = this.#recognition.text;
    return this.#turn.gates ? Math.max(decoded, this.#turn.silentTo) : decoded;
  }

  /** All that has been named as a gap before `position`, or will be. */
  get gapSamples(): number {
    return this.#delivery.gapSamples + totalLength(clip(this.#recognition.text.gaps, this.#cut, this.position));
  }

  get keepFrom(): ClientSample {
    return Math.min(this.#recognition.keepFrom, this.#delivery.keepFrom);
  }

  /** When `advance` has work that no input will bring. */
  get dueAt(): WallMs {
    if (this.#closed) return this.#delivery.dueAt;
    const { head, activeAt, throttledUntil } = this.#turn.requests;
    const requestDueAt = !head ? NEVER : activeAt === null ? throttledUntil : this.#answerBy(activeAt);
    return Math.min(requestDueAt, this.#recognition.dueAt, this.#delivery.dueAt, this.#clock.dueAt);
  }

  /** Does all that can be done now. `outage`: no backend is coming, so no request waits for one. */
  advance(now: WallMs, outage: boolean): void {
    while (!this.#closed) {
      const cut = this.#recognition.hear(now);
      if (cut) {
        this.#hand(cut, { cause: cut.cause, endsTurn: cut.endsTurn, truncated: false, timing: null }, now);
        continue;
      }
      this.#announce(now);
      const { head } = this.#turn.requests;
      const answer = head && this.#resolve(head, now, outage);
      if (!head || !answer) break;
      this.#answer(head, answer, now);
    }
    this.#delivery.send(now, this.#turn.stopping);
    if (!this.#closed) this.#show();
  }

  #resolve(request: CutRequest, now: WallMs, outage: boolean): Answer | null {
    const { requests, stopping } = this.#turn;
    const atOnce = this.#recognition.answerAtOnce(request);
    if (atOnce || !requests.activate(request, now, stopping)) return atOnce;
    const answer = this.#recognition.resolve(request, now);
    if (answer) return answer;

    const answerBy = this.#answerBy(requests.activeAt ?? now);
    const overdue = now >= answerBy || (answerBy < NEVER && this.#recognition.progress.outOfRetries);
    if (!outage && !overdue) return null;
    return this.#recognition.giveUp(request, now) ?? this.#recognition.resolve(request, now);
  }

  /** An endpoint that no client waits behind is worth more late than truncated, and so is the end of a recording. */
  #answerBy(activeAt: WallMs): WallMs {
    const { options, lengths } = this.#context;
    const { policy, finalizeTimeoutMs } = options;
    const asked = this.#turn.requests.firstAsked;
    if (!asked) return NEVER;
    const recording =
      !policy.urgent || (asked.cause === 'close' && asked.at - this.position > lengths.ofMs(LONG_BACKLOG_MS));
    if (recording && !this.#turn.stopping) return NEVER;
    const { at, paceMs } = this.#recognition.progress;
    return Math.max(activeAt, asked.requestedAt, this.#answeredAt, at) + paceMs + finalizeTimeoutMs;
  }

  #answer({ cause, requestedAt, soundEnd, at }: CutRequest, answer: Answer, now: WallMs): void {
    const { requests } = this.#turn;
    const activeAt = requests.activeAt ?? now;
    const connectedAt = Math.max(activeAt, answer.connectedAt ?? activeAt);
    const timing = { requestedAt, activeAt, connectedAt, answeredAt: now };
    requests.removeHead();
    this.#hand(answer, { cause, endsTurn: true, truncated: answer.truncated, timing }, now, soundEnd);
    this.#answeredAt = now;
    if (cause !== 'close') return;
    this.#closed = true;
    this.#endUtterance(at, now);
  }

  #hand(
    { origin, words: unfitted, gaps, source, lateStop }: Cut,
    ending: Pick<Segment, 'cause' | 'endsTurn' | 'truncated' | 'timing'>,
    now: WallMs,
    soundEnd: ClientSample = origin.cut,
  ): void {
    const start = this.#cut;
    const words = this.#fit(unfitted, clamp(soundEnd, start, origin.cut));
    const sound = speechIn(this.#context, { start, end: origin.cut });
    this.#cut = origin.cut;
    this.#shown = null;
    this.#turn.cutAt(origin.cut, words, ending.endsTurn);
    this.#delivery.add({ start, origin, words, gaps, source, lateStop, sound, ...ending }, now);
  }

  #announce(now: WallMs): void {
    const { silentTo } = this.#turn;
    this.#endUtterance(Math.max(this.#recognition.text.settled, silentTo), now);
    const reached = Math.max(this.#recognition.sentTo, silentTo);
    for (let event = this.#turn.takeSpeechStart(reached); event; event = this.#turn.takeSpeechStart(reached)) {
      this.#delivery.announce(event, now);
    }
    const at = this.#turn.announcedTo(reached);
    const clock = this.#clock.take(at, at === this.#turn.horizon && !this.#turn.asked, now);
    if (clock) this.#delivery.announce(clock, now);
    if (this.#context.options.turnEnds) this.#announceTurnEnd(at, now);
  }

  /** Tells of the next cut once, when all the speech before it has been announced. */
  #announceTurnEnd(announcedTo: ClientSample, now: WallMs): void {
    const { head } = this.#turn.requests;
    if (!head || head === this.#announcedRequest || head.cause === 'close' || head.at > announcedTo) return;
    this.#announcedRequest = head;
    this.#delivery.announce({ type: 'turnEnded', cause: head.cause, at: head.at }, now);
  }

  #endUtterance(wordlessTo: ClientSample, now: WallMs): void {
    const event = this.#recognition.text.words.length === 0 && this.#turn.takeUtteranceEnd(wordlessTo);
    if (event) this.#delivery.announce(event, now);
  }

  #show(): void {
    const { words: open, decoded, settled: settledTo } = this.#recognition.text;
    if (open === this.#shown || !this.#delivery.idle) return;
    this.#shown = open;
    // The newest word may still be growing.
    const settled = open.findLastIndex((word, index) => word.end < settledTo && index < open.length - 1) + 1;
    this.#delivery.show({ words: this.#fit(open, decoded), end: decoded, settled });
  }

  /** No word begins before the first sound. */
  #fit(words: readonly Word[], end: ClientSample): Word[] {
    const { first } = this.#turn.sounds;
    return fitted(words, { start: first < end ? first : this.#cut, end });
  }
}
