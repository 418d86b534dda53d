import { PACE_MARGIN } from '../../contract/job.js';
import type { LegFailure } from '../../contract/leg.js';
import type { JobOptions, OfflineResult } from '../../protocol/sherpa-offline.js';
import { within } from '../../store/deadline.js';
import { maxJobMs, type OfflineProfile } from '../canary/spec.js';
import type { Backend } from '../servers/backend.js';
import type { SentJob } from '../servers/pace.js';
import type { PoolSlot } from '../sharing/pool-slot.js';
import { BackendFault } from '../wire/connection.js';
import { JobConnection } from '../wire/job-connection.js';

const WATCH_EVERY_MS = 200;
/** Pings find a frozen backend, so a job's deadline can be generous. */
const LEAST_DEADLINE_MS = 2000;
const IDLE_PING_WITHIN_MS = 4000;
const OVERDUE = new BackendFault('stalled', 'it has stopped decoding');

/** `rejected`: the server says that it failed on this audio. `overdue`: it answers pings, but not the job. */
export type Loss = LegFailure | 'rejected' | 'overdue';

/** `withdrawn`: this gateway took the job back, or the server skipped it. Nothing is wrong with either. */
export type Attempt = OfflineResult | 'withdrawn' | Loss;

/** The connection to an offline backend in one slot. It runs a job at a time, and watches over it. */
export class JobSocket {
  readonly slot: PoolSlot;
  readonly backend: Backend;
  readonly profile: OfflineProfile;
  readonly #use: 'kept' | 'oneJob';
  #connection: JobConnection | undefined;
  #sent: SentJob | undefined;
  #closed = false;

  constructor(slot: PoolSlot, use: 'kept' | 'oneJob') {
    this.slot = slot;
    this.#use = use;
    this.backend = slot.backend;
    this.profile = slot.backend.profile as OfflineProfile;
  }

  /** It has a connection that can take a job. */
  get ready(): boolean {
    return this.#connection !== undefined && !this.#connection.fault;
  }

  /** Tells whether it is ready. If not, its backend has been told why. */
  async connect(): Promise<boolean> {
    const { backend } = this;
    for (let refusals = 0; backend.usable && !this.#closed; refusals++) {
      const fault = await this.#handshake();
      if (!fault) return this.ready;
      if (!(await backend.refused(fault, refusals))) break;
    }
    return false;
  }

