import type { ClientSample, WallMs } from '../contract/clocks.js';
import type { LegState, Origin } from './leg-state.js';
import type { Legs } from './legs.js';
import type { Mark } from './marks.js';
import type { Parts } from './parts.js';
import { clamp } from './timeline.js';
import type { Cut } from './transcript.js';
import { trailingGap, type WordGap, widestGap } from './word-gaps.js';

/** Makes every kind of cut: it turns pending words into a final, and records how a new leg would go on from there. */
export class Cutter {
  readonly #parts: Parts;
  readonly #legs: Legs;
  #utteranceOpen: boolean;

  constructor(parts: Parts, legs: Legs) {
    this.#parts = parts;
    this.#legs = legs;
    this.#utteranceOpen = parts.transcript.checkpoint.turnOpen;
  }

  /** Answers the head mark when only silence lies before it. The leg is not touched. */
  answerAtOnce(mark: Mark, limit: ClientSample, now: WallMs): void {
    const { checkpoint } = this.#parts.transcript;
    const origin = mark.at === checkpoint.cut ? checkpoint : this.#inSilence(mark.at);
    this.#answer(mark, origin, limit, now, now);
  }

  /** Answers the head mark with the words that `leg` has flushed. */
  answer(mark: Mark, leg: LegState, limit: ClientSample, now: WallMs): void {
    this.#legs.publish(leg);
    leg.commit(leg.open.length, leg.decoded);
    if (leg.finishing) this.#legs.close('spent');
    this.#legs.recovered();
    this.#answer(mark, this.#inSilence(mark.at), limit, leg.openedAt, now);
  }

  /** Answers the head mark with the words at hand, and names what was not decoded. */
  giveUp(mark: Mark, now: WallMs): void {
    const connectedAt = this.#legs.current?.openedAt ?? now;
    this.#legs.giveUp();
    this.#answer(mark, this.#inSilence(mark.at), this.#parts.transcript.settled, connectedAt, now, true);
  }

  /** Reports gated silence, every few seconds, up to the pre-roll of whatever follows it. */
  cutSilence(silentTo: ClientSample): void {
    const { transcript, spans } = this.#parts;
    const cut = silentTo - spans.preRoll;
    if (cut - transcript.cut < spans.silentFinal) return;
    const endsTurn = this.#wordless(cut, spans.endpointing);
    this.#commit({ origin: this.#inSilence(cut), count: 0, cause: 'silence', endsTurn });
  }

  /** Cuts where no mark asks for it: when noise hides the end of a turn, and when the open segment grows long. */
  cutBetweenWords(leg: LegState): void {
    const { options, sounds, transcript, spans } = this.#parts;
    const { timeline } = leg.feed;
    const piece = timeline.latest;
    // A replay can only find the seam again inside audio that was heard unbroken.
    const from = Math.max(timeline.toLeg(transcript.cut), piece.leg) + leg.wordDelay;
    // Without word times, a word may have been written up to a chunk later than it is dated.
    const blur = leg.timing.wordTimes ? 0 : leg.timing.chunk;
    const latest = Math.min(leg.decoded - leg.timing.tail - blur, piece.leg + piece.length + leg.wordDelay);
    const bounds = { from, latest, decoded: leg.decoded };

    const spoke = leg.open.length > 0 || transcript.checkpoint.turnOpen;
    const endsTurn = spoke && this.#wordless(transcript.decoded, spans.endpointing);
    const endsUtterance = leg.open.length > 0 && this.#wordless(transcript.decoded, spans.utteranceEnd);
    const long = leg.decoded + leg.wordDelay - from > spans.longSegment;
    // A click or a breath has opened the gate, and only a cut closes it again.
    const hushed = options.gateSilence && !spoke && transcript.settled - sounds.lastEnd >= spans.second;
    if (!endsTurn && !endsUtterance && !long && !hushed) return;

    const trailing = trailingGap(leg.open, bounds, spans);
    const gap = trailing ?? (long ? widestGap(leg.open, bounds, spans) : null);
    if (gap) this.#cutAt(gap, leg, endsTurn && gap === trailing);
  }

  /** Says once that no word followed the last for `utterance_end_ms`. There is none before `wordlessTo`. */
  endUtterance(wordlessTo: ClientSample): void {
    const { transcript, spans, emit } = this.#parts;
    if (!this.#utteranceOpen || spans.utteranceEnd === null || transcript.pending.length > 0) return;
    if (wordlessTo - transcript.lastWordEnd < spans.utteranceEnd) return;
    this.#utteranceOpen = false;
    emit({ type: 'utteranceEnd', lastWordEnd: transcript.lastWordEnd });
  }

  #wordless(position: ClientSample, span: number | null): boolean {
    const { transcript, spans } = this.#parts;
    return span !== null && position - transcript.lastWordEnd >= Math.max(span, spans.wordSettles);
  }

  #cutAt({ count, boundary }: WordGap, leg: LegState, endsTurn: boolean): void {
    const { transcript, spans } = this.#parts;
    const { timeline } = leg.feed;
    const cut = Math.max(timeline.toClient(boundary - leg.wordDelay), transcript.cut);
    // Without word times, the cut may lie up to a chunk after the words that a replay aligns on.
    const overlap = spans.overlap + (leg.timing.wordTimes ? 0 : leg.timing.chunk);
    const replayFrom = Math.max(cut - overlap, timeline.latest.client, transcript.checkpoint.replayFrom);
    leg.commit(count, boundary);
    const origin = { cut, replayFrom, phase: timeline.toLeg(replayFrom) % leg.timing.chunk, anchor: leg.anchor };
    const cause = endsTurn ? 'endpoint' : count > 0 ? 'length' : 'silence';
    this.#commit({ origin, count, cause, endsTurn });
  }

  /** A new leg would start where the present one will go on, and so hear the same chunks. */
  #inSilence(cut: ClientSample): Origin {
    const leg = this.#legs.current;
    if (!leg) return { cut, replayFrom: cut, phase: null, anchor: null };
    const replayFrom = clamp(leg.feed.cursor, this.#parts.transcript.cut, cut);
    return { cut, replayFrom, phase: leg.feed.position % leg.timing.chunk, anchor: null };
  }

  #answer(mark: Mark, origin: Origin, heardTo: ClientSample, openedAt: WallMs, now: WallMs, gaveUp = false): void {
    const { transcript, marks } = this.#parts;
    const { cause, requestedAt, soundEnd } = mark;
    const unheard = { start: Math.max(heardTo, transcript.cut), end: mark.at };
    const incomplete = unheard.start < unheard.end;
    if (incomplete) transcript.addGap(unheard);
    const activeAt = mark.activeAt ?? now;
    marks.removeHead();
    const count = transcript.pending.length;
    const noise = cause === 'endpoint' && count === 0 && !transcript.checkpoint.turnOpen;
    this.#commit({
      origin,
      count,
      soundEnd,
      cause: noise ? 'silence' : cause,
      endsTurn: true,
      truncated: gaveUp || incomplete,
      timing: { requestedAt, activeAt, connectedAt: Math.max(activeAt, openedAt), answeredAt: now },
    });
  }

  #commit(cut: Cut): void {
    const { transcript, log, emit } = this.#parts;
    emit(transcript.commit(cut));
    this.#utteranceOpen ||= cut.count > 0;
    // What a leg has yet to answer for is kept too, in case it has to be silenced.
    const leg = this.#legs.current;
    log.dropBefore(Math.min(cut.origin.replayFrom, leg ? (leg.outstanding?.start ?? leg.feed.cursor) : Infinity));
  }
}
