// A request is authenticated, admitted under a lease, metered while it runs, and recorded when it ends.
//
// Keys, revocations and tenant settings are rules: every gateway keeps a copy of them (rules.ts, api-keys.ts), so
// checking one needs no answer from Redis. Counts of streams and usage are shared, and live in the store. While the store
// is down, a gateway keeps to its share of each count. One that has never read the rules serves nobody.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../config/schema.js';
import { BelayError } from '../protocol/errors.js';
import { choosePlace, limitReached, RateWindows } from '../store/admission.js';
import { StoreLink } from '../store/link.js';
import { openStore } from '../store/open.js';
import { Slots } from '../store/slots.js';
import type { Admission, AdmissionResult, LiveSession, Placement } from '../store/store.js';
import { dayOf, type Period, type SessionKind } from '../store/usage.js';
import type { Logger } from '../telemetry/logger.js';
import { ApiKeys } from './api-keys.js';
import { Backup } from './backup.js';
import { CallbackQueue } from './callback-queue.js';
import { type CheckpointBinding, Checkpoints, type Resume } from './checkpoints.js';
import type { Lease } from './lease.js';
import { LeaseKeeper } from './lease-keeper.js';
import { answerOrRefuse, Denial, errorFor, rulesUnknown, storeUnavailable } from './refusals.js';
import { RequestRecords } from './request-records.js';
import { describeMissingPlans, type Limits, Rules } from './rules.js';
import type { Secrets } from './secrets.js';
import { isJwt, keyIdOf, mintGrant, type Principal, type Scope } from './tokens.js';
import { type GroupedUsage, type Grouping, readUsage, recentTenants } from './usage.js';
import { Verifier } from './verifier.js';

const RESUMES_PER_STREAM_MINUTE = 10;
const STREAMS_END_MS = 2000;
const NO_REDIS =
  'there is no redis.url: keys, revocations and tenant settings are refused, ' +
  'and a restart forgets usage, monthly limits, records and waiting callbacks';

/** Rounded down, but never to zero. The small term keeps 0.29 of 100 from coming to 28. */
const slotsOfShare = (share: number, capacity: number): number => Math.max(1, Math.floor(share * capacity + 1e-9));

type TenancyConfig = Pick<Config, 'redis' | 'auth' | 'limits'>;

/** It has no Redis, and its operator has not agreed that a restart may forget. */
export const lacksRedis = ({ redis }: TenancyConfig): boolean => redis.url === undefined && !redis.forgetful;

export interface AdmissionRequest {
  readonly principal: Principal;
  readonly pool: string;
  readonly placement: Placement;
  /** The slots that a `poolShare` is a part of. */
  readonly poolCapacity: number;
  /** A resume keeps its own id instead. */
  readonly sessionId: string;
  readonly resume: Resume | null;
  /** These two label its usage. It is live and has no tags, unless they say otherwise. */
  readonly kind?: SessionKind;
  readonly tags?: readonly string[];
  /** How many slots it will hold, if more than one. All must fit in the tenant's share of the pool. */
  readonly channels?: number;
}

