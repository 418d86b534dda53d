import type { FileOptions } from '../../audio/files/decode.js';
import { FairQueue } from '../../queue/fair-queue.js';
import type { Call } from '../http/route.js';
import type { Services } from '../services.js';
import type { Requester } from '../streams/admission.js';
import { leaving } from '../streams/endings.js';
import { Disk, TempFile } from './disk.js';
import { FileQueue, type Permit } from './queue.js';
import { ReadAhead } from './read-ahead.js';

/** Reading ahead leaves the rest of the disk to uploads that have to be stored. */
const READ_AHEAD_PART = 1 / 2;
/** How many waiting uploads are received at once, since receiving takes more memory than waiting (G9). */
const RECEIVED_WHILE_WAITING = { all: 32, eachTenant: 16 };

/** One file's place in a gateway, from before its first byte until its transcript has been sent. */
export interface FileJob extends Permit {
  readonly requester: Requester;
  /** Nobody wants the transcript any more, or the job has been released. */
  readonly signal: AbortSignal;
  /** Keeps bytes on disk until `freeDisk` or `release`. */
  store(source: AsyncIterable<Uint8Array>): Promise<TempFile>;
  freeDisk(): void;
}

/** What ffmpeg needs to decode `source`. A source that is on disk already is not stored twice. */
export const ffmpegHost = (job: FileJob, source?: AsyncIterable<Uint8Array>): FileOptions['host'] => ({
  owner: job.requester.principal.tenant,
  store: async (bytes, asSent) => (asSent && source instanceof TempFile ? source : await job.store(bytes)).handle,
  admit: async () => {},
});

/** The memory and the disk that all of a gateway's files share. */
export class FileJobs {
  readonly disk: Disk;
  readonly #services: Services;
  readonly #queue: FileQueue;
  readonly #received: FairQueue = new FairQueue(
    (tenant) =>
      this.#received.running() < RECEIVED_WHILE_WAITING.all &&
      this.#received.running(tenant) < RECEIVED_WHILE_WAITING.eachTenant,
  );

  constructor(services: Services) {
    this.disk = new Disk(services);
    this.#services = services;
    this.#queue = new FileQueue(services);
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
    const permit = await this.#queue.enter(tenant, unwanted);
    const [over, diskFreed] = [new AbortController(), new AbortController()];
    // Not `AbortSignal.any`: Node 20 never frees such a signal's listeners, and one of them holds the transcript.
    const stop = (): void => over.abort(unwanted.reason);
    if (unwanted.aborted) stop();
    unwanted.addEventListener('abort', stop);
    return {
      ...permit,
      requester,
      signal: over.signal,
      store: (source) => this.disk.store(tenant, source, diskFreed.signal),
      freeDisk: () => diskFreed.abort(),
      release(): void {
        unwanted.removeEventListener('abort', stop);
        over.abort();
        diskFreed.abort();
        permit.release();
      },
    };
  }
}
