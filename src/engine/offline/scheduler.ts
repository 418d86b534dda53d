import type { OfflineResult } from '../../protocol/sherpa-offline.js';
import type { DecodingThread } from '../decoding-thread.js';
import { DecodeMetrics, labelledCounter } from '../metrics.js';
import type { OfflineConnection, OfflineHost } from './connection.js';
import { type OfflineJob, OUTCOMES, outcomeOf } from './job.js';
import { choose, type Waiting } from './policy.js';
import type { UtteranceReply, UtteranceRequest } from './worker.js';

type Thread = DecodingThread<UtteranceRequest, UtteranceReply>;

/** How far back the share of time that went to calls is taken. */
const LOAD_WINDOW_MS = 4000;

interface WaitingJob extends Waiting {
  readonly job: OfflineJob;
  readonly connection: OfflineConnection;
}

/** Keeps the decoding thread busy, one part of one job at a time, choosing each as late as it can. */
export class JobScheduler implements OfflineHost {
  readonly #connections = new Set<OfflineConnection>();
  readonly #metrics = new DecodeMetrics();
  readonly #countJob = labelledCounter('belay_engine_jobs', 'Offline requests answered', 'outcome', OUTCOMES);
  readonly #thread: Thread;
  #busy = false;
  #liveDecodes: { startedAt: number; endedAt: number }[] = [];
  #fileEndedAt = 0;

  constructor(thread: Thread) {
    this.#thread = thread;
  }

  add(connection: OfflineConnection): void {
    this.#connections.add(connection);
  }

  remove(connection: OfflineConnection): void {
    this.#connections.delete(connection);
  }

  answered(result: OfflineResult): void {
    this.#countJob(outcomeOf(result));
  }

  /** The choice waits for the sockets to be read, since a `Hurry` may follow its audio closely. */
  wake(): void {
    if (this.#busy) return;
    this.#busy = true;
    setImmediate(() => this.#run());
  }

  async #run(): Promise<void> {
    const now = performance.now();
    const waiting = [...this.#connections].flatMap((connection): WaitingJob[] => {
      const job = connection.waiting;
      return job ? [{ job, connection, rank: job.priority, waitedMs: now - job.readySince }] : [];
    });
    const load = { liveShare: this.#liveShare(now), sinceFileMs: now - this.#fileEndedAt };
    const { next, skipped } = choose(waiting, load);
    for (const { job, connection } of skipped) {
      job.skip();
      connection.flush();
    }
    if (next) await this.#decode(next, now);
    this.#busy = false;
    if (waiting.length > 0) this.wake();
  }

  async #decode(candidate: WaitingJob, startedAt: number): Promise<void> {
    const { job, connection, rank } = candidate;
    const part = job.takePart();
    const audioMs = (1000 * part.samples.length) / part.sampleRate;
    const reply = await this.#thread.ask(part, [part.samples.buffer]);
    const endedAt = performance.now();
    job.deliver(reply, { startedAt, endedAt, size: 1 });
    connection.flush();

    for (const each of this.#connections) each.keepAliveIfPaused();
    if (rank === 'file') this.#fileEndedAt = endedAt;
    else this.#liveDecodes.push({ startedAt, endedAt });
    this.#metrics.decoded([candidate], audioMs, endedAt - startedAt);
  }

  #liveShare(now: number): number {
    const from = now - LOAD_WINDOW_MS;
    this.#liveDecodes = this.#liveDecodes.filter(({ endedAt }) => endedAt > from);
    const busyMs = this.#liveDecodes.reduce((sum, run) => sum + run.endedAt - Math.max(run.startedAt, from), 0);
    return busyMs / LOAD_WINDOW_MS;
  }
}
