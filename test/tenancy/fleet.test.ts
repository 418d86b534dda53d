// Two gateways' tenancy on a fake clock, over one store that can be cut off, frozen or emptied.
import { randomUUID } from 'node:crypto';
import { pino } from 'pino';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { configSchema } from '../../src/config/schema.js';
import { StoreLink } from '../../src/store/link.js';
import { MemoryStore } from '../../src/store/memory-store.js';
import type { Cursor, Store } from '../../src/store/store.js';
import type { Resume } from '../../src/tenancy/checkpoints.js';
import { Tenancy } from '../../src/tenancy/tenancy.js';
import { completePeriod, readUsage, usageCsv } from '../../src/tenancy/usage.js';

const PLACEMENT = { candidates: [{ id: 'ws://a', capacity: 20 }], reserve: 0 };
const BINDING = { tenant: 'acme', pool: 'english', format: '' };
const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);

beforeEach(() => void vi.useFakeTimers({ now: Date.parse('2030-01-31T23:58:00Z') }));
afterEach(() => void vi.useRealTimers());

async function startFleet(limits: object = {}, whenDown = 'admit') {
  const redis = {
    state: 'up' as 'up' | 'down' | 'frozen',
    data: new MemoryStore(),
    generation: 'first',
    connection: 0,
  };
  const poll = async (gateway: string, cursor: Cursor | null) => {
    const news = await redis.data.poll(gateway, cursor?.generation === redis.generation ? cursor : null);
    return { ...news, cursor: { ...news.cursor, generation: redis.generation, connection: redis.connection } };
  };
  const store = new Proxy({} as Store, {
    get(_, method: keyof Store) {
      // Tests read usage only while the store is up.
      if (method === 'usage') return redis.data.usage;
      return (...args: unknown[]) => {
        if (redis.state === 'up' || method === 'close') {
          return Reflect.apply(method === 'poll' ? poll : redis.data[method], redis.data, args);
        }
        return redis.state === 'down' ? Promise.reject(new Error('refused')) : new Promise(() => {});
      };
    },
  });
  const errors: object[] = [];
  const logger = pino({ level: 'error' }, { write: (line) => errors.push(JSON.parse(line)) });
  const pools = { english: { backends: ['ws://a'] } };
  const config = configSchema.parse({ pools, redis: { whenDown }, limits: { tenants: { acme: limits } } });
  const start = async () => {
    const link = new StoreLink(store, logger);
    await link.start();
    return new Tenancy(link, config, { current: 's'.repeat(32) }, logger);
  };
  const [one, two] = [await start(), await start()];
  await pass(500);
  const empty = () => Object.assign(redis, { data: new MemoryStore(), generation: randomUUID() });
  return { redis, one, two, empty, errors };
}

async function open(
  gateway: Tenancy,
  { resume = null as Resume | null, jti = 'key', pool = 'english', reserve = 0 } = {},
) {
  const principal = { tenant: 'acme', scopes: [], tokenIds: [jti], expiresAtSeconds: 0 };
  const placement = { ...PLACEMENT, reserve };
  const lease = await gateway.leases.admit({
    principal,
    pool,
    placement,
    poolCapacity: 20,
    sessionId: randomUUID(),
    resume,
  });
  const session = { lease, seconds: 0, ended: '' };
  lease.attach({
    audioSeconds: () => session.seconds,
    end({ code }) {
      session.ended = code;
      lease.release();
    },
  });
  return session;
}

const outcome = (...args: Parameters<typeof open>) =>
  open(...args).then(
    () => 'admitted',
    ({ code }) => code,
  );
const usage = async (gateway: Tenancy) =>
  (await readUsage(gateway.link, 'acme', { from: '2000-01-01', to: '2100-01-01' })).rows;

test('G6: renewals keep a lease and its slots, and a release frees them all', async () => {
  const { one, two } = await startFleet({ streams: 1 });
  const { lease } = await open(one);
  await one.slots.take(PLACEMENT, lease.slot.owner);
  await pass(60_000);
  expect(await outcome(two)).toBe('STREAM_LIMIT');
  expect(await two.slots.occupancy(['ws://a'])).toEqual(new Map([['ws://a', 2]]));
  lease.release();
  expect(await two.slots.occupancy(['ws://a'])).toEqual(new Map([['ws://a', 0]]));
  expect(await outcome(two)).toBe('admitted');
});

