import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { MemoryStore } from '../../src/store/memory-store.js';
import { RedisConnection } from '../../src/store/redis-connection.js';
import { redisStore } from '../../src/store/redis-store.js';
import { SETTINGS } from '../../src/store/settings.js';
import type { Admission, SessionReport, SlotRequest, Store } from '../../src/store/store.js';
import { installed, until } from '../support/processes.js';
import { type RedisServer, startRedis } from '../support/redis.js';

const DAY = new Date().toISOString().slice(0, 10);
const MONTH = DAY.slice(0, 7);
const LONG_MS = 600_000;
const IDENTITY = { tenant: 'acme', pool: 'english', gateway: 'one', startedAtMs: 1_700_000_000_123 };

const admission = ({
  candidates = [{ id: 'ws://a', capacity: 100 }],
  reserve = 0,
  behind,
  ...changes
}: Partial<Admission & SlotRequest> = {}): Admission => ({
  ...IDENTITY,
  id: randomUUID(),
  slotId: randomUUID(),
  epoch: 0,
  placement: { candidates, reserve, behind },
  streams: 100,
  poolSlots: null,
  perMinute: 100,
  monthlyAudioMs: null,
  month: MONTH,
  ...changes,
});

const report = (id: string, changes: Partial<SessionReport> = {}): SessionReport => ({
  ...IDENTITY,
  id,
  epoch: 0,
  fromMs: 0,
  audioMs: 0,
  day: DAY,
  slots: [],
  ended: false,
  label: { kind: 'live', key: null, tags: [] },
  waived: false,
  ...changes,
});

beforeEach(() => {
  SETTINGS.leaseMs = LONG_MS;
});

