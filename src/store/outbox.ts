import type { StoreLink } from './link.js';
import { inParts, type Store } from './store.js';

/** Redis confirms a write before its disk or its replica has it, and neither lags by more than this. */
const DURABLE_AFTER_MS = 10_000;

interface OutboxOptions<Item> {
  /** It must be safe to repeat. */
  write(store: Store, items: Item[]): Promise<unknown>;
  readonly perCall: number;
  /** An item replaces an earlier one with the same key. */
  keyOf(item: Item): unknown;
  /** Past `max`, the oldest are dropped (G9). */
  readonly bound?: { readonly max: number; sizeOf(item: Item): number; dropped(item: Item): void };
}

/**
 * Writes that must reach the store. They are held through an outage and sent at each renewal. Once confirmed they are
 * kept a little longer, and sent again if the store restarts or fails over.
 */
export class Outbox<Item> {
  readonly #link: StoreLink;
  readonly #options: OutboxOptions<Item>;
  readonly #unsent = new Map<unknown, Item>();
  readonly #confirmed = new Map<unknown, { readonly item: Item; readonly atMs: number }>();
  #size = 0;

  constructor(link: StoreLink, options: OutboxOptions<Item>) {
    this.#link = link;
    this.#options = options;
    link.on('doubt', () => {
      for (const [key, { item }] of this.#confirmed) if (!this.#unsent.has(key)) this.hold(item);
    });
    link.on('renew', () => {
      if (!link.reachable) return;
      const durableMs = performance.now() - DURABLE_AFTER_MS;
      for (const [key, { atMs }] of this.#confirmed) if (atMs < durableMs) this.#confirmed.delete(key);
      void this.flush();
    });
  }

  get unsent(): Item[] {
    return [...this.#unsent.values()];
  }

  has(key: string): boolean {
    return this.#unsent.has(key);
  }

  /** It goes with the next `flush`. */
  hold(item: Item): void {
    const { bound, keyOf } = this.#options;
    this.#remove(keyOf(item));
    this.#unsent.set(keyOf(item), item);
    this.#size += bound?.sizeOf(item) ?? 0;
    for (const [key, oldest] of this.#unsent) {
      if (!bound || this.#size <= bound.max) break;
      this.#remove(key);
      bound.dropped(oldest);
    }
  }

  /** Resolves when the store has it, or has turned out to be down. */
  async send(item: Item): Promise<void> {
    this.hold(item);
    await this.#write([item]);
  }

  /** Tells whether nothing is left unsent. */
  async flush(): Promise<boolean> {
    for (const items of inParts(this.unsent, this.#options.perCall)) if (!(await this.#write(items))) break;
    return this.#unsent.size === 0;
  }

  async #write(items: Item[]): Promise<boolean> {
    if (!(await this.#link.ask((store) => this.#options.write(store, items)))) return false;
    for (const item of items) {
      const key = this.#options.keyOf(item);
      if (this.#unsent.get(key) !== item) continue;
      this.#remove(key);
      this.#confirmed.set(key, { item, atMs: performance.now() });
    }
    return true;
  }

  #remove(key: unknown): void {
    const item = this.#unsent.get(key);
    if (item !== undefined && this.#unsent.delete(key)) this.#size -= this.#options.bound?.sizeOf(item) ?? 0;
  }
}
