// Where the turns of one side of a call end, as a voice agent's own detector would find them.
import { runsOf } from '../../dialects/lazy-lists.js';
import { EnergyDetector } from '../../voice/energy-detector.js';
import { RECORDING_RATE } from '../transcribe/recording.js';

/** Frames are 10 ms long. A turn ends at a pause of 0.8 s. */
const PAUSE_FRAMES = 80;
/** A sound with fewer loud frames than this is a click. */
const LEAST_LOUD_FRAMES = 6;
/** The side's level is that of this share of its frames of speech. */
const LEVEL_QUANTILE = 0.95;
/** A turn has frames within 20 dB of that level, and its words fade out by 35 dB under it. The rest is breath or echo. */
const LOUD = 0.01;
const AUDIBLE = 0.0003;

export class TurnEnds {
  readonly #detector = new EnergyDetector(RECORDING_RATE);
  /** Of each frame, and zero where it holds no speech. */
  readonly #powers: number[] = [];
  #paused = false;

  push(samples: Int16Array): void {
    const detector = this.#detector;
    detector.push(samples, (activity) => {
      // A recording that begins with its first word leaves the detector in doubt, until it has heard a pause.
      this.#paused ||= activity === 'floor';
      const speech = activity === 'speech' || !this.#paused;
      this.#powers.push(speech ? detector.voicePower + detector.hissPower : 0);
    });
  }

  /** Each turn, in samples. */
  find(): { start: number; end: number }[] {
    const { frameSamples } = this.#detector;
    const sorted = Float64Array.from(this.#powers.filter(Boolean)).sort();
    const level = sorted[Math.floor(sorted.length * LEVEL_QUANTILE)] ?? 0;
    const audible = this.#powers.flatMap((power, frame) => (power > level * AUDIBLE ? { power, frame } : []));
    return [...runsOf(audible, (last, next) => next.frame - last.frame > PAUSE_FRAMES)]
      .filter((sound) => sound.filter(({ power }) => power >= level * LOUD).length >= LEAST_LOUD_FRAMES)
      .map((sound) => ({ start: sound[0].frame * frameSamples, end: ((sound.at(-1)?.frame ?? 0) + 1) * frameSamples }));
  }
}
