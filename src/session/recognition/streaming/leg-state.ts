import { resultsDue, samplesFor } from '../../../contract/chunk-grid.js';
import { type ClientSample, type LegSample, NEVER, type WallMs } from '../../../contract/clocks.js';
import type { CutRequest, Hypothesis, Leg, LegTiming, LegWord } from '../../../contract/leg.js';
import { ANCHOR_WORDS } from '../../alignment.js';
import type { AnchorWord, Origin, Range, Word } from '../../events.js';
import { seamOf } from '../../offline/seams.js';
import { clip } from '../../ranges.js';
import type { RecognitionContext } from '../recognition.js';
import { type LegSeam, stopAfter, wordsAfter } from './leg-seam.js';
import type { Crashes } from './replay.js';
import { Timeline } from './timeline.js';

/** Enough to keep a recognizer busy. The C++ server has no backpressure, so sending is paced by its results. */
const CHUNKS_IN_FLIGHT = 3;
/** A word's delay is taken to be the tail. A longer tail than this is for a model's slowest words, or its last stop. */
const MAX_WORD_DELAY_MS = 600;

let scratch = new Int16Array(0);

/** One leg, as the session sees it: what it has heard, what it owes, and which of its words are new. */
export class LegState {
  /** The next of the client's samples to go. */
  cursor: ClientSample;
  /** `Done` has gone out. */
  finishing = false;
  /** The words that have not been delivered. It is the same array until they change. */
  open: readonly LegWord[] = [];
  readonly timeline: Timeline;
  readonly timing: LegTiming;
  readonly openedAt: WallMs;
  /** A replay hears its overlap unbroken, or the seam would not be where the checkpoint says. */
  readonly ungatedUntil: ClientSample;
  readonly connection: Leg;
  /** How long after a word's first sound the model typically writes it. */
  readonly wordDelay: number;
  /** How much later than it is dated a word may have been written: a chunk, if the server gives no times. */
  readonly blur: number;
  readonly #context: RecognitionContext;
  readonly #crashes: Crashes;
  readonly #tolerance: number;
  readonly #leadIn: number;
  #sent: LegSample = 0;
  #seam: LegSeam;
  /** Its last result, with all that it has written. */
  #latest: Hypothesis = { words: [], results: 0, terminal: false };
  /** The last request that padding was sent for, and the count of results that answers it. */
  #padded: { readonly request: CutRequest; readonly results: number } | null = null;
  #waitingSince: WallMs;

