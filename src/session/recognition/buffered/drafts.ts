// A caller waits for the last decode of a turn, so an offline model is set to work before the turn ends. A draft is a
// decode of the open piece so far. It gives an interim. A speculative one begins in a pause, and is the answer if that
// pause proves to be the end of the turn. If the caller talks on, a draft can still settle the words well behind them.
import type { ClientSample, WallMs } from '../../../contract/clocks.js';
import type { JobPriority, JobRunner } from '../../../contract/job.js';
import type { Range } from '../../events.js';
import type { RangeJob } from '../../offline/range-job.js';
import { powerOf, wordSounds } from '../../offline/speech.js';
import type { RecognitionContext } from '../recognition.js';
import { beforeLastSentence, midSentence, type Settling } from './settling.js';

const INTERIM_EVERY_MS = 500;
/** A decode cannot be interrupted. One that takes longer than this leaves the backend free for twice the excess. */
const QUICK_DECODE_MS = 450;
/** A draft of at least `fromMs` settles words. If none has run when the open piece reaches `byMs`, one is started. */
const SETTLE = { fromMs: 5600, byMs: 6400 };
/** A wrong speculation holds up the right one, so the pause that starts one is at least this part of a decode's time. */
const PAUSE_PER_DECODE = 0.15;
/** On a backend that cannot give up a draft, wrong speculations may add this share to the audio that it decodes. */
const WASTE_ALLOWED = 0.08;
/** A voice agent sends its Finalize this long after speech. */
const USUAL_FINALIZE_LAG_MS = 200;
/** A last word dies away for up to `ms` after it has fallen by 30 dB, and a model needs none of that. */
const FADE = { power: 0.001, ms: 300, frameMs: 10 };
/** Sound 40 dB under the piece's loudest is breath or echo, however long it lasts. */
const AUDIBLE_POWER = 0.0001;

interface DraftOptions {
  readonly runner: Pick<JobRunner, 'paceMs' | 'takesContext'>;
  readonly interims: boolean;
  start(heard: Range, priority: JobPriority, now: WallMs): RangeJob;
}

interface Draft {
  readonly job: RangeJob;
  readonly speculative: boolean;
  readonly settles: boolean;
  /** How far the audio had come. */
  readonly begunAt: ClientSample;
  shown: boolean;
  /** Its backend may skip it. */
  gaveWay?: true;
  /** Known once it has been decoded. */
  sentenceStart?: Settling | null;
}

export class Drafts {
  readonly #context: RecognitionContext;
  readonly #options: DraftOptions;
  #latest: Draft | null = null;
  /** The next interim is timed from here. A draft that was cancelled or gave way showed nothing, and does not count. */
  #pacedFrom: ClientSample = 0;
  /** The last draft of the open piece had words. */
  #hadWords = false;
  #firstTurn = true;
  /** The samples that wrong speculations may still waste. */
  #allowance = 0;
  /** The open piece's greatest power, and the ends of its last frames that are loud and audible beside that. */
  readonly #loudness = { peak: 0, loudTo: 0, audibleTo: 0, measuredTo: 0 };

  constructor(context: RecognitionContext, options: DraftOptions) {
    this.#context = context;
    this.#options = options;
  }

