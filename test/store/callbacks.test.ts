import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import type { CallbackStore } from '../../src/store/callbacks.js';
import { MemoryStore } from '../../src/store/memory-store.js';
import { RedisConnection } from '../../src/store/redis-connection.js';
import { redisStore } from '../../src/store/redis-store.js';
import { SETTINGS } from '../../src/store/settings.js';
import { installed, until } from '../support/processes.js';
import { type RedisServer, startRedis } from '../support/redis.js';

const LONG_MS = 600_000;
const job = (id: string, tenant = 'a:b*') => ({ id, tenant, sealed: `sealed ${id}` });

beforeEach(() => {
  SETTINGS.leaseMs = LONG_MS;
});

function contract(open: () => CallbackStore) {
  test("G9: a race fills a tenant's queue exactly, and a job that is added twice counts once", async () => {
    const store = open();
    const added = await Promise.all(['1', '1', '2', '3'].map((id) => store.add(job(id), null, 2)));
    expect([...added, await store.add(job('4', 'other'), null, 2)]).toEqual([true, true, true, false, true]);
    await store.remove(job('1'));
    expect(await store.add(job('3'), null, 2)).toBe(true);
  });

  test('G10: tenants take turns, one can be passed over, and no job is given out twice', async () => {
    const store = open();
    for (const id of ['a1', 'a2', 'a3', 'b1', 'b2']) await store.add(job(id, id[0]), null, null);
    const taken = [];
    for (const except of [[], [], [], ['b'], ['b'], [], []]) {
      // Redis orders turns by the millisecond.
      await sleep(3);
      taken.push((await store.take('one', except))?.id);
    }
    expect(taken).toEqual(['a1', 'b1', 'a2', 'a3', undefined, 'b2', undefined]);
  });

  test('a job that is handed back is no loss, and only its holder can hand it back', async () => {
    const store = open();
    await store.add(job('1'), null, null);
    expect(await store.take('one', [])).toEqual({ ...job('1'), losses: 0, begun: false });
    await store.handBack('two', job('1'));
    expect(await store.take('two', [])).toBeNull();
    await store.handBack('one', job('1'));
    expect(await store.take('two', [])).toEqual({ ...job('1'), losses: 0, begun: true });
  });

  test('a job whose lease lapses goes to another, and its first holder hears so even after it is finished', async () => {
    SETTINGS.leaseMs = 50;
    const store = open();
    await store.add(job('1'), 'one', null);
    expect(await until('the lease to lapse', () => store.take('two', []))).toMatchObject({ losses: 1, begun: true });
    expect([await store.renew('one', [job('1')]), await store.renew('two', [job('1')])]).toEqual([['taken'], ['held']]);
    await store.remove(job('1'));
    expect(await store.renew('one', [job('1')])).toEqual(['taken']);
  });
}

describe('in memory', () => contract(() => new MemoryStore().callbacks));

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

  contract(() => redisStore(connection, `test-${randomUUID()}`).callbacks);
});
