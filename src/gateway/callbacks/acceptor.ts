import { rawLayout } from '../../audio/format.js';
import { type PrerecordedOptions, prerecordedOrder } from '../../dialects/deepgram/file.js';
import { OutboundError } from '../../outbound/client.js';
import { BelayError } from '../../protocol/errors.js';
import type { CallbackOrder } from '../../tenancy/callback-queue.js';
import type { TempFile } from '../files/disk.js';
import type { FileJobs } from '../files/jobs.js';
import { choosePool } from '../files/pool-choice.js';
import { tooManyUploads } from '../files/queue.js';
import { linkOrFile, linkRefusal, refusalOf } from '../files/source.js';
import type { Call } from '../http/route.js';
import type { Services } from '../services.js';
import { leaving } from '../streams/endings.js';
import { poolFor } from '../streams/placement.js';
import { Tally } from '../tally.js';
import type { CallbackWorker } from './worker.js';

type Accept = (call: Call<'stt:listen', unknown, PrerecordedOptions>, sent: AsyncIterable<Buffer>) => Promise<void>;

/**
 * Gives the function that accepts a request with a callback. It refuses all that it can at once, since an error by
 * callback is easier to miss. It resolves once the store has the job, so that the job outlives this gateway.
 */
export function callbackAcceptor(services: Services, files: FileJobs, worker: CallbackWorker): Accept {
  const { tenancy, outbound } = services;
  const arriving = new Tally();

  async function acceptUpload(order: CallbackOrder, body: AsyncIterable<Buffer>): Promise<void> {
    const { tenant } = order.principal;
    const { streams } = tenancy.rules.limitsOf(tenant);
    if (arriving.of(tenant) >= streams) throw tooManyUploads(streams);
    if (!worker.hasRoomFor(tenant)) {
      throw new BelayError('NO_CAPACITY', 'this gateway holds as many uploads for callbacks as it can: try again', 5);
    }
    let upload: TempFile | undefined;
    arriving.add(tenant, 1);
    try {
      upload = await files.disk.store(tenant, body);
      if (upload.size === 0) throw new BelayError('DATA-0000', 'the file is empty');
      const held = await tenancy.callbacks.add(order, services.config.outbound.maxCallbacks);
      if (held) worker.addUpload(held, upload);
    } catch (error) {
      upload?.close();
      throw error;
    } finally {
      arriving.add(tenant, -1);
    }
  }

  return async (call, sent) => {
    const { requestId: id, principal, request } = call;
    if (services.draining) throw leaving();
    await outbound.check(new URL(call.query.callback ?? '')).catch((error) => {
      throw error instanceof OutboundError ? new BelayError('BAD_OPTION', `callback: ${error.message}`) : error;
    });
    const asked = choosePool(services, call, prerecordedOrder(call.query)).request;
    tenancy.rules.checkMayUse(principal.tenant, poolFor(services, principal.tenant, asked).name);
    try {
      rawLayout(asked.format, 'file');
    } catch (error) {
      throw refusalOf(error);
    }

    const body = await linkOrFile(sent);
    const { traceparent } = request.headers;
    const order = { id, principal, query: request.search.toString(), traceparent, acceptedAtMs: Date.now() };
    if (!(body instanceof URL)) return acceptUpload({ ...order, link: null }, body);
    await outbound.check(body).catch((error) => Promise.reject(linkRefusal(services, error)));
    await tenancy.callbacks.add({ ...order, link: body.href }, services.config.outbound.maxCallbacks);
    worker.wake();
  };
}
