import type { ClientSample } from '../../contract/clocks.js';
import type { ServerEventBody, TurnDetection } from '../../protocol/realtime.js';
import type { Final, Interim, SessionEvent, Word } from '../../session/events.js';
import { ENDING_WORDS, endingOf } from '../../text/ending.js';
import { PauseTimer } from '../pause-timer.js';
import { Item } from './item.js';
import { SEMANTIC_PATIENCE_MS } from './settings.js';

/**
 * Turns a session's events into items, one at a time. A commit or a clear is acknowledged when its final comes, so
 * that items stay in the order of their audio however far the client has sent ahead.
 */
export class Turns {
  detection: TurnDetection | null = null;
  /** What each `finalize` that has had no answer stands for, oldest first. */
  readonly #asked: ('commit' | 'clear')[] = [];
  #item = new Item(0);
  #previousId: string | null = null;
  #sampleRate: number;
  /** The seconds of audio that earlier sessions on this socket took. */
  #origin = 0;
  /** Where the last final ended. */
  #cut: ClientSample = 0;
  /** Speech that began after the open item's did. A delayed final may show that it belongs to the next. */
  #laterOnset: ClientSample | null = null;
  #pause: PauseTimer;
  #lastWords: readonly Word[] = [];
  /** The open item's words call for more, so it outlasts an endpoint. */
  #waiting = false;

  constructor(sampleRate: number) {
    this.#pause = new PauseTimer(sampleRate);
    this.#sampleRate = sampleRate;
  }

  ask(what: 'commit' | 'clear'): void {
    this.#asked.push(what);
  }

  /** Goes on with another session, whose positions start again from zero. */
  restart(sampleRate: number): void {
    this.#origin = this.#seconds(this.#cut);
    this.#sampleRate = sampleRate;
    this.#pause = new PauseTimer(sampleRate);
    this.#cut = 0;
    this.#laterOnset = null;
  }

  /** `moving`: the session is closing only so that another can take over. */
  follow(event: SessionEvent, moving: boolean): ServerEventBody[] {
    this.#pause.follow(event);
    return [...this.#tell(event, moving), ...this.#endWait()];
  }

  get #patienceMs(): number {
    return this.detection?.type === 'semantic_vad' ? SEMANTIC_PATIENCE_MS[this.detection.eagerness] : 0;
  }

  #endWait(): ServerEventBody[] {
    const { elapsedMs } = this.#pause;
    const over = this.#waiting && this.detection !== null && elapsedMs !== null && elapsedMs >= this.#patienceMs;
    return over ? this.#complete(this.#pause.positionAfter(this.#patienceMs)) : [];
  }

  #tell(event: SessionEvent, moving: boolean): ServerEventBody[] {
    if (event.type === 'final') return this.#final(event, moving);
    if (event.type === 'interim') return this.#interim(event);
    if (event.type !== 'speechStarted') return [];
    if (this.#item.speechStarted) this.#laterOnset = event.at;
    return this.#startSpeech(event.at);
  }

  #interim({ start, words, settled }: Interim): ServerEventBody[] {
    // Words that are ahead of a final which is still on its way may be the next item's.
    return start > this.#cut ? [] : this.#delta(words.slice(0, settled));
  }

  #final(final: Final, moving: boolean): ServerEventBody[] {
    const { cause, words, end } = final;
    const asked = cause === 'finalize' ? this.#asked.shift() : undefined;
    this.#cut = end;
    if (asked === 'clear') return [{ type: 'input_audio_buffer.cleared' }, ...this.#nextItem()];

    const gaps = final.gaps.map((gap) => ({ start: this.#seconds(gap.start), end: this.#seconds(gap.end) }));
    const item = this.#item;
    const started = words[0] ? this.#startSpeech(words[0].start) : [];
    item.addFinal(words, gaps, final.truncated);
    const closes = cause === 'close' && (!moving || item.speechStarted);
    const turnEnded = cause === 'endpoint' || closes || (final.speechFinal && this.detection !== null);
    if (words.length > 0) {
      this.#lastWords = [...this.#lastWords, ...words].slice(-ENDING_WORDS);
      const unfinished = final.midNumber || endingOf(this.#lastWords, final.language) === 'unfinished';
      this.#waiting = this.#patienceMs > 0 && unfinished;
    }
    const waits = this.#waiting && !closes;
    if (!asked && (!turnEnded || waits || item.empty)) return [...started, ...this.#delta([])];
    return [...started, ...this.#complete(end)];
  }

  #complete(end: ClientSample): ServerEventBody[] {
    const item = this.#item;
    const ended = [...item.stopSpeech(this.#seconds(end)), ...item.complete(this.#seconds(end), this.#previousId)];
    this.#previousId = item.id;
    return [...ended, ...this.#nextItem()];
  }

  #delta(settled: readonly Word[]): ServerEventBody[] {
    if (this.#asked[0] === 'clear') return [];
    return [...(settled[0] ? this.#startSpeech(settled[0].start) : []), ...this.#item.delta(settled)];
  }

  #nextItem(): ServerEventBody[] {
    const onset = this.#laterOnset;
    this.#item = new Item(this.#seconds(this.#cut));
    this.#laterOnset = null;
    this.#lastWords = [];
    this.#waiting = false;
    return onset !== null && onset >= this.#cut ? this.#startSpeech(onset) : [];
  }

  #startSpeech(at: ClientSample): ServerEventBody[] {
    if (!this.detection) return [];
    const paddingMs = this.detection.type === 'server_vad' ? this.detection.prefix_padding_ms : 0;
    return this.#item.startSpeech(this.#seconds(at) - paddingMs / 1000);
  }

  #seconds(position: ClientSample): number {
    return this.#origin + position / this.#sampleRate;
  }
}
