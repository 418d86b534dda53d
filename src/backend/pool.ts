// A pool is the backends of one model, as one gateway sees them.
//
// servers/ finds the backends and judges their health, with the test clips of canary/. sharing/ divides their slots among
// sessions on all gateways. A session then uses its slot through streaming/, where it has one leg after another, or
// through offline/, where it runs jobs. wire/ speaks to the servers, and words/ turns what they say into words.
import { isDeepStrictEqual } from 'node:util';
import type { Runtime } from '../config/pool-links.js';
import type { PoolConfig } from '../config/schema.js';
import { isMulti } from '../protocol/languages.js';
import { FairQueue } from '../queue/fair-queue.js';
import { type SlotOrTicket, totalCapacity } from '../store/slots.js';
import type { Placement, SlotRequest } from '../store/store.js';
import type { OfflineProfile } from './canary/spec.js';
import { canaryClip } from './canary/spec.js';
import { languageFor, serves } from './languages.js';
import { type JobsOptions, PoolJobs } from './offline/pool-jobs.js';
import type { PoolContext } from './pool-context.js';
import { backendId, type Health } from './servers/backend.js';
import { BackendSet, type PoolServices } from './servers/backend-set.js';
import { FairShares } from './sharing/fair-shares.js';
import { PoolLegs, type PoolLegsListener, type PoolLegsOptions } from './streaming/pool-legs.js';
import type { Flavour } from './wire/flavours.js';
import { CaseEvidence } from './words/spelling.js';

/** What a running pool can take. Its calls and its backends' canaries depend on the other settings. */
const ADJUSTABLE: ReadonlySet<string> = new Set<keyof PoolConfig>([
  'backends',
  'dns',
  'aliases',
  'finalize',
  'gateSilence',
  'reserveSlots',
  'runtime',
  'secondPass',
  'fallback',
  'files',
]);

export interface BackendStatus {
  readonly pool: string;
  readonly id: string;
  readonly health: Health;
  /** Why it is not healthy. */
  readonly reason: string | null;
  /** Null, and a capacity of zero, until it has passed a canary. */
  readonly flavour: Flavour['id'] | null;
  readonly capacity: number;
  /** How long its results take, leaning to the slow ones. */
  readonly lagMs: number;
}

/** The gateway's other pools, as one of them sees them. */
export interface PoolLinks {
  /** What the config says or implies of this pool's runtime. */
  readonly runtime: Runtime | undefined;
  named(name: string | undefined): Pool | undefined;
}

/** The backends of one model. */
export class Pool {
  readonly name: string;
  readonly #links: PoolLinks;
  readonly #backends: BackendSet;
  readonly #context: PoolContext;
  #config: PoolConfig;

