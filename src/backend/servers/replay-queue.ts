const AT_ONCE = 4;
/** A replay that is still going after this long, such as a file's, no longer holds up the others. */
const LONGEST_REPLAY_MS = 400;

interface Waiter {
  urgent(): boolean;
  start(end: () => void): void;
}

/** Lets a few sessions replay on a backend at a time, so that the sessions of one that died do not sink it too. */
export class ReplayQueue {
  readonly #waiting: Waiter[] = [];
  /** Each replay, by the function that ends it. */
  readonly #running = new Set<() => void>();

  /** Resolves with the function that ends the replay. Sessions that are urgent when there is room go first. */
  enter(urgent: () => boolean): Promise<() => void> {
    return new Promise((start) => {
      this.#waiting.push({ urgent, start });
      this.#next();
    });
  }

  #next(): void {
    if (this.#running.size === AT_ONCE) return;
    const urgent = this.#waiting.findIndex((waiter) => waiter.urgent());
    const [waiter] = this.#waiting.splice(Math.max(urgent, 0), 1);
    if (!waiter) return;

    const end = (): void => {
      if (!this.#running.delete(end)) return;
      clearTimeout(timer);
      // A replay can end inside a call from one session, which is no time to ask the others whether they are urgent.
      queueMicrotask(() => this.#next());
    };
    const timer = setTimeout(end, LONGEST_REPLAY_MS).unref();
    this.#running.add(end);
    waiter.start(end);
  }
}
