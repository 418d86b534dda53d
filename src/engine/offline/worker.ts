// The decoding thread of an offline engine.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { noteStreamReleased } from '../native-memory.js';
import { type Samples, safeFloats } from '../received-samples.js';
import { loadUtteranceRecognizer } from './families.js';
import { hear } from './guards.js';
import type { DecodeOptions, ModelOutput } from './recognizer.js';

/** No more audio than the model hears at once. */
export interface UtteranceRequest {
  readonly samples: Samples;
  readonly sampleRate: number;
  readonly options: DecodeOptions;
}

export type UtteranceReply = ModelOutput | { readonly error: string };

const port = parentPort as MessagePort;
const recognizer = loadUtteranceRecognizer(workerData);

async function answer({ samples, sampleRate, options }: UtteranceRequest): Promise<UtteranceReply> {
  try {
    return await hear(recognizer, { samples: safeFloats(samples), sampleRate }, options);
  } catch (error) {
    // sherpa-onnx does not escape control characters in its JSON, and the parser's message would quote the words.
    return { error: error instanceof SyntaxError ? "the model's result cannot be read" : (error as Error).message };
  }
}

port.on('message', async (request: UtteranceRequest) => {
  port.postMessage(await answer(request));
  noteStreamReleased();
});
port.postMessage('loaded');
