import type { ClientSample } from '../../contract/clocks.js';
import type { ServerEventBody, TurnDetection } from '../../protocol/realtime.js';
import type { Final, Interim, Range, SessionEvent, TurnEnded, Word } from '../../session/events.js';
import { ENDING_WORDS, type Ending, endingOf } from '../../text/ending.js';
import { PauseTimer } from '../pause-timer.js';
import { Item } from './item.js';
import { SEMANTIC_PATIENCE_MS } from './settings.js';

/** The share of `semantic_vad`'s extra wait that each kind of ending gets. */
const PATIENCE: Readonly<Record<Ending, number>> = {
  finished: 0,
  unclear: 0,
  doubtful: 0.4,
  unfinished: 1,
  preamble: 1,
};

/** A commit or a clear, whose `finalize` has had no answer. */
interface Ask {
  readonly what: 'commit' | 'clear';
  acknowledged: boolean;
}

/** An item that takes no more audio, and waits for its text. It ends at the answer to `ask`, or else at `end`. */
interface Committed {
  readonly item: Item;
  readonly end: ClientSample;
  readonly ask: Ask | undefined;
}

/**
 * Turns a session's events into items. One item is open, and takes the audio. It is committed where the audio is cut,
 * and completed when the finals have reached that cut. Only the oldest item gets deltas, since clients join them
 * whatever their item, so items stay in the order of their audio however far the client has sent ahead.
 */
export class Turns {
  detection: TurnDetection | null = null;
  /** Both are oldest first. */
  readonly #asks: Ask[] = [];
  readonly #committed: Committed[] = [];
  #item = new Item(0);
  #previousId: string | null = null;
  #sampleRate: number;
  /** The seconds of audio that earlier sessions on this socket took. */
  #origin = 0;
  readonly #seconds = (position: ClientSample): number => this.#origin + position / this.#sampleRate;
  /** Where the last final ended. */
  #cut: ClientSample = 0;
  /** Speech that began after the open item's did. A delayed final may show that it belongs to the next. */
  #laterOnset: ClientSample | null = null;
  #pause: PauseTimer;
  #lastWords: readonly Word[] = [];
  /** Set while the open item's words call for more, so that it outlasts an endpoint. */
  #waitingAfter: Ending | null = null;

  constructor(sampleRate: number) {
    this.#pause = new PauseTimer(sampleRate);
    this.#sampleRate = sampleRate;
  }

