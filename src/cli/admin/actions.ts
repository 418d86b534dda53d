// The work of each `belay admin` command. Results go to standard output, and remarks to standard error.
import { text } from 'node:stream/consumers';
import { decodeJwt } from 'jose';
import type { z } from 'zod';
import type {
  allSessionsReply,
  allUsageReply,
  backendsReply,
  plansReply,
  revocationsReply,
  tenantReply,
  tenantsReply,
  unseenReply,
} from '../../protocol/admin.js';
import { printable, printableLines } from '../../protocol/common.js';
import type { RequestRecord, requestsReply } from '../../protocol/requests.js';
import type { apiKey, newKeyReply } from '../../protocol/tenants.js';
import { isApiKeyId } from '../../store/usage.js';
import { isJwt } from '../../tenancy/tokens.js';
import { parseTtl } from '../token.js';
import type { AdminApi, AdminFlags } from './api.js';
import { REQUEST_COLUMNS } from './request-columns.js';
import { type Columns, table } from './table.js';

export { acceptLoss, exportAll, importAll } from './backup-file.js';

type Tenant = z.infer<typeof tenantReply>;
type Flags<Names extends string, Lists extends string = never> = AdminFlags &
  Partial<Record<Names, string> & Record<Lists, string[]>>;

function show<Row>({ json }: AdminFlags, reply: object, rows: readonly Row[], columns: Columns<Row>): void {
  console.log(json ? printableLines(JSON.stringify(reply, null, 2)) : table(rows, columns));
}

export async function listKeys(api: AdminApi, flags: AdminFlags, tenant: string): Promise<void> {
  const keys = await api.list<z.infer<typeof apiKey>>(['tenants', tenant, 'keys'], 'keys');
  show(flags, { keys }, keys, {
    ID: ({ id }) => id,
    NAME: ({ name }) => name,
    SCOPES: ({ scopes }) => scopes,
    CREATED: ({ created }) => created,
    EXPIRES: ({ expires }) => expires,
    'LAST USED': ({ last_used }) => last_used,
  });
}

export async function createKey(
  api: AdminApi,
  flags: Flags<'name' | 'expires' | 'import', 'scope'>,
  tenant: string,
): Promise<void> {
  const { name, scope: scopes, expires: when } = flags;
  const expires = when && !when.includes('-') ? new Date(Date.now() + 1000 * parseTtl(when)).toISOString() : when;
  const body = { name, scopes, expires, key: flags.import ? await text(process.stdin) : undefined };
  const created = await api.call<z.infer<typeof newKeyReply>>('POST', ['tenants', tenant, 'keys'], { body });
  if (flags.json) return console.log(JSON.stringify(created, null, 2));
  console.error(
    `Its id is ${created.id}, and it ${created.expires ? `expires at ${created.expires}` : 'does not expire'}.`,
  );
  if (!flags.import) console.log(created.key);
}

export async function deleteKey(api: AdminApi, _flags: AdminFlags, tenant: string, id: string): Promise<void> {
  await api.call('DELETE', ['tenants', tenant, 'keys', id]);
  console.error(`Deleted ${id}.`);
}

export async function listTenants(api: AdminApi, flags: AdminFlags): Promise<void> {
  const tenants = await api.list<z.infer<typeof tenantsReply>['tenants'][number]>(['tenants'], 'tenants');
  show(flags, { tenants }, tenants, {
    TENANT: ({ id }) => id,
    STATE: ({ suspended }) => (suspended ? 'suspended' : 'active'),
    PLAN: ({ effective }) => effective.plan,
    STREAMS: ({ effective }) => effective.streams,
    'SECONDS A MONTH': ({ effective }) => effective.audioSecondsPerMonth,
    POOLS: ({ effective }) => (effective.pools?.length === 0 ? '(none)' : (effective.pools ?? '(all)')),
  });
}

async function tenantCall(
  api: AdminApi,
  flags: AdminFlags,
  method: string,
  name: string,
  body?: object,
): Promise<void> {
  const tenant = await api.call<Tenant>(method, ['tenants', name], { body });
  const { effective, suspended, warning, ...overrides } = tenant;
  if (warning) console.error(warning);
  show(flags, tenant, Object.entries({ suspended, ...effective }), {
    FIELD: ([field]) => field,
    'IN FORCE': ([, value]) => (typeof value === 'string' ? value : JSON.stringify(value)),
    'SET BY': ([field, value]) => (field in overrides || (field === 'suspended' && value) ? 'an admin' : null),
  });
}

export const showTenant = (api: AdminApi, flags: AdminFlags, tenant: string): Promise<void> =>
  tenantCall(api, flags, 'GET', tenant);

export const setTenant = (api: AdminApi, flags: AdminFlags, tenant: string, ...pairs: string[]): Promise<void> =>
  tenantCall(api, flags, 'PATCH', tenant, Object.fromEntries(pairs.map(parsePair)));

export const suspend = (api: AdminApi, flags: AdminFlags, tenant: string): Promise<void> =>
  tenantCall(api, flags, 'PATCH', tenant, { suspended: true });

export const unsuspend = (api: AdminApi, flags: AdminFlags, tenant: string): Promise<void> =>
  tenantCall(api, flags, 'PATCH', tenant, { suspended: null });

export const resetTenant = (api: AdminApi, flags: AdminFlags, tenant: string): Promise<void> =>
  tenantCall(api, flags, 'PUT', tenant, {});

