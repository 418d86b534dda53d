import type { z } from 'zod';
import type { RequestRecord, requestsQuery } from '../protocol/requests.js';
import type { StoreLink } from '../store/link.js';
import { Outbox } from '../store/outbox.js';
import { bytesOf, positionOf, type RequestSearch, type Retention, type StoredRequest } from '../store/requests.js';
import { DAY_MS } from '../store/settings.js';
import type { Logger } from '../telemetry/logger.js';
import type { Rules } from './rules.js';

const RECORDS_PER_CALL = 100;
const MIB = 1024 * 1024;
/** Held during an outage: some 10,000 ordinary records (G9). */
const MAX_UNSENT_BYTES = 20 * MIB;
/** A search that has looked through this many pages of the store answers with what it has, and a cursor. */
const PAGES_PER_SEARCH = 200;

type RecordSearch = z.output<typeof requestsQuery>;
type Searchable = Partial<Record<'tag' | 'id' | 'key', string | readonly (string | null)[] | null>> &
  Pick<RecordSearch, 'outcome'>;

function termsOf({ tag, id, key, outcome }: Searchable): string[] {
  // Some outcomes are in capitals and some are not, so either spelling finds them.
  const terms = Object.entries({ tag, id, key, outcome: outcome?.toLowerCase() }).flatMap(([name, values]) =>
    [values ?? []].flat().flatMap((value) => (value === null ? [] : `${name}:${value}`)),
  );
  return [...new Set(terms)];
}

/** Writes the record of each request to the store, holds them through an outage, and finds them again. */
export class RequestRecords {
  readonly #rules: Rules;
  readonly #link: StoreLink;
  readonly outbox: Outbox<StoredRequest>;
  #dropped = 0;

  constructor(link: StoreLink, rules: Rules, logger: Logger) {
    this.#link = link;
    this.#rules = rules;
    this.outbox = new Outbox(link, {
      write: (store, requests) => store.requests.add(requests, this.#retention),
      perCall: RECORDS_PER_CALL,
      keyOf: ({ atMs, id }) => positionOf(atMs, id),
      bound: { max: MAX_UNSENT_BYTES, sizeOf: bytesOf, dropped: () => this.#dropped++ },
    });
    link.on('renew', () => {
      if (this.#dropped > 0) logger.warn({ records: this.#dropped }, 'records of requests were not written to Redis');
      this.#dropped = 0;
    });
  }

  /** One with the same `id` and `started` as an earlier one replaces it. */
  add(record: RequestRecord): void {
    if (this.#retention.served === 0) return;
    const { id, session_id, tenant, tags, key_id, outcome } = record;
    const terms = termsOf({ tag: tags, id: [id, session_id], key: key_id, outcome });
    const atMs = Date.parse(record.started);
    void this.outbox.send({ id, tenant, atMs, refused: record.refused, terms, record: JSON.stringify(record) });
  }

  /** Newest first. Null searches all tenants. */
  async find(tenant: string | null, search: RecordSearch): Promise<{ requests: RequestRecord[]; next?: string }> {
    const nowMs = Date.now();
    const terms = termsOf(search);
    const from = positionOf(Math.max(search.from ?? 0, nowMs - this.#retention.keepMs));
    const requests: RequestRecord[] = [];
    let next: string | null = search.cursor ?? positionOf((search.to ?? 2 * nowMs) + 1);
    for (let page = 0; next !== null && page < PAGES_PER_SEARCH && requests.length < search.limit; page++) {
      const step: RequestSearch = { tenant, terms, from, before: next, limit: search.limit - requests.length };
      const found = await this.#link.read((store) => store.requests.find(step));
      requests.push(...found.records.map((record) => JSON.parse(record)));
      next = found.next;
    }
    return { requests, ...(next && { next }) };
  }

  get #retention(): Retention {
    const { days, perTenant, maxMiB } = this.#rules.config.records;
    const keepMs = Math.ceil(days * DAY_MS);
    return { keepMs, served: perTenant, refused: Math.ceil(perTenant / 10), maxBytes: maxMiB * MIB };
  }
}
