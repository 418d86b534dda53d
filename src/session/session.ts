// The session core turns one channel's audio into events. It has no socket, clock or promise, so its driver can be the
// gateway or the simulator.
//
//     audio -> TurnDetector --cut requests--> Recognition --cuts--> Delivery -> events
//
// The turn detector finds where speech starts and pauses. A Finalize, an endpoint and the close each queue a request
// there for a cut: all the words up to that point. The recognition answers the requests in order, and makes cuts of its
// own in long speech. Delivery passes each cut through the revisers, and sends it as a final with a checkpoint. The
// audio log keeps the audio until none of them could need it again.
//
// Each input brings the time with it, changes some state, and ends in `#settle`, which does all that has become
// possible. Events go out only after that, so a listener may call straight back in.
import { type ClientSample, NEVER, type WallMs } from '../contract/clocks.js';
import type { CutRequest } from '../contract/leg.js';
import { Announcer } from './announcer.js';
import { AudioLog } from './audio-log.js';
import { BEGINNING } from './checkpoint.js';
import { ClientWatch } from './client-watch.js';
import { Delivery } from './delivery/delivery.js';
import type { MadeCut, Reviser } from './delivery/reviser.js';
import type { EndCause, SessionEvent } from './events.js';
import { lengthsOf } from './lengths.js';
import type { SessionOptions, SessionPorts, SessionSettings } from './options.js';
import type { Fallback } from './recognition/fallback.js';
import type { Answer, Recognition, RecognitionContext } from './recognition/recognition.js';
import { SpokenLanguage } from './recognition/spoken-language.js';
import { TurnDetector } from './turn/turn.js';

/** A wake that comes this late shows that the driver was not running, and so could neither read nor ping. */
const DRIVER_STALL_MS = 1000;
/** A stream that closes with more than this undecoded is a recording, whose sender can wait out an outage. */
const LONG_BACKLOG_MS = 30_000;
/** How much more audio a session that is being stopped may decode. */
const LAST_WORDS_MS = 5000;

/** What turns a session's audio into words. */
export interface Recognizers {
  recognition(context: RecognitionContext): Recognition;
  /** It is asked for after the recognition that it stands in for. */
  fallback?(context: RecognitionContext): Fallback | undefined;
  /** In the order in which a cut passes through them. */
  revisers?(context: RecognitionContext): readonly Reviser[];
  /** Backends are up, and the session is only waiting for a slot. That is no outage. */
  queued?(): boolean;
}

export class Session {
  readonly #context: RecognitionContext;
  readonly #ports: SessionPorts;
  readonly #recognizers: Recognizers;
  readonly #log: AudioLog;
  readonly #turn: TurnDetector;
  readonly #primary: Recognition;
  readonly #fallback: Fallback | undefined;
  readonly #delivery: Delivery;
  readonly #announcer: Announcer;
  readonly #watch: ClientWatch;
  readonly #outbox: SessionEvent[] = [];
  /** It is `closing` once the last cut has been requested, and `delivering` once that has been made. */
  #phase: 'open' | 'closing' | 'delivering' | 'over' = 'open';
  #endCause: EndCause = 'closed';
  #wakeAt: WallMs = NEVER;
  #queuedAt: WallMs = Number.NEGATIVE_INFINITY;
  #answeredAt: WallMs = Number.NEGATIVE_INFINITY;
  /** The client has sent something that is not dealt with yet, so its silence means nothing. */
  #clientWaits = false;
  #emitting = false;

  constructor(options: SessionOptions, ports: SessionPorts, recognizers: Recognizers, now: WallMs) {
    const origin = options.resume ?? BEGINNING;
    const lengths = lengthsOf(options);
    const report = (event: SessionEvent): void => void this.#outbox.push(event);
    const language = new SpokenLanguage(options.language, origin.language);
    this.#ports = ports;
    this.#recognizers = recognizers;
    this.#watch = new ClientWatch(now);
    this.#log = new AudioLog(origin.replayFrom);
    this.#turn = new TurnDetector(options, lengths, origin, now);
    this.#context = { options, lengths, language, audio: this.#log, turn: this.#turn, origin, report };
    this.#primary = recognizers.recognition(this.#context);
    this.#fallback = recognizers.fallback?.(this.#context);
    this.#delivery = new Delivery(this.#context, recognizers.revisers?.(this.#context) ?? []);
    this.#announcer = new Announcer(this.#context, this.#turn, this.#delivery);
  }

