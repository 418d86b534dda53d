import type { Activity, ActivityDetector } from '../../contract/activity.js';
import type { ClientSample, WallMs } from '../../contract/clocks.js';
import type { CutRequest } from '../../contract/leg.js';
import type { Checkpoint, Origin, SpeechStarted, UtteranceEnd, Word } from '../events.js';
import type { Lengths } from '../lengths.js';
import type { SessionOptions } from '../options.js';
import { CutRequests } from './cut-requests.js';
import { Sounds } from './sounds.js';

/** How long before its vowel a word may begin, and how long it is taken to when another sound hides that. */
const LONGEST_CONSONANT_MS = 300;
const USUAL_CONSONANT_MS = 100;
/** A voice agent sends Finalize a fixed time after speech ends: Pipecat's is 200 ms. This many such lags are kept. */
const LAGS_KEPT = 3;
/** A pause that outlasts the longest of them by this much is not one that the client will end. */
const LAG_MARGIN_MS = 150;

/** A request whose audio has not all been judged yet. */
type Unplaced = Omit<CutRequest, 'soundEnd'>;

interface Pause {
  readonly start: ClientSample;
  /** How far into it a request is expected. Infinity if none is. */
  readonly requestAfter: number;
}

/** The turn detector, for those who only read it. */
export type TurnView = Pick<
  Readonly<TurnDetector>,
  'limit' | 'horizon' | 'silentTo' | 'quiet' | 'gates' | 'open' | 'endedBy' | 'stopping' | 'endpointing' | 'pause'
> & {
  readonly sounds: Pick<Sounds, 'first' | 'lastEnd' | 'within'>;
  readonly requests: Pick<CutRequests, 'head' | 'firstAsked' | 'lastEndpointIn'>;
};

/**
 * Follows the caller: where there is sound, where speech starts and pauses, and where cuts are asked for. It alone
 * decides speech starts, endpoints, utterance ends and which silence is withheld from the recognizer.
 */
export class TurnDetector {
  /** The pause that makes an endpoint. Null when there are none. */
  endpointing: number | null = null;
  /** Words have been cut since a turn last ended. */
  open: boolean;
  readonly sounds: Sounds;
  readonly requests = new CutRequests();
  /** Silence is withheld from the recognizer. */
  readonly gates: boolean;
  readonly #minEndpointingMs: number;
  readonly #detector: ActivityDetector;
  readonly #lengths: Lengths;
  readonly #utteranceEnd: number;
  readonly #resumedAt: ClientSample;
  readonly #unplaced: Unplaced[] = [];
  /** Speech starts that have not been announced. */
  readonly #onsets: ClientSample[] = [];
  /** Where the sound that is going on began, until it is known to be a voice. */
  #soundStart: ClientSample | null = null;
  /** A pause becomes `idle` when it is long enough for an endpoint. Any speech restarts it, so pauses never add up. */
  #state: 'idle' | 'speaking' | 'pausing' | 'ended' = 'idle';
  /** How long after the end of speech the client's last Finalizes came, in samples. */
  #lags: readonly number[] = [];
  #now: WallMs;
  #received: ClientSample;
  /** The end of the audio that the voice activity detector has given its verdicts on. */
  #judged: ClientSample;
  #speechEnd: ClientSample = 0;
  #lastRequestAt: ClientSample;
  #stopAt: ClientSample = Number.POSITIVE_INFINITY;
  #lastWordEnd: ClientSample;
  #utteranceOpen: boolean;

  constructor(options: SessionOptions, lengths: Lengths, from: Checkpoint, now: WallMs) {
    this.sounds = new Sounds(from.cut);
    this.gates = options.gateSilence;
    this.#minEndpointingMs = options.minEndpointingMs;
    this.#detector = options.detector;
    this.#lengths = lengths;
    this.#utteranceEnd = lengths.ofMs(options.utteranceEndMs ?? Infinity);
    this.#now = now;
    this.#received = this.#judged = from.replayFrom;
    this.#resumedAt = this.#lastRequestAt = this.#lastWordEnd = from.cut;
    this.open = this.#utteranceOpen = from.turnOpen;
    this.setEndpointing(options.endpointingMs);
  }

