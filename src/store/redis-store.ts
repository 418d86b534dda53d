import { CALLBACK_RETENTION_MS, type CallbackRef, type CallbackStore } from './callbacks.js';
import { FREE_REPLAY_MS, FREE_REPLAY_SHARE } from './metering.js';
import type { RedisConnection } from './redis-connection.js';
import {
  decodeLabelled,
  decodeNotice,
  decodeTotals,
  encode,
  encodeIdentity,
  encodeTerm,
  type LabelledReply,
} from './redis-encoding.js';
import { RedisKeys } from './redis-keys.js';
import { type FoundRequests, positionOf, type RequestSearch, type Retention, type StoredRequest } from './requests.js';
import {
  type Admission,
  type AdmissionResult,
  ANSWER_WITHIN_MS,
  type Cursor,
  HANDOVER_MS,
  type HeldSlot,
  inParts,
  type KeyUse,
  LEASE_MS,
  type LiveSession,
  type News,
  NOTICES_PER_PAGE,
  ORPHANED_MS,
  type Placement,
  type Publication,
  RATE_WINDOW_MS,
  type Receipt,
  resumedKey,
  type SessionReport,
  SILENT_MS,
  type Store,
} from './store.js';
import {
  ALL_TIME,
  encodeLabel,
  type LabelledUsage,
  labelChoices,
  monthsOf,
  USAGE_RETENTION_MS,
  type UsageRow,
} from './usage.js';

/** A session's record has to outlast an outage, during which a gateway holds that session's usage. */
const RECORD_RETENTION_MS = 86_400_000;
const TENANTS_PER_READ = 100;
const KEEP_USAGE_EVERY_MS = 60_000;

type AdmitReply = ['admitted', string, number] | ['rate', number] | ['quota' | 'streams' | 'share' | 'capacity'];
type PollReply = [
  generation: string,
  position: number,
  gateways: number,
  notices: [string, string][],
  nowMs: number,
  lost: number,
];
type SessionReply = [identity: string, epoch: string, audioMs: string | null, slots: string];
type TakeReply = [id: string, tenant: string, sealed: string, losses: number, holders: number] | null;

const encodeRef = ({ id, tenant }: CallbackRef): CallbackRef => ({ id, tenant: encode(tenant) });

