import type { RedisConfig } from '../config/schema.js';
import { BelayError } from '../protocol/errors.js';
import { choosePlace, limitReached, MemoryLeases, rateWindowOf } from '../store/admission.js';
import { sleep } from '../store/deadline.js';
import { type StoreLink, storeUnavailable } from '../store/link.js';
import { Outbox } from '../store/outbox.js';
import { SETTINGS } from '../store/settings.js';
import type { SlotOrTicket, Slots } from '../store/slots.js';
import type { Admission, AdmissionResult, Placement, Receipt, Refusal, SessionReport, Store } from '../store/store.js';
import { inParts } from '../store/store.js';
import { dayOf, type SessionKind } from '../store/usage.js';
import type { Logger } from '../telemetry/logger.js';
import type { Checkpoints, Resume } from './checkpoints.js';
import { type Limits, type Rules, superseded } from './rules.js';
import { keyIdOf, type Principal } from './tokens.js';

const RESUMES_PER_STREAM_MINUTE = 10;
const REPORTS_PER_CALL = 500;
/** The most final reports held during an outage, at a few hundred bytes each (G9). */
const MAX_UNSENT = 100_000;
/** How long a gateway that is leaving waits for Redis to take the usage that it holds. */
const LAST_CHANCE_MS = 3000;
const RETRY_MS = 250;

/** Rounded down, but never to zero. The small term keeps 0.29 of 100 from coming to 28. */
const slotsOfShare = (share: number, capacity: number): number => Math.max(1, Math.floor(share * capacity + 1e-9));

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

/** The running session, as its lease sees it. */
interface LeaseHolder {
  /** Audio metered so far, on the session's clock: after a resume it includes what came before. */
  audioSeconds(): number;
  /** The session must end now, for this reason. It is called at most once, and `release` should follow. */
  end(error: BelayError): void;
}

/** One connection's right to run a session. */
export interface Lease extends Pick<SessionReport, 'epoch' | 'startedAtMs' | 'pool' | 'label'> {
  readonly sessionId: string;
  readonly principal: Principal;
  /** The tenant's limits, as they were at admission. */
  readonly limits: Limits;
  /** What admission gave its first channel. Any others are taken in the name of its `owner`. */
  readonly slot: SlotOrTicket;
  attach(holder: LeaseHolder): void;
  /** Asks the holder to end the session, once it has one. The first reason stands. */
  end(reason: BelayError): void;
  /** The report that renews it. */
  report(): SessionReport;
  /** Makes the checkpoint that a final carries. `audioSeconds` is the metered audio before it. */
  seal(format: string, audioSeconds: number, payload: unknown): string;
  /**
   * Meters the audio for the last time, and returns the lease and its slots. A second call does nothing. Resolves when
   * the store has the usage, or has turned out to be down.
   *
   * `waive` is for a file that is refused, and takes back all that it was metered for. `rewind` is for a client that has
   * to resume because this gateway drained or froze. It will send again what came after its last checkpoint, so that
   * audio is not billed here, and does not use up its free replay.
   */
  release(how?: { waive?: boolean; rewind?: boolean }): Promise<void>;
}

/** This gateway's leases. It grants them, renews them with their usage, and ends those that must end. */
export class Leases {
  readonly #link: StoreLink;
  readonly #slots: Slots;
  readonly #rules: Rules;
  readonly #checkpoints: Checkpoints;
  readonly #whenDown: RedisConfig['whenDown'];
  readonly #logger: Logger;
  readonly #leases = new Set<Lease>();
  readonly #lastReports: Outbox<SessionReport>;
  /** Every admission is recorded, whoever decided it, so that an outage does not start with a fresh minute. */
  readonly #rates = new MemoryLeases();
  /** Each tenant's audio in the latest month, as the store last gave it. */
  #spent = { month: '', audioMs: new Map<string, number>() };