  /** The end of the audio that may be worked on: what the detector has judged, plus any unfinished frame. */
  get horizon(): ClientSample {
    return Math.min(this.#received, this.#judged + this.#detector.frameSamples - 1, this.#stopAt);
  }

  /** The horizon, or the position of the oldest request if that is earlier. */
  get limit(): ClientSample {
    return Math.min(this.requests.head?.at ?? Number.POSITIVE_INFINITY, this.horizon);
  }

  /** There is only silence from the last cut to here. */
  get silentTo(): ClientSample {
    return Math.min(this.sounds.first, this.limit);
  }

  /** There has been only silence since the last cut. */
  get quiet(): boolean {
    return this.sounds.first >= this.limit;
  }

  get stopping(): boolean {
    return this.#stopAt < Number.POSITIVE_INFINITY;
  }

  /** Some request for a cut is still unanswered. */
  get asked(): boolean {
    return this.#unplaced.length > 0 || this.requests.head !== undefined;
  }

  /** The pause that the caller is in or may be starting, while nothing has asked for a cut after the speech. */
  get pause(): Pause | null {
    const inSpeech = this.#state === 'speaking' || this.#state === 'pausing';
    if (!inSpeech || this.asked || this.#speechEnd <= this.#lastRequestAt) return null;
    return { start: this.#speechEnd, requestAfter: Math.min(this.#expectedLag, this.endpointing ?? Infinity) };
  }

  /** The earliest position at which more audio could change anything here. */
  get changesAt(): ClientSample {
    if (this.#state === 'idle' || this.#soundStart !== null) return this.#received + this.#lengths.onsetDelay;
    // Speech may start again, and the pause after it is then a new one.
    const fresh = this.#state === 'speaking' && this.#speechEnd > this.#lastRequestAt;
    return Math.min(this.#speechEnd + this.#longPause, fresh ? Infinity : this.#received + this.#lengths.shortPause);
  }

  setEndpointing(ms: number | null): void {
    this.endpointing = ms === null ? null : this.#lengths.ofMs(Math.max(ms, this.#minEndpointingMs));
  }

  hear(samples: Int16Array, now: WallMs): void {
    this.#now = now;
    this.#received += samples.length;
    this.#detector.push(samples, this.#onVerdict);
  }

  /** Asks for a cut. It joins the requests once the audio before it has been judged. */
  request(cause: CutRequest['cause'], at: ClientSample, now: WallMs): void {
    this.#unplaced.push({ cause, at, requestedAt: now });
    this.#placeRequests();
  }

  /** Lets no audio after `position` be worked on, nor any after the first request that a client waits for. */
  stop(position: ClientSample): void {
    // Verdicts that are still owed will come too late, so their audio counts as sound.
    if (this.#received - this.#judged >= this.#detector.frameSamples) {
      this.sounds.add(this.#judged, this.#received, true);
      this.#judged = this.#received;
      this.#placeRequests();
    }
    this.#stopAt = Math.min(this.#stopAt, position, this.#received, this.requests.firstAsked?.at ?? position);
    this.requests.dropEndpointsAfter(this.#stopAt);
  }

  /** Where noise hides a pause, a lack of words ends a turn or an utterance. `words` are those not cut yet. */
  endedBy(words: readonly Word[], decoded: ClientSample): 'turn' | 'utterance' | null {
    const wordless = decoded - (words.at(-1)?.end ?? this.#lastWordEnd);
    const outlasts = (length: number): boolean => wordless >= Math.max(length, this.#lengths.wordSettles);
    if ((words.length > 0 || this.open) && outlasts(this.endpointing ?? Infinity)) return 'turn';
    return words.length > 0 && outlasts(this.#utteranceEnd) ? 'utterance' : null;
  }

  cutAt({ origin, words, endsTurn }: { origin: Origin; words: readonly Word[]; endsTurn: boolean }): void {
    this.sounds.cutAt(origin.cut);
    this.#lastWordEnd = words.at(-1)?.end ?? this.#lastWordEnd;
    this.open = (this.open || words.length > 0) && !endsTurn;
    this.#utteranceOpen ||= words.length > 0;
  }

  /** Says once that no word followed the last for `utterance_end_ms`. There is none before `wordlessTo`. */
  takeUtteranceEnd(wordlessTo: ClientSample): UtteranceEnd | null {
    if (!this.#utteranceOpen || wordlessTo - this.#lastWordEnd < this.#utteranceEnd) return null;
    this.#utteranceOpen = false;
    return { type: 'utteranceEnd', lastWordEnd: this.#lastWordEnd };
  }

  takeSpeechStart(before: ClientSample): SpeechStarted | null {
    const [at] = this.#onsets;
    if (at === undefined || at >= before) return null;
    this.#onsets.shift();
    return { type: 'speechStarted', at };
  }

  /** How far into the present pause a Finalize is expected. Infinity if none is. */
  get #expectedLag(): number {
    const { ofMs, shortPause } = this.#lengths;
    if (this.#judged - this.#speechEnd > Math.max(...this.#lags) + ofMs(LAG_MARGIN_MS)) return Infinity;
    // A very short lag leaves no time to speculate. It may only mean that noise followed the last word, so it is left out.
    return Math.min(...this.#lags.filter((lag) => lag > shortPause));
  }

  get #longPause(): number {
    return this.endpointing ?? this.#lengths.preRoll;
  }

  readonly #onVerdict = (activity: Activity, voiced = true): void => {
    if (this.#state === 'ended') return;
    const start = this.#judged;
    this.#judged += this.#detector.frameSamples;
    if (activity !== 'floor') this.sounds.add(start, this.#judged, activity === 'speech');
    if (activity === 'speech') this.#hearSpeech(start, voiced);
    else if (this.#state !== 'idle') this.#hearPause();
    if (this.#unplaced.length > 0) this.#placeRequests();
  };

  #hearSpeech(at: ClientSample, voiced: boolean): void {
    if (this.#state === 'idle' && at >= this.#resumedAt) this.#soundStart = at;
    this.#state = 'speaking';
    this.#speechEnd = this.#judged;
    if (!voiced || this.#soundStart === null) return;
    const { ofMs } = this.#lengths;
    const beganWithWord = at - this.#soundStart <= ofMs(LONGEST_CONSONANT_MS);
    this.#onsets.push(beganWithWord ? this.#soundStart : at - ofMs(USUAL_CONSONANT_MS));
    this.#soundStart = null;
  }

  #hearPause(): void {
    this.#state = this.#judged - this.#speechEnd < this.#longPause ? 'pausing' : 'idle';
    if (this.#state === 'pausing') return;
    this.#soundStart = null;
    // The frame that straddles a Finalize is judged after it, and is not new speech.
    const unanswered = this.#speechEnd - this.#detector.frameSamples >= this.#lastRequestAt;
    if (unanswered && this.endpointing !== null) {
      this.#place({ cause: 'endpoint', at: this.#judged, requestedAt: this.#now });
    }
  }

  #placeRequests(): void {
    for (let request = this.#unplaced[0]; request; request = this.#unplaced[0]) {
      if (Math.min(request.at, this.#received) - this.#judged >= this.#detector.frameSamples) return;
      this.#unplaced.shift();
      this.#place(request);
      if (request.cause === 'close') this.#state = 'ended';
    }
  }

  #place(request: Unplaced): void {
    // A resumed client may not have sent all of the overlap yet.
    const at = Math.max(request.at, this.#lastRequestAt);
    if (request.cause === 'finalize' && this.#speechEnd > this.#lastRequestAt) {
      this.#lags = [...this.#lags, at - this.#speechEnd].slice(-LAGS_KEPT);
    }
    this.#lastRequestAt = at;
    const inSpeech = at - this.#speechEnd < this.#lengths.shortPause;
    this.requests.add({ ...request, at, soundEnd: Math.min(this.sounds.lastEnd, at), inSpeech });
  }
}
