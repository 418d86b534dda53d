import type { ClientSample, WallMs } from '../../../contract/clocks.js';
import type { RecognitionContext } from '../recognition.js';
import type { LegState } from './leg-state.js';
import type { OpenSegment } from './open-segment.js';

/** Allows for the client's frame length, and the round trip to the backend. */
const LEAD_MS = 40;
/** The newest audio is sent after the zeros, since a word may be starting in it too faintly to be noticed yet. */
const UNSURE_MS = 40;
/** Wasted flushes may cost one second of zeros, plus this share of the session's audio on this gateway. */
const WASTE_ALLOWED = 0.1;

/**
 * Speculative decoding: flushes a leg in a pause, so that the words are ready when the expected request comes. If the
 * caller goes on, the zeros have cost their decoding and stay in the leg as a longer pause, so it is done sparingly.
 */
export class Speculation {
  /** The flush that is not accounted for yet. It covers all the sound before `soundEnd`. */
  open: { readonly soundEnd: ClientSample; readonly zeros: number } | null = null;
  readonly #context: RecognitionContext;
  /** The start of the last pause in which a flush was considered. */
  #pauseStart: ClientSample | null = null;
  #lastWasWasted = false;
  #wastedZeros = 0;
  #wastedAt: ClientSample = Number.NEGATIVE_INFINITY;

  constructor(context: RecognitionContext) {
    this.#context = context;
  }

  /**
   * Where in the present pause to flush, so that the answer is ready just when its request is expected. An earlier
   * flush would waste more on callers who only hesitate.
   */
  dueAt(leg: LegState, segment: OpenSegment): ClientSample {
    const { turn, options, lengths, origin } = this.#context;
    const { pause } = turn;
    if (!pause || pause.start === this.#pauseStart || pause.requestAfter === Infinity) return Infinity;
    if (!options.answerAhead || !options.policy.decodesAhead || !turn.gates) return Infinity;
    if (this.#wastedZeros > lengths.second + WASTE_ALLOWED * (pause.start - origin.cut)) return Infinity;
    // A long segment is cut only where the leg heard it unbroken, so more zeros would keep it open.
    if (this.#wastedAt > segment.origin.cut && pause.start - segment.origin.cut > lengths.longSegment) return Infinity;
    const chunks = Math.ceil(leg.timing.tail / leg.timing.chunk) + 1;
    // A leg's pace is an allowance of twice what a result takes.
    const takesMs = LEAD_MS + (chunks * leg.connection.paceMs) / 2;
    return pause.start + Math.max(lengths.shortPause, pause.requestAfter - lengths.ofMs(takesMs));
  }

  consider(leg: LegState, segment: OpenSegment, now: WallMs): void {
    const { turn, lengths } = this.#context;
    const soundEnd = turn.sounds.lastEnd;
    if (this.open && soundEnd > this.open.soundEnd) this.settle(false);
    if (turn.limit < this.dueAt(leg, segment)) return;
    const sureTo = turn.limit - lengths.ofMs(UNSURE_MS);
    if (Math.max(soundEnd, leg.cursor, leg.ungatedUntil) > sureTo || leg.hasWindowBefore(turn.limit)) return;
    // In a burst of audio, the flushes of several pauses would pile up in the backend.
    if (!leg.hasRoom) return;

    this.#pauseStart = turn.pause?.start ?? null;
    // A flush that is used adds no work, so on a busy backend only a flush that follows a wasted one is skipped.
    const zeros = leg.connection.contended && this.#lastWasWasted ? 0 : leg.flushAhead(sureTo, soundEnd, now);
    if (zeros === 0) return;
    this.settle(false);
    this.open = { soundEnd, zeros };
    this.#context.report({ type: 'speculation', outcome: 'made' });
  }

  /** Accounts for the open flush, if there is one: an answer has used it, or none can. */
  settle(used: boolean): void {
    if (!this.open) return;
    if (!used) {
      this.#wastedZeros += this.open.zeros;
      this.#wastedAt = this.open.soundEnd;
    }
    this.open = null;
    this.#lastWasWasted = !used;
    this.#context.report({ type: 'speculation', outcome: used ? 'used' : 'wasted' });
  }
}
