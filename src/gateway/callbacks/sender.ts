import { createHmac, hkdfSync } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { OutboundError } from '../../outbound/client.js';
import type { CallbackOrder } from '../../tenancy/callback-queue.js';
import { acceptedSecrets, type Secrets } from '../../tenancy/secrets.js';
import type { Services } from '../services.js';

const FIRST_PAUSE_MS = 1000;
const MAX_PAUSE_MS = 300_000;
/** The pauses between them come to about an hour. */
const MAX_TRIES = 20;
const ANSWER_WITHIN_MS = 30_000;
const LAST_ANSWER_WITHIN_MS = 3000;

/** What is posted. Its parts can be read again and again, and give the same bytes. */
export interface CallbackReply {
  readonly headers: Readonly<Record<string, string>>;
  readonly length: number;
  readonly parts: Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
}

interface Destination {
  readonly url: URL;
  readonly method: 'POST' | 'PUT';
}

/** Exponential backoff with jitter, so that jobs that failed together do not retry together. */
export async function backOff(tries: number, signal: AbortSignal, maxMs = MAX_PAUSE_MS): Promise<void> {
  const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** (tries - 1), maxMs) * (0.8 + 0.4 * Math.random());
  await sleep(pauseMs, undefined, { signal }).catch(() => {});
}

/** Brings one reply to its receiver. */
export class CallbackSender {
  /** How many tries have failed. */
  failures = 0;
  givenUp = false;
  readonly #services: Services;
  readonly #order: CallbackOrder;
  readonly #destination: Destination;

  constructor(services: Services, order: CallbackOrder, destination: Destination) {
    this.#services = services;
    this.#order = order;
    this.#destination = destination;
  }

  /** Gives true once the reply is delivered or given up, and false if `signal` fired first. */
  async persist(reply: CallbackReply, signal: AbortSignal): Promise<boolean> {
    while (!signal.aborted) {
      if (await this.#try(reply, signal, ANSWER_WITHIN_MS)) return true;
      if (this.failures >= MAX_TRIES) {
        this.giveUp();
        return true;
      }
      await backOff(this.failures, signal);
    }
    return false;
  }

  /** One short try, for a gateway that is about to exit. */
  lastTry(reply: CallbackReply): Promise<boolean> {
    return this.#try(reply, new AbortController().signal, LAST_ANSWER_WITHIN_MS);
  }

  giveUp(): void {
    this.givenUp = true;
    this.#services.metrics.callbacks.add(1, { outcome: 'abandoned' });
    this.#services.log.warn(this.#line(), 'a callback was given up');
  }

  async #try(reply: CallbackReply, signal: AbortSignal, withinMs: number): Promise<boolean> {
    const { outbound, secrets, metrics, log } = this.#services;
    const { id, principal } = this.#order;
    const { url, method } = this.#destination;
    const signature = await signatureHeaders(secrets, principal.tenant, id, reply.parts);
    const headers = { ...reply.headers, ...signature, 'dg-request-id': id, 'content-length': String(reply.length) };
    try {
      await outbound.send(url, { method, headers, body: reply.parts }, { idleMs: withinMs, totalMs: withinMs, signal });
    } catch (error) {
      if (signal.aborted) return false;
      if (!(error instanceof OutboundError)) throw error;
      this.failures++;
      metrics.callbacks.add(1, { outcome: 'failed' });
      log.info({ ...this.#line(), cause: error.message }, 'a callback failed');
      return false;
    }
    metrics.callbacks.add(1, { outcome: 'delivered' });
    log.info(this.#line(), 'a callback was delivered');
    return true;
  }

  #line(): object {
    return { request: this.#order.id, tenant: this.#order.principal.tenant, failures: this.failures };
  }
}

/** Callbacks are signed as Standard Webhooks specifies, with a key for each tenant that comes from BELAY_SECRET. */
function keyOf(secret: string, tenant: string): Buffer {
  const root = Buffer.from(hkdfSync('sha256', secret, '', 'belay callback signature', 32));
  return createHmac('sha256', root).update(tenant).digest();
}

export const callbackSecret = ({ current }: Secrets, tenant: string): string =>
  `whsec_${keyOf(current, tenant).toString('base64')}`;

/** During a rotation there are two signatures, so that a receiver may hold either secret. */
async function signatureHeaders(
  secrets: Secrets,
  tenant: string,
  id: string,
  body: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
): Promise<Record<string, string>> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const macs = acceptedSecrets(secrets).map((secret) =>
    createHmac('sha256', keyOf(secret, tenant)).update(`${id}.${timestamp}.`),
  );
  for await (const bytes of body) for (const mac of macs) mac.update(bytes);
  const signatures = macs.map((mac) => `v1,${mac.digest('base64')}`);
  return { 'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': signatures.join(' ') };
}
