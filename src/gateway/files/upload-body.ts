import type { Config } from '../../config/schema.js';
import { BelayError } from '../../protocol/errors.js';
import { bodyBytes } from '../http/body.js';
import type { IncomingRequest } from '../http/transport.js';

export const MIB = 1024 * 1024;

export const tooLarge = ({ files }: Config): BelayError =>
  new BelayError('TOO_LARGE', `the file is larger than the limit of ${files.maxUploadMiB} MiB: compress or split it`);

/** An upload's bytes, within the limits for files. `wrappingBytes` is what the body may hold besides the file. */
export function uploadedBytes(request: IncomingRequest, config: Config, wrappingBytes = 0): AsyncIterable<Buffer> {
  return bodyBytes(request, {
    maxBytes: config.files.maxUploadMiB * MIB + wrappingBytes,
    idleMs: config.session.idleTimeoutMs,
    tooLarge: () => tooLarge(config),
  });
}
