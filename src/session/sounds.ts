import type { ClientSample } from '../contract/clocks.js';

/** Where the audio since the last cut is above the noise floor, whether or not it is speech. */
export class Sounds {
  readonly #runs: { start: ClientSample; end: ClientSample }[] = [];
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

  add(start: ClientSample, end: ClientSample): void {
    if (end <= this.#cut) return;
    const last = this.#runs.at(-1);
    if (last?.end === start) last.end = end;
    else this.#runs.push({ start, end });
  }

  cutAt(cut: ClientSample): void {
    this.#cut = cut;
    const kept = this.#runs.findIndex((run) => run.end > cut);
    this.#runs.splice(0, kept < 0 ? this.#runs.length : kept);
  }
}
