import { setTimeout as sleep } from 'node:timers/promises';
import type { CutRequest } from '../contract/cut-request.js';
import type { Leg, LegRequest } from '../contract/leg.js';
import { STREAM_HEADERS } from '../protocol/sherpa.js';
import { within } from '../store/deadline.js';
import type { Slot } from '../store/slots.js';
import type { Backend, Occupant } from './backend.js';
import { Connection } from './connection.js';
import { BackendFault } from './fault.js';
import type { Profile } from './profile.js';
import { type LegListener, SocketLeg } from './socket-leg.js';

/** A server can take a moment to notice that the last leg in this slot has gone. */
const RETRIES_WHEN_FULL_MS = { engine: [5, 15], cpp: [5, 15], python: [10, 20, 40, 80, 160] } as const;
/** A backend can pass every canary and still fail on one session's audio, which must not be replayed at full speed. */
const PAUSES_BETWEEN_FAILOVERS_MS = [0, 0, 0, 100, 250, 500, 1000];
const FAILOVERS_FORGOTTEN_AFTER_MS = 3000;
const LANGUAGE_TAG = /^[\w-]{1,35}$/;

/** None of these is called from inside a call to the seat or its leg, or after `release`. */
export interface SeatListener extends LegListener {
  opened(leg: Leg): void;
  /** A slot is held on another backend. The session should replace its leg at its next pause. */
  move(): void;
}

export interface SeatOptions {
  readonly language: string | undefined;
  /** False for a file, which yields to live streams. */
  readonly live: boolean;
  /** The trace context for an engine: of the session for a new leg, or of the answer that is awaited. */
  traceparent(request?: CutRequest): string | undefined;
}

export interface Place {
  readonly slot: Slot;
  readonly backend: Backend;
}

/** The pool, as a seat sees it. */
export interface Venue {
  readonly sampleRate: number;
  readonly language: string | undefined;
  capitalsOnly(text: string): boolean;
  /** A slot on another backend, reserved ones included. Null when none has room. */
  elsewhere(place: Place): Promise<Place | null>;
  /** Resolves when a backend's health changes, or soon anyway: a slot may have come free. */
  changed(): Promise<void>;
}

/** One session's place in a pool. It holds a slot, opens the session's legs in it, and trades it when it must. */
export class Seat implements Occupant {
  readonly #venue: Venue;
  readonly #listener: SeatListener;
  readonly #options: SeatOptions;
  #place: Place;
  /** A slot held for the next leg. */
  #next: Place | null = null;
  #seeking: Promise<void> | undefined;
  #leg: SocketLeg | undefined;
  #leaving: SocketLeg | undefined;
  /** Resolves when the slot has no connection and no handshake in it. Undefined while that is so. */
  #vacated: Promise<void> | undefined;
  #released = false;
  #failovers = 0;
  #failoverAtMs = Number.NEGATIVE_INFINITY;

  constructor(venue: Venue, place: Place, listener: SeatListener, options: SeatOptions) {
    this.#venue = venue;
    this.#place = place;
    this.#listener = listener;
    this.#options = options;
    place.backend.occupants.add(this);
  }

  /** The address of the backend that it is on. */
  get backend(): string {
    return this.#place.backend.id;
  }

  get idle(): boolean {
    return this.#vacated === undefined;
  }

  /** Asks for a leg. It comes to `opened`, however long that takes. */
  open(request: LegRequest): void {
    void this.#open(request);
  }

  /** Closes any leg and returns the slots. Resolves once the backend has let go of the connection. */
  async release(): Promise<void> {
    this.#released = true;
    this.#leg?.close('spent');
    this.#next?.slot.release();
    await this.#vacate();
  }

