import type { ClientSample, WallMs } from '../../../contract/clocks.js';
import { type JobPriority, PACE_MARGIN, type Phrase } from '../../../contract/job.js';
import type { CutRequest } from '../../../contract/leg.js';
import type { Origin, Range, WordSource } from '../../events.js';
import { type OfflinePool, RangeJob } from '../../offline/range-job.js';
import { onsetBefore, speechIn, wordSounds } from '../../offline/speech.js';
import { totalLength } from '../../ranges.js';
import type { Answer, OpenText, OwnCut, Recognition, RecognitionContext } from '../recognition.js';
import { DecodedText } from './decoded-text.js';
import { Drafts } from './drafts.js';
import { findPieceEnd, type PieceEnd } from './piece-end.js';

/** Whisper skips words in longer pieces, and shorter ones cost more. */
const PIECE_MS = 15_000;
/** Settled words go out as a final once they span this, which bounds the audio that is kept for a replay. */
const LONGEST_FINAL_MS = 10_000;
/** While a job waits, this is how often the pool is asked whether any backend is up. */
const OUTAGE_POLL_MS = 500;

export interface BufferedOptions {
  readonly pool: OfflinePool;
  readonly source: Extract<WordSource, 'buffered' | 'fallback'>;
  /** The client shows interims, which cost a decode each. */
  readonly interims: boolean;
}

interface Piece {
  readonly end: PieceEnd;
  /** Where the audio that the next piece hears may start. */
  readonly replayFrom: ClientSample;
  /** Null for one that holds no speech. */
  readonly job: RangeJob | null;
}

/**
 * Recognition by an offline model. The audio is split into pieces, at requests and in pauses, and each piece that holds
 * speech is a job. A file's jobs run several at once, and their words are taken in order. On a call, `Drafts` also
 * decodes the open piece before it ends, for interims and to have the answer ready.
 */
export class Buffered implements Recognition {
  readonly text: DecodedText;
  readonly #context: RecognitionContext;
  readonly #options: BufferedOptions;
  readonly #drafts: Drafts;
  readonly #pieces: Piece[] = [];
  /** Where the open piece starts, and where its job's audio starts, which is earlier if they overlap. */
  #open: Pick<Origin, 'cut' | 'replayFrom'> & { readonly inSpeech: boolean };
  /** The end of the last decoded piece, until the cut there has been made. */
  #pendingCut: PieceEnd | null = null;
  /** The caller's last phrase that the model was sure of. */
  #earlierSpeech: Phrase | undefined;
  #checkedAt: WallMs = 0;
  #unservedSince: WallMs | null = null;

