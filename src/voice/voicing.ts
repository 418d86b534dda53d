// Energy finds any sound that stands out from the line: a breath, a knock, or hiss when a noise gate opens. An agent
// stops talking when it is told that speech has started, so that needs more: a pitch, at a level that could be the
// caller's. This decides nothing about what the model hears, and a voice that it misses is announced with its words.
import type { EnergyDetector } from './energy-detector.js';

/** The pitch and its first harmonics lie below half of this rate. */
const ANALYSIS_HZ = 4000;
const WINDOW_SECONDS = 0.04;
const LOWEST_PITCH_HZ = 65;
const HIGHEST_PITCH_HZ = 400;
/** How well a window must match itself one period later. Noise stays under about 0.5, and vowels reach 0.9. */
const PERIODIC = 0.6;
/** Noise passes in a frame now and then, and seldom in this many of one sound. */
const VOICED_FRAMES = 3;
/** This many frames without speech end a sound. */
const GAP_FRAMES = 8;
/** Power at -52 dBFS, which is 26 dB under the usual level of speech on a telephone line. */
const FAINTEST_POWER = 6800;
/** A voice 30 dB under the caller's is an echo, or across the room. */
const CALLER_RANGE = 1e-3;
/** The caller's level is a running mean over about a syllable, at its highest. It fades by 10 dB a minute. */
const SYLLABLE_WEIGHT = 0.12;
const FADE = 0.9996;

/** How well a window matches itself at four lags in a row. Shared by all lines, since it is read at once. */
const matches = new Float64Array(4);

/** Fills `matches` from `lag` on, leaving out the window's first sample. One pass for four costs little more than for one. */
function correlate(window: Float64Array, lag: number): void {
  let sum0 = 0;
  let sum1 = 0;
  let sum2 = 0;
  let sum3 = 0;
  let earlier1 = 0;
  let earlier2 = 0;
  let earlier3 = 0;
  for (let at = lag + 1; at < window.length; at++) {
    const sample = window[at] as number;
    const earlier0 = window[at - lag] as number;
    sum0 += sample * earlier0;
    sum1 += sample * earlier1;
    sum2 += sample * earlier2;
    sum3 += sample * earlier3;
    earlier3 = earlier2;
    earlier2 = earlier1;
    earlier1 = earlier0;
  }
  matches[0] = sum0;
  matches[1] = sum1;
  matches[2] = sum2;
  matches[3] = sum3;
}

/** Tells whether the sound that a line is making has shown itself to be a voice. Frames are 10 ms long. */
export class Voicing {
  readonly #step: number;
  readonly #rate: number;
  readonly #energy: EnergyDetector;
  readonly #window: Float64Array;
  #voicedFrames = 0;
  #gapFrames = 0;
  #syllable = 0;
  #level = 0;

  constructor(sampleRate: number, energy: EnergyDetector) {
    this.#energy = energy;
    this.#step = Math.max(1, Math.round(sampleRate / ANALYSIS_HZ));
    this.#rate = sampleRate / this.#step;
    this.#window = new Float64Array(Math.round(WINDOW_SECONDS * this.#rate));
  }

  /** Takes the frame that the energy detector is judging. `midPhrase`: it follows the caller's voice closely. */
  judge(isSpeech: boolean, midPhrase: boolean): boolean {
    const power = this.#energy.voicePower;
    this.#level *= FADE;
    this.#syllable += SYLLABLE_WEIGHT * (power - this.#syllable);
    this.#gapFrames = isSpeech ? 0 : this.#gapFrames + 1;
    if (this.#gapFrames >= GAP_FRAMES) this.#voicedFrames = 0;
    if (!isSpeech) return false;
    // A sound is analysed only until it has passed, which keeps the cost to a few frames of each phrase.
    if (midPhrase || this.#voicedFrames >= VOICED_FRAMES) this.#level = Math.max(this.#level, this.#syllable);
    else if (power >= Math.max(FAINTEST_POWER, this.#level * CALLER_RANGE) && this.#hasPitch()) this.#voicedFrames++;
    return midPhrase || this.#voicedFrames >= VOICED_FRAMES;
  }

  #hasPitch(): boolean {
    const window = this.#fillWindow();
    let unlike = false;
    correlate(window, 0);
    // The power of the early part and of the late part together. At each lag, each of them loses one sample.
    let powers = 2 + 2 * (matches[0] as number);
    for (let lag = 1; lag <= this.#rate / LOWEST_PITCH_HZ; lag++) {
      if (lag % matches.length === 0) correlate(window, lag);
      const product = matches[lag % matches.length] as number;
      powers -= (window[lag] as number) ** 2 + (window[window.length - lag] as number) ** 2;
      // Rumble matches itself at every short lag, but a period has a mismatch before it. A knock rings, and fails since
      // it dies away: the match is measured against the mean of the two powers.
      unlike ||= product < 0;
      if (unlike && lag >= this.#rate / HIGHEST_PITCH_HZ && 2 * product > PERIODIC * powers) return true;
    }
    return false;
  }

  /** Sums of `step` samples, each less the one before it, which takes out DC and weakens hum. The first is not usable. */
  #fillWindow(): Float64Array {
    const audio = this.#energy.recentAudio(this.#window.length * this.#step);
    let previous = 0;
    for (let index = 0, at = 0; index < this.#window.length; index++) {
      let sum = 0;
      for (const to = at + this.#step; at < to; at++) sum += audio[at] as number;
      this.#window[index] = sum - previous;
      previous = sum;
    }
    return this.#window;
  }
}
