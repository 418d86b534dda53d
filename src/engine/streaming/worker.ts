// The decoding thread of a streaming engine.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import type { OnlineResult, OnlineStream } from 'sherpa-onnx-node';
import { noteStreamReleased } from '../native-memory.js';
import { type Samples, safeFloats } from '../received-samples.js';
import { SAMPLE_RATE } from '../timing.js';
import { loadStreamingRecognizer } from './recognizer.js';

/** Exactly the samples that complete a stream's next window. */
export interface Chunk {
  readonly streamId: number;
  readonly language: string | undefined;
  readonly samples: Samples;
}

export type StreamingRequest = { decode: Chunk[] } | { release: number };
/** One result for each chunk, or `undefined` where it could not be read. */
export type StreamingReply = (OnlineResult | undefined)[];

const port = parentPort as MessagePort;
const recognizer = loadStreamingRecognizer(workerData);
const streams = new Map<number, OnlineStream>();

function feed({ streamId, language, samples }: Chunk): OnlineStream {
  let stream = streams.get(streamId);
  if (!stream) {
    stream = recognizer.createStream();
    if (language) stream.setOption('language', language);
    streams.set(streamId, stream);
  }
  stream.acceptWaveform({ samples: safeFloats(samples), sampleRate: SAMPLE_RATE });
  return stream;
}

function resultOf(stream: OnlineStream): OnlineResult | undefined {
  try {
    return recognizer.getResult(stream);
  } catch {
    // sherpa-onnx does not escape control characters in its JSON. That must cost one stream, not the process.
    return undefined;
  }
}

port.on('message', (request: StreamingRequest) => {
  if ('release' in request) {
    if (streams.delete(request.release)) noteStreamReleased();
    return;
  }
  const batch = request.decode.map(feed);
  recognizer.decodeStreams(batch);
  port.postMessage(batch.map(resultOf));
});
port.postMessage('loaded');
