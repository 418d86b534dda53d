// Usage as it is shown and billed. Sums are made in whole milliseconds, so that no rounding builds up.
import { stringify } from 'csv-stringify/sync';
import type { TenantUsage } from '../protocol/account.js';
import { printableLines } from '../protocol/common.js';
import type { GroupedRow, GroupedUsage, Grouping } from './usage.js';

export function statementOf(tenant: string, { totals, rows }: GroupedUsage): TenantUsage {
  return {
    tenant,
    audio_seconds: totals.reduce((sum, { audioMs }) => sum + audioMs, 0) / 1000,
    sessions: totals.reduce((sum, { sessions }) => sum + sessions, 0),
    days: rows.map(({ day, pool, group, audioMs, sessions }) => ({
      day,
      pool,
      ...group,
      audio_seconds: audioMs / 1000,
      sessions,
    })),
  };
}

export function statementsOf({ totals, rows }: GroupedUsage): TenantUsage[] {
  const byTenant = new Map(
    totals.map(({ tenant }) => [tenant, { totals: [] as GroupedRow[], rows: [] as GroupedRow[] }]),
  );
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
