import { Readable } from 'node:stream';
import { type PrerecordedOptions, prerecordedOptions } from '../../dialects/deepgram/file.js';
import { deepgramErrors } from '../../dialects/errors.js';
import { BelayError, type ErrorCode } from '../../protocol/errors.js';
import type { HeldCallback } from '../../tenancy/callback-queue.js';
import type { FileJobs } from '../files/jobs.js';
import { transcribePrerecorded } from '../files/prerecorded.js';
import { downloadedBytes, type HashedBytes, hashed } from '../files/source.js';
import type { Spool } from '../files/spool.js';
import { parsedOptions } from '../http/query.js';
import { RequestNote } from '../http/request-note.js';
import { type Services, toClientError } from '../services.js';
import { backOff, type CallbackReply, CallbackSender } from './sender.js';

/** A file is given up once this many gateways have died while they held it, since it may be what kills them. */
const MAX_LOSSES = 3;
/** After this long, an error is reported and not waited out. */
const RETRY_FOR_MS = 24 * 3_600_000;
const MAX_PAUSE_MS = 30_000;
/** The gateway that accepted a job may have read a new `outbound.allow` this long before this one does. */
const RELOAD_LAG_MS = 5 * 60_000;
/** How many times a file is tried, for the errors that a client would try again after. */
const TRIES: Partial<Record<ErrorCode, number>> = {
  STREAM_LIMIT: Infinity,
  RATE_LIMIT: Infinity,
  NO_CAPACITY: Infinity,
  STORE_UNAVAILABLE: Infinity,
  PLAN_MISSING: Infinity,
  NO_BACKEND: 8,
  SUPERSEDED: 3,
  INCOMPLETE: 2,
};

export interface StoredUpload extends HashedBytes {
  readonly spool: Spool;
}

const lost = (why: string): BelayError => new BelayError('REQUEST_LOST', `${why}: send the request again`);

/**
 * One request with a callback, on the gateway that holds it. The reply stays here until it is delivered, since no text
 * may be in Redis (G11). Every try on any gateway has the request's id as its session's, and so is metered once (G7).
 */
export class CallbackJob {
  readonly tenant: string;
  /** There is a Redis, through which another gateway can take the job. */
  readonly #shared: boolean;
  readonly #services: Services;
  readonly #files: FileJobs;
  readonly #held: HeldCallback;
  readonly #upload: StoredUpload | undefined;
  readonly #replySpool: Spool;
  readonly #stopped = new AbortController();
  #note: RequestNote;
  #sender: CallbackSender | undefined;
  #pausing = false;
  #metered: boolean;

  constructor(services: Services, files: FileJobs, held: HeldCallback, upload?: StoredUpload) {
    this.tenant = held.order.principal.tenant;
    this.#shared = services.config.redis.url !== undefined;
    this.#services = services;
    this.#files = files;
    this.#held = held;
    this.#upload = upload;
    this.#replySpool = files.spool(this.tenant);
    this.#note = this.#freshNote();
    this.#metered = held.begun;
    held.taken.addEventListener('abort', () => this.cutShort());
  }

  /** A drain need not wait for a job that is between tries, if another gateway can do it all again. */
  get movable(): boolean {
    return this.#redoable && (this.#pausing || (this.#sender?.failures ?? 0) > 0);
  }

