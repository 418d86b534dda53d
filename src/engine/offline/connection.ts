import type { IncomingMessage } from 'node:http';
import type { WebSocket } from 'ws';
import { DONE, HURRY } from '../../protocol/sherpa.js';
import { CANCEL, CANCEL_NOW, JOB, type JobOptions, jobOptions } from '../../protocol/sherpa-offline.js';
import { Connection } from '../connection.js';
import type { Scheduler } from '../scheduler.js';
import type { Abilities } from './abilities.js';
import { OfflineJob, type Outcome, outcomeOf } from './job.js';
import { BadRequest, RequestReader } from './request-reader.js';

interface OfflineHost extends Scheduler<unknown> {
  /** Set while the engine is overloaded: how many connections it has. */
  readonly fullAt: number | undefined;
  countJob(outcome: Outcome): void;
}

/** What has been said of a request whose audio is not all here. */
type Upcoming = JobOptions & { error?: string; cancelled?: boolean };

/** One connection: requests in, and one result out for each, in order. */
export class OfflineConnection extends Connection<OfflineHost> {
  readonly openedAt = performance.now();
  readonly #abilities: Abilities;
  readonly #reader = new RequestReader(this.sampleType);
  /** More than one only for a client that sends without waiting for its results. */
  readonly #jobs: OfflineJob[] = [];
  #upcoming: Upcoming = {};

  constructor(socket: WebSocket, request: IncomingMessage, scheduler: OfflineHost, abilities: Abilities) {
    super(socket, request, scheduler);
    this.#abilities = abilities;
  }

  /** The job that could be decoded now. */
  get waiting(): OfflineJob | undefined {
    const [job] = this.#jobs;
    return job && !job.result && !job.decoding ? job : undefined;
  }

  /** Sends the results that are ready. */
  flush(): void {
    if (this.state === 'ended') return;
    while (this.#jobs[0]?.result && this.writable) {
      const { result } = this.#jobs[0];
      this.#jobs.shift();
      this.scheduler.countJob(outcomeOf(result));
      const state = { draining: this.draining, full_at: this.scheduler.fullAt };
      this.socket.send(JSON.stringify({ ...result, ...state }), () => this.flush());
    }
    // The socket is read while one job is open, since a `Hurry` or a `Cancel` may follow it.
    if (this.#jobs.length > 1) this.socket.pause();
    else this.socket.resume();
    if (this.state === 'finishing' && this.#jobs.length === 0) this.close(1000);
    else if (this.waiting) this.scheduler.wake();
  }

  /** Called while the engine works. A connection that the engine has paused must not time out for its silence. */
  keepAliveIfPaused(): void {
    if (this.socket.isPaused && this.socket.bufferedAmount === 0) this.keepAlive();
  }

  protected receive(data: Buffer, binary: boolean): void {
    try {
      if (binary) this.#receiveAudio(data);
      else this.#receiveCommand(data.toString());
    } catch (error) {
      if (!(error instanceof BadRequest)) throw error;
      this.close(error.closeCode, error.message);
    }
    this.flush();
  }

  protected abandon(): void {
    for (const job of this.#jobs.splice(0)) job.abandon();
  }

  #receiveAudio(frame: Buffer): void {
    const audio = this.#reader.push(frame);
    if (!audio) return;
    const defaults: JobOptions = { language: this.language, priority: this.lowPriority ? 'file' : undefined };
    const traceparent = this.#upcoming.traceparent || this.traceparent;
    const job = new OfflineJob(audio, { ...defaults, ...this.#upcoming, traceparent }, this.#abilities);
    if (this.#upcoming.cancelled) job.skip();
    this.#upcoming = {};
    this.#jobs.push(job);
  }

  #receiveCommand(message: string): void {
    const [command] = message.split(' ', 1);
    const job = this.#jobs.at(-1);
    if (command === JOB) this.#upcoming = parseOptions(message.slice(JOB.length));
    else if (command === DONE) {
      if (this.#reader.reading) throw new BadRequest('Done came before all the bytes that were announced');
      this.state = 'finishing';
    } else if (command === HURRY) {
      if (this.#reader.reading) this.#upcoming.priority = 'answer';
      else if (job) job.priority = 'answer';
    } else if (command === CANCEL) {
      if (this.#reader.reading) this.#upcoming.cancelled = true;
      else if (message === CANCEL_NOW) job?.abandon();
      else job?.skip();
    }
  }
}

function parseOptions(json: string): Upcoming {
  try {
    const { data, error } = jobOptions.safeParse(JSON.parse(json));
    return data ?? { error: `${JOB} has a bad ${error?.issues[0]?.path.join('.') || 'value'}` };
  } catch {
    return { error: `${JOB} must be followed by JSON` };
  }
}
