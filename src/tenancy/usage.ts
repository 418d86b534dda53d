// Usage as it is read, shown and billed. Sums are made in whole milliseconds, so that no rounding builds up.
import { stringify } from 'csv-stringify/sync';
import type { TenantUsage } from '../protocol/account.js';
import { printableLines } from '../protocol/common.js';
import type { StoreLink } from '../store/link.js';
import { DAY_MS } from '../store/settings.js';
import { inParts } from '../store/store.js';
import { dayOf, type LabelledUsage, monthsOf, type Period, plus, type UsageRow } from '../store/usage.js';
import { compare } from './pages.js';

/** Reads go a few tenants at a time, so that a report on many never holds up admissions. */
const TENANTS_PER_READ = { totals: 100, labelled: 20 };

type Grouping = 'kind' | 'key' | 'tag';

interface GroupedRow extends UsageRow {
  /** A value for each grouping that was asked for. */
  readonly group?: Readonly<Partial<Record<Grouping, string | null>>>;
}

interface GroupedUsage {
  /** By tenant, day and pool. */
  readonly totals: readonly UsageRow[];
  /** The same, split further. A session with several tags is in a row for each, so these may add up to more. */
  readonly rows: readonly GroupedRow[];
}

/** A period ends today, and starts on the first day of its last month, unless it says otherwise. */
export function completePeriod({ from, to = dayOf(Date.now()) }: Partial<Period>): Period {
  return { from: from ?? `${to.slice(0, 7)}-01`, to };
}

/** Those with usage this month or last. */
export async function recentTenants(link: StoreLink): Promise<string[]> {
  const thisMonth = completePeriod({});
  const months = monthsOf({ ...thisMonth, from: dayOf(Date.parse(thisMonth.from) - DAY_MS) });
  return (await link.read(({ usage }) => Promise.all(months.map((month) => usage.tenants(month))))).flat();
}

type Rows = { totals: UsageRow; labelled: LabelledUsage };

export async function readRows<Kind extends keyof Rows>(
  link: StoreLink,
  kind: Kind,
  month: string,
  tenants: readonly string[],
): Promise<Rows[Kind][]> {
  const rows: UsageRow[][] = [];
  for (const part of inParts(tenants, TENANTS_PER_READ[kind])) {
    rows.push(...(await link.read(({ usage }) => Promise.all(part.map((tenant) => usage[kind](month, tenant))))));
  }
  return rows.flat() as Rows[Kind][];
}

/** In order of tenant, day, pool and group. Null reads all tenants. */
export async function readUsage(
  link: StoreLink,
  tenant: string | null,
  period: Period,
  groupBy: readonly Grouping[] = [],
): Promise<GroupedUsage> {
  const inPeriod = ({ day }: UsageRow): boolean => day >= period.from && day <= period.to;
  const [totals, rows]: [UsageRow[][], GroupedRow[][]] = [[], []];
  for (const month of monthsOf(period)) {
    const tenants = tenant === null ? await link.read(({ usage }) => usage.tenants(month)) : [tenant];
    if (groupBy.length === 0) {
      totals.push((await readRows(link, 'totals', month, tenants)).filter(inPeriod));
      continue;
    }
    const labelled = (await readRows(link, 'labelled', month, tenants)).filter(inPeriod);
    totals.push(regroup(labelled, []));
    rows.push(regroup(labelled, groupBy));
  }
  const sorted = inOrder(totals.flat());
  return { totals: sorted, rows: groupBy.length === 0 ? sorted : inOrder(rows.flat()) };
}

function regroup(labelled: readonly LabelledUsage[], groupBy: readonly Grouping[]): GroupedRow[] {
  const rows = new Map<string, GroupedRow>();
  for (const { tenant, day, pool, kind, key, tags, audioMs, sessions } of labelled) {
    for (const tag of groupBy.includes('tag') && tags.length > 0 ? tags : [null]) {
      const group = Object.fromEntries(groupBy.map((name) => [name, { kind, key, tag }[name]]));
      const name = JSON.stringify([tenant, day, pool, group]);
      rows.set(name, plus({ tenant, day, pool, group, audioMs, sessions }, rows.get(name)));
    }
  }
  return [...rows.values()];
}

const groupName = ({ group = {} }: GroupedRow): string => Object.values(group).join('\n');

const inOrder = (rows: GroupedRow[]): GroupedRow[] =>
  rows.sort(
    (a, b) =>
      compare(a.tenant, b.tenant) ||
      compare(a.day, b.day) ||
      compare(a.pool, b.pool) ||
      compare(groupName(a), groupName(b)),
  );

export function statementOf(tenant: string, { totals, rows }: GroupedUsage): TenantUsage {
  const days = rows.map(({ day, pool, group, audioMs, sessions }) => ({
    day,
    pool,
    ...group,
    audio_seconds: audioMs / 1000,
    sessions,
  }));
  const sum = (amount: 'audioMs' | 'sessions'): number => totals.reduce((sum, row) => sum + row[amount], 0);
  return { tenant, audio_seconds: sum('audioMs') / 1000, sessions: sum('sessions'), days };
}

export function statementsOf({ totals, rows }: GroupedUsage): TenantUsage[] {
  const byTenant = new Map<string, Record<keyof GroupedUsage, GroupedRow[]>>();
  for (const { tenant } of totals) byTenant.set(tenant, { totals: [], rows: [] });
  for (const row of totals) byTenant.get(row.tenant)?.totals.push(row);
  for (const row of rows) byTenant.get(row.tenant)?.rows.push(row);
  return [...byTenant].map(([tenant, own]) => statementOf(tenant, own));
}

export function usageCsv(rows: readonly GroupedRow[], groupBy: readonly Grouping[] = []): string {
  const lines = rows.map(({ tenant, day, pool, group, audioMs, sessions }) => {
    const labels = groupBy.map((name) => (group?.[name] ? textCell(group[name]) : ''));
    return [textCell(tenant), day, pool, ...labels, (audioMs / 1000).toFixed(3), sessions];
  });
  const heading = ['tenant', 'day', 'pool', ...groupBy, 'audio_seconds', 'sessions'];
  return stringify([heading, ...lines], { record_delimiter: 'windows', quoted_match: /^\.|[^\w.-]/ });
}

/**
 * An apostrophe in front stops a spreadsheet from running a name as a formula. A name that starts with one gets
 * another, so that dropping one leading apostrophe always gives the name back.
 */
function textCell(text: string): string {
  return printableLines(/^[\s'=+\-@＝＋－＠]/.test(text) ? `'${text}` : text);
}
