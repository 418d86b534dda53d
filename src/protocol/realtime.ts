// OpenAI's Realtime protocol, as far as its transcription sessions go.
import { z } from 'zod';
import { gap } from './common.js';
import { keyterms } from './text-options.js';

/** OpenAI's limit for one `append`. */
export const MAX_APPEND_BYTES = 15 * 1024 * 1024;
export const PCM_RATE = 24_000;

export const TRANSCRIPTION_ONLY =
  'Belay only transcribes: it has no spoken replies and no conversation. Use a session whose type is "transcription"';

const name = z.string().max(128);
const language = z.string().regex(/^([a-z]{2,8}([_-][a-z\d]{1,8}){0,4})?$/i, 'must be a code such as en or en-US');
const milliseconds = z.int().min(0).max(60_000);

const format = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('audio/pcm').default('audio/pcm'),
    rate: z.literal(PCM_RATE, `must be ${PCM_RATE}`).default(PCM_RATE),
  }),
  z.object({ type: z.literal(['audio/pcmu', 'audio/pcma']) }),
]);

const transcription = z.object({
  model: name.optional(),
  language: language.optional(),
  languages: z.array(language).max(100).optional(),
  keywords: keyterms.optional(),
  prompt: z.string().optional().describe('Its rare names, or the items of a glossary, count as keywords'),
  delay: z.enum(['minimal', 'low', 'medium', 'high', 'xhigh']).optional().describe('Has no effect'),
});

const threshold = z.number().min(0).max(1).describe('Has no effect');
const eagerness = z.enum(['low', 'medium', 'high', 'auto']);

export const turnDetection = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('server_vad'),
    threshold: threshold.default(0.5),
    prefix_padding_ms: milliseconds.default(300),
    silence_duration_ms: milliseconds.default(500),
  }),
  z.object({ type: z.literal('semantic_vad'), eagerness: eagerness.default('auto') }),
]);
export type TurnDetection = z.output<typeof turnDetection>;

const audioInput = z.object({
  format,
  transcription,
  turn_detection: turnDetection.nullable().describe('Null leaves each commit to the client'),
  noise_reduction: z
    .object({ type: z.enum(['near_field', 'far_field']).optional() })
    .optional()
    .describe('Has no effect'),
});
/** A session's settings. */
export type AudioInput = z.output<typeof audioInput>;

/** It has no defaults, since a field that is left out stays as it is. */
const turnDetectionChange = z
  .object({
    type: z.enum(['server_vad', 'semantic_vad']),
    threshold,
    prefix_padding_ms: milliseconds,
    silence_duration_ms: milliseconds,
    eagerness,
  })
  .partial();

const audioInputChange = audioInput.extend({ turn_detection: turnDetectionChange.nullable() }).partial();
export type AudioInputChange = z.output<typeof audioInputChange>;

/** SDKs write null for a field that is not set. Only `turn_detection` gives null a meaning. */
function withoutNulls(value: unknown, depth = 5): unknown {
  if (depth === 0 || typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  const given = Object.entries(value).filter(([key, field]) => field !== null || key === 'turn_detection');
  return Object.fromEntries(given.map(([key, field]) => [key, withoutNulls(field, depth - 1)]));
}

const moved = (to: string): z.ZodOptional<z.ZodNever> =>
  z.never(`belongs to the beta protocol: use audio.input.${to}`).optional();

/** The settings to change. To ignore the beta's fields would be to misread the audio, so they are refused. */
export const sessionChange = z.preprocess(
  (value) => withoutNulls(value),
  z.object({
    type: z.literal('transcription', TRANSCRIPTION_ONLY).optional(),
    output_modalities: z.never(TRANSCRIPTION_ONLY).optional(),
    audio: z.object({ input: audioInputChange.optional(), output: z.never(TRANSCRIPTION_ONLY).optional() }).optional(),
    input_audio_format: moved('format'),
    input_audio_transcription: moved('transcription'),
    turn_detection: moved('turn_detection'),
  }),
);
export type SessionChange = z.output<typeof sessionChange>;

export const clientEvent = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.literal('input_audio_buffer.append'), audio: z.string() }),
    z.object({ type: z.literal('input_audio_buffer.commit') }),
    z.object({ type: z.literal('input_audio_buffer.clear') }),
    z.object({ type: z.literal('session.update'), session: sessionChange }),
  ],
  'must be session.update, or input_audio_buffer.append, .commit or .clear',
);
export type ClientEvent = z.output<typeof clientEvent>;

const session = z.object({
  id: z.string(),
  object: z.literal('realtime.transcription_session'),
  type: z.literal('transcription'),
  audio: z.object({ input: audioInput }),
});
export type RealtimeSession = z.output<typeof session>;

const item = { item_id: z.string() };
const content = { ...item, content_index: z.literal(0) };
const previous = { previous_item_id: z.string().nullable() };
const problem = { type: z.string(), code: z.string(), message: z.string() };

const serverEventBody = z.discriminatedUnion('type', [
  z.object({ type: z.literal('session.created'), session }),
  z.object({ type: z.literal('session.updated'), session }),
  z.object({ type: z.literal('input_audio_buffer.speech_started'), ...item, audio_start_ms: z.int() }),
  z.object({ type: z.literal('input_audio_buffer.speech_stopped'), ...item, audio_end_ms: z.int() }),
  z.object({ type: z.literal('input_audio_buffer.committed'), ...item, ...previous }),
  z.object({ type: z.literal('input_audio_buffer.cleared') }),
  z.object({
    type: z.literal('conversation.item.added'),
    ...previous,
    item: z.object({
      id: z.string(),
      type: z.literal('message'),
      status: z.literal('completed'),
      role: z.literal('user'),
      content: z.array(z.object({ type: z.literal('input_audio') })),
    }),
  }),
  z.object({ type: z.literal('conversation.item.input_audio_transcription.delta'), ...content, delta: z.string() }),
  z.object({
    type: z.literal('conversation.item.input_audio_transcription.completed'),
    ...content,
    transcript: z.string(),
    usage: z.object({ type: z.literal('duration'), seconds: z.number() }),
    languages: z.array(z.object({ code: z.string() })).optional(),
    belay: z
      .object({ truncated: z.boolean(), gaps: z.array(gap) })
      .optional()
      .describe("Belay's own: present when part of the turn was not transcribed"),
  }),
  z.object({
    type: z.literal('conversation.item.input_audio_transcription.failed'),
    ...content,
    error: z.object(problem),
  }),
  z.object({
    type: z.literal('error'),
    error: z.object({ ...problem, param: z.string().nullable(), event_id: z.string().nullable() }),
  }),
]);
/** A server event, before it is given its id. */
export type ServerEventBody = z.output<typeof serverEventBody>;

export const serverEvent = z.intersection(serverEventBody, z.object({ event_id: z.string() }));
export type ServerEvent = z.output<typeof serverEvent>;

export const clientSecretRequest = z.object({
  expires_after: z
    .object({ anchor: z.literal('created_at').optional(), seconds: z.int().min(10).max(7200).default(600) })
    .prefault({}),
  session: sessionChange.optional(),
});

export const clientSecretReply = z.object({ value: z.string(), expires_at: z.int(), session });
