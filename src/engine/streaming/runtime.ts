// The streaming runtime. Each `StreamingConnection` queues its audio until it has a whole chunk. `ChunkScheduler`
// batches the chunks of several connections, most urgent first, for the decoding process (`worker.ts`).
import type { ChunkGrid } from '../../contract/chunk-grid.js';
import { streamLimitOf } from '../../models/catalogue.js';
import { fingerprintOf } from '../../models/identity.js';
import type { StreamingModel } from '../../models/model.js';
import { languageMatcher } from '../../protocol/languages.js';
import { planCores } from '../cores.js';
import { DecodingProcess } from '../decoding-process.js';
import type { EngineRuntime, RuntimeOptions } from '../runtime.js';
import { SAMPLE_RATE, toMs, toSamples } from '../samples.js';
import { StreamingConnection } from './connection.js';
import { ChunkScheduler } from './scheduler.js';
import type { StreamingReply, StreamingRequest } from './worker.js';

const MAX_DECODE_MS = 30_000;
const STREAM_LIMIT = 32;

/** Serves a model in the format of sherpa-onnx's streaming server. */
export async function startStreamingRuntime(model: StreamingModel, options: RuntimeOptions): Promise<EngineRuntime> {
  const { provider, maxDecodeMs = MAX_DECODE_MS } = options;
  const { name, tailMs, leadInMs, capitalsOnly } = model;
  // A chunk is too little work to divide well, so a streaming model has more than one core only when it is given them.
  const plan = planCores(options, { concurrent: false, takesAll: false });
  const decoder = new DecodingProcess<StreamingRequest, StreamingReply>(new URL('./worker.js', import.meta.url), {
    recognizer: { model, threads: plan.threads, provider },
    maxDecodeMs,
  });
  const timing = await decoder.start((measured: ChunkGrid) => measured);
  const scheduler = new ChunkScheduler(decoder, plan, toMs(timing.chunk));
  const nearestLanguage = languageMatcher(model.languages ?? []);
  const needs = { timing, leadIn: toSamples(leadInMs), tail: toSamples(tailMs), nearestLanguage };

  return {
    announcement: {
      model: name,
      fingerprint: fingerprintOf(model),
      sampleRate: SAMPLE_RATE,
      chunkMs: toMs(timing.chunk),
      windowMs: toMs(timing.window),
      tailMs,
      leadInMs,
      maxActiveConnections: options.maxActiveConnections ?? streamLimitOf(name) ?? STREAM_LIMIT,
      capitalsOnly,
    },
    decoder,
    scheduler,
    connect: (socket, request) => new StreamingConnection(socket, request, scheduler, needs),
  };
}
