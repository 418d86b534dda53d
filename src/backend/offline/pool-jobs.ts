// The gateway's side of an offline pool. `PoolJobs` tries each job on one backend after another until it ends. Each
// attempt needs a `JobSocket`, the connection in a slot. A call keeps one open (`KeptSlot`), and all other work takes a
// slot for each job (`SlotPerJob`).
import { joinSamples } from '../../contract/activity.js';
import type { Job, JobListener, JobOutcome, JobRunner, RunningJob } from '../../contract/job.js';
import type { LegFailure } from '../../contract/leg.js';
import type { OfflineResult } from '../../protocol/sherpa-offline.js';
import { sleep } from '../../store/deadline.js';
import type { SlotOrTicket } from '../../store/slots.js';
import { maxJobMs } from '../canary/spec.js';
import { languageFor, serves } from '../languages.js';
import type { Pool } from '../pool.js';
import type { Backend } from '../servers/backend.js';
import type { SlotSession } from '../sharing/demand.js';
import { foundLanguage, jobWords } from '../words/job-words.js';
import { JobRun } from './job-run.js';
import type { Attempt, JobSocket, Loss } from './job-socket.js';
import { KeptSlot } from './kept-slot.js';
import { SlotPerJob } from './slot-per-job.js';

/**
 * How much each kind of loss suggests that the audio is at fault. Two failures that a server reports end the job. A
 * server that dies may have been killed, so that takes three, and audio hardly ever freezes a machine.
 */
const LOSSES: Readonly<Record<Loss, { weight: number; cause: LegFailure }>> = {
  rejected: { weight: 3, cause: 'broken' },
  broken: { weight: 3, cause: 'broken' },
  died: { weight: 2, cause: 'died' },
  overdue: { weight: 2, cause: 'stalled' },
  stalled: { weight: 1, cause: 'stalled' },
};
const MAX_LOSS_WEIGHT = 6;
/** A server that skips a job which nobody withdrew must not be asked again at full speed. */
const RESEND_AFTER_MS = 20;

export interface JobsOptions extends SlotSession {
  /** `call`: a live session on this pool. A `secondPass` or a `fallback` serves a live session on another. */
  readonly use: 'call' | 'file' | 'secondPass' | 'fallback';
  /** What admission gave a call or a file. The runner takes charge of it. */
  readonly slot?: SlotOrTicket | undefined;
  readonly sampleRate: number;
  readonly task?: 'transcribe' | 'translate' | undefined;
  /** Words have come with no probabilities. */
  unscored?(): void;
}

/** One session's use of an offline pool. */
export class PoolJobs implements JobRunner {
  readonly #pool: Pool;
  readonly #options: JobsOptions;
  /** Where its jobs borrow a socket. Each that is borrowed goes back to `finished`. */
  readonly #source: KeptSlot | SlotPerJob;
  readonly #runs = new Set<JobRun>();
  #released = false;

  constructor(pool: Pool, options: JobsOptions) {
    const { use, slot } = options;
    this.#pool = pool;
    this.#options = options;
    this.#source = use === 'call' && slot ? new KeptSlot(pool, options, slot) : new SlotPerJob(pool, options);
    if (use !== 'call') slot?.release();
    if (use === 'file') pool.fileRunners.add(this);
    pool.backends.sessions.add(this);
  }

  /** The address of the backend that it is on, or was on last. */
  get backend(): string {
    return this.#source.backend?.id ?? 'none';
  }

