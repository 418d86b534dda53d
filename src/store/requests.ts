// Records of requests, as the store keeps them. It does not read a record: it only orders and finds them.

export interface StoredRequest {
  readonly tenant: string;
  readonly id: string;
  readonly atMs: number;
  /** Refusals have a bound of their own, so that a client in a retry loop does not push its calls out. */
  readonly refused: boolean;
  /** What it can be found by. */
  readonly terms: readonly string[];
  readonly record: string;
}

export interface Retention {
  readonly keepMs: number;
  /** Limits for each tenant. The oldest records are dropped first. */
  readonly served: number;
  readonly refused: number;
  /** For all tenants together. The tenant with the most bytes loses its oldest record first. */
  readonly maxBytes: number;
}

export interface RequestSearch {
  /** Null searches all tenants. */
  readonly tenant: string | null;
  /** A record must have all of them. */
  readonly terms: readonly string[];
  /** Positions: the first is included, and the second is not. */
  readonly from: string;
  readonly before: string;
  readonly limit: number;
}

interface FoundRequests {
  /** Newest first. */
  readonly records: readonly string[];
  /** The `before` that goes on from here, or null at the end. A search may stop short of its limit. */
  readonly next: string | null;
}

export type RequestStore = Pick<MemoryRequests, 'add' | 'find'>;

/** Text that sorts by time. With no id, it comes before every request of that millisecond. */
export const positionOf = (atMs: number, id = ''): string => `${String(Math.max(0, atMs)).padStart(15, '0')}_${id}`;

/** About what a record takes of a gateway's memory. Its terms repeat part of its text. */
export const bytesOf = ({ record }: StoredRequest): number => 2 * Buffer.byteLength(record) + 512;

interface Kept extends StoredRequest {
  readonly position: string;
  readonly untilMs: number;
}

/** A tenant's refused records, or its others, in order of arrival. */
interface Group {
  readonly records: Set<Kept>;
  bytes: number;
}

const groupOf = ({ refused, tenant }: StoredRequest): string => `${refused}:${tenant}`;

/** The request records of a gateway that runs alone. lua/records.lua does the same in Redis. */
export class MemoryRequests {
  /** By position. */
  readonly #all = new Map<string, Kept>();
  readonly #groups = new Map<string, Group>();
  #bytes = 0;

  async add(requests: readonly StoredRequest[], retention: Retention): Promise<void> {
    for (const request of requests) this.#add(request, retention);
  }

  async find({ tenant, terms, from, before, limit }: RequestSearch): Promise<FoundRequests> {
    const nowMs = Date.now();
    const found = [...this.#all.values()]
      .filter((kept) => (tenant === null || kept.tenant === tenant) && kept.untilMs > nowMs)
      .filter(({ position }) => position >= from && position < before)
      .filter((kept) => terms.every((term) => kept.terms.includes(term)))
      .sort((a, b) => (a.position < b.position ? 1 : -1));
    const page = found.slice(0, limit);
    return { records: page.map(({ record }) => record), next: (found.length > limit && page.at(-1)?.position) || null };
  }

  sweep(nowMs: number): void {
    for (const kept of this.#all.values()) if (kept.untilMs <= nowMs) this.#remove(kept);
  }

  #add(request: StoredRequest, retention: Retention): void {
    const { id, atMs, refused } = request;
    const kept = { ...request, position: positionOf(atMs, id), untilMs: atMs + retention.keepMs };
    const earlier = this.#all.get(kept.position);
    if (earlier) this.#remove(earlier);
    const group = this.#groups.get(groupOf(kept)) ?? { records: new Set(), bytes: 0 };
    this.#groups.set(groupOf(kept), group);
    this.#all.set(kept.position, kept);
    group.records.add(kept);
    group.bytes += bytesOf(kept);
    this.#bytes += bytesOf(kept);
    while (group.records.size > (refused ? retention.refused : retention.served)) this.#removeOldest(group);
    while (this.#bytes > retention.maxBytes) {
      this.#removeOldest([...this.#groups.values()].reduce((a, b) => (b.bytes > a.bytes ? b : a)));
    }
  }

  #removeOldest({ records: [oldest] }: Group): void {
    if (oldest) this.#remove(oldest);
  }

  #remove(kept: Kept): void {
    const group = this.#groups.get(groupOf(kept));
    if (!group?.records.delete(kept)) return;
    if (group.records.size === 0) this.#groups.delete(groupOf(kept));
    this.#all.delete(kept.position);
    group.bytes -= bytesOf(kept);
    this.#bytes -= bytesOf(kept);
  }
}
