// The backends of one pool. Their addresses come from the config or from DNS (`discovery.ts`), and each `Backend`
// tracks its own health with canaries. This class decides which runtime and model the pool serves, and which backends
// may be given a session. It keeps enough slots in reserve to take the calls of any one backend that fails.
import { isDeepStrictEqual } from 'node:util';
import type { Runtime } from '../../config/pool-links.js';
import type { PoolConfig } from '../../config/schema.js';
import { type ModelIdentity, sameModel } from '../../models/identity.js';
import { within } from '../../store/deadline.js';
import type { Slot } from '../../store/slots.js';
import type { Candidate, SlotRequest } from '../../store/store.js';
import { ADJUSTABLE_SETTINGS, type CanarySpec, canaryClip } from '../canary/spec.js';
import { Backend, type BackendContext, backendId, type PoolServices } from './backend.js';
import { follow } from './discovery.js';

const SWEEP_EVERY_MS = 2500;
/** Nothing announces that another gateway has freed a slot, so a session that waits for one asks this often. */
const ASK_AGAIN_MS = 100;
/** One frozen backend must not keep a gateway from starting. */
const FIRST_CANARIES_WITHIN_MS = 3000;
const SLOW_CANARY_WITHIN_MS = 12_000;
/** Kubernetes takes a failed pod out of DNS. If no address has replaced it by then, the pool is simply smaller. */
const REPLACED_WITHIN_MS = 300_000;
/** A reload can afford to wait, since the old backends serve meanwhile. */
export const RELOAD_CANARIES_WITHIN_MS = 30_000;

/** A slot, with the backend that it is on. */
export interface BackendSlot {
  readonly backend: Backend;
  release(): void;
}

export class BackendSet {
  config: PoolConfig;
  /** What the backends say that they run, even where the config says otherwise. */
  announcedRuntime: Runtime | undefined;
  /** Sessions that depend on the runtime staying as it is. */
  readonly sessions = new Set<object>();
  readonly services: BackendContext;
  readonly #backends = new Map<string, Backend>();
  #configuredRuntime: Runtime | undefined;
  /** Stops the following of a DNS name. */
  #discovery = new AbortController();
  /** Undefined until every backend has had its first chance to answer. */
  #model: ModelIdentity | undefined;
  /** Backends that failed and then left DNS, oldest first. */
  #missing: { readonly capacity: number; readonly untilMs: number }[] = [];
  #started = false;
  #clip: CanarySpec['clip'];
  #sweeper: NodeJS.Timeout | undefined;
  /** Those that wait in `changed`, and the timer that wakes them in any case. */
  readonly #waiting: (() => void)[] = [];
  #askAgain: NodeJS.Timeout | undefined;