  leave(): void {
    const leg = this.#leg;
    if (!leg || leg === this.#leaving) return;
    this.#leaving = leg;
    void this.#leave(leg, this.#place.backend);
  }

  sweep(): void {
    this.#leg?.sweep();
  }

  async #leave(leg: SocketLeg, backend: Backend): Promise<void> {
    const stranded = (): boolean => !leg.ended && backend.health !== 'healthy';
    while (stranded() && !(await this.#seek())) await this.#venue.changed();
    if (this.#leaving === leg) this.#leaving = undefined;
    if (leg.ended) return;
    if (backend.health === 'ejected' && backend.silent) leg.abandon('stalled');
    else if (this.#next) this.#listener.move();
  }

  async #open(request: LegRequest): Promise<void> {
    let shun = request.reason === 'failover';
    let refusals = 0;
    const pauseMs = shun ? this.#pauseBeforeFailover() : 0;
    if (pauseMs) await sleep(pauseMs);
    while (!this.#released) {
      if (shun || this.#next || this.#place.backend.health !== 'healthy') await this.#seek();
      if (this.#released) return;
      if (this.#trade()) {
        refusals = 0;
        if (this.#place.backend.health === 'draining' && (await this.#seek())) continue;
      }
      shun = false;

      const { backend } = this.#place;
      if (!backend.usable) {
        await this.#venue.changed();
        continue;
      }
      const fault = await this.#attempt(request);
      if (fault === 'opened') return;
      if (!fault) continue;

      const retryMs = fault.kind === 'full' && RETRIES_WHEN_FULL_MS[(backend.profile as Profile).flavour][refusals++];
      if (retryMs) await sleep(retryMs);
      else if (fault.kind !== 'full') backend.distrust(fault);
      else {
        backend.failed(fault);
        if (!(await this.#seek())) await this.#venue.changed();
      }
    }
  }

  #pauseBeforeFailover(): number | undefined {
    const nowMs = performance.now();
    this.#failovers = nowMs - this.#failoverAtMs < FAILOVERS_FORGOTTEN_AFTER_MS ? this.#failovers + 1 : 0;
    this.#failoverAtMs = nowMs;
    return PAUSES_BETWEEN_FAILOVERS_MS[Math.min(this.#failovers, PAUSES_BETWEEN_FAILOVERS_MS.length - 1)];
  }

  /** Tries to open a leg in the present slot. Gives nothing when things have changed, and it should choose again. */
  async #attempt(request: LegRequest): Promise<'opened' | BackendFault | undefined> {
    const { backend } = this.#place;
    await this.#vacated;
    const endTurn = request.reason === 'failover' ? await backend.replays.turn(() => request.urgent()) : undefined;
    const outcome = this.#released || !backend.usable ? undefined : await this.#connect(backend);
    if (!(outcome instanceof Connection) || this.#released) {
      endTurn?.();
      if (!(outcome instanceof Connection)) return outcome;
      return void outcome.close();
    }

    const profile = backend.profile as Profile;
    const { capitalsOnly } = profile;
    const leg = new SocketLeg(outcome, profile, backend, this.#listener, {
      live: this.#options.live,
      traceparent: (request) => this.#options.traceparent(request),
      language: this.#options.language ?? this.#venue.language,
      sampleRate: this.#venue.sampleRate,
      capitalsOnly: (text) => capitalsOnly ?? this.#venue.capitalsOnly(text),
    });
    this.#leg = leg;
    this.#listener.opened(leg);
    if (endTurn) leg.whenCaughtUp(endTurn);
    if (backend.health === 'draining') this.leave();
    return 'opened';
  }

  async #connect(backend: Backend): Promise<Connection | BackendFault | undefined> {
    const handshake = Connection.open(backend.url, this.#headers()).then(
      async (connection) => {
        if (connection.announcement === backend.profile?.announcement) return connection;
        await connection.close();
        return new BackendFault('died', 'another server has taken its address');
      },
      (fault: BackendFault) => fault,
    );
    const vacated: Promise<void> = handshake.then(async (outcome) => {
      if (outcome instanceof Connection) await outcome.closed;
      if (this.#vacated === vacated) this.#vacated = undefined;
    });
    this.#vacated = vacated;

    let outcome = await within(backend.patienceMs, handshake);
    if (!outcome) backend.stalled();
    // A slow handshake is given up only for a slot elsewhere, and is finished and closed even then.
    while (!outcome && !this.#released && !(await this.#seek())) {
      outcome = (await Promise.race([handshake, this.#venue.changed()])) ?? undefined;
    }
    if (!outcome) void handshake.then((late) => (late instanceof Connection ? late.close() : undefined));
    return outcome;
  }

  #headers(): Record<string, string> {
    const { language, live } = this.#options;
    const traceparent = this.#options.traceparent();
    return {
      [STREAM_HEADERS.results]: 'new',
      ...(traceparent && { traceparent }),
      ...(language && LANGUAGE_TAG.test(language) && { [STREAM_HEADERS.language]: language }),
      ...(!live && { [STREAM_HEADERS.priority]: 'low' }),
    };
  }

  /** Tells whether a slot is now held on another backend. */
  async #seek(): Promise<boolean> {
    if (this.#next) return true;
    this.#seeking ??= this.#venue.elsewhere(this.#place).then((next) => {
      this.#seeking = undefined;
      if (this.#released) next?.slot.release();
      else this.#next = next;
    });
    await this.#seeking;
    return this.#next !== null;
  }

  /** Moves to the slot that is held for the next leg, if there is one. */
  #trade(): boolean {
    if (!this.#next) return false;
    void this.#vacate();
    this.#place = this.#next;
    this.#next = null;
    this.#vacated = undefined;
    this.#place.backend.occupants.add(this);
    return true;
  }

  /** The slot goes back only when its connection has gone, or the backend could see one too many (G5). */
  async #vacate(): Promise<void> {
    const { slot, backend } = this.#place;
    backend.occupants.delete(this);
    await this.#vacated;
    slot.release();
  }
}
