// A request is authenticated, admitted under a lease (leases.ts), metered while it runs, and recorded when it ends.
//
// Keys, revocations and tenant settings are rules: every gateway keeps a copy of them (rules.ts, api-keys.ts), so
// checking one needs no answer from Redis. Counts of streams and usage are shared, and live in the store. While the store
// is down, a gateway keeps to its share of each count. One that has never read the rules serves nobody.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../config/schema.js';
import { BelayError } from '../protocol/errors.js';
import { StoreLink } from '../store/link.js';
import { openStore } from '../store/open.js';
import { Slots } from '../store/slots.js';
import type { LiveSession } from '../store/store.js';
import type { Logger } from '../telemetry/logger.js';
import { ApiKeys } from './api-keys.js';
import { CallbackQueue } from './callback-queue.js';
import { type CheckpointBinding, Checkpoints, type Resume } from './checkpoints.js';
import { Leases } from './leases.js';
import { RequestRecords } from './request-records.js';
import { describeMissingPlans, Rules } from './rules.js';
import type { Secrets } from './secrets.js';
import { Denial, isJwt, type Principal, type Scope } from './tokens.js';
import { recentTenants } from './usage.js';
import { Verifier } from './verifier.js';

const STREAMS_END_MS = 2000;
const NO_REDIS =
  'there is no redis.url: keys, revocations and tenant settings are refused, ' +
  'and a restart forgets usage, monthly limits, records and waiting callbacks';

type TenancyConfig = Pick<Config, 'redis' | 'auth' | 'limits'>;

/** It has no Redis, and its operator has not agreed that a restart may forget. */
export const lacksRedis = ({ redis }: TenancyConfig): boolean => redis.url === undefined && !redis.forgetful;

/** All that a gateway needs to know about tenants: who they are, what they may do, and what they have used. */
export class Tenancy {
  readonly link: StoreLink;
  readonly verifier: Verifier;
  readonly slots: Slots;
  readonly rules: Rules;
  readonly keys: ApiKeys;
  readonly requests: RequestRecords;
  readonly callbacks: CallbackQueue;
  readonly leases: Leases;
  /** When a gateway that lacks Redis began to count usage. */
  readonly countedSince: string | undefined;
  readonly #checkpoints: Checkpoints;

  /** Succeeds whether or not Redis and the outside issuers can be reached. */
  static async start(config: TenancyConfig, secrets: Secrets, logger: Logger): Promise<Tenancy> {
    if (lacksRedis(config)) logger.warn(NO_REDIS);
    const link = new StoreLink(await openStore(config.redis), logger);
    await link.start();
    const tenancy = new Tenancy(link, config, secrets, logger);
    const missing = tenancy.rules.missingPlans();
    if (missing.length > 0) logger.error({ reason: describeMissingPlans(missing) }, 'some tenants are refused');
    return tenancy;
  }

  constructor(link: StoreLink, config: TenancyConfig, secrets: Secrets, logger: Logger) {
    this.countedSince = lacksRedis(config) ? new Date().toISOString() : undefined;
    this.link = link;
    this.verifier = new Verifier(secrets, config.auth.issuers, logger);
    this.#checkpoints = new Checkpoints(secrets);
    this.slots = new Slots(link);
    this.rules = new Rules(link, config.limits);
    this.keys = new ApiKeys(link);
    this.requests = new RequestRecords(link, this.rules, logger);
    this.callbacks = new CallbackQueue(link, secrets, logger);
    this.leases = new Leases(this, this.#checkpoints, config.redis.whenDown, logger);
  }

  /** Returns every lease, and writes the last usage. */
  async close(): Promise<void> {
    this.verifier.close();
    await this.leases.close();
    await Promise.all([this.requests.outbox.flush(), this.keys.uses.flush()]);
    await this.link.close();
  }

  /** Replaces the limits, the plans and the outside issuers. Running sessions keep the limits that they were given. */
  reconfigure({ auth, limits }: Pick<TenancyConfig, 'auth' | 'limits'>): void {
    this.rules.config = limits;
    this.verifier.trust(auth.issuers);
  }

  async authenticate(token: string, scope: Scope): Promise<Principal> {
    const signed = isJwt(token) ? await this.verifier.verify(token) : undefined;
    await this.link.catchUp();
    const admin = scope === 'stt:admin';
    // Only an admin can put back rules that are lost.
    const mayRestore = admin && signed && this.link.reachable && !this.link.whole;
    if (!mayRestore) this.link.checkInformed();
    const principal = signed ?? this.keys.verify(token);
    // An admin who suspends their own tenant must be able to undo it.
    const bar = admin ? this.rules.revocationOf(principal) : this.rules.refusalOf(principal);
    if (bar) throw new Denial(principal, bar.code, bar.message);
    if (!principal.scopes.includes(scope))
      throw new Denial(principal, 'MISSING_SCOPE', `the token lacks the scope ${scope}`);
    return principal;
  }

  openCheckpoint(text: string, binding: CheckpointBinding): Resume {
    const resume = this.#checkpoints.open(text, binding);
    if (!this.rules.wasEnded(resume.sessionId)) return resume;
    throw new BelayError('BAD_CHECKPOINT', 'an admin ended the session that the checkpoint in `resume` belongs to');
  }

  /** Live sessions on all gateways, oldest first. Null lists those of all tenants. */
  async sessions(tenant: string | null): Promise<LiveSession[]> {
    const sessions = await this.link.read((store) => store.sessions(tenant));
    return sessions.sort((a, b) => a.startedAtMs - b.startedAtMs);
  }

  /** Those with settings, an API key, or usage this month or last. A tenant needs no registration, so there may be more. */
  async knownTenants(): Promise<string[]> {
    return [...new Set([...this.rules.tenants(), ...this.keys.tenants(), ...(await recentTenants(this.link))])];
  }

  /** Whether it is among `knownTenants`, has a live session, or has lately sent this gateway a token. */
  async hasSeenTenant(tenant: string): Promise<boolean> {
    if (this.rules.names(tenant) || this.keys.of(tenant).length > 0 || this.verifier.hasSeen('tenant', tenant))
      return true;
    return (await this.sessions(tenant)).length > 0 || (await recentTenants(this.link)).includes(tenant);
  }

  /** For a token that has just been revoked: whether it has a record, or has lately been sent to this gateway. */
  async hasSeenToken(id: string): Promise<boolean> {
    const onRecord = async (): Promise<boolean> =>
      (await this.requests.find(null, { key: id, limit: 1 })).requests.length > 0;
    if (this.verifier.hasSeen('token', id) || (await onRecord())) return true;
    // A token whose first stream is still open has no record until the revocation ends that stream.
    if ((await this.sessions(null)).length === 0) return false;
    return sleep(STREAMS_END_MS).then(onRecord);
  }
}
