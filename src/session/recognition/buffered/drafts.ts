import type { ClientSample, WallMs } from '../../../contract/clocks.js';
import { letters } from '../../alignment.js';
import type { Range } from '../../events.js';
import { type OfflinePool, RangeJob } from '../../offline/range-job.js';
import { wordSounds } from '../../offline/speech.js';
import { guessAt } from '../guess.js';
import type { RecognitionContext } from '../recognition.js';

const INTERIM_EVERY_MS = 1000;
/** A decode cannot be interrupted, so interims leave the backend free for the answer most of the time. */
const INTERIM_EVERY_PACES = 3;

/** Decodes the open piece before it ends: for interims, and at the start of a pause in case that is its end. */
export class Drafts {
  readonly #context: RecognitionContext;
  readonly #pool: OfflinePool;
  #latest: { readonly job: RangeJob; readonly guess: boolean; shown: boolean } | null = null;
  /** How far the audio had come when the last began. */
  #begunAt: ClientSample = 0;
  #unchanged: { readonly text: string; readonly since: ClientSample; readonly to: ClientSample } | null = null;

  constructor(context: RecognitionContext, pool: OfflinePool) {
    this.#context = context;
    this.#pool = pool;
  }

  /** The audio over which drafts have had words, and no new one. */
  get wordless(): Range | null {
    return this.#unchanged && { start: this.#unchanged.since, end: this.#unchanged.to };
  }

  /** Begins a job on `heard`, the open piece so far, if one is due. */
  consider(heard: Range, interims: boolean, now: WallMs): void {
    const { turn, lengths } = this.#context;
    const latest = this.#latest;
    if (latest && latest.job.outcome !== 'skipped' && this.#covers(latest.job, turn.limit)) return;
    const paceMs = this.#pool.runner.paceMs(heard.end - heard.start);
    // A guess that is made while a sound goes on would be out of date with the next frame.
    const guess = turn.limit >= guessAt(this.#context, paceMs) && this.#silentAround(turn.limit, turn.limit);
    const interval = lengths.ofMs(Math.max(INTERIM_EVERY_MS, INTERIM_EVERY_PACES * paceMs));
    const free = latest?.job.outcome !== null;
    if (!guess && !(interims && free && turn.limit - Math.max(this.#begunAt, heard.start) >= interval)) return;

    this.#drop();
    this.#begunAt = turn.limit;
    const job = new RangeJob(this.#context, this.#pool, heard, guess ? 'ahead' : 'interim', now);
    this.#latest = { job, guess, shown: false };
    if (guess) this.#context.report({ type: 'guess', outcome: 'made' });
  }

  /** The draft that has been decoded since the last call. */
  takeDecoded(): RangeJob | null {
    const latest = this.#latest;
    if (!latest || latest.shown || latest.job.outcome !== 'decoded') return null;
    latest.shown = true;
    const { words, heard } = latest.job;
    const text = words.map((word) => letters(word.text)).join(' ');
    const since = this.#unchanged?.text === text ? this.#unchanged.since : heard.end;
    this.#unchanged = text ? { text, since, to: heard.end } : null;
    return latest.job;
  }

  /** The open piece ends at `end`. Gives the draft that can serve as its job: one that no word can have followed. */
  finish(end: ClientSample | null): RangeJob | null {
    const latest = this.#latest;
    this.#unchanged = null;
    // An interim that is still under way may yet be skipped.
    const sure = latest && (latest.job.outcome === 'decoded' || (latest.guess && latest.job.outcome === null));
    if (!latest || !sure || end === null || latest.job.heard.end > end || !this.#covers(latest.job, end)) {
      this.#drop();
      return null;
    }
    this.#latest = null;
    if (latest.guess) this.#context.report({ type: 'guess', outcome: 'used' });
    return latest.job;
  }

  #covers({ heard }: RangeJob, end: ClientSample): boolean {
    return heard.end < end ? this.#silentAround(heard.end, end) : this.#context.turn.gates;
  }

  /** The last of a job's audio may not have been judged when it was sent, so the silence must begin before `from`. */
  #silentAround(from: ClientSample, end: ClientSample): boolean {
    const { turn, lengths } = this.#context;
    return turn.gates && wordSounds(this.#context, { start: from - lengths.onsetDelay, end }).length === 0;
  }

  #drop(): void {
    this.#latest?.job.cancel();
    if (this.#latest?.guess) this.#context.report({ type: 'guess', outcome: 'wasted' });
    this.#latest = null;
  }
}
