import { choosePlace, limitReached, MemoryLeases, rateWindowOf } from './admission.js';
import { MemoryCallbacks } from './callbacks.js';
import { Meter } from './metering.js';
import { MemoryRequests } from './requests.js';
import { SETTINGS } from './settings.js';
import {
  type Admission,
  type AdmissionResult,
  type Cursor,
  type HeldSlot,
  type LiveSession,
  type News,
  type Notice,
  type Placement,
  type Publication,
  type Receipt,
  resumedKey,
  type SessionReport,
  type Store,
} from './store.js';
import { MemoryUsage, plus, type UsageLabel, type UsageRow } from './usage.js';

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

/** The store of a gateway that runs alone. It forgets everything, usage and revocations too, when the process ends. */
export class MemoryStore implements Store {
  readonly usage = new MemoryUsage();
  readonly requests = new MemoryRequests();
  readonly callbacks = new MemoryCallbacks();
  readonly #slots = new MemoryLeases();
  readonly #streams = new MemoryLeases();
  readonly #gateways = new MemoryLeases();
  readonly #rates = new MemoryLeases();
  readonly #records = new Map<string, SessionRecord>();
  /** In the order in which they were published. */
  readonly #notices = new Map<string, { notice: Notice; position: number }>();
  #position = 0;
  #sweptAtMs = Date.now();

  async admit(admission: Admission): Promise<AdmissionResult> {
    const { id, tenant, pool, gateway, startedAtMs, slotId } = admission;
    const nowMs = Date.now();
    const record = this.#records.get(id);
    const earlier = this.#streams.has(tenant, id) ? record?.session : undefined;
    const repeated = earlier?.slots.find((slot) => slot.id === slotId);
    if (earlier && repeated) return { backend: repeated.backend, epoch: earlier.epoch };

    const load = {
      monthAudioMs: this.usage.audioMs(admission.month, tenant),
      sessions: [...this.#streams.live(tenant).keys()].flatMap((live) => this.#records.get(live)?.session ?? []),
      admissions: this.#rates.live(rateWindowOf(admission)),
    };
    const refusal = limitReached(admission, load, nowMs);
    if (refusal) return refusal;

    const epoch = Math.max(admission.epoch, record ? record.session.epoch + 1 : 0);
    if (record && earlier) this.#supersede(record, epoch);
    const backend = this.#takeSlot(slotId, admission.placement);
    if (backend === null) return { refused: 'capacity' };

    this.#rates.hold(rateWindowOf(admission), slotId, SETTINGS.rateWindowMs);
    this.#streams.hold(tenant, id);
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
    for (const { id, backend } of slots) this.#slots.hold(backend, id);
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
      monthAudioMs: this.usage.audioMs(day.slice(0, 7), tenant),
    }));
  }

  async sessions(tenant: string | null): Promise<LiveSession[]> {
    return [...this.#records.values()]
      .map(({ session, meter }) => ({ ...session, audioMs: meter.furthestMs }))
      .filter((session) => this.#streams.has(tenant ?? session.tenant, session.id));
  }

  async publish(notices: readonly Publication[]): Promise<boolean> {
    const standingSince = (key: string): number => this.#notices.get(key)?.notice.atMs ?? 0;
    if (notices.some(({ key, seenAtMs = Infinity }) => standingSince(key) > seenAtMs)) return false;
    for (const { key, value, expiresAtMs, atMs = Math.max(Date.now(), standingSince(key) + 1) } of notices) {
      if (atMs <= standingSince(key)) continue;
      // Setting it anew keeps the map in order of position.
      this.#notices.delete(key);
      this.#notices.set(key, { notice: { key, value, expiresAtMs, atMs }, position: ++this.#position });
    }
    return true;
  }

  async poll(gateway: string, cursor: Cursor | null): Promise<News> {
    this.#sweep();
    this.#gateways.hold('all', gateway);
    const start = cursor?.position ?? 0;
    const unread = start < this.#position ? [...this.#notices.values()].filter(({ position }) => position > start) : [];
    const page = unread.slice(0, SETTINGS.page);
    const next = { generation: 'memory', connection: 0, position: page.at(-1)?.position ?? this.#position };
    const gateways = this.#gateways.live('all').size - this.#silentGateways(SETTINGS.silentMs).length;
    return { cursor: next, notices: page.map(({ notice }) => notice), gateways, whole: true, ageMs: Infinity };
  }

  /** This store never loses notices, so there is nothing to mark. */
  async markWhole(): Promise<void> {}

  async leave(gateway: string): Promise<void> {
    this.#gateways.drop('all', gateway);
  }

  close(): void {}

  #takeSlot(id: string, request: Placement): string | null {
    const names = 'ticket' in request ? [request.counter] : request.candidates.map((candidate) => candidate.id);
    const silent = this.#silentGateways(SETTINGS.orphanedMs);
    const held = silent.length > 0 ? names.flatMap((name) => [...this.#slots.live(name).keys()]) : [];
    const orphans = held.filter((slot) => silent.some((gateway) => slot.startsWith(`${gateway}/`)));
    const place =
      names.find((name) => this.#slots.has(name, id)) ??
      choosePlace(request, (name) => this.#slots.live(name).size, orphans.length);
    if (place !== null) this.#slots.hold(place, id);
    return place;
  }

  #silentGateways(forMs: number): string[] {
    const latestMs = Date.now() + SETTINGS.leaseMs - forMs;
    return [...this.#gateways.live('all')].flatMap(([gateway, untilMs]) => (untilMs <= latestMs ? gateway : []));
  }

  /** The session's record, made if it has none, and kept for longer. */
  #touch(session: SessionRecord['session']): SessionRecord {
    const record = this.#records.get(session.id) ?? { session, meter: new Meter(), billed: new Map(), writtenAtMs: 0 };
    record.writtenAtMs = Date.now();
    this.#records.set(session.id, record);
    return record;
  }

  #supersede(record: SessionRecord, epoch: number): void {
    for (const { id, backend } of record.session.slots) {
      if (this.#slots.has(backend, id)) this.#slots.hold(backend, id, SETTINGS.handoverMs);
    }
    record.session = { ...record.session, epoch, slots: [] };
    const expiresAtMs = Date.now() + SETTINGS.leaseMs;
    void this.publish([{ key: resumedKey(record.session.id), value: `${epoch}`, expiresAtMs }]);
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
    else this.#streams.hold(tenant, id);
    return false;
  }

  #bill({ meter, billed }: SessionRecord, report: SessionReport): void {
    const { tenant, day, pool, label } = report;
    const added = { tenant, day, pool, sessions: meter.reachedMs.size === 0 ? 1 : 0, audioMs: meter.add(report) };
    billed.set(day, plus(added, billed.get(day)));
    this.usage.add(added, label);
  }

  #waive({ billed }: SessionRecord, label: UsageLabel): void {
    for (const row of billed.values())
      this.usage.add({ ...row, audioMs: -row.audioMs, sessions: -row.sessions }, label);
    billed.clear();
  }

  #sweep(): void {
    const nowMs = Date.now();
    if (nowMs - this.#sweptAtMs < SWEEP_EVERY_MS) return;
    this.#sweptAtMs = nowMs;
    for (const [id, { writtenAtMs }] of this.#records) {
      if (nowMs - writtenAtMs > RECORD_RETENTION_MS) this.#records.delete(id);
    }
    for (const [key, { notice }] of this.#notices)
      if ((notice.expiresAtMs ?? Infinity) <= nowMs) this.#notices.delete(key);
    this.#rates.sweep();
    this.usage.sweep(nowMs);
    this.requests.sweep(nowMs);
  }
}
