// Query options that several dialects share.

import { z } from 'zod';
import { BelayError } from '../protocol/errors.js';
import { languageTag } from '../protocol/languages.js';
import { type TextOptions, textQuery } from '../protocol/text-options.js';
import type { StreamRequest } from './dialect.js';
import { extraOption, tagOption } from './labels.js';

export const flag = z.stringbool({ error: 'must be true or false' }).default(false);
export const whole = (error: string): z.ZodType<number, string> =>
  z
    .string()
    .regex(/^\d{1,9}$/, error)
    .transform(Number);

/** The options that streams and files share. */
export const commonOptions = z.object({
  model: z.string().max(128).optional().describe("A pool's name or alias. Any other goes to the default pool"),
  language: languageTag.optional(),
  encoding: z.string().optional().describe('linear16, linear32, mulaw or alaw. Without it, the bytes are a container'),
  sample_rate: whole('must be a whole number of hertz').optional(),
  channels: whole('must be a whole number').optional(),
  multichannel: flag.describe('Transcribe each of up to 20 channels by itself'),
  tag: tagOption,
  extra: extraOption,
  ...textQuery.shape,
  traceparent: z.string().optional().describe('For clients that cannot set the header'),
});

export const endpointingOption = z
  .string()
  .regex(/^(\d{1,9}|true|false)$/i, 'must be a whole number of milliseconds, or false')
  .optional();

/** Null turns endpoints off, and undefined leaves them at the default. */
export function endpointingMsOf(option = 'true'): number | null | undefined {
  const value = option.toLowerCase();
  if (value === 'true') return undefined;
  return value === 'false' ? null : Number(value);
}

/** Ignoring these would mislead: the caller would wait for a call. */
const REFUSED = new Map([
  ['callback', 'callback is only for files on POST /v1/listen: remove it, and read the results from this connection'],
]);

export function refuseMisleading(options: URLSearchParams): void {
  for (const [name, value] of options) {
    const why = REFUSED.get(name);
    if (why && !/^(false)?$/i.test(value)) throw new BelayError('BAD_OPTION', why);
  }
}

export function commonRequest(options: z.output<typeof commonOptions>): StreamRequest {
  const { model, language, encoding, sample_rate: sampleRate, channels, multichannel } = options;
  return { model, language, format: { encoding, sampleRate, channels, multichannel }, text: textOptionsOf(options) };
}

/** Picks them out of a dialect's parsed options. */
export function textOptionsOf(options: TextOptions): TextOptions {
  return Object.fromEntries(Object.entries(options).filter(([name]) => Object.hasOwn(textQuery.shape, name)));
}
