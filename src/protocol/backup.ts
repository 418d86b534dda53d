// What `belay admin export` writes.
import { z } from 'zod';
import { keyName, scope, storedName, tenantId, tenantOverrides } from './tenants.js';

const LARGEST = 1e14 - 1;
const timeMs = z.int().positive().max(LARGEST);
const amount = z.int().nonnegative().max(LARGEST);
const id = storedName(1024);
const plainName = z.string().regex(/^[\w.-]{1,64}$/);

export const backupItem = z.discriminatedUnion('type', [
  z.object({ type: z.literal('revocation'), id, atMs: timeMs, ofKey: z.boolean() }),
  z.object({ type: z.literal('tenant'), tenant: tenantId, atMs: timeMs, overrides: tenantOverrides }),
  z.object({
    type: z.literal('key'),
    id: z.string().regex(/^key_[\da-f]{20}$/),
    tenant: tenantId,
    name: keyName,
    scopes: z.array(scope).readonly(),
    hash: z.string().regex(/^[\da-f]{64}$/),
    createdAtMs: timeMs,
    expiresAtMs: z.int().nullable(),
    lastUsedAtMs: timeMs.nullable(),
  }),
  z.object({
    type: z.literal('usage'),
    tenant: tenantId,
    day: z.iso.date(),
    pool: plainName,
    kind: z.enum(['live', 'file']).nullable(),
    key: z.string().max(128).nullable(),
    tags: z.array(id).readonly(),
    origin: plainName.describe('The Redis that metered it'),
    audioMs: amount,
    sessions: amount,
  }),
]);
export type BackupItem = z.infer<typeof backupItem>;

export const backupFile = z.object({ version: z.literal(1), items: z.array(backupItem) });
