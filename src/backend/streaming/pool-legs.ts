// The gateway's side of a streaming pool. The session core asks for a leg, and does not know where it comes from.
// `PoolLegs` holds the session's slot, connects to that slot's backend, and finds another when it fails or drains.
// `SocketLeg` speaks the wire format on one connection.
import type { LegListener, LegRequest } from '../../contract/leg.js';
import type { Policy } from '../../contract/policy.js';
import { STREAM_HEADERS } from '../../protocol/sherpa.js';
import { sleep, within } from '../../store/deadline.js';
import type { SlotOrTicket } from '../../store/slots.js';
import { languageFor } from '../languages.js';
import type { Pool } from '../pool.js';
import type { SlotSession } from '../sharing/demand.js';
import type { PoolSlot } from '../sharing/pool-slot.js';
import { SessionSlot } from '../sharing/session-slot.js';
import { BackendFault, type Connection } from '../wire/connection.js';
import { SocketLeg } from './socket-leg.js';

/** A backend can pass every canary and still fail on one session's audio, which must not be replayed at full speed. */
const PAUSES_BETWEEN_FAILOVERS_MS = [0, 0, 0, 100, 250, 500, 1000];
const FAILOVERS_FORGOTTEN_AFTER_MS = 3000;
/** While other files wait, a file keeps its slot for this long. */
const FILE_SLICE_MS = 2000;
/** How long a file may look for a pause, when a call waits for its slot. */
const FILE_YIELDS_WITHIN_MS = 300;

export interface PoolLegsOptions extends SlotSession {
  readonly language: string | undefined;
  readonly policy: Policy;
}

/** Opens one session's legs, one after another. */
export class PoolLegs {
  readonly #pool: Pool;
  readonly #listener: LegListener;
  readonly #options: PoolLegsOptions;
  readonly #slot: SessionSlot;
  readonly #language: string | undefined;
  #leg: SocketLeg | undefined;
  #leaving: SocketLeg | undefined;
  #opening = false;
  #released = false;
  #failovers = 0;
  #failoverAtMs = Number.NEGATIVE_INFINITY;

