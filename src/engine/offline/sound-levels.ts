// Speech rises and falls with its syllables, while silence, noise and hum are level. This finds what rises.
import { energyOf, quietestPoint } from '../../contract/activity.js';
import type { FloatAudio } from './recognizer.js';

export const FRAME_SECONDS = 0.04;
/** The centres of three bands, in Hz. Speech that a loud hum or hiss covers in one still shows in another. */
const BANDS = [500, 1200, 2800];
/** Below the quietest sound that 16 bits can hold. */
const SILENT_DB = -96;
/** Steady noise stays within this of its floor. */
export const RISE_DB = 6;

/** A place to cut is this long, which is longer than the silence inside a word, as before a "t". */
const PAUSE = { seconds: 0.2, stepSeconds: 0.02 };

export interface SoundFrame {
  /** In dB below full scale, in the loudest band. */
  readonly level: number;
  /** It stands clear of the audio's own floor. */
  readonly raised: boolean;
}

export function soundFrames(audio: FloatAudio): SoundFrame[] {
  const bands = BANDS.map((hertz) => levelsIn(audio, hertz));
  const thresholds = bands.map((levels) => percentile(levels, 0.1) + RISE_DB);
  return (bands[0] ?? []).map((_, i) => ({
    level: Math.max(...bands.map((levels) => levels[i] as number)),
    raised: bands.some((levels, band) => (levels[i] as number) > (thresholds[band] as number)),
  }));
}

export function percentile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(share * values.length)] ?? SILENT_DB;
}

/** Where a part of at most `seconds` should end: in a pause, and a second or more before the end of the audio. */
export function endOfPart(samples: Int16Array | Float32Array, rate: number, from: number, seconds: number): number {
  const length = Math.floor(seconds * rate);
  if (samples.length - from <= length) return samples.length;
  const [earliest, latest] = [from + Math.floor(length / 2), Math.min(from + length, samples.length - rate)];
  const [window, step] = [Math.round(PAUSE.seconds * rate), Math.round(PAUSE.stepSeconds * rate)];
  return earliest + quietestPoint(samples.subarray(earliest, latest), window, step);
}

/** Each frame's level in dB, in the band around a frequency. */
function levelsIn(audio: FloatAudio, hertz: number): number[] {
  const { samples, sampleRate } = filtered(audio, 'band', hertz);
  const frame = Math.round(FRAME_SECONDS * sampleRate);
  const levels: number[] = [];
  for (let start = 0; start + frame <= samples.length; start += frame) {
    levels.push(Math.max(SILENT_DB, 10 * Math.log10(energyOf(samples, start, start + frame) / frame)));
  }
  return levels;
}

/** Through a two-pole filter with a Q of 1. */
export function filtered(
  { samples, sampleRate }: FloatAudio,
  pass: 'low' | 'band' | 'high',
  hertz: number,
): FloatAudio {
  const angle = (2 * Math.PI * hertz) / sampleRate;
  const [alpha, cos] = [Math.sin(angle) / 2, Math.cos(angle)];
  const gain = { low: (1 - cos) / 2, band: alpha, high: (1 + cos) / 2 }[pass] / (1 + alpha);
  const [b1, b2] = [{ low: 2, band: 0, high: -2 }[pass], pass === 'band' ? -1 : 1];
  const [a1, a2] = [(-2 * cos) / (1 + alpha), (1 - alpha) / (1 + alpha)];
  const output = new Float32Array(samples.length);
  let [x1, x2, y1, y2] = [samples[0] ?? 0, samples[0] ?? 0, 0, 0];
  for (let i = 0; i < samples.length; i++) {
    const x = samples[i] as number;
    // The tiny term keeps digital silence from decaying into denormal numbers, which are many times slower.
    const y = gain * (x + b1 * x1 + b2 * x2) + 1e-15 - a2 * y2 - a1 * y1;
    x2 = x1;
    x1 = x;
    y2 = y1;
    y1 = y;
    output[i] = y;
  }
  return { samples: output, sampleRate };
}
