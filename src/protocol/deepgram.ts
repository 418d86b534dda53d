// Deepgram's live protocol, and the `belay` field that every final adds to it. Times are seconds of the client's audio.

import { z } from 'zod';
import { gap, oneOrMore, warning } from './common.js';
import { keyterms } from './text-options.js';

export const clientMessage = z.discriminatedUnion('type', [
  z.object({ type: z.literal('KeepAlive') }),
  z.object({
    type: z.literal('Finalize'),
    channel: z.int().nonnegative().nullish().describe('With multichannel: only this one'),
  }),
  z.object({ type: z.literal('CloseStream') }),
  z.object({ type: z.literal('Configure') }),
]);

const feature = z.boolean().optional();

/** The rest of a `Configure` message. A fault in it does not end the stream. */
export const configuration = z.object({
  keyterms: oneOrMore.pipe(keyterms).nullish(),
  features: z
    .strictObject({ numerals: feature, smart_format: feature, dictation: feature, profanity_filter: feature })
    .nullish(),
});

export const word = z.object({
  word: z.string(),
  punctuated_word: z.string(),
  start: z.number(),
  end: z.number(),
  confidence: z.number(),
  /** Belay's own: no space goes before this word, as in Chinese. */
  joined: z.literal(true).optional(),
  speaker: z.int().optional().describe('With `diarize=true`: from 0'),
  speaker_confidence: z.number().optional().describe('Only for a file'),
});
export type DeepgramWord = z.infer<typeof word>;

export const alternative = z.object({
  transcript: z.string(),
  confidence: z.number(),
  words: z.array(word),
  languages: z.array(z.string()).optional().describe('When the language is detected: those heard, the commonest first'),
});
export type Alternative = z.infer<typeof alternative>;

const modelInfo = z.object({ name: z.string(), version: z.string(), arch: z.string() });
export type ModelInfo = z.infer<typeof modelInfo>;

const belayField = z.object({
  /** From the `Finalize`, or the endpoint, to this message. Zero for a final that nothing asked for. */
  latency_ms: z.number(),
  /** The recognizer did not answer in time, so words may be missing at the end. */
  truncated: z.boolean(),
  /** Audio in this final's range that was not transcribed. */
  gaps: z.array(gap),
  /** To resume, connect with `resume=` this, and send the audio from `replay_from` on. */
  checkpoint: z.string(),
  replay_from: z.number(),
  /** Which recognition gave the words. */
  source: z.enum(['stream', 'buffered', 'second-pass', 'fallback']),
});
export type BelayField = z.infer<typeof belayField>;

/** The request's `extra` pairs, if it had any. */
const extra = z.record(z.string(), z.string()).optional();

const results = z.object({
  type: z.literal('Results'),
  channel_index: z.array(z.number()),
  start: z.number(),
  duration: z.number(),
  is_final: z.boolean(),
  speech_final: z.boolean(),
  from_finalize: z.boolean(),
  channel: z.object({ alternatives: z.tuple([alternative]) }),
  metadata: z.object({ request_id: z.string(), model_uuid: z.string(), model_info: modelInfo, extra }),
  /** On every final, and on no interim. */
  belay: belayField.optional(),
});
export type Results = z.infer<typeof results>;

export const metadata = z.object({
  type: z.literal('Metadata'),
  transaction_key: z.string(),
  request_id: z.string(),
  sha256: z.string(),
  created: z.string(),
  duration: z.number(),
  channels: z.number(),
  models: z.array(z.string()),
  model_info: z.record(z.string(), modelInfo),
  /** Left out when there are none. */
  warnings: z.array(warning).optional(),
  tags: z.array(z.string()).optional(),
  extra,
});
export type Metadata = z.infer<typeof metadata>;

export const serverMessage = z.discriminatedUnion('type', [
  results,
  metadata,
  z.object({ type: z.literal('SpeechStarted'), channel: z.array(z.number()), timestamp: z.number() }),
  z.object({ type: z.literal('UtteranceEnd'), channel: z.array(z.number()), last_word_end: z.number() }),
  z.object({ type: z.literal('ConfigureSuccess'), request_id: z.string() }),
  z.object({ type: z.literal('ConfigureFailure'), request_id: z.string(), code: z.string(), description: z.string() }),
]);
export type ServerMessage = z.infer<typeof serverMessage>;

/** The body of a refusal. A close reason is `err_code`, a colon and `err_msg`, cut at 123 bytes. */
export const errorBody = z.object({ err_code: z.string(), err_msg: z.string(), request_id: z.string() });
export type ErrorBody = z.infer<typeof errorBody>;
