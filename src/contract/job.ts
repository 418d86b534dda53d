// What the session core and offline backends agree on: a range of audio goes in as a job, and its words come out.
import type { CutRequest, LegFailure, UntimedWord } from './leg.js';

/**
 * From the most urgent down. `answer`: a live final waits for it. `ahead`: it will be the answer if the caller says no
 * more. `interim`: it is skipped unless a backend has time to spare. `file`: it waits behind all live work.
 */
export type JobPriority = 'answer' | 'ahead' | 'interim' | 'file';

export interface Phrase {
  readonly samples: Int16Array;
  readonly text: string;
  /** The one that the client had asked for, if any. */
  readonly language?: string | undefined;
}

/** It holds all that it needs of its session, so that any backend can do it or redo it. */
export interface Job {
  /** Mono, at the session's rate. They stay unchanged until the job ends. */
  readonly samples: Int16Array;
  /** The same caller's earlier speech, which a model may hear in front of the job. Its words are not given again. */
  readonly context?: Phrase | undefined;
  /** Jobs with the same number are drafts of one another, of which a backend's load counts only the last. */
  readonly piece?: number;
  readonly priority: JobPriority;
  /** Undefined asks the model to detect it. */
  readonly language: string | undefined;
  /** The audio is a window of one voice, and its vector is wanted in place of words. */
  readonly voice?: boolean;
}

export interface JobWord extends UntimedWord {
  /** In samples from the job's first. They lie inside the job, and starts never fall from word to word. */
  readonly start: number;
  readonly end: number;
}

/** `skipped`: an interim found no spare time. `failed`: it lost too many backends, so no more will try. */
export type JobOutcome =
  | {
      readonly kind: 'decoded';
      readonly words: readonly JobWord[];
      readonly language: string | undefined;
      readonly vector?: readonly number[] | undefined;
    }
  | { readonly kind: 'skipped' }
  | { readonly kind: 'failed' };

/** Neither is called from inside `run`, or after `cancel`. */
export interface JobListener {
  /** Its backend was lost, and the job goes to another as soon as there is one. */
  lost(cause: LegFailure): void;
  /** The last call. While no backend is up, it does not come. */
  ended(outcome: JobOutcome): void;
}

export interface RunningJob {
  /** Raises it to `answer`, for this request. */
  hurry(request: CutRequest): void;
  /** Has it skipped, unless its decode has begun. */
  giveWay(): void;
  cancel(): void;
}

/**
 * A job is overdue only when it has taken this many times its pace. An engine may hear doubtful audio several times
 * over, and its machine may be slow for a moment.
 */
export const PACE_MARGIN = 4;

/** One session's use of an offline pool. */
export interface JobRunner {
  /** The longest job that the pool's model hears whole. */
  readonly maxSamples: number;
  /** How many jobs are worth running at once. At least one. */
  readonly width: number;
  /** The model's word times and confidences are good enough to tell a job's words from those of its context. */
  readonly takesContext: boolean;
  /** Some backend is up, though it may be busy. */
  readonly available: boolean;
  /** How long a job of this length should take on a healthy backend, including its wait in the queue. */
  paceMs(samples: number): number;
  run(job: Job, listener: JobListener): RunningJob;
}
