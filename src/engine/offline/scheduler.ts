import type { CorePlan } from '../cores.js';
import type { DecodingProcess } from '../decoding-process.js';
import { labelledCounter } from '../metrics.js';
import { LOAD_WINDOW_MS, Scheduler } from '../scheduler.js';
import type { BatchRun } from '../traces.js';
import type { RecentWork } from './call-limit.js';
import type { OfflineConnection } from './connection.js';
import { type OfflineJob, OUTCOMES } from './job.js';
import { type Candidate, choose, FILE_STARVED_MS, PRIORITIES } from './policy.js';
import type { UtteranceReply, UtteranceRequest } from './worker.js';

/** From this load on, answers queue for longer than they decode. */
const OVERLOAD = 0.8;
/** The most audio that is decoded for a live call in one load window, with speculation and overlaps. */
const MAX_HEARD_MS = 2 * LOAD_WINDOW_MS;
/** How often files ask whether the calls, for which they leave a core free, have ended. */
const CALLS_ENDED_EVERY_MS = 500;

type Decoder = Pick<DecodingProcess<UtteranceRequest, UtteranceReply>, 'ask' | 'cpuMs'>;

interface WaitingJob extends Candidate {
  readonly job: OfflineJob;
  readonly connection: OfflineConnection;
}

interface CallWork extends BatchRun {
  readonly connection: OfflineConnection;
  readonly audioMs: number;
  readonly piece: number | undefined;
  /** It made a voice vector. */
  readonly voice: boolean;
  readonly interim: boolean;
  /** It was an interim, or a draft that has been replaced, so it ran on time that was spare. */
  spare: boolean;
}

/** Runs one part of a job on each core, and measures the load and the CPU time that `policy.ts` chooses by. */
export class JobScheduler extends Scheduler<OfflineConnection, CallWork> implements RecentWork {
  readonly countJob = labelledCounter('belay_engine_jobs', 'Offline requests answered', 'outcome', OUTCOMES);
  readonly #decoder: Decoder;
  #filesRunning = 0;
  #fileEndedAt = 0;
  /** The CPU time counted so far, and the time at which it would be used up if the engine kept to its own cores. */
  #spent: { cpuMs: number; earnedAt: number };

  constructor(decoder: Decoder, plan: CorePlan) {
    super(plan, PRIORITIES);
    this.#decoder = decoder;
    this.#spent = { cpuMs: decoder.cpuMs, earnedAt: 0 };
  }

  override get load(): number {
    return this.#loadOf(this.recentCalls());
  }

  get meanCalls(): number {
    const now = performance.now();
    return [...this.connections].reduce((sum, { openedAt }) => sum + Math.min(1, (now - openedAt) / LOAD_WINDOW_MS), 0);
  }

  get voiceLoad(): number {
    return this.#loadOf(this.recentCalls().filter(({ voice }) => voice));
  }

  get fullAt(): number | undefined {
    return this.#loadOf(this.#openCalls()) >= OVERLOAD ? this.connections.size : undefined;
  }

  /** A caller who has hung up leaves room for the next, and so does a canary that has been answered. */
  #openCalls(): CallWork[] {
    return this.recentCalls().filter(({ connection }) => this.connections.has(connection));
  }

  /**
   * A connection's words count as one call's at most, and so do its voice vectors. Otherwise a client that sends faster
   * than speech would shut out new callers.
   */
  #loadOf(calls: readonly CallWork[]): number {
    const capped = (voice: boolean): number => {
      const needed = calls.filter((work) => work.voice === voice && !work.spare);
      const heardMs = new Map<OfflineConnection, number>();
      for (const { connection, audioMs } of needed) heardMs.set(connection, (heardMs.get(connection) ?? 0) + audioMs);
      return this.shareOf(needed, ({ connection }) => Math.min(1, MAX_HEARD_MS / (heardMs.get(connection) ?? 0)));
    };
    return capped(false) + capped(true);
  }

  protected startNext(now: number): number {
    const waiting = [...this.connections].flatMap((connection): WaitingJob[] => {
      const job = connection.waiting;
      if (!job) return [];
      const others = this.recentCalls().filter((work) => work.connection !== connection);
      // Interims give way to a speculation, so their time is no reason to hold it back.
      const othersShare = this.shareOf(job.priority === 'interim' ? others : others.filter(({ interim }) => !interim));
      return [{ job, connection, rank: job.priority, waitedMs: now - job.readySince, othersShare }];
    });
    const sinceFileMs = this.#filesRunning > 0 ? 0 : now - this.#fileEndedAt;
    const { next, skipped, restMs } = choose(waiting, sinceFileMs, this.#filesRestMs(now));
    for (const { job, connection } of skipped) {
      job.skip();
      connection.flush();
    }
    if (!next) return restMs;
    void this.#decode(next);
    return 0;
  }

  /**
   * How long files must wait. While there are calls, files leave one core free if there are several. They also wait
   * while the engine has used more CPU than its cores allow, which its helper threads can do on a larger machine.
   */
  #filesRestMs(now: number): number {
    const besideCalls = this.#openCalls().length > 0;
    if (besideCalls && this.#filesRunning >= Math.max(1, this.plan.jobsAtOnce - 1)) return CALLS_ENDED_EVERY_MS;
    return Math.max(0, this.#spent.earnedAt - now);
  }

  async #decode(waiting: WaitingJob): Promise<void> {
    const { job, connection, rank } = waiting;
    const part = job.takePart();
    const audioMs = (1000 * part.samples.length) / part.sampleRate;
    if (rank === 'file') this.#filesRunning++;
    const [reply, run] = await this.track([waiting], audioMs, this.#decoder.ask(part, job.signal));
    if (rank === 'file') {
      this.#filesRunning--;
      this.#fileEndedAt = run.endedAt;
    } else {
      const voice = part.options.voice === true;
      const interim = rank === 'interim';
      this.#noteCall({ ...run, connection, audioMs, piece: job.piece, voice, interim, spare: interim });
    }
    this.#account(run.endedAt);

    job.deliver(reply, run);
    connection.flush();
    for (const each of this.connections) each.keepAliveIfPaused();
  }

  #noteCall(work: CallWork): void {
    const calls = this.recentCalls();
    const draft = calls.findLast(
      ({ connection, piece, voice }) => connection === work.connection && piece === work.piece && voice === work.voice,
    );
    if (draft?.piece !== undefined) draft.spare = true;
    calls.push(work);
  }

  /** Counts the CPU time used since the last decode. Unused time is carried over for one load window at most. */
  #account(now: number): void {
    const { cpuMs } = this.#decoder;
    const cores = Math.max(this.plan.jobsAtOnce, this.plan.threads);
    const from = Math.max(this.#spent.earnedAt, now - LOAD_WINDOW_MS);
    this.#spent = { cpuMs, earnedAt: Math.min(from + (cpuMs - this.#spent.cpuMs) / cores, now + FILE_STARVED_MS) };
  }
}
