import type { ClientSample } from '../../contract/clocks.js';
import type { Range } from '../events.js';

/** An unbroken run of audio above the noise floor. */
export interface Sound extends Range {
  /** Some of it was judged to be speech. */
  readonly speech: boolean;
}

/** The sounds since the last cut. */
export class Sounds {
  readonly #runs: { start: ClientSample; end: ClientSample; speech: boolean }[] = [];
  #cut: ClientSample;

  constructor(cut: ClientSample) {
    this.#cut = cut;
  }

  /** Infinity when there has been only silence since the cut. */
  get first(): ClientSample {
    return Math.max(this.#runs[0]?.start ?? Number.POSITIVE_INFINITY, this.#cut);
  }

  get lastEnd(): ClientSample {
    return this.#runs.at(-1)?.end ?? this.#cut;
  }

  /** Those that reach into a range, whole. */
  within({ start, end }: Range): Sound[] {
    const sounds: Sound[] = [];
    for (const run of this.#runs) {
      if (run.start >= end) break;
      if (run.end > start && end > start) sounds.push(run);
    }
    return sounds;
  }

  add(start: ClientSample, end: ClientSample, speech: boolean): void {
    if (end <= this.#cut) return;
    const last = this.#runs.at(-1);
    if (last?.end !== start) this.#runs.push({ start, end, speech });
    else [last.end, last.speech] = [end, last.speech || speech];
  }

  cutAt(cut: ClientSample): void {
    this.#cut = cut;
    const kept = this.#runs.findIndex((run) => run.end > cut);
    this.#runs.splice(0, kept < 0 ? this.#runs.length : kept);
  }
}