/** The store that gateways share. Each change is one function of the script in lua/, and so is atomic. */
export class RedisStore implements Store {
  readonly callbacks: CallbackStore = {
    add: async (job, holder, max) =>
      (await this.#run('addCallback', { job: encodeRef(job), sealed: job.sealed, holder, max })) === 1,
    take: async (holder, exceptTenants) => {
      const reply = await this.#run<TakeReply>('takeCallback', { holder, except: exceptTenants.map(encode) });
      if (!reply) return null;
      const [id, tenant, sealed, losses, holders] = reply;
      return { id, tenant: decodeURIComponent(tenant), sealed, losses, begun: holders > 1 };
    },
    renew: (holder, jobs) => this.#run('renewCallbacks', { holder, jobs: jobs.map(encodeRef) }),
    handBack: (holder, job) => this.#run('handBackCallback', { holder, job: encodeRef(job) }),
    remove: (job) => this.#run('removeCallback', { job: encodeRef(job) }),
  };
  readonly keys: RedisKeys;
  readonly #redis: RedisConnection;
  readonly #settings: string;
  /** Redis's clock less this process's, as of the last poll. If it errs, it puts Redis ahead. */
  #clockOffsetMs: number | null = null;
  #keepUsageAtMs = 0;

  constructor(redis: RedisConnection, keyPrefix: string, leaseMs: number = LEASE_MS) {
    this.#redis = redis;
    this.keys = new RedisKeys(redis, keyPrefix);
    this.#settings = JSON.stringify({
      leaseMs,
      silentMs: SILENT_MS,
      orphanedMs: ORPHANED_MS,
      callbackMs: CALLBACK_RETENTION_MS,
      handoverMs: HANDOVER_MS,
      rateWindowMs: RATE_WINDOW_MS,
      freeReplayMs: FREE_REPLAY_MS,
      freeReplayShare: FREE_REPLAY_SHARE,
      recordMs: RECORD_RETENTION_MS,
      retentionMs: USAGE_RETENTION_MS,
      page: NOTICES_PER_PAGE,
    });
  }

  async admit(admission: Admission): Promise<AdmissionResult> {
    const input = {
      ...admission,
      ...encodeIdentity(admission),
      resumedKey: encode(resumedKey(admission.id)),
      notAfterMs: this.#deadline(),
    };
    const reply = await this.#run<AdmitReply>('admit', input);
    if (reply[0] === 'admitted') return { backend: reply[1], epoch: reply[2] };
    return reply[0] === 'rate' ? { refused: 'rate', retryAfterMs: reply[1] } : { refused: reply[0] };
  }

  async withdraw({ id, tenant, epoch, slotId }: Admission): Promise<void> {
    await this.#run('withdraw', { id, tenant: encode(tenant), epoch, slotId });
  }

  async takeSlot(id: string, request: Placement): Promise<string | null> {
    return this.#run('takeSlot', { id, request, notAfterMs: this.#deadline() });
  }

  async renewSlots(slots: readonly HeldSlot[]): Promise<void> {
    await this.#run('renewSlots', slots);
  }

  async freeSlot(slot: HeldSlot): Promise<void> {
    await this.#run('freeSlot', slot);
  }

  async occupancy(backends: readonly string[]): Promise<number[]> {
    return this.#run('occupancy', backends);
  }

  async report(reports: readonly SessionReport[]): Promise<Receipt[]> {
    const input = reports.map(({ label, ...report }) => ({
      ...report,
      kind: label.kind,
      labels: labelChoices(label),
      ...encodeIdentity(report),
      month: report.day.slice(0, 7),
      slots: JSON.stringify(report.slots),
    }));
    const receipts = await this.#run<[number, number][]>('report', input);
    return receipts.map(([stale, monthAudioMs]) => ({ stale: stale === 1, monthAudioMs }));
  }

  async sessions(tenant: string | null): Promise<LiveSession[]> {
    const rows = await this.#run<SessionReply[]>('sessions', { tenant: tenant && encode(tenant) });
    return rows.map(([identity, epoch, audioMs, slots]) => ({
      ...JSON.parse(identity),
      epoch: Number(epoch),
      audioMs: Number(audioMs),
      slots: JSON.parse(slots),
    }));
  }

  /** Plain commands, a few at a time, so that a report on many tenants never holds up admissions. */
  async usage(month: string, tenant: string | null): Promise<UsageRow[]> {
    const names = tenant === null ? await this.tenantsWithUsage(month) : [tenant];
    const read = async (name: string): Promise<UsageRow[]> =>
      decodeTotals(name, await this.#redis.client.hgetall(this.keys.name('usage', month, encode(name))));
    const byTenant: UsageRow[][] = [];
    for (const part of inParts(names, TENANTS_PER_READ)) byTenant.push(...(await Promise.all(part.map(read))));
    return byTenant.flat();
  }

  async labelledUsage(month: string, tenant: string): Promise<LabelledUsage[]> {
    return decodeLabelled(tenant, await this.#run<LabelledReply>('labelledUsage', { month, tenant: encode(tenant) }));
  }

  async tenantsWithUsage(month: string): Promise<string[]> {
    return (await this.#redis.client.smembers(this.keys.name('tenants', month))).map(decodeURIComponent);
  }

  async importUsage(rows: readonly LabelledUsage[]): Promise<void> {
    const input = rows.map((row) => ({
      ...row,
      key: null,
      tenant: encode(row.tenant),
      labels: [{ label: encodeLabel(row) }],
    }));
    await this.#run('importUsage', input);
  }

  async addRequests(requests: readonly StoredRequest[], retention: Retention): Promise<void> {
    const entries = requests.map(({ id, tenant, terms, ...request }) => {
      const position = positionOf(request.atMs, id);
      return {
        ...request,
        tenant: encode(tenant),
        position,
        entry: [position, ...terms.map(encodeTerm), ''].join(' '),
      };
    });
    await this.#run('addRequests', {
      ...retention,
      oldest: positionOf(Date.now() - retention.keepMs),
      requests: entries,
    });
  }

  async findRequests({ tenant, terms, ...search }: RequestSearch): Promise<FoundRequests> {
    const input = { ...search, tenant: tenant && encode(tenant), terms: terms.map(encodeTerm) };
    const [records, next] = await this.#run<[string[], string]>('findRequests', input);
    return { records, next: next || null };
  }

  async useKeys(uses: readonly KeyUse[]): Promise<void> {
    await this.#run(
      'useKeys',
      uses.map((use) => ({ ...use, tenant: encode(use.tenant) })),
    );
  }

  async lastKeyUse(tenant: string, ids: readonly string[]): Promise<(number | null)[]> {
    const times =
      ids.length > 0 ? await this.#redis.client.zmscore(this.keys.name('key-use', encode(tenant)), [...ids]) : [];
    return times.map((time) => (time === null ? null : Number(time)));
  }

  async publish(notices: readonly Publication[]): Promise<boolean> {
    const input = notices.map((notice) => ({ ...notice, key: encode(notice.key) }));
    return (await this.#run('publish', input)) === 1;
  }

  async poll(gateway: string, cursor: Cursor | null): Promise<News> {
    await this.keys.ready();
    const connection = this.#redis.serial;
    // A new connection may lead to a promoted replica, whose positions can lie behind the cursor.
    const input = { gateway, ...(cursor?.connection === connection && cursor) };
    const sentAtMs = performance.now();
    const [generation, position, gateways, notices, nowMs, lost] = await this.#run<PollReply>('poll', input);
    this.#clockOffsetMs = nowMs - sentAtMs;
    if (sentAtMs >= this.#keepUsageAtMs) void this.#keepUsage();
    return {
      cursor: { generation, connection, position },
      gateways,
      notices: notices.map(decodeNotice),
      whole: lost === 0,
      // A generation is the time at which it began, in seconds.
      ageMs: Math.max(0, nowMs - 1000 * Number(generation)),
    };
  }

  async markWhole(generation: string, whole: boolean): Promise<void> {
    await this.#run('markWhole', { generation, whole });
  }

  async leave(gateway: string): Promise<void> {
    await this.#redis.client.zrem(this.keys.name('gateways'), gateway);
  }

  close(): void {
    this.#redis.close();
  }

  /** Saves from eviction the usage that earlier versions wrote. A call that fails is made again in the next round. */
  async #keepUsage(): Promise<void> {
    this.#keepUsageAtMs = performance.now() + KEEP_USAGE_EVERY_MS;
    for (const month of monthsOf(ALL_TIME)) await this.#run('keepUsage', { month }).catch(() => {});
  }

  async #run<Reply>(call: string, input: object): Promise<Reply> {
    return this.#redis.run(call, this.keys.name('meta'), this.#settings, input);
  }

  /** When, by Redis's clock, nobody will be waiting for a call that is sent now. */
  #deadline(): number | null {
    return this.#clockOffsetMs && Math.ceil(performance.now() + this.#clockOffsetMs + ANSWER_WITHIN_MS);
  }
}