  constructor(pool: Pool, admitted: SlotOrTicket, listener: LegListener, options: PoolLegsOptions) {
    this.#pool = pool;
    this.#listener = listener;
    this.#options = options;
    this.#language = languageFor(options.language, pool.config.languages);
    this.#slot = new SessionSlot(pool, admitted, {
      ...options,
      file: options.policy.pausable,
      spare: () => !this.#opening && (options.policy.pausable || options.idle?.() === true),
      giveBack: () => this.#yieldSlot(FILE_YIELDS_WITHIN_MS),
      leave: () => this.#leave(),
      sweep: () => this.#sweep(),
    });
    pool.backends.sessions.add(this);
  }

  /** The address of the backend that it is on, or was on last. */
  get backend(): string {
    return this.#slot.lastBackend?.id ?? 'none';
  }

  /** It has no slot, though backends are up: they are busy. */
  get waitingForSlot(): boolean {
    return this.#opening && !this.#slot.held && this.#pool.backends.candidates().length > 0;
  }

  /** Asks for a leg. It comes to `opened`, however long that takes. */
  open(request: LegRequest): void {
    this.#opening = true;
    void this.#open(request);
  }

  /** Closes any leg and returns the slots. Resolves once the backend has let go of the connection. */
  release(): Promise<void> {
    this.#released = true;
    this.#pool.backends.sessions.delete(this);
    this.#leg?.close('spent');
    return this.#slot.release();
  }

  /** Gives the slot back if the session has nothing to decode, and tells whether it did. Its next leg takes another. */
  yieldIfIdle(): boolean {
    // If the session has asked for a leg again already, that is in this slot.
    if (this.#opening || !this.#slot.held || !this.#listener.releaseLeg?.() || this.#opening) return false;
    void this.#slot.vacate();
    return true;
  }

  /** Tells whether the slot is on its way back. Only a file gives up a leg that has work. */
  #yieldSlot(withinMs?: number): boolean {
    if (this.yieldIfIdle()) return true;
    if (!this.#options.policy.pausable || this.#opening) return false;
    this.#slot.requeue();
    this.#listener.move(withinMs);
    return true;
  }

  async #sweep(): Promise<void> {
    const leg = this.#leg;
    leg?.sweep();
    const { held } = this.#slot;
    if (!this.#options.policy.pausable || !held || performance.now() - held.takenAtMs < FILE_SLICE_MS) return;
    if ((await this.#pool.shares.files.contested()) && leg && !leg.ended) this.#yieldSlot();
  }

  async #leave(): Promise<void> {
    const leg = this.#leg;
    const backend = this.#slot.held?.backend;
    if (!leg || !backend || leg === this.#leaving) return;
    this.#leaving = leg;
    const stranded = (): boolean => !leg.ended && backend.health !== 'healthy';
    while (stranded() && !(await this.#slot.seek())) await this.#pool.backends.changed();
    this.#slot.dropClaim();
    if (this.#leaving === leg) this.#leaving = undefined;
    if (leg.ended) return;
    if (backend.health === 'ejected' && backend.silent) leg.abandon('stalled');
    else if (this.#slot.moving) this.#listener.move();
  }

  async #open(request: LegRequest): Promise<void> {
    const slot = this.#slot;
    let avoid = request.reason === 'failover';
    let refusals = 0;
    const pauseMs = avoid ? this.#pauseBeforeFailover() : 0;
    if (pauseMs) await sleep(pauseMs);
    while (!this.#released) {
      if (avoid || slot.moving || slot.held?.backend.health !== 'healthy') await slot.seek();
      avoid = false;
      if (slot.moving || !slot.held) {
        await slot.move();
        refusals = 0;
        if (slot.held?.backend.health === 'draining' && (await slot.seek())) continue;
      }
      const { held } = slot;
      if (!held) return;
      const { backend } = held;
      if (!backend.usable) {
        await this.#pool.backends.changed();
        continue;
      }
      const fault = await this.#attempt(held, request);
      if (fault === 'opened') return;
      if (!fault) continue;

      const retrying = await backend.refused(fault, refusals);
      if (fault.kind !== 'full') continue;
      refusals++;
      if (!retrying && !(await slot.seek())) await this.#pool.backends.changed();
    }
  }

  #pauseBeforeFailover(): number | undefined {
    const nowMs = performance.now();
    this.#failovers = nowMs - this.#failoverAtMs < FAILOVERS_FORGOTTEN_AFTER_MS ? this.#failovers + 1 : 0;
    this.#failoverAtMs = nowMs;
    return PAUSES_BETWEEN_FAILOVERS_MS[Math.min(this.#failovers, PAUSES_BETWEEN_FAILOVERS_MS.length - 1)];
  }

  /** Tries to open a leg in the present slot. Gives nothing when things have changed, and it should choose again. */
  async #attempt(held: PoolSlot, request: LegRequest): Promise<'opened' | BackendFault | undefined> {
    const { backend } = held;
    await held.vacated;
    const endReplay = request.reason === 'failover' ? await backend.replay(request) : undefined;
    const outcome = this.#released || !backend.usable ? undefined : await this.#connect(held);
    if (!outcome || outcome instanceof BackendFault || this.#released) {
      endReplay?.();
      return outcome instanceof BackendFault ? outcome : void outcome?.close();
    }

    const { announced } = backend.profile ?? {};
    const leg = new SocketLeg(outcome, held, this.#listener, {
      language: this.#language ?? this.#pool.config.languages?.[0],
      sampleRate: this.#pool.config.sampleRate,
      capitalsOnly: (text) => announced?.capitalsOnly ?? this.#pool.casing.capitalsOnly(text),
    });
    this.#leg = leg;
    this.#opening = false;
    this.#slot.dropClaim();
    this.#listener.opened(leg);
    if (endReplay) leg.whenCaughtUp(endReplay);
    if (backend.health === 'draining') void this.#leave();
    return 'opened';
  }

  async #connect(held: PoolSlot): Promise<Connection | BackendFault | undefined> {
    const { backend } = held;
    const handshake = held.connect(this.#headers());
    let outcome = await within(backend.patienceMs, handshake);
    if (!outcome) backend.stalled();
    // A slow handshake is given up only for a slot elsewhere, and is finished and closed even then.
    while (!outcome && !this.#released && !(await this.#slot.seek())) {
      outcome = (await Promise.race([handshake, this.#pool.backends.changed()])) ?? undefined;
    }
    if (!outcome) void handshake.then((late) => (late instanceof BackendFault ? undefined : late.close()));
    return outcome;
  }

  #headers(): Record<string, string> {
    const traceparent = this.#options.traceparent();
    return {
      [STREAM_HEADERS.results]: 'new',
      ...(traceparent && { traceparent }),
      ...(this.#language && { [STREAM_HEADERS.language]: this.#language }),
      ...(!this.#options.policy.urgent && { [STREAM_HEADERS.priority]: 'low' }),
    };
  }
}
