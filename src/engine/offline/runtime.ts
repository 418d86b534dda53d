import type { Model } from '../../models/model.js';
import { DecodingThread } from '../decoding-thread.js';
import type { EngineRuntime, RuntimeOptions } from '../runtime.js';
import { measureTiming } from '../streaming/measure-timing.js';
import { SAMPLE_RATE } from '../timing.js';
import { tryModel } from '../trial.js';
import { Abilities } from './abilities.js';
import { OfflineConnection } from './connection.js';
import type { OfflineOptions } from './families.js';
import { JobScheduler } from './scheduler.js';
import type { UtteranceReply, UtteranceRequest } from './worker.js';

/** A large Whisper on one core needs a minute for a full window. */
const MAX_DECODE_MS = 180_000;

/** Serves any model in the format of sherpa-onnx's offline server. */
export async function startOfflineRuntime(model: Model, options: RuntimeOptions): Promise<EngineRuntime> {
  const { threads, provider, maxActiveConnections, maxDecodeMs = MAX_DECODE_MS } = options;
  const recognizer = await tried({ model, threads, provider });
  const script = new URL('./worker.js', import.meta.url);
  const thread = await DecodingThread.start<UtteranceRequest, UtteranceReply>(script, recognizer, maxDecodeMs);
  const scheduler = new JobScheduler(thread);
  const abilities = new Abilities(model);

  return {
    announcement: {
      runtime: 'offline',
      model: model.name,
      sampleRate: SAMPLE_RATE,
      maxActiveConnections,
      maxJobMs: abilities.maxJobMs,
      languages: abilities.languages,
      translates: abilities.translates,
      capitalsOnly: model.capitalsOnly,
    },
    get hung(): boolean {
      return thread.hung;
    },
    serve(socket, upgrade, slot): void {
      scheduler.add(new OfflineConnection(socket, upgrade, slot, abilities, scheduler));
    },
  };
}

async function tried(options: OfflineOptions): Promise<OfflineOptions> {
  const { model } = options;
  if (model.family === 'streaming-transducer')
    return { ...options, timing: await measureTiming({ ...options, model }) };
  await tryModel(new URL('./trial-process.js', import.meta.url), options);
  return options;
}
