import type { ClientSample, WallMs } from '../contract/clocks.js';
import type { Hypothesis, Leg, LegFailure } from '../contract/leg.js';
import { AudioLog } from './audio-log.js';
import { ClientWatch } from './client-watch.js';
import { Endpointer } from './endpointer.js';
import type { EndCause, SessionEvent } from './events.js';
import { Legs } from './legs.js';
import { spansOf } from './lengths.js';
import { type Mark, Marks } from './marks.js';
import type { SessionOptions, SessionPorts } from './options.js';
import type { Parts } from './parts.js';
import { Progress } from './progress.js';
import { Sounds } from './sounds.js';
import { BEGINNING, Transcript } from './transcript.js';

const NEVER: WallMs = Number.POSITIVE_INFINITY;

/**
 * One client's stream, from its first sample to its last final, over as many legs as that takes.
 *
 * It has no socket, clock or promise. Each input brings the time with it, changes some state, and ends in `#settle`,
 * which does all that has become possible. Events go out only after that, so a listener may call straight back in.
 */
export class Session {
  readonly #parts: Parts;
  readonly #ports: SessionPorts;
  readonly #legs: Legs;
  readonly #progress: Progress;
  readonly #endpointer: Endpointer;
  readonly #watch: ClientWatch;
  readonly #outbox: SessionEvent[] = [];
  #now: WallMs;
  #wakeAt: WallMs = NEVER;
  #lastMarkAt: ClientSample;
  #ending: EndCause | null = null;
  #hopeless = false;
  #over = false;
  #emitting = false;

