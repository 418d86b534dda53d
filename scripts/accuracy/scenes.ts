// Calls in which a person speaks in turns, over music or another voice.
import { samplesOf, sentencePrompts } from '../../test/support/prompts.js';
import { mix, SAMPLE_RATE } from './noise.js';

const FRAME = SAMPLE_RATE / 100;
const GAP_SECONDS = 2;

export interface Spoken {
  readonly text: string;
  /** With no silence at either end. */
  readonly samples: Int16Array;
}

export interface Call {
  readonly samples: Int16Array;
  /** Times are in seconds. */
  readonly turns: readonly { text: string; start: number; end: number }[];
  /** Of the speech alone. */
  readonly rms: number;
}

export const rmsOf = (samples: Int16Array): number =>
  Math.sqrt(samples.reduce((sum, sample) => sum + sample ** 2, 0) / samples.length);

/** From the first 10 ms that come within 35 dB of the loudest, to the last. */
export function trimmed(samples: Int16Array): Int16Array {
  const levels = Array.from({ length: Math.floor(samples.length / FRAME) }, (_, frame) =>
    rmsOf(samples.subarray(frame * FRAME, (frame + 1) * FRAME)),
  );
  const least = Math.max(...levels) * 10 ** (-35 / 20);
  const loud = (level: number): boolean => level >= least;
  return samples.subarray(levels.findIndex(loud) * FRAME, (levels.findLastIndex(loud) + 1) * FRAME);
}

/** Asterisk's sentences, evenly picked. */
export function prompts(count: number): Spoken[] {
  const all = sentencePrompts();
  const step = Math.max(1, Math.floor(all.length / count));
  return all
    .filter((_, index) => index % step === 0 && index / step < count)
    .map(({ said, path }) => ({ text: said, samples: trimmed(samplesOf(path)) }));
}

export function callOf(spoken: readonly Spoken[], gapSeconds = GAP_SECONDS): Call {
  const gap = Math.round(gapSeconds * SAMPLE_RATE);
  const speech = spoken.reduce((sum, { samples }) => sum + samples.length, 0);
  const samples = new Int16Array(speech + (spoken.length + 1) * gap);
  let at = 0;
  const turns = spoken.map((turn) => {
    const start = at + gap;
    samples.set(turn.samples, start);
    at = start + turn.samples.length;
    return { text: turn.text, start: start / SAMPLE_RATE, end: at / SAMPLE_RATE };
  });
  return { samples, turns, rms: rmsOf(samples) * Math.sqrt(samples.length / speech) };
}

/** The call over a background, which is repeated if need be, and whose RMS is `downDb` under that of the speech. */
export function over(call: Call, background: Int16Array, downDb: number): Int16Array {
  const gain = (call.rms / rmsOf(background.subarray(0, call.samples.length))) * 10 ** (-downDb / 20);
  const laid = new Float32Array(call.samples.length).map((_, at) => gain * (background[at % background.length] ?? 0));
  return mix(call.samples, 0, laid);
}
