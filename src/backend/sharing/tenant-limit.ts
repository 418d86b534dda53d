interface Tenant {
  running: number;
  /** In the order of arrival. */
  readonly waiting: (() => void)[];
}

/**
 * Bounds how many jobs each tenant has at a pool's backends at once. An engine serves equal jobs in the order in which
 * they came, so a tenant's surplus has to wait here, or every other tenant's job would wait behind it there (G10).
 */
export class TenantLimit {
  readonly #most: () => number;
  readonly #tenants = new Map<string, Tenant>();

  constructor(most: () => number) {
    this.#most = most;
  }

  /** Waits until the tenant is within its limit. The caller must `leave` afterwards. */
  enter(name: string): Promise<void> {
    const tenant = this.#tenants.get(name) ?? { running: 0, waiting: [] };
    this.#tenants.set(name, tenant);
    return new Promise((resolve) => {
      tenant.waiting.push(resolve);
      this.#advance(tenant);
    });
  }

  leave(name: string): void {
    const tenant = this.#tenants.get(name) as Tenant;
    tenant.running--;
    this.#advance(tenant);
    if (tenant.running === 0) this.#tenants.delete(name);
  }

  #advance(tenant: Tenant): void {
    while (tenant.waiting.length > 0 && tenant.running < Math.max(1, this.#most())) {
      tenant.running++;
      tenant.waiting.shift()?.();
    }
  }
}