  constructor(options: SessionOptions, ports: SessionPorts, now: WallMs) {
    const from = options.resume ?? BEGINNING;
    const spans = spansOf(options);
    const sounds = new Sounds(from.cut);
    const marks = new Marks();
    this.#parts = {
      options,
      spans,
      sounds,
      marks,
      log: new AudioLog(from.replayFrom),
      transcript: new Transcript(from, sounds),
      emit: (event) => this.#outbox.push(event),
    };
    this.#ports = ports;
    this.#now = now;
    this.#lastMarkAt = from.cut;
    this.#watch = new ClientWatch(options.idleTimeoutMs, options.endpointingMs, now);
    this.#legs = new Legs(this.#parts, (reason) =>
      ports.openLeg({ reason, urgent: () => options.live && marks.firstAsked !== undefined }),
    );
    this.#progress = new Progress(this.#parts, this.#legs);
    this.#endpointer = new Endpointer(options.detector, from.replayFrom, spans.endpointing ?? spans.preRoll, {
      sound: (start, end) => sounds.add(start, end),
      speechStarted: (at) => {
        if (at >= from.cut) this.#progress.speechStarted(at);
      },
      paused: (at, speechEnd) => {
        // The frame that straddles a Finalize is judged after it, and is not new speech.
        const unanswered = speechEnd - options.detector.frameSamples >= this.#lastMarkAt;
        if (unanswered && spans.endpointing !== null) this.#mark('endpoint', at);
      },
    });
  }

  get receivedSamples(): ClientSample {
    return this.#parts.log.end;
  }

  /** The end of the audio that has been decoded or gated. */
  get decodedSamples(): ClientSample {
    return this.#progress.position;
  }

  /** What there is to bill, since the session first began: the audio decoded or gated, less gaps. */
  get meteredSamples(): number {
    const position = this.#progress.position;
    return position - this.#parts.transcript.gapSamplesBefore(position);
  }

  get backlogSamples(): number {
    return Math.max(0, this.receivedSamples - this.decodedSamples);
  }

  /** A session that is being stopped counts as empty, so that a spent budget does not claim a second one for it. */
  get bufferedBytes(): number {
    return this.#progress.stopping ? 0 : this.#parts.log.bytes;
  }

  /** Until this much more audio has come nothing can follow from it, so a driver may hold it until its next input. */
  get slackSamples(): number {
    const { log, marks, spans } = this.#parts;
    const feed = this.#legs.current?.feed;
    if (!feed || marks.head) return 0;
    const { pauseAt } = this.#endpointer;
    const windowAt = this.#progress.gated ? Number.POSITIVE_INFINITY : feed.nextWindowAt;
    return Math.min(windowAt, pauseAt ?? log.end + spans.onsetDelay) - log.end;
  }

  start(now: WallMs): void {
    this.#legs.want('start', now);
    this.#settle(now);
  }

  /** Mono samples at the session's rate, which are copied. */
  audio(samples: Int16Array, now: WallMs): void {
    if (this.#ending) return;
    const { log, options, spans } = this.#parts;
    this.#now = now;
    this.#watch.audio((samples.length * 1000) / options.sampleRate, now);
    log.append(samples);
    this.#endpointer.push(samples);
    if (this.backlogSamples > spans.maxBacklog) this.#stop('backlog', now);
    this.#settle(now);
  }

  finalize(now: WallMs): void {
    if (this.#ending) return;
    this.#now = now;
    this.#watch.message(now);
    this.#mark('finalize', this.receivedSamples);
    if (this.#parts.marks.flooded) this.#stop('finalizeFlood', now);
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
    this.#ending ??= 'aborted';
    this.#outbox.length = 0;
    this.#release();
  }

  /** Asks the session to leave its backend, at a pause if one comes soon. */
  move(now: WallMs): void {
    this.#legs.move(now);
    this.#settle(now);
  }

  legOpened(leg: Leg, now: WallMs): void {
    if (this.#over) {
      leg.close('spent');
      return;
    }
    this.#legs.opened(leg, now);
    this.#progress.made(now);
    this.#settle(now);
  }

  legResult(hypothesis: Hypothesis, now: WallMs): void {
    if (this.#progress.behind) this.#watch.excuse(now);
    this.#legs.accept(hypothesis, now);
    this.#progress.made(now);
    this.#progress.decoded();
    this.#settle(now);
  }

  legFailed(cause: LegFailure, now: WallMs): void {
    this.#legs.fail(cause, now);
    this.#settle(now);
  }

  wake(now: WallMs): void {
    this.#wakeAt = NEVER;
    if (this.#over) return;
    if (now >= this.#stallAt) this.#legs.fail('stalled', now);
    if (now >= this.#legs.outageAt) {
      this.#hopeless = true;
      this.#stop('outage', now);
    }
    if (now >= this.#idleAt) this.#stop('idle', now);
    if (now >= this.#pingAt) {
      this.#watch.ping();
      this.#ports.pingClient();
    }
    this.#settle(now);
  }

  get #stallAt(): WallMs {
    return this.#legs.current?.stallAt(this.#parts.options.stallMs) ?? NEVER;
  }

  get #watching(): boolean {
    return this.#parts.options.live && !this.#ending && !this.#progress.behind;
  }

  get #idleAt(): WallMs {
    return this.#watching ? this.#watch.idleAt : NEVER;
  }

  get #pingAt(): WallMs {
    return this.#inTurn && this.#watching ? this.#watch.pingAt : NEVER;
  }

  get #inTurn(): boolean {
    return !this.#progress.quiet || this.#parts.transcript.checkpoint.turnOpen;
  }

  #clientPaused(now: WallMs): void {
    if (!this.#inTurn || !this.#watching) return;
    this.#now = now;
    this.#mark('endpoint', this.receivedSamples);
    this.#settle(now);
  }

  #mark(cause: Mark['cause'], at: ClientSample): void {
    const { marks, sounds } = this.#parts;
    // A resumed client may not have sent all of the overlap yet.
    this.#lastMarkAt = Math.max(at, this.#lastMarkAt);
    marks.add(cause, this.#lastMarkAt, Math.min(sounds.lastEnd, this.#lastMarkAt), this.#now);
  }

  #end(cause: EndCause, now: WallMs): void {
    if (this.#ending) return;
    this.#ending = cause;
    this.#now = now;
    this.#mark('close', this.receivedSamples);
  }

  #stop(cause: EndCause, now: WallMs): void {
    if (this.#over) return;
    this.#end(cause, now);
    if (this.#ending === 'closed') this.#ending = cause;
    this.#progress.stop();
  }

  #settle(now: WallMs): void {
    if (this.#over) return;
    this.#progress.advance(now, this.#hopeless);
    if (this.#progress.closed) {
      this.#outbox.push({ type: 'ended', cause: this.#ending ?? 'closed' });
      this.#release();
    } else {
      // A deadline that moves later costs nothing: the wake that is set finds nothing due, and sets the next.
      const dueAt = Math.min(this.#stallAt, this.#legs.outageAt, this.#progress.dueAt, this.#idleAt, this.#pingAt);
      if (dueAt < this.#wakeAt) {
        this.#wakeAt = dueAt;
        this.#ports.wakeAt(dueAt);
      }
    }
    this.#deliver();
  }

  #release(): void {
    this.#over = true;
    this.#legs.close('spent');
    this.#parts.log.clear();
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
