// Deepgram's Flux protocol. Times are seconds of the client's audio.
import { z } from 'zod';
import { oneOrMore } from './common.js';

const between = (least: number, most: number): z.ZodNumber => {
  const error = `must be a number from ${least} to ${most}`;
  return z.number(error).min(least, error).max(most, error);
};

export const thresholds = z
  .object({
    eot_threshold: between(0.5, 1),
    eager_eot_threshold: between(0.3, 0.9).optional(),
    eot_timeout_ms: between(500, 60_000),
  })
  .refine(({ eot_threshold, eager_eot_threshold = 0 }) => eager_eot_threshold <= eot_threshold, {
    path: ['eager_eot_threshold'],
    error: 'may not be above eot_threshold',
  });
export type Thresholds = z.infer<typeof thresholds>;

const [number, flag, list] = [z.number().nullish(), z.boolean().nullish(), oneOrMore.nullish()];

/** Only the types, since a wrong type ends the stream and a wrong value does not. */
const configure = z.object({
  type: z.literal('Configure'),
  thresholds: z.object({ eot_threshold: number, eager_eot_threshold: number, eot_timeout_ms: number }).nullish(),
  keyterms: list,
  language_hints: list,
  numerals: flag,
  profanity_filter: flag,
  redact_usage: flag,
});
export type Configure = z.infer<typeof configure>;

export const clientMessage = z.discriminatedUnion(
  'type',
  [configure, z.object({ type: z.literal('ForceEndTurn') }), z.object({ type: z.literal('CloseStream') })],
  'must be Configure, ForceEndTurn or CloseStream',
);

const numbered = z.object({ request_id: z.string(), sequence_id: z.number() });
const fault = numbered.extend({ code: z.string(), description: z.string() });

const turnInfo = numbered.extend({
  type: z.literal('TurnInfo'),
  event: z.enum(['Update', 'StartOfTurn', 'EagerEndOfTurn', 'TurnResumed', 'EndOfTurn']),
  turn_index: z.number(),
  audio_window_start: z.number(),
  audio_window_end: z.number(),
  /** The whole turn so far. */
  transcript: z.string(),
  words: z.array(z.object({ word: z.string(), confidence: z.number(), start: z.number(), end: z.number() })),
  end_of_turn_confidence: z.number(),
  /** On `EndOfTurn`. */
  trigger: z.enum(['model', 'manual', 'timeout']).optional(),
  /** These two come with `flux-general-multi`. */
  languages: z.array(z.string()).optional(),
  languages_hinted: z.array(z.string()).optional(),
});
export type TurnInfo = z.infer<typeof turnInfo>;

export const serverMessage = z.discriminatedUnion('type', [
  numbered.extend({ type: z.literal('Connected') }),
  turnInfo,
  numbered.extend({
    type: z.literal('ConfigureSuccess'),
    thresholds,
    keyterms: z.array(z.string()),
    language_hints: z.array(z.string()),
    numerals: z.boolean(),
    profanity_filter: z.boolean(),
  }),
  // Pipecat reads the code from `error_code`.
  fault.extend({ type: z.literal('ConfigureFailure'), error_code: z.string() }),
  fault.extend({ type: z.literal('Warning') }),
  fault.extend({ type: z.literal('Error') }),
]);
export type ServerMessage = z.infer<typeof serverMessage>;

type Unnumbered<Message> = Message extends unknown ? Omit<Message, keyof typeof numbered.shape> : never;
export type ServerMessageBody = Unnumbered<ServerMessage>;