  constructor(context: RecognitionContext, crashes: Crashes, leg: Leg, origin: Origin, now: WallMs) {
    const { lengths } = context;
    const { chunk, leadIn, tail, wordTimes } = leg.timing;
    const { cut, replayFrom, phase, anchor } = origin;
    const toGrid = phase === null ? 0 : (((phase - leadIn) % chunk) + chunk) % chunk;
    this.#context = context;
    this.#crashes = crashes;
    this.#leadIn = leadIn + toGrid;
    this.cursor = replayFrom;
    this.timeline = new Timeline(this.#leadIn, replayFrom);
    this.timing = leg.timing;
    this.openedAt = now;
    this.ungatedUntil = anchor ? cut + tail : replayFrom;
    this.connection = leg;
    this.blur = wordTimes ? 0 : chunk;
    this.wordDelay = Math.min(tail, lengths.ofMs(MAX_WORD_DELAY_MS));
    // A cut by an offline model has no chunk grid, and lies by words' midpoints. So text counts for more than time.
    const offline = anchor !== null && phase === null;
    this.#tolerance = lengths.second / (offline ? 1 : 4) + this.blur;
    this.#waitingSince = now;
    const at = anchor ? this.#legPositionOf(cut) + this.wordDelay / (offline ? 2 : 1) : Number.NEGATIVE_INFINITY;
    this.#seam = seamOf(origin, at, lengths);
  }

  /** Where the leg will hear the sample at the cursor. */
  get position(): LegSample {
    return Math.max(this.#sent, this.#leadIn);
  }

  /** Where the client's audio completes the next window. */
  get nextWindowAt(): ClientSample {
    return this.cursor + this.#nextWindowEnd - this.position;
  }

  /** Whether the leg has answered enough to be sent more. */
  get hasRoom(): boolean {
    return this.#unanswered < (this.#backlog && this.connection.contended ? 1 : CHUNKS_IN_FLIGHT);
  }

  get decoded(): LegSample {
    return this.#latest.results * this.timing.chunk;
  }

  /** Every word that ends before this has been written. */
  get settled(): ClientSample {
    return this.timeline.toClient(this.decoded - this.timing.tail);
  }

  /** The word before this open one, whether or not it has been delivered. */
  wordBefore(index: number): LegWord | undefined {
    return this.#latest.words[this.#latest.words.length - this.open.length + index - 1];
  }

  get lateStop(): string | undefined {
    return stopAfter(this.#seam, this.#latest.words);
  }

  /** Padding has gone out for the head request. It no longer counts once a Finalize has absorbed its endpoint. */
  get flushing(): boolean {
    return this.#padded !== null && this.#padded.request === this.#context.turn.requests.head;
  }

  /** The client's audio that the next result would be the first to need. */
  get outstanding(): Range | null {
    if (!this.#owesResult) return null;
    const { results } = this.#latest;
    const end = this.timeline.toClient(samplesFor(this.timing, results + 1));
    const start = this.timeline.toClient(results === 0 ? 0 : samplesFor(this.timing, results));
    // Gated silence may lie between the two, and was never heard.
    return { start: Math.max(start, end - this.timing.window), end };
  }

  /** How long its next result should take, on a healthy backend. */
  get paceMs(): number {
    // After Done, the Python server decodes all that is left before it sends a result.
    const folded = this.finishing && !this.timing.wordTimes;
    return this.connection.paceMs * (folded ? Math.max(1, (this.#padded?.results ?? 0) - this.#latest.results) : 1);
  }

  get stallAt(): WallMs {
    return this.#owesResult ? this.#waitingSince + this.paceMs + this.#context.options.stallMs : NEVER;
  }

  hasWindowBefore(limit: ClientSample): boolean {
    return Math.max(limit, this.cursor) >= this.nextWindowAt;
  }

  accept(hypothesis: Hypothesis, now: WallMs): void {
    if (hypothesis.words !== this.#latest.words) this.open = wordsAfter(this.#seam, hypothesis.words, this.#tolerance);
    this.#latest = hypothesis;
    this.#waitingSince = now;
  }

  /** Sends the audio a whole window at a time, since a recognizer can do nothing with less. */
  forward(now: WallMs): void {
    const limit = this.#limit;
    while (!this.finishing && this.hasWindowBefore(limit) && this.hasRoom)
      this.#sendTo(this.#nextWindowEnd, limit, now);
  }

  /** Pads as for a request that is yet to come, and stays open to more audio. Gives the number of zeros that it took. */
  flushAhead(limit: ClientSample, soundEnd: ClientSample, now: WallMs): number {
    const addedBefore = this.position - this.cursor;
    this.#pad(limit, this.#legPositionOf(soundEnd) + this.timing.tail, false, now);
    return this.position - this.cursor - addedBefore;
  }

  /**
   * Works towards the answer to `request`, which needs the tail after its sound decoded. Returns true once the open words
   * are that answer. `speculated`: the tail was flushed ahead, so the reply to `Done` need not be waited for.
   */
  resolve(request: CutRequest, lastCut: ClientSample, speculated: boolean, now: WallMs): boolean {
    const { options, turn } = this.#context;
    const limit = this.#limit;
    if (this.finishing) return this.#latest.terminal;
    if (this.#padded?.request === request) return this.#latest.results >= this.#padded.results;
    if (this.hasWindowBefore(limit)) return false;
    const rotate = request.cause === 'close' || (request.cause === 'finalize' && options.finalize === 'rotate');
    // The Python server folds all that is undecoded at Done into one result, which would blur its words' times further.
    if (rotate && !this.timing.wordTimes && this.#owesResult) return false;

    if (!this.#owesResult) this.#waitingSince = now;
    const afterSound = this.#legPositionOf(Math.min(request.soundEnd, limit)) + this.timing.tail;
    // All audio before this is decoded too. With the gate off, a client's request covers what passed for silence.
    const decodeTo = turn.gates || request.cause === 'endpoint' ? lastCut : turn.limit;
    const target = Math.max(afterSound, this.#legPositionOf(decodeTo), this.#seam.boundary);
    const ready = this.decoded >= target && (!rotate || speculated);
    if (!ready) {
      this.#padded = { request, results: this.#pad(limit, target, rotate, now) };
      this.connection.hurry(request);
    }
    if (rotate) {
      this.finishing = true;
      this.connection.finish();
    }
    return ready;
  }

  /** Takes the first `count` open words as delivered. They, and no others, were written before `boundary`. */
  commit(count: number, boundary: LegSample): void {
    this.#seam = this.#seamAt(count, boundary);
    this.open = this.open.slice(count);
  }

  /** The seam that such a commit makes, for a checkpoint. */
  anchorAt(count: number, boundary: LegSample): AnchorWord[] {
    const { anchor } = this.#seamAt(count, boundary);
    return anchor.map(({ text, firstToken }) => ({ text, offset: firstToken - boundary }));
  }

  /** The open words on the client's clock. */
  timedWords(): Word[] {
    return this.open.map(({ text, confidence, joined, firstToken, lastToken }) => ({
      text,
      confidence,
      joined,
      start: this.timeline.toClient(firstToken - this.wordDelay),
      end: this.timeline.toClient(lastToken),
    }));
  }

  #seamAt(count: number, boundary: LegSample): LegSeam {
    const { words } = this.#latest;
    const end = words.length - (this.open.length - count);
    // Once a replay has heard another leg's anchor again, its own words mark the seam exactly.
    const replayed = this.#seam.count === undefined && end > 0 && words[end] === this.open[0];
    const anchor = count > 0 || replayed ? words.slice(Math.max(0, end - ANCHOR_WORDS), end) : this.#seam.anchor;
    return { boundary, anchor, count: end };
  }

  /** No audio after this is sent. The head request does not wait for silence that is longer than the tail. */
  get #limit(): ClientSample {
    const { requests, gates, limit } = this.#context.turn;
    if (!requests.head || !gates) return limit;
    return Math.min(limit, Math.max(requests.head.soundEnd, this.ungatedUntil) + this.timing.tail + this.timing.window);
  }

  /** How many results the audio sent so far has yet to bring. */
  get #unanswered(): number {
    return resultsDue(this.timing, this.#sent) - this.#latest.results;
  }

  get #owesResult(): boolean {
    return this.finishing ? !this.#latest.terminal : this.#unanswered > 0;
  }

  get #nextWindowEnd(): LegSample {
    return samplesFor(this.timing, resultsDue(this.timing, this.#sent) + 1);
  }

  /** Audio beyond the head request counts too, or a backlog of short turns would pass for a live call. */
  get #backlog(): boolean {
    return this.#context.audio.end - this.cursor > samplesFor(this.timing, CHUNKS_IN_FLIGHT);
  }

  /** Where the audio before this sample ended for the leg, or will end if nothing more is skipped. */
  #legPositionOf(sample: ClientSample): LegSample {
    return sample > this.cursor ? this.position + (sample - this.cursor) : this.timeline.toLeg(sample);
  }

  /**
   * Sends what is left before `limit`, and just enough zeros for the results to reach `target`. Returns their count.
   * A leg that goes on is sent nothing that it does not need, and keeps the rest for its next window.
   */
  #pad(limit: ClientSample, target: LegSample, lastAudio: boolean, now: WallMs): number {
    const results = Math.ceil(target / this.timing.chunk);
    const needed = samplesFor(this.timing, results);
    const end = lastAudio ? Math.max(needed - this.timing.serverPadding, this.#legPositionOf(limit)) : needed;
    if (end > this.#sent) this.#sendTo(end, limit, now);
    return results;
  }

  /** One message: any lead-in that is owed, the client's audio up to `limit`, then zeros. */
  #sendTo(end: LegSample, limit: ClientSample, now: WallMs): void {
    if (!this.#owesResult) this.#waitingSince = now;
    const length = end - this.#sent;
    const backlog = this.#backlog;
    if (scratch.length < length) scratch = new Int16Array(length);
    const leadIn = Math.min(this.position - this.#sent, length);
    const real = Math.min(length - leadIn, Math.max(0, limit - this.cursor));
    scratch.fill(0, 0, leadIn).fill(0, leadIn + real, length);
    if (real > 0) {
      this.#context.audio.copy(this.cursor, real, scratch, leadIn);
      for (const silenced of clip(this.#crashes.silenced, this.cursor, this.cursor + real)) {
        scratch.fill(0, leadIn + silenced.start - this.cursor, leadIn + silenced.end - this.cursor);
      }
      this.timeline.add(this.#sent + leadIn, this.cursor, real);
    }
    this.cursor += real;
    this.#sent = end;
    this.connection.send(scratch.subarray(0, length), backlog);
  }
}
