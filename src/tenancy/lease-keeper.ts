import { BelayError } from '../protocol/errors.js';
import type { TenantLoad } from '../store/admission.js';
import { sleep } from '../store/deadline.js';
import type { StoreLink } from '../store/link.js';
import { Outbox } from '../store/outbox.js';
import type { Slots } from '../store/slots.js';
import { inParts, type Receipt, type SessionReport } from '../store/store.js';
import { dayOf, type UsageLabel } from '../store/usage.js';
import type { Logger } from '../telemetry/logger.js';
import type { Checkpoints } from './checkpoints.js';
import { type Lease, LeaseState, type LeaseTerms } from './lease.js';
import { quotaSpent, superseded } from './refusals.js';
import type { Rules } from './rules.js';

const REPORTS_PER_CALL = 500;
/** The most final reports held during an outage, at a few hundred bytes each (G9). */
const MAX_UNSENT = 100_000;
/** How long a gateway that is leaving waits for Redis to take the usage that it holds. */
const LAST_CHANCE_MS = 3000;
const RETRY_MS = 250;

/** This gateway's leases. It renews them with their usage, ends those that must end, and holds usage in an outage. */
export class LeaseKeeper {
  readonly #link: StoreLink;
  readonly #slots: Slots;
  readonly #rules: Rules;
  readonly #checkpoints: Checkpoints;
  readonly #logger: Logger;
  readonly #leases = new Set<Lease>();
  readonly #lastReports: Outbox<SessionReport>;
  /** Each tenant's audio in `#month`, as the store last gave it. */
  readonly #monthAudioMs = new Map<string, number>();
  #month = '';

  constructor(link: StoreLink, slots: Slots, rules: Rules, checkpoints: Checkpoints, logger: Logger) {
    this.#link = link;
    this.#slots = slots;
    this.#rules = rules;
    this.#checkpoints = checkpoints;
    this.#logger = logger;
    this.#lastReports = new Outbox(link, {
      write: async (reports) => (await this.#send(reports)).length > 0,
      perCall: REPORTS_PER_CALL,
      bound: { max: MAX_UNSENT, sizeOf: () => 1, dropped: (report) => this.#logUnwritten(report) },
    });
    link.on('renew', () => this.#renew());
    link.on('notices', () => {
      for (const lease of this.#leases) this.#enforce(lease);
    });
  }

  open(terms: LeaseTerms): Lease {
    // A resume ends the session's earlier lease on this gateway. The store's notice would too, but not in an outage.
    if (terms.epoch > 0)
      for (const held of this.#leases) if (held.sessionId === terms.sessionId) held.end(superseded());
    const lease: Lease = Object.assign(new LeaseState(terms, this.#checkpoints, () => this.#release(lease)), terms);
    this.#leases.add(lease);
    this.#enforce(lease);
    return lease;
  }

  /** The tenant's sessions on this gateway. */
  sessionsOf(tenant: string): TenantLoad['sessions'] {
    const own = [...this.#leases].filter(({ principal }) => principal.tenant === tenant);
    return new Map(
      own.map(({ sessionId, pool, slot }) => [sessionId, { pool, slots: this.#slots.ownedBy(slot.owner).length }]),
    );
  }

  lastKnownAudioMs(tenant: string, month: string): number {
    return month === this.#month ? (this.#monthAudioMs.get(tenant) ?? 0) : 0;
  }

  /** Takes back what any gateway has billed for a file. The store knows which pool that went to. */
  refund(id: string, tenant: string, label: UsageLabel): void {
    const nowMs = Date.now();
    const session = { id, tenant, label, pool: '', gateway: this.#link.gateway, startedAtMs: nowMs, epoch: nowMs };
    const waiver = { fromMs: 0, audioMs: 0, day: dayOf(nowMs), slots: [], ended: true, waived: true };
    void this.#lastReports.send({ ...session, ...waiver });
  }

  /** Returns every lease. Usage that the store cannot take goes to the log, from which it can still be billed. */
  async close(): Promise<void> {
    for (const lease of this.#leases) void lease.release();
    const deadlineMs = performance.now() + LAST_CHANCE_MS;
    await this.#lastReports.flush();
    while (this.#lastReports.unsent.length > 0 && performance.now() < deadlineMs) {
      await sleep(RETRY_MS);
      await this.#lastReports.flush();
    }
    for (const report of this.#lastReports.unsent) this.#logUnwritten(report);
  }

  #renew(): void {
    if (!this.#link.reachable) return;
    // Every part is sent before any answer is awaited, so that no renewal can arrive after its lease's release.
    for (const leases of inParts([...this.#leases], REPORTS_PER_CALL)) {
      void this.#send(leases.map((lease) => this.#reportOf(lease, false))).then((receipts) => {
        for (const [index, receipt] of receipts.entries()) this.#applyReceipt(leases[index] as Lease, receipt);
      });
    }
  }

  #enforce(lease: Lease): void {
    const { principal, sessionId, epoch } = lease;
    const refusal = this.#rules.revocationOf(principal) ?? this.#rules.suspensionOf(principal);
    if (refusal) lease.end(refusal);
    else if (this.#rules.latestEpoch(sessionId) > epoch) lease.end(superseded());
    else if (this.#rules.wasEnded(sessionId)) lease.end(new BelayError('ENDED_BY_ADMIN', 'an admin ended the session'));
  }

  #applyReceipt(lease: Lease, { stale, monthAudioMs }: Receipt): void {
    const { tenant } = lease.principal;
    const limits = this.#rules.missingPlanOf(tenant) ? lease.limits : this.#rules.limitsOf(tenant);
    if (stale) lease.end(superseded());
    else if (monthAudioMs / 1000 >= (limits.audioSecondsPerMonth ?? Infinity)) lease.end(quotaSpent(limits));
  }

  #release(lease: Lease): Promise<void> {
    this.#leases.delete(lease);
    this.#slots.releaseAll(lease.slot.owner);
    return this.#lastReports.send(this.#reportOf(lease, true));
  }

  #reportOf(lease: Lease, ended: boolean): SessionReport {
    const { sessionId: id, epoch, startedAtMs, pool, fromMs, audioMs, principal, label } = lease;
    const session = { id, tenant: principal.tenant, pool, gateway: this.#link.gateway, startedAtMs, epoch };
    const usage = { fromMs, audioMs, day: dayOf(Date.now()), label, waived: ended && lease.waived };
    return { ...session, ...usage, slots: this.#slots.ownedBy(lease.slot.owner), ended };
  }

  /** Gives no receipts when the store is down. */
  async #send(reports: SessionReport[]): Promise<Receipt[]> {
    const receipts = (await this.#link.ask((store) => store.report(reports)))?.answer ?? [];
    for (const [index, receipt] of receipts.entries()) this.#remember(reports[index] as SessionReport, receipt);
    return receipts;
  }

  #remember({ tenant, day }: SessionReport, { monthAudioMs }: Receipt): void {
    const month = day.slice(0, 7);
    if (month > this.#month) {
      this.#month = month;
      this.#monthAudioMs.clear();
    }
    if (month === this.#month) this.#monthAudioMs.set(tenant, monthAudioMs);
  }

  #logUnwritten({ id: session, tenant, pool, day, audioMs }: SessionReport): void {
    this.#logger.error({ session, tenant, pool, day, audioSeconds: audioMs / 1000 }, 'usage was not written to Redis');
  }
}
