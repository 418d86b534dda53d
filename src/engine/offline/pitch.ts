// A voice repeats its waveform at a pitch that is always moving. Breath, hiss and clicks have no pitch, and tones and
// notes hold theirs. Both are read from the normalized autocorrelation of the band where the first harmonics lie.
import type { FloatAudio } from './recognizer.js';
import { filtered } from './sound-levels.js';

export const STEP_SECONDS = 0.01;

const RATE = 4000;
const [LOWEST_HARMONIC_HZ, HIGHEST_HARMONIC_HZ] = [150, 1100];
const STEP = RATE * STEP_SECONDS;
const WINDOW = 3 * STEP;
/** Periods, in samples: 440 Hz to 60 Hz. */
const PERIODS = [9, 66] as const;
/** Lags of 60 to 110 ms. A musical note still matches itself at those, and a voice does not. */
const ECHOES = [240, 440] as const;
const PADDING = ECHOES[1] + WINDOW + STEP;

/** Noise does not match itself this well at one period for this many steps. A rough or creaky voice just does. */
const PITCHED = { match: 0.45, steps: 4, jump: 0.12 };
/** A clear pitch that moves by more than `travel` over these steps, and matches its echoes worse by `fade`. */
const GLIDING = { match: 0.7, steps: 5, jump: 0.06, travel: 0.015, fade: 0.15 };
const TONE_MATCH = 0.99;

interface Peak {
  readonly lag: number;
  readonly match: number;
}

/** The pitch of some audio, step by step. Each step is worked out when it is first asked for. */
export class Pitch {
  readonly #samples: Float32Array;
  /** The sum of the squares of the samples before each. */
  readonly #energy: Float64Array;
  readonly #periods: Peak[] = [];
  readonly #fades: number[] = [];

  constructor(audio: FloatAudio) {
    this.#samples = lowBand(audio);
    this.#energy = new Float64Array(this.#samples.length + 1);
    for (let i = 0; i < this.#samples.length; i++) {
      this.#energy[i + 1] = (this.#energy[i] as number) + (this.#samples[i] as number) ** 2;
    }
  }

  /** Whether a pitch begins or goes on at this step. */
  isPitched(step: number): boolean {
    return this.#isUnbroken(step, PITCHED);
  }

  /** Whether it moves from this step on, as only a voice's does for long. */
  isGliding(step: number): boolean {
    const { steps, travel, fade } = GLIDING;
    if (!this.#isUnbroken(step, GLIDING) || this.#change(step, step + steps - 1) < travel) return false;
    let faded = 0;
    for (let at = step; at < step + steps; at++) faded += this.#fade(at);
    return faded / steps > fade;
  }

  /** Whether it is as steady as a machine's. */
  isHeld(step: number): boolean {
    return this.#period(step).match - this.#fade(step) > TONE_MATCH;
  }

  #isUnbroken(step: number, { match, steps, jump }: typeof PITCHED): boolean {
    for (let at = step; at < step + steps; at++) {
      if (this.#period(at).match < match || (at > step && this.#change(at - 1, at) > jump)) return false;
    }
    return true;
  }

  #change(from: number, to: number): number {
    return Math.abs(Math.log(this.#period(to).lag / this.#period(from).lag));
  }

  #period(step: number): Peak {
    // Twice the period matches as well as the period does, so longer lags are given a small handicap.
    this.#periods[step] ??= this.#bestPeak(step, ...PERIODS, 0.001);
    return this.#periods[step];
  }

  /** A note that has just begun matches only what follows, and one that is ending only what came before. */
  #fade(step: number): number {
    const [near, far] = ECHOES;
    this.#fades[step] ??=
      this.#period(step).match -
      Math.max(this.#bestPeak(step, near, far).match, this.#bestPeak(step, -far, -near).match);
    return this.#fades[step];
  }

  /** Peaks are placed between samples by a parabola through their neighbours. */
  #bestPeak(step: number, first: number, last: number, handicap = 0): Peak {
    const start = PADDING + step * STEP - STEP;
    let best: Peak = { lag: last, match: 0 };
    let [before, here] = [this.#match(start, first - 1), this.#match(start, first)];
    for (let lag = first; lag <= last; lag++) {
      const after = this.#match(start, lag + 1);
      if (here > before && here >= after) {
        const shift = (before - after) / (2 * (before - 2 * here + after));
        const match = here - ((before - after) * shift) / 4;
        if (match - handicap * lag > best.match - handicap * best.lag) best = { lag: lag + shift, match };
      }
      before = here;
      here = after;
    }
    return best;
  }

  #match(start: number, lag: number): number {
    const samples = this.#samples;
    // A caller waits for this loop. Two sums let the processor work on two products at once.
    let even = 0;
    let odd = 0;
    for (let i = start, end = start + WINDOW; i < end; i += 2) {
      even += (samples[i] as number) * (samples[i + lag] as number);
      odd += (samples[i + 1] as number) * (samples[i + lag + 1] as number);
    }
    return (even + odd) / Math.sqrt(this.#windowEnergy(start) * this.#windowEnergy(start + lag));
  }

  #windowEnergy(start: number): number {
    return (this.#energy[start + WINDOW] as number) - (this.#energy[start] as number) + 1e-12;
  }
}

/** At `RATE`, with silence on both sides for the windows that reach past the ends. */
function lowBand(audio: FloatAudio): Float32Array {
  const low = filtered(filtered(audio, 'low', HIGHEST_HARMONIC_HZ), 'low', HIGHEST_HARMONIC_HZ).samples;
  const stride = audio.sampleRate / RATE;
  const samples = new Float32Array(Math.floor(low.length / stride) + 2 * PADDING);
  for (let i = 0; i < samples.length - 2 * PADDING; i++) samples[PADDING + i] = low[Math.floor(i * stride)] as number;
  return filtered({ samples, sampleRate: RATE }, 'high', LOWEST_HARMONIC_HZ).samples;
}