function contract(open: () => Store) {
  test('G5: a race admits exactly the limit of streams, and other tenants keep theirs', async () => {
    const store = open();
    const verdicts = await Promise.all(Array.from({ length: 20 }, () => store.admit(admission({ streams: 7 }))));
    expect(verdicts.filter(({ refused }) => !refused)).toHaveLength(7);
    expect(verdicts.filter(({ refused }) => refused === 'streams')).toHaveLength(13);
    expect(await store.occupancy(['ws://a', 'ws://unknown'])).toEqual([7, 0]);
    expect(await store.admit(admission({ tenant: 'other', streams: 1 }))).toEqual({ backend: 'ws://a', epoch: 0 });
  });

  test('G5: slots go to the lowest occupied fraction, and only a failover gets the reserve', async () => {
    const store = open();
    const candidates = [
      { id: 'small', capacity: 2 },
      { id: 'large', capacity: 4 },
    ];
    const outcomes = [];
    for (let n = 0; n < 6; n++) {
      const verdict = await store.admit(admission({ candidates, reserve: 1 }));
      outcomes.push(verdict.refused ?? verdict.backend);
    }
    expect(outcomes).toEqual(['small', 'large', 'large', 'small', 'large', 'capacity']);
    expect(await store.sessions('acme')).toHaveLength(5);
    expect(await store.takeSlot('x', { candidates, reserve: 0 })).toBe('large');
    expect(await store.takeSlot('y', { candidates, reserve: 0 })).toBeNull();
    await store.freeSlot({ id: 'x', backend: 'large' });
    expect(await store.takeSlot('y', { candidates, reserve: 0 })).toBe('large');
    expect(await store.takeSlot('z', { candidates: [], reserve: 0 })).toBeNull();
  });

  test('a free slot is kept for each call that already waits', async () => {
    const store = open();
    const request = { candidates: [{ id: 'ws://a', capacity: 2 }], reserve: 0, behind: 'claims@pool' };
    await store.renewSlots([{ id: 'waiting', backend: 'claims@pool' }]);
    expect(await store.admit(admission(request))).toMatchObject({ backend: 'ws://a' });
    expect(await store.admit(admission(request))).toEqual({ refused: 'capacity' });
    expect(await store.takeSlot('x', request)).toBeNull();
    expect(await store.takeSlot('x', { ...request, behind: undefined })).toBe('ws://a');
  });

  test('tickets are given up to their limit, if they have one', async () => {
    const store = open();
    const placement = { ticket: 'claim', counter: 'claims@pool', limit: 1 } as const;
    expect(await store.admit(admission({ placement }))).toMatchObject({ backend: 'claims@pool' });
    expect(await store.admit(admission({ placement }))).toEqual({ refused: 'capacity' });
    expect(await store.takeSlot('x', { ...placement, limit: null })).toBe('claims@pool');
    expect(await store.occupancy(['claims@pool'])).toEqual([2]);
  });

  test("G5, G6: a dead gateway's slots count towards the reserve until they lapse, and are not given out", async () => {
    const store = open();
    const request = { candidates: [{ id: 'ws://a', capacity: 5 }], reserve: 2 };
    await store.poll('dead', null);
    for (const id of ['dead/1', 'dead/2', 'dead/3']) await store.takeSlot(id, request);
    expect(await store.takeSlot('alive/1', request)).toBeNull();
    await sleep(SETTINGS.orphanedMs + 50);
    const taken = [];
    for (const id of ['alive/1', 'alive/2', 'alive/3']) taken.push(await store.takeSlot(id, request));
    expect(taken).toEqual(['ws://a', 'ws://a', null]);
    await sleep(SETTINGS.silentMs - SETTINGS.orphanedMs);
    expect((await store.poll('alive', null)).gateways).toBe(1);
  });

  test('a repeated call takes nothing more', async () => {
    const store = open();
    const once = admission({ streams: 1, perMinute: 1 });
    expect(await store.admit(once)).toEqual(await store.admit(once));
    expect(await store.takeSlot('x', once.placement)).toBe(await store.takeSlot('x', once.placement));
    expect(await store.occupancy(['ws://a'])).toEqual([2]);
  });

  test('G5: the rate counts admissions alone, and resumes apart', async () => {
    const store = open();
    expect(await store.admit(admission({ perMinute: 1, candidates: [] }))).toEqual({ refused: 'capacity' });
    expect((await store.admit(admission({ perMinute: 1 }))).refused).toBeUndefined();
    expect(await store.admit(admission({ perMinute: 1 }))).toEqual({
      refused: 'rate',
      retryAfterMs: expect.toSatisfy((ms) => ms > 0 && ms <= 60_000),
    });
    expect((await store.admit(admission({ perMinute: 1, epoch: 5 }))).refused).toBeUndefined();
    expect(await store.admit(admission({ tenant: 'x', perMinute: 0 }))).toEqual({
      refused: 'rate',
      retryAfterMs: 60_000,
    });
  });

  test("G5: the month's audio refuses once it is spent, and other months do not count", async () => {
    const store = open();
    await store.report([report('old', { audioMs: 9000, day: '2099-01-31' })]);
    expect(await store.report([report('s', { audioMs: 999 })])).toEqual([{ stale: false, monthAudioMs: 999 }]);
    expect((await store.admit(admission({ monthlyAudioMs: 1000 }))).refused).toBeUndefined();
    await store.report([report('s', { audioMs: 1000 })]);
    expect(await store.admit(admission({ monthlyAudioMs: 1000 }))).toEqual({ refused: 'quota' });
  });

  test('G6: what is not renewed lapses', async () => {
    SETTINGS.leaseMs = 200;
    const store = open();
    const only = { streams: 1, candidates: [{ id: 'ws://a', capacity: 1 }] };
    expect((await store.admit(admission(only))).refused).toBeUndefined();
    await until('the lease to lapse', async () => (await store.sessions(null)).length === 0);
    expect((await store.admit(admission(only))).refused).toBeUndefined();
  });

  test('G8: a renewal recreates what is missing, and a release returns it', async () => {
    const store = open();
    const slots = [{ id: 'x', backend: 'ws://a' }];
    await store.renewSlots(slots);
    await store.report([report('s', { slots, audioMs: 40 })]);
    expect(await store.occupancy(['ws://a'])).toEqual([1]);
    expect(await store.sessions(null)).toEqual([{ ...IDENTITY, id: 's', epoch: 0, audioMs: 40, slots }]);
    expect(await store.admit(admission({ streams: 1 }))).toEqual({ refused: 'streams' });
    await store.report([report('s', { ended: true })]);
    expect(await store.sessions(null)).toEqual([]);
    expect((await store.admit(admission({ streams: 1 }))).refused).toBeUndefined();
  });

  test('G7: repeats, late writes and resumes add nothing twice, across midnight too', async () => {
    const store = open();
    const [first, second] = [`${MONTH}-01`, `${MONTH}-02`];
    for (const audioMs of [3000, 3000, 5000, 4000]) await store.report([report('s', { audioMs, day: first })]);
    await store.report([report('s', { audioMs: 5000, day: first, ended: true })]);
    await store.admit(admission({ id: 's', epoch: 9 }));
    for (const audioMs of [4500, 7250])
      await store.report([report('s', { audioMs, fromMs: 4000, epoch: 9, day: second })]);
    expect(await store.usage.totals(MONTH, 'acme')).toEqual([
      { tenant: 'acme', pool: 'english', day: first, audioMs: 5000, sessions: 1 },
      { tenant: 'acme', pool: 'english', day: second, audioMs: 2250, sessions: 0 },
    ]);
  });

  test('a resume keeps its place, and the earlier holder can neither renew nor return it', async () => {
    const store = open();
    const epoch = Date.now();
    await store.admit(admission({ id: 's', streams: 1 }));
    expect(await store.admit(admission({ id: 's', streams: 1, epoch, gateway: 'two' }))).toMatchObject({ epoch });
    expect((await store.poll('one', null)).notices).toMatchObject([{ key: 'resumed:s', value: `${epoch}` }]);
    expect(await store.report([report('s', { audioMs: 70, ended: true })])).toEqual([
      { stale: true, monthAudioMs: 70 },
    ]);
    expect(await store.sessions('acme')).toMatchObject([{ id: 's', gateway: 'two', epoch }]);
    expect(await store.admit(admission({ id: 's', streams: 1, epoch: 1 }))).toMatchObject({ epoch: epoch + 1 });
  });

  test('G7: audio decoded again is billed past the allowance, in whatever order the reports come', async () => {
    const store = open();
    for (const [tenant, epochs] of Object.entries({ ordered: [0, 1, 2, 3], shuffled: [2, 0, 2, 3, 1, 0] })) {
      for (const epoch of epochs) await store.report([report(tenant, { tenant, epoch, audioMs: 60_000 })]);
      expect(await store.usage.totals(MONTH, tenant)).toMatchObject([
        { audioMs: 4 * 60_000 - 15_000 - 6000, sessions: 1 },
      ]);
    }
  });

  test('G7: audio that was billed, and then given up, is taken back once, and only by the connection that billed it', async () => {
    const store = open();
    await store.report([report('s', { audioMs: 9000 })]);
    for (const _ of ['sent', 'sent again']) await store.report([report('s', { audioMs: 4000, ended: true })]);
    expect(await store.usage.totals(MONTH, 'acme')).toMatchObject([{ audioMs: 4000, sessions: 1 }]);
    for (const [audioMs, ended] of [
      [2000, false],
      [1000, true],
    ] as const) {
      await store.report([report('s', { epoch: 1, audioMs, ended })]);
    }
    expect(await store.usage.totals(MONTH, 'acme')).toMatchObject([{ audioMs: 4000, sessions: 1 }]);
  });

  test('G7: a last report takes back nothing that a later connection has covered', async () => {
    const store = open();
    await store.report([report('s', { audioMs: 9000 })]);
    await store.report([report('s', { epoch: 1, fromMs: 4000, audioMs: 9000, ended: true })]);
    await store.report([report('s', { audioMs: 4000, ended: true })]);
    expect(await store.usage.totals(MONTH, 'acme')).toMatchObject([{ audioMs: 9000 }]);
  });

  test("G7: a connection's usage that comes after its resume's is not taken for a repeat", async () => {
    const store = open();
    await store.report([report('s', { epoch: 1, fromMs: 58_000, audioMs: 70_000 })]);
    await store.report([report('s', { audioMs: 60_000, ended: true })]);
    expect(await store.usage.totals(MONTH, 'acme')).toMatchObject([{ audioMs: 70_000 }]);
  });

  test('G7: a short session cannot be replayed for free over and over', async () => {
    const store = open();
    for (let epoch = 0; epoch < 10; epoch++) await store.report([report('s', { epoch, audioMs: 1000 })]);
    expect(await store.usage.totals(MONTH, 'acme')).toMatchObject([{ audioMs: 8900 }]);
  });

  test('G7: a call that drops every minute, and replays 6 s each time, pays for its length alone', async () => {
    const store = open();
    for (let epoch = 0; epoch < 60; epoch++) {
      const fromMs = Math.max(0, epoch * 60_000 - 6000);
      await store.report([report('s', { epoch, fromMs, audioMs: (epoch + 1) * 60_000 })]);
    }
    expect(await store.usage.totals(MONTH, 'acme')).toMatchObject([{ audioMs: 3_600_000 }]);
  });

  test('G5: a resume whose place has been taken is refused', async () => {
    const store = open();
    await store.report([report('s', { ended: true }), report('newcomer')]);
    expect(await store.admit(admission({ id: 's', streams: 1, epoch: 1 }))).toEqual({ refused: 'streams' });
  });

  test("a resume on a full pool gets the earlier holder's slot, long before that would lapse", async () => {
    const store = open();
    const only = { id: 's', candidates: [{ id: 'ws://a', capacity: 1 }] };
    await store.admit(admission(only));
    expect(await store.admit(admission({ ...only, epoch: 1 }))).toEqual({ refused: 'capacity' });
    await until('the handover', async () => !(await store.admit(admission({ ...only, epoch: 1 }))).refused);
  });

  test('G10: any name stays text, and apart from every other', async () => {
    const store = open();
    const tenants = ['=cmd|x', 'a:b{c}*', 'a', 'a:b', 'a%3Ab', 'two\r\nlines', '__proto__', '"\\\0', '租户😀'];
    await store.report(tenants.map((tenant, n) => report(`s${n}`, { tenant, audioMs: n + 1 })));
    for (const [n, tenant] of tenants.entries()) {
      expect(await store.sessions(tenant)).toMatchObject([{ id: `s${n}`, tenant }]);
      expect(await store.usage.totals(MONTH, tenant)).toMatchObject([{ tenant, audioMs: n + 1 }]);
    }
    expect((await store.usage.tenants(MONTH)).sort()).toEqual(tenants.toSorted());
    await store.publish(tenants.map((tenant) => ({ key: tenant, value: ` ${tenant} `, expiresAtMs: null })));
    expect((await store.poll('one', null)).notices).toMatchObject(tenants.map((key) => ({ key, value: ` ${key} ` })));
  });

  test('a notice is read once, and an older copy never replaces a newer', async () => {
    const store = open();
    await store.publish([{ key: 'k', value: 'old', expiresAtMs: null }]);
    const first = await store.poll('one', null);
    expect((await store.poll('one', first.cursor)).notices).toEqual([]);
    const expiresAtMs = Date.now() + LONG_MS;
    await store.publish([{ key: 'k', value: 'new', expiresAtMs }, ...first.notices]);
    expect((await store.poll('one', first.cursor)).notices).toMatchObject([{ key: 'k', value: 'new', expiresAtMs }]);
  });

  test('notices come in pages', async () => {
    const store = open();
    const length = SETTINGS.page + 1;
    await store.publish(Array.from({ length }, (_, n) => ({ key: `${n}`, value: '', expiresAtMs: null })));
    const { notices, cursor } = await store.poll('one', null);
    expect(notices).toHaveLength(SETTINGS.page);
    expect((await store.poll('one', cursor)).notices).toMatchObject([{ key: `${SETTINGS.page}` }]);
  });

  test('gateways are counted until they leave', async () => {
    const store = open();
    await store.poll('one', null);
    expect((await store.poll('two', null)).gateways).toBe(2);
    await store.leave('one');
    expect((await store.poll('two', null)).gateways).toBe(1);
  });
}