test("all tenants' usage is read whole, however many there are, and grouped or not", async () => {
  const { redis, one } = await startFleet();
  const label = { kind: 'live', key: null, tags: [] } as const;
  const row = { day: '2030-01-31', pool: 'english', audioMs: 5, sessions: 1, origin: 'elsewhere', ...label };
  const tenants = Array.from({ length: 250 }, (_, n) => `t${n}`).sort();
  await redis.data.usage.import(tenants.map((tenant) => ({ ...row, tenant })));
  for (const groupBy of [[], ['kind']] as const) {
    const { rows } = await readUsage(one.link, null, completePeriod({}), groupBy);
    expect(rows).toMatchObject(tenants.map((tenant) => ({ tenant, audioMs: 5 })));
  }
});

test('a tenant whose overrides are removed is no longer listed, and what marks the removal expires', async () => {
  const { one, two } = await startFleet();
  await one.rules.override('other', { streams: 1 });
  await pass(500);
  expect([two.rules.tenants(), two.rules.limitsOf('other').streams]).toEqual([['acme', 'other'], 1]);
  await one.rules.override('other', {});
  await pass(500);
  expect([two.rules.tenants(), two.rules.limitsOf('other').streams]).toEqual([['acme'], 100]);
  expect(two.link.notice('tenant:other')).toBeDefined();
  vi.setSystemTime(Date.now() + 31 * 86_400_000);
  await pass(3000);
  expect(two.link.notice('tenant:other')).toBeUndefined();
});

test('limits and plans can be replaced while sessions run, which keep those that they were given', async () => {
  const { one } = await startFleet({ streams: 1 });
  const running = await open(one);
  const reload = (limits: object) =>
    one.reconfigure(configSchema.parse({ pools: { english: { backends: ['ws://a'] } }, limits }));
  reload({ plans: { gold: { streams: 2 }, platinum: { streams: 3 } }, tenants: { acme: { plan: 'gold' } } });
  expect([await outcome(one), await outcome(one)]).toEqual(['admitted', 'STREAM_LIMIT']);
  await one.rules.amend('acme', { plan: 'platinum' });
  expect(await outcome(one)).toBe('admitted');
  reload({ plans: { gold: { streams: 2 } }, tenants: { acme: { plan: 'gold' } } });
  await pass(6000);
  expect(await outcome(one)).toBe('PLAN_MISSING');
  expect(running).toMatchObject({ ended: '', lease: { limits: { streams: 1 } } });
});

test('G5: a share of a pool holds across gateways, and each keeps to its part of it without the store', async () => {
  const { redis, one, two } = await startFleet({ poolShare: 0.1 });
  const sessions = [await open(one), await open(two)];
  expect([await outcome(one), await outcome(one, { pool: 'french' })]).toEqual(['STREAM_LIMIT', 'admitted']);
  sessions[0]?.lease.release();
  redis.state = 'down';
  expect([await outcome(one), await outcome(one), await outcome(two)]).toEqual([
    'admitted',
    'STREAM_LIMIT',
    'STREAM_LIMIT',
  ]);
});

test('G5: overrides win over the file on every gateway, until they are removed', async () => {
  const { one, two } = await startFleet({ streamsPerMinute: 1, pools: ['english'] });
  expect(await outcome(one, { pool: 'french' })).toBe('POOL_NOT_ALLOWED');
  await open(one);
  await expect(open(two)).rejects.toMatchObject({ code: 'RATE_LIMIT', retryAfterSeconds: 60 });
  await one.rules.override('acme', { streamsPerMinute: 2 });
  await pass(500);
  expect(await outcome(two)).toBe('admitted');
  await one.rules.override('acme', {});
  await pass(59_000);
  expect(await outcome(two)).toBe('RATE_LIMIT');
  await pass(1000);
  expect(await outcome(two)).toBe('admitted');
});

