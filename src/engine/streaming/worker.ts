// The decoding process of a streaming engine.
import type { OnlineRecognizer, OnlineResult, Stream } from 'sherpa-onnx-node';
import type { StreamingModel } from '../../models/model.js';
import { serveDecodes } from '../decoding-process.js';
import { noteStreamReleased } from '../native-memory.js';
import type { RecognizerOptions } from '../runtime.js';
import { SAMPLE_RATE, type Samples, safeFloats } from '../samples.js';
import { loadStreamingRecognizer, measureGrid } from './recognizer.js';

/** Exactly the samples that complete a stream's next window. */
export interface Chunk {
  readonly streamId: number;
  readonly language: string | undefined;
  readonly samples: Samples;
}

export type StreamingRequest = { decode: Chunk[] } | { release: number };
/** One result for each chunk, or `undefined` where it could not be read. */
export type StreamingReply = (OnlineResult | undefined)[];

const streams = new Map<number, Stream>();

function feed(recognizer: OnlineRecognizer, { streamId, language, samples }: Chunk): Stream {
  let stream = streams.get(streamId);
  if (!stream) {
    stream = recognizer.createStream();
    if (language) stream.setOption('language', language);
    streams.set(streamId, stream);
  }
  stream.acceptWaveform({ samples: safeFloats(samples), sampleRate: SAMPLE_RATE });
  return stream;
}

function resultOf(recognizer: OnlineRecognizer, stream: Stream): OnlineResult | undefined {
  try {
    return recognizer.getResult(stream);
  } catch {
    // sherpa-onnx does not escape control characters in its JSON. That must cost one stream, not the process.
    return undefined;
  }
}

await serveDecodes((options: RecognizerOptions<StreamingModel>) => {
  const recognizer = loadStreamingRecognizer(options);
  return {
    loaded: measureGrid(recognizer),
    decode(request: StreamingRequest): StreamingReply {
      if ('release' in request) {
        if (streams.delete(request.release)) noteStreamReleased();
        return [];
      }
      const batch = request.decode.map((chunk) => feed(recognizer, chunk));
      recognizer.decodeStreams(batch);
      return batch.map((stream) => resultOf(recognizer, stream));
    },
  };
});
