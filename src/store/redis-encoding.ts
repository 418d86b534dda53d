// How the store's values are spelt in Redis. docs/architecture.md lists the keys.
import { createHash } from 'node:crypto';
import type { Notice, SessionIdentity } from './store.js';
import { decodeLabel, isEmpty, type LabelledUsage, NO_LABEL, type UsageRow } from './usage.js';

type Fields = Record<string, string>;

/** Leaves nothing that means something in a key, a key pattern or a terminal. */
export const encode = (text: string): string => encodeURIComponent(text).replaceAll('*', '%2A');

export function encodeIdentity({ id, tenant, pool, gateway, startedAtMs }: SessionIdentity): object {
  return { tenant: encode(tenant), identity: JSON.stringify({ id, tenant, pool, gateway, startedAtMs }) };
}

/** Terms stand in three indexes, so each is cut down to a short digest. */
export const encodeTerm = (term: string): string => createHash('sha256').update(term).digest('base64url').slice(0, 10);

export function decodeNotice([key, stored]: [string, string]): Notice {
  const afterAt = stored.indexOf(' ');
  const afterExpiry = stored.indexOf(' ', afterAt + 1);
  return {
    key: decodeURIComponent(key),
    value: stored.slice(afterExpiry + 1),
    atMs: Number(stored.slice(0, afterAt)),
    expiresAtMs: Number(stored.slice(afterAt + 1, afterExpiry)) || null,
  };
}

/** A row is two fields, `DAY:POOL[:...]:ms` and `DAY:POOL[:...]:sessions`. */
function rowsOf(tenant: string, fields: Fields): { row: UsageRow; rest: string[] }[] {
  return Object.entries(fields).flatMap(([field, sessions]) => {
    if (!field.endsWith(':sessions')) return [];
    const name = field.slice(0, -':sessions'.length);
    const [day = '', pool = '', ...rest] = name.split(':');
    return { row: { tenant, day, pool, audioMs: Number(fields[`${name}:ms`]), sessions: Number(sessions) }, rest };
  });
}

export const decodeTotals = (tenant: string, totals: Fields): UsageRow[] =>
  rowsOf(tenant, totals).flatMap(({ row }) => (isEmpty(row) ? [] : row));

export type LabelledReply = [generation: string, totals: string, rows: string, labels: string];

/** What the totals hold beyond the labelled rows was written with no label, and gets a row of its own. */
export function decodeLabelled(tenant: string, [generation, totals, rows, labels]: LabelledReply): LabelledUsage[] {
  const numbered = Object.entries<string>(JSON.parse(labels));
  const labelOf = new Map(numbered.map(([label, number]) => [number, decodeLabel(label)]));
  const unlabelled = new Map(decodeTotals(tenant, JSON.parse(totals)).map((row) => [row.day + row.pool, { ...row }]));
  const labelled = rowsOf(tenant, JSON.parse(rows)).map(({ row, rest: [number = '', origin] }) => {
    const left = unlabelled.get(row.day + row.pool);
    if (left) Object.assign(left, { audioMs: left.audioMs - row.audioMs, sessions: left.sessions - row.sessions });
    return { ...row, ...(labelOf.get(number) ?? NO_LABEL), origin: origin || generation };
  });
  const rest = [...unlabelled.values()].map((row) => ({ ...row, ...NO_LABEL, origin: generation }));
  return [...labelled, ...rest].filter((row) => !isEmpty(row));
}
