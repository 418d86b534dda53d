import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BELAY = `${ROOT}dist/cli/main.js`;

const running = new Set<ChildProcess>();
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

/** A real process that a test can read, signal and wait for. */
export class Process {
  readonly child: ChildProcess;
  readonly exited: Promise<number | null>;
  stdout = '';
  stderr = '';

  constructor(command: string, args: string[], options: { env?: NodeJS.ProcessEnv; cwd?: string } = {}) {
    this.child = spawn(command, args, { cwd: options.cwd, env: { ...process.env, ...options.env } });
    running.add(this.child);
    this.child.stdout?.setEncoding('utf8').on('data', (text) => {
      this.stdout += text;
    });
    this.child.stderr?.setEncoding('utf8').on('data', (text) => {
      this.stderr += text;
    });
    this.exited = once(this.child, 'close').then(([code]) => {
      running.delete(this.child);
      return code;
    });
  }

  get alive() {
    return running.has(this.child);
  }

  signal(name: NodeJS.Signals) {
    this.child.kill(name);
  }

  async kill() {
    this.signal('SIGKILL');
    await this.exited;
  }
}

/** `env.BELAY_TEST_MAIN` runs another build in place of this one. */
export const belay = (args: string[], env: NodeJS.ProcessEnv = {}, cwd?: string) =>
  new Process(process.execPath, [env.BELAY_TEST_MAIN ?? BELAY, ...args], { env, cwd });

/** Ports below those that the system gives out for port 0 and for outgoing connections. */
const PORTS = { first: 20_000, blocks: 100, blockSize: 100 };

/** A server on that loopback port, or nothing if the port is taken. */
async function tryListening(port: number) {
  const server = createServer().listen(port, '127.0.0.1');
  try {
    await once(server, 'listening');
    return server;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
  }
}

/** A process owns a block of ports for as long as it listens on the first of them. */
async function* ownPorts(): AsyncGenerator<number, never> {
  for (;;) {
    const first = PORTS.first + PORTS.blockSize * randomInt(PORTS.blocks);
    if (!(await tryListening(first))?.unref()) continue;
    for (let port = first + 1; port < first + PORTS.blockSize; port++) {
      const probe = await tryListening(port);
      if (!probe) continue;
      await once(probe.close(), 'close');
      yield port;
    }
  }
}
const ports = ownPorts();

/** A port that no other test file will take, not even while its server is starting or has been killed. */
export const freePort = async () => (await ports.next()).value;

/** Polls until `probe` gives something truthy. A probe that throws is asked again. */
export async function until<T>(what: string, probe: () => T | Promise<T>, timeoutMs = 60_000) {
  let cause: unknown;
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; ) {
    const askedAt = performance.now();
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    // A costly probe, such as a scrape of metrics, must not keep a core busy.
    await sleep(Math.min(100, Math.max(20, 5 * (performance.now() - askedAt))));
  }
  throw new Error(`gave up waiting for ${what}`, { cause });
}

/** Whether tests that need `program` can run. `.ci/run` sets BELAY_TEST_STRICT, which makes its absence a failure. */
export function installed(program: string) {
  if (spawnSync('sh', ['-c', 'command -v "$0"', program]).status === 0) return true;
  if (process.env.BELAY_TEST_STRICT) throw new Error(`${program} is not installed`);
  console.warn(`${program} is not installed: skipping the tests that need it`);
  return false;
}
