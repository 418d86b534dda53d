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

/** Revocations come first, so that an import which is cut short has revived no key. Each month's usage follows these. */
const RULE_PARTS = ['revocations', 'tenants', 'keys'];

/** A cursor is the name of a part, a dot, and a cursor within that part. */
export async function exportBackup(tenancy: Tenancy, cursor = 'revocations.'): Promise<Page<BackupItem>> {
  // If the rules are lost, an export would overwrite the backup that could restore them.
  tenancy.link.checkInformed();
  const names = [...RULE_PARTS, ...monthsOf(ALL_TIME)];
  const [name = '', within = ''] = cursor.split('.');
  if (!names.includes(name)) throw new BelayError('BAD_OPTION', 'cursor: expected the `next` of an earlier page');
  const { items, next } = await pageOfPart(tenancy, name, within);
  const following = names[names.indexOf(name) + 1];
  return next ? { items, next: `${name}.${next}` } : { items, ...(following && { next: `${following}.` }) };
}

async function pageOfPart({ link, rules, keys }: Tenancy, part: string, cursor: string): Promise<Page<BackupItem>> {
  if (part === 'revocations') {
    const all = rules.revocations().map((revocation) => ({ type: 'revocation' as const, ...revocation }));
    return pageOf(all, ({ id }) => id, { cursor, limit: ITEMS_PER_PAGE });
  }
  if (part === 'tenants') {
    const { items, next } = pageOf(rules.tenants(), String, { cursor, limit: ITEMS_PER_PAGE });
    const overridden = items.flatMap((tenant): BackupItem[] => {
      const atMs = rules.overriddenAtMs(tenant);
      return atMs === 0 ? [] : [{ type: 'tenant', tenant, atMs, overrides: rules.overridesOf(tenant) }];
    });
    return { items: overridden, next };
  }
  const tenants = part === 'keys' ? keys.tenants() : await link.read(({ usage }) => usage.tenants(part));
  const { items, next } = pageOf(tenants, String, { cursor, limit: TENANTS_PER_PAGE });
  if (part === 'keys') {
    const used = (await Promise.all(items.map((tenant) => keys.withLastUse(tenant, keys.of(tenant))))).flat();
    return { items: used.map((key) => ({ type: 'key', ...key })), next };
  }
  const rows = await readRows(link, 'labelled', part, items);
  return { items: rows.map((row) => ({ type: 'usage', ...row })), next };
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
