const RISE = 0.25;
const HALF_LIFE_MS = 5000;
/** However slow a backend has become, a result that takes this much longer than `stallMs` is a stall. */
const MAX_PACE_MS = 5000;
const CONTENDED_FOR_MS = 2000;

/**
 * How long a backend's results take. The figure rises within a few slow results and falls over seconds, so it stays
 * near the slowest. Only results raise it, so a frozen backend is given no more time.
 */
export class Pace {
  lagMs = 0;
  #heardAtMs = Number.NEGATIVE_INFINITY;
  #lateAtMs = Number.NEGATIVE_INFINITY;

  /** What a session should allow for a result, before it starts to count a stall. */
  get allowanceMs(): number {
    return Math.min(2 * this.lagMs, MAX_PACE_MS);
  }

  get silentForMs(): number {
    return performance.now() - this.#heardAtMs;
  }

  get contended(): boolean {
    return performance.now() - this.#lateAtMs < CONTENDED_FOR_MS;
  }

  /** Starts afresh from a canary's figure. */
  reset(lagMs: number): void {
    this.lagMs = lagMs;
    this.#heardAtMs = performance.now();
  }

  /** `late`: it kept a live stream waiting. */
  heard(lagMs: number, late: boolean, nowMs: number): void {
    const weight = lagMs > this.lagMs ? RISE : 1 - 2 ** ((this.#heardAtMs - nowMs) / HALF_LIFE_MS);
    this.lagMs += (Math.min(lagMs, MAX_PACE_MS) - this.lagMs) * weight;
    this.#heardAtMs = nowMs;
    if (late) this.#lateAtMs = nowMs;
  }

  /** One session gave up after this long, while others were being served. The rest should be more patient. */
  overloaded(waitedMs: number): void {
    this.lagMs = Math.max(this.lagMs, Math.min(waitedMs, MAX_PACE_MS) / 2);
    this.#lateAtMs = performance.now();
  }
}

/** A decode has a fixed cost, of about as much as this length of audio. */
const OVERHEAD_SECONDS = 2;
/** Assumed until a job has brought words, for a server that has not timed itself. */
const UNMEASURED_MS_PER_SECOND = 250;
const JOB_RISE = 0.5;
const JOB_FALL = 0.1;

export interface SentJob {
  readonly seconds: number;
  readonly sentAtMs: number;
}

/** How long an offline backend's jobs take, weighted towards the slow ones, and which jobs this gateway has there. */
export class JobPace {
  readonly sent = new Set<SentJob>();
  /** How long jobs have waited before their decode, behind other gateways' too. */
  readonly #queue = new Pace();
  #msPerSecond: number | undefined;
  #answeredAtMs = Number.NEGATIVE_INFINITY;

  /** A decode cannot be interrupted, so the most urgent job may still wait this long. */
  get longestMs(): number {
    return Math.max(0, ...[...this.sent].map(({ seconds }) => this.decodeMs(seconds)));
  }

  /** How long a job that is sent now may wait for its decode to begin. */
  get queueMs(): number {
    return Math.max(this.longestMs, this.#queue.allowanceMs);
  }

  /** Starts afresh from the time that a clip took. */
  reset({ audioMs, decodeMs }: { audioMs: number; decodeMs: number }): void {
    this.#msPerSecond = decodeMs / (audioMs / 1000 + OVERHEAD_SECONDS);
  }

  decodeMs(seconds: number): number {
    return (this.#msPerSecond ?? UNMEASURED_MS_PER_SECOND) * (seconds + OVERHEAD_SECONDS);
  }

  /** How long the job has waited with no other job being decoded meanwhile. */
  waitedMs({ sentAtMs }: SentJob): number {
    return performance.now() - Math.max(sentAtMs, this.#answeredAtMs);
  }

  /** `spoken`: it brought words. One that brought none may not have been through the model. */
  decoded(job: SentJob, spoken: boolean, decodeMs: number = this.waitedMs(job)): void {
    this.#answeredAtMs = performance.now();
    this.#queue.heard(Math.max(0, this.#answeredAtMs - job.sentAtMs - decodeMs), false, this.#answeredAtMs);
    const measured = decodeMs / (job.seconds + OVERHEAD_SECONDS);
    const known = this.#msPerSecond ?? measured;
    if (spoken) this.#msPerSecond = known + (measured - known) * (measured > known ? JOB_RISE : JOB_FALL);
  }
}
