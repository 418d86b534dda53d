import { element } from './dom.js';

const BARS = 120;
const BLOCKS_PER_BAR = 3;
const FLOOR_DB = -55;

/** The last few seconds of the input's level, newest on the right. */
export class LevelMeter {
  readonly #root: HTMLElement;
  #peak = 0;
  #blocks = 0;

  constructor(root: HTMLElement) {
    this.#root = root;
    this.reset();
  }

  reset(): void {
    this.#root.replaceChildren(...Array.from({ length: BARS }, () => element('span')));
  }

  add(samples: Float32Array): void {
    const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
    this.#peak = Math.max(this.#peak, 1 - (10 * Math.log10(power)) / FLOOR_DB);
    if (++this.#blocks % BLOCKS_PER_BAR !== 0) return;
    const bar = element('span');
    if (this.#peak > 0) bar.style.setProperty('--level', Math.min(1, this.#peak ** 2 * 1.3).toFixed(2));
    this.#root.firstChild?.remove();
    this.#root.append(bar);
    this.#peak = 0;
  }
}
