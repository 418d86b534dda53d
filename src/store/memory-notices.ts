import { NOTICES_PER_PAGE, type Notice, type Publication } from './store.js';

/** The notices of a gateway that runs alone, in the order in which they were published. */
export class MemoryNotices {
  readonly #notices = new Map<string, { notice: Notice; position: number }>();
  #position = 0;

  publish(notices: readonly Publication[]): boolean {
    if (notices.some(({ key, seenAtMs = Infinity }) => this.#standingSince(key) > seenAtMs)) return false;
    for (const { seenAtMs: _, ...notice } of notices) {
      const standingMs = this.#standingSince(notice.key);
      const atMs = notice.atMs ?? Math.max(Date.now(), standingMs + 1);
      if (atMs <= standingMs) continue;
      // Setting it anew keeps the map in order of position.
      this.#notices.delete(notice.key);
      this.#notices.set(notice.key, { notice: { ...notice, atMs }, position: ++this.#position });
    }
    return true;
  }

  /** One page, and the position at its end. */
  after(start: number): { notices: Notice[]; position: number } {
    const unread = start < this.#position ? [...this.#notices.values()].filter(({ position }) => position > start) : [];
    const page = unread.slice(0, NOTICES_PER_PAGE);
    return { notices: page.map(({ notice }) => notice), position: page.at(-1)?.position ?? this.#position };
  }

  sweep(nowMs: number): void {
    for (const [key, { notice }] of this.#notices) {
      if (notice.expiresAtMs !== null && notice.expiresAtMs <= nowMs) this.#notices.delete(key);
    }
  }

  #standingSince(key: string): number {
    return this.#notices.get(key)?.notice.atMs ?? 0;
  }
}
