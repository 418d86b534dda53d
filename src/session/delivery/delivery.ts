import type { ClientSample, WallMs } from '../../contract/clocks.js';
import type {
  Checkpoint,
  Clock,
  Interim,
  SessionEvent,
  SpeechStarted,
  TurnEnded,
  UtteranceEnd,
  Word,
} from '../events.js';
import { totalLength } from '../ranges.js';
import type { RecognitionContext } from '../recognition/recognition.js';
import type { Revision, SecondPass } from './second-pass.js';
import { isAsked, joined, type Segment } from './segment.js';

/** How long words that ended a turn are held back for more, if the caller stays silent. */
const HOLD_AFTER_TURN_MS = 3000;

interface Waiting {
  readonly type: 'segment';
  readonly segment: Segment;
  readonly revision: Revision | null;
}

/**
 * The finals that are cut and not yet sent, in order with the events between them. A segment may be gathered into a
 * whole turn, wait for its second pass, and be held back for the words that follow. Checkpoints follow what is sent.
 */
export class Delivery {
  readonly #context: RecognitionContext;
  readonly #secondPass: SecondPass | null;
  readonly #emit: (event: SessionEvent) => void;
  readonly #queue: (Waiting | SpeechStarted | TurnEnded | UtteranceEnd | Clock)[] = [];
  /** The start of a turn whose second pass waits for the rest. */
  #gathered: Segment | null = null;
  #held: { readonly segment: Segment; readonly since: WallMs } | null = null;
  #checkpoint: Checkpoint;
  #lastWordEnd: ClientSample | null = null;
  #shown: readonly Word[] = [];

  constructor(
    context: RecognitionContext,
    from: Checkpoint,
    secondPass: SecondPass | null,
    emit: (event: SessionEvent) => void,
  ) {
    this.#context = context;
    this.#checkpoint = from;
    this.#secondPass = secondPass;
    this.#emit = emit;
  }

  /** Nothing waits for a second pass. */
  get idle(): boolean {
    return this.#queue.length === 0;
  }

  /** It needs no audio before this. */
  get keepFrom(): ClientSample {
    return this.#secondPass?.keepFrom ?? Number.POSITIVE_INFINITY;
  }

  /** The gaps of all that has been cut, since the session first began. */
  get gapSamples(): number {
    const queued = this.#queue.map((item) => (item.type === 'segment' ? item.segment : null));
    const unsent = [this.#held?.segment, ...queued, this.#gathered].flatMap((segment) => segment?.gaps ?? []);
    return this.#checkpoint.gapSamples + totalLength(unsent);
  }

  get dueAt(): WallMs {
    const [head] = this.#queue;
    return head?.type === 'segment' && head.revision ? head.revision.deadline : this.#releaseAt;
  }

  add(next: Segment, now: WallMs): void {
    this.#gathered = joined(this.#gathered, next);
    if (this.#secondPass?.waitsForMore(this.#gathered)) return;
    this.#queueGathered(now);
    this.send(now);
  }

  announce(event: SpeechStarted | TurnEnded | UtteranceEnd | Clock, now: WallMs): void {
    // An utterance's words go before its end.
    if (event.type === 'utteranceEnd') this.#queueGathered(now);
    this.#queue.push(event);
    this.send(now);
  }

  /** Sends all that is ready. `impatient`: no second pass is waited for. */
  send(now: WallMs, impatient = false): void {
    for (let head = this.#queue[0]; head; head = this.#queue[0]) {
      if (head.type === 'segment') {
        const { revision, segment } = head;
        if (revision && !revision.ended && !impatient && now < revision.deadline) return;
        this.#holdOrSend(this.#secondPass?.finish(segment, revision, now) ?? segment, now);
      } else if (head.type === 'utteranceEnd') {
        this.#release();
        this.#emit({ ...head, lastWordEnd: this.#lastWordEnd ?? head.lastWordEnd });
      } else this.#emit(head);
      this.#queue.shift();
    }
    if (now >= this.#releaseAt) this.#release();
  }

  /** Sends an interim, if the unsent words with the open ones after them are not what the client was last shown. */
  show(open: Pick<Interim, 'words' | 'end' | 'settled'>): void {
    const held = this.#held?.segment.words ?? [];
    const words = [...held, ...(this.#gathered?.words ?? []), ...open.words];
    const shown = this.#shown;
    if (words.length === shown.length && words.every((word, index) => word.text === shown[index]?.text)) return;
    this.#shown = words;
    // A second pass may rewrite any word.
    const settled = held.length + (this.#secondPass ? 0 : open.settled);
    this.#emit({ type: 'interim', start: this.#checkpoint.cut, end: open.end, words, settled });
  }

  close(): void {
    for (const item of this.#queue.splice(0)) if (item.type === 'segment') item.revision?.cancel();
  }

  get #releaseAt(): WallMs {
    const waits = this.#held?.segment.endsTurn && this.#context.turn.quiet;
    return this.#held && waits ? this.#held.since + HOLD_AFTER_TURN_MS : Number.POSITIVE_INFINITY;
  }

  #queueGathered(now: WallMs): void {
    const segment = this.#gathered;
    this.#gathered = null;
    if (segment)
      this.#queue.push({ type: 'segment', segment, revision: this.#secondPass?.begin(segment, now) ?? null });
  }

  #holdOrSend(next: Segment, now: WallMs): void {
    const { options, lengths } = this.#context;
    const segment = joined(this.#held?.segment ?? null, next);
    const mayHold = !isAsked(next) && next.words.length > 0 && segment.origin.cut - segment.start < lengths.longestHold;
    this.#held = { segment, since: now };
    if (!mayHold || !options.holdsBack?.(segment.words, segment.cause)) this.#release();
  }

  #release(): void {
    if (!this.#held) return;
    const { start, origin, words, gaps, cause, endsTurn, truncated, source, lateStop, timing } = this.#held.segment;
    const { language } = this.#context;
    const spoke = words.length > 0 || this.#checkpoint.turnOpen;
    const speechFinal = cause === 'finalize' || (endsTurn && spoke);
    const checkpoint: Checkpoint = {
      cut: origin.cut,
      replayFrom: origin.replayFrom,
      phase: origin.phase,
      anchor: origin.anchor,
      turnOpen: spoke && !speechFinal,
      gapSamples: this.#checkpoint.gapSamples + totalLength(gaps),
      ...(language.found && { language: language.found }),
    };
    this.#held = null;
    this.#checkpoint = checkpoint;
    this.#lastWordEnd = words.at(-1)?.end ?? this.#lastWordEnd;
    this.#shown = [];
    this.#emit({
      type: 'final',
      start,
      end: origin.cut,
      words,
      // An endpoint after a sound that held no word ends no turn.
      cause: cause === 'endpoint' && !spoke ? 'silence' : cause,
      speechFinal,
      truncated,
      gaps,
      source,
      lateStop,
      language: language.likeliest,
      checkpoint,
      timing,
    });
  }
}
