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
  /** By tenant. */
  readonly totals: ReadonlyMap<string, Pick<UsageRow, 'audioMs' | 'sessions'>>;
  /** A session with several tags is in a row for each, so these may add up to more than the totals. */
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
  const totals = new Map<string, UsageRow>();
  const rows: GroupedRow[][] = [];
  for (const month of monthsOf(period)) {
    const tenants = tenant === null ? await link.read(({ usage }) => usage.tenants(month)) : [tenant];
    const all = await readRows(link, groupBy.length > 0 ? 'labelled' : 'totals', month, tenants);
    const inPeriod = all.filter(({ day }) => day >= period.from && day <= period.to);
    for (const row of inPeriod) totals.set(row.tenant, plus(row, totals.get(row.tenant)));
    rows.push(groupBy.length > 0 ? regroup(inPeriod as LabelledUsage[], groupBy) : inPeriod);
  }
  return { totals, rows: rows.flat().sort(inOrder) };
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

const inOrder = (a: GroupedRow, b: GroupedRow): number =>
  compare(a.tenant, b.tenant) ||
  compare(a.day, b.day) ||
  compare(a.pool, b.pool) ||
  compare(groupName(a), groupName(b));

/** One for each tenant that has any usage. */
export function statementsOf({ totals, rows }: GroupedUsage): TenantUsage[] {
  const statements = new Map<string, TenantUsage>();
  for (const { tenant, day, pool, group, audioMs, sessions } of rows) {
    const { audioMs: totalMs = 0, sessions: count = 0 } = totals.get(tenant) ?? {};
    const statement = statements.get(tenant) ?? { tenant, audio_seconds: totalMs / 1000, sessions: count, days: [] };
    statement.days.push({ day, pool, ...group, audio_seconds: audioMs / 1000, sessions });
    statements.set(tenant, statement);
  }
  return [...statements.values()];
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