  constructor(config: PoolConfig, runtime: Runtime | undefined, services: PoolServices) {
    this.config = config;
    this.#configuredRuntime = runtime;
    this.services = {
      ...services,
      canary: () => ({ pool: config, clip: this.#clip, runtime: (announced) => this.#heardRuntime(announced) }),
      changed: () => this.#chooseModel(),
    };
  }

  get all(): Backend[] {
    return [...this.#backends.values()];
  }

  /** Undefined until the config or a backend says. */
  get runtime(): Runtime | undefined {
    return this.#configuredRuntime ?? this.announcedRuntime;
  }

  /** Resolves once each backend has had its first canary, passed or not, or after a few seconds. */
  async start(): Promise<void> {
    this.#clip = await canaryClip(this.config);
    this.#sweeper = setInterval(() => this.#sweep(), SWEEP_EVERY_MS).unref();
    await this.#followAddresses(FIRST_CANARIES_WITHIN_MS);
    // A large model needs longer for the clip. One that has answered the handshake is not frozen.
    const decoding = this.candidates().length > 0 ? [] : this.all.filter(({ canaryRuntime }) => canaryRuntime);
    if (decoding.length > 0)
      await within(SLOW_CANARY_WITHIN_MS, Promise.any(decoding.map((backend) => backend.check())));
    this.#started = true;
    this.#chooseModel();
  }

  /** Whether `reconfigure` can take these settings, or they need a new set. Rejects when the canary's clip cannot be read. */
  async canTake(config: PoolConfig, runtime: Runtime | undefined, stallMs: number): Promise<boolean> {
    const adjustable = Object.fromEntries(ADJUSTABLE_SETTINGS.map((key) => [key, null]));
    const sameSettings = isDeepStrictEqual({ ...config, ...adjustable }, { ...this.config, ...adjustable });
    if (stallMs !== this.services.stallMs || !sameSettings) return false;
    const sameRuntime = runtime === this.#configuredRuntime || runtime === this.runtime;
    return sameRuntime && isDeepStrictEqual(await canaryClip(config), this.#clip);
  }

  /** Whether these addresses are the present ones, or name a backend that is serving. */
  keepsABackend(config: PoolConfig): boolean {
    const named = new Set(config.backends?.map(backendId));
    return this.#hasAddresses(config) || this.candidates().some(({ id }) => named.has(id));
  }

  /** The settings apply at once. Resolves when the list of backends has followed. */
  async reconfigure(config: PoolConfig, runtime: Runtime | undefined): Promise<void> {
    const moved = !this.#hasAddresses(config);
    this.config = config;
    this.#configuredRuntime = runtime;
    if (moved) await this.#followAddresses(RELOAD_CANARIES_WITHIN_MS);
  }

  stop(): void {
    clearInterval(this.#sweeper);
    this.#discovery.abort();
    for (const backend of this.all) backend.stop();
  }

  /** Where a new call may go. With no candidates, there is no backend to serve it. */
  slotRequest(): SlotRequest {
    const candidates = this.candidates();
    const admitting = candidates.map(({ id, admits }) => ({ id, capacity: admits }));
    return { candidates: admitting, reserve: this.#reserve(candidates) };
  }

  /**
   * The slots to keep free: by default the largest backend's, so that the rest can take the calls of any that fails. A
   * failed backend's capacity is subtracted, so that the pool admits as many calls as before. A backend that has never
   * answered counts as the largest.
   */
  #reserve(candidates: readonly Backend[]): number {
    const largest = Math.max(0, ...candidates.map(({ capacity }) => capacity));
    const whole = this.config.reserveSlots ?? (candidates.length > 1 ? largest : 0);
    const out = this.all.filter((backend) => backend.listed && !candidates.includes(backend));
    const lost = [...out.map(({ profile }) => profile), ...this.#missing];
    return Math.max(0, whole - lost.reduce((sum, backend) => sum + (backend?.capacity ?? largest), 0));
  }

  /** How many pieces keep busy all the backends that may be given work. */
  get pieces(): number {
    return this.candidates().reduce((sum, { pieces }) => sum + pieces, 0);
  }

  /** The healthy backends or, when there are none, those that have not failed a canary. */
  candidates(except?: Backend): Backend[] {
    const { all } = this;
    const healthy = all.filter(({ health }) => health === 'healthy');
    // A session stays on a usable backend unless a healthy one exists.
    const worthTrying = except?.usable ? [] : all.filter(({ usable, listed }) => usable && listed);
    return (healthy.length > 0 ? healthy : worthTrying).filter((backend) => backend !== except);
  }

  /** A slot on one of these, reserved ones included. Null when none has room. */
  async take(among: readonly Candidate[], owner: string | null): Promise<BackendSlot | null> {
    const candidates = among.map(({ id, capacity }) => ({ id, capacity }));
    const slot = candidates.length > 0 && (await this.services.slots.take({ candidates, reserve: 0 }, owner));
    return slot ? this.withBackend(slot) : null;
  }

  withBackend({ backend: id, release }: Slot): BackendSlot {
    // A backend that was removed while the store answered is treated as one that never passed a canary.
    return { backend: this.#backends.get(id) ?? new Backend(id, this.services), release };
  }

  /** Resolves when a backend's health changes or a slot comes free here, and soon in any case. */
  changed(): Promise<void> {
    if (this.#waiting.length === 0) this.#askAgain = setTimeout(() => this.wake(), ASK_AGAIN_MS);
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  wake(): void {
    clearTimeout(this.#askAgain);
    for (const resolve of this.#waiting.splice(0)) resolve();
  }

  #hasAddresses({ dns, backends }: PoolConfig): boolean {
    return dns === this.config.dns && isDeepStrictEqual(backends, this.config.backends);
  }

  /** The first backend to announce a runtime decides it. It changes only when no session or backend uses the old one. */
  #heardRuntime(announced: Runtime | undefined): Runtime {
    const heard = announced ?? this.#configuredRuntime ?? 'streaming';
    const settled = this.sessions.size > 0 || this.all.some(({ usable, canaryRuntime }) => usable || canaryRuntime);
    if (!this.announcedRuntime || !settled || heard === this.#configuredRuntime) this.announcedRuntime = heard;
    return this.#configuredRuntime ?? this.announcedRuntime;
  }

  /**
   * The pool serves the model that most of its backends run, so a stray one is refused, and a rollout of a new model
   * takes over halfway. A tie keeps the present model, or at the start picks the first in the list, so that all
   * gateways agree.
   */
  #chooseModel(): void {
    const votes = this.all.flatMap(({ vote }) => vote ?? []);
    const support = (model: ModelIdentity): number => votes.filter((vote) => sameModel(vote, model)).length;
    const [chosen] = [this.#model ?? [], votes].flat().toSorted((a, b) => support(b) - support(a));
    if (this.#started) this.#model = chosen;
    for (const backend of this.all) backend.requireModel(chosen);
    this.wake();
  }

  /** Backends that are no longer named stay listed until the new ones have been tried, so that no call is refused. */
  async #followAddresses(triedWithinMs: number): Promise<void> {
    const { dns, backends = [] } = this.config;
    let latest: readonly string[] | undefined;
    let tried = false;
    const found = (urls: readonly string[]): void => {
      latest = urls;
      for (const url of urls) this.#add(url);
      if (tried) this.#listOnly(urls);
    };
    this.#discovery.abort();
    this.#discovery = new AbortController();
    if (dns) await follow(dns, found, this.services.logger, this.#discovery.signal);
    else found(backends);

    const untried = this.all.filter(({ health }) => health === 'starting');
    await within(triedWithinMs, Promise.all(untried.map((backend) => backend.check())));
    tried = true;
    if (latest) this.#listOnly(latest);
  }

  #add(url: string): void {
    const known = this.#backends.get(backendId(url));
    if (!known?.listed) this.#missing.shift();
    const backend = known ?? new Backend(url, this.services);
    this.#backends.set(backend.id, backend);
    backend.url = url;
    backend.setListed(true);
    if (!known) void backend.check();
  }

  #listOnly(urls: readonly string[]): void {
    const listed = new Set(urls.map(backendId));
    for (const backend of this.all) {
      const { id, health, profile } = backend;
      if (this.config.dns && health === 'ejected' && profile && !listed.has(id))
        this.#missing.push({ capacity: profile.capacity, untilMs: performance.now() + REPLACED_WITHIN_MS });
      backend.setListed(listed.has(id));
    }
    this.#chooseModel();
  }

  #sweep(): void {
    this.#missing = this.#missing.filter(({ untilMs }) => performance.now() < untilMs);
    this.#chooseModel();
    for (const backend of this.all) {
      if (backend.listed || this.services.slots.heldHere(backend.id) > 0) backend.sweep();
      else {
        backend.stop();
        this.#backends.delete(backend.id);
      }
    }
  }
}
