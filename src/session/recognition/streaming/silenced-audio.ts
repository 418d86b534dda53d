import type { ClientSample } from '../../../contract/clocks.js';
import type { ReadableAudio } from '../../audio-log.js';
import type { Range } from '../../events.js';
import { clip, overlap, withRange } from '../../ranges.js';

/** The audio as legs hear it. A chunk that two backends died on is silenced, or it would kill the whole pool (G10). */
export class SilencedAudio implements ReadableAudio {
  readonly #audio: ReadableAudio;
  #silenced: readonly Range[] = [];
  #latest: Range | null = null;
  #suspect: Range | null = null;

  constructor(audio: ReadableAudio) {
    this.#audio = audio;
  }

  get end(): ClientSample {
    return this.#audio.end;
  }

  get silenced(): readonly Range[] {
    return this.#silenced;
  }

  copy(start: ClientSample, count: number, target: Int16Array, offset: number): void {
    this.#audio.copy(start, count, target, offset);
    if (this.#silenced.length === 0) return;
    for (const range of clip(this.#silenced, start, start + count)) {
      target.fill(0, offset + range.start - start, offset + range.end - start);
    }
  }

  /** A backend died while it owed a result for `chunk`. Gives the audio that is silenced from now on, if any. */
  blame(chunk: Range | null, sentTo: ClientSample): Range | null {
    const suspect = this.#suspect;
    this.#suspect = chunk;
    if (!chunk || !overlap(chunk, suspect)) return null;
    // If they still die there, it is on one of the chunks that were in flight behind it.
    this.#latest = overlap(chunk, this.#latest) ? { start: chunk.start, end: sentTo } : chunk;
    this.#silenced = withRange(this.#silenced, this.#latest);
    this.#suspect = null;
    return this.#latest;
  }

  forgetBefore(position: ClientSample): void {
    if (this.#silenced.length > 0) this.#silenced = clip(this.#silenced, position, Number.POSITIVE_INFINITY);
  }
}