  get #redoable(): boolean {
    return this.#shared && !this.#upload;
  }

  cutShort(): void {
    this.#stopped.abort(lost('its gateway shut down before the file was done'));
  }

  /** Calls `transcribed` when only the delivery is left. */
  async run(transcribed: () => void): Promise<void> {
    const queue = this.#services.tenancy.callbacks;
    // After a fault of our own the job is dropped, or it would come round for ever.
    let over = true;
    try {
      over = await this.#serve(transcribed);
    } finally {
      const { record } = this.#note;
      if (record && this.#sender?.givenUp) this.#services.tenancy.requests.add({ ...record, callback: 'abandoned' });
      await (over ? queue.finish(this.#held) : queue.handBack(this.#held));
      await Promise.all([this.#upload?.spool.close(), this.#replySpool.close()]);
    }
  }

  /** Gives false if the job is left to another gateway. */
  async #serve(transcribed: () => void): Promise<boolean> {
    const { order, taken } = this.#held;
    const { signal } = this.#stopped;
    const options = parsedOptions(prerecordedOptions, new URLSearchParams(order.query));
    const destination = { url: new URL(options.callback ?? ''), method: options.callback_method ?? 'POST' };
    const outcome = await this.#outcome(options, destination.url);
    await this.#upload?.spool.close();
    transcribed();
    if (taken.aborted || (signal.aborted && this.#redoable && outcome instanceof BelayError)) return false;

    const reply = outcome instanceof BelayError ? this.#failure(outcome) : outcome;
    this.#sender = new CallbackSender(this.#services, order, destination);
    if (await this.#sender.persist(reply, signal)) return true;
    if (taken.aborted) return false;
    if (await this.#sender.lastTry(reply)) return true;
    if (this.#shared) return false;
    this.#sender.giveUp();
    return true;
  }

  async #outcome(options: PrerecordedOptions, callback: URL): Promise<CallbackReply | BelayError> {
    const { order, losses } = this.#held;
    const { signal } = this.#stopped;
    if (order.link === null && !this.#upload) return lost('the upload was lost with the gateway that held it');
    if (losses >= MAX_LOSSES) return lost(`${losses} gateways were lost while they worked on it`);
    const failures = new Map<ErrorCode, number>();
    while (!signal.aborted) {
      try {
        this.#note = this.#freshNote();
        await this.#checkStillAllowed(callback);
        return await this.#transcribe(options);
      } catch (thrown) {
        if (signal.aborted) break;
        const error = toClientError(thrown, this.#services.log.child({ request: order.id }));
        const tries = (failures.get(error.code) ?? 0) + 1;
        failures.set(error.code, tries);
        if (tries >= (TRIES[error.code] ?? 1) || Date.now() - order.acceptedAtMs > RETRY_FOR_MS) return error;
        await this.#pause(tries);
      }
    }
    return signal.reason;
  }

  async #pause(tries: number): Promise<void> {
    this.#pausing = true;
    await backOff(tries, this.#stopped.signal, MAX_PAUSE_MS);
    this.#pausing = false;
  }

  /** Nothing is fetched for a key that has been deleted since, nor billed for a reply that may not be sent. */
  async #checkStillAllowed(callback: URL): Promise<void> {
    const { outbound, tenancy } = this.#services;
    const { link, principal, acceptedAtMs } = this.#held.order;
    const urls = link === null ? [callback] : [callback, new URL(link)];
    for (let tries = 1; !urls.every((url) => outbound.lists(url)); tries++) {
      if (Date.now() - acceptedAtMs > RELOAD_LAG_MS) {
        const option = outbound.lists(callback) ? 'url' : 'callback';
        throw new BelayError('BAD_REQUEST', `the origin of ${option} is no longer in the gateway's outbound.allow`);
      }
      await this.#pause(tries);
      this.#stopped.signal.throwIfAborted();
    }
    const refusal = tenancy.rules.refusalOf(principal);
    if (refusal) throw refusal;
  }

  async #transcribe(options: PrerecordedOptions): Promise<CallbackReply> {
    const { id: requestId, principal, link, traceparent, query } = this.#held.order;
    const request = { headers: { traceparent }, search: new URLSearchParams(query) };
    const requester = { principal, requestId, note: this.#note, request };
    const over = new AbortController();
    const signal = AbortSignal.any([this.#stopped.signal, over.signal]);
    const finished = new Promise<void>((resolve) => over.signal.addEventListener('abort', () => resolve()));
    try {
      const job = await this.#files.openAccepted(requester, signal, finished, this.#upload?.spool);
      const source = this.#upload ?? hashed(downloadedBytes(this.#services, new URL(link ?? ''), signal));
      const { headers, body } = await transcribePrerecorded(this.#services, job, options, source);
      if (body instanceof Uint8Array) return { headers, length: body.length, parts: [body] };
      await this.#upload?.spool.close();
      // A receiver may be down for an hour, which is too long to keep a long reply in memory.
      const parts = await this.#replySpool.keep(Readable.from(body.parts)).catch(() => {
        throw lost('its gateway had no room on disk for the reply');
      });
      return { headers, length: body.length, parts };
    } finally {
      this.#metered ||= this.#note.admitted;
      over.abort();
    }
  }

  /** Leaves a record, and takes back what any gateway had metered: a file that gets an error is not paid for. */
  #failure(error: BelayError): CallbackReply {
    const { tenancy, log, metrics } = this.#services;
    const { id, principal } = this.#held.order;
    const { code: outcome, message } = error;
    // No refund after running out of quota, or a tenant could retry the same file for ever at no cost.
    const spentQuota = outcome === 'QUOTA_SPENT' && this.#note.admitted;
    if (this.#metered && !spentQuota) tenancy.leases.refundFile(id, principal, this.#note.tags());
    if (!this.#note.admitted) {
      this.#note.record = this.#note.refusal(principal, 'file', outcome, message);
      tenancy.requests.add(this.#note.record);
      metrics.refused(outcome);
      log.info({ request: id, tenant: this.tenant, outcome, cause: message }, 'request refused');
    }
    const body = Buffer.from(JSON.stringify(deepgramErrors.body(error, id)));
    return { headers: { 'content-type': 'application/json' }, length: body.length, parts: [body] };
  }

  #freshNote(): RequestNote {
    const { id, query } = this.#held.order;
    return new RequestNote(id, 'POST /v1/listen').read(new URLSearchParams(query), prerecordedOptions);
  }
}
