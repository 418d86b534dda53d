import { toInt16 } from './samples.js';

/** The filter's length in periods of the lower rate. With this window, it stops 70 dB from 0.54 of that rate up. */
const SPAN = 32;
const KAISER_BETA = 7;
const CUTOFF = 0.475;
/** Filter phases for each period of the lower rate. Usual rates need fewer, and odd ones are rounded to these. */
const MAX_PHASES = 1024;
const MAX_CACHED_FILTERS = 32;
const BLOCK = 4096;

interface Filter {
  readonly taps: number;
  readonly phases: number;
  /** One row of `taps` weights for each phase. */
  readonly weights: Float64Array;
}

const filters = new Map<string, Filter>();
// Shared by all streams, which keep only their filter's length of history between calls.
const work = new Float64Array(2 * BLOCK);
const output = new Int16Array(6 * BLOCK);

const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

function besselI0(x: number): number {
  let sum = 1;
  for (let k = 1, term = 1; term > 1e-9; k++) {
    term *= (x / (2 * k)) ** 2;
    sum += term;
  }
  return sum;
}

function designFilter(up: number, down: number): Filter {
  const stretch = Math.max(1, down / up);
  const taps = 4 * Math.ceil((SPAN * stretch) / 4);
  const phases = Math.min(up, Math.ceil(MAX_PHASES / stretch));
  const weights = new Float64Array(taps * phases);
  for (let phase = 0; phase < phases; phase++) {
    const row = weights.subarray(phase * taps, (phase + 1) * taps);
    let sum = 0;
    for (let tap = 0; tap < taps; tap++) {
      const distance = tap + 1 - taps / 2 - phase / phases;
      const angle = (2 * Math.PI * CUTOFF * distance) / stretch;
      const window = besselI0(KAISER_BETA * Math.sqrt(1 - ((2 * distance) / taps) ** 2));
      const weight = (angle === 0 ? 1 : Math.sin(angle) / angle) * window;
      row[tap] = weight;
      sum += weight;
    }
    for (let tap = 0; tap < taps; tap++) row[tap] = (row[tap] as number) / sum;
  }
  return { taps, phases, weights };
}

function sharedFilter(up: number, down: number): Filter {
  const key = `${up}/${down}`;
  const filter = filters.get(key) ?? designFilter(up, down);
  filters.delete(key);
  filters.set(key, filter);
  if (filters.size > MAX_CACHED_FILTERS) filters.delete(filters.keys().next().value as string);
  return filter;
}

/** Two sums let the processor overlap its additions, and `| 0` spares each index a check for overflow. */
function dot(a: Float64Array, aStart: number, b: Float64Array, bStart: number, length: number): number {
  let even = 0;
  let odd = 0;
  for (let i = aStart | 0, j = bStart | 0, end = (i + length) | 0; i < end; i = (i + 4) | 0, j = (j + 4) | 0) {
    even += (a[i] as number) * (b[j] as number) + (a[(i + 2) | 0] as number) * (b[(j + 2) | 0] as number);
    odd +=
      (a[(i + 1) | 0] as number) * (b[(j + 1) | 0] as number) + (a[(i + 3) | 0] as number) * (b[(j + 3) | 0] as number);
  }
  return even + odd;
}

/**
 * A polyphase windowed-sinc resampler. Output n stands at input time n × from / to exactly, so it adds no delay and
 * never drifts. The price is that an output waits for half a filter of later input: 2 ms at most.
 */
export class Resampler {
  readonly #up: number;
  readonly #down: number;
  readonly #filter: Filter;
  /** Takes samples that are valid only during the call. */
  readonly #sink: (samples: Int16Array) => void;
  /** The last `taps` inputs. */
  readonly #history: Float64Array;
  /** Where in the history the next output's window starts, and its fraction of a sample, in units of 1 / up. */
  #start: number;
  #fraction = 0;

  constructor(fromRate: number, toRate: number, sink: (samples: Int16Array) => void) {
    const divisor = gcd(fromRate, toRate);
    this.#up = toRate / divisor;
    this.#down = fromRate / divisor;
    this.#filter = sharedFilter(this.#up, this.#down);
    this.#sink = sink;
    this.#history = new Float64Array(this.#filter.taps);
    this.#start = this.#filter.taps / 2 + 1;
  }

  push(samples: Int16Array): void {
    const { taps } = this.#filter;
    const step = Math.min(BLOCK, Math.floor(((output.length - 1) * this.#down) / this.#up));
    for (let from = 0; from < samples.length; from += step) {
      const block = samples.length > step ? samples.subarray(from, from + step) : samples;
      work.set(this.#history);
      work.set(block, taps);
      const count = this.#convolve(block.length);
      this.#start -= block.length;
      for (let tap = 0; tap < taps; tap++) this.#history[tap] = work[block.length + tap] as number;
      if (count > 0) this.#sink(output.subarray(0, count));
    }
  }

  /** Gives out all that stands before the end of the input so far, as if the last sample held. More may follow. */
  flush(): void {
    const { taps } = this.#filter;
    work.set(this.#history);
    work.fill(this.#history[taps - 1] as number, taps, 2 * taps);
    const count = this.#convolve(taps / 2);
    if (count > 0) this.#sink(output.subarray(0, count));
  }

  /** Fills `output` from each window of `work` that starts at or before `lastStart`, and counts them. */
  #convolve(lastStart: number): number {
    const { taps, phases, weights } = this.#filter;
    const up = this.#up;
    const wholeStep = Math.floor(this.#down / up);
    const fractionStep = this.#down % up;
    const phaseScale = phases / up;
    let start = this.#start;
    let fraction = this.#fraction;
    let count = 0;
    while (start <= lastStart) {
      output[count++] = toInt16(dot(work, start, weights, ((fraction * phaseScale) | 0) * taps, taps));
      start += wholeStep;
      fraction += fractionStep;
      if (fraction >= up) {
        fraction -= up;
        start++;
      }
    }
    this.#start = start;
    this.#fraction = fraction;
    return count;
  }
}
