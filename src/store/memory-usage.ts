import { randomUUID } from 'node:crypto';
import {
  decodeLabel,
  encodeLabel,
  isEmpty,
  type KeyUse,
  type LabelledUsage,
  labelChoices,
  plus,
  USAGE_RETENTION_MS,
  type UsageLabel,
  type UsageRow,
  type UsageStore,
} from './usage.js';

interface TenantMonth {
  audioMs: number;
  readonly labels: Set<string>;
  readonly rows: Map<string, LabelledUsage>;
}

const rowKey = (row: LabelledUsage): string => [row.day, row.pool, row.origin, encodeLabel(row)].join(':');

/** The usage of a gateway that runs alone. */
export class MemoryUsage implements UsageStore {
  readonly #origin = randomUUID();
  /** By month, then tenant. */
  readonly #months = new Map<string, Map<string, TenantMonth>>();
  readonly #keyUse = new Map<string, number>();

  add(usage: UsageRow, label: UsageLabel): void {
    if (usage.audioMs === 0 && usage.sessions === 0) return;
    const { labels } = this.#open(usage);
    const chosen = labelChoices(label).find(({ label, room = Infinity }) => labels.has(label) || labels.size < room);
    this.#add({ ...usage, ...(chosen ? decodeLabel(chosen.label) : label), origin: this.#origin });
  }

  async import(rows: readonly LabelledUsage[]): Promise<void> {
    for (const row of rows) {
      const { audioMs = 0, sessions = 0 } = this.#open(row).rows.get(rowKey(row)) ?? {};
      const lacking = { audioMs: Math.max(0, row.audioMs - audioMs), sessions: Math.max(0, row.sessions - sessions) };
      this.#add({ ...row, ...lacking });
    }
  }

  audioMs(month: string, tenant: string): number {
    return this.#months.get(month)?.get(tenant)?.audioMs ?? 0;
  }

  async tenants(month: string): Promise<string[]> {
    return [...(this.#months.get(month)?.keys() ?? [])];
  }

  async labelled(month: string, tenant: string): Promise<LabelledUsage[]> {
    return [...(this.#months.get(month)?.get(tenant)?.rows.values() ?? [])].filter((row) => !isEmpty(row));
  }

  async totals(month: string, tenant: string): Promise<UsageRow[]> {
    const totals = new Map<string, UsageRow>();
    for (const { day, pool, audioMs, sessions } of await this.labelled(month, tenant)) {
      totals.set(day + pool, plus({ tenant, day, pool, audioMs, sessions }, totals.get(day + pool)));
    }
    return [...totals.values()];
  }

  async useKeys(uses: readonly KeyUse[]): Promise<void> {
    for (const { id, atMs } of uses) this.#keyUse.set(id, Math.max(atMs, this.#keyUse.get(id) ?? 0));
  }

  async lastKeyUse(_tenant: string, ids: readonly string[]): Promise<(number | null)[]> {
    return ids.map((id) => this.#keyUse.get(id) ?? null);
  }

  sweep(nowMs: number): void {
    for (const month of this.#months.keys()) {
      if (nowMs - Date.parse(`${month}-28`) > USAGE_RETENTION_MS) this.#months.delete(month);
    }
  }

  #add(row: LabelledUsage): void {
    const month = this.#open(row);
    month.rows.set(rowKey(row), plus(row, month.rows.get(rowKey(row))));
    month.labels.add(encodeLabel(row));
    month.audioMs += row.audioMs;
  }

  #open({ day, tenant }: UsageRow): TenantMonth {
    const tenants = this.#months.get(day.slice(0, 7)) ?? new Map<string, TenantMonth>();
    const month = tenants.get(tenant) ?? { audioMs: 0, labels: new Set(), rows: new Map() };
    this.#months.set(day.slice(0, 7), tenants.set(tenant, month));
    return month;
  }
}
