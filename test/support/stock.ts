import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { CALLSIGN, type Encoder } from './engine.js';
import { freePort, installed, Process, until } from './processes.js';

const CPP_SERVER = 'sherpa-onnx-online-websocket-server';
const OFFLINE_SERVER = 'sherpa-onnx-offline-websocket-server';
export const TUNED_CPP_FLAGS = [
  '--enable-endpoint=false',
  '--end-tail-padding=0',
  '--loop-interval-ms=1',
  '--num-work-threads=1',
  '--max-batch-size=16',
];

export const hasCppServer = () => installed(CPP_SERVER);
export const hasOfflineServer = () => installed(OFFLINE_SERVER);

/** The Python server is an example script in sherpa-onnx's repository, so no package can install it. */
export function hasPythonServer() {
  if (process.env.SHERPA_PYTHON_SERVER_DIR) return true;
  console.warn("NOT RUN: the tests on sherpa-onnx's Python server. docs/contributing.md says how to run them");
  return false;
}

/** The Python server will not start unless every file of its demo page exists. */
function emptyDemoPage(script: string, folder: string) {
  for (const [, file = ''] of readFileSync(join(dirname(script), 'http_server.py'), 'utf8').matchAll(
    /^ +\("(\/.+?)",/gm,
  )) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), '');
  }
}

/** One of sherpa-onnx's own servers. They listen on every interface. */
export class StockServer {
  process!: Process;

  private constructor(
    readonly port: number,
    readonly folder: string,
    readonly command: string[],
  ) {}

  /** A streaming server, with callsign. */
  static async start(flavour: 'cpp' | 'python', flags: string[] = [], encoder: Encoder = 'encoder.onnx') {
    const folder = mkdtempSync(join(tmpdir(), 'belay-stock-'));
    const port = await freePort();
    const script = resolve(process.env.SHERPA_PYTHON_SERVER_DIR ?? '', 'streaming_server.py');
    const python = [process.env.SHERPA_PYTHON ?? 'python3', '-B', script, `--doc-root=${folder}`, '--num-threads=1'];
    const server = new StockServer(port, folder, [
      ...(flavour === 'cpp' ? [CPP_SERVER] : python),
      `--port=${port}`,
      `--encoder=${CALLSIGN}/${encoder}`,
      `--decoder=${CALLSIGN}/decoder.onnx`,
      `--joiner=${CALLSIGN}/joiner.onnx`,
      `--tokens=${CALLSIGN}/tokens.txt`,
      ...flags,
    ]);
    try {
      if (flavour === 'python') emptyDemoPage(script, folder);
      await server.restart();
    } catch (error) {
      await server.stop();
      throw error;
    }
    return server;
  }

  /** The offline C++ server, with the converted model in this folder. */
  static async startOffline(folder: string, maxBatchSize = 1) {
    const model = resolve(folder);
    const ending = ['onnx', 'int8.onnx'].find((ending) => existsSync(`${model}/joiner.${ending}`));
    const graphs = ending
      ? ['encoder', 'decoder', 'joiner'].map((part) => `--${part}=${model}/${part}.${ending}`)
      : ['encoder', 'decoder'].map((part) => `--whisper-${part}=${model}/${part}.onnx`);
    const port = await freePort();
    const server = new StockServer(port, mkdtempSync(join(tmpdir(), 'belay-stock-')), [
      OFFLINE_SERVER,
      `--port=${port}`,
      ...graphs,
      `--tokens=${model}/tokens.txt`,
      '--num-work-threads=1',
      // Its default of two makes it twice as slow on one core, where each thread spins while it waits for the other.
      '--num-threads=1',
      `--max-batch-size=${maxBatchSize}`,
    ]);
    await server.restart().catch(async (error) => {
      await server.stop();
      throw error;
    });
    return server;
  }

  get url() {
    return `ws://127.0.0.1:${this.port}`;
  }

  async restart() {
    await this.process?.kill();
    const [program = '', ...args] = this.command;
    this.process = new Process(program, args, { cwd: this.folder });
    await until('the stock server to listen', async () => {
      if (!this.process.alive) return true;
      const socket = connect(this.port, '127.0.0.1');
      await once(socket, 'connect');
      return socket.destroy();
    });
    if (!this.process.alive) throw new Error(`the stock server did not start: ${this.process.stderr}`);
  }

  kill() {
    return this.process.kill();
  }

  freeze() {
    this.process.signal('SIGSTOP');
  }

  async stop() {
    await this.process?.kill();
    rmSync(this.folder, { recursive: true });
  }
}