  /** Begins a job on `heard`, the open piece so far, if one is due. */
  consider(heard: Range, now: WallMs): void {
    const { turn, lengths } = this.#context;
    const { runner, interims } = this.#options;
    const latest = this.#latest;
    // Audio that made backends fail would do so in each later draft, so it waits for the piece's own job (G10).
    if (latest && (latest.job.outcome === 'failed' || this.#serves(latest, heard))) return;
    // The caller has talked on, so this is no longer the answer.
    if (latest?.speculative && !latest.settles) {
      latest.gaveWay = true;
      latest.job.giveWay();
    }
    // A backend that skips an interim is busy, so the next is not sent at once.
    if (latest?.job.outcome === 'skipped' && !latest.speculative) this.#pacedFrom = latest.begunAt;
    const length = heard.end - heard.start;
    const paceMs = runner.paceMs(length);
    const affordable = runner.takesContext || this.#allowance >= (latest?.speculative ? length : 0);
    const untilSpeculation = affordable ? this.#speculationAt(heard, paceMs) - turn.limit : Infinity;
    const speculative = untilSpeculation <= 0;
    // The sound has just stopped. A decode that began now would still be running when the speculation is due.
    if (!speculative && untilSpeculation < lengths.onsetDelay - lengths.ofMs(FADE.frameMs)) return;
    const settles = runner.takesContext && length >= lengths.ofMs(SETTLE.fromMs);
    const interval = lengths.ofMs(Math.max(INTERIM_EVERY_MS, paceMs + 2 * (paceMs - QUICK_DECODE_MS)));
    const interimDue = interims && heard.end - Math.max(this.#pacedFrom, heard.start) >= interval;
    const due = interimDue || (settles && length >= lengths.ofMs(SETTLE.byMs));
    if (!speculative && !(due && latest?.job.outcome !== null)) return;

    this.#drop();
    // A backend may skip an interim, and takes less care over one.
    const job = this.#options.start(heard, speculative || settles ? 'ahead' : 'interim', now);
    this.#latest = { job, speculative, settles, begunAt: turn.limit, shown: false };
    if (speculative) this.#context.report({ type: 'speculation', outcome: 'made' });
  }

  /** The draft that has been decoded since the last call, if it is fit to show. The open piece starts at `cut`. */
  takeDecoded(cut: ClientSample): RangeJob | null {
    const latest = this.#latest;
    if (!latest || latest.shown || latest.job.outcome !== 'decoded') return null;
    const { job, speculative, settles } = latest;
    latest.shown = true;
    this.#pacedFrom = latest.begunAt;
    // An interim is decoded only once, and a model sometimes stays blank. One such decode takes back no words.
    const lapse = !speculative && !settles && job.words.length === 0 && this.#hadWords;
    this.#hadWords = job.words.length > 0;
    if (lapse) return null;
    if ((speculative || settles) && this.#options.runner.takesContext) {
      const unsettled = { start: Math.max(cut, job.heard.start), end: job.heard.end };
      latest.sentenceStart = beforeLastSentence(this.#context, unsettled, job.words);
    }
    return job;
  }

  /** Hands over a draft that settles words, once the caller has talked on past it. `heard` gives the open piece. */
  takeOutgrown(heard: () => Range | null): (Settling & { readonly job: RangeJob }) | null {
    const latest = this.#latest;
    if (!latest || !(latest.sentenceStart || latest.settles) || latest.job.outcome === 'failed') return null;
    const open = heard();
    if (!open || this.#serves(latest, open)) return null;
    const job = this.#take(latest, 'wasted');
    return { job, ...(latest.sentenceStart ?? midSentence(this.#context, job.heard.end)) };
  }

  /** The open piece has ended. Gives the draft that can be the job for `heard`, if there is one. */
  finish(heard: Range | null): RangeJob | null {
    const latest = this.#latest;
    const serves = latest && heard && latest.job.outcome !== 'failed' && latest.job.heard.end <= heard.end;
    const job = serves && this.#serves(latest, heard) ? this.#take(latest, 'used') : null;
    this.#drop();
    this.#hadWords = false;
    this.#loudness.peak = 0;
    if (heard) this.#allowance += WASTE_ALLOWED * (heard.end - heard.start);
    if (heard && this.#context.turn.requests.head) this.#firstTurn = false;
    return job;
  }

  /** Where to begin on the answer so that it is ready when it is asked for. A later start wastes less on a hesitation. */
  #speculationAt(heard: Range, paceMs: number): ClientSample {
    const { turn, lengths, options } = this.#context;
    const learnt = turn.pause && (this.#firstTurn ? lengths.ofMs(USUAL_FINALIZE_LAG_MS) : turn.pause.requestAfter);
    // A backend that can give up a draft risks little, so it begins as soon as it can after every sound.
    const expected = this.#options.runner.takesContext ? 0 : (learnt ?? Infinity);
    if (!options.answerAhead || expected === Infinity) return Number.POSITIVE_INFINITY;
    const shortest = Math.max(lengths.onsetDelay, lengths.ofMs(PAUSE_PER_DECODE * paceMs));
    return this.#wordsEnd(heard) + Math.max(shortest, expected - lengths.ofMs(paceMs));
  }

  /** Whether a draft has all the words in `heard`. The last of its audio may not have been judged when it was sent. */
  #serves({ job, speculative, settles, gaveWay }: Draft, heard: Range): boolean {
    if ((!speculative && !settles) || (gaveWay && job.outcome !== 'decoded')) return false;
    return job.heard.end >= heard.end || this.#wordsEnd(heard) <= job.heard.end - this.#context.lengths.onsetDelay;
  }

  /** The end of the last sound that could be a word. Infinity when silence is not judged. */
  #wordsEnd(heard: Range): ClientSample {
    const { turn, lengths, audio } = this.#context;
    if (!turn.gates) return Number.POSITIVE_INFINITY;
    const loudness = this.#loudness;
    const frame = lengths.ofMs(FADE.frameMs);
    for (let start = Math.max(loudness.measuredTo, heard.start); start + frame <= heard.end; start += frame) {
      const power = powerOf(audio, { start, end: start + frame });
      loudness.peak = Math.max(loudness.peak, power);
      loudness.measuredTo = start + frame;
      if (power >= loudness.peak * FADE.power) loudness.loudTo = start + frame;
      if (power >= loudness.peak * AUDIBLE_POWER) loudness.audibleTo = start + frame;
    }
    const soundEnd = Math.min(wordSounds(this.#context, heard).at(-1)?.end ?? heard.start, loudness.audibleTo);
    const faded = soundEnd > loudness.loudTo && soundEnd - loudness.loudTo <= lengths.ofMs(FADE.ms);
    return faded ? loudness.loudTo : soundEnd;
  }

  #drop(): void {
    if (this.#latest) this.#take(this.#latest, 'wasted').cancel();
  }

  #take({ job, speculative }: Draft, outcome: 'used' | 'wasted'): RangeJob {
    this.#latest = null;
    if (speculative) this.#context.report({ type: 'speculation', outcome });
    if (speculative && outcome === 'wasted') this.#allowance -= job.heard.end - job.heard.start;
    return job;
  }
}
