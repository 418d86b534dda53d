import { readdirSync, readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import { within } from './deadline.js';
import { parseRedisUrl } from './redis-url.js';

const SCRIPTS = new URL('./lua/', import.meta.url);
const GIVE_UP_MS = 3000;
const RETRY_MS = 250;

type Script =
  | 'admit'
  | 'withdraw'
  | 'take-slot'
  | 'renew-slots'
  | 'free-slot'
  | 'occupancy'
  | 'report'
  | 'sessions'
  | 'publish'
  | 'poll';
type ScriptCommands = Record<`${Script}.lua`, (settings: string, input: string) => Promise<unknown>>;

function loadScripts(): Record<string, { lua: string; numberOfKeys: number }> {
  const read = (file: string): string => readFileSync(new URL(file, SCRIPTS), 'utf8');
  const files = readdirSync(SCRIPTS).filter((file) => file !== 'prelude.lua');
  return Object.fromEntries(files.map((file) => [file, { lua: read('prelude.lua') + read(file), numberOfKeys: 0 }]));
}

/** A connection that keeps trying in the background, and meanwhile fails each call at once, with the cause. */
export class RedisConnection {
  readonly #redis: Redis;
  #fault = new Error('not connected');
  #serial = 0;

  constructor(url: string) {
    this.#redis = new Redis({
      ...parseRedisUrl(url),
      scripts: loadScripts(),
      connectionName: 'belay',
      protocol: 2,
      lazyConnect: true,
      // By default a command waits for Redis to come back and is then sent again, long after its caller has gone on.
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      maxRetriesPerRequest: 0,
      connectTimeout: GIVE_UP_MS,
      commandTimeout: GIVE_UP_MS,
      socketTimeout: GIVE_UP_MS,
      disconnectTimeout: RETRY_MS,
      sentinelCommandTimeout: 1000,
      retryStrategy: () => RETRY_MS,
      sentinelRetryStrategy: () => RETRY_MS,
      failoverDetector: true,
      // A master that has been demoted keeps its connections.
      reconnectOnError: ({ message }) => message.includes('READONLY'),
    });
    this.#redis.on('error', (error) => {
      this.#fault = error;
    });
    this.#redis.on('ready', () => {
      this.#serial += 1;
      this.#fault = new Error('the connection was lost');
    });
  }

  /** Waits a little for the first attempt. It does not reject: the next call tells what went wrong. */
  async open(): Promise<void> {
    await within(GIVE_UP_MS, Promise.allSettled([this.#redis.connect()]));
  }

  close(): void {
    this.#redis.disconnect();
  }

  /** Rises with each new connection. */
  get serial(): number {
    return this.#serial;
  }

  get client(): Redis {
    if (this.#redis.status === 'ready') return this.#redis;
    const { message, code } = this.#fault as NodeJS.ErrnoException;
    throw new Error(message || code);
  }

  /** Nulls are left out, since Lua's JSON decoder makes them true. */
  run<Reply>(script: Script, settings: string, input: object): Promise<Reply> {
    const json = JSON.stringify(input, (_, value) => value ?? undefined);
    return (this.client as unknown as ScriptCommands)[`${script}.lua`](settings, json) as Promise<Reply>;
  }
}
