// What both stores keep for operators: labelled usage, request records, and changes that must not overwrite others.
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { MemoryStore } from '../../src/store/memory-store.js';
import { RedisConnection } from '../../src/store/redis-connection.js';
import { redisStore } from '../../src/store/redis-store.js';
import { positionOf, type RequestSearch, type StoredRequest } from '../../src/store/requests.js';
import type { SessionReport, Store } from '../../src/store/store.js';
import { MAX_LABELS, OTHER, type UsageLabel } from '../../src/store/usage.js';
import { installed, until } from '../support/processes.js';
import { type RedisServer, startRedis } from '../support/redis.js';

const MONTH = new Date().toISOString().slice(0, 7);
const KEY = `key_${'0'.repeat(20)}`;
const RETENTION = { keepMs: 3_600_000, served: 5000, refused: 2, maxBytes: 1e9 };

const report = (label: Partial<UsageLabel>, changes: Partial<SessionReport> = {}): SessionReport => ({
  ...{ id: randomUUID(), tenant: 'acme', pool: 'english', gateway: 'one', startedAtMs: 1, epoch: 0, fromMs: 0 },
  ...{ audioMs: 1000, day: `${MONTH}-01`, slots: [], ended: true, waived: false },
  label: { kind: 'live', key: null, tags: [], ...label },
  ...changes,
});

const START_MS = Date.now() - 60_000;
const request = (n: number, changes: Partial<StoredRequest> = {}): StoredRequest => ({
  ...{ tenant: 'acme', id: `r${n}`, atMs: START_MS + n, refused: false, terms: [], record: `${n}` },
  ...changes,
});

/** Every page, as numbers. */
async function find(store: Store, search: Partial<RequestSearch> = {}) {
  const found: number[] = [];
  for (let before: string | null = positionOf(2 * START_MS); before; ) {
    const page = await store.requests.find({
      tenant: 'acme',
      terms: [],
      from: positionOf(0),
      limit: 2,
      ...search,
      before,
    });
    found.push(...page.records.map(Number));
    before = page.next;
  }
  return found;
}

