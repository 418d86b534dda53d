import { randomUUID } from 'node:crypto';
import { choosePlace, limitReached, RateWindows, type TenantLoad } from './admission.js';
import { MemoryCallbacks } from './callbacks.js';
import { MemoryUsage } from './memory-usage.js';
import { Meter } from './metering.js';
import {
  type FoundRequests,
  MemoryRequests,
  type RequestSearch,
  type Retention,
  type StoredRequest,
} from './requests.js';
import {
  type Admission,
  type AdmissionResult,
  type Cursor,
  HANDOVER_MS,
  type HeldSlot,
  type KeyUse,
  LEASE_MS,
  type LiveSession,
  type News,
  NOTICES_PER_PAGE,
  type Notice,
  ORPHANED_MS,
  type Placement,
  type Publication,
  type Receipt,
  resumedKey,
  type SessionReport,
  SILENT_MS,
  type Store,
} from './store.js';
import { type LabelledUsage, plus, type UsageLabel, type UsageRow } from './usage.js';

/** Longer than a checkpoint lives, so that a resume always finds how far its session was billed. */
const RECORD_RETENTION_MS = 15 * 60_000;
const SWEEP_EVERY_MS = 60_000;

interface SessionRecord {
  session: Omit<LiveSession, 'audioMs'>;
  meter: Meter;
  /** What it has been billed, by day, in case that is waived. */
  readonly billed: Map<string, UsageRow>;
  writtenAtMs: number;
}

/** Groups of members, each with the time at which it lapses. */
class MemoryLeases {
  readonly #groups = new Map<string, Map<string, number>>();

  live(group: string): ReadonlyMap<string, number> {
    const members = this.#groups.get(group) ?? new Map<string, number>();
    const nowMs = Date.now();
    for (const [member, untilMs] of members) if (untilMs <= nowMs) members.delete(member);
    if (members.size === 0) this.#groups.delete(group);
    return members;
  }

  hold(group: string, member: string, forMs: number): void {
    this.#groups.set(group, (this.#groups.get(group) ?? new Map()).set(member, Date.now() + forMs));
  }

  drop(group: string, member: string): void {
    const members = this.#groups.get(group);
    if (members?.delete(member) && members.size === 0) this.#groups.delete(group);
  }
}

/** The notices of a gateway that runs alone, in the order in which they were published. */
class MemoryNotices {
  readonly #notices = new Map<string, { notice: Notice; position: number }>();
  #position = 0;

