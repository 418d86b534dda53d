// The store that gateways share. Each change is one function of the script in lua/, and so is atomic. This file spells
// the input of each, and reads its reply. docs/architecture.md lists the keys.
import { createHash } from 'node:crypto';
import type { CallbackStore } from './callbacks.js';
import type { RedisConnection } from './redis-connection.js';
import { RedisKeys } from './redis-keys.js';
import { positionOf, type RequestStore } from './requests.js';
import { ANSWER_WITHIN_MS, SETTINGS } from './settings.js';
import { type Notice, resumedKey, type SessionIdentity, type Store } from './store.js';
import type { LabelledUsage, UsageRow, UsageStore } from './usage.js';
import { ALL_TIME, decodeLabel, encodeLabel, isEmpty, labelChoices, monthsOf, NO_LABEL } from './usage.js';

const KEEP_USAGE_EVERY_MS = 60_000;

type Run = <Reply>(call: string, input: object) => Promise<Reply>;
type AdmitReply = ['admitted', string, number] | ['rate', number] | ['quota' | 'streams' | 'share' | 'capacity'];
type PollReply = [generation: string, position: number, gateways: number, [string, string][], nowMs: number, 0 | 1];
type SessionReply = [identity: string, epoch: string, audioMs: string | null, slots: string];
type TakeReply = [id: string, tenant: string, sealed: string, losses: number, holders: number] | null;
type LabelledReply = [ownOrigin: string, totals: string, rows: string, labels: string];

/** Leaves nothing that means something in a key, a key pattern or a terminal. */
const encode = (text: string): string => encodeURIComponent(text).replaceAll('*', '%2A');

/** Encodes every `tenant`, since keys are made of them. Nulls are left out, since Lua's decoder makes them true. */
const encodeInput = (input: object): string =>
  JSON.stringify(input, (name, value) => (name === 'tenant' && value ? encode(value) : (value ?? undefined)));

const encodeIdentity = ({ id, tenant, pool, gateway, startedAtMs }: SessionIdentity): string =>
  JSON.stringify({ id, tenant, pool, gateway, startedAtMs });

/** Terms stand in three indexes, so each is cut down to a short digest. */
const encodeTerm = (term: string): string => createHash('sha256').update(term).digest('base64url').slice(0, 10);

export function redisStore(redis: RedisConnection, prefix: string): Store & { keys: RedisKeys } {
  const keys = new RedisKeys(redis, prefix);
  const settings = JSON.stringify(SETTINGS);
  const run: Run = async (call, input) => redis.run(call, keys.name('meta'), settings, encodeInput(input));
  /** Redis's clock less this process's, as of the last poll. If it errs, it puts Redis ahead. */
  let clockOffsetMs: number | null = null;
  /** When, by Redis's clock, nobody will be waiting for a call that is sent now. */
  const deadline = (): number | null =>
    clockOffsetMs && Math.ceil(performance.now() + clockOffsetMs + ANSWER_WITHIN_MS);

  let keepUsageAtMs = 0;
  /** Saves from eviction the usage that earlier versions wrote. A call that fails is made again in the next round. */
  async function keepUsage(): Promise<void> {
    keepUsageAtMs = performance.now() + KEEP_USAGE_EVERY_MS;
    for (const month of monthsOf(ALL_TIME)) await run('keepUsage', { month }).catch(() => {});
  }

  return {
    keys,
    usage: redisUsage(redis, keys, run),
    requests: redisRequests(run),
    callbacks: redisCallbacks(run),

    admit: async (admission) => {
      const names = { identity: encodeIdentity(admission), resumedKey: encode(resumedKey(admission.id)) };
      const reply = await run<AdmitReply>('admit', { ...admission, ...names, notAfterMs: deadline() });
      if (reply[0] === 'admitted') return { backend: reply[1], epoch: reply[2] };
      return reply[0] === 'rate' ? { refused: 'rate', retryAfterMs: reply[1] } : { refused: reply[0] };
    },
    withdraw: (admission) => run('withdraw', admission),
    report: async (reports) => {
      const input = reports.map(({ label, ...report }) => ({
        ...report,
        kind: label.kind,
        labels: labelChoices(label),
        identity: encodeIdentity(report),
        slots: JSON.stringify(report.slots),
      }));
      const receipts = await run<[number, number][]>('report', input);
      return receipts.map(([stale, monthAudioMs]) => ({ stale: stale === 1, monthAudioMs }));
    },
    sessions: async (tenant) =>
      (await run<SessionReply[]>('sessions', { tenant })).map(([identity, epoch, audioMs, slots]) => ({
        ...JSON.parse(identity),
        epoch: Number(epoch),
        audioMs: Number(audioMs),
        slots: JSON.parse(slots),
      })),

    takeSlot: (id, request) => run('takeSlot', { id, request, notAfterMs: deadline() }),
    renewSlots: (slots) => run('renewSlots', slots),
    freeSlot: (slot) => run('freeSlot', slot),
    occupancy: (backends) => run('occupancy', backends),

    publish: async (notices) => {
      const input = notices.map((notice) => ({ ...notice, key: encode(notice.key) }));
      return (await run('publish', input)) === 1;
    },
    poll: async (gateway, cursor) => {
      await keys.ready();
      const connection = redis.serial;
      // A new connection may lead to a promoted replica, whose positions can lie behind the cursor.
      const input = { gateway, ...(cursor?.connection === connection && cursor) };
      const sentAtMs = performance.now();
      const [generation, position, gateways, notices, nowMs, lost] = await run<PollReply>('poll', input);
      clockOffsetMs = nowMs - sentAtMs;
      if (sentAtMs >= keepUsageAtMs) void keepUsage();
      // A generation is the time at which it began, in seconds.
      const ageMs = Math.max(0, nowMs - 1000 * Number(generation));
      const next = { generation, connection, position };
      return { cursor: next, notices: notices.map(decodeNotice), gateways, whole: lost === 0, ageMs };
    },
    markWhole: (generation, whole) => run('markWhole', { generation, whole }),
    leave: async (gateway) => void (await redis.client.zrem(keys.name('gateways'), gateway)),
    close: () => redis.close(),
  };
}

