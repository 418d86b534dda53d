import type { Runtime } from '../../config/pool-links.js';
import type { LegRequest } from '../../contract/leg.js';
import { describeModel, type ModelIdentity, sameModel } from '../../models/identity.js';
import { FairQueue } from '../../queue/fair-queue.js';
import { sleep } from '../../store/deadline.js';
import type { Slot, Slots } from '../../store/slots.js';
import type { Logger } from '../../telemetry/logger.js';
import { resized, runCanary } from '../canary/canary.js';
import type { CanarySpec, Profile } from '../canary/spec.js';
import type { UsedSlot } from '../sharing/demand.js';
import { BackendFault, type Connection, type Dial } from '../wire/connection.js';
import { JobPace, Pace } from './pace.js';

const FIRST_BACKOFF_MS = 250;
/** A refused connection costs nothing, and a restarted server should soon be back in use. */
const MAX_BACKOFF_MS = { died: 750, full: 750, stalled: 8000, broken: 8000 } as const;
/** A backend that has been well for this long starts its next back-off from nothing. */
const BACKOFF_RESETS_AFTER_MS = 30_000;
/** Nothing else would notice that an unused backend has died or been replaced. */
const RECHECK_UNUSED_AFTER_MS = 30_000;
/** A slow model is checked less often, so that a gateway's canaries take a hundredth of its time at most. */
const RECHECK_AFTER_LAGS = 100;
/** A backend that has crashed still votes for its model for this long, which gives it time to restart. */
const RESTARTS_WITHIN_MS = 15_000;
/** An overload report expires after this long. An engine that is still overloaded repeats it in every result. */
const OVERLOAD_LASTS_MS = 3000;
/** Until an engine has announced its limit, its own 503 has to enforce it. */
const UNKNOWN_CAPACITY = 1_000_000;
const REPLAYS_AT_ONCE = 4;
/** A replay that is still going after this long, such as a file's, no longer holds up the others. */
const LONGEST_REPLAY_MS = 400;

/** Only a `healthy` backend is given new sessions. In any other state, canaries try it until one passes. */
export type Health = 'starting' | 'healthy' | 'ejected' | 'full' | 'draining';

export interface PoolServices {
  readonly slots: Slots;
  readonly stallMs: number;
  readonly logger: Logger;
  readonly dial: Dial;
}

export interface BackendContext extends PoolServices {
  canary(): CanarySpec;
  changed(): void;
}

