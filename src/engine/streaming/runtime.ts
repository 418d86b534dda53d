import type { StreamingModel } from '../../models/model.js';
import { DecodingThread } from '../decoding-thread.js';
import { languageMatcher } from '../language.js';
import type { EngineRuntime, RuntimeOptions } from '../runtime.js';
import { SAMPLE_RATE, toMs, toSamples } from '../timing.js';
import { StreamingConnection } from './connection.js';
import { measureTiming } from './measure-timing.js';
import { ChunkScheduler } from './scheduler.js';
import type { StreamingReply, StreamingRequest } from './worker.js';

const MAX_DECODE_MS = 30_000;

/** Serves a model in the format of sherpa-onnx's streaming server. */
export async function startStreamingRuntime(model: StreamingModel, options: RuntimeOptions): Promise<EngineRuntime> {
  const { threads, provider, maxActiveConnections, maxDecodeMs = MAX_DECODE_MS } = options;
  const { name, tailMs, leadInMs, capitalsOnly } = model;
  const recognizer = { model, threads, provider };
  const timing = await measureTiming(recognizer);
  const script = new URL('./worker.js', import.meta.url);
  const thread = await DecodingThread.start<StreamingRequest, StreamingReply>(script, recognizer, maxDecodeMs);
  const scheduler = new ChunkScheduler(thread, toMs(timing.chunk));
  const nearestLanguage = languageMatcher(model.languages ?? []);
  let nextId = 0;

  return {
    announcement: {
      model: name,
      sampleRate: SAMPLE_RATE,
      chunkMs: toMs(timing.chunk),
      windowMs: toMs(timing.window),
      tailMs,
      leadInMs,
      maxActiveConnections,
      capitalsOnly,
    },
    get hung(): boolean {
      return thread.hung;
    },
    serve(socket, { int16, padded, language, lowPriority, onlyNew, trace }, slot): void {
      const settings = {
        id: nextId++,
        timing,
        sampleType: int16 ? Int16Array : Float32Array,
        padding: padded ? { leadIn: toSamples(leadInMs), tail: toSamples(tailMs) } : undefined,
        language: language && nearestLanguage(language),
        lowPriority,
        onlyNew,
        trace,
      };
      scheduler.add(new StreamingConnection(socket, settings, slot, scheduler));
    },
  };
}
