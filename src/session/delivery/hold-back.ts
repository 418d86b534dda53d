import { NEVER, type WallMs } from '../../contract/clocks.js';
import type { Final, Word } from '../events.js';
import type { RecognitionContext } from '../recognition/recognition.js';
import { joined, type Outgoing, type Reviser, type Segment } from './reviser.js';

/** How long words that ended a turn are held back for more, if the caller stays silent. */
const HOLD_AFTER_TURN_MS = 3000;
/** A segment that has grown to this much audio goes out, finished or not. */
const LONGEST_HOLD_MS = 15_000;

/** Whether these words may be unfinished, as half of a number is. */
type Unfinished = (words: readonly Word[], cause: Final['cause']) => boolean;

/** Keeps unfinished words back, to go out in one final with those that follow. It never delays a client's request. */
export class HoldBack implements Reviser {
  readonly #context: RecognitionContext;
  readonly #unfinished: Unfinished;
  readonly held: Segment[] = [];
  #heldAt: WallMs = 0;

  constructor(context: RecognitionContext, unfinished: Unfinished) {
    this.#context = context;
    this.#unfinished = unfinished;
  }

  get dueAt(): WallMs {
    return this.held[0]?.endsTurn && this.#context.turn.quiet ? this.#heldAt + HOLD_AFTER_TURN_MS : NEVER;
  }

  revise(items: readonly Outgoing[], now: WallMs): Outgoing[] {
    const done: Outgoing[] = [];
    for (const item of items) {
      if (item.type === 'segment') {
        const segment = joined(this.held.pop(), item);
        (this.#holds(segment, item) ? this.held : done).push(segment);
        this.#heldAt = now;
      } else if (item.type === 'utteranceEnd') done.push(...this.held.splice(0), item);
      else done.push(item);
    }
    if (now >= this.dueAt) done.push(...this.held.splice(0));
    return done;
  }

  #holds({ start, origin, words, cause }: Segment, newest: Segment): boolean {
    if (newest.cause === 'finalize' || newest.cause === 'close' || newest.words.length === 0) return false;
    return origin.cut - start < this.#context.lengths.ofMs(LONGEST_HOLD_MS) && this.#unfinished(words, cause);
  }
}
