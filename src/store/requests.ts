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
  /** For each tenant. The oldest go first. */
  readonly served: number;
  readonly refused: number;
  /** For all tenants together. The oldest of the tenant with most go first. */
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

export interface FoundRequests {
  /** Newest first. */
  readonly records: readonly string[];
  /** The `before` that goes on from here, or null at the end. A search may stop short of its limit. */
  readonly next: string | null;
}

/** Text that sorts by time. With no id, it comes before every request of that millisecond. */
export const positionOf = (atMs: number, id = ''): string => `${String(Math.max(0, atMs)).padStart(15, '0')}_${id}`;

/** About what a record takes of a gateway's memory. Its terms repeat part of its text. */
export const bytesOf = ({ record }: StoredRequest): number => 2 * Buffer.byteLength(record) + 512;
