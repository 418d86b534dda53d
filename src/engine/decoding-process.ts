// The model lives in a child process, so that the engine's sockets and probes never wait for it. sherpa-onnx answers a
// bad file by ending the process, and a hung decode cannot be interrupted: only a parent can report or end either.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { dirname } from 'node:path';
import type { RecognizerOptions } from './runtime.js';

/** Time is counted in ticks, so that a process which was suspended does not wake to find its decode overdue. */
const TICKS_UNTIL_HUNG = 10;
const TICKS_UNTIL_KILLED = 2 * TICKS_UNTIL_HUNG;
/** Where a dying process names its cause: an uncaught C++ exception, sherpa-onnx's own log, or Node's error. */
const COMPLAINTS = [/what\(\):\s*(.+)/, /^\S+\.(?:cc|h):\S+ (.+)/m, /^\w*Error: (.+)/m];
/** The id of the reply that says that the model has loaded. */
const LOADED = 0;

type Question<Request> = { readonly id: number; readonly request: Request } | { readonly abort: number };

interface Answer {
  readonly id: number;
  readonly reply: unknown;
  /** The process's totals. */
  readonly cpuMs: number;
  readonly residentBytes: number;
}

interface DecodingSettings {
  readonly recognizer: RecognizerOptions;
  readonly maxDecodeMs: number;
  /** Added to the process's environment. */
  readonly env?: NodeJS.ProcessEnv;
}

/** The parent's side. It queues nothing: a scheduler asks only for what can start at once. */
export class DecodingProcess<Request, Reply> {
  /** Rejects with the cause when the process ends, which the engine does not outlive. */
  readonly failure: Promise<never>;
  /** The CPU time that it has used in all. */
  cpuMs = 0;
  residentBytes = 0;
  readonly #child: ChildProcess;
  readonly #settings: DecodingSettings;
  readonly #open = new Map<number, { resolve(reply: unknown): void; ticks: number }>();
  #lastId = LOADED;
  /** What it has written to stderr, until its trial is over. */
  #held: string | undefined = '';
  #killedFor: string | undefined;

  /** `script` calls `serveDecodes`. */
  constructor(script: URL, settings: DecodingSettings) {
    this.#settings = settings;
    this.#child = fork(script, [JSON.stringify(settings.recognizer)], {
      execArgv: [],
      env: { ...process.env, ...settings.env },
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    this.#child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      if (this.#held === undefined) process.stderr.write(text);
      else this.#held += text;
    });
    this.#child.on('message', ({ id, reply, cpuMs, residentBytes }: Answer) => {
      this.cpuMs = cpuMs;
      this.residentBytes = residentBytes;
      this.#open.get(id)?.resolve(reply);
      this.#open.delete(id);
    });
    this.failure = once(this.#child, 'close').then(([code, signal]) => {
      throw new Error(this.#killedFor ?? this.#cause(signal ?? `status ${code}`));
    });
    process.once('exit', () => this.#child.kill('SIGKILL'));
  }

  /** A decode has run far longer than any should. */
  get hung(): boolean {
    return [...this.#open.values()].some(({ ticks }) => ticks >= TICKS_UNTIL_HUNG);
  }

  /** Waits for the model to load, and runs `trial` on what the script says of it. Rejects with one line if either fails. */
  async start<Loaded, Result>(trial: (loaded: Loaded) => Result | Promise<Result>): Promise<Result> {
    const tried = this.#replyTo<Loaded>(LOADED).then(async (loaded) => {
      setInterval(() => this.#tick(), this.#settings.maxDecodeMs / TICKS_UNTIL_HUNG).unref();
      try {
        return await trial(loaded);
      } catch (error) {
        throw new Error(this.#cannotRun((error as Error).message));
      }
    });
    const result = await Promise.race([tried, this.failure]);
    const held = this.#held ?? '';
    if (/fallback to cpu/i.test(held)) {
      const { provider } = this.#settings.recognizer;
      throw new Error(`this build of sherpa-onnx has no "${provider}" provider: use --provider cpu`);
    }
    process.stderr.write(held);
    this.#held = undefined;
    return result;
  }

  /** `signal` reaches the script's `decode`, which replies all the same. */
  ask(request: Request, signal?: AbortSignal): Promise<Reply> {
    const id = ++this.#lastId;
    this.#send({ id, request });
    const abort = (): void => this.#send({ abort: id });
    signal?.addEventListener('abort', abort);
    return this.#replyTo<Reply>(id).finally(() => signal?.removeEventListener('abort', abort));
  }

  #send(message: Question<Request>): void {
    // A send fails only when the process has ended, which `failure` reports.
    this.#child.send(message, () => {});
  }

  #replyTo<T>(id: number): Promise<T> {
    return new Promise((resolve) => this.#open.set(id, { resolve, ticks: 0 }));
  }

  #tick(): void {
    for (const decode of this.#open.values()) {
      if (++decode.ticks < TICKS_UNTIL_KILLED) continue;
      this.#killedFor = `a decode ran for twice --max-decode-ms (${this.#settings.maxDecodeMs})`;
      this.#child.kill('SIGKILL');
    }
  }

  #cause(ending: string): string {
    if (ending === 'SIGKILL') return "the model's process was killed: give the engine more memory";
    const said = this.#held;
    if (said === undefined) return `the model's process ended with ${ending}`;
    const complaint = COMPLAINTS.map((pattern) => pattern.exec(said)?.[1]).find(Boolean);
    return this.#cannotRun(complaint?.slice(0, 300) ?? `it ended with ${ending}`);
  }

  #cannotRun(cause: string): string {
    const { model, speakerModel } = this.#settings.recognizer;
    const folder = dirname(model.files.tokens) + (speakerModel ? ` with the speaker model ${speakerModel}` : '');
    return `sherpa-onnx cannot run the model in ${folder} (${cause}): check that its files are whole and belong together`;
  }
}

export interface Decoder<Request, Reply> {
  /** What the parent's trial is given. */
  readonly loaded?: unknown;
  /** Must not reject. */
  decode(request: Request, signal: AbortSignal): Reply | Promise<Reply>;
}

/** The child's side: loads the model, and answers requests until the parent has gone. */
export async function serveDecodes<Options extends RecognizerOptions, Request, Reply>(
  load: (options: Options) => Decoder<Request, Reply> | Promise<Decoder<Request, Reply>>,
): Promise<void> {
  // A terminal and systemd signal every process of the engine, which needs this one to finish its drain.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
  // process.exit would wait for a decode in progress.
  const die = (): boolean => process.kill(process.pid, 'SIGKILL');
  process.once('disconnect', die);
  const answer = (id: number, reply: unknown): void => {
    const { user, system } = process.cpuUsage();
    const message: Answer = { id, reply, cpuMs: (user + system) / 1000, residentBytes: process.memoryUsage.rss() };
    process.send?.(message, (error: Error | null) => error && die());
  };

  const decoder = await load(JSON.parse(process.argv[2] ?? ''));
  const running = new Map<number, AbortController>();
  process.on('message', async (question: Question<Request>) => {
    if ('abort' in question) return running.get(question.abort)?.abort();
    const { id, request } = question;
    const aborting = new AbortController();
    running.set(id, aborting);
    answer(id, await decoder.decode(request, aborting.signal));
    running.delete(id);
  });
  answer(LOADED, decoder.loaded);
}
