import type { Job, JobListener, JobOutcome, JobRunner, JobWord } from '../../src/contract/job.js';
import type { Clock } from './clock.js';
import { RATE, type Scenario } from './scenario.js';
import type { JobRecord, Trace } from './trace.js';

const OVERHEAD_MS = 30;

interface Running {
  record: JobRecord;
  listener: JobListener;
  attempt: number;
}

/** An offline pool whose backends lose jobs, go down and fail on poison. It records what it was sent. */
export class FakeOfflinePool implements JobRunner {
  readonly maxSamples: number;
  readonly width: number;
  readonly takesContext: boolean;
  readonly #trace: Trace;
  readonly #clock: Clock;
  readonly #running = new Set<Running>();
  #downUntil = 0;

  constructor(trace: Trace, clock: Clock) {
    this.#trace = trace;
    this.#clock = clock;
    this.maxSamples = trace.scenario.offline.maxSamples;
    this.width = trace.scenario.offline.width;
    this.takesContext = trace.scenario.seed % 2 === 1;
  }

  get available() {
    return this.#clock.now >= this.#downUntil;
  }

  paceMs(samples: number) {
    return OVERHEAD_MS + (this.#trace.scenario.offline.costMs * samples) / RATE;
  }

  run({ samples, priority }: Job, listener: JobListener) {
    const start = samples[0] - 1;
    if (samples.length === 0 || samples.some((value, index) => value !== start + index + 1)) {
      throw new Error('a job is not a range of the audio');
    }
    const alongside = this.#running.size + 1;
    const record: JobRecord = { start, end: start + samples.length, priority, outcome: 'running', alongside };
    const job = { record, listener, attempt: 0 };
    this.#trace.jobs.push(record);
    this.#running.add(job);
    this.#attempt(job);
    return {
      hurry: () => {
        record.priority = 'answer';
      },
      giveWay: () => {
        record.priority = 'interim';
      },
      cancel: () => {
        if (this.#running.delete(job)) record.outcome = 'cancelled';
      },
    };
  }

  loseJobs() {
    for (const job of [...this.#running]) {
      if (!this.#running.has(job)) continue;
      this.#attempt(job);
      job.listener.lost('died');
    }
  }

  goDown(durationMs: number) {
    this.#downUntil = this.#clock.now + durationMs;
    this.loseJobs();
  }

  #attempt(job: Running) {
    const { random } = this.#trace.scenario;
    const attempt = ++job.attempt;
    const takesMs = this.paceMs(job.record.end - job.record.start) * (0.5 + random.next() / 2);
    this.#clock.at(Math.max(this.#clock.now, this.#downUntil) + takesMs, () => {
      if (attempt !== job.attempt || !this.#running.delete(job)) return;
      const outcome = outcomeOf(this.#trace.scenario, job.record);
      job.record.outcome = outcome.kind;
      job.listener.ended(outcome);
    });
  }
}

function outcomeOf(scenario: Scenario, { start, end, priority }: JobRecord): JobOutcome {
  const { random, poison, offline } = scenario;
  if (priority === 'interim' && random.chance(0.3)) return { kind: 'skipped' };
  if (!offline.reliable && poison !== null && poison >= start && poison < end) return { kind: 'failed' };
  return { kind: 'decoded', words: wordsIn(scenario, start, end), language: 'en' };
}

/** A word that the job holds only part of is garbled. */
export function wordsIn({ speech, model, random, offline }: Scenario, from: number, to: number): JobWord[] {
  let earliest = 0;
  const blurred = (position: number) =>
    Math.min(Math.max(position - from + random.int(-offline.jitter, offline.jitter), earliest), to - from);
  return speech.words
    .filter(({ start, end }) => start < to && end > from)
    .map((word) => {
      const whole = word.start >= from && word.end <= to;
      const text = whole ? word.text : model.chinese ? '呃' : 'uh';
      const start = blurred(word.start);
      earliest = start;
      return {
        text: word.fullStop ? `${text}.` : text,
        start,
        end: blurred(word.end),
        confidence: 1,
        joined: model.chinese,
      };
    });
}
