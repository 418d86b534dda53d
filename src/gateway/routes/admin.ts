import { z } from 'zod';
import { usageQuery } from '../../protocol/account.js';
import { allSessionsReply, allUsageReply, backendsReply } from '../../protocol/admin.js';
import { backupItem } from '../../protocol/backup.js';
import { nextPage } from '../../protocol/common.js';
import { BelayError } from '../../protocol/errors.js';
import { requestsQuery, requestsReply } from '../../protocol/requests.js';
import { tenantId } from '../../protocol/tenants.js';
import { exportBackup, importBackup } from '../../tenancy/backup.js';
import { lacksRedis } from '../../tenancy/tenancy.js';
import { completePeriod, readUsage, statementsOf, usageCsv } from '../../tenancy/usage.js';
import { json, NO_CONTENT, okJson, type Route, route, secretJson, text } from '../http/route.js';
import type { Services } from '../services.js';
import { describeSession } from './account.js';
import { tenantRoutes } from './admin-tenants.js';

export function adminRoutes(services: Services): Route[] {
  const stored = [...backupRoutes(services), ...tenantRoutes(services)];
  return [...fleetRoutes(services), ...stored.map((each) => keptOrRefused(each, services))];
}

/** Refuses changes on a gateway with no Redis, which would forget them at its next start. */
function keptOrRefused(spec: Route, { config }: Services): Route {
  if (spec.method === 'GET' || !lacksRedis(config)) return spec;
  return {
    ...spec,
    handle(): never {
      throw new BelayError('NEEDS_REDIS', 'this gateway has no Redis, so a restart would undo that: set redis.url');
    },
  };
}

function fleetRoutes({ tenancy, pools }: Services): Route[] {
  return [
    route('GET /admin/sessions', 'stt:admin', {
      summary: "All tenants' live sessions",
      replies: okJson('Oldest first', allSessionsReply),
      async handle() {
        const sessions = (await tenancy.sessions(null)).map((session) => ({
          ...describeSession(session),
          tenant: session.tenant,
          gateway: session.gateway,
          backend: session.slots[0]?.backend ?? null,
        }));
        return json({ sessions });
      },
    }),
    route('GET /admin/backends', 'stt:admin', {
      summary: "Each backend's health, slots and lag",
      replies: okJson('By pool', backendsReply),
      async handle() {
        const all = pools.all.flatMap(({ name, backends }) => backends.all.map((backend) => [name, backend] as const));
        const used = await tenancy.slots.occupancy(all.map(([, { id }]) => id));
        const backends = all.map(([pool, { id, health, reason = null, profile, capacity, pace }]) => {
          const [flavour, slots] = [profile?.flavour.id ?? null, { used: used.get(id), capacity }];
          return { pool, backend: id, health, reason, flavour, slots, lag_ms: Math.round(pace.lagMs) };
        });
        return json({ backends });
      },
    }),
    route('GET /admin/usage', 'stt:admin', {
      summary: "All tenants' usage, for billing",
      query: usageQuery.safeExtend({ tenant: tenantId.optional(), format: z.enum(['json', 'csv']).default('json') }),
      replies: {
        200: {
          description: 'By tenant, UTC day and pool',
          content: { 'application/json': allUsageReply, 'text/csv': z.string() },
        },
      },
      async handle({ query }) {
        const period = completePeriod(query);
        const usage = await readUsage(tenancy.link, query.tenant ?? null, period, query.group_by);
        if (query.format === 'csv') return text(usageCsv(usage.rows, query.group_by), 200, 'text/csv');
        return json({ ...period, counted_since: tenancy.countedSince, tenants: statementsOf(usage) });
      },
    }),
    route('GET /admin/requests', 'stt:admin', {
      summary: "The records of all tenants' finished and refused requests",
      query: requestsQuery.extend({ tenant: tenantId.optional() }),
      replies: okJson('Newest first', requestsReply),
      handle: async ({ query }) => json(await tenancy.requests.find(query.tenant ?? null, query)),
    }),
    route('DELETE /admin/sessions/{id}', 'stt:admin', {
      summary: 'End a live session, on whichever gateway it runs',
      params: z.object({ id: z.string().min(1) }),
      replies: { 204: { description: 'It ends within 2 s, and cannot be resumed' } },
      async handle({ audit, params: { id } }) {
        const session = (await tenancy.sessions(null)).find((live) => live.id === id);
        if (!session) throw new BelayError('NOT_FOUND', 'no live session has that id');
        await tenancy.rules.endSession(id);
        audit('an admin ended a session', { session: id, tenant: session.tenant });
        return NO_CONTENT;
      },
    }),
  ];
}

function backupRoutes({ tenancy }: Services): Route[] {
  const items = z.array(backupItem);
  const more = z.enum(['true', 'false']).describe('More parts follow, so gateways that lost the rules go on waiting');
  return [
    route('GET /admin/export', 'stt:admin', {
      summary: 'Revocations, overrides, the hashes of API keys, and usage',
      query: z.object({ cursor: z.string().optional() }),
      replies: okJson('One page, which may be empty without being the last', z.object({ items, next: nextPage })),
      handle: async ({ query }) => secretJson(await exportBackup(tenancy, query.cursor)),
    }),
    route('POST /admin/import', 'stt:admin', {
      summary: 'Put back items from an export',
      query: z.object({ more: more.optional() }),
      body: z.strictObject({ items }),
      replies: { 204: { description: 'Later changes stand, and no usage is counted twice' } },
      async handle({ audit, query, body }) {
        await importBackup(tenancy, body.items, query.more !== 'true');
        audit('an admin imported part of an export', { items: body.items.length });
        return NO_CONTENT;
      },
    }),
  ];
}
