import type { BackupItem } from '../protocol/backup.js';
import { BelayError } from '../protocol/errors.js';
import type { StoreLink } from '../store/link.js';
import type { Publication } from '../store/store.js';
import { ALL_TIME, type LabelledUsage, monthsOf } from '../store/usage.js';
import { type ApiKeys, keyNotice } from './api-keys.js';
import { type Page, pageOf } from './pages.js';
import { answerOrRefuse, rulesUnknown, storeUnavailable } from './refusals.js';
import { publish, type Rules, revocationNotice } from './rules.js';
import { readLabelled, tenantsWithUsage } from './usage.js';

const ITEMS_PER_PAGE = 1000;
const TENANTS_PER_PAGE = 100;

type Part = (cursor: string) => Page<BackupItem> | Promise<Page<BackupItem>>;

/**
 * Exports and imports all that lives in the store alone. Every item keeps its date or its origin, so an import undoes
 * no later change, counts no usage twice, and can be repeated.
 */
export class Backup {
  readonly #link: StoreLink;
  readonly #rules: Rules;
  readonly #keys: ApiKeys;

  constructor(link: StoreLink, rules: Rules, keys: ApiKeys) {
    this.#link = link;
    this.#rules = rules;
    this.#keys = keys;
  }

  /** A cursor is the name of a part, a dot, and a cursor within that part. */
  async export(cursor = 'revocations.'): Promise<Page<BackupItem>> {
    // If the rules are lost, an export would overwrite the backup that could restore them.
    if (!this.#link.informed) throw rulesUnknown(this.#link);
    // Revocations come first, so that an import which is cut short has revived no key.
    const parts: [string, Part][] = [
      ['revocations', (within) => this.#revocations(within)],
      ['tenants', (within) => this.#tenants(within)],
      ['keys', (within) => this.#apiKeys(within)],
      ...monthsOf(ALL_TIME).map((month): [string, Part] => [month, (within) => this.#usage(month, within)]),
    ];
    const [name, within = ''] = cursor.split('.');
    const index = parts.findIndex((part) => part[0] === name);
    const read = parts[index]?.[1];
    if (!read) throw new BelayError('BAD_OPTION', 'cursor: expected the `next` of an earlier page');
    const { items, next } = await read(within);
    const following = parts[index + 1];
    return next ? { items, next: `${name}.${next}` } : { items, ...(following && { next: `${following[0]}.` }) };
  }

  /** The last part of an import ends the wait of gateways whose store has lost its rules. */
  async import(items: readonly BackupItem[], last: boolean): Promise<void> {
    const usage = items.flatMap((item): LabelledUsage[] => (item.type === 'usage' ? [item] : []));
    const uses = items.flatMap((item) =>
      item.type === 'key' && item.lastUsedAtMs ? { tenant: item.tenant, id: item.id, atMs: item.lastUsedAtMs } : [],
    );
    await publish(this.#link, () => items.flatMap((item) => noticesOf(item, this.#rules)));
    answerOrRefuse(await this.#link.ask((store) => Promise.all([store.importUsage(usage), store.useKeys(uses)])));
    if (last && !(await this.#link.markWhole())) throw storeUnavailable();
  }

  #revocations(cursor: string): Page<BackupItem> {
    const page = pageOf(this.#rules.revocations(), ({ id }) => id, { cursor, limit: ITEMS_PER_PAGE });
    return { ...page, items: page.items.map((revocation) => ({ type: 'revocation', ...revocation })) };
  }

  #tenants(cursor: string): Page<BackupItem> {
    const page = pageOf(this.#rules.tenants(), String, { cursor, limit: ITEMS_PER_PAGE });
    const items = page.items.flatMap((tenant): BackupItem[] => {
      const atMs = this.#rules.overriddenAtMs(tenant);
      return atMs === 0 ? [] : [{ type: 'tenant', tenant, atMs, overrides: this.#rules.overridesOf(tenant) }];
    });
    return { ...page, items };
  }

  async #apiKeys(cursor: string): Promise<Page<BackupItem>> {
    const page = pageOf(this.#keys.tenants(), String, { cursor, limit: TENANTS_PER_PAGE });
    const byTenant = page.items.map(async (tenant): Promise<BackupItem[]> => {
      const keys = this.#keys.of(tenant);
      const times = await this.#keys.lastUsedAtMs(tenant, keys);
      return keys.map((key, index) => ({ type: 'key', ...key, lastUsedAtMs: times[index] ?? null }));
    });
    return { ...page, items: (await Promise.all(byTenant)).flat() };
  }

  async #usage(month: string, cursor: string): Promise<Page<BackupItem>> {
    const page = pageOf(await tenantsWithUsage(this.#link, [month]), String, { cursor, limit: TENANTS_PER_PAGE });
    const rows = await readLabelled(this.#link, month, page.items);
    return { ...page, items: rows.map((row) => ({ type: 'usage', ...row })) };
  }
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