  /** It starts at the context's origin. `draft` is what another recognition had heard since. */
  constructor(context: RecognitionContext, options: BufferedOptions, draft?: OpenText) {
    const { origin, lengths } = context;
    this.text = new DecodedText(lengths, origin, draft ?? { words: [], decoded: origin.cut });
    this.#context = context;
    this.#options = options;
    this.#drafts = new Drafts(context, {
      interims: options.interims,
      runner: options.pool.runner,
      start: (heard, priority, now) => this.#start(heard, priority, now),
    });
    this.#open = { cut: origin.cut, replayFrom: origin.replayFrom, inSpeech: origin.anchor !== null };
  }

  get sentTo(): ClientSample {
    return Math.max(this.#open.cut, this.text.decoded);
  }

  get keepFrom(): ClientSample {
    return Math.min(this.text.origin.replayFrom, this.#open.replayFrom);
  }

  get needsAudioAt(): ClientSample {
    const { turn, audio } = this.#context;
    return turn.gates && turn.quiet ? Number.POSITIVE_INFINITY : audio.end;
  }

  get readAhead(): number {
    const { overlap, maxBacklog } = this.#context.lengths;
    const piece = this.#longestPiece + overlap;
    // However many jobs the pool can run, read-ahead stays under the backlog limit, which would end the session.
    const pieces = Math.min(this.#options.pool.runner.width + 1, Math.max(1, Math.floor(maxBacklog / piece) - 1));
    return Math.max(pieces * piece, this.#longestWholeFile + overlap);
  }

  get behind(): boolean {
    return this.#pieces.length > 0;
  }

  get dueAt(): WallMs {
    return this.behind ? this.#checkedAt + OUTAGE_POLL_MS : Number.POSITIVE_INFINITY;
  }

  get unservedSince(): WallMs | null {
    return this.#unservedSince;
  }

  get progress(): Recognition['progress'] {
    const { turn, audio } = this.#context;
    const { runner } = this.#options.pool;
    const job = this.#pieces[0]?.job;
    // Giving up loses the whole turn, so it waits for as long as a working backend could take.
    const paceMs = job ? PACE_MARGIN * runner.paceMs(job.heard.end - job.heard.start) : 0;
    // A backlog or a close holds up no conversation, so it waits for a busy pool as a file does.
    const unhurried = audio.end - this.text.settled > this.#longestPiece || turn.requests.firstAsked?.cause === 'close';
    const queued = job && unhurried && runner.available && !turn.stopping;
    return { at: queued ? this.#checkedAt : (job?.changedAt ?? Number.NEGATIVE_INFINITY), paceMs, outOfRetries: false };
  }

  hear(now: WallMs): OwnCut | null {
    const { turn, options } = this.#context;
    const draft = this.#drafts.takeDecoded(this.#open.cut);
    if (draft) this.text.setDraft(draft.words, draft.heard.end);
    this.#settleDraft();
    do this.#takeDone();
    while (this.#closePiece(now));
    this.#checkedAt = now;
    this.#unservedSince = this.behind && !this.#options.pool.runner.available ? (this.#unservedSince ?? now) : null;

    const end = this.#pendingCut;
    const { head } = turn.requests;
    if (end?.cut && (!head || head.at > end.at)) {
      this.#pendingCut = null;
      return { ...this.text.cut(end.at), ...end.cut, source: this.#options.source };
    }
    const heard = options.policy.decodesAhead && !head && !this.behind && this.#jobRange(turn.limit);
    if (heard) this.#drafts.consider(heard, now);
    return null;
  }

  answerAtOnce(request: CutRequest): Answer | null {
    const { limit } = this.#context.turn;
    if (!this.behind && this.#open.cut < request.at && !this.#jobRange(limit)) this.#closeAt(request, 0);
    return this.#answer(request);
  }

  resolve(request: CutRequest, now: WallMs): Answer | null {
    const { policy } = this.#context.options;
    // A file's piece runs on past its endpoints, and a long stretch is first split by `hear`.
    const last = policy.piecesEndAtEndpoints ? request : this.#context.turn.requests.firstAsked;
    if (last && this.#open.cut < last.at && this.#hasRoom && !this.#nextEnd()) this.#closeAt(last, now);
    if (policy.urgent && !this.#backlogged) for (const { job } of this.#pieces) job?.hurry(request);
    return this.#answer(request);
  }

  giveUp(request: CutRequest): Answer {
    this.close();
    this.#pendingCut = null;
    this.#open = { cut: request.at, replayFrom: request.at, inSpeech: false };
    return { ...this.text.giveUp(request.at), source: this.#options.source, truncated: true };
  }

  /** A job's deadline is its runner's to keep, since that knows its backend. */
  wake(): void {}

  close(): void {
    this.#drafts.finish(null);
    for (const { job } of this.#pieces.splice(0)) job?.cancel();
  }

  get #longestPiece(): number {
    const { lengths } = this.#context;
    return Math.min(lengths.ofMs(PIECE_MS), this.#options.pool.runner.maxSamples - 3 * lengths.overlap);
  }

  /** The longest file that is one piece, until the first has been made. */
  get #longestWholeFile(): number {
    const { lengths, options, language } = this.#context;
    if (options.policy.piecesEndAtEndpoints || language.mixed || this.#open.cut > 0) return 0;
    return Math.min(this.#options.pool.runner.maxSamples - lengths.overlap, lengths.maxBacklog / 2);
  }

  /** A short file that is mostly sound is heard as it came, since any cut changes a few doubtful words. */
  get #isWholeFile(): boolean {
    const end = this.#context.turn.requests.firstAsked?.at ?? Number.POSITIVE_INFINITY;
    return end < this.#longestWholeFile && 2 * totalLength(wordSounds(this.#context, { start: 0, end })) >= end;
  }

  /** How far pieces may reach: on a call to the next request, and in a file past its endpoints. */
  get #planTo(): ClientSample {
    const { turn, options } = this.#context;
    return options.policy.piecesEndAtEndpoints
      ? turn.limit
      : Math.min(turn.horizon, turn.requests.firstAsked?.at ?? turn.horizon);
  }

  /** Until the language is known, pieces go one at a time, so that all are heard in the same one. */
  get #hasRoom(): boolean {
    const width = this.#context.language.detecting ? 1 : this.#options.pool.runner.width;
    const running = this.#pieces.filter(({ job }) => job?.outcome === null).length;
    // Pieces that are done wait for a slow one before them, so their number has a bound too.
    return running < width && this.#pieces.length < 4 * width;
  }

  /** Nobody waits for a turn that ended long ago, and it must not go before other callers' last words. */
  get #backlogged(): boolean {
    const { audio, turn } = this.#context;
    return audio.end - turn.limit > this.#longestPiece;
  }

  #nextEnd(): PieceEnd | null {
    const { turn, lengths } = this.#context;
    // Until a file has ended or grown long, it is not known whether to split it at all.
    if (turn.requests.firstAsked ? this.#isWholeFile : this.#planTo < this.#longestWholeFile) return null;
    const found = findPieceEnd(this.#context, { start: this.#open.cut, end: this.#planTo }, this.#longestPiece);
    const { wordless } = this.text;
    if (found || !wordless || this.behind || turn.endpointing === null || turn.requests.head) return found;
    if (wordless.end - wordless.start < Math.max(lengths.wordSettles, turn.endpointing)) return null;
    // Noise has hidden the pause, and the drafts show that no word lies here.
    const at = Math.floor((Math.max(wordless.start, this.#open.cut) + wordless.end) / 2);
    return { at, overlap: 0, cut: { cause: 'endpoint', endsTurn: true } };
  }

  #closePiece(now: WallMs): boolean {
    const end = this.#hasRoom ? this.#nextEnd() : null;
    if (end) this.#addPiece(end, 'ahead', now);
    return end !== null;
  }

  #closeAt(request: CutRequest, now: WallMs): void {
    const at = Math.max(Math.min(request.at, this.#planTo), this.#open.cut);
    if (at > this.#open.cut) this.#addPiece({ at, overlap: 0, cut: null }, this.#backlogged ? 'ahead' : 'answer', now);
    // A session that is stopping decodes nothing after its limit.
    if (at >= request.at) return;
    this.text.addGap({ start: at, end: request.at });
    this.#push({ at: request.at, overlap: 0, cut: null }, null);
  }

  #addPiece(end: PieceEnd, priority: JobPriority, now: WallMs): void {
    const { options } = this.#context;
    const heard = this.#jobRange(end.at, end.overlap);
    const draft = this.#drafts.finish(end.overlap > 0 ? null : heard);
    this.#push(end, draft ?? (heard && this.#start(heard, options.policy.urgent ? priority : 'file', now)));
  }

  #push(end: PieceEnd, job: RangeJob | null): void {
    const { at, overlap } = end;
    const atEndpoint = this.#context.turn.requests.head?.cause === 'endpoint';
    const from = overlap === 0 && atEndpoint ? onsetBefore(this.#context, at) : at - overlap;
    this.#open = { cut: at, inSpeech: overlap > 0, replayFrom: Math.max(from, this.#open.replayFrom) };
    this.#pieces.push({ end, job, replayFrom: this.#open.replayFrom });
  }

  #start(heard: Range, priority: JobPriority, now: WallMs): RangeJob {
    return new RangeJob(this.#context, this.#options.pool, heard, priority, now, this.#earlierSpeech);
  }

  /** What a job for the open piece would hear, if the piece ended here. Null if it needs no job. */
  #jobRange(end: ClientSample, overlap = 0): Range | null {
    const { turn } = this.#context;
    const open = this.#open;
    // A cut in mid-speech is an estimate, so a word that is still owed may lie just before it.
    const owed = open.inSpeech && end >= open.cut ? { start: open.replayFrom, end: open.cut } : null;
    const whole = end > open.cut ? { start: open.cut, end } : null;
    const speech = (whole && turn.gates && !this.#isWholeFile ? speechIn(this.#context, whole) : whole) ?? owed;
    if (!speech) return null;
    return {
      start: owed || speech.start <= open.cut ? open.replayFrom : speech.start,
      end: overlap > 0 ? end + overlap : speech.end,
    };
  }

  #takeDone(): void {
    for (
      let piece = this.#pieces[0];
      piece && !this.#pendingCut && piece.job?.outcome !== null;
      piece = this.#pieces[0]
    ) {
      const { end, job, replayFrom } = piece;
      this.#pieces.shift();
      const inPause = end.overlap === 0;
      const words = (inPause ? job?.wordsTo(end.at) : job?.words) ?? [];
      this.text.addPiece(end, replayFrom, job && job.outcome !== 'decoded' ? null : words);
      if (end.cut) this.#pendingCut = end;
      if (job?.outcome !== 'decoded' || !this.#inContext) continue;
      if (job.heard.end > end.at) this.text.setDraft(job.words.slice(inPause ? words.length : 0), job.heard.end);
      if (inPause && !this.#context.language.mixed) this.#earlierSpeech = job.surePhrase(end.at) ?? this.#earlierSpeech;
    }
  }

  #answer(request: CutRequest): Answer | null {
    this.#takeDone();
    if (this.text.settled < request.at) return null;
    if (this.#pendingCut?.at === request.at) this.#pendingCut = null;
    const cut = this.text.cut(request.at, Math.floor((request.soundEnd + request.at) / 2));
    const truncated = request.at > this.#context.turn.horizon && cut.gaps.length > 0;
    return { ...cut, source: this.#options.source, truncated };
  }

  /** A call's pieces are short, so they are heard with what came before them, where the model is fit for that. */
  get #inContext(): boolean {
    return this.#context.options.policy.decodesAhead && this.#options.pool.runner.takesContext;
  }

  /** A draft that the caller has talked past becomes a piece, so that the next decode is a short one. */
  #settleDraft(): void {
    const { turn, lengths } = this.#context;
    const settled = this.#drafts.takeOutgrown(() => this.#jobRange(turn.limit));
    if (!settled) return;
    const { job, at, overlap } = settled;
    const long = at - this.text.origin.cut >= lengths.ofMs(LONGEST_FINAL_MS);
    this.#push({ at, overlap, cut: long ? { cause: 'length', endsTurn: false } : null }, job);
  }
}
