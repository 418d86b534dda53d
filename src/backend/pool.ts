// A pool is the backends of one model, as one gateway sees them.
//
// servers/ finds the backends and judges their health, with the test clips of canary/. sharing/ divides their slots among
// sessions on all gateways. A session then uses its slot through streaming/, where it has one leg after another, or
// through offline/, where it runs jobs. wire/ speaks to the servers, and words/ turns what they say into words.
import type { Runtime } from '../config/pool-links.js';
import type { PoolConfig } from '../config/schema.js';
import { isMulti } from '../protocol/languages.js';
import { FairQueue } from '../queue/fair-queue.js';
import { type SlotOrTicket, totalCapacity } from '../store/slots.js';
import type { Placement } from '../store/store.js';
import type { OfflineProfile } from './canary/spec.js';
import { languageFor, serves } from './languages.js';
import { type JobsOptions, PoolJobs } from './offline/pool-jobs.js';
import type { PoolContext } from './pool-context.js';
import type { Health } from './servers/backend.js';
import type { BackendSet } from './servers/backend-set.js';
import { FairShares } from './sharing/fair-shares.js';
import { PoolLegs, type PoolLegsListener, type PoolLegsOptions } from './streaming/pool-legs.js';
import type { Flavour } from './wire/flavours.js';
import { CaseEvidence } from './words/spelling.js';

export interface BackendStatus {
  readonly pool: string;
  readonly id: string;
  readonly health: Health;
  /** Why it is not healthy. */
  readonly reason: string | null;
  /** Null, and a capacity of zero, until it has passed a canary. */
  readonly flavour: Flavour['id'] | null;
  readonly capacity: number;
  /** How long its results take, weighted towards the slow ones. */
  readonly lagMs: number;
}

export class Pool {
  readonly name: string;
  readonly backends: BackendSet;
  readonly shares: FairShares;
  /** Finds the gateway's other pools. */
  readonly #named: (name: string | undefined) => Pool | undefined;
  readonly #context: PoolContext;

  constructor(name: string, backends: BackendSet, named: (name: string | undefined) => Pool | undefined) {
    const { config, services } = backends;
    this.name = name;
    this.backends = backends;
    this.shares = new FairShares(name, backends, services.slots);
    this.#named = named;
    this.#context = {
      ...services,
      backends,
      shares: this.shares,
      casing: new CaseEvidence(),
      sampleRate: config.sampleRate,
      languages: config.languages,
      files: new Set(),
      secondPasses: new FairQueue(
        (tenant) => this.#context.secondPasses.running(tenant) < Math.max(1, backends.pieces()),
      ),
      lastAttempts: new FairQueue(() => this.#context.lastAttempts.running() === 0),
    };
  }

  get config(): PoolConfig {
    return this.backends.config;
  }

  /** Undefined until the config or a backend says. Such a pool has no backend to admit a session to. */
  get runtime(): Runtime | undefined {
    return this.backends.runtime;
  }

  /** The languages that its model knows, limited to any that the config lists. Undefined serves all. */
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
    return this.#named(this.config.secondPass);
  }

  get fallback(): Pool | undefined {
    return this.#named(this.config.fallback);
  }

  get files(): Pool | undefined {
    return this.#named(this.config.files);
  }

  /** How many slots the backends that are up have between them. */
  get capacity(): number {
    return totalCapacity(this.backends.candidates());
  }

  /** Whether a backend or the fallback is up. */
  get available(): boolean {
    return this.backends.candidates().length > 0 || (this.fallback?.capacity ?? 0) > 0;
  }

  /** What a new session asks the store for. When the pool is not `available`, that is a slot which nothing can give. */
  placement(kind: 'live' | 'file'): Placement {
    const { uploads, onFallback, claims } = this.shares.counters;
    const request = this.backends.slotRequest();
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
    return this.backends.all.map(({ id, health, reason, profile, pace }) => ({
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
    const { all, runtime } = this.backends;
    const usable = all.filter(({ usable }) => usable);
    const known = (usable.length > 0 ? usable : all).map(({ profile }) => profile);
    return runtime === 'offline' ? known.filter((profile) => profile?.runtime === 'offline') : [];
  }
}
