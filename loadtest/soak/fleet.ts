// Two gateways, Redis, and a streaming and an offline pool on loopback, as processes that can be killed, frozen and started again.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { decodeJwt } from 'jose';
import { BELAY, belay, freePort, Process, until } from '../../test/support/processes.js';

/** Each is named for its runtime. The first is the default. */
const POOLS = { streaming: { engines: 3, slotsEach: 16 }, offline: { engines: 2, slotsEach: 8 } };
export type PoolName = keyof typeof POOLS;
export const SLOTS = POOLS.streaming.engines * POOLS.streaming.slotsEach;
/** Redis has the eviction policy that hosted ones come with. */
const REDIS_MIB = 16;
const FILLER = 'x'.repeat(64 * 1024);

export class Member {
  readonly name: string;
  readonly url: string;
  /** Those of earlier lives included. */
  readonly lives: Process[] = [];
  readonly #spawn: () => Process;
  readonly #isReady: (process: Process) => Promise<boolean> | boolean;

  constructor(name: string, url: string, spawn: () => Process, isReady: (of: Process) => Promise<boolean> | boolean) {
    this.name = name;
    this.url = url;
    this.#spawn = spawn;
    this.#isReady = isReady;
  }

  get process(): Process {
    return this.lives.at(-1) as Process;
  }

  async start(): Promise<void> {
    this.spawn();
    await this.ready();
  }

