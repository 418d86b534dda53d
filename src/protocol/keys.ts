// API keys, as the admin port shows and takes them.
import { z } from 'zod';
import { tenantId } from './limits.js';
import { nextPage, pageQuery } from './pages.js';
import { timeMs } from './times.js';

export const SCOPES = ['stt:listen', 'stt:grant', 'stt:usage', 'stt:admin'] as const;
export const scope = z.enum(SCOPES);
export const keyName = z.string().min(1).max(128);

export const keyParams = z.object({ id: tenantId, key: z.string().min(1) });

export const keyRequest = z.strictObject({
  name: keyName,
  scopes: z.array(scope).min(1).optional().describe('By default, all but `stt:admin`'),
  expires: timeMs('end').nullish().describe('A time, or the last day on which it works. By default, never'),
  key: z.string().trim().optional().describe('An existing key to import: 32 random characters or more'),
});

export const apiKey = z.object({
  id: z.string(),
  name: z.string(),
  scopes: z.array(scope).readonly(),
  created: z.iso.datetime(),
  expires: z.iso.datetime().nullable(),
  last_used: z.iso.datetime().nullable().describe('As of a few seconds ago'),
});

export const newKeyReply = apiKey.extend({ key: z.string().describe('It is not stored, and is never shown again') });

export const keysQuery = pageQuery.extend({ limit: pageQuery.shape.limit.unwrap().default(1000) });
export const keysReply = z.object({ keys: z.array(apiKey), next: nextPage });
