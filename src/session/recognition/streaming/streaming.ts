// Recognition by a streaming model. A leg is one connection to a backend, and a session has one at a time.
//
// `LegState` sends the leg the client's audio, less long silences, adds the zeros that make a model write its last word,
// and tells which of the leg's words are new. `OpenSegment` keeps those until the next cut. Each cut has an origin: what
// a fresh leg needs in order to go on from there. So a leg that fails, grows old, goes blank or has to leave its backend
// is simply closed, and the next one replays the audio since the last cut.
import { type ClientSample, NEVER, type WallMs } from '../../../contract/clocks.js';
import type { CutRequest, Hypothesis, Leg, LegFailure, LegRequest } from '../../../contract/leg.js';
import { ANCHOR_WORDS } from '../../alignment.js';
import { cleanCut, type Origin } from '../../checkpoint.js';
import { anchorOf } from '../../offline/seams.js';
import { clamp, clip } from '../../ranges.js';
import type { Answer, OwnCut, Recognition, RecognitionContext } from '../recognition.js';
import { findBlank, findCut, originBetweenWords } from './cuts.js';
import { LegState } from './leg-state.js';
import { Legs } from './legs.js';
import { OpenSegment } from './open-segment.js';
import { Crashes, firstHeard, planReplay, replayWindow } from './replay.js';
import { Speculation } from './speculation.js';

const READ_AHEAD_SECONDS = 20;
/** A leg that has never written a word may only be hearing music, so it is replaced at a pause if one comes. */
const WORDLESS_LEG_MS = 60_000;

export class Streaming implements Recognition {
  text: OpenSegment;
  readonly readAhead: number;
  readonly legs: Legs;
  readonly #context: RecognitionContext;
  readonly #crashes = new Crashes();
  readonly #speculation: Speculation;
  #newResult = false;
  /** Where the audio ended when the leg was given back. None is asked for until there is something more to decode. */
  #restingAt: ClientSample | null = null;
  /** Where a fresh leg last took over from a blank one. It is not itself replaced for the same speech. */
  #reheardFrom: ClientSample = Number.NEGATIVE_INFINITY;
  #closed = false;

  /** `openLeg` asks for a leg, to be given to `opened` however long that takes. */
  constructor(context: RecognitionContext, openLeg: (request: LegRequest) => void) {
    const { options, turn, audio, origin, lengths } = context;
    const urgent = (): boolean => options.policy.urgent && turn.requests.firstAsked !== undefined;
    this.readAhead = READ_AHEAD_SECONDS * lengths.second;
    this.#context = context;
    this.legs = new Legs(origin.replayFrom, (reason) => openLeg({ reason, urgent }));
    this.#speculation = new Speculation(context);
    this.text = new OpenSegment(origin);
    // A file may wait long for its decoder, and must not hold a slot meanwhile.
    if (options.policy.pausable) this.#restingAt = audio.end;
  }

  get sentTo(): ClientSample {
    return this.legs.sentTo;
  }

  get keepFrom(): ClientSample {
    return Math.min(this.text.origin.replayFrom, this.legs.current?.cursor ?? Infinity);
  }

  get needsAudioAt(): ClientSample {
    const leg = this.legs.current;
    if (!leg) return this.#context.audio.end;
    return this.#gated(leg) ? Infinity : Math.min(leg.nextWindowAt, this.#speculation.dueAt(leg, this.text));
  }

