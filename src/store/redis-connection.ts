import { readFileSync } from 'node:fs';
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { within } from './deadline.js';
import { type Address, type Endpoint, parseRedisUrl } from './redis-url.js';

/** The files of lua/. Each may use what the earlier ones define. */
const LUA_FILES = ['prelude', 'slots', 'usage', 'records', 'notices', 'sessions', 'report', 'callbacks'];
const GIVE_UP_MS = 3000;
const RETRY_MS = 250;
/** How often a cluster of one shard is asked whether it has gained another. */
export const SHARDS_CHECK_MS = 500;

type Scripted = { belay(key: string, settings: string, input: string, call: string): Promise<unknown> };

/** What a server's client and a cluster's have alike. */
function clientOptions(): Pick<RedisOptions, 'scripts' | 'lazyConnect' | 'enableOfflineQueue'> {
  const files = LUA_FILES.map((name) => readFileSync(new URL(`./lua/${name}.lua`, import.meta.url), 'utf8'));
  const belay = { lua: [...files, 'return calls[ARGV[3]]()'].join('\n'), numberOfKeys: 1 };
  return { scripts: { belay }, lazyConnect: true, enableOfflineQueue: false };
}

const NODE_OPTIONS = {
  connectionName: 'belay',
  protocol: 2,
  // The check needs INFO, which an ACL may forbid. A server that is still loading fails the first poll instead.
  enableReadyCheck: false,
  // By default a command waits for Redis to come back and is then sent again, long after its caller has gone on.
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  connectTimeout: GIVE_UP_MS,
  commandTimeout: GIVE_UP_MS,
  socketTimeout: GIVE_UP_MS,
  disconnectTimeout: RETRY_MS,
} as const;

const serverClient = (address: Address): Redis =>
  new Redis({
    ...address,
    ...NODE_OPTIONS,
    ...clientOptions(),
    sentinelCommandTimeout: 1000,
    retryStrategy: () => RETRY_MS,
    sentinelRetryStrategy: () => RETRY_MS,
    failoverDetector: true,
    // A master that has been demoted keeps its connections.
    reconnectOnError: ({ message }) => message.includes('READONLY'),
  });

const clusterClient = (nodes: readonly Endpoint[], { username, password, tls }: Address): Cluster =>
  new Cluster([...nodes], {
    redisOptions: { ...NODE_OPTIONS, username, password, tls },
    ...clientOptions(),
    clusterRetryStrategy: () => RETRY_MS,
    // A call follows a slot that has moved, and otherwise fails at once.
    retryDelayOnFailover: 0,
    retryDelayOnClusterDown: 0,
    // Certificates are made out to names, so those are not swapped for addresses.
    dnsLookup: (name, found) => found(null, name),
  });

/** 0 for a server that is in no cluster. */
export async function shardsOf(redis: Redis | Cluster): Promise<number> {
  const info = await redis.cluster('INFO').catch(() => '');
  return Number(/^cluster_size:(\d+)/m.exec(info)?.[1] ?? 0);
}

/** A connection that keeps trying in the background, and meanwhile fails each call at once, with the cause. */
export class RedisConnection {
  /** Rises whenever the next call may reach a different server. */
  serial = 0;
  readonly #address: Address;
  #redis: Redis | Cluster;
  #fault = new Error('not connected');
  #closed = false;
  #oneShard = false;
  #nextCheck: NodeJS.Timeout | undefined;
  /** Pending until a plain URL's server has said whether it is a node of a cluster. */
  #identifying: Promise<unknown> | null = null;

  constructor(url: string) {
    this.#address = parseRedisUrl(url);
    const { nodes } = this.#address;
    this.#redis = this.#watch(nodes ? clusterClient(nodes, this.#address) : serverClient(this.#address));
  }

  /** Waits a little for the first attempt. It does not reject: the next call tells what went wrong. */
  async open(): Promise<void> {
    await within(GIVE_UP_MS, Promise.allSettled([this.#redis.connect().then(() => this.#identifying)]));
  }

  close(): void {
    this.#closed = true;
    this.#redis.disconnect();
  }

  get clustered(): boolean {
    return this.#redis.isCluster;
  }

  get client(): Redis | Cluster {
    if (this.#redis.status === 'ready' && !this.#identifying) return this.#redis;
    const { message, code } = this.#fault as NodeJS.ErrnoException;
    throw new Error(message || code);
  }

  /** `key` is the one key that the script declares. `settings` and `input` are JSON. */
  async run<Reply>(call: string, key: string, settings: string, input: string): Promise<Reply> {
    const { client } = this;
    try {
      return (await (client as unknown as Scripted).belay(key, settings, input, call)) as Reply;
    } catch (error) {
      if (client instanceof Cluster) {
        // Its master may have died, and a replica that lacks the last writes may be about to take over.
        this.serial++;
        client.refreshSlotsCache();
      }
      throw error;
    }
  }

  #watch(redis: Redis | Cluster): Redis | Cluster {
    redis.on('error', (error: Error & { lastNodeError?: Error }) => {
      this.#fault = error.lastNodeError ?? error;
    });
    // A call that is redirected does not fail, and its new master may lack the last writes too.
    redis.on('refresh', () => this.serial++);
    redis.on('ready', () => {
      this.serial++;
      this.#fault = new Error('the connection was lost');
      if (redis instanceof Redis && !this.#address.sentinels) this.#identifying = this.#identify(redis);
    });
    return redis;
  }

  /** A cluster of one shard serves any key from one node, so it goes on as a plain server until it gains another. */
  async #identify(redis: Redis): Promise<void> {
    const shards = await shardsOf(redis);
    this.#identifying = null;
    clearTimeout(this.#nextCheck);
    if (this.#closed || this.clustered) return;
    this.#oneShard ||= shards === 1;
    if (shards <= 1) {
      if (this.#oneShard) this.#nextCheck = setTimeout(() => this.#identify(redis), SHARDS_CHECK_MS).unref();
      return;
    }
    redis.disconnect();
    const { host, port } = this.#address as Endpoint;
    this.#redis = this.#watch(clusterClient([{ host, port }], this.#address));
    await Promise.allSettled([this.#redis.connect()]);
  }
}
