import { BelayError } from '../protocol/errors.js';
import type { TenantLoad } from '../store/admission.js';
import type { StoreLink } from '../store/link.js';
import { inParts } from '../store/parts.js';
import type { Slots } from '../store/slots.js';
import type { Receipt, SessionReport } from '../store/store.js';
import { dayOf, type UsageLabel } from '../store/usage.js';
import type { Logger } from '../telemetry/logger.js';
import type { Checkpoints } from './checkpoints.js';
import { Lease, type LeaseTerms } from './lease.js';
import { quotaSpent, superseded } from './refusals.js';
import type { Rules } from './rules.js';

/** Redis serves nobody else while a script runs, so a very large batch goes in parts. */
const REPORTS_PER_CALL = 500;
/** Sessions that ended during an outage, at a few hundred bytes each (G9). */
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
  readonly #unsent = new Set<SessionReport>();
  /** Each tenant's audio in `#month`, as the store last gave it. */
  readonly #monthAudioMs = new Map<string, number>();
  #month = '';

  constructor(link: StoreLink, slots: Slots, rules: Rules, checkpoints: Checkpoints, logger: Logger) {
    this.#link = link;
    this.#slots = slots;
    this.#rules = rules;
    this.#checkpoints = checkpoints;
    this.#logger = logger;
    link.on('renew', () => void this.#renew());
    link.on('notices', () => {
      for (const lease of this.#leases) this.#enforce(lease);
    });
  }

  open(terms: LeaseTerms): Lease {
    // The store's notice would do the same, but not during an outage.
    if (terms.epoch > 0) for (const earlier of this.#holdersOf(terms.sessionId)) earlier.end(superseded());
    const lease = new Lease(terms, this.#checkpoints, () => this.#release(lease));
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
    this.#sendLast({ ...session, fromMs: 0, audioMs: 0, day: dayOf(nowMs), slots: [], ended: true, waived: true });
  }

  /** Returns every lease. Usage that the store cannot take goes to the log, from which it can still be billed. */
  async close(): Promise<void> {
    for (const lease of this.#leases) lease.release();
    const deadlineMs = performance.now() + LAST_CHANCE_MS;
    await this.#sendUnsent();
    while (this.#unsent.size > 0 && performance.now() < deadlineMs) {
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      await this.#sendUnsent();
    }
    for (const report of this.#unsent) this.#giveUp(report);
  }

  async #renew(): Promise<void> {
    if (!this.#link.reachable) return;
    const day = dayOf(Date.now());
    // Every part is sent before any answer is awaited, so that no renewal can arrive after its lease's release.
    const renewals = inParts([...this.#leases], REPORTS_PER_CALL).map(async (leases) => {
      const receipts = await this.#send(leases.map((lease) => this.#reportOf(lease, day, false)));
      for (const [index, lease] of leases.entries()) {
        const receipt = receipts[index];
        if (receipt) this.#heed(lease, receipt);
      }
    });
    await Promise.all([...renewals, this.#sendUnsent()]);
  }

  #holdersOf(sessionId: string): Lease[] {
    return [...this.#leases].filter((lease) => lease.sessionId === sessionId);
  }

  #enforce(lease: Lease): void {
    const { principal, sessionId, epoch } = lease;
    const bar = this.#rules.revocationOf(principal) ?? this.#rules.suspensionOf(principal);
    if (bar) lease.end(bar);
    else if (this.#rules.latestEpoch(sessionId) > epoch) lease.end(superseded());
    else if (this.#rules.wasEnded(sessionId)) lease.end(new BelayError('ENDED_BY_ADMIN', 'an admin ended the session'));
  }

  #heed(lease: Lease, { stale, monthAudioMs }: Receipt): void {
    const { tenant } = lease.principal;
    const limits = this.#rules.missingPlanOf(tenant) ? lease.limits : this.#rules.limitsOf(tenant);
    if (stale) lease.end(superseded());
    else if (monthAudioMs / 1000 >= (limits.audioSecondsPerMonth ?? Infinity)) lease.end(quotaSpent(limits));
  }

  #release(lease: Lease): void {
    const report = this.#reportOf(lease, dayOf(Date.now()), true);
    this.#leases.delete(lease);
    for (const slot of this.#slots.ownedBy(lease.slot.owner)) slot.release();
    this.#sendLast(report);
  }

  #sendLast(report: SessionReport): void {
    this.#unsent.add(report);
    const [oldest] = this.#unsent;
    if (oldest && this.#unsent.size > MAX_UNSENT) this.#giveUp(oldest);
    void this.#send([report]);
  }

  #reportOf(lease: Lease, day: string, ended: boolean): SessionReport {
    const { sessionId: id, epoch, startedAtMs, pool, fromMs, audioMs, principal, label } = lease;
    const slots = ended ? [] : this.#slots.ownedBy(lease.slot.owner).map(({ id, backend }) => ({ id, backend }));
    const { gateway } = this.#link;
    const waived = ended && lease.waived;
    return {
      id,
      tenant: principal.tenant,
      pool,
      gateway,
      startedAtMs,
      epoch,
      fromMs,
      audioMs,
      day,
      slots,
      ended,
      label,
      waived,
    };
  }

  async #sendUnsent(): Promise<void> {
    for (const reports of inParts([...this.#unsent], REPORTS_PER_CALL)) {
      if ((await this.#send(reports)).length === 0) return;
    }
  }

  /** Gives no receipts when the store is down. */
  async #send(reports: SessionReport[]): Promise<Receipt[]> {
    const receipts = (await this.#link.ask((store) => store.report(reports)))?.answer ?? [];
    for (const [index, report] of reports.entries()) {
      const receipt = receipts[index];
      if (!receipt) break;
      this.#unsent.delete(report);
      this.#remember(report, receipt);
    }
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

  #giveUp(report: SessionReport): void {
    this.#unsent.delete(report);
    const { id: session, tenant, pool, day, audioMs } = report;
    this.#logger.error({ session, tenant, pool, day, audioSeconds: audioMs / 1000 }, 'usage was not written to Redis');
  }
}
