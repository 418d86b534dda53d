// The decoding process of an offline engine. Each decode runs on one of libuv's threads, and all share the weights.
import { readdir } from 'node:fs/promises';
import { getPriority, setPriority } from 'node:os';
import { serveDecodes } from '../decoding-process.js';
import { noteStreamReleased } from '../native-memory.js';
import type { RecognizerOptions } from '../runtime.js';
import { type Samples, safeFloats } from '../samples.js';
import { loadTranscriber } from './families.js';
import { hear } from './guards.js';
import type { ModelOutput } from './model-tokens.js';
import type { DecodeOptions, Transcribe } from './recognizer.js';
import { loadSpeakerModel } from './voice-vectors.js';

export type WorkerOptions = RecognizerOptions & { readonly jobsAtOnce: number };

/** No more audio than the model hears at once. */
export interface UtteranceRequest {
  readonly samples: Samples;
  readonly sampleRate: number;
  readonly context?: { readonly samples: Samples; readonly text: string } | undefined;
  readonly options: Omit<DecodeOptions, 'context'> & { readonly voice?: boolean };
}

export type UtteranceReply = ModelOutput | { readonly vector: number[] } | { readonly error: string };

/**
 * Lowers the priority of the decoding threads below that of the helper threads, which start later. A decode spins while
 * it waits for a helper, so a helper that is preempted would waste a sixth of a busy engine's time.
 */
async function yieldToHelpers(): Promise<void> {
  const niceness = Math.min(19, getPriority() + 5);
  // This read also starts libuv's threads, if nothing has yet.
  const threads = (await readdir('/proc/self/task')).map(Number);
  // The helpers inherit from the main thread, whose id is the process's.
  for (const thread of threads) if (thread !== process.pid) setPriority(thread, niceness);
}

await serveDecodes(async ({ jobsAtOnce, speakerModel, ...loading }: WorkerOptions) => {
  // Only Linux gives each thread a priority of its own.
  if (jobsAtOnce > 1 && loading.threads > 1) await yieldToHelpers().catch(() => {});
  const transcribe = loadTranscriber(loading);
  const { threads: numThreads, provider } = loading;
  const vectorOf = speakerModel && (await loadSpeakerModel({ model: speakerModel, numThreads, provider }));
  return {
    async decode(
      { samples, sampleRate, context, options }: UtteranceRequest,
      signal: AbortSignal,
    ): Promise<UtteranceReply> {
      try {
        const audio = { samples: safeFloats(samples), sampleRate };
        if (options.voice && vectorOf) return { vector: await vectorOf(audio) };
        const phrase = context && { text: context.text, audio: { samples: safeFloats(context.samples), sampleRate } };
        const unlessAborted: Transcribe = (...request) => {
          signal.throwIfAborted();
          return transcribe(...request);
        };
        return await hear(unlessAborted, audio, { ...options, context: phrase });
      } catch (error) {
        // sherpa-onnx does not escape control characters in its JSON, and the parser's message would quote the words.
        return { error: error instanceof SyntaxError ? "the model's result cannot be read" : (error as Error).message };
      } finally {
        setImmediate(noteStreamReleased);
      }
    },
  };
});
