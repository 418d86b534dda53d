import { FairQueue } from '../../queue/fair-queue.js';
import type { IncomingRequest } from '../http/transport.js';
import type { Services } from '../services.js';
import type { Requester } from '../streams/admission.js';
import { leaving } from '../streams/endings.js';
import { FileQueue, type Permit } from './queue.js';
import { ReadAhead } from './read-ahead.js';
import { Spool, SpoolSpace } from './spool.js';

/** Reading ahead leaves the rest of the disk to uploads that have to be stored. */
const READ_AHEAD_PART = 1 / 2;
/** How many waiting uploads are received at once, since receiving takes more memory than waiting (G9). */
const RECEIVED_WHILE_WAITING = { all: 32, eachTenant: 16 };

/** One file's place in a gateway, from before its first byte until its transcript has been sent. */
export interface FileJob {
  readonly requester: Requester;
  /** Nobody wants the transcript any more. */
  readonly signal: AbortSignal;
  readonly permit: Permit;
  readonly spool: Spool;
}

/** The memory and the disk that all of a gateway's files share. It knows nothing of HTTP. */
export class FileJobs {
  readonly #services: Services;
  readonly #queue: FileQueue;
  readonly #space = new SpoolSpace();
  readonly #received: FairQueue = new FairQueue(
    (tenant) =>
      this.#received.running() < RECEIVED_WHILE_WAITING.all &&
      this.#received.running(tenant) < RECEIVED_WHILE_WAITING.eachTenant,
  );

  constructor(services: Services) {
    this.#services = services;
    this.#queue = new FileQueue(services);
    void this.#space.warnIfUnusable(services.log);
  }

  /**
   * Waits until the file may start, or throws the refusal. The job holds its place until the request has finished. A
   * drain refuses only new files: one that has begun to come, or to wait, is served. `body` gives what `sent` brings.
   */
  async open(
    requester: Requester,
    { signal, finished }: Pick<IncomingRequest, 'signal' | 'finished'>,
    sent: AsyncIterable<Buffer>,
  ): Promise<{ job: FileJob; body: AsyncIterable<Buffer> }> {
    if (this.#services.draining) throw leaving();
    const { tenant } = requester.principal;
    const body = new ReadAhead(sent, {
      enter: (left) => this.#received.enter(tenant, left),
      take: (bytes) => this.#space.take(tenant, bytes, this.#services.config.files, READ_AHEAD_PART),
      giveBack: (bytes) => this.#space.giveBack(tenant, bytes),
    });
    void finished.then(() => body.close());
    return { job: await this.openAccepted(requester, signal, finished), body };
  }

  /** The job of a file that was accepted earlier, and so is served in a drain too. `upload` holds its bytes. */
  async openAccepted(
    requester: Requester,
    signal: AbortSignal,
    finished: Promise<void>,
    upload?: Spool,
  ): Promise<FileJob> {
    const { tenant } = requester.principal;
    const permit = await this.#queue.enter(tenant, signal);
    const spool = upload?.borrow() ?? this.spool(tenant);
    void finished.then(() => {
      permit.release();
      return spool.close();
    });
    return { requester, signal, permit, spool };
  }

  /** The caller closes it. */
  spool(tenant: string): Spool {
    return new Spool(this.#space, tenant, this.#services.config);
  }
}
