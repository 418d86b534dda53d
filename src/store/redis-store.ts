import { FREE_REPLAY_MS, FREE_REPLAY_SHARE } from './metering.js';
import { inParts } from './parts.js';
import type { RedisConnection } from './redis-connection.js';
import {
  type Admission,
  ANSWER_WITHIN_MS,
  type Cursor,
  HANDOVER_MS,
  type HeldSlot,
  LEASE_MS,
  type LiveSession,
  type News,
  NOTICES_PER_PAGE,
  type Notice,
  type Publication,
  RATE_WINDOW_MS,
  type Receipt,
  resumedKey,
  type SessionIdentity,
  type SessionReport,
  type SlotRequest,
  type Store,
  USAGE_RETENTION_MS,
  type UsageRow,
  type Verdict,
} from './store.js';

/** Part of every key. Raise it when a gateway of the last release could not share the data. */
const FORMAT = 'v1';
/** A session's high-water mark has to outlast an outage, during which a gateway holds that session's usage. */
const RECORD_RETENTION_MS = 86_400_000;
const TENANTS_PER_READ = 100;

type AdmitReply = ['admitted', string, number] | ['rate', number] | ['quota' | 'streams' | 'capacity'];
type PollReply = [generation: string, position: number, gateways: number, notices: [string, string][], nowMs: number];
type SessionReply = [identity: string, epoch: string, audioMs: string | null, slots: string];

/** Leaves nothing that means something in a key, a key pattern or a terminal. */
const encode = (text: string): string => encodeURIComponent(text).replaceAll('*', '%2A');

function encodeIdentity({ id, tenant, pool, gateway, startedAtMs }: SessionIdentity): object {
  return { tenant: encode(tenant), identity: JSON.stringify({ id, tenant, pool, gateway, startedAtMs }) };
}

function decodeNotice([key, stored]: [string, string]): Notice {
  const [atMs, expiresAtMs, ...value] = stored.split(' ');
  return {
    key: decodeURIComponent(key),
    value: value.join(' '),
    atMs: Number(atMs),
    expiresAtMs: Number(expiresAtMs) || null,
  };
}

function decodeUsage(tenant: string, fields: Record<string, string>): UsageRow[] {
  return Object.entries(fields).flatMap(([field, sessions]) => {
    const [day = '', pool = '', measure] = field.split(':');
    if (measure !== 'sessions') return [];
    return { tenant, day, pool, audioMs: Number(fields[`${day}:${pool}:ms`]), sessions: Number(sessions) };
  });
}

/** The store that gateways share. Each change is one script, in lua/. */
export class RedisStore implements Store {
  readonly #redis: RedisConnection;
  readonly #prefix: string;
  readonly #settings: string;
  /** Redis's clock less this process's, as of the last poll. If it errs, it puts Redis ahead. */
  #clockOffsetMs: number | null = null;

