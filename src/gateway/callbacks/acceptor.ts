import { rawLayout } from '../../audio/format.js';
import type { PrerecordedOptions } from '../../dialects/deepgram/file.js';
import { OutboundError } from '../../outbound/client.js';
import { BelayError } from '../../protocol/errors.js';
import type { CallbackOrder } from '../../tenancy/callback-queue.js';
import type { FileJobs } from '../files/jobs.js';
import { choosePool } from '../files/pool-choice.js';
import { fileOrderOf } from '../files/prerecorded.js';
import { hashed, linkOrFile, linkRefusal, refusalOf } from '../files/source.js';
import type { Call } from '../http/route.js';
import type { Services } from '../services.js';
import { leaving } from '../streams/endings.js';
import { poolFor } from '../streams/placement.js';
import type { CallbackWorker } from './worker.js';

type CallbackCall = Call<'stt:listen', unknown, PrerecordedOptions>;

/**
 * Accepts requests with a callback. It refuses all that it can at once, since an error by callback is easier to miss.
 */
export class CallbackAcceptor {
  readonly #services: Services;
  readonly #files: FileJobs;
  readonly #worker: CallbackWorker;
  /** The uploads that are still coming. */
  readonly #arriving = new Set<CallbackOrder>();

  constructor(services: Services, files: FileJobs, worker: CallbackWorker) {
    this.#services = services;
    this.#files = files;
    this.#worker = worker;
  }

  /** Resolves once the store has the job, so that it outlives this gateway. */
  async accept(call: CallbackCall, callback: URL, sent: AsyncIterable<Buffer>): Promise<void> {
    const services = this.#services;
    const { requestId: id, principal, request } = call;
    if (services.draining) throw leaving();
    await services.outbound.check(callback).catch((error) => {
      throw error instanceof OutboundError ? new BelayError('BAD_OPTION', `callback: ${error.message}`) : error;
    });
    const { request: asked, detection } = fileOrderOf(call.query);
    const choice = choosePool(services, call, asked, detection);
    const chosen = poolFor(services, principal.tenant, choice.request);
    services.tenancy.rules.checkMayUse(principal.tenant, chosen.name);
    try {
      rawLayout(asked.format, 'file');
    } catch (error) {
      throw refusalOf(error);
    }

    const body = await linkOrFile(sent);
    const { traceparent } = request.headers;
    const order = { id, principal, query: request.search.toString(), traceparent, acceptedAtMs: Date.now() };
    if (!(body instanceof URL)) return this.#acceptUpload({ ...order, link: null }, body);
    await services.outbound.check(body).catch((error) => Promise.reject(linkRefusal(services, error)));
    await services.tenancy.callbacks.add({ ...order, link: body.href }, services.config.outbound.maxCallbacks);
    this.#worker.wake();
  }

  async #acceptUpload(order: CallbackOrder, body: AsyncIterable<Buffer>): Promise<void> {
    const { tenancy, config } = this.#services;
    const { tenant } = order.principal;
    const { streams } = tenancy.rules.limitsOf(tenant);
    if ([...this.#arriving].filter(({ principal }) => principal.tenant === tenant).length >= streams) {
      throw new BelayError('STREAM_LIMIT', `this tenant may have ${streams} streams and uploads at once`);
    }
    if (!this.#worker.hasRoomFor(tenant)) {
      throw new BelayError('NO_CAPACITY', 'this gateway holds as many uploads for callbacks as it can: try again', 5);
    }
    const spool = this.#files.spool(tenant);
    this.#arriving.add(order);
    try {
      const arriving = hashed(body);
      const bytes = await spool.keep(arriving.bytes);
      if ((await bytes[Symbol.asyncIterator]().next()).done) throw new BelayError('DATA-0000', 'the file is empty');
      const sha256 = arriving.sha256();
      const held = await tenancy.callbacks.add(order, config.outbound.maxCallbacks);
      if (held) this.#worker.addUpload(held, { spool, bytes, sha256: () => sha256 });
    } catch (error) {
      await spool.close();
      throw error;
    } finally {
      this.#arriving.delete(order);
    }
  }
}