test("G5: a spent month ends the tenant's streams everywhere, and the next month starts afresh", async () => {
  const { one, two } = await startFleet({ audioSecondsPerMonth: 10 });
  const sessions = [await open(one), await open(two)];
  for (const session of sessions) session.seconds = 5;
  await pass(6000);
  expect(sessions.map(({ ended }) => ended)).toEqual(['QUOTA_SPENT', 'QUOTA_SPENT']);
  expect(await outcome(one)).toBe('QUOTA_SPENT');
  await pass(120_000);
  expect(await outcome(one)).toBe('admitted');
  expect((await readUsage(one.link, 'acme', completePeriod({}))).rows).toEqual([]);
  expect(await usage(one)).toMatchObject([{ day: '2030-01-31', audioMs: 10_000, sessions: 2 }]);
});

test('revocation, suspension, an admin and a resume each end a stream on another gateway within 2 s', async () => {
  const { one, two } = await startFleet();
  const sessions = [await open(one, { jti: 'leaked' }), await open(one), await open(one), await open(one)] as const;
  const [, ended, resumed] = sessions;
  await two.rules.revoke('leaked');
  await two.rules.endSession(ended.lease.sessionId);
  const successor = await open(two, { resume: two.openCheckpoint(resumed.lease.seal('', 0, null), BINDING) });
  await pass(2000);
  expect(sessions.map(({ ended }) => ended)).toEqual(['REVOKED', 'ENDED_BY_ADMIN', 'SUPERSEDED', '']);
  expect(successor).toMatchObject({ ended: '', lease: { sessionId: resumed.lease.sessionId } });
  expect(() => one.openCheckpoint(ended.lease.seal('', 0, null), BINDING)).toThrow('an admin ended');
  await two.rules.override('acme', { suspended: true });
  await pass(2000);
  expect([sessions[3].ended, successor.ended]).toEqual(['TENANT_SUSPENDED', 'TENANT_SUSPENDED']);
});

test('G8: with the store frozen, a failover waits under half a second and an admission under 2 s', async () => {
  const { redis, one } = await startFleet();
  redis.state = 'frozen';
  const [failover, admission] = [vi.fn(), vi.fn()];
  one.slots.take(PLACEMENT).then(failover);
  outcome(one).then(admission);
  await pass(499);
  expect(failover).toHaveBeenCalledWith(expect.objectContaining({ backend: 'ws://a' }));
  await pass(1200);
  expect(admission).toHaveBeenCalledWith('admitted');
});

test('without the store each gateway admits its share, counting its live sessions', async () => {
  const { redis, one, two } = await startFleet({ streams: 3 });
  await open(one);
  redis.state = 'down';
  const outcomes = await Promise.all([one, one, two, two, two].map((gateway) => outcome(gateway)));
  expect(outcomes).toEqual(['admitted', 'STREAM_LIMIT', 'admitted', 'admitted', 'STREAM_LIMIT']);
});

test.each([
  [2, 10],
  [1, 14],
])(
  'without the store, each of %i gateways admits %i calls to 20 slots with a reserve of 6',
  async (gateways, calls) => {
    const { redis, one, two } = await startFleet({ streams: 100, streamsPerMinute: 100 });
    if (gateways === 1) await two.close();
    await pass(1000);
    redis.state = 'down';
    const outcomes = await Promise.all(Array.from({ length: 20 }, () => outcome(one, { reserve: 6 })));
    expect(outcomes.filter((each) => each === 'admitted')).toHaveLength(calls);
  },
);

test('G7: a last report that the store confirmed, and then lost in a restart, is written again', async () => {
  const { redis, one } = await startFleet();
  const [kept, lost] = [await open(one), await open(one)];
  [kept.seconds, lost.seconds] = [2, 2];
  await pass(3000);
  [kept.seconds, lost.seconds] = [2.5, 2.58];
  await kept.lease.release();
  vi.spyOn(redis.data, 'report').mockResolvedValueOnce([{ stale: false, monthAudioMs: 0 }]);
  await lost.lease.release();
  redis.state = 'down';
  await pass(30_000);
  expect(await redis.data.usage.totals('2030-01', 'acme')).toMatchObject([{ audioMs: 4500 }]);
  Object.assign(redis, { state: 'up', connection: 1 });
  await pass(1000);
  expect(await usage(one)).toMatchObject([{ audioMs: 5080, sessions: 2 }]);
});

