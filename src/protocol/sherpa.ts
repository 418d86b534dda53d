// The wire format of sherpa-onnx's streaming servers, and what Belay's engine adds to it.
import { z } from 'zod';

/** Client to server: no more audio will come. */
export const DONE = 'Done';
/** Server to client, as plain text. The C++ server may send it before its last result. */
export const DONE_REPLY = 'Done!';
/** Engine only: someone waits for the audio sent so far. A space and a `traceparent` may follow. */
export const HURRY = 'Hurry';
/** Engine only: the payload of a ping that says it is shutting down. It reaches idle streams, which get no results. */
export const DRAINING_PING = 'draining';

/** One for each decoded chunk, holding the whole open segment. The Python server sends `text` and `segment` alone. */
export const sherpaResult = z.object({
  text: z.string(),
  segment: z.number().optional(),
  tokens: z.array(z.string()).optional(),
  timestamps: z.array(z.number()).optional(),
  ys_probs: z.array(z.number()).optional(),
  start_time: z.number().optional(),
  is_final: z.boolean().optional(),
  is_eof: z.boolean().optional(),
  /** Engine only: it is shutting down, and exits after its last stream. */
  draining: z.boolean().optional(),
});
export type SherpaResult = z.infer<typeof sherpaResult>;

/** The engine's upgrade response carries an announcement, as JSON, in this header. */
export const ANNOUNCEMENT_HEADER = 'belay-engine';

/** What streaming and offline engines both announce. */
export const commonAnnouncement = z.object({
  model: z.string(),
  /** The same for every copy of a model's files. */
  fingerprint: z.string().optional(),
  sampleRate: z.int().positive(),
  maxActiveConnections: z.int().positive(),
  /** The model writes only capitals. */
  capitalsOnly: z.boolean(),
});

export const engineAnnouncement = commonAnnouncement.extend({
  chunkMs: z.number().positive(),
  windowMs: z.number().positive(),
  tailMs: z.number().nonnegative(),
  leadInMs: z.number().nonnegative(),
});
export type EngineAnnouncement = z.infer<typeof engineAnnouncement>;

/** Headers of an upgrade request, which the engine reads and stock servers ignore. `traceparent` is one too. */
export const STREAM_HEADERS = {
  /** `none`: the caller adds its own lead-in and padding. */
  padding: 'belay-padding',
  /** `int16`: the caller offers to send that in place of float32. An engine accepts by repeating the header. */
  samples: 'belay-samples',
  /** `new`: the caller joins segments, so a result need not repeat what earlier ones said. */
  results: 'belay-results',
  /** A language code, for models that take one. */
  language: 'belay-language',
  /** `low`: a file, which yields to live streams. */
  priority: 'belay-priority',
} as const;

/** PCM16 as sherpa-onnx takes it, from −1 to 1. A gateway converts for a stock server, and an engine for itself. */
export function toFloat32(samples: Int16Array, into: Float32Array = new Float32Array(samples.length)): Float32Array {
  for (let index = 0; index < samples.length; index++) into[index] = (samples[index] as number) * (1 / 32_768);
  return into;
}
