// Each run gets fresh processes. They are pinned once they serve, and keep their production timeouts.
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { fileURLToPath } from 'node:url';
import { configSchema } from '../src/config/schema.js';
import { CALLSIGN, type Encoder, type Engine, startEngine } from '../test/support/engine.js';
import { type ConfigInput, type Gateway, startGateway } from '../test/support/gateway.js';
import { freePort, Process, until } from '../test/support/processes.js';
import { SILERO } from '../test/support/voice.js';
import { dialBelay } from './load/belay-line.js';
import type { Dial } from './load/line.js';
import { dialSherpa } from './load/sherpa-line.js';
import { CORES, pin, pinHelper } from './machine.js';

export const CPP_SERVER = 'sherpa-onnx-online-websocket-server';
const TUNED_FLAGS = [
  '--enable-endpoint=false',
  '--end-tail-padding=0',
  '--loop-interval-ms=1',
  '--num-work-threads=1',
  '--max-batch-size=16',
];

type SessionInput = ConfigInput['session'];

export interface Running {
  readonly dial: Dial;
  /** The process that has a core to itself. */
  readonly subject: Process;
  readonly others: readonly Process[];
}

export interface Contender<R extends Running = Running> {
  readonly name: string;
  start(): Promise<R>;
}

export async function using<R extends Running, T>(
  contender: Contender<R>,
  use: (running: R) => Promise<T>,
): Promise<T> {
  const running = await contender.start();
  try {
    pin(running.subject.child.pid, CORES.subject);
    for (const other of running.others) pinHelper(other.child.pid);
    return await use(running);
  } finally {
    await Promise.all([running.subject, ...running.others].map((each) => each.kill()));
  }
}

async function gatewayBefore(backend: string, session: SessionInput): Promise<Gateway> {
  const gateway = await startGateway({
    pools: { bench: { backends: [backend] } },
    // All of a run's calls connect before the first speaks.
    session: { ...configSchema.shape.session.parse({}), idleTimeoutMs: 60_000, ...session },
    limits: { default: { streams: 10_000, streamsPerMinute: 100_000, maxBufferedMiB: 512 } },
  });
  await until('the backend to join its pool', async () => (await gateway.connect()).finish().then(() => true));
  return gateway;
}

async function listening(server: Process, port: number): Promise<void> {
  await until('a rival to listen', async () => {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    return socket.destroy();
  }).catch(() => Promise.reject(new Error(`${server.child.spawnfile} did not start: ${server.stderr}`)));
}

export const belay = (
  encoder: Encoder,
  session?: SessionInput,
): Contender<Running & { gateway: Gateway; engine: Engine }> => ({
  name: 'Belay',
  async start() {
    const engine = await startEngine({ encoder, limit: 1000 });
    const gateway = await gatewayBefore(engine.url, session);
    return { dial: dialBelay(gateway), subject: engine.process, others: [gateway.process], gateway, engine };
  },
});

export const cppServer = (manner: 'tuned' | 'defaults'): Contender => ({
  name: `C++ server (${manner})`,
  async start() {
    const port = await freePort();
    const server = new Process(CPP_SERVER, [
      `--port=${port}`,
      '--log-file=/dev/null',
      `--encoder=${CALLSIGN}/encoder-heavy.onnx`,
      `--decoder=${CALLSIGN}/decoder.onnx`,
      `--joiner=${CALLSIGN}/joiner.onnx`,
      `--tokens=${CALLSIGN}/tokens.txt`,
      ...(manner === 'tuned' ? TUNED_FLAGS : []),
    ]);
    await listening(server, port);
    return { dial: dialSherpa(`ws://127.0.0.1:${port}`, manner), subject: server, others: [] };
  },
});

/** Runs a script of this folder that stands in for an engine, and prints its port. */
export async function startRecognizer(
  name: string,
  ...args: string[]
): Promise<{ recognizer: Process; address: string }> {
  const script = fileURLToPath(new URL(name, import.meta.url));
  const recognizer = new Process(process.execPath, [...process.execArgv, script, ...args]);
  const port = await until(name, () => recognizer.stdout.match(/^(\d+)\n/)?.[1]);
  return { recognizer, address: `127.0.0.1:${port}` };
}

const gatewayWith = (name: string, session: SessionInput): Contender => ({
  name,
  async start() {
    const { recognizer, address } = await startRecognizer('free-recognizer.ts');
    const gateway = await gatewayBefore(`ws://${address}`, session);
    return { dial: dialBelay(gateway), subject: gateway.process, others: [recognizer] };
  },
});

export const gatewayAlone = gatewayWith('Belay', {});
export const gatewayWithSilero = gatewayWith('Belay with Silero', { voiceModel: SILERO });

const nginxConfig = (port: number, upstream: string): string => `
  ${process.getuid?.() === 0 ? 'user root;' : ''}
  daemon off;
  master_process off;
  pid nginx.pid;
  events { worker_connections 8192; }
  http {
    access_log off;
    ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`).join(' ')}
    server {
      listen 127.0.0.1:${port};
      location / {
        proxy_pass http://${upstream};
        proxy_http_version 1.1;
        proxy_set_header Upgrade $http_upgrade;
        proxy_set_header Connection upgrade;
      }
    }
  }`;

export const nginx: Contender = {
  name: 'nginx',
  async start() {
    const { recognizer, address } = await startRecognizer('free-recognizer.ts');
    const port = await freePort();
    const folder = mkdtempSync(`${tmpdir()}/belay-bench-`);
    writeFileSync(`${folder}/nginx.conf`, nginxConfig(port, address));
    const proxy = new Process('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr']);
    await listening(proxy, port).finally(() => rmSync(folder, { recursive: true }));
    return { dial: dialSherpa(`ws://127.0.0.1:${port}`, 'pcm16'), subject: proxy, others: [recognizer] };
  },
};
