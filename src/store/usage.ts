// Usage as the store keeps it: totals by day and pool, and the same again by what each session was labelled with.
import { randomUUID } from 'node:crypto';
import { DAY_MS, SETTINGS } from './settings.js';

/** Stands for the tags, or the token, of a session that came after a month's labels ran out. */
export const OTHER = '(other)';
/** Clients choose tags, and an outside issuer gives every token a new id, so a tenant's month has only so many. */
export const MAX_LABELS = 2000;
/** Long tags lower that limit: a new label is taken only while the month's count times its size fits in this. */
const LABEL_BYTES = 1024 * 1024;

/** YYYY-MM-DD, in UTC. */
export const dayOf = (timeMs: number): string => new Date(timeMs).toISOString().slice(0, 10);

/** Both days are included. */
export interface Period {
  readonly from: string;
  readonly to: string;
}

export const ALL_TIME: Period = { from: '1970-01-01', to: '9999-12-31' };

/** The months of a period that can hold anything. Another gateway's clock may have reached tomorrow. */
export function monthsOf({ from, to }: Period): string[] {
  const firstMs = Math.max(Date.parse(from), Date.now() - SETTINGS.retentionMs);
  const lastMs = Math.min(Date.parse(to), Date.now() + DAY_MS);
  const months = new Set<string>();
  for (let timeMs = Date.parse(dayOf(firstMs)); timeMs <= lastMs; timeMs += DAY_MS) {
    months.add(dayOf(timeMs).slice(0, 7));
  }
  return [...months];
}

export type SessionKind = 'live' | 'file';

export interface UsageLabel {
  /** Null for usage that was written with no label, by a gateway of version 0.1. */
  readonly kind: SessionKind | null;
  /** An API key's id, or a token's `jti`. */
  readonly key: string | null;
  readonly tags: readonly string[];
}

export const NO_LABEL: UsageLabel = { kind: null, key: null, tags: [] };

export interface UsageRow {
  readonly tenant: string;
  readonly day: string;
  readonly pool: string;
  readonly audioMs: number;
  readonly sessions: number;
}

/** The row, with another's amounts added. */
export function plus<Row extends UsageRow>(row: Row, other: UsageRow | undefined): Row {
  return { ...row, audioMs: row.audioMs + (other?.audioMs ?? 0), sessions: row.sessions + (other?.sessions ?? 0) };
}

export interface LabelledUsage extends UsageRow, UsageLabel {
  /** The store that metered it. An import adds only what it lacks from each, so it can be repeated. */
  readonly origin: string;
}

export interface KeyUse {
  readonly tenant: string;
  readonly id: string;
  readonly atMs: number;
}

/** Usage is written by `Store.report`. A month is YYYY-MM. */
export type UsageStore = Omit<MemoryUsage, 'add' | 'audioMs' | 'sweep'>;

/** Only an admin makes API keys, so they are never counted as `OTHER`. */
export const isApiKeyId = (id: string): boolean => /^key_[\da-f]{16,24}$/.test(id);

export const encodeLabel = ({ kind, key, tags }: UsageLabel): string => JSON.stringify([kind, key, tags.toSorted()]);

export function decodeLabel(text: string): UsageLabel {
  const [kind, key, tags] = JSON.parse(text);
  return { kind, key, tags };
}

/** Usage goes under the first of these that its month has already, or has fewer labels than `room` for. */
export function labelChoices(label: UsageLabel): { label: string; room?: number }[] {
  const untagged = { ...label, tags: label.tags.length > 0 ? [OTHER] : [] };
  const lasting = label.key === null || isApiKeyId(label.key);
  const choice = (text: string, times: number): { label: string; room: number } => ({
    label: text,
    room: times * Math.min(MAX_LABELS, Math.ceil(LABEL_BYTES / Buffer.byteLength(text))),
  });
  return [
    choice(encodeLabel(label), 1),
    choice(encodeLabel(untagged), 2),
    { label: encodeLabel(lasting ? untagged : { ...untagged, key: OTHER }) },
  ];
}

export const isEmpty = ({ audioMs, sessions }: UsageRow): boolean => audioMs <= 0 && sessions <= 0;

interface TenantMonth {
  audioMs: number;
  readonly labels: Set<string>;
  readonly rows: Map<string, LabelledUsage>;
}

const rowKey = (row: LabelledUsage): string => [row.day, row.pool, row.origin, encodeLabel(row)].join(':');

/** The usage of a gateway that runs alone. lua/usage.lua does the same in Redis. */
export class MemoryUsage {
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

  /** The same usage as `totals` gives, in more rows. */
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

  /** Keeps the latest time for each API key. */
  async useKeys(uses: readonly KeyUse[]): Promise<void> {
    for (const { id, atMs } of uses) this.#keyUse.set(id, Math.max(atMs, this.#keyUse.get(id) ?? 0));
  }

  async lastKeyUse(_tenant: string, ids: readonly string[]): Promise<(number | null)[]> {
    return ids.map((id) => this.#keyUse.get(id) ?? null);
  }

  sweep(nowMs: number): void {
    for (const month of this.#months.keys()) {
      if (nowMs - Date.parse(`${month}-28`) > SETTINGS.retentionMs) this.#months.delete(month);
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
