// A Flux stream's settings, from its query and from `Configure`.

import { z } from 'zod';
import { parsed, repeated } from '../../protocol/common.js';
import { BelayError } from '../../protocol/errors.js';
import { type Configure, eagerEotThreshold, eotThreshold, eotTimeoutMs, thresholds } from '../../protocol/flux.js';
import { languageTag } from '../../protocol/languages.js';
import { keyterms, redactNames, type TextOptions } from '../../protocol/text-options.js';
import { commonOptions, flag } from '../options.js';

const ENGLISH_MODEL = 'flux-general-en';
export const MULTILINGUAL_MODEL = 'flux-general-multi';

const numeric = (range: z.ZodNumber): z.ZodType<number, string> => z.string().transform(Number).pipe(range);
const hints = repeated(languageTag, 20);
const isFluxRedaction = (name: string): boolean => name === 'numbers' || name === 'aggressive_numbers';

export const fluxOptions = commonOptions
  .pick({
    model: true,
    encoding: true,
    sample_rate: true,
    keyterm: true,
    numerals: true,
    profanity_filter: true,
    tag: true,
    traceparent: true,
  })
  .extend({
    eot_threshold: numeric(eotThreshold).default(0.7).describe('The confidence that ends a turn: 0.5 to 1'),
    eager_eot_threshold: numeric(eagerEotThreshold).optional().describe('That for EagerEndOfTurn: 0.3 to 0.9'),
    eot_timeout_ms: numeric(eotTimeoutMs).default(5000).describe('The silence that ends any turn: 500 to 60000'),
    language_hint: hints.optional(),
    redact: z
      .array(z.string())
      .refine((values) => redactNames(values).every(isFluxRedaction), 'must be numbers or aggressive_numbers')
      .optional(),
    mip_opt_out: flag.describe('No effect: Belay trains on nothing'),
    redact_usage: flag.describe("No effect: Belay's records hold no text"),
  });
export type FluxOptions = z.output<typeof fluxOptions>;

const fluxSettings = z.object({
  thresholds,
  keyterms,
  language_hints: hints,
  numerals: z.boolean().optional(),
  profanity_filter: z.boolean().optional(),
});
export type FluxSettings = z.output<typeof fluxSettings>;

export function settingsFromQuery(options: FluxOptions): FluxSettings {
  const { keyterm: keyterms = [], language_hint: language_hints = [] } = options;
  return parsed(fluxSettings, { ...options, thresholds: options, keyterms, language_hints }, 'BAD_OPTION');
}

const given = (fields: object | null | undefined): object =>
  Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value !== null));

/** What a change leaves out stays as it is. It throws if the result is not valid. */
export function changedSettings(settings: FluxSettings, change: Configure): FluxSettings {
  const merged = { ...settings.thresholds, ...given(change.thresholds) };
  return parsed(fluxSettings, { ...settings, ...given(change), thresholds: merged }, 'BAD_OPTION');
}

/** Undefined leaves the model to find it, which it must also do among several hints. */
export function languageOf(model: string | undefined, { language_hints: hinted }: FluxSettings): string | undefined {
  if (model !== ENGLISH_MODEL) return hinted.length === 1 ? hinted[0] : undefined;
  if (hinted.length > 0) throw new BelayError('BAD_OPTION', `language hints need model=${MULTILINGUAL_MODEL}`);
  return 'en';
}

export function fluxTextOptions({ keyterms: keyterm, numerals, profanity_filter }: FluxSettings): TextOptions {
  return { keyterm, numerals, profanity_filter };
}
