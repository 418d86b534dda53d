// What a tenant can ask about itself. Days are in UTC.
import { z } from 'zod';

const day = z.iso.date('expected a day such as 2026-01-31');

const GROUPINGS = ['kind', 'key', 'tag'] as const;

const groupBy = z
  .array(z.string())
  .default([])
  .transform((lists) => lists.flatMap((list) => list.split(/[\s,]+/).filter(Boolean)))
  .refine(
    (names) => names.every((name) => GROUPINGS.some((known) => known === name)),
    'expected any of kind, key and tag',
  )
  .transform((names) => GROUPINGS.filter((known) => names.includes(known)))
  .describe('Any of `kind`, `key` and `tag`, repeated or with commas between them');

export const usageQuery = z
  .object({
    from: day.optional().describe("The first day: by default, the first of the last day's month"),
    to: day.optional().describe('The last day, included: by default, today'),
    group_by: groupBy,
  })
  .refine(({ from, to }) => !from || !to || from <= to, { path: ['from'], error: 'expected a day no later than `to`' });

const totals = { audio_seconds: z.number(), sessions: z.int() };

const groups = {
  kind: z.string().nullish().describe('`live` or `file`. Null for what a gateway of version 0.1 metered'),
  key: z.string().nullish().describe("An API key's id, or a token's `jti`"),
  tag: z.string().nullish().describe('A session with several tags counts under each'),
};

export const tenantUsage = z.object({
  tenant: z.string(),
  ...totals,
  days: z.array(z.object({ day, pool: z.string(), ...groups, ...totals })),
});
export type TenantUsage = z.infer<typeof tenantUsage>;

export const usageReply = tenantUsage.extend({
  from: day,
  to: day,
  counted_since: z.iso
    .datetime()
    .optional()
    .describe('From a gateway with no Redis: usage before this time is missing'),
});

export const liveSession = z.object({
  id: z.string(),
  pool: z.string(),
  started: z.iso.datetime(),
  audio_seconds: z.number().describe('As of its last renewal, a few seconds ago'),
});

export const sessionsReply = z.object({ sessions: z.array(liveSession) });

const model = z.object({
  name: z.string().describe("A pool's name, to be given as `model`"),
  aliases: z.array(z.string()),
  languages: z.array(z.string()).describe('Empty if it takes any'),
  sample_rate: z.int(),
  default: z.boolean(),
  runtime: z.enum(['streaming', 'offline']).optional().describe('Absent until the config or a backend has said'),
  available: z.boolean().describe('A backend is up, in the pool or in its fallback'),
});

export const openAiModel = z.object({
  id: z.string(),
  object: z.literal('model'),
  created: z.int(),
  owned_by: z.string(),
});

export const modelsReply = z.object({
  stt: z.array(model).describe("Where Deepgram's clients look"),
  object: z.literal('list'),
  data: z.array(openAiModel).describe("The same pools, where OpenAI's clients look"),
});
