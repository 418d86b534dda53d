import { addAbortListener, EventEmitter, once } from 'node:events';
import { Upload } from '../../audio/files/upload.js';
import { BelayError } from '../../protocol/errors.js';
import { FairQueue } from '../../queue/fair-queue.js';
import type { Requester } from '../http/request-note.js';
import type { Call } from '../http/route.js';
import { leaving, type Services } from '../services.js';
import { MIB } from '../streams/budget.js';
import { Tally } from '../tally.js';
import { Disk, TempFile } from './disk.js';
import { ReadAhead } from './read-ahead.js';

/** What a running file holds besides its audio and words: the last read of its body, and its decoder. */
const OVERHEAD_BYTES = MIB;
/** Set aside for audio from the start, or a burst of files would all be let in before any had grown. */
const AUDIO_RESERVE_BYTES = MIB;
/** Files get this much of each budget. A tenant with none running may start one until `FIRST_FILE_SHARE`. */
const SHARE = 1 / 2;
const FIRST_FILE_SHARE = 3 / 4;
/** Bounds memory, since each waiting file holds one read of its body. */
const MAX_WAITING = 2000;
/** Reading ahead leaves the rest of the disk to uploads that have to be stored. */
const READ_AHEAD_PART = 1 / 2;
/** How many waiting uploads are received at once, since receiving takes more memory than waiting (G9). */
const RECEIVED_WHILE_WAITING = { all: 32, eachTenant: 16 };

/** One file's place in a gateway, from before its first byte until its transcript has been sent. */
export interface FileJob {
  readonly requester: Requester;
  /** Its tenant. */
  readonly owner: string;
  /** Fires when no more of the file is to be read: it is stopped or not wanted, or its words alone pass a budget. */
  readonly signal: AbortSignal;
  /** Fires `signal`, which also frees what `store` has kept. The first cause stands. */
  stop(cause?: unknown): void;
  /** False once nobody waits for the transcript, or the job has been released. */
  wanted(): boolean;
  /** Says what the file holds now. */
  hold(audioBytes: number, wordBytes: number): void;
  /** Resolves when it may read more, or when `signal` fires. */
  room(): Promise<void>;
  /** Keeps bytes on disk until `signal` fires. A file that is there already is not stored twice. */
  store(source: AsyncIterable<Uint8Array>): Promise<TempFile>;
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
export class FileJobs {
  readonly disk: Disk;
  readonly #services: Services;
  readonly #queue = new FairQueue((tenant) => this.#mayStart(tenant));
  readonly #running = new Set<Running>();
  readonly #bytes = new Tally();
  /** Its `change` makes the running files that wait for room look again. */
  readonly #events = new EventEmitter().setMaxListeners(0);
  readonly #received: FairQueue = new FairQueue(
    (tenant) =>
      this.#received.running() < RECEIVED_WHILE_WAITING.all &&
      this.#received.running(tenant) < RECEIVED_WHILE_WAITING.eachTenant,
  );

  constructor(services: Services) {
    this.disk = new Disk(services);
    this.#services = services;
  }

  /**
   * The job of a client that waits for its reply. It holds its place until the request has finished. A drain refuses
   * only new files: one that has begun to come, or to wait, is served. `body` gives what `sent` brings.
   */
  async openUpload(call: Call, sent: AsyncIterable<Buffer>): Promise<{ job: FileJob; body: AsyncIterable<Buffer> }> {
    if (this.#services.draining) throw leaving();
    const { tenant } = call.principal;
    const { signal, finished } = call.request;
    const share = this.disk.share(tenant, READ_AHEAD_PART);
    const body = new ReadAhead(sent, share, (unwanted) => this.#received.enter(tenant, unwanted));
    void finished.then(() => body.close());
    const job = await this.open(call, signal);
    void finished.then(job.release);
    return { job, body };
  }

  /** Waits until the file may start, or throws the refusal. The caller releases the job. */
  async open(requester: Requester, unwanted: AbortSignal): Promise<FileJob> {
    const { tenant } = requester.principal;
    const { budget, tenancy } = this.#services;
    const { streams, maxBufferedMiB } = tenancy.rules.limitsOf(tenant);
    const queue = this.#queue;
    unwanted.throwIfAborted();
    if (queue.running(tenant) + queue.waiting(tenant) >= streams) throw tooManyUploads(streams);
    if (queue.waiting() >= MAX_WAITING && !this.#mayStart(tenant)) {
      throw new BelayError('NO_CAPACITY', `${MAX_WAITING} uploads are already waiting here: try again`, 5);
    }
    const file = { tenant, bytes: 0 };
    const leave = await queue.enter(tenant, unwanted, () => this.#resize(file, OVERHEAD_BYTES + AUDIO_RESERVE_BYTES));

    const stopped = new AbortController();
    const { signal } = stopped;
    // Not `AbortSignal.any`: Node 20 never frees such a signal's listeners, and one of them holds the transcript.
    const link = addAbortListener(unwanted, () => stopped.abort(unwanted.reason));

    const tooLong = 'the transcript is too long for the memory allowed: split the file';
    const fail = (): void => stopped.abort(new BelayError('TOO_LARGE', tooLong));
    const account = budget.open({ backlogBytes: 0, pausable: true, fail }, tenant, maxBufferedMiB);
    // The audio is on its transcription's account. A budget too small for the overhead still has to take one file.
    const overhead = Math.min(OVERHEAD_BYTES, (maxBufferedMiB * MIB) / 8);
    this.#running.add(file);
    account.update(overhead);
    return {
      requester,
      owner: tenant,
      signal,
      stop: (cause) => stopped.abort(cause),
      wanted: () => !unwanted.aborted && this.#running.has(file),
      hold: (audioBytes, wordBytes) => {
        if (!this.#running.has(file)) return;
        account.update(overhead + wordBytes);
        this.#resize(file, OVERHEAD_BYTES + Math.max(audioBytes, AUDIO_RESERVE_BYTES) + wordBytes);
      },
      room: async () => {
        // Another file may have become the largest while it waited.
        if (!this.#mayRead(file)) this.#events.emit('change');
        while (!signal.aborted && !this.#mayRead(file)) await once(this.#events, 'change', { signal }).catch(() => {});
      },
      store: async (source) => {
        const original = source instanceof Upload ? source.original : source;
        return original instanceof TempFile ? original : this.disk.store(tenant, source, signal);
      },
      release: () => {
        link[Symbol.dispose]();
        this.#running.delete(file);
        stopped.abort();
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