function contract(open: () => Promise<Store>) {
  test('G9: past the bound on labels, usage is still counted, and an API key is still named', async () => {
    const store = await open();
    for (let first = 0; first < 2 * MAX_LABELS; first += 100) {
      await store.report(Array.from({ length: 100 }, (_, n) => report({ key: `jti${first + n}`, tags: ['t'] })));
    }
    await store.report([report({ key: 'new', tags: ['t'] }), report({ key: KEY, tags: ['t'] })]);
    await store.report([report({ key: 'jti0', tags: ['t'] })]);
    const rows = await store.usage.labelled(MONTH, 'acme');
    expect(rows).toHaveLength(2 * MAX_LABELS + 2);
    const of = (key: string) => rows.filter((row) => row.key === key).map(({ tags, sessions }) => [tags, sessions]);
    expect([of('jti0'), of(KEY), of(OTHER)]).toEqual([[[['t'], 2]], [[[OTHER], 1]], [[[OTHER], 1]]]);
    expect(await store.usage.totals(MONTH, 'acme')).toMatchObject([{ sessions: 2 * MAX_LABELS + 3 }]);
  });

  test('G9: long tags run out of labels sooner', async () => {
    const store = await open();
    await store.report(Array.from({ length: 200 }, (_, n) => report({ tags: [`${n}`.padEnd(15_000)] })));
    expect(JSON.stringify(await store.usage.labelled(MONTH, 'acme')).length).toBeLessThan(1_200_000);
    expect(await store.usage.totals(MONTH, 'acme')).toMatchObject([{ sessions: 200 }]);
  });

  test('G10: a tag may be any text', async () => {
    const store = await open();
    const tags = ['"\\\0', 'a:b:sessions', '{}', '租户😀'];
    await store.report([report({ tags, key: '\ud800' })]);
    expect(await store.usage.labelled(MONTH, 'acme')).toMatchObject([{ tags, key: '\ud800', audioMs: 1000 }]);
  });

  test('a waived file is taken off each day that it was billed to, once', async () => {
    const store = await open();
    const file = (changes: Partial<SessionReport>) => report({ kind: 'file' }, { id: 'f', ...changes });
    const day = `${MONTH}-02`;
    await store.report([report({}), file({ audioMs: 0, ended: false }), file({ audioMs: 500, ended: false })]);
    await store.report([file({ audioMs: 900, day, ended: false })]);
    const waiver = file({ audioMs: 950, day, waived: true });
    expect(await store.report([waiver, waiver])).toMatchObject([{}, { monthAudioMs: 1000 }]);
    expect(await store.usage.totals(MONTH, 'acme')).toMatchObject([{ audioMs: 1000, sessions: 1 }]);
    expect(await store.usage.labelled(MONTH, 'acme')).toMatchObject([{ kind: 'live' }]);
  });

  test('G7: a file that is done again is billed for its latest try alone, whatever the order of reports', async () => {
    const store = await open();
    const file = (changes: Partial<SessionReport>) => report({ kind: 'file' }, { id: 'f', ...changes });
    const billed = () => store.usage.totals(MONTH, 'acme');
    await store.report([file({ audioMs: 90_000 }), file({ epoch: 1, audioMs: 400, waived: true })]);
    expect(await billed()).toEqual([]);
    await store.report([file({ epoch: 2, audioMs: 60_000, pool: 'other' }), file({ epoch: 3, audioMs: 90_000 })]);
    await store.report([file({ epoch: 2, audioMs: 70_000 }), file({ epoch: 2, waived: true })]);
    expect(await billed()).toMatchObject([{ pool: 'english', audioMs: 90_000, sessions: 1 }]);
    await store.report([file({ epoch: Date.now(), pool: '', audioMs: 0, waived: true })]);
    expect(await billed()).toEqual([]);
  });

  test('G7: exports of a store and of its successor can be imported in any number, and count each second once', async () => {
    const [first, second, third] = [await open(), await open(), await open()];
    await first.report([report({})]);
    const early = await first.usage.labelled(MONTH, 'acme');
    await first.report([report({})]);
    const late = await first.usage.labelled(MONTH, 'acme');
    await second.report([report({})]);
    await second.usage.import(early);
    const onward = await second.usage.labelled(MONTH, 'acme');
    for (const rows of [onward, late, early, onward]) await third.usage.import(rows);
    await first.usage.import(late);
    const totals = await Promise.all([first, second, third].map((store) => store.usage.totals(MONTH, 'acme')));
    expect(totals.flat().map(({ audioMs }) => audioMs)).toEqual([2000, 2000, 3000]);
  });

  test('records come newest first, in pages, by tenant, term and time', async () => {
    const store = await open();
    const terms = (n: number) => (n % 1100 === 0 ? ['tag:a b', 'key:k'] : ['tag:a']);
    await store.requests.add(
      Array.from({ length: 2300 }, (_, n) => request(n, { terms: terms(n) })),
      RETENTION,
    );
    await store.requests.add(
      [request(3000, { tenant: 'acme:served', terms: ['tag:a b'] }), request(0, { terms: terms(0) })],
      RETENTION,
    );
    expect(await find(store, { terms: ['tag:a b'] })).toEqual([2200, 1100, 0]);
    expect(await find(store, { terms: ['tag:a b'], tenant: null })).toEqual([3000, 2200, 1100, 0]);
    expect(await find(store, { terms: ['tag:a', 'key:k'] })).toEqual([]);
    expect(await find(store, { from: positionOf(START_MS + 2295) })).toEqual([2299, 2298, 2297, 2296, 2295]);
  });

  test("G9: a tenant's oldest records go first, and refusals push out only refusals", async () => {
    const store = await open();
    const retention = { ...RETENTION, served: 2 };
    await store.requests.add([request(0, { tenant: 'other' }), ...[1, 2, 3].map((n) => request(n))], retention);
    await store.requests.add(
      [4, 5, 6, 7].map((n) => request(n, { refused: true })),
      retention,
    );
    expect(await find(store, { tenant: null })).toEqual([7, 6, 3, 2, 0]);
  });

  test("G10: past the bound in bytes, a tenant with long records loses its own oldest, and no other's", async () => {
    const store = await open();
    const retention = { ...RETENTION, maxBytes: 100_000 };
    await store.requests.add([request(0, { tenant: 'other' })], retention);
    for (let n = 1; n <= 20; n++) await store.requests.add([request(n, { record: `${n}`.padEnd(30_000) })], retention);
    const kept = await find(store, { tenant: null });
    expect([kept[0], kept.at(-1), kept.length <= 4]).toEqual([20, 0, true]);
  });

  test('a record that is sent again replaces the first', async () => {
    const store = await open();
    for (const record of ['1', '22']) await store.requests.add([request(1, { record, terms: [record] })], RETENTION);
    expect(await find(store, { tenant: null })).toEqual([22]);
  });

  test('a record is gone when its time is up', async () => {
    const store = await open();
    await store.requests.add([request(1, { atMs: Date.now() })], { ...RETENTION, keepMs: 300 });
    await until('it to expire', async () => (await find(store)).length === 0);
  });

  test('a change that builds on an outdated notice publishes nothing', async () => {
    const store = await open();
    const notice = (key: string, value: string) => ({ key, value, expiresAtMs: null, seenAtMs: 0 });
    expect(await store.publish([notice('a', 'first')])).toBe(true);
    expect(await store.publish([notice('b', 'second'), notice('a', 'second')])).toBe(false);
    expect((await store.poll('one', null)).notices).toMatchObject([{ key: 'a', value: 'first' }]);
  });

  test("a key's last use only moves forward", async () => {
    const store = await open();
    for (const atMs of [20, 10]) await store.usage.useKeys([{ tenant: 'acme', id: KEY, atMs }]);
    expect(await store.usage.lastKeyUse('acme', [KEY, 'unused'])).toEqual([20, null]);
  });
}

