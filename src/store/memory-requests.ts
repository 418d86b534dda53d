import { type FoundRequests, positionOf, type RequestSearch, type Retention, type StoredRequest } from './requests.js';

/** For all tenants together, since these share the gateway's memory with its calls (G9). */
const MAX_RECORDS = 50_000;

interface Kept extends StoredRequest {
  readonly position: string;
  readonly untilMs: number;
}

const groupOf = ({ refused, tenant }: StoredRequest): string => `${refused}:${tenant}`;

/** The request records of a gateway that runs alone. Both collections are in order of arrival. */
export class MemoryRequests {
  readonly #all = new Map<string, Kept>();
  readonly #groups = new Map<string, Set<Kept>>();

  add(request: StoredRequest, retention: Retention): void {
    const { id, atMs, refused } = request;
    if (this.#all.has(id)) return;
    const kept = { ...request, position: positionOf(atMs, id), untilMs: atMs + retention.keepMs };
    const group = this.#groups.get(groupOf(kept)) ?? new Set();
    this.#groups.set(groupOf(kept), group.add(kept));
    this.#all.set(id, kept);
    for (const oldest of group) {
      if (group.size <= (refused ? retention.refused : retention.served)) break;
      this.#remove(oldest);
    }
    const [oldest] = this.#all.values();
    if (oldest && this.#all.size > MAX_RECORDS) this.#remove(oldest);
  }

  find({ tenant, terms, from, before, limit }: RequestSearch): FoundRequests {
    const nowMs = Date.now();
    const found = [...this.#all.values()]
      .filter((kept) => (tenant === null || kept.tenant === tenant) && kept.untilMs > nowMs)
      .filter(
        (kept) => kept.position >= from && kept.position < before && terms.every((term) => kept.terms.includes(term)),
      )
      .sort((a, b) => (a.position < b.position ? 1 : -1));
    const page = found.slice(0, limit);
    return { records: page.map(({ record }) => record), next: (found.length > limit && page.at(-1)?.position) || null };
  }

  sweep(nowMs: number): void {
    for (const kept of this.#all.values()) if (kept.untilMs <= nowMs) this.#remove(kept);
  }

  #remove(kept: Kept): void {
    const group = this.#groups.get(groupOf(kept));
    if (group?.delete(kept) && group.size === 0) this.#groups.delete(groupOf(kept));
    this.#all.delete(kept.id);
  }
}
