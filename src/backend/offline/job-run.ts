import { joinSamples } from '../../contract/activity.js';
import type { Job, JobListener, JobOutcome, JobPriority, RunningJob } from '../../contract/job.js';
import type { CutRequest, LegFailure } from '../../contract/leg.js';
import type { OfflineResult } from '../../protocol/sherpa-offline.js';
import { sleep } from '../../store/deadline.js';
import type { SlotOrTicket } from '../../store/slots.js';
import { languageFor, serves } from '../languages.js';
import type { Pool } from '../pool.js';
import type { Backend } from '../servers/backend.js';
import type { SlotSession } from '../sharing/demand.js';
import { foundLanguage, jobWords } from '../words/job-words.js';
import type { Attempt, JobSocket, Loss } from './job-socket.js';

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

/** Where a session's jobs get a connection to run on. */
export interface SlotSource {
  /** The one that it is on, or was on last. */
  readonly backend: Backend | undefined;
  /** Gives a socket that is ready. Null when the job is cancelled, or is an interim that would have to wait. */
  borrow(job: JobRun): Promise<JobSocket | null>;
  /** Follows every `borrow` that gave a socket. */
  finished(socket: JobSocket): void;
  /** The job on this socket is no longer wanted. */
  drop(socket: JobSocket): void;
  /** Resolves once the backends have let go of its connections. */
  release(): Promise<void>;
}

export interface JobsOptions extends SlotSession {
  /** `call`: a live session on this pool. A `secondPass` or a `fallback` serves a live session on another. */
  readonly use: 'call' | 'file' | 'secondPass' | 'fallback';
  /** What admission gave a call or a file. The runner takes charge of it. */
  readonly slot?: SlotOrTicket | undefined;
  readonly owner: string | null;
  readonly sampleRate: number;
  readonly task?: 'transcribe' | 'translate' | undefined;
  /** Words have come with no probabilities. */
  unscored?(): void;
  /** The trace context for an engine: of the session, or of the answer that is awaited. */
  traceparent(request?: CutRequest): string | undefined;
}

/** One job, from its first attempt to its outcome, on as many backends as that takes. */
export class JobRun implements RunningJob {
  priority: JobPriority;
  /** The backend that it last failed on. */
  avoid: Backend | undefined;
  /** Resolves when it has ended or, once cancelled, has let go of its slot. */
  readonly done: Promise<void>;
  readonly #cancelling = new AbortController();
  readonly signal: AbortSignal = this.#cancelling.signal;
  readonly #pool: Pool;
  readonly #source: SlotSource;
  readonly #options: JobsOptions;
  readonly #job: Job;
  readonly #listener: JobListener;
  #socket: JobSocket | undefined;
  #request: CutRequest | undefined;
  #lossWeight = 0;
  #overdues = 0;

  constructor(pool: Pool, source: SlotSource, options: JobsOptions, job: Job, listener: JobListener) {
    this.#pool = pool;
    this.#source = source;
    this.#options = options;
    this.#job = job;
    this.#listener = listener;
    this.priority = job.priority;
    this.done = this.#run().then((outcome) => {
      if (!this.signal.aborted) listener.ended(outcome);
    });
  }

  hurry(request: CutRequest): void {
    this.#request = request;
    if (this.priority === 'answer') return;
    this.priority = 'answer';
    // If it is still in the server's queue, it is sent again with its new priority.
    this.#socket?.withdraw();
  }

  giveWay(): void {
    if (this.priority === 'interim') return;
    this.priority = 'interim';
    this.#socket?.withdraw();
  }

  cancel(): void {
    if (this.signal.aborted) return;
    this.#cancelling.abort();
    if (this.#socket) this.#source.drop(this.#socket);
  }

  async #run(): Promise<JobOutcome> {
    if (this.#job.samples.length === 0) return { kind: 'decoded', words: [], language: undefined };
    while (!this.signal.aborted) {
      const sentAs = this.priority;
      const socket = await this.#source.borrow(this);
      const attempt = socket && (await this.#attempt(socket));
      if (this.signal.aborted) break;
      if (socket && attempt?.kind === 'decoded') return this.#decoded(attempt.result, socket);
      if (attempt?.kind === 'lost') {
        this.avoid = socket?.backend;
        this.#lossWeight += LOSSES[attempt.loss].weight;
        if (attempt.loss === 'overdue') this.#overdues++;
        if (this.#lossWeight >= MAX_LOSS_WEIGHT) return { kind: 'failed' };
        this.#listener.lost(LOSSES[attempt.loss].cause);
      }
      if (this.priority === 'interim') break;
      if (attempt?.kind === 'withdrawn' && this.priority === sentAs) await sleep(RESEND_AFTER_MS);
    }
    return { kind: 'skipped' };
  }

  async #attempt(socket: JobSocket): Promise<Attempt> {
    this.#socket = socket;
    // Last attempts run one at a time, or a job that crashes backends would make those lost with it fail again too.
    const lastChance = this.#lossWeight + LOSSES.died.weight >= MAX_LOSS_WEIGHT;
    const leave = lastChance ? await this.#pool.lastAttempts.enter(this.#options.tenant) : undefined;
    const attempt: Attempt = this.signal.aborted ? { kind: 'withdrawn' } : await this.#send(socket);
    leave?.();
    this.#socket = undefined;
    this.#source.finished(socket);
    return attempt;
  }

  #send(socket: JobSocket): Promise<Attempt> {
    const { sampleRate, task } = this.#options;
    const context = socket.profile.announced?.takesContext ? this.#job.context : undefined;
    return socket.run({
      samples: context ? joinSamples([context.samples, this.#job.samples]) : this.#job.samples,
      sampleRate,
      patience: 2 ** this.#overdues,
      options: {
        priority: this.priority,
        language: this.#language(socket),
        task,
        voice: this.#job.voice,
        piece: this.#job.piece,
        context: context && { samples: context.samples.length, text: context.text },
        traceparent: this.#options.traceparent(this.#request),
      },
    });
  }

  /** A second-pass or fallback pool may not know the session's language, and is then left to detect one. */
  #language({ profile: { announced } }: JobSocket): string | undefined {
    const language = languageFor(this.#job.language, this.#pool.config.languages);
    return language && serves(announced?.languages ?? undefined, language) ? language : undefined;
  }

  #decoded(result: OfflineResult, socket: JobSocket): JobOutcome {
    const language = foundLanguage(result) ?? this.#language(socket);
    const words = jobWords(result, this.#job.samples.length, {
      sampleRate: this.#options.sampleRate,
      language,
      capitalsOnly: (text) => socket.profile.announced?.capitalsOnly ?? this.#pool.casing.capitalsOnly(text),
    });
    if (words.length > 0 && !result.ys_log_probs?.length) this.#options.unscored?.();
    return { kind: 'decoded', words, language, vector: result.vector };
  }
}
