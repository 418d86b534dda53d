// Two gateways, Redis and three engines on loopback, as processes that can be killed, frozen and started again.
import { execFile, execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { BELAY, belay, freePort, Process, until } from '../../test/support/processes.js';

const SLOTS_PER_ENGINE = 16;
const ENGINES = ['engine-1', 'engine-2', 'engine-3'];
export const SLOTS = ENGINES.length * SLOTS_PER_ENGINE;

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
    const started = this.#spawn();
    this.lives.push(started);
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
  token(tenant: string): string;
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
  const redis = new Member(
    'redis',
    env.BELAY_REDIS_URL,
    () => new Process('redis-server', [...redisFlags, '--appendonly', 'yes', '--save', '']),
    ({ stdout }) => stdout.includes('Ready to accept'),
  );
  await redis.start();

  const engines: Member[] = [];
  for (const name of ENGINES) {
    const port = await freePort();
    const args = ['engine', '--model=callsign', `--port=${port}`, `--max-active-connections=${SLOTS_PER_ENGINE}`];
    const ready = answers(`http://127.0.0.1:${port}/readyz`);
    engines.push(new Member(name, `ws://127.0.0.1:${port}`, () => belay(args), ready));
    await engines.at(-1)?.start();
  }

  const gateways: Member[] = [];
  let admin = '';
  for (const name of ['gateway-1', 'gateway-2']) {
    const [port, adminPort] = [await freePort(), await freePort()];
    const file = join(folder, `${name}.json`);
    const config = {
      listen: { host: '127.0.0.1', port },
      admin: { host: '127.0.0.1', port: adminPort },
      pools: { callsign: { backends: engines.map(({ url }) => url) } },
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
  const get = async <T>(path: string): Promise<T> => {
    const response = await fetch(`${admin}/admin/${path}`, { headers: { authorization } });
    if (!response.ok) throw new Error(`GET /admin/${path} gave ${response.status}`);
    return (await response.json()) as T;
  };
  const since = new Date().toISOString().slice(0, 10);

  return {
    members: [...gateways, redis, ...engines],
    gateways,
    redis,
    pauseRedis: (lengthMs) =>
      promisify(execFile)('redis-cli', ['-e', '-u', redis.url, 'CLIENT', 'PAUSE', `${lengthMs}`]),
    token,
    async usageSeconds(tenant) {
      const { tenants } = await get<{ tenants: { tenant: string; audio_seconds: number }[] }>(`usage?from=${since}`);
      return tenants.find((row) => row.tenant === tenant)?.audio_seconds ?? 0;
    },
    async leases() {
      const { sessions } = await get<{ sessions: unknown[] }>('sessions');
      const { backends } = await get<{ backends: { slots: { used: number } }[] }>('backends');
      return { sessions: sessions.length, slots: backends.reduce((sum, { slots }) => sum + slots.used, 0) };
    },
  };
}