  constructor(name: string, config: PoolConfig, links: PoolLinks, services: PoolServices) {
    const { slots, stallMs, logger } = services;
    this.name = name;
    this.#config = config;
    this.#links = links;
    this.#backends = new BackendSet(config, links.runtime, { ...services, logger: logger.child({ pool: name }) });
    this.#context = {
      backends: this.#backends,
      shares: new FairShares(name, this.#backends, slots),
      slots,
      stallMs,
      casing: new CaseEvidence(),
      sampleRate: config.sampleRate,
      languages: config.languages,
      files: new Set(),
      secondPasses: new FairQueue(
        (tenant) => this.#context.secondPasses.running(tenant) < Math.max(1, this.#backends.pieces()),
      ),
      lastAttempts: new FairQueue(() => this.#context.lastAttempts.running() === 0),
    };
  }

  get config(): PoolConfig {
    return this.#config;
  }

  /** A session has legs or jobs here. */
  get inUse(): boolean {
    return this.#backends.sessions.size > 0;
  }

  /** Undefined until the config or a backend says. Such a pool has no backend to admit a session to. */
  get runtime(): Runtime | undefined {
    return this.#backends.runtime;
  }

  /** What its backends say that they run, even where the config says otherwise. */
  get announcedRuntime(): Runtime | undefined {
    return this.#backends.announcedRuntime;
  }

  /** Those that its model knows, of any that the config lists. Undefined serves all. */
  get languages(): readonly string[] | undefined {
    const known = this.#offlineProfiles[0]?.languages;
    return this.config.languages?.filter((tag) => isMulti(tag) || serves(known, tag)) ?? known;
  }

  /** For a request that names no language, and does not ask for it to be detected. */
  get defaultLanguage(): string | undefined {
    const { languages } = this;
    if (this.config.languages) return languages?.[0];
    return languageFor(undefined, languages) ?? (serves(languages, 'en') ? 'en' : undefined);
  }

  /** Its model can translate into English. */
  get translates(): boolean {
    const profiles = this.#offlineProfiles;
    return profiles.length > 0 && profiles.every(({ translates }) => translates);
  }

  /** The pool whose engines give this one its voice vectors: itself, or else an offline pool that helps it. */
  get speakerPool(): Pool | undefined {
    return [this, this.secondPass, this.fallback, this.files].find((pool) => {
      const models = new Set((pool ? pool.#offlineProfiles : []).map(({ speakerModel }) => speakerModel));
      return models.size === 1 && !models.has(undefined);
    });
  }

  get secondPass(): Pool | undefined {
    return this.#links.named(this.config.secondPass);
  }

  get fallback(): Pool | undefined {
    return this.#links.named(this.config.fallback);
  }

  get files(): Pool | undefined {
    return this.#links.named(this.config.files);
  }

  /** How many slots the backends that are up have between them. */
  get capacity(): number {
    return totalCapacity(this.#backends.candidates());
  }

  /** Resolves once each backend has had its first canary, passed or not, or after a few seconds. */
  start(): Promise<void> {
    return this.#backends.start();
  }

  /** Whether `adjust` can take these settings, or they need a new pool. Rejects when the canary's clip cannot be read. */
  async canAdjust(config: PoolConfig, runtime: Runtime | undefined, stallMs: number): Promise<boolean> {
    const fixed = (settings: PoolConfig): object =>
      Object.fromEntries(Object.entries(settings).filter(([key]) => !ADJUSTABLE.has(key)));
    const same = stallMs === this.#context.stallMs && isDeepStrictEqual(fixed(config), fixed(this.#config));
    return same && this.#backends.passedCanaryFor(runtime, await canaryClip(config));
  }

  /** Whether these addresses are the present ones, or name a backend that is serving. */
  keepsABackend({ dns, backends }: PoolConfig): boolean {
    if (dns === this.#config.dns && isDeepStrictEqual(backends, this.#config.backends)) return true;
    const named = new Set(backends?.map(backendId));
    return this.#backends.candidates().some(({ id }) => named.has(id));
  }

  /** The settings apply at once. Resolves when the list of backends has followed. */
  adjust(config: PoolConfig, runtime: Runtime | undefined): Promise<void> {
    this.#config = config;
    return this.#backends.reconfigure(config, runtime);
  }

  stop(): void {
    this.#backends.stop();
  }

  /** The backends that may be given a call, and the reserve. */
  slotRequest(): SlotRequest {
    return this.#backends.slotRequest();
  }

  /** Whether a backend or the fallback is up. */
  get available(): boolean {
    return this.#backends.candidates().length > 0 || (this.fallback?.capacity ?? 0) > 0;
  }

  get shares(): FairShares {
    return this.#context.shares;
  }

  /** What a new session asks the store for. When the pool is not `available`, that is a slot which nothing can give. */
  placement(kind: 'live' | 'file'): Placement {
    const { uploads, onFallback, claims } = this.shares.counters;
    const request = this.slotRequest();
    if (!this.available) return request;
    // Each tenant's own limits bound its uploads.
    if (kind === 'file') return { ticket: 'upload', counter: uploads, limit: null };
    if (request.candidates.length > 0) return { ...request, behind: claims };
    return { ticket: 'fallback', counter: onFallback, limit: this.fallback?.capacity ?? 0 };
  }

  /** Gives a session its legs on a streaming pool. They take charge of what admission gave. */
  legs(slot: SlotOrTicket, listener: PoolLegsListener, options: PoolLegsOptions): PoolLegs {
    return new PoolLegs(this.#context, slot, listener, options);
  }

  /** Runs a session's jobs on an offline pool. */
  jobs(options: JobsOptions): PoolJobs {
    return new PoolJobs(this.#context, options);
  }

  status(): BackendStatus[] {
    return this.#backends.all.map(({ id, health, reason, profile, pace }) => ({
      pool: this.name,
      id,
      health,
      reason: reason ?? null,
      flavour: profile?.flavour.id ?? null,
      capacity: profile?.capacity ?? 0,
      lagMs: Math.round(pace.lagMs * 10) / 10,
    }));
  }

  /** Those of the backends that are up or, in an outage, of those that were. */
  get #offlineProfiles(): OfflineProfile[] {
    const { all, runtime } = this.#backends;
    const usable = all.filter(({ usable }) => usable);
    const known = (usable.length > 0 ? usable : all).map(({ profile }) => profile);
    return runtime === 'offline' ? known.filter((profile) => profile?.runtime === 'offline') : [];
  }
}
