import { type ClientSample, NEVER, type WallMs } from '../../contract/clocks.js';
import { letters } from '../alignment.js';
import type { Origin } from '../events.js';
import { type OfflinePool, RangeJob } from '../offline/range-job.js';
import { anchorOf, countBefore, countDelivered } from '../offline/seams.js';
import { clamp, fitted } from '../ranges.js';
import type { RecognitionContext } from '../recognition/recognition.js';
import { joined, type Outgoing, type Reviser, type Segment } from './reviser.js';

/** A long turn is decoded in parts. With the segment that ends one, and its overlaps, a part fits Whisper's 30 s. */
const PART_MS = 12_000;
/** A burst of audio ends turns faster than they can be decoded again. Past this many, they go out as streamed. */
const MAX_JOBS = 8;
/** A stream that gets this far ahead of speech at `speed` is a recording. A call that lagged only catches up. */
const RECORDING = { speed: 1.25, leadMs: 5000 };

interface Queued {
  readonly item: Outgoing;
  /** Null for an item that goes on as it is. */
  readonly job: RangeJob | null;
  readonly deadline: WallMs;
}

/** Has an offline pool hear each turn again. Its words replace the streamed ones, unless it is late or fails. */
export class SecondPass implements Reviser {
  readonly rewrites = true;
  readonly #context: RecognitionContext;
  readonly #pool: OfflinePool;
  readonly #queue: Queued[] = [];
  /** The start of a turn, which waits for the rest. */
  #gathered: Segment | undefined;
  /** The cut before the next segment to be queued. */
  #queuedTo: Origin;
  /** The cut before the next segment to be passed on, anchored on the words that went out. */
  #finishedTo: Origin;
  #lead = { ms: 0, at: Number.NEGATIVE_INFINITY };

  constructor(context: RecognitionContext, pool: OfflinePool) {
    this.#context = context;
    this.#pool = pool;
    this.#queuedTo = this.#finishedTo = context.origin;
  }

  get held(): Segment[] {
    return [...this.#queue.map(({ item }) => item), this.#gathered].filter((item) => item?.type === 'segment');
  }

  get busy(): boolean {
    return this.#queue.length > 0;
  }

  get dueAt(): WallMs {
    return this.#queue[0]?.deadline ?? NEVER;
  }

  /** A job copies its audio, so only that of segments yet to be queued is needed. */
  get keepFrom(): ClientSample {
    return this.#queuedTo.replayFrom;
  }

  revise(items: readonly Outgoing[], now: WallMs, impatient: boolean): Outgoing[] {
    for (const item of items) {
      if (item.type === 'segment') this.#gathered = joined(this.#gathered, item);
      if (this.#gathered && (item.type === 'utteranceEnd' || !this.#waitsForMore(this.#gathered))) {
        const job = this.#startJob(this.#gathered, now);
        this.#queue.push({ item: this.#gathered, job, deadline: now + this.#context.options.secondPassTimeoutMs });
        this.#gathered = undefined;
      }
      if (item.type !== 'segment') this.#queue.push({ item, job: null, deadline: now });
    }
    const done: Outgoing[] = [];
    for (let head = this.#queue[0]; head; head = this.#queue[0]) {
      const { item, job, deadline } = head;
      if (job?.outcome === null && !impatient && now < deadline) break;
      this.#queue.shift();
      done.push(item.type === 'segment' ? this.#finish(item, job, now) : item);
    }
    return done;
  }

  close(): void {
    for (const { job } of this.#queue.splice(0)) job?.cancel();
  }

  /** The segment stops in mid-turn, and a model hears a whole turn best. */
  #waitsForMore({ start, origin, endsTurn, words, source }: Segment): boolean {
    const short = origin.cut - start < this.#context.lengths.ofMs(PART_MS);
    return !endsTurn && origin.anchor !== null && words.length > 0 && source === 'stream' && short;
  }

  /** Null when the segment goes out as it is. */
  #startJob({ origin, sound, source, cause, timing }: Segment, now: WallMs): RangeJob | null {
    const { audio, lengths } = this.#context;
    const { runner } = this.#pool;
    const before = this.#queuedTo;
    this.#queuedTo = origin;
    const recording = this.#outrunsTheClock(origin.cut - before.cut, now);
    const jobs = this.#queue.filter(({ job }) => job).length;
    if (!sound || source !== 'stream' || !runner.available || jobs >= MAX_JOBS) return null;

    const start = before.anchor ? before.replayFrom : sound.start;
    const end = Math.min(origin.anchor ? origin.cut + lengths.overlap : sound.end, audio.end);
    if (end <= start || end - start > runner.maxSamples) return null;
    // A recording ends turns many times as often as a call does, so it gets only the time that calls leave (G10).
    const job = new RangeJob(this.#context, this.#pool, { start, end }, recording ? 'file' : 'answer', now);
    const awaited = !recording && timing && cause !== 'length' && cause !== 'silence';
    if (awaited) job.hurry({ cause, requestedAt: timing.requestedAt, at: origin.cut, soundEnd: sound.end });
    return job;
  }

  #finish(segment: Segment, job: RangeJob | null, now: WallMs): Segment {
    const revised = job ? this.#revised(segment, job, now) : segment;
    const { origin, words, source } = revised;
    const rewritten = origin.anchor && source === 'second-pass';
    this.#finishedTo = rewritten ? { ...origin, phase: null, anchor: anchorOf(words, origin.cut) } : origin;
    return revised;
  }

  /** Counts a segment of this length, and tells whether segments come faster than anyone could speak them. */
  #outrunsTheClock(samples: number, now: WallMs): boolean {
    const gainedMs = (1000 * samples) / this.#context.lengths.second - RECORDING.speed * (now - this.#lead.at);
    this.#lead = { ms: clamp(this.#lead.ms + gainedMs, 0, 2 * RECORDING.leadMs), at: now };
    return this.#lead.ms > RECORDING.leadMs;
  }

  #revised(segment: Segment, job: RangeJob, now: WallMs): Segment {
    const { lengths } = this.#context;
    const { start, origin } = segment;
    const timing = segment.timing && { ...segment.timing, answeredAt: now };
    job.cancel();
    // Beside a gap, the stream's last words may not be the last that were said, so only times can place the cut.
    const atCut =
      segment.gaps.length > 0 ? countBefore(job.words, origin.cut) : countDelivered(job.words, origin, lengths);
    const to = origin.anchor ? atCut : job.words.length;
    const words = job.words.slice(countDelivered(job.words, this.#finishedTo, lengths), to);
    // If the second pass finds no words where the stream found some, the stream is more likely right.
    if (words.length === 0 || this.#startsAmongRepeats(segment)) return { ...segment, timing };
    // Audio that a stopping session never sent anywhere stays a gap.
    const gaps = segment.gaps.filter((gap) => gap.end > this.#context.turn.horizon);
    const truncated = segment.truncated && gaps.length > 0;
    const bounds = { start, end: origin.cut };
    return { ...segment, words: fitted(words, bounds), gaps, truncated, timing, source: 'second-pass' };
  }

  /**
   * Streamed words went out up to the middle of a run such as "five five five". Two models date words differently, so
   * only the stream knows how many of the run are left.
   */
  #startsAmongRepeats({ words, gaps }: Segment): boolean {
    const { anchor, phase } = this.#finishedTo;
    if (!anchor?.length || phase === null || gaps.length > 0) return false;
    const [before, last, next] = [anchor.at(-2), anchor.at(-1), words[0]].map((word) => word && letters(word.text));
    return last === before || last === next;
  }
}
