import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { z } from 'zod';
import type { configSchema } from '../../src/config/schema.js';
import { readSecrets } from '../../src/tenancy/secrets.js';
import { mintToken } from '../../src/tenancy/tokens.js';
import { type ConnectOptions, Live, type Query, Refusal } from './live.js';
import { startNginx } from './nginx.js';
import { belay, freePort, type Process, until } from './processes.js';

export type ConfigInput = z.input<typeof configSchema>;

export const SECRET = 'a-secret-for-tests-only-0123456789abcdef';

export const token = (tenant = 'acme', options: Partial<Parameters<typeof mintToken>[1]> = {}) =>
  mintToken(readSecrets({ BELAY_SECRET: SECRET }), { tenant, ttlSeconds: 3600, ...options });

/** A real `belay gateway`. It keeps its ports across `restart()`. */
export class Gateway {
  process!: Process;
  port: number;
  adminPort: number;
  /** With BELAY_TEST_NGINX set, `url` and `adminUrl` lead through a real nginx. */
  #nginx: Awaited<ReturnType<typeof startNginx>> | undefined;

  constructor(
    readonly config: ConfigInput,
    readonly env: NodeJS.ProcessEnv,
  ) {
    this.port = config.listen?.port ?? 0;
    this.adminPort = config.admin?.port ?? 0;
  }

  get url() {
    return `http://127.0.0.1:${this.#nginx?.ports[0] ?? this.port}`;
  }

  get adminUrl() {
    return `http://127.0.0.1:${this.#nginx?.ports[1] ?? this.adminPort}`;
  }

  /** Every whole line that it has logged. */
  get logs(): Record<string, unknown>[] {
    const lines = this.process.stdout.split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line));
  }

  /** Kills it if it runs, starts it, and waits until it listens. */
  async restart() {
    await this.process?.kill();
    this.port ||= await freePort();
    this.adminPort ||= await freePort();
    const config = {
      // An earlier release does not know the key.
      ...(!this.env.BELAY_TEST_MAIN && { redis: { forgetful: true } }),
      ...this.config,
      listen: { ...this.config.listen, host: '127.0.0.1', port: this.port },
      admin: { host: '127.0.0.1', port: this.adminPort },
      // A busy machine must not pass for a stalled backend or an idle client.
      session: { stallMs: 30_000, finalizeTimeoutMs: 30_000, idleTimeoutMs: 60_000, ...this.config.session },
    };
    const folder = mkdtempSync(join(tmpdir(), 'belay-gateway-'));
    try {
      writeFileSync(join(folder, 'config.json'), JSON.stringify(config));
      const env = { BELAY_SECRET: SECRET, BELAY_REDIS_URL: '', BELAY_LOG_LEVEL: 'info', ...this.env };
      this.process = belay(['gateway', '--config', join(folder, 'config.json')], env);
      const listening = () => this.logs.find(({ msg }) => msg === 'listening');
      await until('the gateway to start', () => listening() || !this.process.alive);
      if (!this.process.alive) throw new Error(`the gateway did not start: ${this.process.stderr}`);
      if (process.env.BELAY_TEST_NGINX && !this.#nginx?.process.alive) {
        this.#nginx = await startNginx([this.port, this.adminPort]);
      }
    } finally {
      rmSync(folder, { recursive: true });
    }
  }

  /** Opens a live stream, as the tenant `acme` unless a token is given. Rejects with a `Refusal`. */
  async connect(query: Query = {}, options: ConnectOptions = {}) {
    return Live.connect(this.url, { token: await token(), query, ...options });
  }

  /** The refusal that such a `connect` gets. Throws if it is let in. */
  async refusal(query: Query = {}, options: ConnectOptions = {}) {
    const outcome = await this.connect(query, options).catch((error: unknown) => error);
    if (outcome instanceof Refusal) return outcome;
    throw outcome instanceof Live ? new Error('the stream was admitted') : outcome;
  }

  /** The log line of a finished session. */
  sessionLog(live: Live) {
    const id = live.headers['dg-request-id'];
    return until("the session's log line", () =>
      this.logs.find(({ msg, session }) => msg === 'session ended' && session === id),
    );
  }

  async metrics() {
    return (await fetch(`${this.adminUrl}/metrics`)).text();
  }

  /** The sum of a metric's series that have these labels. */
  async metric(name: string, labels: Record<string, string> = {}) {
    return (await this.metrics())
      .split('\n')
      .filter((line) => line.startsWith(`${name} `) || line.startsWith(`${name}{`))
      .filter((line) => Object.entries(labels).every(([label, value]) => line.includes(`${label}="${value}"`)))
      .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }

  async kill() {
    await Promise.all([this.process.kill(), this.#nginx?.process.kill()]);
  }

  /** Sends SIGTERM, and gives the exit code. */
  drain() {
    this.process.signal('SIGTERM');
    return this.process.exited;
  }
}

/** Starts a gateway on free loopback ports, with wide timeouts unless `config.session` narrows them. */
export async function startGateway(config: ConfigInput, env: NodeJS.ProcessEnv = {}) {
  const gateway = new Gateway(config, env);
  await gateway.restart();
  return gateway;
}
