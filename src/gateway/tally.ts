/** How much of something each tenant has, and all of them together. A tenant with none takes no memory. */
export class Tally {
  total = 0;
  readonly #amounts = new Map<string, number>();

  get tenants(): string[] {
    return [...this.#amounts.keys()];
  }

  of(tenant: string): number {
    return this.#amounts.get(tenant) ?? 0;
  }

  add(tenant: string, amount: number): void {
    const own = this.of(tenant) + amount;
    if (own > 0) this.#amounts.set(tenant, own);
    else this.#amounts.delete(tenant);
    this.total += amount;
  }
}
