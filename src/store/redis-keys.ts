// An admission changes the keys of a tenant and of its backends as one, so in a cluster they all carry one hash tag.
// A cluster of one shard that is given by a plain URL is used as a plain server, with no tag. When it gains a shard,
// its keys scatter, and are gathered under the tag before any call goes on.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from 'ioredis';
import { type RedisConnection, SHARDS_CHECK_MS, shardsOf } from './redis-connection.js';
import { inParts } from './store.js';

/** Part of every key. Raise it when a gateway of the last release could not share the data. */
const FORMAT = 'v1';
const KEYS_AT_ONCE = 100;

/** Names the store's keys. docs/architecture.md lists them. */
export class RedisKeys {
  readonly #redis: RedisConnection;
  readonly #plain: string;
  readonly #tagged: string;
  #gathered: boolean;
  #gathering: Promise<void> | null = null;

  constructor(redis: RedisConnection, prefix: string) {
    this.#redis = redis;
    this.#plain = `${prefix}:${FORMAT}:`;
    this.#gathered = /\{.+\}/.test(prefix);
    this.#tagged = this.#gathered ? this.#plain : `{${prefix}}:${FORMAT}:`;
  }

  /** Resolves once `name` can be used. After a rejection, the next call tries again. */
  async ready(): Promise<void> {
    if (this.#gathered || !this.#redis.clustered) return;
    this.#gathering ??= this.#gather().finally(() => {
      this.#gathering = null;
    });
    await this.#gathering;
  }

  name(...parts: string[]): string {
    if (!this.#redis.clustered) return this.#plain + parts.join(':');
    if (this.#gathered) return this.#tagged + parts.join(':');
    throw new Error('the cluster has gained a shard, and its keys are being moved to one slot');
  }

  /** Any number of gateways may do this at once. `meta` goes last, so the next finishes what one that died has left. */
  async #gather(): Promise<void> {
    const cluster = this.#redis.client as Cluster;
    const meta = `${this.#plain}meta`;
    if (await cluster.exists(meta)) {
      if ((await shardsOf(cluster)) <= 1) {
        throw new Error('this cluster of one shard was filled through a plain redis:// URL: go on using that');
      }
      // By then the other gateways have seen the new shard too, and stopped writing under the old names.
      await sleep(2 * SHARDS_CHECK_MS);
      // A key that the cluster is moving between nodes can escape one scan.
      const seen = new Set([meta]);
      for (let keys = await this.#scan(cluster, seen); keys.length > 0; keys = await this.#scan(cluster, seen)) {
        for (const part of inParts(keys, KEYS_AT_ONCE)) await Promise.all(part.map((key) => this.#move(cluster, key)));
      }
      await this.#move(cluster, meta);
      await cluster.del(meta);
    }
    this.#gathered = true;
  }

  /** Gives the plain keys that are not in `seen`, and adds them to it. */
  async #scan(cluster: Cluster, seen: Set<string>): Promise<string[]> {
    const match = `${this.#plain.replace(/[\\*?[\]]/g, '\\$&')}*`;
    const found: string[] = [];
    for (const node of cluster.nodes('master')) {
      // The client connects to a node only when it first has a call for it.
      if (node.status === 'wait') await node.connect();
      for await (const keys of node.scanStream({ match, count: 1000 })) {
        for (const key of keys) if (!seen.has(key) && seen.add(key)) found.push(key);
      }
    }
    return found;
  }

  /** By its contents, since an ACL without @dangerous forbids RESTORE. A key whose new name is taken stays put. */
  async #move(cluster: Cluster, key: string): Promise<void> {
    const [lifeMs, contents] = await Promise.all([cluster.pttl(key), contentsOf(cluster, key)]);
    const input = JSON.stringify({ name: key.slice(this.#plain.length), lifeMs, ...contents });
    if (contents && (await this.#redis.run('createKey', `${this.#tagged}meta`, '{}', input))) await cluster.del(key);
  }
}

/** The command that writes the key again, and the arguments of each call to it. */
async function contentsOf(cluster: Cluster, key: string): Promise<{ command: string; calls: string[][] } | undefined> {
  switch (await cluster.type(key)) {
    case 'hash':
      return { command: 'HSET', calls: Object.entries(await cluster.hgetall(key)) };
    case 'set':
      return { command: 'SADD', calls: inParts(await cluster.smembers(key), 1) };
    case 'zset': {
      const pairs = inParts(await cluster.zrange(key, '0', '-1', 'WITHSCORES'), 2);
      return { command: 'ZADD', calls: pairs.map((pair) => pair.reverse()) };
    }
    default: {
      const value = await cluster.get(key);
      return value === null ? undefined : { command: 'SET', calls: [[value]] };
    }
  }
}
