import { NEVER, type WallMs } from '../../contract/clocks.js';
import { Buffered, type BufferedOptions } from './buffered/buffered.js';
import type { Cut, RecognitionContext } from './recognition.js';
import type { Streaming } from './streaming/streaming.js';

/** While neither pool can serve, this is how often they are looked at. */
const POLL_MS = 250;

/**
 * Decides when an offline pool stands in for a stream. It takes over from the last cut when the stream has no backend,
 * or would give audio up. Once the stream has a leg again, that resumes at the next cut in a pause.
 */
export class Fallback {
  /** While there is one, the session uses it in place of the stream. */
  standIn: Buffered | null = null;
  /** When the work last changed hands, or was last seen to be only queued. An outage does not count from earlier. */
  servedAt: WallMs = Number.NEGATIVE_INFINITY;
  readonly #context: RecognitionContext;
  readonly #stream: Streaming;
  readonly #options: BufferedOptions;
  #now: WallMs = 0;

  constructor(context: RecognitionContext, stream: Streaming, options: Omit<BufferedOptions, 'source'>) {
    this.#context = context;
    this.#stream = stream;
    this.#options = { ...options, source: 'fallback' };
  }

  get dueAt(): WallMs {
    const takeOverAt = this.standIn ? NEVER : this.#takeOverAt;
    return takeOverAt > this.#now ? takeOverAt : this.#now + POLL_MS;
  }

  /** Settles which of the two hears the next audio. `queued`: the streaming pool is up, and a slot there is awaited. */
  choose(now: WallMs, queued = false): void {
    this.#now = now;
    if (this.standIn) {
      if (this.#mayLeave(this.standIn)) this.#handBack(this.standIn);
    } else {
      if (queued) this.servedAt = now;
      if (now >= this.#takeOverAt || this.#stream.text.gaps.length > 0) this.takeOver();
    }
  }

  /** Says whether the offline pool has just taken over. */
  takeOver(): boolean {
    if (this.standIn || !this.#options.pool.runner.available) return false;
    const { text } = this.#stream;
    this.standIn = new Buffered({ ...this.#context, origin: text.origin }, this.#options, text);
    this.servedAt = this.#now;
    this.#stream.suspend(this.#now);
    return true;
  }

  afterCut({ origin }: Cut): void {
    // Jobs that a file has under way are finished first.
    if (this.standIn && !this.standIn.behind && !origin.anchor) this.#handBack(this.standIn);
  }

  get #takeOverAt(): WallMs {
    return Math.max(this.#stream.unservedSince ?? NEVER, this.servedAt) + this.#context.options.policy.fallBackAfterMs;
  }

  /** Whether the stand-in is idle, or has lost its own backends. */
  #mayLeave({ text, behind, unservedSince }: Buffered): boolean {
    const idle = !behind && text.settled === text.origin.cut && !text.origin.anchor && this.#context.turn.quiet;
    return idle || unservedSince !== null;
  }

  #handBack(standIn: Buffered): void {
    if (!this.#stream.legs.current) return;
    standIn.close();
    this.standIn = null;
    this.#stream.resume(standIn.text.origin, this.#now);
  }
}
