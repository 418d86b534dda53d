// A pool is the backends of one model, as one gateway sees them.
//
// servers/ finds the backends and judges their health, with the test clips of canary/. sharing/ divides their slots among
// sessions on all gateways. A session then uses its slot through streaming/, where it has one leg after another, or
// through offline/, where it runs jobs. wire/ speaks to the servers, and words/ turns what they say into words.
import type { Runtime } from '../config/pool-links.js';
import type { PoolConfig } from '../config/schema.js';
import { isMulti } from '../protocol/languages.js';
import type { OfflineAnnouncement } from '../protocol/sherpa-offline.js';
import { FairQueue } from '../queue/fair-queue.js';
import { totalCapacity } from '../store/slots.js';
import type { Placement } from '../store/store.js';
import { languageFor, serves } from './languages.js';
import type { BackendSet } from './servers/backend-set.js';
import { FairShares } from './sharing/fair-shares.js';
import { CaseEvidence } from './words/spelling.js';

export class Pool {
  readonly name: string;
  readonly backends: BackendSet;
  readonly shares: FairShares;
  readonly casing = new CaseEvidence();
  /** The job runners of the files that are under way. */
  readonly fileRunners = new Set<object>();
  /**
   * An engine serves jobs of equal priority in order of arrival. So a tenant's jobs beyond those that keep the pool
   * busy wait here, or other tenants' second passes would wait behind them at the engine (G10).
   */
  readonly secondPasses: FairQueue = new FairQueue(
    (tenant) => this.secondPasses.running(tenant) < Math.max(1, this.backends.pieces),
  );
  /** The last attempts of jobs that may be killing backends, which run one at a time. */
  readonly lastAttempts: FairQueue = new FairQueue(() => this.lastAttempts.running() === 0);
  /** Finds the gateway's other pools. */
  readonly #named: (name: string | undefined) => Pool | undefined;

  constructor(name: string, backends: BackendSet, named: (name: string | undefined) => Pool | undefined) {
    this.name = name;
    this.backends = backends;
    this.shares = new FairShares(name, backends);
    this.#named = named;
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
    const known = this.#announcements[0]?.languages ?? undefined;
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
    const announcements = this.#announcements;
    return announcements.length > 0 && announcements.every((announced) => announced?.translates);
  }

  /** The pool whose engines give this one its voice vectors: itself, or else an offline pool that helps it. */
  get speakerPool(): Pool | undefined {
    return [this, this.helper('secondPass'), this.helper('fallback'), this.helper('files')].find((pool) => {
      const models = new Set((pool ? pool.#announcements : []).map((announced) => announced?.speakerModel));
      return models.size === 1 && !models.has(undefined);
    });
  }

  /** The pool that the config names for this role. */
  helper(role: 'secondPass' | 'fallback' | 'files'): Pool | undefined {
    return this.#named(this.config[role]);
  }

  /** How many slots the backends that are up have between them. */
  get capacity(): number {
    return totalCapacity(this.backends.candidates());
  }

  /** Whether a backend or the fallback is up. */
  get available(): boolean {
    return this.backends.candidates().length > 0 || (this.helper('fallback')?.capacity ?? 0) > 0;
  }

  /** What a new session asks the store for. When the pool is not `available`, that is a slot which nothing can give. */
  placement(kind: 'live' | 'file'): Placement {
    const { counter } = this.shares;
    const request = this.backends.slotRequest();
    if (!this.available) return request;
    // Each tenant's own limits bound its uploads.
    if (kind === 'file') return { ticket: 'upload', counter: counter('uploads'), limit: null };
    if (request.candidates.length > 0) return { ...request, behind: counter('claims') };
    return { ticket: 'fallback', counter: counter('fallback'), limit: this.helper('fallback')?.capacity ?? 0 };
  }

  /** Those of the offline backends that are up or, in an outage, of those that were. A stock server's is undefined. */
  get #announcements(): (OfflineAnnouncement | undefined)[] {
    const all = this.runtime === 'offline' ? this.backends.all : [];
    const usable = all.filter(({ usable }) => usable);
    return (usable.length > 0 ? usable : all).flatMap(({ profile }) =>
      profile?.runtime === 'offline' ? [profile.announced] : [],
    );
  }
}
