import { setTimeout as sleep } from 'node:timers/promises';
import type { HeldCallback } from '../../tenancy/callback-queue.js';
import type { FileJobs } from '../files/jobs.js';
import { type Services, toClientError } from '../services.js';
import { CallbackJob, type StoredUpload } from './job.js';

const LOOK_EVERY_MS = 500;
const STOP_WITHIN_MS = 5000;
const STOP_POLL_MS = 50;

/** Past `crowded`, a tenant gets only a `few`, so that some tenants' slow servers cannot shut out the others (G10). */
interface Room {
  readonly forTenant: number;
  readonly crowded: number;
  readonly few: number;
  readonly inAll: number;
}

/** For the jobs that one gateway is transcribing. */
const RUNNING: Room = { forTenant: 8, crowded: 32, few: 1, inAll: 256 };
/** For those too that wait for their turn or their receiver. Each holds a file, or a reply of up to 64 KiB (G9). */
const HELD: Room = { forTenant: 250, crowded: 1000, few: 8, inAll: 2000 };

const fits = (room: Room, own: number, all: number): boolean =>
  all < room.inAll && own < (all < room.crowded ? room.forTenant : room.few);

/** Decides which callback jobs this gateway runs, and when: its own uploads, and links from the shared queue. */
export class CallbackWorker {
  readonly #services: Services;
  readonly #files: FileJobs;
  /** By tenant. */
  readonly #held = new Map<string, Set<CallbackJob>>();
  readonly #waiting = new Set<CallbackJob>();
  readonly #running = new Set<CallbackJob>();
  readonly #timer = setInterval(() => this.wake(), LOOK_EVERY_MS).unref();
  #looking = false;
  #lookAgain = false;
  #stopping = false;
  #heldCount = 0;

  constructor(services: Services, files: FileJobs) {
    this.#services = services;
    this.#files = files;
  }

  /** Whether a drain should wait. */
  get busy(): boolean {
    return this.#looking || this.#all().some((job) => !job.movable);
  }

  hasRoomFor(tenant: string): boolean {
    return fits(HELD, this.#held.get(tenant)?.size ?? 0, this.#heldCount);
  }

  addUpload(held: HeldCallback, upload: StoredUpload): void {
    this.#waiting.add(this.#hold(held, upload));
    this.wake();
  }

  /** Starts all that there is room for. */
  wake(): void {
    for (const job of this.#waiting) if (this.#stopping || this.#mayRun(job.tenant)) this.#start(job);
    this.#lookAgain = true;
    if (!this.#looking) void this.#look();
  }

  /** Ends each job: with a last try at its callback, or by handing it back. */
  async stop(): Promise<void> {
    this.#stopping = true;
    clearInterval(this.#timer);
    for (const job of this.#all()) job.cutShort();
    this.wake();
    const deadline = performance.now() + STOP_WITHIN_MS;
    while ((this.#looking || this.#held.size > 0) && performance.now() < deadline) await sleep(STOP_POLL_MS);
  }

  async #look(): Promise<void> {
    this.#looking = true;
    while (this.#lookAgain && this.#mayTake()) {
      this.#lookAgain = false;
      const full = [...this.#held.keys()].filter((tenant) => !this.hasRoomFor(tenant) || !this.#mayRun(tenant));
      const held = await this.#services.tenancy.callbacks.take(full);
      if (!held) continue;
      this.#start(this.#hold(held));
      this.#lookAgain = true;
    }
    this.#looking = false;
  }

  #mayTake(): boolean {
    const { config, draining } = this.#services;
    // With no Redis, the waiting jobs have no other gateway to go to.
    if (config.outbound.allow.length === 0 || (draining && config.redis.url !== undefined)) return false;
    return this.#running.size < RUNNING.inAll && this.#heldCount < HELD.inAll;
  }

  /** Half of a tenant's streams are left for its calls. */
  #mayRun(tenant: string): boolean {
    const { streams } = this.#services.tenancy.rules.limitsOf(tenant);
    const running = [...this.#running].filter((job) => job.tenant === tenant).length;
    return fits(RUNNING, running, this.#running.size) && running < Math.max(1, Math.floor(streams / 2));
  }

  #all(): CallbackJob[] {
    return [...this.#held.values()].flatMap((jobs) => [...jobs]);
  }

  #hold(held: HeldCallback, upload?: StoredUpload): CallbackJob {
    const job = new CallbackJob(this.#services, this.#files, held, upload);
    this.#held.set(job.tenant, (this.#held.get(job.tenant) ?? new Set<CallbackJob>()).add(job));
    this.#heldCount++;
    if (this.#stopping) job.cutShort();
    return job;
  }

  #start(job: CallbackJob): void {
    const transcribed = (): void => {
      this.#running.delete(job);
      this.wake();
    };
    this.#waiting.delete(job);
    this.#running.add(job);
    job
      .run(transcribed)
      .catch((thrown) => toClientError(thrown, this.#services.log))
      .finally(() => {
        const others = this.#held.get(job.tenant);
        others?.delete(job);
        this.#heldCount--;
        if (others?.size === 0) this.#held.delete(job.tenant);
        transcribed();
      });
  }
}
