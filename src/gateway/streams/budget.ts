import { BelayError } from '../../protocol/errors.js';
import { Tally } from '../tally.js';

export const MIB = 1024 * 1024;

export interface Holder {
  /** What the holder has received and no recognizer has heard, in bytes. */
  readonly backlogBytes: number;
  /** It can be paused, as a file can, and so is evicted only when no other holder is left. */
  readonly pausable?: boolean;
  fail(error: BelayError): void;
}

/** One session's share of the budget. */
export interface Account {
  /** Says how many bytes the session now holds. It may end this session, or another. */
  update(bytes: number): void;
  close(): void;
}

/** Bounds the bytes that sessions hold, for each tenant and for the process (G9). */
export class Budget {
  readonly #held = new Tally();
  readonly #accounts = new Map<Account, { readonly holder: Holder; readonly tenant: string }>();
  #limitMiB: number;
  #nextLimitMiB: number;

  constructor(limitMiB: number) {
    this.#limitMiB = limitMiB;
    this.#nextLimitMiB = limitMiB;
  }

  /** A lower limit waits until what is held fits in it, so that the change itself ends no session. */
  resize(limitMiB: number): void {
    this.#nextLimitMiB = limitMiB;
  }

  get bytes(): number {
    return this.#held.total;
  }

  open(holder: Holder, tenant: string, tenantMiB: number): Account {
    const held = this.#held;
    let own = 0;
    const account: Account = {
      update: (bytes) => {
        if (bytes === own || !this.#accounts.has(account)) return;
        if (held.total <= this.#nextLimitMiB * MIB) this.#limitMiB = this.#nextLimitMiB;
        held.add(tenant, bytes - own);
        own = bytes;
        while (held.of(tenant) > tenantMiB * MIB) this.#evict(`the tenant's ${tenantMiB} MiB`, tenant);
        while (held.total > this.#limitMiB * MIB) this.#evict(`the gateway's ${this.#limitMiB} MiB`);
      },
      close: () => {
        if (this.#accounts.delete(account)) held.add(tenant, -own);
      },
    };
    this.#accounts.set(account, { holder, tenant });
    return account;
  }

  /** A WebSocket cannot be paused, so the session with the largest backlog has to go: of one tenant, or of all. */
  #evict(limit: string, ofTenant?: string): void {
    const all = [...this.#accounts].filter(([, { tenant }]) => ofTenant === undefined || tenant === ofTenant);
    const unpausable = all.filter(([, { holder }]) => !holder.pausable);
    const candidates = unpausable.length > 0 ? unpausable : all;
    const [account, { holder }] = candidates.reduce((a, b) =>
      b[1].holder.backlogBytes > a[1].holder.backlogBytes ? b : a,
    );
    account.close();
    holder.fail(new BelayError('BACKLOG_TOO_LONG', `buffered audio passed ${limit}: send it more slowly`));
  }
}