/** All that a gateway needs to know about tenants: who they are, what they may do, and what they have used. */
export class Tenancy {
  readonly slots: Slots;
  readonly rules: Rules;
  readonly keys: ApiKeys;
  readonly requests: RequestRecords;
  readonly backup: Backup;
  readonly callbacks: CallbackQueue;
  /** When a gateway that lacks Redis began to count usage. */
  readonly countedSince: string | undefined;
  readonly #link: StoreLink;
  readonly #secrets: Secrets;
  readonly #verifier: Verifier;
  readonly #checkpoints: Checkpoints;
  readonly #leases: LeaseKeeper;
  readonly #admitsAlone: boolean;
  /** Every admission is recorded, whoever decided it, so that an outage does not start with a fresh minute. */
  readonly #rates = new RateWindows();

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
    this.#link = link;
    this.#secrets = secrets;
    this.#verifier = new Verifier(secrets, config.auth.issuers, logger);
    this.#checkpoints = new Checkpoints(secrets);
    this.slots = new Slots(link);
    this.rules = new Rules(link, config.limits);
    this.keys = new ApiKeys(link);
    this.requests = new RequestRecords(link, config.limits.records, logger);
    this.backup = new Backup(link, this.rules, this.keys);
    this.callbacks = new CallbackQueue(link, secrets, logger);
    this.#leases = new LeaseKeeper(link, this.slots, this.rules, this.#checkpoints, logger);
    this.#admitsAlone = config.redis.whenDown === 'admit';
  }

  /** Returns every lease, and writes the last usage. */
  async close(): Promise<void> {
    this.#verifier.close();
    await this.#leases.close();
    await Promise.all([this.requests.flush(), this.keys.uses.flush()]);
    await this.#link.close();
  }

  /** Rejects a config that would leave tenants without their plan. */
  async checkConfig({ limits }: Pick<TenancyConfig, 'limits'>): Promise<void> {
    await this.#link.catchUp();
    this.rules.checkKeepsPlans(limits);
  }

  /** Replaces the limits, the plans and the outside issuers. Running sessions keep the limits that they were given. */
  reconfigure({ auth, limits }: Pick<TenancyConfig, 'auth' | 'limits'>): void {
    this.rules.configure(limits);
    this.requests.configure(limits.records);
    this.#verifier.trust(auth.issuers);
  }

  get previousSecretUses(): ReadonlyMap<string, number> {
    return this.#verifier.previousSecretUses;
  }

  get justStalled(): boolean {
    return this.#link.justStalled;
  }

  get storeReachable(): boolean {
    return this.#link.reachable;
  }

  /** Until it is true, this gateway serves no tenant, whatever `whenDown` says. It then stays true. */
  get rulesKnown(): boolean {
    return this.#link.informed;
  }

  async authenticate(token: string, scope: Scope): Promise<Principal> {
    const signed = isJwt(token) ? await this.#verifier.verify(token) : undefined;
    await this.#link.catchUp();
    const admin = scope === 'stt:admin';
    // Only an admin can put back rules that are lost.
    const mayRestore = admin && signed && this.#link.reachable && !this.#link.whole;
    if (!this.rulesKnown && !mayRestore) throw rulesUnknown(this.#link);
    const principal = signed ?? this.keys.verify(token);
    // An admin who suspends their own tenant must be able to undo it.
    const bar = admin ? this.rules.revocationOf(principal) : this.rules.refusalOf(principal);
    if (bar) throw new Denial(principal, bar.code, bar.message);
    if (!principal.scopes.includes(scope))
      throw new Denial(principal, 'MISSING_SCOPE', `the token lacks the scope ${scope}`);
    return principal;
  }

  grant(parent: Principal, ttlSeconds: number, extraClaims?: object): ReturnType<typeof mintGrant> {
    return mintGrant(this.#secrets, parent, ttlSeconds, extraClaims);
  }

  openCheckpoint(text: string, binding: CheckpointBinding): Resume {
    const resume = this.#checkpoints.open(text, binding);
    if (!this.rules.wasEnded(resume.sessionId)) return resume;
    throw new BelayError('BAD_CHECKPOINT', 'an admin ended the session that the checkpoint in `resume` belongs to');
  }

  /** Gives a lease or throws the refusal, within 2 s whatever Redis does. */
  async admit(request: AdmissionRequest): Promise<Lease> {
    const { principal, pool } = request;
    if (!this.rulesKnown) throw rulesUnknown(this.#link);
    const missingPlan = this.rules.missingPlanOf(principal.tenant);
    if (missingPlan) throw missingPlan;
    this.rules.checkMayUse(principal.tenant, pool);
    const limits = this.rules.limitsOf(principal.tenant);
    const admission = this.#admissionFor(request, limits);
    const asked = this.#link.intact ? await this.#askStore(admission) : undefined;
    // Nothing is awaited from here on, so that the next admission decided alone counts this one.
    const verdict = asked ?? this.#decideAlone(admission);
    if (verdict.refused) throw errorFor(verdict, limits, pool);

    this.#rates.record(admission, Date.now());
    const { id: sessionId, startedAtMs, slotId, placement } = admission;
    const session = { sessionId, epoch: verdict.epoch, startedAtMs, fromMs: request.resume?.audioMs ?? 0 };
    const slot = this.slots.adopt(placement, { id: slotId, backend: verdict.backend }, slotId);
    const label = { kind: request.kind ?? 'live', key: keyIdOf(principal), tags: request.tags ?? [] };
    return this.#leases.open({ ...session, label, principal, pool, limits, slot });
  }

  /** For a file that ends in an error after an earlier try was metered, here or on a gateway that is gone. */
  refundFile(sessionId: string, principal: Principal, tags: readonly string[]): void {
    this.#leases.refund(sessionId, principal.tenant, { kind: 'file', key: keyIdOf(principal), tags });
  }

  /** Live sessions on all gateways, oldest first. Null lists those of all tenants. */
  async sessions(tenant: string | null): Promise<LiveSession[]> {
    const sessions = answerOrRefuse(await this.#link.read((store) => store.sessions(tenant)));
    return sessions.sort((a, b) => a.startedAtMs - b.startedAtMs);
  }

  usage(tenant: string | null, period: Period, groupBy: readonly Grouping[] = []): Promise<GroupedUsage> {
    return readUsage(this.#link, tenant, period, groupBy);
  }

  /** Those with settings, an API key, or usage this month or last. A tenant needs no registration, so there may be more. */
  async knownTenants(): Promise<string[]> {
    return [...new Set([...this.rules.tenants(), ...this.keys.tenants(), ...(await recentTenants(this.#link))])];
  }

  /** Whether it is among `knownTenants`, has a live session, or has lately sent this gateway a token. */
  async hasSeenTenant(tenant: string): Promise<boolean> {
    if (this.rules.names(tenant) || this.keys.of(tenant).length > 0 || this.#verifier.hasSeen('tenant', tenant))
      return true;
    return (await this.sessions(tenant)).length > 0 || (await recentTenants(this.#link)).includes(tenant);
  }

  /** For a token that has just been revoked: whether it has a record, or has lately been sent to this gateway. */
  async hasSeenToken(id: string): Promise<boolean> {
    const onRecord = async (): Promise<boolean> =>
      (await this.requests.find(null, { key: id, limit: 1 })).requests.length > 0;
    if (this.#verifier.hasSeen('token', id) || (await onRecord())) return true;
    // A token whose first stream is still open has no record until the revocation ends that stream.
    if ((await this.sessions(null)).length === 0) return false;
    return sleep(STREAMS_END_MS).then(onRecord);
  }

  /** An admission that gets no answer may still have been made, and would hold a place for nobody. */
  async #askStore(admission: Admission): Promise<AdmissionResult | undefined> {
    const asked = await this.#link.ask((store) => store.admit(admission));
    if (!asked) this.#link.giveBack((store) => store.withdraw(admission));
    return asked?.answer;
  }

  /** Admission while the store is down: this gateway keeps to its share of each limit, counting its live sessions. */
  #decideAlone(admission: Admission): AdmissionResult {
    if (!this.#admitsAlone) throw storeUnavailable();
    const { tenant, streams, perMinute, poolSlots, epoch, month, placement } = admission;
    // A resume was admitted once already, perhaps within the share of a gateway that has since died.
    const share = (limit: number): number => (epoch === 0 ? this.#link.share(limit) : limit);
    const limits = { streams: share(streams), perMinute: share(perMinute), poolSlots: poolSlots && share(poolSlots) };
    const load = {
      monthAudioMs: this.#leases.lastKnownAudioMs(tenant, month),
      sessions: this.#leases.sessionsOf(tenant),
      admittedAtMs: this.#rates.timesOf(admission),
    };
    const refusal = limitReached({ ...admission, ...limits }, load, Date.now());
    if (refusal) return refusal;

    const backend = choosePlace(epoch === 0 ? this.#ownPart(placement) : placement, (name) =>
      this.slots.heldHere(name),
    );
    return backend === null ? { refused: 'capacity' } : { backend, epoch };
  }

  /** Narrows a placement to this gateway's share. A claim's limit is already within it. */
  #ownPart(placement: Placement): Placement {
    if (!('ticket' in placement)) return this.slots.ownPart(placement);
    const { ticket, limit } = placement;
    return ticket === 'fallback' ? { ...placement, limit: limit && this.#link.share(limit) } : placement;
  }

  #admissionFor(request: AdmissionRequest, limits: Limits): Admission {
    const { principal, pool, placement, poolCapacity, sessionId, resume, channels = 1 } = request;
    const nowMs = Date.now();
    const { streams, streamsPerMinute, audioSecondsPerMonth, poolShare } = limits;
    const fresh: Admission = {
      id: sessionId,
      tenant: principal.tenant,
      pool,
      gateway: this.#link.gateway,
      startedAtMs: nowMs,
      epoch: 0,
      slotId: this.slots.nextId(),
      placement,
      streams,
      poolSlots: poolShare === undefined ? null : slotsOfShare(poolShare, poolCapacity) - (channels - 1),
      perMinute: streamsPerMinute,
      monthlyAudioMs: audioSecondsPerMonth === undefined ? null : audioSecondsPerMonth * 1000,
      month: dayOf(nowMs).slice(0, 7),
    };
    if (!resume) return fresh;
    return {
      ...fresh,
      id: resume.sessionId,
      startedAtMs: resume.startedAtMs,
      epoch: Math.max(nowMs, resume.epoch + 1),
      // A resume is a failover of sorts, and a rollout may move each of a tenant's streams several times.
      placement: { ...placement, reserve: 0 },
      perMinute: streamsPerMinute + RESUMES_PER_STREAM_MINUTE * streams,
    };
  }
}
