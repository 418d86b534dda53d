// The work of each `belay admin` command. Results go to standard output, and remarks to standard error.
import { createWriteStream } from 'node:fs';
import { readFile, rename, rm } from 'node:fs/promises';
import { buffer, text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { decodeJwt } from 'jose';
import { z } from 'zod';
import type * as admin from '../../protocol/admin.js';
import { type BackupItem, backupFile } from '../../protocol/backup.js';
import { firstIssue, printable, printableLines } from '../../protocol/common.js';
import type { RequestRecord, requestsReply } from '../../protocol/requests.js';
import type { apiKey, newKeyReply } from '../../protocol/tenants.js';
import { isApiKeyId } from '../../store/usage.js';
import { isJwt } from '../../tenancy/tokens.js';
import { parseTtl } from '../flags.js';
import { type Cell, table } from '../table.js';
import type { AdminApi } from './api.js';

const SLOW_MS = 1000;
/** Speech on a working line peaks some 30 dB above this. */
const QUIET_PEAK_DBFS = -35;
const CLIPPED_FRACTION = 0.005;
/** A gateway takes 64 KiB of JSON at a time. */
const BATCH_BYTES = 60_000;

type Reply<Name extends keyof typeof admin> = z.infer<(typeof admin)[Name]>;

/** A column is a field of the rows, and is headed by its name: `last_used` by LAST USED. `--json` prints `reply`. */
function show<Row>(api: AdminApi, reply: object, rows: readonly Row[], fields: readonly (keyof Row & string)[]): void {
  const headings = fields.map((field) => field.replaceAll('_', ' ').toUpperCase());
  const cells = rows.map((row) => fields.map((field) => row[field] as Cell));
  console.log(api.flags.json ? printableLines(JSON.stringify(reply, null, 2)) : table(headings, cells));
}

export async function listKeys(api: AdminApi, tenant: string): Promise<void> {
  const keys = await api.list<z.infer<typeof apiKey>>(['tenants', tenant, 'keys'], 'keys');
  show(api, { keys }, keys, ['id', 'name', 'scopes', 'created', 'expires', 'last_used']);
}

export async function createKey(api: AdminApi, tenant: string): Promise<void> {
  const { name, scope: scopes, expires: when } = api.flags;
  const expires = when && !when.includes('-') ? new Date(Date.now() + 1000 * parseTtl(when)).toISOString() : when;
  const body = { name, scopes, expires, key: api.flags.import ? await text(process.stdin) : undefined };
  const created = await api.call<z.infer<typeof newKeyReply>>('POST', ['tenants', tenant, 'keys'], { body });
  if (api.flags.json) return console.log(JSON.stringify(created, null, 2));
  const expiry = created.expires ? `expires at ${created.expires}` : 'does not expire';
  console.error(`Its id is ${created.id}, and it ${expiry}.`);
  if (!api.flags.import) console.log(created.key);
}

export async function deleteKey(api: AdminApi, tenant: string, id: string): Promise<void> {
  await api.call('DELETE', ['tenants', tenant, 'keys', id]);
  console.error(`Deleted ${id}.`);
}

export async function listTenants(api: AdminApi): Promise<void> {
  const tenants = await api.list<Reply<'tenantsReply'>['tenants'][number]>(['tenants'], 'tenants');
  const rows = tenants.map(({ id, suspended, effective }) => ({
    ...effective,
    tenant: id,
    state: suspended ? 'suspended' : 'active',
    seconds_a_month: effective.audioSecondsPerMonth,
    pools: effective.pools?.length === 0 ? '(none)' : (effective.pools ?? '(all)'),
  }));
  show(api, { tenants }, rows, ['tenant', 'state', 'plan', 'streams', 'seconds_a_month', 'pools']);
}

async function tenantCall(api: AdminApi, method: string, name: string, body?: object): Promise<void> {
  const tenant = await api.call<Reply<'tenantReply'>>(method, ['tenants', name], { body });
  const { effective, suspended, warning, ...overrides } = tenant;
  if (warning) console.error(warning);
  const rows = Object.entries({ suspended, ...effective }).map(([field, value]) => ({
    field,
    in_force: typeof value === 'string' ? value : JSON.stringify(value),
    set_by: field in overrides || (field === 'suspended' && value) ? 'an admin' : null,
  }));
  show(api, tenant, rows, ['field', 'in_force', 'set_by']);
}

export const setTenant = (api: AdminApi, tenant: string, ...pairs: string[]): Promise<void> =>
  tenantCall(api, 'PATCH', tenant, Object.fromEntries(pairs.map(parsePair)));

export const showTenant = (api: AdminApi, tenant: string): Promise<void> => tenantCall(api, 'GET', tenant);
export const resetTenant = (api: AdminApi, tenant: string): Promise<void> => tenantCall(api, 'PUT', tenant, {});
export const suspend = (api: AdminApi, tenant: string): Promise<void> => setTenant(api, tenant, 'suspended=true');
export const unsuspend = (api: AdminApi, tenant: string): Promise<void> => setTenant(api, tenant, 'suspended=null');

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

export async function listPlans(api: AdminApi): Promise<void> {
  const reply = await api.call<Reply<'plansReply'>>('GET', ['plans']);
  const asPair = ([field, value]: [string, unknown]): string => `${field}=${JSON.stringify(value)}`;
  const describe = (limits: object): string => Object.entries(limits).map(asPair).join(' ');
  const rows = Object.entries(reply.plans).map(([plan, limits]) => ({ plan, limits: describe(limits) }));
  show(api, reply, rows, ['plan', 'limits']);
}

export async function listSessions(api: AdminApi): Promise<void> {
  const reply = await api.call<Reply<'allSessionsReply'>>('GET', ['sessions']);
  const rows = reply.sessions.map((session) => ({ ...session, audio_s: Math.round(session.audio_seconds) }));
  show(api, reply, rows, ['started', 'id', 'tenant', 'pool', 'audio_s', 'gateway', 'backend']);
}

export async function endSession(api: AdminApi, id: string): Promise<void> {
  await api.call('DELETE', ['sessions', id]);
  console.error(`Ended ${printable(id)}.`);
}

export async function listBackends(api: AdminApi): Promise<void> {
  const reply = await api.call<Reply<'backendsReply'>>('GET', ['backends']);
  const rows = reply.backends.map(({ slots, ...backend }) => ({ ...backend, used: slots.used, slots: slots.capacity }));
  show(api, reply, rows, ['pool', 'backend', 'health', 'used', 'slots', 'lag_ms', 'reason']);
}

export async function listRevocations(api: AdminApi): Promise<void> {
  const revocations = await api.list<Reply<'revocationsReply'>['revocations'][number]>(['revocations'], 'revocations');
  show(api, { revocations }, revocations, ['jti', 'revoked']);
}

export async function revoke(api: AdminApi, given: string): Promise<void> {
  const jti = isJwt(given.trim()) ? decodeJwt(given.trim()).jti : given.trim();
  if (!jti) throw new Error('that token has no jti, so it cannot be revoked: suspend its tenant');
  const { warning } = await api.call<Partial<Reply<'unseenReply'>>>('PUT', ['revocations', jti]);
  console.error(`Revoked ${printable(jti)}.`);
  // A whole token cannot have a mistyped id, and the gateway knows those of API keys.
  if (jti !== given.trim() || isApiKeyId(jti)) return;
  if (warning) return console.error(warning);
  const query = { key: jti, limit: 1 };
  const [last] = (await api.call<z.infer<typeof requestsReply>>('GET', ['requests'], { query })).requests;
  if (last) console.error(`The tenant ${printable(last.tenant)} last used it at ${last.started}.`);
}

export async function listRequests(api: AdminApi): Promise<void> {
  const { tenant, tag, id, key, outcome, from, to, limit = Infinity } = api.flags;
  const query = { tenant, tag, id, key, outcome, from, to };
  const found = await api.list<RequestRecord>(['requests'], 'requests', query, limit + 1);
  const requests = found.slice(0, limit);
  const rows = requests.map((record) => ({
    ...record,
    'started (utc)': record.started.slice(0, 19).replace('T', ' '),
    audio_s: record.audio_seconds && Math.round(record.audio_seconds * 10) / 10,
    slowest_ms: record.slowest_answer_ms,
    dbfs: record.level_dbfs && Math.round(record.level_dbfs),
    remarks: remarks(record),
  }));
  const figures = ['audio_s', 'words', 'slowest_ms', 'dbfs'] as const;
  show(api, { requests }, rows, ['started (utc)', 'id', 'tenant', 'tags', 'kind', 'outcome', ...figures, 'remarks']);
  if (found.length > limit) console.error(`These are the newest ${limit}: raise --limit for more.`);
}

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

/** What someone who is answering a complaint should look at first. */
function remarks(record: RequestRecord): string {
  const { slowest_answer_ms: slowestMs = 0, failovers, gap_seconds, stalls, peak_dbfs, clipped = 0 } = record;
  const found = [
    record.error,
    record.callback === 'abandoned' && 'callback given up',
    record.kind === 'live' && slowestMs >= SLOW_MS && `slow answer (${seconds(slowestMs)})`,
    failovers && `engine failed (${failovers}x)`,
    gap_seconds && `audio lost (${seconds(gap_seconds * 1000)})`,
    stalls && `client stalled (${seconds(record.longest_stall_ms ?? 0)})`,
    (peak_dbfs ?? 0) < QUIET_PEAK_DBFS && 'quiet line',
    clipped >= CLIPPED_FRACTION && 'clipping',
  ];
  return found.filter(Boolean).join(', ');
}

export async function showUsage(api: AdminApi): Promise<void> {
  const { tenant, from, to, groupBy = [] } = api.flags;
  const query = { tenant, from, to, group_by: groupBy };
  if (api.flags.csv) {
    process.stdout.write(await api.call<string>('GET', ['usage'], { query: { ...query, format: 'csv' } }));
    return;
  }
  const usage = await api.call<Reply<'allUsageReply'>>('GET', ['usage'], { query });
  if (usage.counted_since) console.error(`This gateway has no Redis: usage before ${usage.counted_since} is missing.`);
  const rows = usage.tenants.flatMap(({ tenant, days }) =>
    days.map((day) => ({ tenant, ...day, audio_s: day.audio_seconds })),
  );
  const groups = (['kind', 'key', 'tag'] as const).filter((name) => groupBy.includes(name));
  show(api, usage, rows, ['tenant', 'day', 'pool', ...groups, 'audio_s', 'sessions']);
}

const noItems = (): Record<BackupItem['type'], number> => ({ tenant: 0, key: 0, revocation: 0, usage: 0 });
const describeCounts = ({ tenant, key, revocation, usage }: Record<string, number>): string =>
  `tenants: ${tenant}, keys: ${key}, revocations: ${revocation}, rows of usage: ${usage}`;

/** An earlier export in the same file is replaced only by a whole one. */
export async function exportAll(api: AdminApi, file = '-'): Promise<void> {
  const { from } = api.flags;
  if (from !== undefined && !z.iso.date().safeParse(from).success)
    throw new Error('--from takes a day such as 2026-01-31');
  const counts = noItems();
  async function* lines(): AsyncGenerator<string> {
    let separator = '';
    yield '{"version":1,"items":[';
    for await (const item of api.items<BackupItem>(['export'], 'items')) {
      if (item.type === 'usage' && item.day < (from ?? '')) continue;
      yield `${separator}\n${printable(JSON.stringify(item))}`;
      separator = ',';
      counts[item.type]++;
    }
    yield '\n]}\n';
  }
  if (file === '-') await pipeline(lines, process.stdout, { end: false });
  else {
    const partial = `${file}.${process.pid}`;
    try {
      await pipeline(lines, createWriteStream(partial, { mode: 0o600 }));
      await rename(partial, file);
    } finally {
      await rm(partial, { force: true });
    }
  }
  console.error(`Exported ${describeCounts(counts)}.`);
}

/** The whole file is checked before any of it is sent. */
export async function importAll(api: AdminApi, file: string): Promise<void> {
  const counts = noItems();
  const bytes = await (file === '-' ? buffer(process.stdin) : readFile(file));
  const send = (items: BackupItem[], more: boolean): Promise<void> =>
    api.call('POST', ['import'], { query: { more: String(more) }, body: { items } });
  let [batch, batchBytes] = [[] as BackupItem[], 0];
  for (const item of parseExport(bytes, file === '-' ? 'the input' : file)) {
    const size = Buffer.byteLength(JSON.stringify(item)) + 1;
    if (batchBytes + size > BATCH_BYTES && batch.length > 0) {
      await send(batch, true);
      [batch, batchBytes] = [[], 0];
    }
    batch.push(item);
    batchBytes += size;
    counts[item.type]++;
  }
  await send(batch, false);
  console.log(api.flags.json ? JSON.stringify(counts) : `Imported ${describeCounts(counts)}.`);
}

export async function acceptLoss(api: AdminApi): Promise<void> {
  await api.call('POST', ['import'], { body: { items: [] } });
  console.error('Gateways now go by the keys, revocations and tenant settings that Redis has left.');
}

function parseExport(bytes: Uint8Array, name: string): BackupItem[] {
  let content: unknown;
  try {
    content = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    const cause = error instanceof SyntaxError ? 'it is not JSON, or it is cut short' : (error as Error).message;
    throw new Error(`${name} is not a whole export in UTF-8: ${cause}`);
  }
  const { data, error } = backupFile.safeParse(content);
  if (data) return data.items;
  throw new Error(`${name} is not an export: ${firstIssue(error)}`);
}
