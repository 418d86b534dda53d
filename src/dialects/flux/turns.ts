import type { ClientSample } from '../../contract/clocks.js';
import { transcriptOf } from '../../protocol/common.js';
import type { ServerMessageBody, Thresholds, TurnInfo } from '../../protocol/flux.js';
import type { Final, SessionEvent, Word } from '../../session/events.js';
import { type Ending, endingOf } from '../../text/ending.js';
import { rounded } from '../deepgram/words.js';
import { PauseTimer } from '../pause-timer.js';

/** The core flushes the recognizer in a pause of this length, so the words are whole before they are judged. */
export const ENDPOINT_MS = 300;

/** One minus Flux's default threshold, and the silence after which the confidence reaches that threshold. */
const DEFAULT_DOUBT = 0.3;
const SILENCE_MS: Readonly<Record<Ending, number>> = {
  finished: 200,
  unclear: 360,
  doubtful: 1100,
  unfinished: 1500,
  preamble: 2500,
};

/** The confidence that a turn has ended rises with the silence, at a pace that the last words set. */
function confidenceAfter(silenceMs: number, ending: Ending): number {
  return 1 - DEFAULT_DOUBT ** (silenceMs / SILENCE_MS[ending]);
}

/** Infinite for a confidence of 1. */
function silenceFor(confidence: number, ending: Ending): number {
  return Math.ceil((SILENCE_MS[ending] * Math.log(1 - confidence)) / Math.log(DEFAULT_DOUBT));
}

const UPDATE_EVERY_SECONDS = 0.25;
/** Every message repeats its whole turn, so a turn is ended at the first final past this. */
const MAX_TURN_WORDS = 500;

const NO_TURN: ServerMessageBody = {
  type: 'Warning',
  code: 'FORCE_END_TURN_NO_ACTIVE_TURN',
  description: 'ForceEndTurn came while no turn was in progress',
};

/**
 * Flux's turns, from a session's events. It reads no clock, so a burst of audio gives the same turns as a live call.
 *
 *     between --StartOfTurn--> speaking --EagerEndOfTurn--> eager --EndOfTurn--> between
 *                                 ^-------- TurnResumed ------'
 */
export class FluxTurns {
  thresholds: Thresholds;
  /** The one asked for, until a model names another. */
  language: string | undefined;
  readonly #sampleRate: number;
  readonly #pause: PauseTimer;
  readonly #outbox: ServerMessageBody[] = [];
  #state: 'between' | 'speaking' | 'eager' = 'between';
  #index = 0;
  /** The words of the turn's finals, and those of the interim after them. */
  #words: readonly Word[] = [];
  #openWords: readonly Word[] = [];
  #ending: Ending = 'unclear';
  #windowStart: ClientSample = 0;
  #windowEnd: ClientSample = 0;
  #updatePeriod = 0;

  constructor(sampleRate: number, thresholds: Thresholds, language: string | undefined) {
    this.thresholds = thresholds;
    this.language = language;
    this.#sampleRate = sampleRate;
    this.#pause = new PauseTimer(sampleRate);
  }

  follow(event: SessionEvent): ServerMessageBody[] {
    this.#pause.follow(event);
    switch (event.type) {
      case 'clock':
        this.#judge();
        this.#update(event.at);
        break;
      case 'speechStarted':
        // The pause may have been long enough before this sound began.
        this.#judge();
        this.#resume();
        break;
      case 'interim':
        this.#openWords = event.words;
        if (event.words.length > 0) this.#heardWords(event.end);
        break;
      case 'final':
        this.#final(event);
        break;
    }
    return this.#outbox.splice(0);
  }

