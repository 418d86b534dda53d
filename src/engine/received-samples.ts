import { toFloat32 } from '../protocol/float32.js';

export type Samples = Float32Array<ArrayBuffer> | Int16Array<ArrayBuffer>;

export interface SamplesConstructor {
  readonly BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBuffer): Samples;
}

/** Floats from −1 to 1. sherpa-onnx aborts on samples that are not finite, or so large that their energy is not. */
export function safeFloats(samples: Samples): Float32Array {
  if (samples instanceof Int16Array) return toFloat32(samples);
  for (let i = 0; i < samples.length; i++) {
    const sample = samples[i] as number;
    if (!(Math.abs(sample) <= 1)) samples[i] = Number.isFinite(sample) ? Math.sign(sample) : 0;
  }
  return samples;
}
