// Exports and imports all that lives in the store alone. Every item keeps its date or its origin, so an import undoes
// no later change, counts no usage twice, and can be repeated.
import type { BackupItem } from '../protocol/backup.js';
import { BelayError } from '../protocol/errors.js';
import type { Publication } from '../store/store.js';
import { ALL_TIME, monthsOf } from '../store/usage.js';
import { keyNotice } from './api-keys.js';
import { type Page, pageOf } from './pages.js';
import { publish, type Rules, revocationNotice } from './rules.js';
import type { Tenancy } from './tenancy.js';
import { readRows } from './usage.js';

const ITEMS_PER_PAGE = 1000;
const TENANTS_PER_PAGE = 100;

/** Gives one page of one part of a backup. */
type Part = (tenancy: Tenancy, cursor: string, name: string) => Promise<Page<BackupItem>>;

const revocations: Part = async ({ rules }, cursor) => {
  const page = pageOf(rules.revocations(), ({ id }) => id, { cursor, limit: ITEMS_PER_PAGE });
  return { ...page, items: page.items.map((revocation) => ({ type: 'revocation', ...revocation })) };
};

const tenants: Part = async ({ rules }, cursor) => {
  const page = pageOf(rules.tenants(), String, { cursor, limit: ITEMS_PER_PAGE });
  const items = page.items.flatMap((tenant): BackupItem[] => {
    const atMs = rules.overriddenAtMs(tenant);
    return atMs === 0 ? [] : [{ type: 'tenant', tenant, atMs, overrides: rules.overridesOf(tenant) }];
  });
  return { ...page, items };
};

const apiKeys: Part = async ({ keys }, cursor) => {
  const page = pageOf(keys.tenants(), String, { cursor, limit: TENANTS_PER_PAGE });
  const byTenant = page.items.map(async (tenant): Promise<BackupItem[]> => {
    const own = keys.of(tenant);
    const times = await keys.lastUsedAtMs(tenant, own);
    return own.map((key, index) => ({ type: 'key', ...key, lastUsedAtMs: times[index] ?? null }));
  });
  return { ...page, items: (await Promise.all(byTenant)).flat() };
};

const monthOfUsage: Part = async ({ link }, cursor, month) => {
  const page = pageOf(await link.read(({ usage }) => usage.tenants(month)), String, {
    cursor,
    limit: TENANTS_PER_PAGE,
  });
  const rows = await readRows(link, 'labelled', month, page.items);
  return { ...page, items: rows.map((row) => ({ type: 'usage', ...row })) };
};

/** Revocations come first, so that an import which is cut short has revived no key. Each month's usage follows these. */
const RULE_PARTS: Readonly<Record<string, Part>> = { revocations, tenants, keys: apiKeys };

/** A cursor is the name of a part, a dot, and a cursor within that part. */
export async function exportBackup(tenancy: Tenancy, cursor = 'revocations.'): Promise<Page<BackupItem>> {
  // If the rules are lost, an export would overwrite the backup that could restore them.
  tenancy.link.checkInformed();
  const names = [...Object.keys(RULE_PARTS), ...monthsOf(ALL_TIME)];
  const [name = '', within = ''] = cursor.split('.');
  if (!names.includes(name)) throw new BelayError('BAD_OPTION', 'cursor: expected the `next` of an earlier page');
  const { items, next } = await (RULE_PARTS[name] ?? monthOfUsage)(tenancy, within, name);
  const following = names[names.indexOf(name) + 1];
  return next ? { items, next: `${name}.${next}` } : { items, ...(following && { next: `${following}.` }) };
}

/** The last part of an import ends the wait of gateways whose store has lost its rules. */
export async function importBackup({ link, rules }: Tenancy, items: BackupItem[], last: boolean): Promise<void> {
  const rows = items.filter((item) => item.type === 'usage');
  const uses = items.flatMap((item) =>
    item.type === 'key' && item.lastUsedAtMs ? { tenant: item.tenant, id: item.id, atMs: item.lastUsedAtMs } : [],
  );
  await publish(link, () => items.flatMap((item) => noticesOf(item, rules)));
  await link.require(({ usage }) => Promise.all([usage.import(rows), usage.useKeys(uses)]));
  if (last) await link.markWhole();
}

function noticesOf(item: BackupItem, rules: Rules): Publication[] {
  switch (item.type) {
    case 'revocation':
      return [{ ...revocationNotice(item.id, item.ofKey), atMs: item.atMs }];
    case 'tenant':
      return rules.overrideNotices(item.tenant, item.overrides).map((notice) => ({ ...notice, atMs: item.atMs }));
    case 'key': {
      const { type: _, lastUsedAtMs: __, ...key } = item;
      return [{ ...keyNotice(key), atMs: key.createdAtMs }];
    }
    case 'usage':
      return [];
  }
}