  constructor(redis: RedisConnection, keyPrefix: string, leaseMs: number = LEASE_MS) {
    this.#redis = redis;
    this.#prefix = `${keyPrefix}:${FORMAT}`;
    this.#settings = JSON.stringify({
      prefix: this.#prefix,
      leaseMs,
      handoverMs: HANDOVER_MS,
      rateWindowMs: RATE_WINDOW_MS,
      freeReplayMs: FREE_REPLAY_MS,
      freeReplayShare: FREE_REPLAY_SHARE,
      recordMs: RECORD_RETENTION_MS,
      retentionMs: USAGE_RETENTION_MS,
      page: NOTICES_PER_PAGE,
    });
  }

  async admit(admission: Admission): Promise<Verdict> {
    const input = {
      ...admission,
      ...encodeIdentity(admission),
      resumedKey: encode(resumedKey(admission.id)),
      notAfterMs: this.#deadline(),
    };
    const reply = await this.#redis.run<AdmitReply>('admit', this.#settings, input);
    if (reply[0] === 'admitted') return { backend: reply[1], epoch: reply[2] };
    return reply[0] === 'rate' ? { refused: 'rate', retryAfterMs: reply[1] } : { refused: reply[0] };
  }

  async withdraw({ id, tenant, epoch, slotId }: Admission): Promise<void> {
    await this.#redis.run('withdraw', this.#settings, { id, tenant: encode(tenant), epoch, slotId });
  }

  async takeSlot(id: string, { candidates, reserve }: SlotRequest): Promise<string | null> {
    return this.#redis.run('take-slot', this.#settings, { id, candidates, reserve, notAfterMs: this.#deadline() });
  }

  async renewSlots(slots: readonly HeldSlot[]): Promise<void> {
    await this.#redis.run('renew-slots', this.#settings, slots);
  }

  async freeSlot(slot: HeldSlot): Promise<void> {
    await this.#redis.run('free-slot', this.#settings, slot);
  }

  async occupancy(backends: readonly string[]): Promise<number[]> {
    return this.#redis.run('occupancy', this.#settings, backends);
  }

  async report(reports: readonly SessionReport[]): Promise<Receipt[]> {
    const input = reports.map((report) => ({
      ...report,
      ...encodeIdentity(report),
      month: report.day.slice(0, 7),
      slots: JSON.stringify(report.slots),
    }));
    const receipts = await this.#redis.run<[number, number][]>('report', this.#settings, input);
    return receipts.map(([stale, monthAudioMs]) => ({ stale: stale === 1, monthAudioMs }));
  }

  async sessions(tenant: string | null): Promise<LiveSession[]> {
    const rows = await this.#redis.run<SessionReply[]>('sessions', this.#settings, {
      tenant: tenant && encode(tenant),
    });
    return rows.map(([identity, epoch, audioMs, slots]) => ({
      ...JSON.parse(identity),
      epoch: Number(epoch),
      audioMs: Number(audioMs),
      slots: JSON.parse(slots),
    }));
  }

  /** Plain commands, a few at a time, so that a report on many tenants never holds up admissions. */
  async usage(month: string, tenant: string | null): Promise<UsageRow[]> {
    const { client } = this.#redis;
    const names = tenant === null ? await client.smembers(`${this.#prefix}:tenants:${month}`) : [encode(tenant)];
    const read = async (name: string): Promise<UsageRow[]> =>
      decodeUsage(decodeURIComponent(name), await client.hgetall(`${this.#prefix}:usage:${month}:${name}`));
    const byTenant: UsageRow[][] = [];
    for (const part of inParts(names, TENANTS_PER_READ)) byTenant.push(...(await Promise.all(part.map(read))));
    return byTenant.flat();
  }

  async publish(notices: readonly Publication[]): Promise<void> {
    const input = notices.map((notice) => ({ ...notice, key: encode(notice.key) }));
    await this.#redis.run('publish', this.#settings, input);
  }

  async poll(gateway: string, cursor: Cursor | null): Promise<News> {
    const connection = this.#redis.serial;
    // A new connection may lead to a promoted replica, whose positions can lie behind the cursor.
    const input = { gateway, ...(cursor?.connection === connection && cursor) };
    const sentAtMs = performance.now();
    const [generation, position, gateways, notices, nowMs] = await this.#redis.run<PollReply>(
      'poll',
      this.#settings,
      input,
    );
    this.#clockOffsetMs = nowMs - sentAtMs;
    return { cursor: { generation, connection, position }, gateways, notices: notices.map(decodeNotice) };
  }

  async leave(gateway: string): Promise<void> {
    await this.#redis.client.zrem(`${this.#prefix}:gateways`, gateway);
  }

  close(): void {
    this.#redis.close();
  }

  /** When, by Redis's clock, nobody will be waiting for a call that is sent now. */
  #deadline(): number | null {
    return this.#clockOffsetMs && Math.ceil(performance.now() + this.#clockOffsetMs + ANSWER_WITHIN_MS);
  }
}
