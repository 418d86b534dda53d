// The record that each transcription request leaves. It holds no audio and no text (G11).
import { z } from 'zod';
import { nextPage, pageQuery, timeMs } from './common.js';

/** A refused request has none of these. */
export const measurements = z.object({
  wall_seconds: z.number(),
  audio_seconds: z.number().describe('What this connection had decoded or skipped as silence'),
  words: z.int(),
  confidence: z.number().nullable().describe("The mean of the words' confidences"),
  slowest_answer_ms: z.number().describe('The longest wait for a final: after a Finalize, an endpoint or the close'),
  failovers: z.int(),
  truncated: z.int().describe('Finals that were sent before the recognizer had answered'),
  gap_seconds: z.number().describe('Audio that was not transcribed'),
  stalls: z.int().describe("Times that a live client's audio stopped coming, unannounced, and then went on"),
  longest_stall_ms: z.number(),
  level_dbfs: z.number().nullable().describe("The audio's RMS level. Speech is near -25, and digital silence is -96"),
  peak_dbfs: z.number().nullable(),
  clipped: z.number().describe('The fraction of samples at full scale'),
});
export type Measurements = z.infer<typeof measurements>;

const requestRecord = z.object({
  id: z.string().describe('Its `dg-request-id` header'),
  session_id: z.string().nullable().describe('Differs from `id` after a resume'),
  tenant: z.string(),
  key_id: z.string().nullable().describe("The API key's id, or the token's `jti`. A grant has its parent's"),
  tags: z.array(z.string()).readonly(),
  started: z.iso.datetime(),
  route: z.string(),
  kind: z.enum(['live', 'file']),
  pool: z.string().nullable(),
  options: z
    .record(z.string(), z.string())
    .describe('Those acted on, asked or forced. A value that may be private is shown as "..."'),
  ignored: z.array(z.string()).describe('The names of the other options'),
  refused: z.boolean().describe('It never became a session'),
  outcome: z.string().describe("`closed`, `disconnected` or an error's code"),
  error: z.string().nullable().describe('What the client was told'),
  callback: z.literal('abandoned').optional().describe('Its reply was given up, since the receiver never took it'),
  trace_id: z.string().nullable(),
  ...measurements.partial().shape,
});
export type RequestRecord = z.infer<typeof requestRecord>;

export const requestsQuery = pageQuery.extend({
  tag: z.array(z.string()).max(20).optional().describe('A record must have all that are given'),
  id: z.string().optional().describe("A request's id, or a session's, which finds its resumes too"),
  key: z.string().optional(),
  outcome: z.string().optional(),
  from: timeMs('start').optional().describe('A day or a time, compared with `started`'),
  to: timeMs('end').optional().describe('The same, and included'),
});

export const requestsReply = z.object({ requests: z.array(requestRecord), next: nextPage });
