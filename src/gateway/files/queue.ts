import { EventEmitter, once } from 'node:events';
import { BelayError } from '../../protocol/errors.js';
import { FairQueue } from '../../queue/fair-queue.js';
import type { Services } from '../services.js';
import { Tally } from '../tally.js';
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
  readonly tenant: string;
  bytes: number;
}

export const tooManyUploads = (streams: number): BelayError =>
  new BelayError('STREAM_LIMIT', `this tenant may have ${streams} streams and uploads at once`);

/**
 * Keeps files within half of each memory budget by making them wait, so that they neither are evicted nor crowd out
 * calls (G9, G10). A file that has not started waits on disk. Once the share is full, only each tenant's largest
 * file goes on, so that it can finish and free its memory.
 */
export class FileQueue {
  readonly #services: Pick<Services, 'config' | 'budget' | 'tenancy'>;
  readonly #queue = new FairQueue((tenant) => this.#mayStart(tenant));
  readonly #running = new Set<Running>();
  readonly #bytes = new Tally();
  /** Its `change` makes the running files that wait for room look again. */
  readonly #events = new EventEmitter().setMaxListeners(0);

  constructor(services: Pick<Services, 'config' | 'budget' | 'tenancy'>) {
    this.#services = services;
  }

  /** Waits until the file may start. It throws a refusal at once, and the signal's reason when that fires. */
  async enter(tenant: string, signal: AbortSignal): Promise<Permit> {
    signal.throwIfAborted();
    const queue = this.#queue;
    const { streams, maxBufferedMiB } = this.#services.tenancy.rules.limitsOf(tenant);
    if (queue.running(tenant) + queue.waiting(tenant) >= streams) throw tooManyUploads(streams);
    if (queue.waiting() >= MAX_WAITING && !this.#mayStart(tenant)) {
      throw new BelayError('NO_CAPACITY', `${MAX_WAITING} uploads are already waiting here: try again`, 5);
    }
    const file = { tenant, bytes: 0 };
    const leave = await queue.enter(tenant, signal, () => this.#resize(file, OVERHEAD_BYTES + AUDIO_RESERVE_BYTES));
    return this.#permit(file, maxBufferedMiB, leave);
  }

  #permit(file: Running, budgetMiB: number, leave: () => void): Permit {
    const overBudget = new AbortController();
    const tooLong = 'the transcript is too long for the memory allowed: split the file';
    const fail = (): void => overBudget.abort(new BelayError('TOO_LARGE', tooLong));
    const account = this.#services.budget.open({ backlogBytes: 0, pausable: true, fail }, file.tenant, budgetMiB);
    // The audio is on its transcription's account. A budget too small for the overhead still has to take one file.
    const overhead = Math.min(OVERHEAD_BYTES, (budgetMiB * MIB) / 8);
    this.#running.add(file);
    account.update(overhead);
    return {
      overBudget: overBudget.signal,
      hold: (audioBytes, wordBytes) => {
        if (!this.#running.has(file)) return;
        account.update(overhead + wordBytes);
        this.#resize(file, OVERHEAD_BYTES + Math.max(audioBytes, AUDIO_RESERVE_BYTES) + wordBytes);
      },
      room: async (signal) => {
        // Another file may have become the largest while it waited.
        if (!this.#mayRead(file)) this.#events.emit('change');
        while (!signal.aborted && !this.#mayRead(file)) await once(this.#events, 'change', { signal }).catch(() => {});
      },
      release: () => {
        this.#running.delete(file);
        account.close();
        leave();
        this.#resize(file, 0);
      },
    };
  }

  #resize(file: Running, bytes: number): void {
    const more = bytes - file.bytes;
    file.bytes = bytes;
    this.#bytes.add(file.tenant, more);
    if (more >= 0) return;
    this.#events.emit('change');
    this.#queue.advance();
  }

  #mayRead({ tenant, bytes }: Running): boolean {
    return this.#fits(tenant, 0) || ![...this.#running].some((other) => other.tenant === tenant && other.bytes > bytes);
  }

  #mayStart(tenant: string): boolean {
    // With room to grow, so that the last one in does not stop all the others.
    if (this.#queue.running(tenant) > 0) return this.#fits(tenant, 2 * (OVERHEAD_BYTES + AUDIO_RESERVE_BYTES));
    return this.#bytes.total < FIRST_FILE_SHARE * this.#services.config.limits.maxBufferedMiB * MIB;
  }

  #fits(tenant: string, more: number): boolean {
    const { config, tenancy } = this.#services;
    const within = (bytes: number, budgetMiB: number): boolean => bytes + more <= SHARE * budgetMiB * MIB;
    return (
      within(this.#bytes.total, config.limits.maxBufferedMiB) &&
      within(this.#bytes.of(tenant), tenancy.rules.limitsOf(tenant).maxBufferedMiB)
    );
  }
}