  constructor(
    { link, slots, rules }: { link: StoreLink; slots: Slots; rules: Rules },
    checkpoints: Checkpoints,
    whenDown: RedisConfig['whenDown'],
    logger: Logger,
  ) {
    this.#link = link;
    this.#slots = slots;
    this.#rules = rules;
    this.#checkpoints = checkpoints;
    this.#whenDown = whenDown;
    this.#logger = logger;
    this.#lastReports = new Outbox(link, {
      write: (store, reports) => this.#report(store, reports),
      perCall: REPORTS_PER_CALL,
      keyOf: (report) => report,
      bound: { max: MAX_UNSENT, sizeOf: () => 1, dropped: (report) => this.#logUnwritten(report) },
    });
    link.on('renew', () => {
      this.#rates.sweep();
      // Every part is sent before any answer is awaited, so that no renewal can arrive after its lease's release.
      for (const leases of inParts([...this.#leases], REPORTS_PER_CALL)) void this.#renew(leases);
    });
    link.on('notices', () => {
      for (const lease of this.#leases) this.#enforce(lease);
    });
  }

  /** Gives a lease or throws the refusal, within 2 s whatever Redis does. */
  async admit(request: AdmissionRequest): Promise<Lease> {
    const { principal, pool } = request;
    this.#link.checkInformed();
    const missingPlan = this.#rules.missingPlanOf(principal.tenant);
    if (missingPlan) throw missingPlan;
    this.#rules.checkMayUse(principal.tenant, pool);
    const limits = this.#rules.limitsOf(principal.tenant);
    const admission = this.#admissionFor(request, limits);
    const { intact } = this.#link;
    const asked = intact ? await this.#link.ask((store) => store.admit(admission)) : undefined;
    // An admission that gets no answer may still have been made, and would hold a place for nobody.
    if (intact && !asked) this.#link.giveBack((store) => store.withdraw(admission));
    // Nothing is awaited from here on, so that the next admission decided alone counts this one.
    const verdict = asked?.answer ?? this.#decideAlone(admission);
    if (verdict.refused) throw errorFor(verdict, limits, pool);

    this.#rates.hold(rateWindowOf(admission), admission.slotId, SETTINGS.rateWindowMs);
    // A resume ends the session's earlier lease on this gateway. The store's notice would too, but not in an outage.
    if (verdict.epoch > 0) for (const held of this.#leases) if (held.sessionId === admission.id) held.end(superseded());
    const lease = this.#grant(request, { ...admission, ...verdict }, limits);
    this.#leases.add(lease);
    this.#enforce(lease);
    return lease;
  }

  /** Takes back what any gateway has billed for a file that ends in an error. The store knows which pool that went to. */
  refundFile(id: string, principal: Principal, tags: readonly string[]): void {
    const { tenant } = principal;
    const label = { kind: 'file', key: keyIdOf(principal), tags } as const;
    const nowMs = Date.now();
    const session = { id, tenant, label, pool: '', gateway: this.#link.gateway, startedAtMs: nowMs, epoch: nowMs };
    const waiver = { fromMs: 0, audioMs: 0, day: dayOf(nowMs), slots: [], ended: true, waived: true };
    void this.#lastReports.send({ ...session, ...waiver });
  }

  /** Returns every lease. Usage that the store cannot take goes to the log, from which it can still be billed. */
  async close(): Promise<void> {
    for (const lease of this.#leases) void lease.release();
    const deadlineMs = performance.now() + LAST_CHANCE_MS;
    while (!(await this.#lastReports.flush()) && performance.now() < deadlineMs) await sleep(RETRY_MS);
    for (const report of this.#lastReports.unsent) this.#logUnwritten(report);
  }

  #grant(request: AdmissionRequest, admitted: Admission & { backend: string }, limits: Limits): Lease {
    const { principal, resume, kind = 'live', tags = [] } = request;
    const { id, tenant, pool, gateway, startedAtMs, epoch, slotId, placement, backend } = admitted;
    const label = { kind, key: keyIdOf(principal), tags };
    const fromMs = resume?.audioMs ?? 0;
    const session = { id, tenant, pool, gateway, startedAtMs, epoch, label, fromMs, ended: false, waived: false };
    const slot = this.#slots.adopt(placement, { id: slotId, backend }, slotId);
    const terms = { sessionId: id, epoch, startedAtMs, principal, pool, label, limits, slot };
    let holder: LeaseHolder | undefined;
    /** The metered audio before its latest checkpoint. */
    let sealedMs = fromMs;
    let end: Lease['end'];
    const ending = new Promise<BelayError>((resolve) => {
      end = resolve;
    });
    const lease: Lease = {
      ...terms,
      end: (reason) => end(reason),
      attach: (attached) => {
        holder = attached;
        void ending.then((reason) => this.#leases.has(lease) && attached.end(reason));
      },
      report: () => {
        const audioMs = Math.round((holder?.audioSeconds() ?? 0) * 1000);
        return { ...session, audioMs, day: dayOf(Date.now()), slots: this.#slots.ownedBy(slotId) };
      },
      seal: (format, audioSeconds, payload) => {
        sealedMs = Math.round(audioSeconds * 1000);
        return this.#checkpoints.seal({ tenant, pool, format }, { ...terms, audioMs: sealedMs, payload });
      },
      release: async ({ waive = false, rewind = false } = {}) => {
        if (!this.#leases.delete(lease)) return;
        this.#slots.releaseAll(slotId);
        const last = lease.report();
        await this.#lastReports.send({
          ...last,
          audioMs: rewind ? sealedMs : last.audioMs,
          ended: true,
          waived: waive,
        });
      },
    };
    return lease;
  }

  /** Admission while the store is down: this gateway keeps to its share of each limit, counting its live sessions. */
  #decideAlone(admission: Admission): AdmissionResult {
    if (this.#whenDown === 'refuse') throw storeUnavailable();
    const { tenant, streams, perMinute, poolSlots, epoch, month, placement } = admission;
    // A resume was admitted once already, perhaps within the share of a gateway that has since died.
    const share = (limit: number): number => (epoch === 0 ? this.#link.share(limit) : limit);
    const limits = { streams: share(streams), perMinute: share(perMinute), poolSlots: poolSlots && share(poolSlots) };
    const own = [...this.#leases].filter(({ principal }) => principal.tenant === tenant);
    // A session that has resumed here has two leases for a moment, and counts once.
    const latest = [...new Map(own.map((lease) => [lease.sessionId, lease])).values()];
    const load = {
      monthAudioMs: month === this.#spent.month ? (this.#spent.audioMs.get(tenant) ?? 0) : 0,
      sessions: latest.map(({ sessionId: id, pool, slot }) => ({ id, pool, slots: this.#slots.ownedBy(slot.owner) })),
      admissions: this.#rates.live(rateWindowOf(admission)),
    };
    const refusal = limitReached({ ...admission, ...limits }, load, Date.now());
    if (refusal) return refusal;

    const allowed = epoch === 0 ? this.#slots.ownPart(placement) : placement;
    const backend = choosePlace(allowed, (name) => this.#slots.heldHere(name));
    return backend === null ? { refused: 'capacity' } : { backend, epoch };
  }

  #admissionFor(request: AdmissionRequest, limits: Limits): Admission {
    const { principal, pool, placement, poolCapacity, sessionId, resume, channels = 1 } = request;
    const nowMs = Date.now();
    const { streams, streamsPerMinute, audioSecondsPerMonth, poolShare } = limits;
    return {
      id: resume?.sessionId ?? sessionId,
      tenant: principal.tenant,
      pool,
      gateway: this.#link.gateway,
      startedAtMs: resume?.startedAtMs ?? nowMs,
      epoch: resume ? Math.max(nowMs, resume.epoch + 1) : 0,
      slotId: this.#slots.nextId(),
      // A resume is a failover of sorts, and a rollout may move each of a tenant's streams several times.
      placement: resume ? { ...placement, reserve: 0 } : placement,
      perMinute: streamsPerMinute + (resume ? RESUMES_PER_STREAM_MINUTE * streams : 0),
      streams,
      poolSlots: poolShare === undefined ? null : slotsOfShare(poolShare, poolCapacity) - (channels - 1),
      monthlyAudioMs: audioSecondsPerMonth === undefined ? null : audioSecondsPerMonth * 1000,
      month: dayOf(nowMs).slice(0, 7),
    };
  }

  async #renew(leases: readonly Lease[]): Promise<void> {
    const reports = leases.map((lease) => lease.report());
    const receipts = (await this.#link.ask((store) => this.#report(store, reports)))?.answer ?? [];
    for (const [index, { stale, monthAudioMs }] of receipts.entries()) {
      const lease = leases[index] as Lease;
      const { tenant } = lease.principal;
      const limits = this.#rules.missingPlanOf(tenant) ? lease.limits : this.#rules.limitsOf(tenant);
      if (stale) lease.end(superseded());
      else if (monthAudioMs / 1000 >= (limits.audioSecondsPerMonth ?? Infinity)) lease.end(quotaSpent(limits));
    }
  }

  #enforce(lease: Lease): void {
    const reason = this.#rules.reasonToEnd(lease.principal, lease.sessionId, lease.epoch);
    if (reason) lease.end(reason);
  }

  /** Also notes each tenant's audio this month, to admit by in an outage. */
  async #report(store: Store, reports: SessionReport[]): Promise<Receipt[]> {
    const receipts = await store.report(reports);
    for (const [index, { monthAudioMs }] of receipts.entries()) {
      const { tenant, day } = reports[index] as SessionReport;
      const month = day.slice(0, 7);
      if (month > this.#spent.month) this.#spent = { month, audioMs: new Map() };
      if (month === this.#spent.month) this.#spent.audioMs.set(tenant, monthAudioMs);
    }
    return receipts;
  }

  #logUnwritten({ id: session, tenant, pool, day, audioMs }: SessionReport): void {
    this.#logger.error({ session, tenant, pool, day, audioSeconds: audioMs / 1000 }, 'usage was not written to Redis');
  }
}

const quotaSpent = ({ audioSecondsPerMonth }: Limits): BelayError =>
  new BelayError('QUOTA_SPENT', `this month's ${audioSecondsPerMonth} s of audio are spent`);

function errorFor(refusal: Refusal, limits: Limits, pool: string): BelayError {
  switch (refusal.refused) {
    case 'quota':
      return quotaSpent(limits);
    case 'streams':
      return new BelayError('STREAM_LIMIT', `the tenant is at its limit of ${limits.streams} streams at once`, 1);
    case 'share':
      return new BelayError('STREAM_LIMIT', `the tenant holds its whole share of the pool "${pool}"`, 1);
    case 'rate':
      return new BelayError(
        'RATE_LIMIT',
        `the tenant is at its limit of ${limits.streamsPerMinute} new streams a minute`,
        Math.ceil(refusal.retryAfterMs / 1000),
      );
    case 'capacity':
      return new BelayError('NO_CAPACITY', `the pool "${pool}" has no capacity left`, 1);
  }
}
