// The admin's routes for what is stored about tenants: their overrides, API keys and revoked tokens.
import { z } from 'zod';
import {
  plansReply,
  revocationsReply,
  tenantChanges,
  tenantReply,
  tenantRequest,
  tenantsReply,
  unseenReply,
} from '../../protocol/admin.js';
import { pageQuery } from '../../protocol/common.js';
import { BelayError } from '../../protocol/errors.js';
import { keyRequest, keysReply, newKeyReply, tenantId } from '../../protocol/tenants.js';
import { isApiKeyId } from '../../store/usage.js';
import type { UsedKey } from '../../tenancy/api-keys.js';
import { pageOf } from '../../tenancy/pages.js';
import { json, NO_CONTENT, okJson, type Route, route, secretJson } from '../http/route.js';
import type { Services } from '../services.js';

type Names = { pools?: string[] | null; plan?: string | null };

const UNSEEN = 'That tenant has never been seen: it had no settings, keys or recent usage, so check its name.';

const tenantParams = z.object({ id: tenantId });

const iso = (timeMs: number | null): string | null => (timeMs === null ? null : new Date(timeMs).toISOString());

function describeKey({ id, name, scopes, createdAtMs, expiresAtMs, lastUsedAtMs }: UsedKey): object {
  return { id, name, scopes, created: iso(createdAtMs), expires: iso(expiresAtMs), last_used: iso(lastUsedAtMs) };
}

export function tenantRoutes(services: Services): Route[] {
  const { tenancy } = services;
  const { rules, keys } = tenancy;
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
    route('POST /admin/tenants/{id}/keys', 'stt:admin', {
      summary: 'Make an API key, or import one',
      params: tenantParams,
      body: keyRequest,
      replies: okJson('It works at once, on every gateway', newKeyReply, 201),
      async handle({ audit, params: { id: tenant }, body }) {
        const { key, text } = await keys.create(tenant, body);
        audit('an admin added an API key', { tenant, key: key.id, scopes: key.scopes });
        return secretJson({ ...describeKey({ ...key, lastUsedAtMs: null }), key: text }, 201);
      },
    }),
    route('GET /admin/tenants/{id}/keys', 'stt:admin', {
      summary: "A tenant's API keys",
      params: tenantParams,
      query: pageQuery.extend({ limit: pageQuery.shape.limit.unwrap().default(1000) }),
      replies: okJson('Oldest first, with those that have expired', keysReply),
      async handle({ params: { id: tenant }, query }) {
        const { items, next } = pageOf(keys.of(tenant), (key) => `${key.createdAtMs}${key.id}`, query);
        return json({ keys: (await keys.withLastUse(tenant, items)).map(describeKey), next });
      },
    }),
    route('DELETE /admin/tenants/{id}/keys/{key}', 'stt:admin', {
      summary: 'Delete an API key',
      params: tenantParams.extend({ key: z.string().min(1) }),
      replies: { 204: { description: 'It and its grants are refused from now on, and their streams end within 2 s' } },
      async handle({ audit, params }) {
        const key = keys.of(params.id).find(({ id }) => id === params.key);
        if (!key) throw new BelayError('NOT_FOUND', 'the tenant has no API key with that id');
        await keys.delete(key);
        audit('an admin deleted an API key', { tenant: key.tenant, key: key.id });
        return NO_CONTENT;
      },
    }),
    route('GET /admin/revocations', 'stt:admin', {
      summary: 'The tokens that have been revoked',
      query: pageQuery,
      replies: okJson('In order of `jti`', revocationsReply),
      handle({ query }) {
        const ofTokens = rules.revocations().filter(({ ofKey }) => !ofKey);
        const { items, next } = pageOf(ofTokens, ({ id }) => id, query);
        return json({ revocations: items.map(({ id, atMs }) => ({ jti: id, revoked: iso(atMs) })), next });
      },
    }),
    route('PUT /admin/revocations/{jti}', 'stt:admin', {
      summary: 'Revoke a token and its grants, for good',
      params: z.object({ jti: z.string().min(1).max(1024) }),
      replies: {
        204: { description: 'They are refused from now on, and their streams end within 2 s' },
        ...okJson('The same, but the `jti` has never been seen, so it may be mistyped', unseenReply),
      },
      async handle({ audit, params: { jti } }) {
        // Either would revoke nothing, and put a secret in Redis and in the log (G11).
        if (/^eyJ[\w-]+\.[\w-]+\.[\w-]+$/.test(jti)) {
          throw new BelayError('BAD_REQUEST', 'that is a whole token: give the "jti" claim from its payload');
        }
        const whole = keys.find(jti);
        if (whole) throw new BelayError('BAD_REQUEST', `that is a whole API key: give its id, ${whole.id}`);

        // Belay keeps no list of JWTs, so only the id of an API key can be refused as unknown.
        if (isApiKeyId(jti)) {
          const key = keys.findById(jti);
          if (!key) throw new BelayError('NOT_FOUND', 'no API key has that id');
          await keys.delete(key);
        } else await rules.revoke(jti);
        audit('an admin revoked a token', { jti });
        if (isApiKeyId(jti) || (await tenancy.hasSeenToken(jti))) return NO_CONTENT;
        const warning = 'No request on record used that id. It is revoked, but it has never been seen: check it.';
        return json({ jti, warning });
      },
    }),
  ];
}
