import sherpa, { type OnlineRecognizer } from 'sherpa-onnx-node';
import type { StreamingModel } from '../../models/model.js';
import type { RecognizerOptions } from '../runtime.js';
import { SAMPLE_RATE } from '../timing.js';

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
