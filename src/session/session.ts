import type { ClientSample, WallMs } from '../contract/clocks.js';
import { AudioClock } from './audio-clock.js';
import { AudioLog } from './audio-log.js';
import { BEGINNING } from './checkpoint.js';
import { ClientWatch } from './client-watch.js';
import { Delivery } from './delivery/delivery.js';
import { SecondPass, type SecondPassOptions } from './delivery/second-pass.js';
import type { EndCause, SessionEvent } from './events.js';
import { lengthsOf } from './lengths.js';
import type { SessionOptions, SessionPorts, SessionSettings } from './options.js';
import { Pipeline } from './pipeline.js';
import type { Recognition, RecognitionContext } from './recognition/recognition.js';
import { SpokenLanguage } from './recognition/spoken-language.js';
import { Turn } from './turn/turn.js';

const NEVER: WallMs = Number.POSITIVE_INFINITY;
/** A wake that comes this late shows that the driver was not running, and so could neither read nor ping. */
const HELD_UP_MS = 1000;

/** What turns a session's audio into words. */
export interface Recognizers {
  recognition(context: RecognitionContext): Recognition;
  readonly secondPass?: SecondPassOptions | undefined;
  /** Backends are up, and the session is only waiting for its turn at them. That is no outage. */
  queued?(): boolean;
}

/** `ending`: the close request is placed. `over`: nothing more happens. */
type Life = { readonly phase: 'open' | 'over' } | { readonly phase: 'ending'; readonly cause: EndCause };

/**
 * One channel of a client's audio, from its first sample to its last final.
 *
 * It has no socket, clock or promise. Each input brings the time with it, changes some state, and ends in `#settle`,
 * which does all that has become possible. Events go out only after that, so a listener may call straight back in.
 */
export class Session {
  readonly #context: RecognitionContext;
  readonly #ports: SessionPorts;
  readonly #recognizers: Recognizers;
  readonly #log: AudioLog;
  readonly #turn: Turn;
  readonly #recognition: Recognition;
  readonly #delivery: Delivery;
  readonly #pipeline: Pipeline;
  readonly #watch: ClientWatch;
  readonly #clock: AudioClock;
  readonly #outbox: SessionEvent[] = [];
  #life: Life = { phase: 'open' };
  #endpointingMs: number | null;
  #wakeAt: WallMs = NEVER;
  #queuedAt: WallMs = Number.NEGATIVE_INFINITY;
  #wasBehind = false;
  #emitting = false;

