import { BelayError } from '../../protocol/errors.js';
import { FairQueue } from '../../queue/fair-queue.js';
import type { Services } from '../services.js';
import type { Account } from '../streams/budget.js';
import { MIB } from './source.js';

/** What a running file holds besides its audio and words: the last read of its body, and its decoder. */
const OVERHEAD_BYTES = MIB;
/** Set aside for audio from the start, or a burst of files would all be let in before any had grown. */
const AUDIO_RESERVE_BYTES = MIB;
/** Files get this much of each budget. A tenant with none running may start one until `FIRST_FILE_SHARE`. */
const SHARE = 1 / 2;
const FIRST_FILE_SHARE = 3 / 4;
/** Bounds memory, since each waiting file holds one read of its body. */
const MAX_WAITING = 2000;

/** A file's right to run, and to hold memory. */
export interface Permit {
  /** Says what the file holds now. */
  hold(audioBytes: number, wordBytes: number): void;
  /** Resolves when it may read more, or when `signal` fires. */
  room(signal: AbortSignal): Promise<void>;
  /** Fires if its words alone pass a budget. */
  readonly overBudget: AbortSignal;
  release(): void;
}

interface Running {
  bytes: number;
  /** Set while it waits for room. */
  wake?: (() => void) | undefined;
}

/** A tenant's running files. */
interface TenantFiles {
  readonly name: string;
  readonly budgetMiB: number;
  bytes: number;
  readonly running: Set<Running>;
}

/**
 * Keeps files within half of each memory budget by making them wait, so that they neither are evicted nor crowd out
 * calls (G9, G10). A file that has not started waits on disk. Once the share is full, only each tenant's largest
 * file goes on, so that it can finish and free its memory.
 */
export class FileQueue {
  readonly #services: Pick<Services, 'config' | 'budget' | 'tenancy'>;
  readonly #tenants = new Map<string, TenantFiles>();
  readonly #queue = new FairQueue((tenant) => this.#mayStart(tenant));
  #bytes = 0;

  constructor(services: Pick<Services, 'config' | 'budget' | 'tenancy'>) {
    this.#services = services;
  }

  /** Waits until the file may start. It throws a refusal at once, and the signal's reason when that fires. */
  async enter(name: string, signal: AbortSignal): Promise<Permit> {
    signal.throwIfAborted();
    const queue = this.#queue;
    const { streams, maxBufferedMiB: budgetMiB } = this.#services.tenancy.rules.limitsOf(name);
    if (queue.running(name) + queue.waiting(name) >= streams) {
      throw new BelayError('STREAM_LIMIT', `this tenant may have ${streams} streams and uploads at once`);
    }
    if (queue.waiting() >= MAX_WAITING && !this.#mayStart(name)) {
      throw new BelayError('NO_CAPACITY', `${MAX_WAITING} uploads are already waiting here: try again`, 5);
    }
    let permit!: Permit;
    const leave = await queue.enter(name, signal, () => {
      permit = this.#permit(this.#tenants.get(name) ?? { name, budgetMiB, bytes: 0, running: new Set() }, () =>
        leave(),
      );
    });
    return permit;
  }

  #permit(tenant: TenantFiles, leave: () => void): Permit {
    const file: Running = { bytes: 0 };
    const overBudget = new AbortController();
    // The audio is on its transcription's account. A budget too small for the overhead still has to take one file.
    const overhead = Math.min(OVERHEAD_BYTES, (tenant.budgetMiB * MIB) / 8);
    const fail = (): void =>
      overBudget.abort(
        new BelayError('TOO_LARGE', 'the transcript is too long for the memory allowed: split the file'),
      );
    const holder = { backlogBytes: 0, pausable: true, fail };
    const account: Account = this.#services.budget.open(holder, tenant.name, tenant.budgetMiB);
    const hold = (audioBytes: number, wordBytes: number): void => {
      if (!tenant.running.has(file)) return;
      account.update(overhead + wordBytes);
      this.#resize(tenant, file, OVERHEAD_BYTES + Math.max(audioBytes, AUDIO_RESERVE_BYTES) + wordBytes);
    };
    this.#tenants.set(tenant.name, tenant);
    tenant.running.add(file);
    hold(0, 0);
    return {
      hold,
      overBudget: overBudget.signal,
      room: (signal) => this.#room(tenant, file, signal),
      release: () => {
        if (!tenant.running.delete(file)) return;
        account.close();
        if (tenant.running.size === 0) this.#tenants.delete(tenant.name);
        leave();
        this.#resize(tenant, file, 0);
      },
    };
  }

  async #room(tenant: TenantFiles, file: Running, signal: AbortSignal): Promise<void> {
    if (signal.aborted || this.#mayRead(tenant, file)) return;
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        signal.removeEventListener('abort', wake);
        file.wake = undefined;
        resolve();
      };
      signal.addEventListener('abort', wake);
      file.wake = wake;
      this.#advance();
    });
  }

  #resize(tenant: TenantFiles, file: Running, bytes: number): void {
    const more = bytes - file.bytes;
    file.bytes = bytes;
    tenant.bytes += more;
    this.#bytes += more;
    if (more < 0) this.#advance();
  }

  /** Running files come first. */
  #advance(): void {
    for (const tenant of this.#tenants.values()) {
      for (const file of tenant.running) if (file.wake && this.#mayRead(tenant, file)) file.wake();
    }
    this.#queue.advance();
  }

  #mayRead(tenant: TenantFiles, file: Running): boolean {
    return this.#fits(tenant, 0) || file === [...tenant.running].reduce((a, b) => (b.bytes > a.bytes ? b : a), file);
  }

  #mayStart(name: string): boolean {
    const tenant = this.#tenants.get(name);
    // With room to grow, so that the last one in does not stop all the others.
    if (tenant) return this.#fits(tenant, 2 * (OVERHEAD_BYTES + AUDIO_RESERVE_BYTES));
    return this.#bytes < FIRST_FILE_SHARE * this.#services.config.limits.maxBufferedMiB * MIB;
  }

  #fits(tenant: TenantFiles, more: number): boolean {
    const { maxBufferedMiB } = this.#services.config.limits;
    return tenant.bytes + more <= SHARE * tenant.budgetMiB * MIB && this.#bytes + more <= SHARE * maxBufferedMiB * MIB;
  }
}
