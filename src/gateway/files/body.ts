import type { Config } from '../../config/schema.js';
import { BelayError } from '../../protocol/errors.js';
import type { IncomingRequest } from '../http/transport.js';

export const MIB = 1024 * 1024;

export const tooLarge = ({ files }: Config): BelayError =>
  new BelayError('TOO_LARGE', `the file is larger than the limit of ${files.maxUploadMiB} MiB: compress or split it`);

/**
 * A request's body, read only as fast as it is taken. It throws past the size limit, and when the sender keeps the
 * reader waiting. `wrappingBytes` is what the body may hold besides the file.
 */
export async function* uploadedBytes(
  { body, headers }: IncomingRequest,
  config: Config,
  wrappingBytes = 0,
): AsyncGenerator<Buffer> {
  const maxBytes = config.files.maxUploadMiB * MIB + wrappingBytes;
  if (Number(headers['content-length']) > maxBytes) throw tooLarge(config);

  const { idleTimeoutMs } = config.session;
  let waiting = true;
  const idle = setTimeout(() => {
    if (waiting) body.destroy(new BelayError('NET-0001', `the upload stopped for ${idleTimeoutMs / 1000} s`));
  }, idleTimeoutMs);
  try {
    let received = 0;
    for await (const bytes of body) {
      received += bytes.length;
      if (received > maxBytes) throw tooLarge(config);
      waiting = false;
      yield bytes;
      waiting = true;
      idle.refresh();
    }
  } finally {
    clearTimeout(idle);
  }
}