  /** Call it just before the `finalize`. Without turn detection no event can come between, so a commit goes at once. */
  ask(what: Ask['what']): ServerEventBody[] {
    const ask = { what, acknowledged: false };
    const next = this.#asks.every(({ acknowledged }) => acknowledged) && !this.#item.speechStarted;
    this.#asks.push(ask);
    return what === 'commit' && next && !this.detection ? this.#commit(this.#cut, ask) : [];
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

  /** With `semantic_vad`, ends an item whose wait for more words is over. */
  #endWait(): ServerEventBody[] {
    const { detection } = this;
    const { elapsedMs } = this.#pause;
    if (!this.#waitingAfter || !detection || elapsedMs === null) return [];
    const mostMs = detection.type === 'semantic_vad' ? SEMANTIC_PATIENCE_MS[detection.eagerness] : 0;
    const patienceMs = mostMs * PATIENCE[this.#waitingAfter];
    return elapsedMs >= patienceMs ? this.#complete(this.#pause.positionAfter(patienceMs)) : [];
  }

  #tell(event: SessionEvent, moving: boolean): ServerEventBody[] {
    if (event.type === 'final') return this.#final(event, moving);
    if (event.type === 'interim') return this.#interim(event);
    // Until a commit is answered, the session tells only of the audio before it.
    if (this.#asks[0]?.acknowledged) return [];
    if (event.type === 'turnEnded') return this.#turnEnded(event);
    if (event.type !== 'speechStarted') return [];
    if (this.#item.speechStarted) this.#laterOnset = event.at;
    return this.#startSpeech(event.at);
  }

  /** With `semantic_vad`, only the words can tell whether a pause ends the turn. */
  #turnEnded({ cause, at }: TurnEnded): ServerEventBody[] {
    const [ask] = this.#asks;
    if (cause === 'finalize') return ask?.what === 'commit' ? this.#commit(at, ask) : [];
    return this.detection?.type === 'server_vad' && this.#item.speechStarted ? this.#commit(at) : [];
  }

  #interim({ start, words, settled }: Interim): ServerEventBody[] {
    // Words that are ahead of a final which is still on its way may be the next item's.
    if (start > this.#cut) return [];
    const [oldest] = this.#committed;
    const sure = words.slice(0, settled);
    return oldest ? oldest.item.delta(sure.filter((word) => word.start < oldest.end)) : this.#delta(sure);
  }

  #final(final: Final, moving: boolean): ServerEventBody[] {
    const ask = final.cause === 'finalize' ? this.#asks.shift() : undefined;
    const events: ServerEventBody[] = [];
    let rest = final;
    this.#cut = final.end;
    // A final that was held back for the end of a number may span several items.
    for (let oldest = this.#committed[0]; oldest; oldest = this.#committed[0]) {
      const { item, end } = oldest;
      const owns = ({ start }: Range): boolean => start < end || end >= final.end;
      item.addFinal({ ...rest, words: rest.words.filter(owns), gaps: rest.gaps.filter(owns) }, this.#seconds);
      rest = { ...rest, words: rest.words.filter((word) => !owns(word)), gaps: rest.gaps.filter((gap) => !owns(gap)) };
      const whole = final.cause === 'close' || (oldest.ask ? oldest.ask === ask : end <= final.end);
      if (!whole) return [...events, ...item.delta()];
      events.push(...this.#completeOldest(Math.min(end, final.end)));
      if (ask ? oldest.ask === ask : end >= final.end && final.cause !== 'close') return events;
    }
    return [...events, ...this.#finalOfOpenItem(rest, ask, moving)];
  }

  #finalOfOpenItem(final: Final, ask: Ask | undefined, moving: boolean): ServerEventBody[] {
    const { cause, words, end } = final;
    if (ask?.what === 'clear') return [{ type: 'input_audio_buffer.cleared' }, ...this.#nextItem(end)];

    const item = this.#item;
    const started = words[0] ? this.#startSpeech(words[0].start) : [];
    item.addFinal(final, this.#seconds);
    const closes = cause === 'close' && (!moving || item.speechStarted);
    const turnEnded = cause === 'endpoint' || closes || (final.speechFinal && this.detection !== null);
    if (words.length > 0) {
      this.#lastWords = [...this.#lastWords, ...words].slice(-ENDING_WORDS);
      const ending = endingOf(this.#lastWords, final);
      this.#waitingAfter = this.detection?.type === 'semantic_vad' && PATIENCE[ending] > 0 ? ending : null;
    }
    const waits = this.#waitingAfter && !closes;
    if (!ask && (!turnEnded || waits || item.empty)) return [...started, ...this.#delta([])];
    return [...started, ...this.#complete(end)];
  }

  /** Ends the open item, whose text is all at hand. */
  #complete(end: ClientSample): ServerEventBody[] {
    return [...this.#close(end), ...this.#completeOldest(end), ...this.#nextItem(this.#cut)];
  }

  /** Ends the open item ahead of its text. */
  #commit(at: ClientSample, ask?: Ask): ServerEventBody[] {
    if (ask) ask.acknowledged = true;
    return [...this.#close(at, ask), ...this.#nextItem(at)];
  }

  #close(at: ClientSample, ask?: Ask): ServerEventBody[] {
    const item = this.#item;
    const events = item.commit(this.#seconds(at), this.#previousId);
    this.#committed.push({ item, end: ask ? Infinity : at, ask });
    this.#previousId = item.id;
    return events;
  }

  #completeOldest(end: ClientSample): ServerEventBody[] {
    const item = this.#committed.shift()?.item;
    (this.#committed[0]?.item ?? this.#item).startNoSoonerThan(this.#seconds(end));
    return item ? [...item.delta(), item.outcome(this.#seconds(end))] : [];
  }

  #delta(settled: readonly Word[]): ServerEventBody[] {
    if (this.#asks[0]?.what === 'clear') return [];
    return [...(settled[0] ? this.#startSpeech(settled[0].start) : []), ...this.#item.delta(settled)];
  }

  #nextItem(start: ClientSample): ServerEventBody[] {
    const onset = this.#laterOnset;
    this.#item = new Item(this.#seconds(start));
    this.#laterOnset = null;
    this.#lastWords = [];
    this.#waitingAfter = null;
    return onset !== null && onset >= start ? this.#startSpeech(onset) : [];
  }

  #startSpeech(at: ClientSample): ServerEventBody[] {
    if (!this.detection) return [];
    const paddingMs = this.detection.type === 'server_vad' ? this.detection.prefix_padding_ms : 0;
    return this.#item.startSpeech(this.#seconds(at) - paddingMs / 1000);
  }
}
