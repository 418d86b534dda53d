// The admin port's API.
import { z } from 'zod';
import { liveSession, tenantUsage, usageReply } from './account.js';
import { nextPage } from './common.js';
import { tenantLimits, tenantOverrides, tenantSettings } from './tenants.js';

export const allSessionsReply = z.object({
  sessions: z.array(
    liveSession.extend({
      tenant: z.string(),
      gateway: z.string(),
      backend: z.string().nullable().describe('Null while it waits for one'),
    }),
  ),
});

export const backendsReply = z.object({
  backends: z.array(
    z.object({
      pool: z.string(),
      backend: z.string(),
      health: z.string().describe('As the gateway that answers sees it'),
      reason: z.string().nullable().describe('Why it is not healthy'),
      flavour: z.string().nullable(),
      slots: z.object({ used: z.int().describe('By all gateways'), capacity: z.int() }),
      lag_ms: z.number(),
    }),
  ),
});

const warning = z.string().describe('The name has never been seen, so it may be mistyped');

export const unseenReply = z.object({ jti: z.string(), warning });

export const tenantReply = tenantOverrides.extend({
  suspended: z.boolean(),
  effective: tenantSettings.describe("The overrides, laid over the config file's limits and the plan's"),
  warning: warning.optional(),
});

export const tenantRequest = tenantOverrides.extend({
  effective: tenantSettings.optional().describe('Ignored, so that a reply can be edited and sent back'),
  warning: z.string().optional().describe('Ignored too'),
});

type Removable<Shape extends z.ZodRawShape> = { [Name in keyof Shape]: z.ZodOptional<z.ZodNullable<Shape[Name]>> };

const removable = Object.entries(tenantRequest.shape).map(([name, field]) => [name, field.nullish()]);
export const tenantChanges = z
  .strictObject(Object.fromEntries(removable) as Removable<typeof tenantRequest.shape>)
  .describe('Null removes an override');

export const tenantsReply = z.object({ tenants: z.array(tenantReply.extend({ id: z.string() })), next: nextPage });

export const plansReply = z.object({ plans: z.record(z.string(), tenantLimits) });

export const revocationsReply = z.object({
  revocations: z.array(z.object({ jti: z.string(), revoked: z.iso.datetime() })),
  next: nextPage,
});

export const allUsageReply = usageReply
  .pick({ from: true, to: true, counted_since: true })
  .extend({ tenants: z.array(tenantUsage) });
