// The gateway's side of an offline pool. `PoolJobs` makes a `JobRun` of each job, which tries it on one backend after
// another until it ends. Each try needs a `JobSocket`, the connection in a slot. A call keeps one open (`KeptSlot`),
// and all other work takes a slot for each job (`SlotPerJob`).
import type { Job, JobListener, JobRunner, RunningJob } from '../../contract/job.js';
import { maxJobMs } from '../canary/spec.js';
import type { Pool } from '../pool.js';
import type { Backend } from '../servers/backend.js';
import { JobRun, type JobsOptions, type SlotSource } from './job-run.js';
import { KeptSlot } from './kept-slot.js';
import { SlotPerJob } from './slot-per-job.js';

/** One session's use of an offline pool. */
export class PoolJobs implements JobRunner {
  readonly #pool: Pool;
  readonly #options: JobsOptions;
  readonly #source: SlotSource;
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
    const run = new JobRun(this.#pool, this.#source, this.#options, job, listener);
    this.#runs.add(run);
    void run.done.then(() => this.#runs.delete(run));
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
}
