// Run by `tryModel`: loads a model, feeds it silence, and prints after how many samples each of its first chunks decoded.

import { SAMPLE_RATE } from '../timing.js';
import { loadStreamingRecognizer } from './recognizer.js';

const CHUNKS = 3;
const GIVE_UP_SAMPLES = 30 * SAMPLE_RATE;
/** Half a millisecond, which divides the frame length and shift of every feature extractor. */
const step = { samples: new Float32Array(8), sampleRate: SAMPLE_RATE };

const recognizer = loadStreamingRecognizer(JSON.parse(process.argv[2] ?? ''));
const stream = recognizer.createStream();
const readyAt: number[] = [];
for (let fed = 0; readyAt.length < CHUNKS && fed < GIVE_UP_SAMPLES; ) {
  if (recognizer.isReady(stream)) {
    recognizer.decodeStreams([stream]);
    recognizer.getResult(stream);
    readyAt.push(fed);
  } else {
    stream.acceptWaveform(step);
    fed += step.samples.length;
  }
}
console.log(JSON.stringify(readyAt));
