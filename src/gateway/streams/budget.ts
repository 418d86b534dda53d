import { BelayError } from '../../protocol/errors.js';

const MIB = 1024 * 1024;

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

/** What one tenant holds, or what all of them do. */
interface Total {
  bytes: number;
  readonly accounts: Map<Holder, Account>;
}

/** Bounds the bytes that sessions hold, for each tenant and for the process (G9). */
export class Budget {
  readonly #all: Total = { bytes: 0, accounts: new Map() };
  readonly #byTenant = new Map<string, Total>();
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
    return this.#all.bytes;
  }

  open(holder: Holder, tenant: string, tenantMiB: number): Account {
    const all = this.#all;
    const own = this.#byTenant.get(tenant) ?? { bytes: 0, accounts: new Map() };
    let held = 0;
    let closed = false;
    const account: Account = {
      update: (bytes) => {
        if (bytes === held || closed) return;
        if (all.bytes <= this.#nextLimitMiB * MIB) this.#limitMiB = this.#nextLimitMiB;
        own.bytes += bytes - held;
        all.bytes += bytes - held;
        held = bytes;
        while (own.bytes > tenantMiB * MIB) evict(own, `the tenant's ${tenantMiB} MiB`);
        while (all.bytes > this.#limitMiB * MIB) evict(all, `the gateway's ${this.#limitMiB} MiB`);
      },
      close: () => {
        if (closed) return;
        closed = true;
        for (const total of [own, all]) {
          total.bytes -= held;
          total.accounts.delete(holder);
        }
        if (own.accounts.size === 0) this.#byTenant.delete(tenant);
      },
    };
    this.#byTenant.set(tenant, own);
    own.accounts.set(holder, account);
    all.accounts.set(holder, account);
    return account;
  }
}

/** A WebSocket cannot be paused, so the session with the largest backlog has to go. */
function evict({ accounts }: Total, limit: string): void {
  const unpausable = [...accounts].filter(([holder]) => !holder.pausable);
  const candidates = unpausable.length > 0 ? unpausable : [...accounts];
  const [holder, account] = candidates.reduce((a, b) => (b[0].backlogBytes > a[0].backlogBytes ? b : a));
  account.close();
  holder.fail(new BelayError('BACKLOG_TOO_LONG', `buffered audio passed ${limit}: send it more slowly`));
}