/** One recognizer server, and what this gateway knows of its health. */
export class Backend {
  /** The address without any password, which names it in the store and in logs. */
  readonly id: string;
  /** A reload may change the password in it. */
  url: string;
  /** Undefined until it has passed a canary. */
  profile: Profile | undefined;
  /** The runtime that a running canary is testing it for. */
  canaryRuntime: Runtime | undefined;
  /** Its address is in DNS or the config. */
  listed = true;
  readonly pace = new Pace();
  readonly jobPace = new JobPace();
  readonly holders = new Set<UsedSlot>();
  readonly #context: BackendContext;
  /** A few sessions replay at a time, so that the sessions of a backend that died do not sink this one too. */
  readonly #replays: FairQueue<LegRequest> = new FairQueue(
    () => this.#replays.running() < REPLAYS_AT_ONCE,
    (request) => request.urgent(),
  );
  readonly #stopping = new AbortController();
  #health: Health = 'starting';
  #changedAtMs = 0;
  #fault: BackendFault | undefined;
  #passedCanary = false;
  /** Why its model is not the pool's. */
  #mismatch: string | undefined;
  #overload: { readonly fullAt: number; readonly untilMs: number } | undefined;
  #backoffSteps = 0;
  #timer: NodeJS.Timeout | undefined;
  #trial: Promise<void> | undefined;

  constructor(url: string, context: BackendContext) {
    this.id = backendId(url);
    this.url = url;
    this.#context = context;
  }

  get health(): Health {
    if (!this.listed) return 'draining';
    return this.#mismatch && this.#health !== 'draining' ? 'ejected' : this.#health;
  }

  /** Why it is not healthy. */
  get reason(): string | undefined {
    return this.listed ? (this.#fault?.message ?? this.#mismatch) : 'its address has left DNS or the config';
  }

  /** Worth a try when no healthy backend has room: it has not failed its last canary, and is not shutting down. */
  get usable(): boolean {
    return this.#passedCanary && this.#health !== 'draining' && !this.#mismatch;
  }

  /** Its vote for the pool's model. One that is draining, or has long been down, has none. */
  get vote(): ModelIdentity | undefined {
    const present = this.#passedCanary || performance.now() - this.#changedAtMs < RESTARTS_WITHIN_MS;
    return present && this.health !== 'draining' ? this.profile?.announced : undefined;
  }

  get capacity(): number {
    return this.profile?.capacity ?? 0;
  }

  /** How many slots new sessions may fill. Sessions that fail over may still fill the rest. */
  get admits(): number {
    const overload = this.#overload && performance.now() < this.#overload.untilMs ? this.#overload : undefined;
    return Math.min(this.capacity, overload?.fullAt ?? Number.POSITIVE_INFINITY);
  }

  /** How many pieces keep it busy: one for each decode that it runs at once, and one ready behind them. */
  get pieces(): number {
    return ((this.profile?.runtime === 'offline' && this.profile.announced?.jobsAtOnce) || 1) + 1;
  }

  /** How long a session waits for it before looking elsewhere. */
  get patienceMs(): number {
    return this.#context.stallMs + this.pace.allowanceMs;
  }

  /** No leg has had a result for so long that it cannot be merely busy. */
  get silent(): boolean {
    return this.pace.silentForMs > this.patienceMs / 2;
  }

  /** Never rejects. */
  async connect(headers?: Readonly<Record<string, string>>): Promise<Connection | BackendFault> {
    try {
      const connection = await this.#context.dial(this.url, headers);
      if (connection.announcement === this.profile?.announcement) return connection;
      const profile = resized(this.profile, connection, this.#context.canary());
      if (profile) {
        this.profile = profile;
        return connection;
      }
      await connection.close();
      return new BackendFault('died', 'another server has taken its address');
    } catch (fault) {
      return fault as BackendFault;
    }
  }

  /** Takes a failed handshake, after so many in a row that found it full. Tells whether to try again, after a pause. */
  async refused(fault: BackendFault, refusals: number): Promise<boolean> {
    const retryMs = fault.kind === 'full' && this.profile?.flavour.retriesWhenFullMs[refusals];
    // The server at this address, if there is one, is no longer the one that passed the last canary.
    if (fault.kind !== 'full') this.#passedCanary = false;
    if (retryMs) await sleep(retryMs);
    else this.failed(fault);
    return Boolean(retryMs);
  }

  /** Waits until a session may replay its audio here, and gives the function that ends the replay. */
  async replay(request: LegRequest): Promise<() => void> {
    const leave = await this.#replays.enter(request);
    setTimeout(leave, LONGEST_REPLAY_MS).unref();
    // A replay can end inside a call from one session, which is no time to ask the others whether they are urgent.
    return () => queueMicrotask(leave);
  }

  /** Runs a canary, unless one is running. Never rejects. */
  check(): Promise<void> {
    clearTimeout(this.#timer);
    this.#trial ??= this.#runTrial().finally(() => {
      this.#trial = undefined;
      if (this.#health !== 'healthy') this.#scheduleTrial();
    });
    return this.#trial;
  }

  setListed(listed: boolean): void {
    if (listed === this.listed) return;
    this.listed = listed;
    this.#context.logger.info({ backend: this.id }, listed ? 'backend is listed again' : 'backend is no longer listed');
    if (!listed) this.#evacuate();
  }

  /** Takes it out of use while its model is not this one, and back in when it is. */
  requireModel(required: ModelIdentity | undefined): void {
    const own = this.profile?.announced;
    const mismatch =
      own && required && !sameModel(own, required)
        ? `its model is ${describeModel(own)}, and its pool's is ${describeModel(required)}: give each model a pool of its own`
        : undefined;
    if (mismatch === this.#mismatch) return;
    this.#mismatch = mismatch;
    this.#logHealth();
    if (mismatch) this.#evacuate();
  }

  sweep(): void {
    for (const holder of this.holders) holder.user.sweep();
    const usualMs = Math.max(RECHECK_UNUSED_AFTER_MS, RECHECK_AFTER_LAGS * this.pace.lagMs);
    // One with the wrong model is likely to be restarted with the right one.
    const recheckMs = this.#mismatch ? MAX_BACKOFF_MS.broken : usualMs;
    const unused = this.holders.size === 0 && this.pace.silentForMs > recheckMs;
    if (unused && this.listed && this.#health === 'healthy') void this.check();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#stopping.abort();
  }

  /** A result on a session's leg also proves health, since a full backend has no slot for a canary. */
  decoded(legOpenedAtMs: number): void {
    if (this.#health !== 'healthy' && this.usable && legOpenedAtMs > this.#changedAtMs) this.#become('healthy');
  }

  /** Takes a result's `full_at`: the number of connections at which it is overloaded, if it is. */
  fullAt(fullAt: number | undefined): void {
    this.#overload = fullAt === undefined ? undefined : { fullAt, untilMs: performance.now() + OVERLOAD_LASTS_MS };
  }

  draining(): void {
    if (this.#health === 'draining') return;
    this.#become('draining', new BackendFault('full', 'it is shutting down'));
    this.#evacuate();
  }

  failed(fault: BackendFault): void {
    if (this.#health === 'healthy') this.#become(fault.kind === 'full' ? 'full' : 'ejected', fault);
  }

  /** Ejecting a backend that is only overloaded would replay its sessions onto the rest, and overload those. */
  stalled(): void {
    if (!this.silent) this.pace.overloaded(this.patienceMs);
    else if (this.#health === 'healthy')
      this.frozen(new BackendFault('stalled', 'it has stopped answering'), { worthTrying: true });
  }

  /**
   * It has stopped answering, so all its sessions leave, without each waiting to find that out. `worthTrying`: it stays
   * `usable`. Otherwise it has to pass a canary first.
   */
  frozen(fault: BackendFault, { worthTrying }: { worthTrying: boolean }): void {
    this.#passedCanary &&= worthTrying;
    this.failed(fault);
    this.#evacuate();
  }

  #evacuate(): void {
    // Callers may be inside a call from a session, and leaving calls back into sessions.
    queueMicrotask(() => {
      for (const holder of this.holders) holder.user.leave();
    });
  }

  #become(health: Health, fault?: BackendFault): void {
    const nowMs = performance.now();
    const changed = health !== this.#health || fault?.message !== this.#fault?.message;
    if (this.#health === 'healthy' && nowMs - this.#changedAtMs > BACKOFF_RESETS_AFTER_MS) this.#backoffSteps = 0;
    if (health !== this.#health) this.#changedAtMs = nowMs;
    this.#health = health;
    this.#fault = fault;
    if (!fault) clearTimeout(this.#timer);
    else if (!this.#trial) this.#scheduleTrial();
    if (changed) this.#logHealth();
    // Even one that stays healthy may have come back with another model.
    if (changed || !fault) this.#context.changed();
  }

  #logHealth(): void {
    const { id, health, reason } = this;
    const fields = { backend: id, flavour: this.profile?.flavour.id, reason };
    this.#context.logger[health === 'ejected' ? 'warn' : 'info'](fields, `backend is ${health}`);
  }

  #scheduleTrial(): void {
    clearTimeout(this.#timer);
    if (this.#stopping.signal.aborted) return;
    const backoffMs = FIRST_BACKOFF_MS * (2 ** Math.min(this.#backoffSteps++, 10) - 1);
    const delayMs = Math.min(backoffMs, MAX_BACKOFF_MS[this.#fault?.kind ?? 'full']);
    this.#timer = setTimeout(() => this.check(), delayMs).unref();
  }

  async #runTrial(): Promise<void> {
    const spec = this.#context.canary();
    const slot = await this.#takeSlot(this.profile?.capacity ?? spec.pool.maxActiveConnections ?? UNKNOWN_CAPACITY);
    if (!slot) return;
    const startedAtMs = performance.now();
    try {
      const runtime: CanarySpec['runtime'] = (announced) => {
        this.canaryRuntime = spec.runtime(announced);
        return this.canaryRuntime;
      };
      const opening = this.#context.dial(this.url);
      const { profile, lagMs } = await runCanary(opening, { ...spec, runtime }, this.#stopping.signal);
      // An engine lets a canary finish, like any other stream, after it has begun to shut down.
      if (this.#health === 'draining' && this.#changedAtMs > startedAtMs) return;
      const timed = profile.runtime === 'offline' && profile.announced?.timed;
      if (timed && profile.announcement !== this.profile?.announcement) {
        // An engine's own timing assumes free cores. On a busy machine it would make every job look overdue.
        this.jobPace.reset({ ...timed, decodeMs: Math.max(timed.decodeMs, lagMs) });
      }
      this.profile = profile;
      this.#passedCanary = true;
      this.pace.reset(lagMs);
      this.#become('healthy');
    } catch (error) {
      if (this.#stopping.signal.aborted) return;
      const fault = error instanceof BackendFault ? error : new BackendFault('broken', String(error));
      if (fault.kind !== 'full') {
        this.#passedCanary = false;
        this.#become('ejected', fault);
        this.#evacuate();
      } else if (this.#health === 'starting' || this.#health === 'healthy') this.#become('full', fault);
    } finally {
      this.canaryRuntime = undefined;
      slot.release();
    }
  }

  /** When sessions that wait for this backend hold all of its slots, the canary that they wait for borrows one. */
  async #takeSlot(capacity: number): Promise<Pick<Slot, 'release'> | null> {
    const slot = await this.#context.slots.take({ candidates: [{ id: this.id, capacity }], reserve: 0 });
    if (slot || this.usable) return slot;
    return [...this.holders].some(({ vacated }) => !vacated) ? { release: () => {} } : null;
  }
}

export function backendId(url: string): string {
  return url.replace(/^(wss?:\/\/)[^/]*@/i, '$1');
}
