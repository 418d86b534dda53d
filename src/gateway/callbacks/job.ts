import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type PrerecordedOptions, prerecordedOptions } from '../../dialects/deepgram/file.js';
import { deepgramErrors } from '../../dialects/errors.js';
import { OutboundError } from '../../outbound/client.js';
import { BelayError, type ErrorCode } from '../../protocol/errors.js';
import type { HeldCallback } from '../../tenancy/callback-queue.js';
import type { TempFile } from '../files/disk.js';
import type { FileJobs } from '../files/jobs.js';
import { transcribePrerecorded } from '../files/transcribe.js';
import { parsedOptions } from '../http/query.js';
import { RequestNote } from '../http/request-note.js';
import type { Reply, SizedBody } from '../http/transport.js';
import { type Services, toClientError } from '../services.js';
import { signatureHeaders } from './signature.js';

/** A file is given up once this many gateways have died while they held it, since it may be what kills them. */
const MAX_LOSSES = 3;
/** After this long, an error is reported and not waited out. */
const RETRY_FOR_MS = 24 * 3_600_000;
const MAX_FILE_PAUSE_MS = 30_000;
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
  // Its pool may have been chosen before an engine had said which languages it knows.
  UNSUPPORTED_LANGUAGE: 2,
};

/** The pauses between them come to about an hour. */
const MAX_POSTS = 20;
const MAX_POST_PAUSE_MS = 300_000;
const ANSWER_WITHIN_MS = 30_000;
const LAST_ANSWER_WITHIN_MS = 3000;

/** What is posted. Its parts can be read again and again, and give the same bytes. */
type CallbackReply = SizedBody & Pick<Reply, 'headers'>;

const lost = (why: string): BelayError => new BelayError('REQUEST_LOST', `${why}: send the request again`);

/**
 * One request with a callback, on the gateway that holds it. The reply stays here until it is delivered, since no text
 * may be in Redis (G11). Every try on any gateway has the request's id as its session's, and so is metered once (G7).
 */
export class CallbackJob {
  readonly tenant: string;
  readonly #services: Services;
  readonly #files: FileJobs;
  readonly #held: HeldCallback;
  readonly #upload: TempFile | undefined;
  /** There is a Redis, through which another gateway can take the job. */
  readonly #shared: boolean;
  readonly #stopped = new AbortController();
  #storedReply: TempFile | undefined;
  #note: RequestNote;
  #pausing = false;
  #failedPosts = 0;
  #metered: boolean;

  constructor(services: Services, files: FileJobs, held: HeldCallback, upload?: TempFile) {
    this.tenant = held.order.principal.tenant;
    this.#services = services;
    this.#files = files;
    this.#held = held;
    this.#upload = upload;
    this.#shared = services.config.redis.url !== undefined;
    this.#note = this.#freshNote();
    this.#metered = held.begun;
    held.taken.addEventListener('abort', () => this.cutShort());
  }

  /** A drain need not wait for a job that is between tries, if another gateway can do it all again. */
  get movable(): boolean {
    return this.#shared && !this.#upload && (this.#pausing || this.#failedPosts > 0);
  }

  cutShort(): void {
    this.#stopped.abort(lost('its gateway shut down before the file was done'));
  }

