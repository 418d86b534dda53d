import { hkdfSync } from 'node:crypto';
import { CompactEncrypt, compactDecrypt } from 'jose';
import { BelayError } from '../protocol/errors.js';
import type { CallbackRef, StoredCallback, TakenCallback } from '../store/callbacks.js';
import { type StoreLink, storeUnavailable } from '../store/link.js';
import { Outbox } from '../store/outbox.js';
import { inParts } from '../store/store.js';
import type { Logger } from '../telemetry/logger.js';
import { acceptedSecrets, type Secrets } from './secrets.js';
import type { Principal } from './tokens.js';

const JOBS_PER_CALL = 500;

/** All that any gateway needs to serve a request with a callback. Its links hold secrets, so it is stored sealed. */
export interface CallbackOrder {
  readonly id: string;
  readonly principal: Principal;
  /** The request's query string. */
  readonly query: string;
  /** Null for an upload, which only the gateway that accepted it has. */
  readonly link: string | null;
  readonly traceparent: string | undefined;
  readonly acceptedAtMs: number;
}

export interface HeldCallback extends Pick<TakenCallback, 'losses' | 'begun'> {
  readonly order: CallbackOrder;
  /** Fires if another gateway has taken it, as after a long pause of this one. */
  readonly taken: AbortSignal;
}

const refOf = ({ id, principal }: CallbackOrder): CallbackRef => ({ id, tenant: principal.tenant });

const keyOf = (secret: string): Uint8Array => new Uint8Array(hkdfSync('sha256', secret, '', 'belay callback job', 32));

/** This gateway's side of the shared queue of callbacks. It seals orders, and renews the jobs that it holds. */
export class CallbackQueue {
  readonly #link: StoreLink;
  readonly #secrets: Secrets;
  readonly #logger: Logger;
  readonly #held = new Map<string, { readonly job: StoredCallback; readonly taken: AbortController }>();
  /** Jobs that are over, until the store has heard so. */
  readonly #finished: Outbox<CallbackRef>;

  constructor(link: StoreLink, secrets: Secrets, logger: Logger) {
    this.#link = link;
    this.#secrets = secrets;
    this.#logger = logger;
    this.#finished = new Outbox(link, {
      write: (store, jobs) => Promise.all(jobs.map((job) => store.callbacks.remove(job))),
      perCall: JOBS_PER_CALL,
      keyOf: ({ id }) => id,
    });
    link.on('renew', () => void this.#renew());
  }

  /** Stores the order, or throws the refusal. An upload is held by this gateway, and a link waits for any. */
  async add(order: CallbackOrder, max: number): Promise<HeldCallback | undefined> {
    const job = { ...refOf(order), sealed: await this.#seal(order) };
    const holder = order.link === null ? this.#link.gateway : null;
    const { reachable } = this.#link;
    const added = await this.#link.ask((store) => store.callbacks.add(job, holder, max));
    // A call that got no answer may still have been made.
    if (reachable && !added) this.#finished.hold(refOf(order));
    if (!added) throw storeUnavailable();
    if (added.answer) return holder ? this.#hold({ ...job, losses: 0, begun: false }, order) : undefined;
    throw new BelayError('TOO_MANY_CALLBACKS', `the tenant has ${max} requests waiting for their callbacks`, 5);
  }

  /** It takes none just after an outage, when the holders of lapsed jobs may be about to renew them. */
  async take(exceptTenants: readonly string[]): Promise<HeldCallback | undefined> {
    while (this.#link.intact) {
      const job = (await this.#link.ask((store) => store.callbacks.take(this.#link.gateway, exceptTenants)))?.answer;
      if (!job) break;
      if (this.#held.has(job.id) || this.#finished.has(job.id)) continue;
      const order = await this.#open(job.sealed);
      if (order?.id === job.id) return this.#hold(job, order);
      const line = { request: job.id, tenant: job.tenant };
      this.#logger.error(line, 'a callback was dropped: it was sealed with a secret that this gateway lacks');
      await this.#finished.send(job);
    }
    return undefined;
  }

  async finish({ order }: HeldCallback): Promise<void> {
    this.#held.delete(order.id);
    await this.#finished.send(refOf(order));
  }

  /** If the store is down, the job's lease lapses instead. */
  async handBack({ order }: HeldCallback): Promise<void> {
    this.#held.delete(order.id);
    await this.#link.ask((store) => store.callbacks.handBack(this.#link.gateway, refOf(order)));
  }

  #hold({ losses, begun, ...job }: TakenCallback, order: CallbackOrder): HeldCallback {
    const taken = new AbortController();
    this.#held.set(job.id, { job, taken });
    return { order, losses, begun, taken: taken.signal };
  }

  async #renew(): Promise<void> {
    const { gateway } = this.#link;
    for (const part of inParts([...this.#held.values()], JOBS_PER_CALL)) {
      const jobs = part.map(({ job }) => job);
      const holds = (await this.#link.ask((store) => store.callbacks.renew(gateway, jobs)))?.answer ?? [];
      for (const [index, { job, taken }] of part.entries()) {
        if (!this.#held.has(job.id)) continue;
        if (holds[index] === 'taken') taken.abort();
        if (holds[index] === 'missing') void this.#link.ask((store) => store.callbacks.add(job, gateway, null));
      }
    }
  }

  #seal(order: CallbackOrder): Promise<string> {
    return new CompactEncrypt(Buffer.from(JSON.stringify(order)))
      .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
      .encrypt(keyOf(this.#secrets.current));
  }

  async #open(sealed: string): Promise<CallbackOrder | undefined> {
    for (const secret of acceptedSecrets(this.#secrets)) {
      const opened = await compactDecrypt(sealed, keyOf(secret)).catch(() => undefined);
      if (opened) return JSON.parse(Buffer.from(opened.plaintext).toString());
    }
    return undefined;
  }
}
