import { type ChildProcess, fork } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import type { VoiceListener, VoiceModel, VoiceOutcome } from './model-stage.js';
import type { Request } from './silero-child.js';

/** Each line that Silero listens to takes a copy of the model, of 5 MiB. */
const MAX_LINES = 48;
/** Files' share of a batch, which is kept short for the calls that wait behind it. */
const PATIENT_PER_BATCH = 2;
const HUNG_MS = 10_000;
const LOAD_WITHIN_MS = 60_000;
const RESTART_MS = 1000;

interface Pending {
  readonly request: Request;
  readonly patient: boolean;
  readonly answer?: (voiced: Uint8Array | null) => void;
}

/**
 * Runs Silero in a child process, for all of a gateway's lines, one batch at a time. A thread would not do: sherpa-onnx
 * ends its whole process when it dislikes a model. A child that dies or hangs is replaced.
 */
export class SileroProcess implements VoiceModel {
  readonly seconds: Record<VoiceOutcome, number> = { judged: 0, late: 0, busy: 0 };
  readonly #file: string;
  readonly #onLost: () => void;
  /** Who holds each of the child's copies of the model. */
  readonly #copies: (VoiceListener | null)[] = Array(MAX_LINES).fill(null);
  #child: ChildProcess | null = null;
  #waiting: Pending[] = [];
  #sent: Pending[] | null = null;
  #watchdog: NodeJS.Timeout | undefined;

  /** Rejects if the file cannot be loaded. `onLost` is told each time that the child has to be replaced. */
  static async start(file: string, onLost: () => void): Promise<SileroProcess> {
    const silero = new SileroProcess(file, onLost);
    if (!(await silero.#spawn())) throw new Error(`${file} could not be loaded as a Silero model`);
    return silero;
  }

  private constructor(file: string, onLost: () => void) {
    this.#file = file;
    this.#onLost = onLost;
  }

  get lines(): number {
    return this.#copies.filter(Boolean).length;
  }

  count(outcome: VoiceOutcome, seconds: number): void {
    this.seconds[outcome] += seconds;
  }

  listen(sampleRate: number, frameSamples: number): VoiceListener | null {
    const copy = this.#copies.indexOf(null);
    if (!this.#child || copy < 0) return null;
    const held = (): boolean => this.#copies[copy] === listener;
    let closed = false;
    const listener: VoiceListener = {
      hear: (samples, patient, answer) => {
        const answerIfOpen = (voiced: Uint8Array | null): void => void (closed || answer(voiced));
        if (held()) this.#add({ request: { copy, samples }, patient, answer: answerIfOpen });
        else queueMicrotask(() => answerIfOpen(null));
      },
      close: () => {
        closed = true;
        if (!held()) return;
        this.#copies[copy] = null;
        this.#waiting = this.#waiting.filter(({ request }) => request.copy !== copy);
      },
    };
    this.#copies[copy] = listener;
    this.#add({ request: { copy, sampleRate, frameSamples }, patient: false });
    return listener;
  }

  /** Resolves with whether the child loaded the model. */
  #spawn(): Promise<boolean> {
    const child = fork(new URL('./silero-child.js', import.meta.url), [this.#file], {
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
      execArgv: [],
    });
    this.#watch(child, LOAD_WITHIN_MS);
    return new Promise((resolve) => {
      child.on('error', () => child.kill('SIGKILL')).once('close', () => resolve(false));
      // A model that sherpa-onnx cannot read throws nothing and never hears a voice. This line is the only sign.
      createInterface(child.stderr as Readable).on('line', (line) => {
        if (line.includes('Failed to create')) child.kill('SIGKILL');
        if (line !== 'ready' || child.killed) return;
        clearTimeout(this.#watchdog);
        this.#child = child;
        child.on('message', (answers: (Uint8Array | null)[]) => this.#answer(answers));
        child.once('close', () => this.#replace());
        resolve(true);
      });
    });
  }

  #watch(child: ChildProcess, withinMs: number): void {
    clearTimeout(this.#watchdog);
    this.#watchdog = setTimeout(() => child.kill('SIGKILL'), withinMs).unref();
  }

  #replace(): void {
    const jobs = [...(this.#sent ?? []), ...this.#waiting.splice(0)];
    this.#child = this.#sent = null;
    this.#copies.fill(null);
    for (const { answer } of jobs) answer?.(null);
    this.#onLost();
    setTimeout(async () => (await this.#spawn()) || this.#replace(), RESTART_MS).unref();
  }

  #add(job: Pending): void {
    if (this.#waiting.push(job) === 1) setImmediate(() => this.#send());
  }

  #send(): void {
    if (!this.#child || this.#sent || this.#waiting.length === 0) return;
    const deferred = this.#waiting.filter(({ patient }) => patient).slice(PATIENT_PER_BATCH);
    this.#sent = this.#waiting.filter((job) => !deferred.includes(job));
    this.#waiting = deferred;
    this.#watch(this.#child, HUNG_MS);
    this.#child.send(this.#sent.map(({ request }) => request));
  }

  #answer(answers: (Uint8Array | null)[]): void {
    clearTimeout(this.#watchdog);
    for (const [index, { answer }] of (this.#sent ?? []).entries()) answer?.(answers[index] ?? null);
    this.#sent = null;
    this.#send();
  }
}