describe('in memory', () => contract(() => new MemoryStore()));

for (const program of ['redis-server', 'valkey-server'] as const) {
  describe.skipIf(!installed(program))(program, () => {
    let server: RedisServer;
    let connection: RedisConnection;
    beforeAll(async () => {
      server = await startRedis({ program });
      connection = new RedisConnection(server.url);
      await connection.open();
    });
    afterAll(async () => {
      connection.close();
      await server.stop();
    });

    contract(() => redisStore(connection, `test-${randomUUID()}`));

    test('every key has the prefix and the format version, none can be evicted, and only rules last for ever', async () => {
      const entries = await server.dump();
      expect(entries.length).toBeGreaterThan(50);
      expect(entries.filter(({ ttlMs }) => ttlMs !== -1)).toEqual([]);
      const due = entries.flatMap(({ key, value }) =>
        key.endsWith(':v1:expiry') ? (value as string[]).map((name) => key.replace(/expiry$/, name)) : [],
      );
      for (const { key } of entries) {
        expect(key).toMatch(/^test-[\w-]+:v1:[\w:%/.@-]+$/);
        if (!due.includes(key)) expect(key).toMatch(/:v1:(meta|expiry|notices.*)$/);
      }
    });

    test('a key is deleted when its time is up, unless a gateway of version 0.2 has written to it since', async () => {
      SETTINGS.leaseMs = 100;
      const store = redisStore(connection, 'test-sweep');
      await store.renewSlots(['ours', 'theirs'].map((backend) => ({ id: 'x', backend })));
      await connection.client.pexpire('test-sweep:v1:slots:theirs', LONG_MS);
      const left = async () => (await store.poll('one', null)) && connection.client.keys('test-sweep:v1:slots:*');
      await expect.poll(left).toEqual(['test-sweep:v1:slots:theirs']);
    });

    test('a full Redis gives up the marks of sessions that ended hours ago, and keeps their usage', async () => {
      const store = redisStore(connection, 'test-full');
      await store.poll('one', null);
      await store.report(['old', 'recent'].map((id) => report(id, { audioMs: 5, ended: true })));
      await connection.client.zincrby('test-full:v1:expiry', -2 * 3_600_000, 'session:old');
      await connection.client.config('SET', 'maxmemory', 1);
      await store.poll('one', null).finally(() => connection.client.config('SET', 'maxmemory', 0));
      expect(await connection.client.keys('test-full:v1:session:*')).toEqual(['test-full:v1:session:recent']);
      expect(await store.usage.totals(MONTH, 'acme')).toMatchObject([{ audioMs: 10 }]);
    });

    test('the rules and usage of version 0.2 open whole, and lose their time to live', async () => {
      const { client } = connection;
      await client.hset('old:v1:meta', { generation: '1700000000.5', position: 1 });
      await client.hset('old:v1:notices', 'revoked%3Ax', '1700000000000 0 ');
      await client.zadd('old:v1:notices:order', 1, 'revoked%3Ax');
      await client.hset(`old:v1:usage:${MONTH}:acme`, { [`${DAY}:english:ms`]: 5, [`${DAY}:english:sessions`]: 1 });
      await client.sadd(`old:v1:tenants:${MONTH}`, 'acme');
      const keys = await client.keys('old:*');
      for (const key of keys) await client.pexpire(key, LONG_MS);
      const store = redisStore(connection, 'old');
      const news = { cursor: { generation: '1700000000.5' }, whole: true, notices: [{ key: 'revoked:x' }] };
      expect(await store.poll('one', null)).toMatchObject(news);
      await expect.poll(() => Promise.all(keys.map((key) => client.pttl(key)))).toEqual(keys.map(() => -1));
      expect(await store.usage.labelled(MONTH, 'acme')).toMatchObject([{ audioMs: 5, origin: '1700000000.5' }]);
    });

    test('a withdrawn admission gives back its place, its slot and its turn in the rate', async () => {
      const store = redisStore(connection, 'test-withdrawal');
      const only = { streams: 1, perMinute: 1, candidates: [{ id: 'ws://a', capacity: 1 }] };
      const [unheard, next] = [admission(only), admission(only)];
      await store.admit(unheard);
      await store.withdraw(unheard);
      expect((await store.admit(next)).refused).toBeUndefined();
      await store.withdraw({ ...next, slotId: 'an attempt that never ran' });
      expect(await store.sessions(null)).toMatchObject([{ id: next.id }]);
    });

    test('an admission that waits out a pause takes nothing', async () => {
      const store = redisStore(connection, 'test-pause');
      await store.poll('one', null);
      await server.with((client) => client.call('CLIENT', 'PAUSE', '2400'));
      await expect(store.admit(admission())).rejects.toThrow();
      await until('Redis to answer', () => store.poll('one', null));
      expect(await store.sessions(null)).toEqual([]);
    });

    test('an expired notice is removed', async () => {
      const store = redisStore(connection, 'test-expiry');
      await store.publish([{ key: 'k', value: '', expiresAtMs: Date.now() - 1000 }]);
      expect((await store.poll('one', null)).notices).toEqual([]);
      expect(await connection.client.hget('test-expiry:v1:notices', 'k')).toBeNull();
    });
  });
}