  publish(notices: readonly Publication[]): boolean {
    if (notices.some(({ key, seenAtMs = Infinity }) => this.#standingSince(key) > seenAtMs)) return false;
    for (const { seenAtMs: _, ...notice } of notices) {
      const standingMs = this.#standingSince(notice.key);
      const atMs = notice.atMs ?? Math.max(Date.now(), standingMs + 1);
      if (atMs <= standingMs) continue;
      // Setting it anew keeps the map in order of position.
      this.#notices.delete(notice.key);
      this.#notices.set(notice.key, { notice: { ...notice, atMs }, position: ++this.#position });
    }
    return true;
  }

  /** One page, and the position at its end. */
  after(start: number): { notices: Notice[]; position: number } {
    const unread = start < this.#position ? [...this.#notices.values()].filter(({ position }) => position > start) : [];
    const page = unread.slice(0, NOTICES_PER_PAGE);
    return { notices: page.map(({ notice }) => notice), position: page.at(-1)?.position ?? this.#position };
  }

  sweep(nowMs: number): void {
    for (const [key, { notice }] of this.#notices) {
      if (notice.expiresAtMs !== null && notice.expiresAtMs <= nowMs) this.#notices.delete(key);
    }
  }

  #standingSince(key: string): number {
    return this.#notices.get(key)?.notice.atMs ?? 0;
  }
}

/** The store of a gateway that runs alone. It forgets everything, usage and revocations too, when the process ends. */
export class MemoryStore implements Store {
  readonly callbacks: MemoryCallbacks;
  readonly #leaseMs: number;
  readonly #slots = new MemoryLeases();
  readonly #streams = new MemoryLeases();
  readonly #gateways = new MemoryLeases();
  readonly #rates = new RateWindows();
  readonly #records = new Map<string, SessionRecord>();
  readonly #usage = new MemoryUsage(randomUUID());
  readonly #requests = new MemoryRequests();
  readonly #keyUse = new Map<string, number>();
  readonly #notices = new MemoryNotices();
  #sweptAtMs = Date.now();

  constructor(leaseMs: number = LEASE_MS) {
    this.#leaseMs = leaseMs;
    this.callbacks = new MemoryCallbacks(leaseMs);
  }

  async admit(admission: Admission): Promise<AdmissionResult> {
    const { id, tenant, pool, gateway, startedAtMs, slotId } = admission;
    const nowMs = Date.now();
    const record = this.#records.get(id);
    const earlier = this.#streams.live(tenant).has(id) ? record?.session : undefined;
    const repeated = earlier?.slots.find((slot) => slot.id === slotId);
    if (earlier && repeated) return { backend: repeated.backend, epoch: earlier.epoch };

    const refusal = limitReached(admission, this.#loadOf(admission), nowMs);
    if (refusal) return refusal;

    const epoch = Math.max(admission.epoch, record ? record.session.epoch + 1 : 0);
    if (record && earlier) this.#supersede(record, epoch);
    const backend = this.#takeSlot(slotId, admission.placement);
    if (backend === null) return { refused: 'capacity' };

    this.#rates.record(admission, nowMs);
    this.#streams.hold(tenant, id, this.#leaseMs);
    const session = { id, tenant, pool, gateway, startedAtMs, epoch, slots: [{ id: slotId, backend }] };
    this.#touch(session).session = session;
    return { backend, epoch };
  }

  /** An answer from memory is never lost, so there is nothing to take back. */
  async withdraw(): Promise<void> {}

  async takeSlot(id: string, request: Placement): Promise<string | null> {
    return this.#takeSlot(id, request);
  }

  async renewSlots(slots: readonly HeldSlot[]): Promise<void> {
    for (const { id, backend } of slots) this.#slots.hold(backend, id, this.#leaseMs);
  }

  async freeSlot({ id, backend }: HeldSlot): Promise<void> {
    this.#slots.drop(backend, id);
  }

  async occupancy(backends: readonly string[]): Promise<number[]> {
    return backends.map((backend) => this.#slots.live(backend).size);
  }

  async report(reports: readonly SessionReport[]): Promise<Receipt[]> {
    const stale = reports.map((report) => this.#report(report));
    return reports.map(({ day, tenant }, index) => ({
      stale: stale[index] === true,
      monthAudioMs: this.#usage.audioMs(day.slice(0, 7), tenant),
    }));
  }

  async sessions(tenant: string | null): Promise<LiveSession[]> {
    const all = [...this.#records.values()].map(({ session, meter }) => ({ ...session, audioMs: meter.furthestMs }));
    const tenants = tenant === null ? new Set(all.map((session) => session.tenant)) : [tenant];
    const live = new Set([...tenants].flatMap((each) => [...this.#streams.live(each).keys()]));
    return all.filter(({ id }) => live.has(id));
  }

  async usage(month: string, tenant: string | null): Promise<UsageRow[]> {
    return (tenant === null ? this.#usage.tenants(month) : [tenant]).flatMap((name) => this.#usage.totals(month, name));
  }

  async labelledUsage(month: string, tenant: string): Promise<LabelledUsage[]> {
    return this.#usage.labelled(month, tenant);
  }

  async tenantsWithUsage(month: string): Promise<string[]> {
    return this.#usage.tenants(month);
  }

  async importUsage(rows: readonly LabelledUsage[]): Promise<void> {
    for (const row of rows) this.#usage.import(row);
  }

  async addRequests(requests: readonly StoredRequest[], retention: Retention): Promise<void> {
    for (const request of requests) this.#requests.add(request, retention);
  }

  async findRequests(search: RequestSearch): Promise<FoundRequests> {
    return this.#requests.find(search);
  }

  async useKeys(uses: readonly KeyUse[]): Promise<void> {
    for (const { id, atMs } of uses) this.#keyUse.set(id, Math.max(atMs, this.#keyUse.get(id) ?? 0));
  }

  async lastKeyUse(_tenant: string, ids: readonly string[]): Promise<(number | null)[]> {
    return ids.map((id) => this.#keyUse.get(id) ?? null);
  }

  async publish(notices: readonly Publication[]): Promise<boolean> {
    return this.#notices.publish(notices);
  }

  async poll(gateway: string, cursor: Cursor | null): Promise<News> {
    this.#sweep();
    this.#gateways.hold('all', gateway, this.#leaseMs);
    const { notices, position } = this.#notices.after(cursor?.position ?? 0);
    const gateways = this.#gateways.live('all').size - this.#silentGateways(SILENT_MS).length;
    const next = { generation: 'memory', connection: 0, position };
    return { cursor: next, notices, gateways, whole: true, ageMs: Infinity };
  }

  /** This store never loses notices, so there is nothing to mark. */
  async markWhole(): Promise<void> {}

  async leave(gateway: string): Promise<void> {
    this.#gateways.drop('all', gateway);
  }

  close(): void {}

  #takeSlot(id: string, request: Placement): string | null {
    const names = 'ticket' in request ? [request.counter] : request.candidates.map((candidate) => candidate.id);
    const silent = this.#silentGateways(ORPHANED_MS);
    const held = silent.length > 0 ? names.flatMap((name) => [...this.#slots.live(name).keys()]) : [];
    const orphans = held.filter((slot) => silent.some((gateway) => slot.startsWith(`${gateway}/`)));
    const place =
      names.find((name) => this.#slots.live(name).has(id)) ??
      choosePlace(request, (name) => this.#slots.live(name).size, orphans.length);
    if (place !== null) this.#slots.hold(place, id, this.#leaseMs);
    return place;
  }

  #silentGateways(forMs: number): string[] {
    const latestMs = Date.now() + this.#leaseMs - forMs;
    return [...this.#gateways.live('all')].flatMap(([gateway, untilMs]) => (untilMs <= latestMs ? gateway : []));
  }

  /** The session's record, made if it has none, and kept for longer. */
  #touch(session: SessionRecord['session']): SessionRecord {
    const record = this.#records.get(session.id) ?? { session, meter: new Meter(), billed: new Map(), writtenAtMs: 0 };
    record.writtenAtMs = Date.now();
    this.#records.set(session.id, record);
    return record;
  }

  #loadOf(admission: Admission): TenantLoad {
    const { tenant, month } = admission;
    const live = [...this.#streams.live(tenant).keys()].flatMap((id) => this.#records.get(id)?.session ?? []);
    return {
      monthAudioMs: this.#usage.audioMs(month, tenant),
      sessions: new Map(live.map(({ id, pool, slots }) => [id, { pool, slots: slots.length }])),
      admittedAtMs: this.#rates.timesOf(admission),
    };
  }

  #supersede(record: SessionRecord, epoch: number): void {
    for (const { id, backend } of record.session.slots) {
      if (this.#slots.live(backend).has(id)) this.#slots.hold(backend, id, HANDOVER_MS);
    }
    record.session = { ...record.session, epoch, slots: [] };
    const expiresAtMs = Date.now() + this.#leaseMs;
    this.#notices.publish([{ key: resumedKey(record.session.id), value: `${epoch}`, expiresAtMs }]);
  }

  /** Tells whether the report's holder is stale. */
  #report(report: SessionReport): boolean {
    const { id, tenant, pool, gateway, startedAtMs, epoch, slots, label } = report;
    const session = { id, tenant, pool, gateway, startedAtMs, epoch, slots };
    const record = this.#touch(session);
    // Only the latest try at a file is billed.
    const billedEpoch = label.kind === 'file' ? Math.max(...record.meter.reachedMs.keys()) : epoch;
    if (epoch < billedEpoch) return true;
    if (epoch > billedEpoch) {
      this.#waive(record, label);
      record.meter = new Meter();
    }
    this.#bill(record, report);
    if (report.waived) this.#waive(record, label);

    if (record.session.epoch > epoch) return true;
    record.session = session;
    if (report.ended) this.#streams.drop(tenant, id);
    else this.#streams.hold(tenant, id, this.#leaseMs);
    return false;
  }

  #bill({ meter, billed }: SessionRecord, report: SessionReport): void {
    const { tenant, day, pool, label } = report;
    const added = { tenant, day, pool, sessions: meter.reachedMs.size === 0 ? 1 : 0, audioMs: meter.add(report) };
    billed.set(day, plus(added, billed.get(day)));
    this.#usage.add(added, label);
  }

  #waive({ billed }: SessionRecord, label: UsageLabel): void {
    for (const row of billed.values())
      this.#usage.add({ ...row, audioMs: -row.audioMs, sessions: -row.sessions }, label);
    billed.clear();
  }

  #sweep(): void {
    const nowMs = Date.now();
    if (nowMs - this.#sweptAtMs < SWEEP_EVERY_MS) return;
    this.#sweptAtMs = nowMs;
    for (const [id, { writtenAtMs }] of this.#records) {
      if (nowMs - writtenAtMs > RECORD_RETENTION_MS) this.#records.delete(id);
    }
    for (const part of [this.#notices, this.#usage, this.#requests]) part.sweep(nowMs);
  }
}
