import type { ClientSample, WallMs } from '../../../contract/clocks.js';
import { letters } from '../../alignment.js';
import type { Range } from '../../events.js';
import { type OfflinePool, RangeJob } from '../../offline/range-job.js';
import { wordSounds } from '../../offline/speech.js';
import { guessAt, type RecognitionContext } from '../recognition.js';

const INTERIM_EVERY_MS = 1000;
/** A decode cannot be interrupted, so interims leave the backend free for the answer most of the time. */
const INTERIM_EVERY_PACES = 3;
/** A wrong guess decodes the whole piece in vain, so guessing stops while that is more than this part of the useful work. */
const WASTE_ALLOWED = 0.08;

interface Draft {
  readonly job: RangeJob;
  readonly guess: boolean;
  /** The samples that a guess has wasted, if the caller goes on. */
  readonly stake: number;
  shown: boolean;
}

/** Decodes the open piece before it ends: for interims, and at the start of a pause in case that is its end. */
export class Drafts {
  readonly #context: RecognitionContext;
  readonly #pool: OfflinePool;
  #latest: Draft | null = null;
  /** The samples that wrong guesses may still waste. */
  #allowance = 0;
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
    const length = heard.end - heard.start;
    const paceMs = this.#pool.runner.paceMs(length);
    const due = this.#allowance >= (latest?.stake ?? 0) && turn.limit >= guessAt(this.#context, paceMs);
    // A guess that is made while a sound goes on would be out of date with the next frame.
    const guess = due && this.#silentAround(turn.limit, turn.limit);
    const interval = lengths.ofMs(Math.max(INTERIM_EVERY_MS, INTERIM_EVERY_PACES * paceMs));
    const free = latest?.job.outcome !== null;
    // A wrong guess is shown in place of the next interim, so it is waste only as far as that was not yet due.
    const interimDue = interims ? Math.min(1, (turn.limit - Math.max(this.#begunAt, heard.start)) / interval) : 0;
    if (!guess && !(free && interimDue === 1)) return;

    this.#drop();
    this.#begunAt = turn.limit;
    const job = new RangeJob(this.#context, this.#pool, heard, guess ? 'ahead' : 'interim', now);
    this.#latest = { job, guess, stake: length * (1 - interimDue), shown: false };
    this.#allowance += WASTE_ALLOWED * length * interimDue;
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

  /**
   * The open piece ends at `end`, with `heard` to be decoded. Gives the draft that can serve as its job: one that no
   * word can have followed.
   */
  finish(end: ClientSample | null, heard: Range | null = null): RangeJob | null {
    const latest = this.#latest;
    if (heard) this.#allowance += WASTE_ALLOWED * (heard.end - heard.start);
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
    this.#allowance -= this.#latest?.stake ?? 0;
    if (this.#latest?.guess) this.#context.report({ type: 'guess', outcome: 'wasted' });
    this.#latest = null;
  }
}
