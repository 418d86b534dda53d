import type { RedisConfig } from '../config/schema.js';
import { MemoryStore } from './memory-store.js';
import { RedisConnection } from './redis-connection.js';
import { RedisStore } from './redis-store.js';
import type { Store } from './store.js';

/** Rejects only for a URL that is not valid: a gateway has to start while Redis is down. */
export async function openStore({ url, keyPrefix }: RedisConfig): Promise<Store> {
  if (url === undefined) return new MemoryStore();
  const redis = new RedisConnection(url);
  await redis.open();
  return new RedisStore(redis, keyPrefix);
}

/** Runs a script that changes nothing, and describes the server. Rejects with the cause if it cannot. */
export async function checkRedis({ url, keyPrefix }: RedisConfig): Promise<string> {
  if (url === undefined) return 'none: limits and usage are kept in memory, for one gateway';
  const redis = new RedisConnection(url);
  try {
    await redis.open();
    await new RedisStore(redis, keyPrefix).sessions(null);
    const info = await redis.client.info();
    const field = (name: string): string | undefined => new RegExp(`^${name}:(\\S+)`, 'm').exec(info)?.[1];
    if (!redis.clustered && field('role') === 'slave')
      throw new Error('this server is a replica: name the master, or its Sentinels');
    const valkey = field('valkey_version');
    const version = valkey ? `Valkey ${valkey}` : `Redis ${field('redis_version')}`;
    const server = redis.clustered ? `${version}, as a cluster` : version;
    const evicts = field('maxmemory_policy') !== 'noeviction';
    return evicts ? `${server}, which may evict usage: set maxmemory-policy to noeviction` : server;
  } finally {
    redis.close();
  }
}
