import sherpa from 'sherpa-onnx-node';
import type { FloatAudio } from './recognizer.js';

/** sherpa-onnx's runtime pools CAM++'s last stretch wrongly unless the audio lasts a multiple of this. */
const HEARD_SECONDS = 2;

/** Loads a speaker model. The function that it gives turns a short window of one voice into a vector. */
export function loadSpeakerModel(file: string, threads: number, provider: string): (audio: FloatAudio) => number[] {
  const extractor = new sherpa.SpeakerEmbeddingExtractor({ model: file, numThreads: threads, provider });
  return ({ samples, sampleRate }) => {
    const heard = new Float32Array(HEARD_SECONDS * sampleRate);
    // A longer window gives its middle, and a shorter one is repeated.
    const from = Math.max(0, (samples.length - heard.length) >> 1);
    for (let at = 0; at < heard.length; at++) heard[at] = samples[(from + at) % samples.length] as number;
    const stream = extractor.createStream();
    stream.acceptWaveform({ samples: heard, sampleRate });
    stream.inputFinished();
    return Array.from(extractor.compute(stream, false), (value) => Number(value.toPrecision(4)));
  };
}