  get receivedSamples(): ClientSample {
    return this.#log.end;
  }

  /** The end of the audio that has been decoded, or gated: withheld from the recognizer as silence. */
  get decodedSamples(): ClientSample {
    const { decoded } = this.#recognition.text;
    return this.#turn.gates ? Math.max(decoded, this.#turn.silentTo) : decoded;
  }

  /** What there is to bill, since the session first began: the audio decoded or gated, less gaps. */
  get meteredSamples(): number {
    return this.decodedSamples - this.#delivery.gapSamplesBefore(this.decodedSamples, this.#recognition.text.gaps);
  }

  get backlogSamples(): number {
    return Math.max(0, this.#log.end - this.decodedSamples);
  }

  /** Its undecoded audio is enough to keep the backends busy, so a file need not be read further ahead. */
  get full(): boolean {
    return this.backlogSamples > this.#recognition.readAhead;
  }

  /** Zero while it is being stopped, so that an exceeded memory budget does not also end a second session. */
  get bufferedBytes(): number {
    return this.#turn.stopping ? 0 : this.#log.bytes;
  }

  /** How much more audio can come before anything changes. A driver may batch that much, until its next input. */
  get slackSamples(): number {
    return this.#turn.asked ? 0 : Math.min(this.#recognition.needsAudioAt, this.#turn.changesAt) - this.#log.end;
  }

  /** Mono samples at the session's rate, which are copied. */
  audio(samples: Int16Array, now: WallMs): void {
    if (this.#phase !== 'open') return;
    const { options, lengths } = this.#context;
    this.#watch.audio((samples.length * 1000) / options.sampleRate, now);
    if (samples.length > 0) this.#announcer.audio(now);
    this.#log.append(samples);
    this.#turn.hear(samples, now);
    if (this.backlogSamples > lengths.maxBacklog) this.#stop('backlog', now);
    this.#settle(now);
  }

  finalize(now: WallMs): void {
    if (this.#phase !== 'open') return;
    this.#watch.aliveAt = now;
    this.#turn.request('finalize', this.receivedSamples, now);
    this.#settle(now);
  }

  /** Changes the settings that are given, for the audio that follows. */
  configure(settings: Partial<SessionSettings>, now: WallMs): void {
    if ('language' in settings) this.#context.language.asked = settings.language;
    if (settings.clock !== undefined) this.#announcer.clockOn = settings.clock;
    if (settings.endpointingMs !== undefined) this.#turn.setEndpointing(settings.endpointingMs);
    this.#settle(now);
  }

  /** After a ping, any message proves a pause just as the pong would. */
  keepAlive(now: WallMs): void {
    this.#watch.aliveAt = now;
    this.pong(now);
  }

  /** A pong with no audio ahead of it shows that the client has stopped sending, which ends its turn. */
  pong(now: WallMs): void {
    if (!this.#watch.pinged || !this.#pauseMatters) return;
    this.#announcer.clientStopped(now);
    if (this.#inTurn) this.#turn.request('endpoint', this.receivedSamples, now);
    this.#settle(now);
  }

  /** Decodes everything that has been received, and ends. */
  close(now: WallMs): void {
    this.#requestClose(now);
    this.#settle(now);
  }

  /** Ends soon: a few more seconds of audio are decoded at most, and the rest is named as a gap. */
  abort(now: WallMs): void {
    this.#stop('aborted', now);
    this.#settle(now);
  }

  /** Ends at once, with no more events. */
  dispose(): void {
    this.#outbox.length = 0;
    this.#release();
  }

  /** Called once to start, and then whenever a backend has answered or the detector has given a late verdict. */
  update(now: WallMs): void {
    if (this.#clientWaits) this.#watch.restart(now);
    this.#settle(now);
  }

  /** The only place where timeouts are checked, so that a driver which has stalled can first read its sockets. */
  wake(now: WallMs): void {
    const dueAt = this.#wakeAt;
    this.#wakeAt = NEVER;
    if (this.#phase === 'over') return;
    if (this.#clientWaits || now - dueAt >= DRIVER_STALL_MS) this.#watch.restart(now);
    this.#recognition.wake(now);
    if (this.#recognizers.queued?.()) this.#queuedAt = now;
    if (now >= this.#outageAt) this.#stop('outage', now);
    // If this wake was set for an earlier deadline, unread audio may be waiting. The next wake checks for idleness.
    if (Math.min(now, dueAt) >= this.#idleAt) this.#stop('idle', now);
    if (now >= this.#pingAt) {
      this.#watch.pinged = true;
      this.#ports.pingClient();
    }
    this.#settle(now);
  }

  get #recognition(): Recognition {
    return this.#fallback?.standIn ?? this.#primary;
  }

  get #outageAt(): WallMs {
    const servedAt = Math.max(this.#queuedAt, this.#fallback?.servedAt ?? -Infinity);
    return Math.max(this.#recognition.unservedSince ?? NEVER, servedAt) + this.#context.options.outageTimeoutMs;
  }

  get #watching(): boolean {
    return this.#context.options.policy.clientPaced && this.#phase === 'open' && !this.#clientWaits;
  }

  get #idleAt(): WallMs {
    return this.#watching ? this.#watch.aliveAt + this.#context.options.idleTimeoutMs : NEVER;
  }

  get #pingAt(): WallMs {
    const { endpointing } = this.#turn;
    if (endpointing === null || !this.#pauseMatters) return NEVER;
    return this.#watch.pingAt((1000 * endpointing) / this.#context.lengths.second);
  }

  get #pauseMatters(): boolean {
    return this.#watching && (this.#inTurn || this.#announcer.awaitsClientStop);
  }

  get #inTurn(): boolean {
    return !this.#turn.quiet || this.#turn.open || this.#recognition.text.words.length > 0;
  }

  /** When `#advance` has work that no input will bring. */
  get #dueAt(): WallMs {
    if (this.#phase === 'delivering') return this.#delivery.dueAt;
    const { head, activeAt, throttledUntil } = this.#turn.requests;
    const headDueAt = !head ? NEVER : activeAt === null ? throttledUntil : this.#answerBy(activeAt);
    const recognitionDueAt = Math.min(this.#recognition.dueAt, this.#fallback?.dueAt ?? NEVER);
    return Math.min(headDueAt, recognitionDueAt, this.#delivery.dueAt, this.#announcer.dueAt);
  }

  #requestClose(now: WallMs): void {
    if (this.#phase !== 'open') return;
    this.#phase = 'closing';
    this.#turn.request('close', this.receivedSamples, now);
  }

  /** Keeps the first cause, except that any cause replaces the client's own close. */
  #stop(cause: EndCause, now: WallMs): void {
    if (this.#phase === 'over') return;
    if (this.#endCause === 'closed') this.#endCause = cause;
    this.#requestClose(now);
    const reached = Math.max(this.#recognition.sentTo, this.decodedSamples);
    this.#turn.stop(reached + this.#context.lengths.ofMs(LAST_WORDS_MS));
  }

  #settle(now: WallMs): void {
    if (this.#phase === 'over') return;
    if (this.#turn.requests.flooded && !this.#turn.stopping) this.#stop('finalizeFlood', now);
    this.#advance(now);
    if (this.#phase === 'delivering' && !this.#delivery.busy) {
      this.#outbox.push({ type: 'ended', cause: this.#endCause });
      this.#release();
    } else {
      this.#log.dropBefore(Math.min(this.#recognition.keepFrom, this.#delivery.keepFrom));
      this.#clientWaits = this.#turn.asked || this.#recognition.behind || this.#delivery.busy;
      this.#setAlarm(Math.min(this.#dueAt, this.#outageAt, this.#idleAt, this.#pingAt));
    }
    this.#emit();
  }

  /** Makes every cut that can be made now, and sends what is ready. */
  #advance(now: WallMs): void {
    const outage = this.#turn.stopping && now >= this.#outageAt;
    while (this.#phase !== 'delivering') {
      this.#fallback?.choose(now, this.#recognizers.queued?.());
      const cut = this.#recognition.hear(now);
      if (cut) {
        this.#deliver({ ...cut, truncated: false, timing: null }, cut.origin.cut, now);
        continue;
      }
      this.#announcer.advance(this.#recognition, now);
      const { head } = this.#turn.requests;
      const answer = head && this.#resolve(head, now, outage);
      if (!answer) break;
      this.#answer(head, answer, now);
    }
    this.#delivery.send([], now, this.#turn.stopping);
    if (this.#phase !== 'delivering') this.#delivery.show(this.#recognition.text);
  }

  /** `outage`: no backend is coming, so the request does not wait for one. */
  #resolve(request: CutRequest, now: WallMs, outage: boolean): Answer | null {
    const { requests, stopping } = this.#turn;
    const atOnce = this.#recognition.answerAtOnce(request);
    if (atOnce || !requests.activate(request, now, stopping)) return atOnce;
    const answer = this.#recognition.resolve(request, now);
    if (answer) return answer;

    const answerBy = this.#answerBy(requests.activeAt ?? now);
    const overdue = now >= answerBy || (answerBy < NEVER && this.#recognition.progress.outOfRetries);
    if (!outage && !overdue) return null;
    if (!stopping && this.#fallback?.takeOver()) return this.#recognition.resolve(request, now);
    return this.#recognition.giveUp(request, now);
  }

  /** When to give up on an answer. Never for an endpoint alone or a recording's end: those are better late than cut. */
  #answerBy(activeAt: WallMs): WallMs {
    const { options, lengths } = this.#context;
    const asked = this.#turn.requests.firstAsked;
    if (!asked) return NEVER;
    const backlogged = asked.cause === 'close' && asked.at - this.decodedSamples > lengths.ofMs(LONG_BACKLOG_MS);
    if ((!options.policy.urgent || backlogged) && !this.#turn.stopping) return NEVER;
    const { at, paceMs } = this.#recognition.progress;
    return Math.max(activeAt, asked.requestedAt, this.#answeredAt, at) + paceMs + options.finalizeTimeoutMs;
  }

  #answer({ cause, requestedAt, soundEnd, at }: CutRequest, { connectedAt = 0, ...cut }: Answer, now: WallMs): void {
    const activeAt = this.#turn.requests.activeAt ?? now;
    const timing = { requestedAt, activeAt, connectedAt: Math.max(activeAt, connectedAt), answeredAt: now };
    this.#turn.requests.removeHead();
    this.#deliver({ ...cut, cause, endsTurn: true, timing }, soundEnd, now);
    this.#answeredAt = now;
    if (cause !== 'close') return;
    this.#phase = 'delivering';
    this.#announcer.endUtterance(this.#recognition.text, at, now);
  }

  #deliver(cut: MadeCut, soundEnd: ClientSample, now: WallMs): void {
    this.#fallback?.afterCut(cut);
    this.#turn.cutAt(this.#delivery.add(cut, soundEnd, now));
  }

  /** A deadline that moves later costs nothing: the wake that is set finds nothing due, and sets the next. */
  #setAlarm(dueAt: WallMs): void {
    if (dueAt >= this.#wakeAt) return;
    this.#wakeAt = dueAt;
    this.#ports.wakeAt(dueAt);
  }

  #release(): void {
    this.#phase = 'over';
    this.#primary.close();
    this.#fallback?.standIn?.close();
    this.#delivery.close();
    this.#log.clear();
  }

  #emit(): void {
    if (this.#emitting) return;
    this.#emitting = true;
    try {
      for (let event = this.#outbox.shift(); event; event = this.#outbox.shift()) this.#ports.emit(event);
    } finally {
      this.#emitting = false;
    }
  }
}