test("G7, G8: a session's end waits for a frozen store only until that counts as down, and is billed once", async () => {
  const { redis, one } = await startFleet();
  const [first, second] = [await open(one), await open(one)];
  [first.seconds, second.seconds] = [2, 3];
  redis.state = 'frozen';
  const released = vi.fn();
  void first.lease.release().then(released);
  await pass(1000);
  expect(released).not.toHaveBeenCalled();
  await pass(500);
  expect(released).toHaveBeenCalled();
  // No time passes here, so any wait would be for ever.
  await second.lease.release();

  redis.state = 'up';
  await pass(4000);
  redis.connection++;
  await pass(4000);
  expect(await usage(one)).toMatchObject([{ audioMs: 5000, sessions: 2 }]);
});

test('G7: a session that gateways keep sending away pays for its length, however much it sends again', async () => {
  const { one } = await startFleet();
  let resume = null;
  for (let drains = 0; drains < 4; drains++) {
    const session = await open(one, { resume });
    resume = one.openCheckpoint(session.lease.seal('', 1, null), BINDING);
    session.seconds = 14;
    await pass(3000);
    await session.lease.release({ rewind: drains < 3 });
  }
  expect(await usage(one)).toMatchObject([{ audioMs: 14_000, sessions: 1 }]);
});

test('G7, G8: an outage ends no stream, and its usage is counted once, on the day that a session ended', async () => {
  const { redis, one } = await startFleet();
  const [early, late] = [await open(one), await open(one)];
  early.seconds = 1;
  await pass(3000);
  redis.state = 'down';
  early.seconds = 2.5;
  early.lease.release();
  late.seconds = 180;
  await pass(180_000);
  redis.state = 'up';
  await pass(7000);
  expect(late.ended).toBe('');
  expect(await usage(one)).toMatchObject([
    { day: '2030-01-31', audioMs: 2500, sessions: 2 },
    { day: '2030-02-01', audioMs: 180_000, sessions: 0 },
  ]);
});

test('an empty store counts as down for a round, while leases and rules are restored', async () => {
  const { one, two, empty, redis } = await startFleet({}, 'refuse');
  await one.rules.revoke('leaked');
  await one.rules.override('acme', { streams: 1 });
  const session = await open(one);
  empty();
  await pass(500);
  expect(await outcome(two)).toBe('STORE_UNAVAILABLE');
  await pass(3000);
  expect([await outcome(two), session.ended]).toEqual(['STREAM_LIMIT', '']);
  expect((await redis.data.poll('new', null)).notices.map(({ key }) => key)).toEqual(['revoked:leaked', 'tenant:acme']);
});

test('G7: shutdown writes the last usage, or logs it if the store is down', async () => {
  const { redis, one, two, errors } = await startFleet();
  (await open(one)).seconds = 4;
  (await open(two)).seconds = 9;
  await one.close();
  expect(await usage(two)).toMatchObject([{ audioMs: 4000 }]);
  redis.state = 'down';
  await Promise.all([two.close(), pass(4000)]);
  expect(errors).toMatchObject([{ tenant: 'acme', pool: 'english', day: '2030-01-31', audioSeconds: 9 }]);
});

test('G7: shutdown waits out a short outage', async () => {
  const { redis, one, two } = await startFleet();
  (await open(one)).seconds = 4;
  redis.state = 'down';
  const closed = one.close();
  await pass(1000);
  redis.state = 'up';
  await Promise.all([closed, pass(1000)]);
  expect(await usage(two)).toMatchObject([{ audioMs: 4000 }]);
});

test.each([
  ['acme', 'acme'],
  ['=cmd|x', `"'=cmd|x"`],
  ['\t@x', `"'\t@x"`],
  ["'=cmd|x", `"''=cmd|x"`],
  ['a,"b"\n=c', '"a,""b""\n=c"'],
])('the usage CSV writes %j as %j', (tenant, cell) => {
  expect(usageCsv([{ tenant, day: '2030-01-31', pool: 'english', audioMs: 1500, sessions: 2 }])).toBe(
    `tenant,day,pool,audio_seconds,sessions\r\n${cell},2030-01-31,english,1.500,2\r\n`,
  );
});
