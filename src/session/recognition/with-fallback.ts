import type { ClientSample, WallMs } from '../../contract/clocks.js';
import type { CutRequest } from '../../contract/leg.js';
import { Buffered, type BufferedOptions } from './buffered/buffered.js';
import type { Answer, Cut, OpenText, OwnCut, Recognition, RecognitionContext } from './recognition.js';
import type { Streaming } from './streaming/streaming.js';

/** While neither pool can serve, this is how often they are looked at. */
const POLL_MS = 250;

interface FallbackOptions extends Omit<BufferedOptions, 'source'> {
  /** The streaming pool is up, and the session is waiting for a slot there. */
  queued(): boolean;
}

/**
 * Streaming recognition with an offline fallback. When the stream has no backend, or would give audio up, an offline
 * pool takes over from the last cut. Once the stream has a leg again, it resumes at the next cut in a pause.
 */
export class WithFallback implements Recognition {
  readonly #context: RecognitionContext;
  readonly #stream: Streaming;
  readonly #options: FallbackOptions;
  #fallback: Buffered | null = null;
  #now: WallMs = 0;
  /** When the work last changed hands, or was last seen to be only queued. */
  #servedAt: WallMs = Number.NEGATIVE_INFINITY;

  constructor(context: RecognitionContext, stream: Streaming, options: FallbackOptions) {
    this.#context = context;
    this.#stream = stream;
    this.#options = options;
  }

  get text(): OpenText {
    return this.#active.text;
  }

  get sentTo(): ClientSample {
    return this.#active.sentTo;
  }

  get keepFrom(): ClientSample {
    return this.#active.keepFrom;
  }

  get needsAudioAt(): ClientSample {
    return this.#active.needsAudioAt;
  }

  get readAhead(): number {
    return this.#active.readAhead;
  }

  get behind(): boolean {
    return this.#active.behind;
  }

  get dueAt(): WallMs {
    const fallBackAt = this.#fallback ? Number.POSITIVE_INFINITY : this.#fallBackAt;
    return Math.min(this.#active.dueAt, fallBackAt > this.#now ? fallBackAt : this.#now + POLL_MS);
  }

  get unservedSince(): WallMs | null {
    const since = this.#active.unservedSince;
    return since === null ? null : Math.max(since, this.#servedAt);
  }

  get progress(): Recognition['progress'] {
    return this.#active.progress;
  }

  hear(now: WallMs): OwnCut | null {
    this.#now = now;
    if (this.#fallback) {
      if (this.#stream.connected && this.#mayLeave(this.#fallback)) this.#resumeStream(this.#fallback);
    } else {
      if (this.#options.queued()) this.#servedAt = now;
      if (now >= this.#fallBackAt || this.#stream.text.gaps.length > 0) this.#fallBack();
    }
    return this.#afterCut(this.#active.hear(now));
  }

  answerAtOnce(request: CutRequest): Answer | null {
    return this.#afterCut(this.#active.answerAtOnce(request));
  }

  resolve(request: CutRequest, now: WallMs): Answer | null {
    return this.#afterCut(this.#active.resolve(request, now));
  }

  giveUp(request: CutRequest, now: WallMs): Answer | null {
    if (!this.#fallback && !this.#context.turn.stopping && this.#fallBack()) return null;
    return this.#afterCut(this.#active.giveUp(request, now));
  }

  wake(now: WallMs): void {
    this.#active.wake(now);
  }

  close(): void {
    this.#stream.close();
    this.#fallback?.close();
  }

  get #active(): Recognition {
    return this.#fallback ?? this.#stream;
  }

  get #fallBackAt(): WallMs {
    const since = this.unservedSince ?? Number.POSITIVE_INFINITY;
    return since + this.#context.options.policy.fallBackAfterMs;
  }

  /** Says whether the offline pool could take over. */
  #fallBack(): boolean {
    if (!this.#options.pool.runner.available) return false;
    const { text } = this.#stream;
    const context = { ...this.#context, origin: text.origin };
    this.#fallback = new Buffered(context, { ...this.#options, source: 'fallback' }, text);
    this.#servedAt = this.#now;
    this.#stream.suspend(this.#now);
    return true;
  }

  /** Whether the fallback can hand back: it is idle, or has lost its own backends. */
  #mayLeave({ text, behind, unservedSince }: Buffered): boolean {
    const idle = !behind && text.settled === text.origin.cut && !text.origin.anchor && this.#context.turn.quiet;
    return idle || unservedSince !== null;
  }

  #afterCut<T extends Cut>(cut: T | null): T | null {
    const fallback = this.#fallback;
    // Jobs that a file has under way are finished first.
    if (cut && fallback && !fallback.behind && !cut.origin.anchor && this.#stream.connected)
      this.#resumeStream(fallback);
    return cut;
  }

  #resumeStream(fallback: Buffered): void {
    fallback.close();
    this.#fallback = null;
    this.#stream.resume(fallback.text.origin, this.#now);
  }
}
