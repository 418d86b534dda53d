import { once } from 'node:events';
import { writeSync } from 'node:fs';
import { type TransferListItem, Worker } from 'node:worker_threads';

/** Time is counted in ticks, so that a process which was suspended does not wake to find its decode overdue. */
const TICKS_UNTIL_HUNG = 10;
const TICKS_UNTIL_EXIT = 2 * TICKS_UNTIL_HUNG;

/**
 * The sockets' side of the thread that owns the recognizer. Every call into sherpa-onnx blocks, so none is made on
 * the sockets' thread. It takes one request at a time, so that the queue stays with a scheduler.
 */
export class DecodingThread<Request, Reply> {
  readonly #worker: Worker;
  readonly #maxDecodeMs: number;
  #ticks = 0;

  private constructor(worker: Worker, maxDecodeMs: number) {
    this.#worker = worker;
    this.#maxDecodeMs = maxDecodeMs;
  }

  /** The script posts one message when it has loaded its model. */
  static async start<Request, Reply>(
    script: URL,
    workerData: unknown,
    maxDecodeMs: number,
  ): Promise<DecodingThread<Request, Reply>> {
    const worker = new Worker(script, { workerData });
    await once(worker, 'message');
    return new DecodingThread(worker, maxDecodeMs);
  }

  get hung(): boolean {
    return this.#ticks >= TICKS_UNTIL_HUNG;
  }

  async ask(request: Request, transfer: TransferListItem[]): Promise<Reply> {
    const watchdog = setInterval(() => this.#tick(), this.#maxDecodeMs / TICKS_UNTIL_HUNG);
    this.#worker.postMessage(request, transfer);
    const [reply] = await once(this.#worker, 'message');
    clearInterval(watchdog);
    this.#ticks = 0;
    return reply;
  }

  /** For a request that has no reply. */
  tell(request: Request): void {
    this.#worker.postMessage(request);
  }

  #tick(): void {
    if (++this.#ticks !== TICKS_UNTIL_EXIT) return;
    writeSync(process.stderr.fd, `belay: a decode ran for twice --max-decode-ms (${this.#maxDecodeMs}): exiting\n`);
    // process.exit would wait for the thread. A container's first process ignores this signal, and its probe ends it.
    process.kill(process.pid, 'SIGKILL');
  }
}
