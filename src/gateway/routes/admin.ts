import { z } from 'zod';
import {
  allSessionsReply,
  allUsageQuery,
  allUsageReply,
  backendsReply,
  revocationParams,
  sessionParams,
  tenantParams,
  tenantReply,
  tenantRequest,
} from '../../protocol/admin.js';
import { BelayError } from '../../protocol/errors.js';
import { statementsOf, usageCsv } from '../../tenancy/statements.js';
import type { Principal } from '../../tenancy/tokens.js';
import { completePeriod } from '../../tenancy/usage.js';
import { json, type Route, route, text } from '../http/route.js';
import type { Reply } from '../http/transport.js';
import type { Services } from '../services.js';
import { describeSession, okJson } from './account.js';

const ADMIN = { port: 'admin', scope: 'stt:admin' } as const;
const NO_CONTENT: Reply = { status: 204 };

export function adminRoutes(services: Services): Route[] {
  return [...reportRoutes(services), ...controlRoutes(services)];
}

function reportRoutes({ tenancy, pools }: Services): Route[] {
  return [
    route({
      ...ADMIN,
      method: 'GET',
      path: '/admin/sessions',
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
    route({
      ...ADMIN,
      method: 'GET',
      path: '/admin/backends',
      summary: "Each backend's health, slots and lag",
      replies: okJson('By pool', backendsReply),
      async handle() {
        const statuses = pools.status();
        const used = await tenancy.slots.occupancy(statuses.map(({ id }) => id));
        const backends = statuses.map(({ pool, id, health, reason, flavour, capacity, lagMs }) => {
          const slots = { used: used.get(id), capacity };
          return { pool, backend: id, health, reason, flavour, slots, lag_ms: Math.round(lagMs) };
        });
        return json({ backends });
      },
    }),
    route({
      ...ADMIN,
      method: 'GET',
      path: '/admin/usage',
      summary: "All tenants' usage, for billing",
      query: allUsageQuery,
      replies: {
        200: {
          description: 'By tenant, UTC day and pool',
          content: { 'application/json': allUsageReply, 'text/csv': z.string() },
        },
      },
      async handle({ query }) {
        const period = completePeriod(query);
        const rows = await tenancy.usage(null, period);
        if (query.format === 'csv') return text(usageCsv(rows), 'text/csv');
        return json({ ...period, tenants: statementsOf(rows) });
      },
    }),
  ];
}

function controlRoutes({ tenancy, config, log }: Services): Route[] {
  const { rules } = tenancy;
  const audit = (admin: Principal, message: string, fields: object): void =>
    log.info({ ...fields, admin: admin.tenant, adminJti: admin.tokenIds[0] }, message);
  const describeTenant = (id: string): Reply =>
    json({ suspended: false, ...rules.overridesOf(id), effective: rules.limitsOf(id) });

  return [
    route({
      ...ADMIN,
      method: 'DELETE',
      path: '/admin/sessions/{id}',
      summary: 'End a live session, on whichever gateway it runs',
      params: sessionParams,
      replies: { 204: { description: 'It ends within 2 s, and cannot be resumed' } },
      async handle({ principal, params: { id } }) {
        const session = (await tenancy.sessions(null)).find((live) => live.id === id);
        if (!session) throw new BelayError('NOT_FOUND', 'no live session has that id');
        await rules.endSession(id);
        audit(principal, 'an admin ended a session', { session: id, tenant: session.tenant });
        return NO_CONTENT;
      },
    }),
    route({
      ...ADMIN,
      method: 'GET',
      path: '/admin/tenants/{id}',
      summary: "A tenant's overrides, and the limits in force",
      params: tenantParams,
      replies: okJson('Any tenant has limits, whether or not it has been seen', tenantReply),
      handle: ({ params }) => describeTenant(params.id),
    }),
    route({
      ...ADMIN,
      method: 'PUT',
      path: '/admin/tenants/{id}',
      summary: "Replace a tenant's overrides, or suspend it",
      params: tenantParams,
      body: tenantRequest,
      replies: okJson('The tenant as it now stands', tenantReply),
      async handle({ principal, params: { id }, body: { effective: _, ...overrides } }) {
        if (overrides.pools?.some((pool) => !Object.hasOwn(config.pools, pool))) {
          throw new BelayError('BAD_REQUEST', `pools: expected names from ${Object.keys(config.pools).join(', ')}`);
        }
        await rules.override(id, overrides);
        audit(principal, "an admin set a tenant's overrides", { tenant: id, overrides });
        return describeTenant(id);
      },
    }),
    route({
      ...ADMIN,
      method: 'DELETE',
      path: '/admin/tenants/{id}',
      summary: "Remove a tenant's overrides and suspension",
      params: tenantParams,
      replies: { 204: { description: "The config file's limits apply again. Usage is kept" } },
      async handle({ principal, params: { id } }) {
        await rules.override(id, {});
        audit(principal, "an admin removed a tenant's overrides", { tenant: id });
        return NO_CONTENT;
      },
    }),
    route({
      ...ADMIN,
      method: 'PUT',
      path: '/admin/revocations/{jti}',
      summary: 'Revoke a token and its grants, for good',
      params: revocationParams,
      replies: { 204: { description: 'They are refused from now on, and their streams end within 2 s' } },
      async handle({ principal, params: { jti } }) {
        // It would revoke nothing, and put a token in Redis and in the log (G11).
        if (/^eyJ[\w-]+\.[\w-]+\.[\w-]+$/.test(jti)) {
          throw new BelayError('BAD_REQUEST', 'that is a whole token: give the "jti" claim from its payload');
        }
        await rules.revoke(jti);
        audit(principal, 'an admin revoked a token', { jti });
        return NO_CONTENT;
      },
    }),
  ];
}
