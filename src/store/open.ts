import type { RedisConfig } from '../config/schema.js';
import { MemoryStore } from './memory-store.js';
import { RedisConnection } from './redis-connection.js';
import { redisStore } from './redis-store.js';
import type { Store } from './store.js';

/** Rejects only for a URL that is not valid: a gateway has to start while Redis is down. */
export async function openStore({ url, keyPrefix }: RedisConfig): Promise<Store> {
  if (url === undefined) return new MemoryStore();
  const redis = new RedisConnection(url);
  await redis.open();
  return redisStore(redis, keyPrefix);
}

/** Runs a script, and describes the server. Rejects with the cause if it is not fit for use. */
export async function checkRedis({ url, keyPrefix }: Pick<RedisConfig, 'url' | 'keyPrefix'>): Promise<string> {
  if (url === undefined) return 'none: usage is counted in memory, for one gateway and until it stops';
  const redis = new RedisConnection(url);
  try {
    await redis.open();
    // An ACL without @dangerous forbids INFO, which gateways do not need.
    const info = await redis.client.info().catch(() => '');
    const field = (name: string): string | undefined => new RegExp(`^${name}:(\\S+)`, 'm').exec(info)?.[1];
    if (!redis.clustered && field('role') === 'slave')
      throw new Error('this server is a replica: name the master, or its Sentinels');
    const store = redisStore(redis, keyPrefix);
    await store.keys.ready();
    await store.sessions(null);
    const policy = field('maxmemory_policy');
    if (policy === undefined) return 'it does not answer INFO, so check that its maxmemory-policy is not allkeys-*';
    if (policy.startsWith('allkeys')) {
      throw new Error(`its maxmemory-policy, ${policy}, can evict keys, revocations and usage: set it to noeviction`);
    }
    const valkey = field('valkey_version');
    const version = valkey ? `Valkey ${valkey}` : `Redis ${field('redis_version')}`;
    return redis.clustered ? `${version}, as a cluster` : version;
  } finally {
    redis.close();
  }
}