/** Reads are plain commands where they can be, so that a report on many tenants never holds up admissions. */
const redisUsage = (redis: RedisConnection, keys: RedisKeys, run: Run): UsageStore => ({
  tenants: async (month) => (await redis.client.smembers(keys.name('tenants', month))).map(decodeURIComponent),
  totals: async (month, tenant) =>
    decodeTotals(tenant, await redis.client.hgetall(keys.name('usage', month, encode(tenant)))),
  labelled: async (month, tenant) => decodeLabelled(tenant, await run('labelledUsage', { month, tenant })),
  import: (rows) => {
    const input = rows.map((row) => ({ ...row, key: null, labels: [{ label: encodeLabel(row) }] }));
    return run('importUsage', input);
  },
  useKeys: (uses) => run('useKeys', uses),
  lastKeyUse: async (tenant, ids) => {
    const times = ids.length > 0 ? await redis.client.zmscore(keys.name('key-use', encode(tenant)), [...ids]) : [];
    return times.map((time) => (time === null ? null : Number(time)));
  },
});

const redisRequests = (run: Run): RequestStore => ({
  add: (stored, retention) => {
    const requests = stored.map(({ id, terms, ...request }) => {
      const position = positionOf(request.atMs, id);
      return { ...request, position, entry: [position, ...terms.map(encodeTerm), ''].join(' ') };
    });
    return run('addRequests', { ...retention, oldest: positionOf(Date.now() - retention.keepMs), requests });
  },
  find: async ({ terms, ...search }) => {
    const [records, next] = await run<[string[], string]>('findRequests', { ...search, terms: terms.map(encodeTerm) });
    return { records, next: next || null };
  },
});

const redisCallbacks = (run: Run): CallbackStore => ({
  add: async (job, holder, max) => (await run('addCallback', { job, holder, max })) === 1,
  take: async (holder, exceptTenants) => {
    const reply = await run<TakeReply>('takeCallback', { holder, except: exceptTenants.map(encode) });
    if (!reply) return null;
    const [id, tenant, sealed, losses, holders] = reply;
    return { id, tenant: decodeURIComponent(tenant), sealed, losses, begun: holders > 1 };
  },
  renew: (holder, jobs) => run('renewCallbacks', { holder, jobs: jobs.map(({ id, tenant }) => ({ id, tenant })) }),
  handBack: (holder, job) => run('handBackCallback', { holder, job }),
  remove: (job) => run('removeCallback', { job }),
});

function decodeNotice([key, stored]: [string, string]): Notice {
  const [atMs, expiresAtMs, ...words] = stored.split(' ');
  const value = words.join(' ');
  return { key: decodeURIComponent(key), value, atMs: Number(atMs), expiresAtMs: Number(expiresAtMs) || null };
}

/** A row is two fields, `DAY:POOL[:...]:ms` and `DAY:POOL[:...]:sessions`. */
function rowsOf(tenant: string, fields: Record<string, string>): { row: UsageRow; rest: string[] }[] {
  return Object.entries(fields).flatMap(([field, sessions]) => {
    if (!field.endsWith(':sessions')) return [];
    const name = field.slice(0, -':sessions'.length);
    const [day = '', pool = '', ...rest] = name.split(':');
    return { row: { tenant, day, pool, audioMs: Number(fields[`${name}:ms`]), sessions: Number(sessions) }, rest };
  });
}

const decodeTotals = (tenant: string, totals: Record<string, string>): UsageRow[] =>
  rowsOf(tenant, totals).flatMap(({ row }) => (isEmpty(row) ? [] : row));

/** What the totals hold beyond the labelled rows was written with no label, and gets a row of its own. */
function decodeLabelled(tenant: string, [ownOrigin, totals, rows, labels]: LabelledReply): LabelledUsage[] {
  const numbered = Object.entries<string>(JSON.parse(labels));
  const labelOf = new Map(numbered.map(([label, number]) => [number, decodeLabel(label)]));
  const unlabelled = new Map(decodeTotals(tenant, JSON.parse(totals)).map((row) => [row.day + row.pool, { ...row }]));
  const labelled = rowsOf(tenant, JSON.parse(rows)).map(({ row, rest: [number = '', origin] }) => {
    const left = unlabelled.get(row.day + row.pool);
    if (left) Object.assign(left, { audioMs: left.audioMs - row.audioMs, sessions: left.sessions - row.sessions });
    return { ...row, ...(labelOf.get(number) ?? NO_LABEL), origin: origin || ownOrigin };
  });
  const rest = [...unlabelled.values()].map((row) => ({ ...row, ...NO_LABEL, origin: ownOrigin }));
  return [...labelled, ...rest].filter((row) => !isEmpty(row));
}
