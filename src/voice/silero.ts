import sherpa, { type Vad } from 'sherpa-onnx-node';
import { Resampler } from '../audio/resampler.js';

const SAMPLE_RATE = 16_000;
/** sherpa-onnx takes a zero for its default, and rounds this down to no samples. */
const NO_SECONDS = 1e-5;
/** Past this much unbroken speech, sherpa-onnx looks harder for a pause. That bounds what it keeps. */
const LONGEST_SPEECH_SECONDS = 10;

/** Silero, for one line at a time. Its calls block, and a file that is not Silero's ends the process. */
export class Silero {
  readonly #vad: Vad;
  #frameSamples = 0;
  #resampler: Resampler | null = null;

  constructor(file: string) {
    const sileroVad = {
      model: file,
      threshold: 0.5,
      windowSize: 512,
      minSpeechDuration: NO_SECONDS,
      minSilenceDuration: NO_SECONDS,
      maxSpeechDuration: LONGEST_SPEECH_SECONDS,
    };
    this.#vad = new sherpa.Vad({ sileroVad, sampleRate: SAMPLE_RATE, numThreads: 1 }, 2 * LONGEST_SPEECH_SECONDS);
  }

  /** Forgets the line before. */
  begin(sampleRate: number, frameSamples: number): void {
    this.#vad.reset();
    this.#frameSamples = frameSamples;
    this.#resampler = sampleRate === SAMPLE_RATE ? null : new Resampler(sampleRate, SAMPLE_RATE, this.#accept);
  }

  /** Each frame gets the verdict on the last 32 ms window that was whole by its end, so none waits for later audio. */
  hear(samples: Int16Array): Uint8Array {
    return Uint8Array.from({ length: samples.length / this.#frameSamples }, (_, index) => {
      const frame = samples.subarray(index * this.#frameSamples, (index + 1) * this.#frameSamples);
      if (this.#resampler) this.#resampler.push(frame);
      else this.#accept(frame);
      return Number(this.#vad.isDetected());
    });
  }

  readonly #accept = (samples: Int16Array): void => {
    const floats = new Float32Array(samples.length);
    for (let at = 0; at < samples.length; at++) floats[at] = (samples[at] as number) / 32_768;
    this.#vad.acceptWaveform(floats);
    // It keeps a copy of each stretch of speech, until it is told not to.
    this.#vad.clear();
  };
}
