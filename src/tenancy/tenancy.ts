import type { Config } from '../config/schema.js';
import { BelayError } from '../protocol/errors.js';
import { StoreLink } from '../store/link.js';
import { openStore } from '../store/open.js';
import { Slots } from '../store/slots.js';
import type { Admission, LiveSession, SlotRequest, UsageRow, Verdict } from '../store/store.js';
import type { Logger } from '../telemetry/logger.js';
import { type CheckpointBinding, Checkpoints, type Resume } from './checkpoints.js';
import type { Lease } from './lease.js';
import { LeaseKeeper } from './lease-keeper.js';
import type { Limits } from './limits.js';
import { LoneAdmission } from './lone-admission.js';
import { answerOrRefuse, errorFor, storeUnavailable } from './refusals.js';
import { Rules } from './rules.js';
import type { Secrets } from './secrets.js';
import { mintGrant, type Principal, type Scope } from './tokens.js';
import { dayOf, type Period, readUsage } from './usage.js';
import { Verifier } from './verifier.js';

const RESUMES_PER_STREAM_MINUTE = 10;

type TenancyConfig = Pick<Config, 'redis' | 'auth' | 'limits'>;

export interface AdmissionRequest {
  readonly principal: Principal;
  readonly pool: string;
  readonly placement: SlotRequest;
  /** A resume keeps its own id instead. */
  readonly sessionId: string;
  readonly resume: Resume | null;
}

/** All that a gateway needs to know about tenants: who they are, what they may do, and what they have used. */
export class Tenancy {
  readonly slots: Slots;
  readonly rules: Rules;
  readonly #link: StoreLink;
  readonly #secrets: Secrets;
  readonly #verifier: Verifier;
  readonly #checkpoints: Checkpoints;
  readonly #leases: LeaseKeeper;
  readonly #alone: LoneAdmission | undefined;

  /** Succeeds whether or not Redis and the outside issuers can be reached. */
  static async start(config: TenancyConfig, secrets: Secrets, logger: Logger): Promise<Tenancy> {
    const link = new StoreLink(await openStore(config.redis), logger);
    await link.start();
    return new Tenancy(link, config, secrets, logger);
  }

  constructor(link: StoreLink, config: TenancyConfig, secrets: Secrets, logger: Logger) {
    this.#link = link;
    this.#secrets = secrets;
    this.#verifier = new Verifier(secrets, config.auth.issuers, logger);
    this.#checkpoints = new Checkpoints(secrets);
    this.slots = new Slots(link);
    this.rules = new Rules(link, config.limits);
    this.#leases = new LeaseKeeper(link, this.slots, this.rules, this.#checkpoints, logger);
    if (config.redis.whenDown === 'admit') this.#alone = new LoneAdmission(link, this.slots, this.#leases);
  }

  /** Returns every lease, and writes the last usage. */
  async close(): Promise<void> {
    this.#verifier.close();
    await this.#leases.close();
    await this.#link.close();
  }

  get storeReachable(): boolean {
    return this.#link.reachable;
  }

  async authenticate(token: string, scope: Scope): Promise<Principal> {
    const principal = await this.#verifier.verify(token);
    await this.#link.catchUp();
    // An admin who suspends their own tenant must be able to undo it.
    const suspension = scope === 'stt:admin' ? undefined : this.rules.suspensionOf(principal);
    const bar = this.rules.revocationOf(principal) ?? suspension;
    if (bar) throw bar;
    if (!principal.scopes.includes(scope)) throw new BelayError('MISSING_SCOPE', `the token lacks the scope ${scope}`);
    return principal;
  }

  grant(parent: Principal, ttlSeconds: number): ReturnType<typeof mintGrant> {
    return mintGrant(this.#secrets, parent, ttlSeconds);
  }

  openCheckpoint(text: string, binding: CheckpointBinding): Resume {
    const resume = this.#checkpoints.open(text, binding);
    if (!this.rules.wasEnded(resume.sessionId)) return resume;
    throw new BelayError('BAD_CHECKPOINT', 'an admin ended the session that the checkpoint in `resume` belongs to');
  }

  /** Gives a lease or throws the refusal, within 2 s whatever Redis does. */
  async admit(request: AdmissionRequest): Promise<Lease> {
    const { principal, pool } = request;
    if (!this.rules.mayUse(principal.tenant, pool)) {
      throw new BelayError('POOL_NOT_ALLOWED', `the tenant may not use the pool "${pool}"`);
    }
    const limits = this.rules.limitsOf(principal.tenant);
    const admission = this.#admissionFor(request, limits);
    const asked = this.#link.intact ? await this.#askStore(admission) : undefined;
    // Nothing is awaited from here on, so that the next admission decided alone counts this one.
    const verdict = asked ?? this.#alone?.decide(admission);
    if (!verdict) throw storeUnavailable();
    if (verdict.refused) throw errorFor(verdict, limits, pool);

    this.#alone?.record(admission);
    const { id: sessionId, startedAtMs, slotId } = admission;
    const slot = this.slots.adopt({ id: slotId, backend: verdict.backend }, slotId);
    const fromMs = request.resume?.audioMs ?? 0;
    return this.#leases.open({ sessionId, epoch: verdict.epoch, startedAtMs, fromMs, principal, pool, limits, slot });
  }

  /** Live sessions on all gateways, oldest first. Null lists those of all tenants. */
  async sessions(tenant: string | null): Promise<LiveSession[]> {
    const sessions = answerOrRefuse(await this.#link.read((store) => store.sessions(tenant)));
    return sessions.sort((a, b) => a.startedAtMs - b.startedAtMs);
  }

  usage(tenant: string | null, period: Period): Promise<UsageRow[]> {
    return readUsage(this.#link, tenant, period);
  }

  /** An admission that gets no answer may still have been made, and would hold a place for nobody. */
  async #askStore(admission: Admission): Promise<Verdict | undefined> {
    const asked = await this.#link.ask((store) => store.admit(admission));
    if (!asked) this.#link.giveBack((store) => store.withdraw(admission));
    return asked?.answer;
  }

  #admissionFor({ principal, pool, placement, sessionId, resume }: AdmissionRequest, limits: Limits): Admission {
    const nowMs = Date.now();
    const { streams, streamsPerMinute, audioSecondsPerMonth } = limits;
    const fresh: Admission = {
      id: sessionId,
      tenant: principal.tenant,
      pool,
      gateway: this.#link.gateway,
      startedAtMs: nowMs,
      epoch: 0,
      slotId: this.slots.nextId(),
      candidates: placement.candidates.map(({ id, capacity }) => ({ id, capacity })),
      reserve: placement.reserve,
      streams,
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
      reserve: 0,
      perMinute: streamsPerMinute + RESUMES_PER_STREAM_MINUTE * streams,
    };
  }
}
