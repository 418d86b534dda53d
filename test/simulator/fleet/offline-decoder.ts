import { CANCEL, JOB } from '../../../src/protocol/sherpa-offline.js';
import { wordsIn } from '../offline-pool.js';
import { RATE } from '../scenario.js';
import type { JobRecord } from '../trace.js';
import type { Decoder, FakeEngine, Peer } from './engine.js';
import { type Part, placeOf } from './plan.js';
import type { Host } from './world.js';

const RANKS = ['answer', 'ahead', 'interim', 'file'];
const OVERHEAD_MS = 20;

export interface EngineJob extends JobRecord {
  /** Undefined for a canary's silence. */
  readonly part: Part | undefined;
}

interface Queued {
  readonly job: EngineJob;
  reply(result: object): void;
}

/** One life of an offline engine's queue: the most urgent job first, and the oldest of equals. No decode is interrupted. */
export class JobQueue {
  readonly #host: Host;
  readonly #speed: { costMs: number; jobsAtOnce: number };
  #waiting: Queued[] = [];
  #decoding = 0;

  constructor(host: Host, speed: { costMs: number; jobsAtOnce: number }) {
    this.#host = host;
    this.#speed = speed;
  }

  add(queued: Queued) {
    if (queued.job.priority === 'interim' && this.#full) return queued.reply({ text: '', skipped: true });
    this.#waiting.push(queued);
    this.#work();
  }

  /** Tells whether it had not begun. */
  remove(queued: Queued) {
    const waited = this.#waiting.includes(queued);
    this.#waiting = this.#waiting.filter((each) => each !== queued);
    return waited;
  }

  get #full() {
    return this.#decoding >= this.#speed.jobsAtOnce;
  }

  #work() {
    this.#waiting.sort((a, b) => RANKS.indexOf(a.job.priority) - RANKS.indexOf(b.job.priority));
    const next = !this.#full && this.#waiting.shift();
    if (!next) return;
    const decodeMs = OVERHEAD_MS + (this.#speed.costMs * (next.job.end - next.job.start)) / RATE;
    this.#decoding++;
    this.#host.after(decodeMs, () => {
      this.#decoding--;
      next.reply({ ...resultOf(next.job), decode_ms: decodeMs });
      this.#work();
    });
  }
}

/** The server's end of one connection to an offline engine. */
export class OfflineDecoder implements Decoder {
  readonly #engine: FakeEngine;
  readonly #queue: JobQueue;
  readonly #peer: Peer;
  #priority = 'answer';
  #open: Queued | undefined;

  constructor(engine: FakeEngine, queue: JobQueue, peer: Peer) {
    this.#engine = engine;
    this.#queue = queue;
    this.#peer = peer;
  }

  text(text: string) {
    if (text.startsWith(JOB)) this.#priority = JSON.parse(text.slice(JOB.length)).priority;
    if (text.startsWith(CANCEL) && this.#queue.remove(this.#open)) this.#open.reply({ text: '', skipped: true });
  }

  hear(samples: Int16Array) {
    if (this.#open) throw new Error('a job was sent before the last was answered');
    const { part, position: start = 0 } = placeOf(this.#engine.plan, samples[0]) ?? {};
    if (part && samples.some((value, index) => (value & 0xffff) !== part.base + start + index + 1))
      throw new Error("a job is not a range of one channel's audio");
    const end = start + samples.length;
    const job: EngineJob = { part, start, end, priority: this.#priority, outcome: 'running', alongside: 1 };
    const queued = {
      job,
      reply: (result: { skipped?: boolean }) => {
        if (this.#open !== queued) return;
        this.#open = undefined;
        this.#peer.message(JSON.stringify({ ...result, draining: this.#engine.draining || undefined }), () => {
          job.outcome = result.skipped ? 'skipped' : 'decoded';
        });
      },
    };
    this.#open = queued;
    this.#engine.jobs.push(job);
    this.#queue.add(queued);
  }

  stop() {
    this.#queue.remove(this.#open);
    this.#open = undefined;
  }
}

function resultOf({ part, start, end }: EngineJob) {
  const words = part ? wordsIn(part.scenario, start, end) : [];
  const tokens = words.map(({ text, joined }) => (joined ? text : ` ${text}`));
  return {
    text: tokens.join('').trim(),
    tokens,
    timestamps: words.map((word) => word.start / RATE),
    durations: words.map((word) => Math.max(1, word.end - word.start) / RATE),
    lang: 'en',
  };
}
