import type { Context } from '@opentelemetry/api';
import type { Pool } from '../../backend/pool.js';
import type { Seat } from '../../backend/seat.js';
import type { WallMs } from '../../contract/clocks.js';
import type { StreamFacts, StreamRequest } from '../../dialects/dialect.js';
import { BelayError } from '../../protocol/errors.js';
import type { Checkpoint, SessionEvent } from '../../session/events.js';
import { Session } from '../../session/session.js';
import { within } from '../../store/deadline.js';
import type { Lease } from '../../tenancy/lease.js';
import { EnergyDetector } from '../../voice/energy-detector.js';
import { explain } from '../explain.js';
import { Observer } from '../observe/observer.js';
import type { Services } from '../services.js';
import { Alarm } from './alarm.js';
import type { Account, Holder } from './budget.js';
import { endError, leaving, mannerOf, tooLong } from './endings.js';

/** A file is read no further ahead of its recognizer than this. */
const FILE_BACKLOG_SECONDS = 20;
/** How long a session that may not go on gets to deliver the text at hand. */
const EVICTION_MS = 1000;
/** A frozen backend may never let go of its connection. */
const VACATE_WITHIN_MS = 500;

/** Where a stream's results go. */
export interface StreamClient {
  event(event: SessionEvent): void;
  /** The last call. Null means that `close()` was honoured in full. */
  ended(error: BelayError | null): void;
  ping?(): void;
  /** Hands over any audio that it has held back under `slackSamples`. It is called before every other input. */
  catchUp?(): void;
  /** An input has been dealt with, so `slackSamples` may have changed. */
  mayLag?(): void;
  /** Bytes that wait on the client's side of the stream, which count against the same budgets. */
  readonly heldBytes?: number;
  /** It can go on at another gateway from any final. */
  readonly resumable?: boolean;
}

export interface Admitted {
  readonly request: StreamRequest;
  readonly live: boolean;
  readonly pool: Pool;
  readonly lease: Lease;
  /** What a checkpoint is bound to. */
  readonly format: string;
  readonly checkpoint: Checkpoint | null;
  readonly trace: Context;
}

/**
 * The one driver of a session, whatever its dialect: it ties the core to a seat, a lease, the clock and a client.
 * No method throws. An exception ends this stream alone, and every ending returns all that it holds.
 */
export class Stream implements StreamFacts, Holder {
  readonly id: string;
  readonly pool: string;
  readonly sampleRate: number;
  readonly startedAtMs: number;
  readonly request: StreamRequest;
  readonly #services: Services;
  readonly #admitted: Admitted;
  readonly #session: Session;
  readonly #seat: Seat;
  readonly #account: Account;
  readonly #observer: Observer;
  readonly #maxSamples: number;
  readonly #wake = new Alarm(() => this.#input((now) => this.#session.wake(now)));
  /** The session's length at first and, once it is failing, the end of its grace. */
  readonly #deadline = new Alarm(() => this.#overdue());
  #client: StreamClient | undefined;
  #state: 'open' | 'closing' | 'flushing' | 'aborting' | 'over' = 'open';
  #closedByClient = false;
  #error: BelayError | null = null;
  #roomMade: (() => void) | undefined;

  constructor(services: Services, admitted: Admitted) {
    const { request, live, pool, lease } = admitted;
    const { sampleRate, finalize, gateSilence } = pool.config;
    const settings = services.config.session;
    const { endpointingMs = settings.endpointingMs, utteranceEndMs = null } = request;
    this.id = lease.sessionId;
    this.pool = pool.name;
    this.sampleRate = sampleRate;
    this.startedAtMs = lease.startedAtMs;
    this.request = request;
    this.#services = services;
    this.#admitted = admitted;
    this.#maxSamples = live ? Math.round(lease.limits.maxSessionSeconds * sampleRate) : Infinity;
    const session = new Session(
      {
        ...settings,
        sampleRate,
        detector: new EnergyDetector(sampleRate),
        live,
        endpointingMs: endpointingMs === null ? null : Math.max(endpointingMs, settings.minEndpointingMs),
        utteranceEndMs,
        finalize,
        gateSilence,
        resume: admitted.checkpoint,
      },
      {
        openLeg: (leg) => this.#seat.open(leg),
        emit: (event) => this.#emit(event),
        pingClient: () => this.#client?.ping?.(),
        wakeAt: (time) => this.#wake.set(time),
      },
      performance.now(),
    );
    this.#session = session;
    this.#seat = pool.seat(
      lease.slot,
      {
        opened: (leg) => {
          this.#observer.legOpened();
          this.#input((now) => session.legOpened(leg, now));
        },
        result: (hypothesis) => this.#input((now) => session.legResult(hypothesis, now)),
        failed: (cause) => this.#input((now) => session.legFailed(cause, now)),
        move: () => this.#input((now) => session.move(now)),
      },
      { language: request.language, live, traceparent: (request) => this.#observer.spans.traceparent(request) },
    );
    this.#observer = new Observer(services, admitted, session, this.#seat);
    this.#account = services.budget.open(this, lease.principal.tenant, lease.limits.maxBufferedMiB);
    services.streams.add(this);
  }

  get audioSeconds(): number {
    return this.#session.receivedSamples / this.sampleRate;
  }

  /** Until this much more audio has come, the session can do nothing with it. */
  get slackSamples(): number {
    return this.#session.slackSamples;
  }

  get backlogBytes(): number {
    return this.#session.backlogSamples * Int16Array.BYTES_PER_ELEMENT + (this.#client?.heldBytes ?? 0);
  }

