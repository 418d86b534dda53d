import { revocationParams, revocationsReply, tenantParams, unseenReply } from '../../protocol/admin.js';
import { pageQuery } from '../../protocol/common.js';
import { BelayError } from '../../protocol/errors.js';
import { keyParams, keyRequest, keysQuery, keysReply, newKeyReply } from '../../protocol/tenants.js';
import { isApiKeyId } from '../../store/usage.js';
import type { ApiKey } from '../../tenancy/api-keys.js';
import { pageOf } from '../../tenancy/pages.js';
import { json, NO_CONTENT, okJson, type Route, route, secretJson } from '../http/route.js';
import type { Services } from '../services.js';

const iso = (timeMs: number | null): string | null => (timeMs === null ? null : new Date(timeMs).toISOString());

function describeKey(key: ApiKey, usedAtMs: number | null): object {
  const { id, name, scopes, createdAtMs, expiresAtMs } = key;
  return { id, name, scopes, created: iso(createdAtMs), expires: iso(expiresAtMs), last_used: iso(usedAtMs) };
}

export function keyRoutes({ tenancy: { keys } }: Services): Route[] {
  return [
    route('POST /admin/tenants/{id}/keys', 'stt:admin', {
      summary: 'Make an API key, or import one',
      params: tenantParams,
      body: keyRequest,
      replies: okJson('It works at once, on every gateway', newKeyReply, 201),
      async handle({ audit, params: { id: tenant }, body: { expires, ...request } }) {
        const expiresAtMs = expires ?? null;
        if ((expiresAtMs ?? Infinity) <= Date.now())
          throw new BelayError('BAD_REQUEST', 'expires: that time has passed');
        const { key, text } = await keys.create(tenant, { ...request, expiresAtMs });
        audit('an admin added an API key', { tenant, key: key.id, scopes: key.scopes });
        return secretJson({ ...describeKey(key, null), key: text }, 201);
      },
    }),
    route('GET /admin/tenants/{id}/keys', 'stt:admin', {
      summary: "A tenant's API keys",
      params: tenantParams,
      query: keysQuery,
      replies: okJson('Oldest first, with those that have expired', keysReply),
      async handle({ params: { id: tenant }, query }) {
        const { items, next } = pageOf(keys.of(tenant), (key) => `${key.createdAtMs}${key.id}`, query);
        const times = await keys.lastUsedAtMs(tenant, items);
        return json({ keys: items.map((key, index) => describeKey(key, times[index] ?? null)), next });
      },
    }),
    route('DELETE /admin/tenants/{id}/keys/{key}', 'stt:admin', {
      summary: 'Delete an API key',
      params: keyParams,
      replies: { 204: { description: 'It and its grants are refused from now on, and their streams end within 2 s' } },
      async handle({ audit, params }) {
        const key = keys.of(params.id).find(({ id }) => id === params.key);
        if (!key) throw new BelayError('NOT_FOUND', 'the tenant has no API key with that id');
        await keys.delete(key);
        audit('an admin deleted an API key', { tenant: key.tenant, key: key.id });
        return NO_CONTENT;
      },
    }),
  ];
}

export function revocationRoutes({ tenancy }: Services): Route[] {
  const { keys, rules } = tenancy;
  return [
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
      params: revocationParams,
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
