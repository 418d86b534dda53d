// A tenant's limits and API keys, as the config file and the admin port give them.
import { z } from 'zod';
import { nextPage, timeMs } from './common.js';
import { forcedOptions } from './text-options.js';

/** Half of a surrogate pair has no UTF-8 form, so two such names could not be told apart. */
export const storedName = (most: number): z.ZodString =>
  z
    .string()
    .min(1)
    .max(most)
    .refine((name) => !/\p{Surrogate}/u.test(name), 'expected well-formed Unicode');

export const tenantId = storedName(256);

/** Limits as the config file and `/admin/tenants` give them. One that is left out is inherited. */
export const tenantLimits = z.strictObject({
  streams: z.int().nonnegative().optional().describe('Sessions at once, live or from files, on all gateways'),
  streamsPerMinute: z.int().nonnegative().optional().describe('Sessions admitted in any 60 s'),
  maxSessionSeconds: z.number().positive().optional().describe("One live session's wall time or audio"),
  maxBufferedMiB: z.number().positive().optional().describe('Audio that one gateway holds for it'),
  audioSecondsPerMonth: z.number().nonnegative().optional().describe('Audio in a UTC calendar month'),
  pools: z.array(z.string()).optional().describe('The pools that it may use. Unset: all'),
  poolShare: z.number().positive().max(1).optional().describe("The most of any one pool's slots that it may hold"),
  options: forcedOptions.optional().describe('Options that its requests always get'),
});

export const planName = z.string().regex(/^\w[\w .-]{0,62}$/, 'a plan name is letters, digits, spaces and . _ -');

/** A tenant's own limits, which win over those of its plan. */
export const tenantSettings = tenantLimits.extend({ plan: planName.optional() });

/** What an admin may set for a tenant at run time. */
export const tenantOverrides = tenantSettings.extend({ suspended: z.boolean().optional() });
export type TenantOverrides = z.infer<typeof tenantOverrides>;

export const SCOPES = ['stt:listen', 'stt:grant', 'stt:usage', 'stt:admin'] as const;
export const scope = z.enum(SCOPES);
export const keyName = z.string().min(1).max(128);

export const keyRequest = z.strictObject({
  name: keyName,
  scopes: z.array(scope).min(1).optional().describe('By default, all but `stt:admin`'),
  expires: timeMs('end').nullish().describe('A time, or the last day on which it works. By default, never'),
  key: z.string().trim().optional().describe('An existing key to import: 32 random characters or more'),
});
export type KeyRequest = z.output<typeof keyRequest>;

export const apiKey = z.object({
  id: z.string(),
  name: z.string(),
  scopes: z.array(scope).readonly(),
  created: z.iso.datetime(),
  expires: z.iso.datetime().nullable(),
  last_used: z.iso.datetime().nullable().describe('As of a few seconds ago'),
});

export const newKeyReply = apiKey.extend({ key: z.string().describe('It is not stored, and is never shown again') });

export const keysReply = z.object({ keys: z.array(apiKey), next: nextPage });
