import type { Notice } from './store.js';

/** The start of a key, up to and with its first colon. */
const kindOf = (key: string): string => key.slice(0, key.indexOf(':') + 1);

/** A gateway's own copy of the notices. They are kept by kind, so that listing one kind does not walk all API keys. */
export class NoticeCopy {
  readonly #kinds = new Map<string, Map<string, Notice>>();
  /** The keys of those that expire, which are few. */
  readonly #expiring = new Set<string>();

  get(key: string): Notice | undefined {
    return this.#kinds.get(kindOf(key))?.get(key);
  }

  ofKind(kind: string): Notice[] {
    return [...(this.#kinds.get(kind)?.values() ?? [])];
  }

  all(): Map<string, Notice> {
    const all = new Map<string, Notice>();
    for (const notices of this.#kinds.values()) for (const [key, notice] of notices) all.set(key, notice);
    return all;
  }

  /** Tells whether it was newer than the one at hand. */
  take(notice: Notice): boolean {
    const { key, atMs, expiresAtMs } = notice;
    if (atMs <= (this.get(key)?.atMs ?? 0)) return false;
    this.#kinds.set(kindOf(key), (this.#kinds.get(kindOf(key)) ?? new Map()).set(key, notice));
    if (expiresAtMs === null) this.#expiring.delete(key);
    else this.#expiring.add(key);
    return true;
  }

  sweep(nowMs: number): void {
    for (const key of this.#expiring) {
      if ((this.get(key)?.expiresAtMs ?? 0) > nowMs) continue;
      this.#kinds.get(kindOf(key))?.delete(key);
      this.#expiring.delete(key);
    }
  }
}
