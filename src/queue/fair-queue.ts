interface Tenant {
  running: number;
  /** In the order of arrival. Each starts its work. */
  readonly waiting: Set<() => void>;
}

/**
 * Shares something scarce among tenants (G10). Each tenant's work starts in the order in which it came. Of the tenants
 * that may start more, an urgent one goes first, then the one with the least running, and equals alternate.
 * A tenant is whatever `Name` tells apart: in a backend's queue of replays, each request is its own.
 */
export class FairQueue<Name = string> {
  readonly #mayStart: (tenant: Name) => boolean;
  readonly #urgent: (tenant: Name) => boolean;
  /** Those with work that runs or waits. The one whose work started or ended last is last. */
  readonly #tenants = new Map<Name, Tenant>();
  #running = 0;

  /** `mayStart` says whether there is room for more of a tenant's work. Call `advance` when that may have changed. */
  constructor(mayStart: (tenant: Name) => boolean, urgent: (tenant: Name) => boolean = () => false) {
    this.#mayStart = mayStart;
    this.#urgent = urgent;
  }

  /** For one tenant, or for all. */
  running(tenant?: Name): number {
    return tenant === undefined ? this.#running : (this.#tenants.get(tenant)?.running ?? 0);
  }

  waiting(tenant?: Name): number {
    if (tenant !== undefined) return this.#tenants.get(tenant)?.waiting.size ?? 0;
    return [...this.#tenants.values()].reduce((sum, { waiting }) => sum + waiting.size, 0);
  }

  /**
   * Waits for room, and gives the function that frees it again. Rejects with the signal's reason if that fires first.
   * `starting` is called before any other work is let in, so that `mayStart` can count what this work takes.
   */
  enter(name: Name, signal?: AbortSignal, starting?: () => void): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const tenant = this.#tenants.get(name) ?? { running: 0, waiting: new Set() };
      const stopWaiting = (): void => {
        signal?.removeEventListener('abort', giveUp);
        tenant.waiting.delete(start);
      };
      const giveUp = (): void => {
        stopWaiting();
        if (tenant.running + tenant.waiting.size === 0) this.#tenants.delete(name);
        reject(signal?.reason);
      };
      const start = (): void => {
        stopWaiting();
        this.#countRunning(name, tenant, 1);
        resolve(leave);
        starting?.();
      };
      let left = false;
      const leave = (): void => {
        if (left) return;
        left = true;
        this.#countRunning(name, tenant, -1);
        this.advance();
      };
      signal?.addEventListener('abort', giveUp);
      this.#tenants.set(name, tenant);
      tenant.waiting.add(start);
      this.advance();
    });
  }

  /** Starts all the work that there is room for. */
  advance(): void {
    for (;;) {
      let next: Tenant | undefined;
      let bestRank = Infinity;
      for (const [name, tenant] of this.#tenants) {
        if (tenant.waiting.size === 0) continue;
        const rank = this.#urgent(name) ? -1 : tenant.running;
        if (rank < bestRank && this.#mayStart(name)) [next, bestRank] = [tenant, rank];
      }
      const [start] = next?.waiting ?? [];
      if (!start) return;
      start();
    }
  }

  /** Also sends the tenant to the back, so that one which came while its work ran goes next. An idle one is forgotten. */
  #countRunning(name: Name, tenant: Tenant, change: 1 | -1): void {
    tenant.running += change;
    this.#running += change;
    this.#tenants.delete(name);
    if (tenant.running + tenant.waiting.size > 0) this.#tenants.set(name, tenant);
  }
}
