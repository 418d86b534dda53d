// The decoding thread of an offline engine.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { noteStreamReleased } from '../native-memory.js';
import { type Samples, safeFloats } from '../received-samples.js';
import { loadUtteranceRecognizer } from './families.js';
import { type DecodeOptions, type ModelOutput, secondsOf } from './recognizer.js';
import { SpeechMap } from './speech-check.js';
import { tidyTimes } from './token-times.js';

/** No more audio than the model hears at once. */
export interface UtteranceRequest {
  readonly samples: Samples;
  readonly sampleRate: number;
  readonly options: DecodeOptions;
}

export type UtteranceReply = ModelOutput | { readonly error: string };

const port = parentPort as MessagePort;
const recognizer = loadUtteranceRecognizer(workerData);

function answer({ samples, sampleRate, options }: UtteranceRequest): UtteranceReply {
  const audio = { samples: safeFloats(samples), sampleRate };
  const speech = new SpeechMap(audio);
  if (speech.seconds === 0) return { tokens: [] };
  try {
    const { tokens, language } = recognizer.transcribe(audio, options);
    return { tokens: tidyTimes(tokens, secondsOf(audio), speech), language };
  } catch (error) {
    // sherpa-onnx does not escape control characters in its JSON, and the parser's message would quote the words.
    return { error: error instanceof SyntaxError ? "the model's result cannot be read" : (error as Error).message };
  }
}

port.on('message', (request: UtteranceRequest) => {
  port.postMessage(answer(request));
  noteStreamReleased();
});
port.postMessage('loaded');
