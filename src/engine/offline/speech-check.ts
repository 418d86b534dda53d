// Whisper writes words for any audio, so audio that cannot be speech must not reach it. Speech rises and falls with
// its syllables, while silence, noise and hum are level. Where there is doubt, the audio is decoded.
import type { FloatAudio } from './recognizer.js';

const FRAME_SECONDS = 0.04;
/** The centres of three bands, in Hz. Speech that a loud hum or hiss covers in one still shows in another. */
const BANDS = [500, 1200, 2800];
/** Below the quietest sound that 16 bits can hold. */
const SILENT_DB = -96;
/** Steady noise stays within this of its floor. */
const RISE_DB = 6;
/** A click is shorter. */
const MIN_RAISED_FRAMES = 3;
/** No syllable is level for this long. */
const MIN_LEVEL_FRAMES = 15;
const LEVEL_DB = 4.5;
/** Nor does one begin and end this far above the threshold, as a beep or a burst of static does. */
const ABRUPT_DB = 10;
const MIN_ABRUPT_FRAMES = 4;

/** Where audio stands clear of its own floor. */
export class SpeechMap {
  readonly #raised: boolean[];

  constructor(audio: FloatAudio) {
    const bands = BANDS.map((hertz) => raisedFrames(levelsIn(audio, hertz))).filter((band) => band.length > 0);
    this.#raised = bands[0]?.map((_, i) => bands.some((band) => band[i])) ?? [];
  }

  /** 0 when the audio cannot be speech. */
  get seconds(): number {
    return this.secondsIn(0, Number.POSITIVE_INFINITY);
  }

  /** How much sound there is between two times. */
  secondsIn(from: number, to: number): number {
    return (
      this.#raised.slice(Math.ceil(from / FRAME_SECONDS), to / FRAME_SECONDS).filter(Boolean).length * FRAME_SECONDS
    );
  }

  /** When there is next a sound, from `seconds` on. */
  nextSound(seconds: number): number | undefined {
    const frame = this.#raised.indexOf(true, Math.floor(seconds / FRAME_SECONDS));
    return frame < 0 ? undefined : Math.max(seconds, frame * FRAME_SECONDS);
  }
}

/** Empty when the band holds no speech. */
function raisedFrames(levels: number[]): boolean[] {
  const threshold = percentile(levels, 0.1) + RISE_DB;
  const raised = levels.map((level) => level > threshold);
  const lasts = (_: boolean, i: number): boolean =>
    raised.slice(i, i + MIN_RAISED_FRAMES).filter(Boolean).length === MIN_RAISED_FRAMES;
  const [first, last] = [raised.findIndex(lasts), raised.findLastIndex(lasts) + MIN_RAISED_FRAMES];
  if (first < 0) return [];
  // A noise that is switched on or off rises too, but is level while it lasts.
  const inside = levels.slice(first + 1, last - 1);
  const [low, high] = [percentile(inside, 0.1), percentile(inside, 0.98)];
  const frames = low > threshold + ABRUPT_DB ? MIN_ABRUPT_FRAMES : MIN_LEVEL_FRAMES;
  if (inside.length >= frames && high - low < LEVEL_DB) return [];
  return raised;
}

function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(share * values.length)] ?? SILENT_DB;
}

/** Each frame's level in dB, after a two-pole band-pass filter with a Q of 1. */
function levelsIn({ samples, sampleRate }: FloatAudio, hertz: number): number[] {
  const angle = (2 * Math.PI * hertz) / sampleRate;
  const alpha = Math.sin(angle) / 2;
  const [gain, a1, a2] = [alpha / (1 + alpha), (-2 * Math.cos(angle)) / (1 + alpha), (1 - alpha) / (1 + alpha)];
  const frame = Math.round(FRAME_SECONDS * sampleRate);
  const levels: number[] = [];
  let [x1, x2, y1, y2] = [samples[0] ?? 0, samples[0] ?? 0, 0, 0];
  for (let start = 0; start + frame <= samples.length; start += frame) {
    let energy = 0;
    for (let i = start; i < start + frame; i++) {
      const x = samples[i] as number;
      const y = gain * (x - x2) - a1 * y1 - a2 * y2;
      x2 = x1;
      x1 = x;
      y2 = y1;
      y1 = y;
      energy += y * y;
    }
    levels.push(Math.max(SILENT_DB, 10 * Math.log10(energy / frame)));
  }
  return levels;
}
