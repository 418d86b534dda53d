// The text stage stands between one channel's session and its dialect, and turns spoken words into written ones.
//
// Words become tokens (`tokens.ts`). Redaction (`redact/`) comes first, so that no other option sees a secret, and it
// alone remembers earlier finals. Key terms (`terms/`), formatting (`english/`) and `replace` then follow as steps,
// which `settings.ts` chooses. A step can also say that the next words may change its result. The session then holds a
// final back, and an interim does not count those words as settled.
import type { Checkpoint, Final, Interim, SessionEvent, Word } from '../session/events.js';
import { ENDING_WORDS } from './ending.js';
import { isUnfinished } from './english/format.js';
import { Redactor } from './redact/redactor.js';
import type { Step, TextSettings } from './settings.js';
import { type Token, tokensOf, wordOf } from './tokens.js';

/** Bounds the finals of a file that wait for the end of a number. */
const MAX_WAITING_FINALS = 64;

export class TextStage {
  readonly #redactor: Redactor | undefined;
  readonly #urgent: boolean;
  #settings: TextSettings;
  #built: Step[] | undefined;
  #waiting: Final[] = [];

  /** `channels` is how many the request has, each with a stage of its own. */
  constructor(settings: TextSettings, urgent: boolean, resume: Checkpoint | null, channels = 1) {
    this.#settings = settings;
    this.#urgent = urgent;
    if (settings.redact.size > 0) {
      this.#redactor = new Redactor(settings.redact, resume && { memory: resume.text }, channels > 1);
    }
  }

  /** Redaction stays as the stream began. */
  configure(settings: TextSettings): void {
    this.#settings = settings;
    this.#built = undefined;
  }

  /** Whether a final that no client asked for should wait, and go out as one with the words that follow. */
  holdsBack(words: readonly Word[], cause: Final['cause']): boolean {
    if (this.#passesThrough) return false;
    const tail = tokensOf(words.slice(-ENDING_WORDS));
    if (cause === 'length') return this.#mayGoOn(tail) || (this.#redactor?.endsOpen(tail) ?? false);
    // Someone waits for the end of a turn, so only a number that is plainly unfinished delays it.
    return this.#settings.awaitsNumbers && isUnfinished(tail);
  }

  /** The events to pass on, in order. A stream that was not `closedByClient` may go on elsewhere after its last final. */
  take(event: SessionEvent, closedByClient: boolean): readonly SessionEvent[] {
    if (this.#passesThrough) return [event];
    if (event.type === 'interim') return [this.#interim(event)];
    if (event.type === 'ended') return [...this.#release(closedByClient), event];
    if (event.type !== 'final') return [event];
    this.#waiting.push(event);
    return this.#awaitsMore(event) ? [] : this.#release(closedByClient);
  }

  /** Built when words come, so that a flood of `Configure` messages costs little. */
  get #steps(): Step[] {
    this.#built ??= this.#settings.buildSteps();
    return this.#built;
  }

  get #passesThrough(): boolean {
    return this.#steps.length === 0 && !this.#redactor;
  }

  #write(spoken: readonly Token[]): readonly Token[] {
    return this.#steps.reduce((tokens, step) => step.apply(tokens), spoken);
  }

  #mayGoOn(spoken: readonly Token[]): boolean {
    return spoken.length > 0 && this.#steps.some((step) => step.mayGoOn?.(spoken));
  }

  /** A file's finals can wait for the rest of a number, so that a harmless one is not masked for being incomplete. */
  #awaitsMore({ cause }: Final): boolean {
    if (this.#urgent || cause === 'close' || this.#waiting.length >= MAX_WAITING_FINALS) return false;
    return this.#redactor?.isUndecided(tokensOf(this.#waiting.flatMap(({ words }) => words))) ?? false;
  }

  #release(closedByClient: boolean): Final[] {
    const finals = this.#waiting.splice(0);
    const spoken = tokensOf(finals.flatMap(({ words }) => words));
    const lossy = finals.some(({ truncated, gaps }) => truncated || gaps.length > 0);
    const last = closedByClient && finals.at(-1)?.cause === 'close';
    const tokens = this.#redactor?.final(spoken, { last, lossy }) ?? spoken;
    const text = this.#redactor?.memory;
    let from = 0;
    return finals.map((final, index) => {
      // A mask that spans finals goes with the one that it began in.
      let to = index === finals.length - 1 ? tokens.length : from;
      while (to < tokens.length && (tokens[to] as Token).start < final.end) to++;
      const words = this.#write(tokens.slice(from, to)).map(wordOf);
      from = to;
      const midNumber = this.#settings.english && isUnfinished(tokensOf(final.words.slice(-ENDING_WORDS)));
      const lateStop = this.#settings.punctuate ? final.lateStop : undefined;
      const checkpoint = text ? { ...final.checkpoint, text } : final.checkpoint;
      return { ...final, words, midNumber, lateStop, checkpoint };
    });
  }

  /** The count of words that will not change stops at a mask, and at words that the next ones may rewrite. */
  #interim(interim: Interim): Interim {
    const spoken = tokensOf(interim.words);
    const redacted = this.#redactor?.interim(spoken) ?? spoken;
    const written = this.#write(redacted);
    let count = 0;
    while (count < interim.settled && spoken[count] === redacted[count]) count++;
    while (this.#mayGoOn(spoken.slice(Math.max(0, count - ENDING_WORDS), count))) count--;
    const sure = this.#write(spoken.slice(0, count));
    const differs = sure.findIndex(({ text }, at) => text !== written[at]?.text);
    return { ...interim, words: written.map(wordOf), settled: differs < 0 ? sure.length : differs };
  }
}
