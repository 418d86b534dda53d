// The offline runtime. An `OfflineConnection` reads each request into an `OfflineJob`, and `JobScheduler` picks the
// next to run by the rules of `policy.ts`. In the decoding process (`worker.ts`), `guards.ts` runs the model and checks
// its words against the audio.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { CANARY_CLIP, fingerprintOf } from '../../models/identity.js';
import type { Model } from '../../models/model.js';
import { claimCores, planCores } from '../cores.js';
import { DecodingProcess } from '../decoding-process.js';
import type { EngineRuntime, RuntimeOptions } from '../runtime.js';
import { SAMPLE_RATE, toMs } from '../samples.js';
import { Abilities } from './abilities.js';
import { callLimit, highestCallLimit } from './call-limit.js';
import { OfflineConnection } from './connection.js';
import { JobScheduler } from './scheduler.js';
import type { UtteranceReply, UtteranceRequest, WorkerOptions } from './worker.js';

/** A large Whisper on one core needs a minute for a full window. */
const MAX_DECODE_MS = 180_000;
const CPU_PROVIDER = `cpu:${fileURLToPath(new URL('onnxruntime.conf', import.meta.url))}`;
/** Whisper keeps each decode's settings in the recognizer, and a streaming model decodes on the main thread. */
const CONCURRENT: readonly Model['family'][] = ['transducer', 'moonshine', 'sense-voice'];
const WAV_HEADER_BYTES = 44;

/** Serves any model in the format of sherpa-onnx's offline server. */
export async function startOfflineRuntime(model: Model, options: RuntimeOptions): Promise<EngineRuntime> {
  const { provider, speakerModel, maxDecodeMs = MAX_DECODE_MS } = options;
  const onCpu = provider === 'cpu';
  const takesAll = onCpu && model.family !== 'streaming-transducer';
  const traits = { concurrent: CONCURRENT.includes(model.family), takesAll };
  const plan = claimCores(options, traits);
  // Threads cannot be added later, so the process gets enough for when the engine has the machine to itself.
  const { threads, jobsAtOnce } = planCores(options, traits);
  const recognizer: WorkerOptions = {
    model,
    speakerModel,
    threads,
    jobsAtOnce,
    provider: onCpu ? CPU_PROVIDER : provider,
  };
  const decoder = new DecodingProcess<UtteranceRequest, UtteranceReply>(new URL('./worker.js', import.meta.url), {
    recognizer,
    maxDecodeMs,
    // A fixed threshold makes glibc give back the copies of the weights that loading has finished with.
    env: { UV_THREADPOOL_SIZE: `${jobsAtOnce + 1}`, MALLOC_MMAP_THRESHOLD_: '131072' },
  });
  const { audioMs, decodeMs, cpuMs } = await decoder.start(() => timeOnSpeech(decoder));
  // CPU time depends little on what else is starting on the machine, but says nothing of another provider's device.
  const coresPerSpeaker = (onCpu ? cpuMs : decodeMs * plan.cores) / audioMs;
  const scheduler = new JobScheduler(decoder, plan);
  const abilities = new Abilities(model, speakerModel !== undefined);

  return {
    announcement: {
      runtime: 'offline',
      model: model.name,
      fingerprint: fingerprintOf(model),
      sampleRate: SAMPLE_RATE,
      get maxActiveConnections(): number {
        return options.maxActiveConnections ?? callLimit(plan, coresPerSpeaker, scheduler);
      },
      get jobsAtOnce(): number {
        return plan.jobsAtOnce;
      },
      timed: { audioMs: Math.round(audioMs), decodeMs: Math.ceil(Math.min(decodeMs, coresPerSpeaker * audioMs)) },
      ...abilities,
      speakerModel: speakerModel && fingerprintOf({ files: { speakerModel } }),
      capitalsOnly: model.capitalsOnly,
    },
    refusesAt: () => options.maxActiveConnections ?? highestCallLimit(plan, coresPerSpeaker),
    decoder,
    scheduler,
    connect: (socket, request) => new OfflineConnection(socket, request, scheduler, abilities),
  };
}

async function timeOnSpeech(
  decoder: DecodingProcess<UtteranceRequest, UtteranceReply>,
): Promise<{ audioMs: number; decodeMs: number; cpuMs: number }> {
  const samples = new Int16Array(Uint8Array.from(readFileSync(CANARY_CLIP.path)).buffer, WAV_HEADER_BYTES);
  const request = { samples, sampleRate: SAMPLE_RATE, options: {} };
  // The first decode also allocates the runtime's memory, and takes half as long again, so the second is timed.
  const reply = await decoder.ask(request);
  if ('error' in reply) throw new Error(reply.error);
  const [startedAt, cpuBefore] = [performance.now(), decoder.cpuMs];
  await decoder.ask(request);
  return { audioMs: toMs(samples.length), decodeMs: performance.now() - startedAt, cpuMs: decoder.cpuMs - cpuBefore };
}