  /** Null while words are coming. */
  get #silenceMs(): number | null {
    const { elapsedMs } = this.#pause;
    return this.#state === 'between' || elapsedMs === null ? null : ENDPOINT_MS + elapsedMs;
  }

  #final(final: Final): void {
    const { words, cause, end } = final;
    this.#openWords = [];
    if (final.truncated || final.gaps.length > 0) this.#warnOfLoss(final);
    if (words.length > 0) {
      this.language = final.language ?? this.language;
      this.#words = [...this.#words, ...words];
      this.#ending = endingOf(this.#words, { ...final, language: this.language });
      this.#heardWords(end);
    }

    if (cause === 'finalize' || cause === 'close') this.#reach(end);
    if (cause === 'close') this.#tell('Update');
    if (this.#state === 'between') {
      if (cause === 'finalize') this.#outbox.push(NO_TURN);
    } else if (cause === 'finalize' || cause === 'close') this.#end('manual');
    else if (this.#words.length >= MAX_TURN_WORDS) this.#end('timeout');
    else this.#judge();
  }

  #heardWords(end: ClientSample): void {
    this.#reach(end);
    this.#resume();
    if (this.#state !== 'between') return;
    this.#state = 'speaking';
    this.#tell('StartOfTurn');
  }

  #resume(): void {
    if (this.#state !== 'eager') return;
    this.#state = 'speaking';
    this.#tell('TurnResumed');
  }

  /** Each event is dated where the silence grew long enough, however much later that is noticed. */
  #judge(): void {
    const silenceMs = this.#silenceMs;
    if (silenceMs === null) return;
    const { eot_threshold, eager_eot_threshold = 1, eot_timeout_ms } = this.thresholds;
    const sureMs = silenceFor(eot_threshold, this.#ending);
    const endMs = Math.min(sureMs, eot_timeout_ms);
    const eagerMs = silenceFor(eager_eot_threshold, this.#ending);
    const ends = silenceMs >= endMs;
    const mayBeEager = this.#state === 'speaking' && this.#words.length > 0 && (ends || !this.#pause.interrupted);
    if (mayBeEager && eagerMs <= Math.min(silenceMs, endMs)) {
      this.#reach(this.#pause.positionAfter(eagerMs - ENDPOINT_MS));
      this.#state = 'eager';
      this.#tell('EagerEndOfTurn');
    }
    if (!ends) return;
    this.#reach(this.#pause.positionAfter(endMs - ENDPOINT_MS));
    this.#end(sureMs <= eot_timeout_ms ? 'model' : 'timeout');
  }

  #end(trigger: TurnInfo['trigger']): void {
    this.#tell('EndOfTurn', trigger);
    this.#state = 'between';
    this.#index++;
    this.#words = [];
    this.#ending = 'unclear';
    this.#windowStart = this.#windowEnd;
  }

  #update(at: ClientSample): void {
    const period = Math.floor(at / (UPDATE_EVERY_SECONDS * this.#sampleRate));
    if (period <= this.#updatePeriod) return;
    this.#updatePeriod = period;
    this.#reach(at);
    this.#tell('Update');
  }

  #reach(position: ClientSample): void {
    this.#windowEnd = Math.max(this.#windowEnd, position);
  }

  #warnOfLoss({ gaps }: Final): void {
    const seconds = (position: ClientSample): string => (position / this.#sampleRate).toFixed(2);
    const ranges = gaps.map(({ start, end }) => `${seconds(start)} to ${seconds(end)} s`).join(', ');
    const description = ranges ? `this audio was not transcribed: ${ranges}` : 'the last words may be missing';
    this.#outbox.push({ type: 'Warning', code: 'INCOMPLETE', description });
  }

  #tell(event: TurnInfo['event'], trigger?: TurnInfo['trigger']): void {
    const rate = this.#sampleRate;
    const words = starred([...this.#words, ...this.#openWords]);
    const speaks =
      event === 'StartOfTurn' || event === 'TurnResumed' || (event === 'Update' && this.#pause.interrupted);
    this.#outbox.push({
      type: 'TurnInfo',
      event,
      turn_index: this.#index,
      audio_window_start: Math.min(this.#windowStart, words[0]?.start ?? Infinity) / rate,
      audio_window_end: this.#windowEnd / rate,
      transcript: transcriptOf(words),
      words: words.map(({ text, confidence, start, end }) => ({
        word: text,
        confidence: rounded(confidence),
        start: start / rate,
        end: end / rate,
      })),
      end_of_turn_confidence: speaks ? 0 : rounded(confidenceAfter(this.#silenceMs ?? 0, this.#ending)),
      trigger,
    });
  }
}

/** Flux writes one `*` for a redacted span, however many masks it took. */
function starred(words: readonly Word[]): Word[] {
  const shown: Word[] = [];
  for (const word of words) {
    const { start, joined } = (word.masked && shown.at(-1)?.masked && shown.pop()) || word;
    shown.push(word.masked ? { ...word, text: word.text.replace(/\[.*\]/, '*'), start, joined } : word);
  }
  return shown;
}