describe('in memory', () => contract(async () => new MemoryStore()));

describe.skipIf(!installed('redis-server'))('on Redis', () => {
  let server: RedisServer;
  let connection: RedisConnection;
  beforeAll(async () => {
    server = await startRedis();
    connection = new RedisConnection(server.url);
    await connection.open();
  });
  afterAll(async () => {
    connection.close();
    await server.stop();
  });
  async function open() {
    const store = redisStore(connection, `test-${randomUUID()}`);
    await store.poll('one', null);
    return store;
  }

  contract(open);

  test('G9: records take no more of Redis than their bound, and only they can be evicted', async () => {
    const store = redisStore(connection, 'bounded');
    const terms = Array.from({ length: 20 }, (_, n) => `tag:${n}`);
    const maxBytes = 1_000_000;
    for (let n = 0; n < 1200; n++) {
      const record = 'x'.repeat(n % 50 === 0 ? 36_000 : 700);
      await store.requests.add([request(n, { terms, record, tenant: `t${n % 7}` })], { ...RETENTION, maxBytes });
    }
    const keys = await connection.client.keys('bounded:*');
    const sizes = await Promise.all(keys.map((key) => connection.client.memory('USAGE', key, 'SAMPLES', 0)));
    expect(sizes.reduce((sum, size) => sum + size)).toSatisfy((bytes) => bytes > maxBytes / 2 && bytes <= maxBytes);
    for (const { key, ttlMs } of await server.dump()) expect(ttlMs !== -1, key).toBe(key.includes(':request:'));
  });

  test("G9: the bound in bytes holds after a quiet tenant's records have expired", async () => {
    const store = redisStore(connection, 'quiet');
    const batch = (tenant: string, from: number) =>
      Array.from({ length: 10 }, (_, n) => request(from + n, { tenant, record: 'x'.repeat(10_000) }));
    await store.requests.add([...batch('quiet', 0), ...batch('busy', 50_000)], RETENTION);
    // As a poll does when their time is up.
    await connection.client.del('quiet:v1:requests:quiet', 'quiet:v1:requests:quiet:served');
    const keepMs = Date.now() - START_MS - 1000;
    await store.requests.add(batch('busy', 50_010), { ...RETENTION, keepMs, maxBytes: 150_000 });
    expect(await connection.client.zcard('quiet:v1:requests')).toBe(11);
  });

  test('a script declares a key, as some hosted services insist', async () => {
    const monitor = await server.with((client) => client.monitor());
    onTestFinished(() => monitor.disconnect());
    const declared: string[] = [];
    monitor.on('monitor', (_time, [command, , count]) => /^eval/i.test(command) && declared.push(count));
    await (await open()).occupancy([]);
    await expect.poll(() => new Set(declared)).toEqual(new Set(['1']));
  });
});