  spawn(): void {
    this.lives.push(this.#spawn());
  }

  async isReady(): Promise<boolean> {
    return Promise.resolve(this.#isReady(this.process)).catch(() => false);
  }

  async ready(): Promise<void> {
    const started = this.process;
    await until(this.name, () => !started.alive || this.#isReady(started));
    if (!started.alive) throw new Error(`${this.name} did not start: ${started.stderr || started.stdout}`);
  }

  get residentMiB(): number {
    const status = readFileSync(`/proc/${this.process.child.pid}/status`, 'utf8');
    return Math.round(Number(/VmRSS:\s*(\d+)/.exec(status)?.[1]) / 1024);
  }

  get descriptors(): number {
    return readdirSync(`/proc/${this.process.child.pid}/fd`).length;
  }
}

export interface Fleet {
  readonly members: readonly Member[];
  readonly gateways: readonly Member[];
  readonly redis: Member;
  /** Redis keeps its connections, and runs what it was sent only afterwards. */
  pauseRedis(lengthMs: number): Promise<unknown>;
  /** Another user of Redis writes twice what it can hold. Gives the number of keys that were evicted. */
  overfillRedis(): Promise<number>;
  token(tenant: string): string;
  revoke(token: string): Promise<void>;
  /** This and the next two reject while Redis or the first gateway is out of reach. */
  hasSession(tenant: string): Promise<boolean>;
  usageSeconds(tenant: string): Promise<number>;
  leases(): Promise<{ sessions: number; slots: number }>;
}

export async function startFleet(): Promise<Fleet> {
  const folder = mkdtempSync(join(tmpdir(), 'belay-soak-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  const env = {
    BELAY_SECRET: randomBytes(32).toString('hex'),
    BELAY_REDIS_URL: `redis://127.0.0.1:${await freePort()}`,
  };
  const answers = (url: string) => async () => (await fetch(url)).ok;

  const redisFlags = ['--bind', '127.0.0.1', '--port', new URL(env.BELAY_REDIS_URL).port, '--dir', folder];
  const memoryFlags = ['--maxmemory', `${REDIS_MIB}mb`, '--maxmemory-policy', 'volatile-lru'];
  const redis = new Member(
    'redis',
    env.BELAY_REDIS_URL,
    () => new Process('redis-server', [...redisFlags, '--appendonly', 'yes', '--save', '', ...memoryFlags]),
    ({ stdout }) => stdout.includes('Ready to accept'),
  );
  await redis.start();

  const engines: Member[] = [];
  const pools: Record<string, { backends: string[] }> = {};
  for (const [pool, { engines: count, slotsEach }] of Object.entries(POOLS)) {
    for (let n = 1; n <= count; n++) {
      const port = await freePort();
      const flags = { model: 'callsign', runtime: pool, host: '127.0.0.1', port, 'max-active-connections': slotsEach };
      const args = ['engine', ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)];
      const ready = answers(`http://127.0.0.1:${port}/readyz`);
      engines.push(new Member(`${pool}-${n}`, `ws://127.0.0.1:${port}`, () => belay(args), ready));
      await engines.at(-1)?.start();
    }
    pools[pool] = { backends: engines.slice(-count).map(({ url }) => url) };
  }

  const gateways: Member[] = [];
  let admin = '';
  for (const name of ['gateway-1', 'gateway-2']) {
    const [port, adminPort] = [await freePort(), await freePort()];
    const file = join(folder, `${name}.json`);
    const config = {
      listen: { host: '127.0.0.1', port },
      admin: { host: '127.0.0.1', port: adminPort },
      pools,
      // Out of the way, so that a refusal can only mean that the pool is full.
      limits: { default: { streams: 1000, streamsPerMinute: 100_000 } },
    };
    writeFileSync(file, JSON.stringify(config));
    admin ||= `http://127.0.0.1:${adminPort}`;
    const ready = answers(`http://127.0.0.1:${adminPort}/readyz`);
    gateways.push(new Member(name, `ws://127.0.0.1:${port}`, () => belay(['gateway', '--config', file], env), ready));
    await gateways.at(-1)?.start();
  }

  const token = (tenant: string, ...flags: string[]): string =>
    execFileSync(process.execPath, [BELAY, 'token', '--tenant', tenant, ...flags], {
      env,
      encoding: 'utf8',
      stdio: 'pipe',
    }).trim();
  const authorization = `Bearer ${token('operator', '--scope', 'stt:admin')}`;
  const call = async (method: string, path: string): Promise<Response> => {
    const response = await fetch(`${admin}/admin/${path}`, { method, headers: { authorization } });
    if (!response.ok) throw new Error(`${method} /admin/${path} gave ${response.status}`);
    return response;
  };
  const get = async <T>(path: string): Promise<T> => (await call('GET', path)).json() as T;
  const sessions = async (): Promise<{ tenant: string }[]> => (await get<{ sessions: [] }>('sessions')).sessions;
  const since = new Date().toISOString().slice(0, 10);

  return {
    members: [...gateways, redis, ...engines],
    gateways,
    redis,
    pauseRedis: (lengthMs) => withRedis(redis, (client) => client.call('CLIENT', 'PAUSE', lengthMs)),
    overfillRedis: () => withRedis(redis, overfill),
    token,
    revoke: async (revoked) => void (await call('PUT', `revocations/${decodeJwt(revoked).jti}`)),
    hasSession: async (tenant) => (await sessions()).some((session) => session.tenant === tenant),
    async usageSeconds(tenant) {
      const { tenants } = await get<{ tenants: { tenant: string; audio_seconds: number }[] }>(`usage?from=${since}`);
      return tenants.find((row) => row.tenant === tenant)?.audio_seconds ?? 0;
    },
    async leases() {
      const { backends } = await get<{ backends: { slots: { used: number } }[] }>('backends');
      return { sessions: (await sessions()).length, slots: backends.reduce((sum, { slots }) => sum + slots.used, 0) };
    },
  };
}

async function withRedis<T>({ url }: Member, use: (client: Redis) => Promise<T>): Promise<T> {
  const client = new Redis(url);
  try {
    return await use(client);
  } finally {
    client.disconnect();
  }
}

async function overfill(client: Redis): Promise<number> {
  const evicted = async (): Promise<number> => Number(/evicted_keys:(\d+)/.exec(await client.info('stats'))?.[1]);
  const before = await evicted();
  const keys = Array.from({ length: (2 * REDIS_MIB * 2 ** 20) / FILLER.length }, (_, n) => `filler:${n}`);
  // They stay for a few seconds, so that the gateways have to work with a Redis that is full.
  for (const key of keys) await client.set(key, FILLER, 'EX', 8);
  return (await evicted()) - before;
}
