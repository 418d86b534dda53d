import type { OfflineResult } from '../../protocol/sherpa-offline.js';
import type { CorePlan } from '../cores.js';
import { labelledCounter } from '../metrics.js';
import { type Choice, LOAD_WINDOW_MS, RecentWork, Scheduler, totalShare } from '../scheduler.js';
import type { OfflineConnection, OfflineHost } from './connection.js';
import { type OfflineJob, OUTCOMES, outcomeOf } from './job.js';
import { choose, FILE_STARVED_MS, PRIORITIES, type Priority, type Waiting } from './policy.js';
import type { UtteranceReply, UtteranceRequest } from './worker.js';

/** From this load on, answers queue for longer than they decode. */
const OVERLOAD = 0.8;
/** Seconds of audio decoded for each second of a live call, at most, with speculation and overlaps. */
const MAX_DECODED_PER_CALL = 2;
/** How often files ask whether the calls, for which they leave a core free, have ended. */
const CALLS_ENDED_EVERY_MS = 500;

interface Decoder {
  ask(request: UtteranceRequest, signal: AbortSignal): Promise<UtteranceReply>;
  /** The CPU time that it has used in all. */
  readonly cpuMs: number;
}

interface WaitingJob extends Waiting {
  readonly job: OfflineJob;
  readonly connection: OfflineConnection;
}

interface CallWork {
  readonly connection: OfflineConnection;
  readonly rank: Priority;
  readonly audioMs: number;
  readonly piece: number | undefined;
  /** It made a voice vector. */
  readonly voice: boolean;
}

/** Runs one part of a job on each core, and measures the load and the CPU time that `policy.ts` chooses by. */
export class JobScheduler extends Scheduler<OfflineConnection> implements OfflineHost {
  readonly #countJob = labelledCounter('belay_engine_jobs', 'Offline requests answered', 'outcome', OUTCOMES);
  readonly #calls = new RecentWork<CallWork>();
  readonly #decoder: Decoder;
  readonly #plan: CorePlan;
  #filesRunning = 0;
  #fileEndedAt = 0;
  /** The CPU time counted so far, and the time at which it would be used up if the engine kept to its own cores. */
  #spent: { cpuMs: number; earnedAt: number };

  constructor(decoder: Decoder, plan: CorePlan) {
    super(plan, PRIORITIES);
    this.#decoder = decoder;
    this.#plan = plan;
    this.#spent = { cpuMs: decoder.cpuMs, earnedAt: 0 };
  }

  get load(): number {
    return this.#loadFrom(() => true);
  }

  /** The part of the load that is voice vectors. */
  get voiceLoad(): number {
    return this.#loadOf(({ voice }) => voice);
  }

  #loadFrom(counts: (connection: OfflineConnection) => boolean): number {
    const of = (voice: boolean): number => this.#loadOf((work) => work.voice === voice && counts(work.connection));
    return of(false) + of(true);
  }

  /**
   * Each connection counts as one call at most, or a client that sends faster than speech would shut out new callers.
   */
  #loadOf(counts: (work: CallWork) => boolean): number {
    const recent = this.#calls.shares(performance.now()).filter(counts);
    // Interims and drafts that were replaced ran on time that was spare.
    const pieces = new Map<OfflineConnection, Set<number>>();
    const needed = recent.reverse().filter(({ connection, piece, rank }) => {
      const later = pieces.get(connection) ?? new Set();
      const replaced = piece !== undefined && later.has(piece);
      if (piece !== undefined) pieces.set(connection, later.add(piece));
      return rank !== 'interim' && !replaced;
    });
    const heardMs = new Map<OfflineConnection, number>();
    for (const { connection, audioMs } of needed) heardMs.set(connection, (heardMs.get(connection) ?? 0) + audioMs);
    const counted = needed.map(({ connection, share }) => ({
      share: share * Math.min(1, (MAX_DECODED_PER_CALL * LOAD_WINDOW_MS) / (heardMs.get(connection) ?? 0)),
    }));
    return totalShare(counted) / this.#plan.jobsAtOnce;
  }

  /** A caller who has hung up leaves room for the next. */
  get fullAt(): number | undefined {
    return this.#loadFrom((connection) => this.connections.has(connection)) >= OVERLOAD
      ? this.connections.size
      : undefined;
  }

  answered(result: OfflineResult): void {
    this.#countJob(outcomeOf(result));
  }

  protected startNext(now: number): Choice {
    const calls = this.#calls.shares(now);
    const waiting = [...this.connections].flatMap((connection): WaitingJob[] => {
      const job = connection.waiting;
      if (!job) return [];
      const othersShare = totalShare(calls.filter((work) => work.connection !== connection)) / this.#plan.jobsAtOnce;
      return [{ job, connection, rank: job.priority, waitedMs: now - job.readySince, othersShare }];
    });
    // A call that has hung up needs no core, and nor does a canary that has been answered.
    const besideCalls = calls.some(({ connection }) => this.connections.has(connection));
    const { next, skipped, restMs } = choose(waiting, {
      sinceFileMs: this.#filesRunning > 0 ? 0 : now - this.#fileEndedAt,
      filesRestMs: this.#filesRestMs(now, besideCalls),
    });
    for (const { job, connection } of skipped) {
      job.skip();
      connection.flush();
    }
    if (!next) return Number.isFinite(restMs) ? { restMs } : undefined;
    const part = next.job.takePart();
    const audioMs = (1000 * part.samples.length) / part.sampleRate;
    return { batch: [next], audioMs, done: this.#decode(next, part, audioMs, now) };
  }

  /**
   * How long files must wait. While there are calls, files leave one core free if there are several. They also wait
   * while the engine has used more CPU than its cores allow, which its helper threads can do on a larger machine.
   */
  #filesRestMs(now: number, besideCalls: boolean): number {
    if (besideCalls && this.#filesRunning >= Math.max(1, this.#plan.jobsAtOnce - 1)) return CALLS_ENDED_EVERY_MS;
    return Math.max(0, this.#spent.earnedAt - now);
  }

  async #decode(waiting: WaitingJob, part: UtteranceRequest, audioMs: number, startedAt: number): Promise<void> {
    const { job, connection, rank } = waiting;
    if (rank === 'file') this.#filesRunning++;
    const reply = await this.#decoder.ask(part, job.signal);
    const endedAt = performance.now();
    if (rank === 'file') {
      this.#filesRunning--;
      this.#fileEndedAt = endedAt;
    } else
      this.#calls.add(
        { connection, rank, audioMs, piece: job.piece, voice: part.options.voice === true },
        startedAt,
        endedAt,
      );
    this.#account(endedAt);

    job.deliver(reply, { startedAt, endedAt, size: 1 });
    connection.flush();
    for (const each of this.connections) each.keepAliveIfPaused();
  }

  /** Counts the CPU time used since the last decode. Unused time is carried over for one load window at most. */
  #account(now: number): void {
    const { cpuMs } = this.#decoder;
    const cores = Math.max(this.#plan.jobsAtOnce, this.#plan.threads);
    const from = Math.max(this.#spent.earnedAt, now - LOAD_WINDOW_MS);
    this.#spent = { cpuMs, earnedAt: Math.min(from + (cpuMs - this.#spent.cpuMs) / cores, now + FILE_STARVED_MS) };
  }
}