  constructor(options: SessionOptions, ports: SessionPorts, recognizers: Recognizers, now: WallMs) {
    const from = options.resume ?? BEGINNING;
    const lengths = lengthsOf(options);
    const emit = (event: SessionEvent): void => void this.#outbox.push(event);
    const language = new SpokenLanguage(options.language, from.language);
    this.#ports = ports;
    this.#recognizers = recognizers;
    this.#endpointingMs = options.endpointingMs;
    this.#watch = new ClientWatch(options.idleTimeoutMs, now);
    this.#clock = new AudioClock(options.clock ?? false, lengths, from.cut);
    this.#log = new AudioLog(from.replayFrom);
    this.#turn = new Turn(options, lengths, from, now);
    this.#context = { options, lengths, language, audio: this.#log, turn: this.#turn, origin: from, report: emit };
    this.#recognition = recognizers.recognition(this.#context);
    const secondPass = recognizers.secondPass ? new SecondPass(this.#context, recognizers.secondPass) : null;
    this.#delivery = new Delivery(this.#context, from, secondPass, emit);
    this.#pipeline = new Pipeline(this.#context, this.#turn, this.#recognition, this.#delivery, this.#clock);
  }

  get receivedSamples(): ClientSample {
    return this.#log.end;
  }

  /** The end of the audio that has been decoded or gated. */
  get decodedSamples(): ClientSample {
    return this.#pipeline.position;
  }

  /** What there is to bill, since the session first began: the audio decoded or gated, less gaps. */
  get meteredSamples(): number {
    return this.#pipeline.position - this.#pipeline.gapSamples;
  }

  get backlogSamples(): number {
    return Math.max(0, this.#log.end - this.decodedSamples);
  }

  /** The backlog that keeps the backends busy. A file need be read no further ahead. */
  get readAheadSamples(): number {
    return this.#recognition.readAhead;
  }

  /** A session that is being stopped counts as empty, so that a spent budget does not claim a second one for it. */
  get bufferedBytes(): number {
    return this.#turn.stopping ? 0 : this.#log.bytes;
  }

  /** Until this much more audio has come nothing can follow from it, so a driver may hold it until its next input. */
  get slackSamples(): number {
    return this.#turn.asked ? 0 : Math.min(this.#recognition.needsAudioAt, this.#turn.changesAt) - this.#log.end;
  }

  start(now: WallMs): void {
    this.#settle(now);
  }

  /** Mono samples at the session's rate, which are copied. */
  audio(samples: Int16Array, now: WallMs): void {
    if (this.#life.phase !== 'open') return;
    const { options, lengths } = this.#context;
    this.#watch.audio((samples.length * 1000) / options.sampleRate, now);
    if (samples.length > 0) this.#clock.audio(now);
    this.#log.append(samples);
    this.#turn.hear(samples, now);
    if (this.backlogSamples > lengths.maxBacklog) this.#stop('backlog', now);
    this.#settle(now);
  }

  finalize(now: WallMs): void {
    if (this.#life.phase !== 'open') return;
    this.#watch.message(now);
    this.#turn.request('finalize', this.receivedSamples, now);
    this.#settle(now);
  }

  /** Changes the settings that are given, for the audio that follows. */
  configure(settings: Partial<SessionSettings>, now: WallMs): void {
    if ('language' in settings) this.#context.language.ask(settings.language);
    this.#clock.on = settings.clock ?? this.#clock.on;
    if (settings.endpointingMs !== undefined) {
      this.#endpointingMs = settings.endpointingMs;
      this.#turn.setEndpointing(settings.endpointingMs);
    }
    this.#settle(now);
  }

  keepAlive(now: WallMs): void {
    if (this.#watch.message(now)) this.#clientPaused(now);
  }

  pong(now: WallMs): void {
    if (this.#watch.pong()) this.#clientPaused(now);
  }

  /** Decodes everything that has been received, and ends. */
  close(now: WallMs): void {
    this.#end('closed', now);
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

  /** Called after a backend has told the recognition something, or the detector has given a late verdict. */
  update(now: WallMs): void {
    if (this.#wasBehind) this.#watch.restart(now);
    this.#settle(now);
  }

  /** Only this blames anyone for being late, so a driver can first read what came while it was itself held up. */
  wake(now: WallMs): void {
    const dueAt = this.#wakeAt;
    this.#wakeAt = NEVER;
    if (this.#life.phase === 'over') return;
    if (this.#wasBehind || now - dueAt >= HELD_UP_MS) this.#watch.restart(now);
    this.#recognition.wake(now);
    if (this.#recognizers.queued?.()) this.#queuedAt = now;
    if (now >= this.#outageAt) this.#stop('outage', now);
    // A wake that was set for something earlier may come ahead of audio that has waited. The next one judges.
    if (Math.min(now, dueAt) >= this.#idleAt) this.#stop('idle', now);
    if (now >= this.#pingAt) {
      this.#watch.ping();
      this.#ports.pingClient();
    }
    this.#settle(now);
  }

  get #outageAt(): WallMs {
    const since = this.#recognition.unservedSince;
    return since === null ? NEVER : Math.max(since, this.#queuedAt) + this.#context.options.outageTimeoutMs;
  }

  get #watching(): boolean {
    return this.#context.options.policy.clientPaced && this.#life.phase === 'open' && !this.#wasBehind;
  }

  get #idleAt(): WallMs {
    return this.#watching ? this.#watch.idleAt : NEVER;
  }

  get #pingAt(): WallMs {
    const endpointingMs = this.#endpointingMs;
    return endpointingMs !== null && this.#pauseMatters ? this.#watch.pingAt(endpointingMs) : NEVER;
  }

  get #pauseMatters(): boolean {
    return this.#watching && (this.#inTurn || this.#clock.wantsProof);
  }

  get #inTurn(): boolean {
    return !this.#turn.quiet || this.#turn.open || this.#recognition.text.words.length > 0;
  }

  #clientPaused(now: WallMs): void {
    if (!this.#pauseMatters) return;
    this.#clock.clientStopped(now);
    if (this.#inTurn) this.#turn.request('endpoint', this.receivedSamples, now);
    this.#settle(now);
  }

  /** The first cause stands, unless it was only a close. */
  #end(cause: EndCause, now: WallMs): void {
    const life = this.#life;
    if (life.phase === 'open') this.#turn.request('close', this.receivedSamples, now);
    else if (life.phase !== 'ending' || life.cause !== 'closed') return;
    this.#life = { phase: 'ending', cause };
  }

  #stop(cause: EndCause, now: WallMs): void {
    if (this.#life.phase === 'over') return;
    this.#end(cause, now);
    this.#turn.stop(Math.max(this.#recognition.sentTo, this.#pipeline.position) + this.#context.lengths.lastWords);
  }

  #settle(now: WallMs): void {
    if (this.#life.phase === 'over') return;
    if (this.#turn.requests.flooded && !this.#turn.stopping) this.#stop('finalizeFlood', now);
    this.#pipeline.advance(now, this.#turn.stopping && now >= this.#outageAt);
    if (this.#life.phase === 'ending' && this.#pipeline.finished) {
      this.#outbox.push({ type: 'ended', cause: this.#life.cause });
      this.#release();
    } else {
      this.#log.dropBefore(this.#pipeline.keepFrom);
      this.#wasBehind = this.#pipeline.behind;
      this.#setAlarm(Math.min(this.#pipeline.dueAt, this.#outageAt, this.#idleAt, this.#pingAt));
    }
    this.#deliver();
  }

  /** A deadline that moves later costs nothing: the wake that is set finds nothing due, and sets the next. */
  #setAlarm(dueAt: WallMs): void {
    if (dueAt >= this.#wakeAt) return;
    this.#wakeAt = dueAt;
    this.#ports.wakeAt(dueAt);
  }

  #release(): void {
    this.#life = { phase: 'over' };
    this.#recognition.close();
    this.#delivery.close();
    this.#log.clear();
  }

  #deliver(): void {
    if (this.#emitting) return;
    this.#emitting = true;
    try {
      for (let event = this.#outbox.shift(); event; event = this.#outbox.shift()) this.#ports.emit(event);
    } finally {
      this.#emitting = false;
    }
  }
}
