import { createRequire } from 'node:module';
import { belay, freePort, type Process, ROOT, until } from './processes.js';
import { SAMPLE_RATE } from './speech.js';

export const CALLSIGN = `${ROOT}models/callsign`;

export type Encoder = 'encoder.onnx' | 'encoder-1280.onnx' | 'encoder-heavy.onnx';

export interface EngineOptions {
  /** A name or a folder, in place of callsign. */
  model?: string;
  encoder?: Encoder;
  /** `--max-active-connections`. Null leaves it to the engine. */
  limit?: number | null;
  /** A loopback address. */
  host?: string;
  port?: number;
  env?: NodeJS.ProcessEnv;
  /** More flags. */
  args?: string[];
}

/** A real `belay engine` with callsign unless told otherwise. It keeps its port across `restart()`. */
export class Engine {
  process!: Process;
  port: number;
  readonly host: string;
  readonly #options: EngineOptions;

  constructor(options: EngineOptions) {
    this.#options = options;
    this.host = options.host ?? '127.0.0.1';
    this.port = options.port ?? 0;
  }

  get url() {
    return `ws://${this.host}:${this.port}`;
  }

  get httpUrl() {
    return `http://${this.host}:${this.port}`;
  }

  /** Kills it if it runs, starts it, and waits until it serves. */
  async restart() {
    await this.process?.kill();
    this.port ||= await freePort();
    const { model = 'callsign', encoder, limit = 32, env, args = [] } = this.#options;
    const flags = {
      model,
      ...(encoder && { encoder }),
      host: this.host,
      port: this.port,
      ...(limit !== null && { 'max-active-connections': limit }),
    };
    const named = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const started = belay(['engine', ...named, ...args], { BELAY_LOG_LEVEL: 'info', ...env });
    this.process = started;
    await until('the engine to start', () => /engine is ready.*\n/.test(started.stdout) || !started.alive);
    if (!started.alive) throw new Error(`the engine did not start: ${started.stderr}`);
  }

  kill() {
    return this.process.kill();
  }

  freeze() {
    this.process.signal('SIGSTOP');
  }

  thaw() {
    this.process.signal('SIGCONT');
  }

  /** Sends SIGTERM, and gives the exit code. */
  drain() {
    this.process.signal('SIGTERM');
    return this.process.exited;
  }

  /** The sum of a metric's series, such as `belay_engine_streams` or `belay_engine_audio_seconds_total`. */
  async metric(name: string) {
    const lines = (await (await fetch(`${this.httpUrl}/metrics`)).text()).split('\n');
    const series = lines.filter((line) => line.startsWith(`${name} `) || line.startsWith(`${name}{`));
    if (series.length === 0) throw new Error(`the engine has no metric ${name}`);
    return series.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }
}

export async function startEngine(options: EngineOptions = {}) {
  const engine = new Engine(options);
  await engine.restart();
  return engine;
}

/** An engine that speaks the offline format. Without `model` it is callsign, run over each whole job. */
export const startOfflineEngine = (options: EngineOptions = {}) =>
  startEngine({ ...options, args: ['--runtime=offline', ...(options.args ?? [])] });

/** What sherpa-onnx itself writes for 16 kHz samples and two seconds of silence, in lower case. */
export function modelAlone(samples: Int16Array, encoder: Encoder = 'encoder.onnx'): string {
  const { OnlineRecognizer } = createRequire(import.meta.url)('sherpa-onnx-node');
  const recognizer = new OnlineRecognizer({
    featConfig: { sampleRate: SAMPLE_RATE, featureDim: 80 },
    modelConfig: {
      transducer: {
        encoder: `${CALLSIGN}/${encoder}`,
        decoder: `${CALLSIGN}/decoder.onnx`,
        joiner: `${CALLSIGN}/joiner.onnx`,
      },
      tokens: `${CALLSIGN}/tokens.txt`,
      numThreads: 1,
    },
  });
  const stream = recognizer.createStream();
  stream.acceptWaveform({ samples: Float32Array.from(samples, (sample) => sample / 32_768), sampleRate: SAMPLE_RATE });
  stream.acceptWaveform({ samples: new Float32Array(2 * SAMPLE_RATE), sampleRate: SAMPLE_RATE });
  stream.inputFinished();
  while (recognizer.isReady(stream)) recognizer.decode(stream);
  return recognizer.getResult(stream).text.trim().toLowerCase();
}
