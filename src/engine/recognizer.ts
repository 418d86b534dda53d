import sherpa, { type OnlineRecognizer } from 'sherpa-onnx-node';
import type { ModelFiles } from '../models/folder.js';
import { SAMPLE_RATE } from './timing.js';

export interface RecognizerOptions {
  readonly files: ModelFiles;
  readonly threads: number;
  readonly provider: string;
}

/** sherpa-onnx reads the model's family from the files. A bad one ends the process, and cannot be caught. */
export function loadRecognizer({ files, threads, provider }: RecognizerOptions): OnlineRecognizer {
  const { tokens, ...transducer } = files;
  return new sherpa.OnlineRecognizer({
    featConfig: { sampleRate: SAMPLE_RATE, featureDim: 80 },
    modelConfig: { transducer, tokens, numThreads: threads, provider },
  });
}
