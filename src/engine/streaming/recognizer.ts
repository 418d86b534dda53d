import sherpa, { type OnlineRecognizer } from 'sherpa-onnx-node';
import type { ChunkGrid } from '../../contract/chunk-grid.js';
import type { StreamingModel } from '../../models/model.js';
import type { RecognizerOptions } from '../runtime.js';
import { SAMPLE_RATE } from '../samples.js';

const GIVE_UP_SAMPLES = 30 * SAMPLE_RATE;

/** sherpa-onnx reads the model's family from the files. A bad one ends the process, and cannot be caught. */
export function loadStreamingRecognizer({
  model,
  threads,
  provider,
}: RecognizerOptions<StreamingModel>): OnlineRecognizer {
  const { tokens, ...transducer } = model.files;
  return new sherpa.OnlineRecognizer({
    featConfig: { sampleRate: SAMPLE_RATE, featureDim: 80 },
    modelConfig: { transducer, tokens, numThreads: threads, provider },
  });
}

/** Feeds a model silence, and gives the window and chunk that it was seen to decode by. */
export function measureGrid(recognizer: OnlineRecognizer): ChunkGrid {
  // Half a millisecond divides the frame length and shift of every feature extractor.
  const step = { samples: new Float32Array(8), sampleRate: SAMPLE_RATE };
  const stream = recognizer.createStream();
  const readyAt: number[] = [];
  for (let fed = 0; readyAt.length < 3 && fed < GIVE_UP_SAMPLES; ) {
    if (recognizer.isReady(stream)) {
      recognizer.decodeStreams([stream]);
      recognizer.getResult(stream);
      readyAt.push(fed);
    } else {
      stream.acceptWaveform(step);
      fed += step.samples.length;
    }
  }
  const [window, second, third] = readyAt;
  if (!window || !second || !third || second === window || third - second !== second - window) {
    throw new Error('it does not decode in even chunks, as a streaming transducer does');
  }
  return { window, chunk: second - window };
}