/** A value is JSON, but a plan's name needs no quotes and pools may be a list with commas. */
function parsePair(pair: string): [string, unknown] {
  const [, field, value = ''] = /^(\w+)=(.*)$/s.exec(pair) ?? [];
  if (!field) throw new Error(`expected FIELD=VALUE, such as streams=50, and not "${printable(pair)}"`);
  if (field === 'plan' && value !== 'null') return [field, value];
  try {
    return [field, JSON.parse(value)];
  } catch {
    return [field, field === 'pools' ? value.split(/[\s,]+/).filter(Boolean) : value];
  }
}

export async function listPlans(api: AdminApi, flags: AdminFlags): Promise<void> {
  const reply = await api.call<z.infer<typeof plansReply>>('GET', ['plans']);
  show(flags, reply, Object.entries(reply.plans), {
    PLAN: ([name]) => name,
    LIMITS: ([, limits]) =>
      Object.entries(limits)
        .map(([field, value]) => `${field}=${JSON.stringify(value)}`)
        .join(' '),
  });
}

export async function listSessions(api: AdminApi, flags: AdminFlags): Promise<void> {
  const reply = await api.call<z.infer<typeof allSessionsReply>>('GET', ['sessions']);
  show(flags, reply, reply.sessions, {
    STARTED: ({ started }) => started,
    ID: ({ id }) => id,
    TENANT: ({ tenant }) => tenant,
    POOL: ({ pool }) => pool,
    'AUDIO S': ({ audio_seconds }) => Math.round(audio_seconds),
    GATEWAY: ({ gateway }) => gateway,
    BACKEND: ({ backend }) => backend,
  });
}

export async function endSession(api: AdminApi, _flags: AdminFlags, id: string): Promise<void> {
  await api.call('DELETE', ['sessions', id]);
  console.error(`Ended ${printable(id)}.`);
}

export async function listBackends(api: AdminApi, flags: AdminFlags): Promise<void> {
  const reply = await api.call<z.infer<typeof backendsReply>>('GET', ['backends']);
  show(flags, reply, reply.backends, {
    POOL: ({ pool }) => pool,
    BACKEND: ({ backend }) => backend,
    HEALTH: ({ health }) => health,
    USED: ({ slots }) => slots.used,
    SLOTS: ({ slots }) => slots.capacity,
    'LAG MS': ({ lag_ms }) => lag_ms,
    REASON: ({ reason }) => reason,
  });
}

export async function listRevocations(api: AdminApi, flags: AdminFlags): Promise<void> {
  const revocations = await api.list<z.infer<typeof revocationsReply>['revocations'][number]>(
    ['revocations'],
    'revocations',
  );
  show(flags, { revocations }, revocations, { JTI: ({ jti }) => jti, REVOKED: ({ revoked }) => revoked });
}

export async function revoke(api: AdminApi, _flags: AdminFlags, given: string): Promise<void> {
  const jti = isJwt(given.trim()) ? decodeJwt(given.trim()).jti : given.trim();
  if (!jti) throw new Error('that token has no jti, so it cannot be revoked: suspend its tenant');
  const { warning } = await api.call<Partial<z.infer<typeof unseenReply>>>('PUT', ['revocations', jti]);
  console.error(`Revoked ${printable(jti)}.`);
  // A whole token cannot have a mistyped id, and the gateway knows those of API keys.
  if (jti !== given.trim() || isApiKeyId(jti)) return;
  if (warning) return console.error(warning);
  const query = { key: jti, limit: 1 };
  const [last] = (await api.call<z.infer<typeof requestsReply>>('GET', ['requests'], { query })).requests;
  if (last) console.error(`The tenant ${printable(last.tenant)} last used it at ${last.started}.`);
}

export async function listRequests(
  api: AdminApi,
  flags: Flags<'tenant' | 'id' | 'key' | 'outcome' | 'from' | 'to', 'tag'> & { limit: number },
): Promise<void> {
  const { tenant, tag, id, key, outcome, from, to, limit } = flags;
  const found = await api.list<RequestRecord>(
    ['requests'],
    'requests',
    { tenant, tag, id, key, outcome, from, to },
    limit + 1,
  );
  const requests = found.slice(0, limit);
  show(flags, { requests }, requests, REQUEST_COLUMNS);
  if (found.length > limit) console.error(`These are the newest ${limit}: raise --limit for more.`);
}

export async function showUsage(
  api: AdminApi,
  flags: Flags<'tenant' | 'from' | 'to' | 'csv', 'groupBy'>,
): Promise<void> {
  const { tenant, from, to, groupBy = [] } = flags;
  const query = { tenant, from, to, group_by: groupBy };
  if (flags.csv) {
    process.stdout.write(await api.call<string>('GET', ['usage'], { query: { ...query, format: 'csv' } }));
    return;
  }
  const usage = await api.call<z.infer<typeof allUsageReply>>('GET', ['usage'], { query });
  if (usage.counted_since) console.error(`This gateway has no Redis: usage before ${usage.counted_since} is missing.`);
  const rows = usage.tenants.flatMap(({ tenant, days }) => days.map((day) => ({ tenant, ...day })));
  const groups = (['kind', 'key', 'tag'] as const).filter((name) => groupBy.includes(name));
  show(flags, usage, rows, {
    TENANT: ({ tenant }) => tenant,
    DAY: ({ day }) => day,
    POOL: ({ pool }) => pool,
    ...Object.fromEntries(groups.map((name) => [name.toUpperCase(), (row: (typeof rows)[number]) => row[name]])),
    'AUDIO S': ({ audio_seconds }) => audio_seconds,
    SESSIONS: ({ sessions }) => sessions,
  });
}
