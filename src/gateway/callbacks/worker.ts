// A request with a callback is answered at once, and done later. A gateway's `CallbackWorker` checks it and stores it as
// a job. It also takes jobs while it has room: its own uploads, and links from the queue that all gateways share. A
// `CallbackJob` transcribes one, and posts the signed reply until it is taken.
import { setTimeout as sleep } from 'node:timers/promises';
import { rawLayout } from '../../audio/format.js';
import { type PrerecordedOptions, prerecordedOrder } from '../../dialects/deepgram/file.js';
import { OutboundError } from '../../outbound/client.js';
import { BelayError } from '../../protocol/errors.js';
import { FairQueue } from '../../queue/fair-queue.js';
import type { CallbackOrder, HeldCallback } from '../../tenancy/callback-queue.js';
import type { TempFile } from '../files/disk.js';
import { type FileJobs, tooManyUploads } from '../files/jobs.js';
import { linkOrFile, linkRefusal } from '../files/source.js';
import type { Call } from '../http/route.js';
import { leaving, type Services, toClientError } from '../services.js';
import { poolFor, poolForFile } from '../streams/pool-choice.js';
import { Tally } from '../tally.js';
import { CallbackJob } from './job.js';

const LOOK_EVERY_MS = 500;
const STOP_WITHIN_MS = 5000;
const STOP_POLL_MS = 50;

/** Limits for the jobs that one gateway is transcribing. */
const RUNNING = { forTenant: 8, crowded: 32, few: 1, inAll: 256 };
/** For all its jobs, with those that wait to start, or for their receiver. Each holds a file, or a reply of up to 64 KiB (G9). */
const HELD = { forTenant: 250, crowded: 1000, few: 8, inAll: 2000 };

/**
 * A tenant may have `forTenant` jobs, or only `few` once all tenants together have `crowded`. So some tenants' slow
 * servers cannot shut out the others (G10).
 */
const fits = (limits: typeof RUNNING, own: number, all: number): boolean =>
  all < limits.inAll && own < (all < limits.crowded ? limits.forTenant : limits.few);

export class CallbackWorker {
  readonly #services: Services;
  readonly #files: FileJobs;
  readonly #held = new Set<CallbackJob>();
  readonly #heldByTenant = new Tally();
  /** Uploads that are still being received. */
  readonly #arriving = new Tally();
  readonly #queue = new FairQueue((tenant) => this.#stopping || this.#mayRun(tenant));
  #timer: NodeJS.Timeout | undefined;
  #looking = false;
  #lookAgain = false;
  #stopping = false;

  constructor(services: Services, files: FileJobs) {
    this.#services = services;
    this.#files = files;
  }

  /** Begins to take jobs. A job that came before the gateway had its pools would be refused for good. */
  start(): void {
    this.#timer = setInterval(() => this.wake(), LOOK_EVERY_MS).unref();
  }

  /** Whether a drain should wait. */
  get busy(): boolean {
    return this.#looking || [...this.#held].some((job) => !job.movable);
  }

  /**
   * Refuses all that it can at once, since an error by callback is easier to miss. It resolves once the store has the
   * job, so that the job outlives this gateway.
   */
  async accept(call: Call<'stt:listen', unknown, PrerecordedOptions>, sent: AsyncIterable<Buffer>): Promise<void> {
    const services = this.#services;
    const { tenancy, outbound } = services;
    const { note, principal, request } = call;
    if (services.draining) throw leaving();
    await outbound.check(new URL(call.query.callback ?? '')).catch((error) => {
      throw error instanceof OutboundError ? new BelayError('BAD_OPTION', `callback: ${error.message}`) : error;
    });
    const { model, language, format } = poolForFile(services, call, prerecordedOrder(call.query)).request;
    tenancy.rules.checkMayUse(principal.tenant, poolFor(services, principal.tenant, model, language).name);
    // It throws for a format that cannot be decoded.
    rawLayout(format, 'file');

    const body = await linkOrFile(request, sent);
    const { traceparent } = request.headers;
    const order = { id: note.id, principal, query: request.search.toString(), traceparent, acceptedAtMs: Date.now() };
    if (!(body instanceof URL)) return this.#acceptUpload({ ...order, link: null }, body);
    await outbound.check(body).catch((error) => Promise.reject(linkRefusal(services, error)));
    await tenancy.callbacks.add({ ...order, link: body.href }, services.config.outbound.maxCallbacks);
    this.wake();
  }