  get maxSamples(): number {
    const limits = this.#pool.backends.all.flatMap(({ profile }) =>
      profile?.runtime === 'offline' ? maxJobMs(profile) : [],
    );
    const limitMs = limits.length > 0 ? Math.min(...limits) : maxJobMs();
    return Math.floor((limitMs * this.#options.sampleRate) / 1000);
  }

  /** Files divide the pool between them, so that many of them read no further ahead than one would. */
  get width(): number {
    if (this.#options.use !== 'file') return 1;
    return Math.max(1, Math.ceil(this.#pool.backends.pieces / Math.max(1, this.#pool.fileRunners.size)));
  }

  get takesContext(): boolean {
    const profile = this.#source.backend?.profile;
    return profile?.runtime === 'offline' && profile.announced?.takesContext === true;
  }

  get available(): boolean {
    return this.#pool.backends.candidates().length > 0;
  }

  paceMs(samples: number): number {
    const seconds = samples / this.#options.sampleRate;
    const takes = ({ jobPace }: Backend): number => jobPace.queueMs + jobPace.decodeMs(seconds);
    const usable = this.#pool.backends.all.filter(({ usable }) => usable);
    return Math.max(0, ...usable.map(takes));
  }

  run(job: Job, listener: JobListener): RunningJob {
    const run = new JobRun(job);
    this.#runs.add(run);
    void this.#complete(run, listener).then((outcome) => {
      this.#runs.delete(run);
      if (!run.signal.aborted) listener.ended(outcome);
    });
    if (this.#released) run.cancel();
    return run;
  }

  /** Cancels its jobs and returns its slots. Resolves once the backends have let go of its connections. */
  release(): Promise<void> {
    this.#released = true;
    for (const run of this.#runs) run.cancel();
    this.#pool.fileRunners.delete(this);
    this.#pool.backends.sessions.delete(this);
    return this.#source.release();
  }

  async #complete(run: JobRun, listener: JobListener): Promise<JobOutcome> {
    if (run.job.samples.length === 0) return { kind: 'decoded', words: [], language: undefined };
    const { use, tenant } = this.#options;
    let lossWeight = 0;
    let patience = 1;
    while (!run.signal.aborted) {
      const sentAs = run.priority;
      // The files' queue has its own limit and its own order.
      const queued = use === 'secondPass' && sentAs !== 'file';
      const leave = queued ? await this.#pool.secondPasses.enter(tenant, run.signal).catch(() => null) : null;
      const socket = run.signal.aborted ? null : await this.#source.borrow(run);
      const attempt = socket && (await this.#attempt(run, socket, lossWeight, patience));
      leave?.();
      if (run.signal.aborted) break;
      if (socket && attempt && typeof attempt === 'object') return this.#decoded(run.job, attempt, socket);
      if (typeof attempt === 'string' && attempt !== 'withdrawn') {
        run.avoid = socket?.backend;
        lossWeight += LOSSES[attempt].weight;
        if (attempt === 'overdue') patience *= 2;
        if (lossWeight >= MAX_LOSS_WEIGHT) return { kind: 'failed' };
        listener.lost(LOSSES[attempt].cause);
      }
      if (run.priority === 'interim') break;
      if (attempt === 'withdrawn' && run.priority === sentAs) await sleep(RESEND_AFTER_MS);
    }
    return { kind: 'skipped' };
  }

  async #attempt(run: JobRun, socket: JobSocket, lossWeight: number, patience: number): Promise<Attempt> {
    const { tenant } = this.#options;
    run.socket = socket;
    // Last attempts run one at a time, or a job that crashes backends would make those lost with it fail again too.
    const lastChance = lossWeight + LOSSES.died.weight >= MAX_LOSS_WEIGHT;
    const leave = lastChance ? await this.#pool.lastAttempts.enter(tenant, run.signal).catch(() => null) : null;
    const attempt = run.signal.aborted || run.gaveWay ? 'withdrawn' : await this.#send(run, socket, patience);
    leave?.();
    run.socket = undefined;
    void this.#source.finished(socket);
    return attempt;
  }

  #send({ job, priority, request }: JobRun, socket: JobSocket, patience: number): Promise<Attempt> {
    const context = socket.profile.announced?.takesContext ? job.context : undefined;
    const samples = context ? joinSamples([context.samples, job.samples]) : job.samples;
    return socket.run(samples, this.#options.sampleRate, patience, {
      priority,
      language: this.#language(job, socket),
      task: this.#options.task,
      voice: job.voice,
      piece: job.piece,
      context: context && { samples: context.samples.length, text: context.text },
      traceparent: this.#options.traceparent(request),
    });
  }

  /** A second-pass or fallback pool may not know the session's language, and is then left to detect one. */
  #language(job: Job, { profile: { announced } }: JobSocket): string | undefined {
    const language = languageFor(job.language, this.#pool.config.languages);
    return language && serves(announced?.languages ?? undefined, language) ? language : undefined;
  }

  #decoded(job: Job, result: OfflineResult, socket: JobSocket): JobOutcome {
    const language = foundLanguage(result) ?? this.#language(job, socket);
    const words = jobWords(result, job.samples.length, {
      sampleRate: this.#options.sampleRate,
      language,
      capitalsOnly: (text) => socket.profile.announced?.capitalsOnly ?? this.#pool.casing.capitalsOnly(text),
    });
    if (words.length > 0 && !result.ys_log_probs?.length) this.#options.unscored?.();
    return { kind: 'decoded', words, language, vector: result.vector };
  }
}