  seal(checkpoint: Checkpoint): string {
    const { lease, format } = this.#admitted;
    return lease.seal(format, (checkpoint.cut - checkpoint.gapSamples) / this.sampleRate, checkpoint);
  }

  /** An admitted stream must be given either this or `drop`. */
  start(client: StreamClient): void {
    const { lease, live } = this.#admitted;
    this.#client = client;
    lease.attach({ audioSeconds: () => this.#session.meteredSamples / this.sampleRate, end: (why) => this.fail(why) });
    if (live)
      this.#deadline.set(performance.now() + lease.startedAtMs + lease.limits.maxSessionSeconds * 1000 - Date.now());
    this.#input((now) => this.#session.start(now));
    if (this.#error) this.fail(this.#error);
  }

  /** Mono samples at `sampleRate`, valid only during the call. This runs for every frame, so it makes no closure. */
  audio(samples: Int16Array, now: WallMs = performance.now()): void {
    if (this.#state !== 'open') return;
    try {
      const room = this.#maxSamples - this.#session.receivedSamples;
      this.#session.audio(samples.length > room ? samples.subarray(0, Math.max(room, 0)) : samples, now);
      if (samples.length > room) throw tooLong(this.#admitted.lease);
      this.account();
    } catch (error) {
      this.fail(error);
    }
  }

  /** For a file: resolves when more audio is welcome, with false if the stream takes no more. */
  async room(): Promise<boolean> {
    while (this.#state === 'open' && this.#session.backlogSamples > FILE_BACKLOG_SECONDS * this.sampleRate) {
      await new Promise<void>((resolve) => {
        this.#roomMade = resolve;
      });
    }
    return this.#state === 'open';
  }

  finalize(): void {
    this.#input((now) => this.#session.finalize(now));
  }

  keepAlive(): void {
    this.#input((now) => this.#session.keepAlive(now));
  }

  pong(): void {
    this.#input((now) => this.#session.pong(now));
  }

  /** The client has sent everything: transcribe it all, and end. */
  close(): void {
    if (this.#state !== 'open') return;
    this.#state = 'closing';
    this.#closedByClient = true;
    this.#input((now) => this.#session.close(now));
  }

  /** Delivers the text so far, as far as the cause allows, and ends with it. The first cause stands. */
  fail(cause: unknown): void {
    if (this.#state === 'over') return;
    const error = explain(cause, this.#observer.log);
    this.#error ??= error;
    if (!this.#client) return;
    const manner = mannerOf(error);
    if (manner === 'flush') this.#catchUp();
    if (manner === 'drop' || (error.code === 'INTERNAL' && this.#state === 'aborting')) this.drop();
    else if (manner === 'abort') this.#abort(EVICTION_MS);
    else if (this.#state === 'open' || this.#state === 'closing') {
      this.#state = 'flushing';
      this.#deadline.set(performance.now() + this.#graceMs);
      this.#input((now) => this.#session.close(now));
    }
  }

  /** Ends at once, with no more text: the client has gone, or cannot take any. */
  drop(error: BelayError | null = this.#error): void {
    this.#end(error ?? new BelayError('BAD_REQUEST', 'the client left'), error?.code ?? 'disconnected');
  }

  /** Brings the budgets up to date. It may end this stream, or another. */
  account(): void {
    this.#account.update(this.#session.bufferedBytes + (this.#client?.heldBytes ?? 0));
  }

  get #graceMs(): number {
    return 2 * this.#services.config.session.finalizeTimeoutMs;
  }

  #input(input: (now: WallMs) => void): void {
    this.#catchUp();
    if (this.#state === 'over') return;
    try {
      input(performance.now());
      this.account();
      this.#client?.mayLag?.();
    } catch (error) {
      this.fail(error);
    }
    this.#roomMade?.();
  }

  /** Not once it is being ended: that may happen inside another stream's decoder, whose buffers are shared. */
  #catchUp(): void {
    if (this.#state === 'open') this.#client?.catchUp?.();
  }

  #abort(withinMs: number): void {
    if (this.#state === 'aborting') return;
    this.#state = 'aborting';
    this.#deadline.set(performance.now() + withinMs);
    this.#input((now) => this.#session.abort(now));
  }

  #overdue(): void {
    if (this.#state === 'open') this.fail(tooLong(this.#admitted.lease));
    else if (this.#state === 'flushing') this.#abort(this.#graceMs);
    else if (this.#state === 'aborting') this.drop();
  }

  #emit(event: SessionEvent): void {
    if (event.type === 'ended') {
      const whole = event.cause === 'closed' && this.#closedByClient;
      const error = whole ? null : (this.#error ?? endError(event.cause, this.#services.config.session));
      this.#end(error, error?.code ?? 'closed');
      return;
    }
    this.#client?.event(event);
    this.#observer.event(event);
    const movable = event.type === 'final' && event.cause !== 'close' && this.#state === 'open';
    if (movable && this.#services.draining && this.#client?.resumable) this.drop(leaving());
  }

  #end(error: BelayError | null, outcome: string): void {
    if (this.#state === 'over') return;
    this.#state = 'over';
    this.#wake.cancel();
    this.#deadline.cancel();
    this.#account.close();
    this.#session.dispose();
    this.#roomMade?.();
    // The client hears last, so that one that connects again at once finds its own place free.
    void within(VACATE_WITHIN_MS, this.#seat.release())
      .then(() => {
        this.#admitted.lease.release();
        this.#observer.ended(outcome);
        this.#client?.ended(error);
      })
      .catch((thrown) => explain(thrown, this.#observer.log))
      .finally(() => this.#services.streams.delete(this));
  }
}