  hasRoomFor(tenant: string): boolean {
    return fits(HELD, this.#heldByTenant.of(tenant), this.#held.size);
  }

  /** A job holds its place in the queue only while it is transcribed. Its delivery may take an hour more. */
  async run(held: HeldCallback, upload?: TempFile): Promise<void> {
    const job = new CallbackJob(this.#services, this.#files, held, upload);
    const { tenant } = job;
    this.#held.add(job);
    this.#heldByTenant.add(tenant, 1);
    if (this.#stopping) job.cutShort();
    const leave = await this.#queue.enter(tenant);
    const transcribed = (): void => {
      leave();
      this.wake();
    };
    await job.run(transcribed).catch((thrown) => toClientError(thrown, this.#services.log));
    this.#held.delete(job);
    this.#heldByTenant.add(tenant, -1);
    transcribed();
  }

  /** Starts all that there is room for. */
  wake(): void {
    this.#queue.advance();
    this.#lookAgain = true;
    if (!this.#looking) void this.#look();
  }

  /** Ends each job: with a last try at its callback, or by handing it back. */
  async stop(): Promise<void> {
    this.#stopping = true;
    clearInterval(this.#timer);
    for (const job of this.#held) job.cutShort();
    this.wake();
    const deadline = performance.now() + STOP_WITHIN_MS;
    while ((this.#looking || this.#held.size > 0) && performance.now() < deadline) await sleep(STOP_POLL_MS);
  }

  async #acceptUpload(order: CallbackOrder, body: AsyncIterable<Uint8Array>): Promise<void> {
    const { tenancy } = this.#services;
    const { tenant } = order.principal;
    const { streams } = tenancy.rules.limitsOf(tenant);
    if (this.#arriving.of(tenant) >= streams) throw tooManyUploads(streams);
    if (!this.hasRoomFor(tenant)) {
      throw new BelayError('NO_CAPACITY', 'this gateway holds as many uploads for callbacks as it can: try again', 5);
    }
    let upload: TempFile | undefined;
    this.#arriving.add(tenant, 1);
    try {
      upload = await this.#files.disk.store(tenant, body);
      if (upload.size === 0) throw new BelayError('DATA-0000', 'the file is empty');
      const held = await tenancy.callbacks.add(order, this.#services.config.outbound.maxCallbacks);
      if (held) void this.run(held, upload);
    } catch (error) {
      upload?.close();
      throw error;
    } finally {
      this.#arriving.add(tenant, -1);
    }
  }

  async #look(): Promise<void> {
    this.#looking = true;
    while (this.#lookAgain && this.#mayTake()) {
      this.#lookAgain = false;
      const full = this.#heldByTenant.tenants.filter((tenant) => !this.hasRoomFor(tenant) || !this.#mayRun(tenant));
      const held = await this.#services.tenancy.callbacks.take(full);
      if (!held) continue;
      void this.run(held);
      this.#lookAgain = true;
    }
    this.#looking = false;
  }

  #mayTake(): boolean {
    const { config, draining } = this.#services;
    // With no Redis, the waiting jobs have no other gateway to go to.
    if (config.outbound.allow.length === 0 || (draining && config.redis.url !== undefined)) return false;
    return this.#queue.running() < RUNNING.inAll && this.#held.size < HELD.inAll;
  }

  /** Half of a tenant's streams are left for its calls. */
  #mayRun(tenant: string): boolean {
    const { streams } = this.#services.tenancy.rules.limitsOf(tenant);
    const running = this.#queue.running(tenant);
    return fits(RUNNING, running, this.#queue.running()) && running < Math.max(1, Math.floor(streams / 2));
  }
}