  get behind(): boolean {
    if (this.#quiet || this.#restingAt !== null) return false;
    return this.legs.current?.hasWindowBefore(this.#context.turn.limit) ?? true;
  }

  get dueAt(): WallMs {
    const leg = this.legs.current;
    return leg ? Math.min(leg.stallAt, leg.flushing ? NEVER : this.legs.moveBy) : NEVER;
  }

  get unservedSince(): WallMs | null {
    return this.legs.unservedSince;
  }

  get progress(): Recognition['progress'] {
    return this.legs.progress;
  }

  opened(leg: Leg, now: WallMs): void {
    if (this.#closed) {
      leg.close('spent');
      return;
    }
    const { sentTo } = this;
    const origin = planReplay(this.#context, this.text, sentTo, leg.timing);
    this.text.addGap({ start: origin.cut, end: origin.replayFrom });
    this.text.beginLeg();
    this.#speculation.settle(false);
    const loss = this.legs.opened(new LegState(this.#context, this.#crashes, leg, origin, now));
    if (!loss) return;
    const replaySamples = Math.max(0, sentTo - firstHeard(this.#context, origin));
    this.#context.report({ type: 'failover', ...loss, recoveredAt: now, replaySamples });
  }

  result(hypothesis: Hypothesis, now: WallMs): void {
    const leg = this.legs.current;
    if (!leg) return;
    leg.accept(hypothesis, now);
    if (leg.timeline.toClient(leg.decoded) > this.text.decoded) this.legs.forgetFailures();
    this.text.follow(leg);
    this.legs.progressAt = now;
    this.#newResult = true;
  }

  failed(cause: LegFailure, now: WallMs): void {
    const leg = this.legs.current;
    if (!leg) return;
    if (cause === 'died') this.#recordCrash(leg);
    this.legs.fail(cause, now);
  }

  /** Closes the leg if it has nothing to do, and says whether it did. The next is asked for when there is work. */
  releaseLeg(): boolean {
    const leg = this.legs.current;
    if (!leg || leg.outstanding || this.behind || this.#context.turn.requests.head) return false;
    this.legs.close();
    this.#restingAt = this.#context.audio.end;
    return true;
  }

  /** Leaves the audio since the last cut to another recognition, and asks for a fresh leg to go on with later. */
  suspend(now: WallMs): void {
    this.#speculation.settle(false);
    this.legs.close();
    this.legs.want(now);
  }

  /** Goes on from a cut that another recognition made. A leg that is open has heard nothing yet. */
  resume(origin: Origin, now: WallMs): void {
    const leg = this.legs.current;
    this.#restartAt(origin);
    this.legs.forgetFailures();
    if (leg) this.opened(leg.connection, now);
  }

  hear(now: WallMs): OwnCut | null {
    const { turn, audio } = this.#context;
    const cut = this.#replaceBlankLeg(now) ?? this.#cutBetweenWords() ?? this.#passSilence();
    if (cut) return cut;

    const leg = this.legs.current;
    if (leg && !leg.flushing && this.#spent(leg, now)) this.legs.close();
    else if (leg && !this.#gated(leg)) {
      leg.forward(now);
      this.#speculation.consider(leg, this.text, now);
    }

    if (audio.end > (this.#restingAt ?? Infinity) && !(turn.gates && turn.quiet)) this.#restingAt = null;
    // A close that finds only silence will need no leg.
    if (this.#restingAt === null && turn.requests.head?.cause !== 'close') this.legs.want(now);
    return null;
  }

  answerAtOnce(request: CutRequest): Answer | null {
    const { turn } = this.#context;
    const { origin } = this.text;
    // With the gate off, audio is decoded even if the detector took it for silence.
    const unheard = !turn.gates && request.cause === 'close' && turn.limit > origin.cut;
    if (!this.#quiet || unheard || this.legs.current?.flushing) return null;
    return this.#answer(request.at === origin.cut ? origin : this.#inSilence(request.at), turn.limit);
  }

  resolve(request: CutRequest, now: WallMs): Answer | null {
    this.#restingAt = null;
    this.legs.want(now);
    const leg = this.legs.current;
    const speculated = request.soundEnd <= (this.#speculation.open?.soundEnd ?? -Infinity);
    if (!leg?.resolve(request, this.text.origin.cut, speculated, now)) return null;

    this.#speculation.settle(speculated);
    this.text.takeWords(leg);
    leg.commit(leg.open.length, leg.decoded);
    if (leg.finishing) this.legs.close();
    this.legs.forgetFailures();
    // A client that stops sending ends its turn even in mid-word. Only word times can find that seam again.
    const midWord = request.cause === 'endpoint' && request.inSpeech && leg.timing.wordTimes;
    const origin = midWord ? this.#inWord(request.at) : this.#inSilence(request.at);
    return { ...this.#answer(origin, this.#context.turn.limit), connectedAt: leg.openedAt };
  }

  giveUp(request: CutRequest, now: WallMs): Answer {
    const connectedAt = this.legs.current?.openedAt ?? now;
    // The leg is in audio that is now closed for good.
    this.legs.giveUp();
    return { ...this.#answer(this.#inSilence(request.at), this.text.settled), truncated: true, connectedAt };
  }

  wake(now: WallMs): void {
    if (now >= (this.legs.current?.stallAt ?? NEVER)) this.failed('stalled', now);
  }

  close(): void {
    this.#closed = true;
    this.legs.close();
  }

  /** There has been only silence since the last cut, and no word is open. */
  get #quiet(): boolean {
    return this.text.words.length === 0 && this.#context.turn.quiet;
  }

  #gated(leg: LegState): boolean {
    return this.#context.turn.gates && this.#quiet && leg.cursor >= leg.ungatedUntil;
  }

  #spent(leg: LegState, now: WallMs): boolean {
    const { turn, lengths } = this.#context;
    const { moveBy } = this.legs;
    const age = leg.position;
    if (now >= moveBy || age >= lengths.ancientLeg) return true;
    if (moveBy === NEVER && age < lengths.oldLeg) return false;
    return this.text.words.length === 0 && turn.sounds.first >= leg.cursor;
  }

  /** Skips gated silence, and reports it every few seconds, up to the pre-roll of whatever follows it. */
  #passSilence(): OwnCut | null {
    const { turn, lengths } = this.#context;
    if (!turn.gates) return null;
    const leg = this.legs.current;
    const gatedTo = turn.silentTo - lengths.preRoll;
    if (leg && leg.open.length === 0 && leg.cursor >= leg.ungatedUntil) leg.cursor = Math.max(leg.cursor, gatedTo);
    if (this.text.words.length > 0 || gatedTo - this.text.origin.cut < lengths.silentFinal) return null;
    const endsTurn = turn.endedBy([], gatedTo) === 'turn';
    return { ...this.text.cut(this.#inSilence(gatedTo), 0), cause: 'silence', endsTurn };
  }

  /** Has a fresh leg hear the speech that this one stayed blank through. Gives the words before it as a cut. */
  #replaceBlankLeg(now: WallMs): OwnCut | null {
    const { turn, lengths } = this.#context;
    const [leg, segment] = [this.legs.current, this.text];
    if (!leg || !segment.caughtUp || turn.stopping || !(this.#newResult || turn.requests.head)) return null;
    const blank = findBlank(this.#context, segment, leg);
    if (!blank || blank.at <= this.#reheardFrom + lengths.longWord) return null;
    const { at, count, afterPause } = blank;
    if (!leg.wordBefore(count)) {
      if (segment.words.length === 0) this.legs.move(now, WORDLESS_LEG_MS);
      return null;
    }

    const last = segment.origin;
    const boundary = leg.timeline.toLeg(at) + leg.wordDelay;
    const inSpeech = count > 0 ? originBetweenWords(this.#context, last, leg, { count, boundary }) : last;
    const origin = afterPause ? cleanCut(at) : inSpeech;
    if (this.sentTo - origin.replayFrom > replayWindow(this.#context, leg.timing)) return null;
    this.#reheardFrom = at;
    this.legs.close();
    const cut = segment.cut(origin, count);
    this.#restartAt(origin);
    if (count > 0) return { ...cut, cause: 'length', endsTurn: false };
    return origin.cut > last.cut ? { ...cut, cause: 'silence', endsTurn: false } : null;
  }

  /** Forgets all that was heard after a cut. */
  #restartAt(origin: Origin): void {
    this.text = new OpenSegment(origin);
    for (const gap of clip(this.#crashes.silenced, origin.cut, Infinity)) this.text.addGap(gap);
  }

  #cutBetweenWords(): OwnCut | null {
    const leg = this.#newResult ? this.legs.current : null;
    this.#newResult = false;
    const place = leg && this.text.caughtUp && !leg.flushing && findCut(this.#context, this.text, leg);
    if (!leg || !place) return null;
    const { count, endsTurn } = place;
    // A gap may hide the word that really came next.
    const nextWord = this.text.gaps.length === 0 ? leg.open[count]?.text : undefined;
    const origin = { ...originBetweenWords(this.#context, this.text.origin, leg, place), nextWord };
    leg.commit(count, place.boundary);
    const cause = endsTurn ? 'endpoint' : count > 0 ? 'length' : 'silence';
    return { ...this.text.cut(origin, count), cause, endsTurn };
  }

  /** The origin for a cut in silence. A new leg would start where this one goes on, and so hear the same chunks. */
  #inSilence(cut: ClientSample): Origin {
    const leg = this.legs.current;
    if (!leg) return cleanCut(cut);
    const replayFrom = clamp(leg.cursor, this.text.origin.cut, cut);
    return { cut, replayFrom, phase: leg.position % leg.timing.chunk, anchor: null };
  }

  /** The origin for a cut in a word. A new leg would hear the last words again, since half a word is misheard. */
  #inWord(cut: ClientSample): Origin {
    const { origin, words } = this.text;
    const replayFrom = Math.max(cut - this.#context.lengths.overlap, origin.replayFrom);
    // The overlap may reach back past the last cut, so a short segment's anchor begins with the one before.
    const earlier = (origin.anchor ?? []).map(({ text, offset }) => ({ text, offset: offset + origin.cut - cut }));
    return { cut, replayFrom, phase: null, anchor: [...earlier, ...anchorOf(words, cut)].slice(-ANCHOR_WORDS) };
  }

  /** Cuts with all the open words. The audio after `heardTo` is a gap. */
  #answer(origin: Origin, heardTo: ClientSample): Answer {
    const segment = this.text;
    this.#speculation.settle(false);
    const unheard = { start: Math.max(heardTo, segment.origin.cut), end: origin.cut };
    segment.addGap(unheard);
    const cut = segment.cut(origin, segment.words.length);
    this.#crashes.forgetBefore(this.keepFrom);
    return { ...cut, truncated: unheard.start < unheard.end };
  }

  #recordCrash(leg: LegState): void {
    const { sentTo } = this;
    const silenced = this.#crashes.record(leg.outstanding, sentTo);
    if (!silenced) return;
    const { longWord } = this.#context.lengths;
    const { cut, anchor } = this.text.origin;
    this.text.addGap(silenced);
    // A cut in mid-speech is an estimate, so the end of the overlap may hold the start of the next word.
    if (anchor && silenced.end <= cut && silenced.end > cut - longWord) {
      this.text.addGap({ start: cut, end: Math.min(cut + longWord, sentTo) });
    }
  }
}
