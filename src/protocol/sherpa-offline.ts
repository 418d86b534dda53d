// The wire format of sherpa-onnx's offline servers, and what Belay's engine adds to it.
import { z } from 'zod';
import { commonAnnouncement } from './sherpa.js';

/** A request is two little-endian int32s, the sample rate and a count of bytes, and then that many bytes of samples. */
export const REQUEST_HEADER_BYTES = 8;
/** The Python server answers with bare text, and with this when there is none. */
export const EMPTY_REPLY = '<EMPTY>';

/** Engine only: this word, a space and `jobOptions` as JSON apply to the next request, over the upgrade's headers. */
export const JOB = 'Job';
/** Engine only: the open request is no longer wanted. It is still answered, with `skipped` if it had not begun. */
export const CANCEL = 'Cancel';
/** Engine only: the same, and a request that has begun is also given up before its audio is heard again. */
export const CANCEL_NOW = `${CANCEL} now`;

export const jobOptions = z.object({
  priority: z.enum(['answer', 'ahead', 'interim', 'file']).optional(),
  /** A tag such as `en-AU`. Without one, the model detects the language. */
  language: z.string().max(35).optional(),
  task: z.enum(['transcribe', 'translate']).optional(),
  /** The audio is a window of one voice, and the result is its `vector` in place of words. */
  voice: z.boolean().optional(),
  /** The audio begins with this many samples of the caller's earlier speech, whose words are these and are not wanted. */
  context: z.object({ samples: z.int().positive(), text: z.string().min(1).max(1000) }).optional(),
  /** Of a connection's requests with the same number, each replaces the one before, so only the last counts as load. */
  piece: z.number().optional(),
  traceparent: z.string().optional(),
});
export type JobOptions = z.infer<typeof jobOptions>;

/** One for each request. */
export const offlineResult = z.object({
  text: z.string(),
  /** An engine's are whole characters, spell `text`, and have a time each if any has. */
  tokens: z.array(z.string()).optional(),
  timestamps: z.array(z.number()).optional(),
  durations: z.array(z.number()).optional(),
  ys_log_probs: z.array(z.number()).optional(),
  lang: z.string().optional(),
  /** Engine only: the answer to `voice`. It identifies a person, so it is treated as audio is. */
  vector: z.array(z.number()).optional(),
  /** Engine only: the audio was not decoded, and this is why. The empty text does not mean silence. */
  error: z.string().optional(),
  /** Engine only: it was cancelled, or was an interim that found the engine busy. */
  skipped: z.boolean().optional(),
  /** Engine only: how long the decode took, without its wait. */
  decode_ms: z.number().optional(),
  /** Engine only: it is shutting down, and exits after its last connection. */
  draining: z.boolean().optional(),
  /** Engine only: it is overloaded, and no new call should take it past this many connections. */
  full_at: z.int().nonnegative().optional(),
});
export type OfflineResult = z.infer<typeof offlineResult>;

/** What an engine with an offline model puts in `ANNOUNCEMENT_HEADER`. */
export const offlineAnnouncement = commonAnnouncement.extend({
  runtime: z.literal('offline'),
  /** How many jobs it decodes side by side. One if it does not say. */
  jobsAtOnce: z.int().positive().optional(),
  /** How long it took over a clip of speech as it started. */
  timed: z.object({ audioMs: z.number().positive(), decodeMs: z.number().nonnegative() }).optional(),
  /** The longest audio that the model hears in one decode. */
  maxJobMs: z.number().positive(),
  /** The codes that the model takes or detects. Null when it does not say. */
  languages: z.array(z.string()).nullable(),
  /** It can translate into English. */
  translates: z.boolean(),
  /** It takes a job's `context`. Its model dates and scores each word. */
  takesContext: z.boolean().optional(),
  /** Set if it takes `voice` requests. Vectors can be compared only between engines that say the same here. */
  speakerModel: z.string().optional(),
});
export type OfflineAnnouncement = z.infer<typeof offlineAnnouncement>;