  /** `patience` multiplies the deadline. Never rejects. */
  async run(samples: Int16Array, sampleRate: number, patience: number, options: JobOptions): Promise<Attempt> {
    const connection = this.#connection;
    const { jobPace } = this.backend;
    const { takesOptions } = this.profile.flavour;
    // A stock server would queue an interim like any other job.
    const noSpareTime = options.priority === 'interim' && !takesOptions && jobPace.sent.size > 0;
    if (!connection || connection.fault || noSpareTime) return 'withdrawn';

    const sent = { seconds: samples.length / sampleRate, sentAtMs: performance.now() };
    jobPace.sent.add(sent);
    this.#sent = sent;
    const replying = connection.request(samples, sampleRate, takesOptions ? options : undefined);
    let reply = await within(WATCH_EVERY_MS, replying);
    while (reply === undefined) {
      void this.#watch(connection, sent, patience);
      reply = await within(WATCH_EVERY_MS, replying);
    }
    this.#sent = undefined;
    jobPace.sent.delete(sent);
    if (this.#closed) return 'withdrawn';
    return typeof reply === 'string' ? this.#read(reply, sent) : this.#lose(reply);
  }

  /** Takes the job back, if the server allows that. `run` resolves either way. */
  withdraw(evenIfBegun = false): void {
    if (this.profile.flavour.takesOptions) this.#connection?.cancel(evenIfBegun);
  }

  /** Its job is no longer wanted. */
  drop(): void {
    if (this.#use === 'kept') this.withdraw(true);
    else this.close();
  }

  /** Drops any job, and frees the slot for its owner to release. */
  close(): void {
    this.#closed = true;
    this.#connection?.close();
  }

  sweep(): void {
    if (this.#sent || !this.ready || (this.#connection?.unansweredPingMs() ?? 0) < IDLE_PING_WITHIN_MS) return;
    this.#connection?.abandon(new BackendFault('died', 'it does not answer pings'));
  }

  async #handshake(): Promise<BackendFault | undefined> {
    const handshake = this.slot.connect();
    void handshake.then(async (outcome) => {
      if (outcome instanceof BackendFault) return;
      const connection = new JobConnection(outcome, () => this.backend.draining());
      this.#connection = connection;
      if (this.#closed) connection.close();
      await outcome.closed;
      queueMicrotask(() => this.#lostWhileIdle(connection));
    });
    const outcome = await within(this.#pingPatienceMs, handshake);
    if (outcome === undefined) return new BackendFault('stalled', 'it does not answer a handshake');
    return outcome instanceof BackendFault ? outcome : undefined;
  }

  #lostWhileIdle({ fault }: JobConnection): void {
    if (this.#closed || this.#sent) return;
    if (fault) this.backend.failed(fault);
    this.slot.user.leave();
  }

  /** Longer when there is no other backend, since giving up early would only throw away this one's work. */
  get #pingPatienceMs(): number {
    const { backends } = this.slot.pool;
    const { stallMs } = backends.services;
    return backends.candidates(this.backend).length > 0 ? stallMs : stallMs + IDLE_PING_WITHIN_MS;
  }

  async #watch(connection: JobConnection, sent: SentJob, patience: number): Promise<void> {
    const { id, jobPace } = this.backend;
    const { slots, stallMs } = this.slot.pool.backends.services;
    if (connection.unansweredPingMs() > this.#pingPatienceMs) {
      connection.abandon(new BackendFault('stalled', 'it does not answer pings'));
      return;
    }
    const allowedMs = (queuedMs: number): number =>
      stallMs + patience * Math.max(LEAST_DEADLINE_MS, PACE_MARGIN * (jobPace.longestMs + queuedMs));
    if (jobPace.waitedMs(sent) < allowedMs(0)) return;

    // Other gateways' jobs cannot be seen from here, so each of their slots is assumed to hold the longest possible one.
    const others = ((await slots.occupancy([id])).get(id) ?? 0) - slots.heldHere(id);
    const queuedMs = Math.max(0, others) * jobPace.decodeMs(maxJobMs(this.profile) / 1000);
    if (this.#sent !== sent || jobPace.waitedMs(sent) < allowedMs(queuedMs)) return;
    connection.abandon(OVERDUE);
  }

  #read(reply: string, sent: SentJob): Attempt {
    const { backend } = this;
    const result = this.profile.flavour.parse(reply);
    if (!result) {
      const fault = new BackendFault('broken', 'it sent something that is not a result');
      this.#connection?.abandon(fault);
      return this.#lose(fault);
    }
    if (result.draining) backend.draining();
    backend.fullAt(result.full_at);
    if (result.skipped) return 'withdrawn';
    if (result.error !== undefined) {
      // The audio may be at fault, or the backend. A canary tells which.
      void backend.check();
      return 'rejected';
    }
    const nowMs = performance.now();
    backend.pace.heard(nowMs - sent.sentAtMs, false, nowMs);
    backend.jobPace.decoded(sent, result.text.trim() !== '', result.decode_ms);
    backend.decoded(sent.sentAtMs);
    return result;
  }

  #lose(fault: BackendFault): Loss {
    if (fault.kind === 'stalled') this.backend.frozen(fault, { worthTrying: false });
    else this.backend.failed(fault);
    return fault === OVERDUE ? 'overdue' : fault.kind === 'full' ? 'died' : fault.kind;
  }
}