  /** Calls `transcribed` when only the delivery is left. */
  async run(transcribed: () => void): Promise<void> {
    const queue = this.#services.tenancy.callbacks;
    const { order, taken } = this.#held;
    // After a fault of our own the job is dropped, or it would come round for ever.
    let over = true;
    try {
      const options = parsedOptions(prerecordedOptions, new URLSearchParams(order.query));
      const outcome = await this.#outcome(options);
      const failed = outcome instanceof BelayError;
      this.#upload?.close();
      transcribed();
      const redoElsewhere = taken.aborted || (failed && this.#stopped.signal.aborted && this.#shared && !this.#upload);
      over = !redoElsewhere && (await this.#deliver(failed ? this.#failure(outcome) : outcome, options));
    } finally {
      this.#upload?.close();
      this.#storedReply?.close();
      await (over ? queue.finish(this.#held) : queue.handBack(this.#held));
    }
  }

  async #outcome(options: PrerecordedOptions): Promise<CallbackReply | BelayError> {
    const { order, losses } = this.#held;
    const { signal } = this.#stopped;
    if (order.link === null && !this.#upload) return lost('the upload was lost with the gateway that held it');
    if (losses >= MAX_LOSSES) return lost(`${losses} gateways were lost while they worked on it`);
    const failures = new Map<ErrorCode, number>();
    while (!signal.aborted) {
      try {
        this.#note = this.#freshNote();
        await this.#checkStillAllowed(new URL(options.callback ?? ''));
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

  /** Exponential backoff with jitter, so that jobs that failed together do not retry together. */
  async #pause(tries: number, maxMs = MAX_FILE_PAUSE_MS): Promise<void> {
    const pauseMs = Math.min(1000 * 2 ** (tries - 1), maxMs) * (0.8 + 0.4 * Math.random());
    this.#pausing = true;
    await sleep(pauseMs, undefined, { signal: this.#stopped.signal }).catch(() => {});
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
    const { principal, link, traceparent, query } = this.#held.order;
    const request = { headers: { traceparent }, search: new URLSearchParams(query) };
    const job = await this.#files.open({ principal, note: this.#note, request }, this.#stopped.signal);
    try {
      const source = this.#upload ?? new URL(link ?? '');
      const { headers, body } = await transcribePrerecorded(this.#services, job, options, source);
      if (body instanceof Uint8Array) return { headers, length: body.length, parts: [body] };
      this.#upload?.close();
      // A receiver may be down for an hour, which is too long to keep a long reply in memory.
      this.#storedReply = await this.#files.disk.store(this.tenant, Readable.from(body.parts)).catch(() => {
        throw lost('its gateway had no room on disk for the reply');
      });
      return { headers, length: body.length, parts: this.#storedReply };
    } finally {
      this.#metered ||= this.#note.admitted;
      job.release();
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
      tenancy.requests.add(this.#note.refusal(principal, 'file', outcome, message));
      metrics.refusals.add(1, { reason: outcome });
      log.info({ request: id, tenant: this.tenant, outcome, cause: message }, 'request refused');
    }
    const body = Buffer.from(JSON.stringify(deepgramErrors.body(error, id)));
    return { headers: { 'content-type': 'application/json' }, length: body.length, parts: [body] };
  }

  /** Gives true once the reply is delivered or given up, and false if the job is left to another gateway. */
  async #deliver(reply: CallbackReply, options: PrerecordedOptions): Promise<boolean> {
    const { tenancy, metrics, log } = this.#services;
    const { signal } = this.#stopped;
    while (!signal.aborted && this.#failedPosts < MAX_POSTS) {
      if (await this.#post(reply, options, ANSWER_WITHIN_MS, signal)) return true;
      if (this.#failedPosts < MAX_POSTS) await this.#pause(this.#failedPosts, MAX_POST_PAUSE_MS);
    }
    if (this.#failedPosts < MAX_POSTS) {
      if (this.#held.taken.aborted) return false;
      // The gateway is about to exit, which leaves time for one short try.
      if (await this.#post(reply, options, LAST_ANSWER_WITHIN_MS, new AbortController().signal)) return true;
      if (this.#shared) return false;
    }
    metrics.callbacks.add(1, { outcome: 'abandoned' });
    log.warn(this.#logFields(), 'a callback was given up');
    if (this.#note.record) tenancy.requests.add({ ...this.#note.record, callback: 'abandoned' });
    return true;
  }

  /** Tells whether the receiver took it. */
  async #post(reply: CallbackReply, options: PrerecordedOptions, ms: number, signal: AbortSignal): Promise<boolean> {
    const { outbound, secrets, metrics, log } = this.#services;
    const { order } = this.#held;
    const { callback = '', callback_method: method = 'POST' } = options;
    const signature = await signatureHeaders(secrets, order, reply.parts);
    const headers = { ...reply.headers, ...signature, 'dg-request-id': order.id, 'content-length': `${reply.length}` };
    const limits = { idleMs: ms, totalMs: ms, signal };
    try {
      await outbound.send(new URL(callback), { method, headers, body: reply.parts }, limits);
    } catch (error) {
      if (signal.aborted) return false;
      if (!(error instanceof OutboundError)) throw error;
      this.#failedPosts++;
      metrics.callbacks.add(1, { outcome: 'failed' });
      log.info({ ...this.#logFields(), cause: error.message }, 'a callback failed');
      return false;
    }
    metrics.callbacks.add(1, { outcome: 'delivered' });
    log.info(this.#logFields(), 'a callback was delivered');
    return true;
  }

  #logFields(): object {
    return { request: this.#held.order.id, tenant: this.tenant, failures: this.#failedPosts };
  }

  #freshNote(): RequestNote {
    const { id, query } = this.#held.order;
    return new RequestNote('POST /v1/listen', id).read(new URLSearchParams(query), prerecordedOptions);
  }
}
