import type { ClientSample, WallMs } from '../../contract/clocks.js';
import type { JobOutcome, JobPriority, JobRunner, Phrase, RunningJob } from '../../contract/job.js';
import type { CutRequest } from '../../contract/leg.js';
import type { Failover, Range, Word } from '../events.js';
import { totalLength } from '../ranges.js';
import type { RecognitionContext } from '../recognition/recognition.js';
import { countBefore } from './seams.js';
import { samplesIn } from './speech.js';

/** With less speech than this, a model often takes one language for another. */
const ENOUGH_FOR_LANGUAGE_MS = 1500;

/** Limits on a phrase that is kept as context. Its length adds to the wait for every short answer. */
const PHRASE = { longestMs: 1400, fewestWords: 3, confidence: 0.8, beforeMs: 80, afterMs: 200 };

export const endsSentence = ({ text }: Word): boolean => /\p{Sentence_Terminal}$/u.test(text);

/** An offline pool, as the core uses it. */
export interface OfflinePool {
  readonly runner: JobRunner;
  /** Calls `note` with the time, which the core has no clock for, and then updates the session. */
  input(note: (now: WallMs) => void): void;
}

/** One range of the log, sent to an offline pool. */
export class RangeJob {
  readonly heard: Range;
  /** Null while it runs. */
  outcome: JobOutcome['kind'] | null = null;
  /** On the client's clock. */
  words: readonly Word[] = [];
  /** When it began, last went to another backend, or ended. */
  changedAt: WallMs;
  readonly #context: RecognitionContext;
  readonly #samples: Int16Array;
  readonly #askedLanguage: string | undefined;
  readonly #running: RunningJob;
  #loss: Pick<Failover, 'cause' | 'failedAt'> | null = null;
  #hurried = false;

  constructor(
    context: RecognitionContext,
    pool: OfflinePool,
    heard: Range,
    priority: JobPriority,
    now: WallMs,
    earlierSpeech?: Phrase,
  ) {
    this.heard = heard;
    this.#context = context;
    this.changedAt = now;
    this.#samples = samplesIn(context.audio, heard);
    this.#askedLanguage = context.language.asked;
    // A model hears a job in the language of the phrase before it, which the client may since have changed.
    const phrase = earlierSpeech?.language === this.#askedLanguage ? earlierSpeech : undefined;
    const language = this.#askedLanguage ?? context.language.found;
    this.#running = pool.runner.run(
      { samples: this.#samples, context: phrase, piece: heard.start, priority, language },
      {
        lost: (cause) =>
          pool.input((failedAt) => {
            this.#loss = { cause, failedAt };
            this.changedAt = failedAt;
          }),
        ended: (outcome) => pool.input((endedAt) => this.#end(outcome, endedAt)),
      },
    );
  }

  /** Its words up to a pause. Only a draft has heard on past the end of its piece. */
  wordsTo(pause: ClientSample): readonly Word[] {
    return pause < this.heard.end ? this.words.slice(0, countBefore(this.words, pause)) : this.words;
  }

  /** The last few words before a pause, if they end a sentence and the model was sure of them. */
  surePhrase(pause: ClientSample): Phrase | undefined {
    const { ofMs } = this.#context.lengths;
    const said = this.wordsTo(pause);
    const last = said.at(-1);
    if (!last || !endsSentence(last)) return undefined;
    const words = said.filter(({ start }) => start >= last.end - ofMs(PHRASE.longestMs));
    if (words.length < PHRASE.fewestWords || words.some((word) => word.confidence < PHRASE.confidence))
      return undefined;
    const from = Math.max(0, (words[0] as Word).start - ofMs(PHRASE.beforeMs) - this.heard.start);
    const samples = this.#samples.slice(from, Math.min(last.end + ofMs(PHRASE.afterMs), pause) - this.heard.start);
    return { samples, text: words.map(({ text }) => text).join(' '), language: this.#askedLanguage };
  }

  hurry(request: CutRequest): void {
    if (this.#hurried || this.outcome) return;
    this.#hurried = true;
    this.#running.hurry(request);
  }

  giveWay(): void {
    if (!this.outcome) this.#running.giveWay();
  }

  cancel(): void {
    if (!this.outcome) this.#running.cancel();
  }

  #end(outcome: JobOutcome, now: WallMs): void {
    const { start, end } = this.heard;
    const { language, lengths } = this.#context;
    this.outcome = outcome.kind;
    this.changedAt = now;
    if (outcome.kind !== 'decoded') return;
    this.words = outcome.words.map((word) => ({ ...word, start: start + word.start, end: start + word.end }));
    const sure = totalLength(this.words) >= lengths.ofMs(ENOUGH_FOR_LANGUAGE_MS);
    if (this.words.length > 0) language.heard(outcome.language, sure);
    if (this.#loss) {
      this.#context.report({ type: 'failover', ...this.#loss, recoveredAt: now, replaySamples: end - start });
    }
  }
}
