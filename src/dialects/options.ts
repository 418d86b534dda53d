// Query options that several dialects share.

import { z } from 'zod';
import { repeated, shortText } from '../protocol/common.js';
import { BelayError } from '../protocol/errors.js';
import { languageTag } from '../protocol/languages.js';
import { type TextOptions, textQuery } from '../protocol/text-options.js';
import type { StreamRequest } from './dialect.js';

export const flag = z.stringbool({ error: 'must be true or false' }).default(false);
export const whole = (error: string): z.ZodType<number, string> =>
  z
    .string()
    .regex(/^\d{1,9}$/, error)
    .transform(Number);

export const tagOption = repeated(shortText(128), 20)
  .transform((tags) => [...new Set(tags.filter(Boolean))])
  .optional()
  .describe("Labels the request's usage and its record");

export type Labels = Pick<z.output<typeof commonOptions>, 'tag' | 'extra'>;

/** Each is left out if it was not given. A value may hold colons, and the last one for a key stands. */
export function echoOf({ tag = [], extra = [] }: Labels): { tags?: string[]; extra?: Record<string, string> } {
  const pairs = extra.filter(Boolean).map((pair) => {
    const [key, ...value] = pair.split(':');
    return [key, value.join(':')];
  });
  return { ...(tag.length > 0 && { tags: tag }), ...(pairs.length > 0 && { extra: Object.fromEntries(pairs) }) };
}

/** The options that streams and files share. */
export const commonOptions = z.object({
  model: z.string().max(128).optional().describe("A pool's name or alias. Any other goes to the default pool"),
  language: languageTag.optional(),
  encoding: z.string().optional().describe('linear16, linear32, mulaw or alaw. Without it, the bytes are a container'),
  sample_rate: whole('must be a whole number of hertz').optional(),
  channels: whole('must be a whole number').optional(),
  multichannel: flag.describe('Transcribe each of up to 20 channels by itself'),
  tag: tagOption,
  extra: repeated(shortText(2048), 20).optional().describe('key:value, to be echoed in the metadata. It is not stored'),
  ...textQuery.shape,
  traceparent: z.string().optional().describe('For clients that cannot set the header'),
});

export const endpointingOption = z
  .string()
  .regex(/^(\d{1,9}|true|false)$/i, 'must be a whole number of milliseconds, or false')
  .optional();

/** Null turns endpoints off, and undefined leaves them at the configured default. */
export function endpointingMsOf(option = 'true', defaultMs?: number): number | null | undefined {
  const value = option.toLowerCase();
  if (value === 'true') return defaultMs;
  return value === 'false' ? null : Number(value);
}

/** To ignore `callback` would leave the client waiting for one. */
export function refuseCallback(options: URLSearchParams): void {
  if (options.getAll('callback').every((value) => /^(false)?$/i.test(value))) return;
  const why = 'callback is only for files on POST /v1/listen: remove it, and read the results from this connection';
  throw new BelayError('BAD_OPTION', why);
}

export function commonRequest(options: z.output<typeof commonOptions>): StreamRequest {
  const { model, language, encoding, sample_rate: sampleRate, channels, multichannel } = options;
  return { model, language, format: { encoding, sampleRate, channels, multichannel }, text: textOptionsOf(options) };
}

/** Picks them out of a dialect's parsed options. */
export function textOptionsOf(options: TextOptions): TextOptions {
  return Object.fromEntries(Object.entries(options).filter(([name]) => Object.hasOwn(textQuery.shape, name)));
}
