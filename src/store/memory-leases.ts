/** Groups of members, each with the time at which it lapses. */
export class MemoryLeases {
  readonly #groups = new Map<string, Map<string, number>>();

  live(group: string): ReadonlyMap<string, number> {
    const members = this.#groups.get(group) ?? new Map<string, number>();
    const nowMs = Date.now();
    for (const [member, untilMs] of members) if (untilMs <= nowMs) members.delete(member);
    if (members.size === 0) this.#groups.delete(group);
    return members;
  }

  hold(group: string, member: string, forMs: number): void {
    this.#groups.set(group, (this.#groups.get(group) ?? new Map()).set(member, Date.now() + forMs));
  }

  drop(group: string, member: string): void {
    const members = this.#groups.get(group);
    if (members?.delete(member) && members.size === 0) this.#groups.delete(group);
  }
}
