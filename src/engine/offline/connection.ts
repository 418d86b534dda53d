import type { WebSocket } from 'ws';
import { DONE, HURRY } from '../../protocol/sherpa.js';
import {
  CANCEL,
  CANCEL_NOW,
  JOB,
  type JobOptions,
  jobOptions,
  type OfflineResult,
} from '../../protocol/sherpa-offline.js';
import { contextFromTraceparent } from '../../telemetry/telemetry.js';
import type { ConnectionSlot, UpgradeOptions } from '../runtime.js';
import type { Abilities } from './abilities.js';
import { OfflineJob } from './job.js';
import { BadRequest, RequestReader } from './request-reader.js';

/** With this many bytes of results unsent, the connection gets no more. */
const MAX_UNSENT_BYTES = 1024 * 1024;

export interface OfflineHost {
  /** Set while the engine is overloaded: how many connections it has. */
  readonly fullAt: number | undefined;
  /** A connection has a job to decode. */
  wake(): void;
  answered(result: OfflineResult): void;
  /** The connection has ended. Called once. */
  remove(connection: OfflineConnection): void;
}

/** What has been said of a request whose audio is not all here. */
interface Upcoming {
  options?: JobOptions;
  error?: string;
  hurried?: boolean;
  cancelled?: boolean;
}

/** One connection: requests in, and one result out for each, in order. */
export class OfflineConnection {
  readonly #socket: WebSocket;
  readonly #upgrade: UpgradeOptions;
  readonly #slot: ConnectionSlot;
  readonly #abilities: Abilities;
  readonly #host: OfflineHost;
  readonly #reader: RequestReader;
  /** More than one only for a client that sends without waiting for its results. */
  readonly #jobs: OfflineJob[] = [];
  #upcoming: Upcoming = {};
  #state: 'open' | 'finishing' | 'ended' = 'open';

  constructor(
    socket: WebSocket,
    upgrade: UpgradeOptions,
    slot: ConnectionSlot,
    abilities: Abilities,
    host: OfflineHost,
  ) {
    this.#socket = socket;
    this.#upgrade = upgrade;
    this.#slot = slot;
    this.#abilities = abilities;
    this.#host = host;
    this.#reader = new RequestReader(upgrade.int16 ? Int16Array : Float32Array);
    socket.on('message', (data: Buffer, binary) => this.#receive(data, binary));
    // After an error, ws closes the socket itself with the code that fits.
    for (const end of ['error', 'close']) socket.on(end, () => this.#end());
  }

  /** The job that could be decoded now. */
  get waiting(): OfflineJob | undefined {
    const [job] = this.#jobs;
    return job && !job.result && !job.decoding ? job : undefined;
  }

  /** Sends the results that are ready. */
  flush(): void {
    if (this.#state === 'ended') return;
    while (this.#jobs[0]?.result && this.#socket.bufferedAmount < MAX_UNSENT_BYTES) {
      const { result } = this.#jobs[0];
      this.#jobs.shift();
      this.#host.answered(result);
      const state = { draining: this.#slot.draining || undefined, full_at: this.#host.fullAt };
      this.#socket.send(JSON.stringify({ ...result, ...state }), () => this.flush());
    }
    // The socket is read while one job is open, since a `Hurry` or a `Cancel` may follow it.
    if (this.#jobs.length > 1) this.#socket.pause();
    else this.#socket.resume();
    if (this.#state === 'finishing' && this.#jobs.length === 0) this.#close(1000);
    else if (this.waiting) this.#host.wake();
  }

  /** Called while the engine works. A connection that the engine has paused must not time out for its silence. */
  keepAliveIfPaused(): void {
    if (this.#socket.isPaused && this.#socket.bufferedAmount === 0) this.#slot.keepAlive();
  }

  #receive(data: Buffer, binary: boolean): void {
    if (this.#state !== 'open') return;
    try {
      if (binary) this.#receiveAudio(data);
      else this.#receiveCommand(data.toString());
    } catch (error) {
      if (!(error instanceof BadRequest)) throw error;
      this.#close(error.closeCode, error.message);
    }
    this.flush();
  }

  #receiveAudio(frame: Buffer): void {
    const audio = this.#reader.push(frame);
    if (!audio) return;
    const { language, lowPriority, trace } = this.#upgrade;
    const { options = {}, error, hurried, cancelled } = this.#upcoming;
    this.#upcoming = {};
    const { samples, sampleRate } = audio;
    const { context } = options;
    const request = {
      samples: context ? samples.slice(context.samples) : samples,
      sampleRate,
      context: context && { samples: samples.slice(0, context.samples), text: context.text },
      options: error ? { error } : this.#abilities.check({ language, ...options }, sampleRate),
      piece: options.piece,
      priority: options.priority ?? (lowPriority ? 'file' : undefined),
      trace: options.traceparent ? contextFromTraceparent(options.traceparent) : trace,
    };
    const job = new OfflineJob(request, this.#abilities.maxJobMs);
    if (hurried) job.priority = 'answer';
    if (cancelled) job.skip();
    this.#jobs.push(job);
  }

  #receiveCommand(message: string): void {
    const [command] = message.split(' ', 1);
    const job = this.#jobs.at(-1);
    if (command === JOB) this.#upcoming = parseOptions(message.slice(JOB.length));
    else if (command === DONE) {
      if (this.#reader.reading) throw new BadRequest('Done came before all the bytes that were announced');
      this.#state = 'finishing';
    } else if (command === HURRY) {
      if (this.#reader.reading) this.#upcoming.hurried = true;
      else if (job) job.priority = 'answer';
    } else if (command === CANCEL) {
      if (this.#reader.reading) this.#upcoming.cancelled = true;
      else if (message === CANCEL_NOW) job?.abandon();
      else job?.skip();
    }
  }

  #close(code: number, reason?: string): void {
    this.#end();
    this.#socket.resume();
    this.#socket.close(code, reason);
  }

  #end(): void {
    if (this.#state === 'ended') return;
    this.#state = 'ended';
    for (const job of this.#jobs.splice(0)) job.abandon();
    this.#slot.release();
    this.#host.remove(this);
  }
}

function parseOptions(json: string): Upcoming {
  try {
    const { data, error } = jobOptions.safeParse(JSON.parse(json));
    return data ? { options: data } : { error: `${JOB} has a bad ${error.issues[0]?.path.join('.') || 'value'}` };
  } catch {
    return { error: `${JOB} must be followed by JSON` };
  }
}
