import {
  plansReply,
  tenantChanges,
  tenantParams,
  tenantReply,
  tenantRequest,
  tenantsReply,
} from '../../protocol/admin.js';
import { pageQuery } from '../../protocol/common.js';
import { BelayError } from '../../protocol/errors.js';
import { pageOf } from '../../tenancy/pages.js';
import { json, NO_CONTENT, okJson, type Route, route } from '../http/route.js';
import type { Services } from '../services.js';

type Names = { pools?: string[] | null; plan?: string | null };

const UNSEEN = 'That tenant has never been seen: it had no settings, keys or recent usage, so check its name.';

export function tenantRoutes(services: Services): Route[] {
  const { tenancy } = services;
  const { rules } = tenancy;
  const describe = (id: string): object => ({
    suspended: false,
    ...rules.overridesOf(id),
    effective: rules.limitsOf(id),
  });
  const checkNames = ({ pools, plan }: Names): void => {
    const [knownPools, knownPlans] = [Object.keys(services.config.pools), Object.keys(rules.config.plans)];
    if (pools?.some((pool) => !knownPools.includes(pool))) {
      throw new BelayError('BAD_REQUEST', `pools: expected names from ${knownPools.join(', ')}`);
    }
    if (!plan || knownPlans.includes(plan)) return;
    const choice =
      knownPlans.length > 0 ? `expected one of ${knownPlans.join(', ')}` : 'the config file has no limits.plans';
    throw new BelayError('BAD_REQUEST', `plan: ${choice}`);
  };

  return [
    route('GET /admin/plans', 'stt:admin', {
      summary: "The config file's plans",
      replies: okJson('By name', plansReply),
      handle: () => json({ plans: rules.config.plans }),
    }),
    route('GET /admin/tenants', 'stt:admin', {
      summary: 'The tenants that have settings, an API key, or usage this month or last',
      query: pageQuery,
      replies: okJson('In order of name', tenantsReply),
      async handle({ query }) {
        const { items, next } = pageOf(await tenancy.knownTenants(), String, query);
        return json({ tenants: items.map((id) => ({ id, ...describe(id) })), next });
      },
    }),
    route('GET /admin/tenants/{id}', 'stt:admin', {
      summary: "A tenant's overrides, and the limits in force",
      params: tenantParams,
      replies: okJson('Any tenant has limits, whether or not it has been seen', tenantReply),
      handle: ({ params }) => json(describe(params.id)),
    }),
    route('PUT /admin/tenants/{id}', 'stt:admin', {
      summary: "Replace all of a tenant's overrides",
      params: tenantParams,
      body: tenantRequest,
      replies: okJson('The tenant as it now stands', tenantReply),
      async handle({ audit, params: { id }, body: { effective: _, warning: __, ...overrides } }) {
        checkNames(overrides);
        // Asked first, since a change makes any name known.
        const warning = (await tenancy.hasSeenTenant(id)) ? undefined : UNSEEN;
        await rules.override(id, overrides);
        audit("an admin set a tenant's overrides", { tenant: id, overrides });
        return json({ ...describe(id), warning });
      },
    }),
    route('PATCH /admin/tenants/{id}', 'stt:admin', {
      summary: "Change a tenant's plan, suspension or some of its overrides, and keep the rest",
      params: tenantParams,
      body: tenantChanges,
      replies: okJson('The tenant as it now stands', tenantReply),
      async handle({ audit, params: { id }, body: { effective: _, warning: __, ...changes } }) {
        checkNames(changes);
        const warning = (await tenancy.hasSeenTenant(id)) ? undefined : UNSEEN;
        await rules.amend(id, changes);
        audit("an admin changed a tenant's overrides", { tenant: id, changes });
        return json({ ...describe(id), warning });
      },
    }),
    route('DELETE /admin/tenants/{id}', 'stt:admin', {
      summary: "Remove a tenant's overrides and suspension",
      params: tenantParams,
      replies: { 204: { description: "The config file's limits apply again. Its keys and usage are kept" } },
      async handle({ audit, params: { id } }) {
        await rules.override(id, {});
        audit("an admin removed a tenant's overrides", { tenant: id });
        return NO_CONTENT;
      },
    }),
  ];
}
