import { json } from 'node:stream/consumers';
import { Upload } from '../../audio/files/upload.js';
import type { Config } from '../../config/schema.js';
import { OutboundError } from '../../outbound/client.js';
import { parsed } from '../../protocol/common.js';
import { BelayError } from '../../protocol/errors.js';
import { linkBody } from '../../protocol/files.js';
import { bodyBytes, bounded, JSON_LIMIT, type SizeLimit } from '../http/body.js';
import type { IncomingRequest } from '../http/transport.js';
import type { Services } from '../services.js';
import { MIB } from '../streams/budget.js';

const HEAD_BYTES = 256;
/** A download goes at the recognizers' pace, and may wait for them. */
const DOWNLOAD_WITHIN_MS = 6 * 3_600_000;

const JSON_START = /^\s*\{\s*("\w+"\s*:|\}\s*$)/;
const MAY_BECOME_JSON = /^\s*(\{\s*("\w*"?\s*)?)?$/;
const FORM_START = /^--.+\r\ncontent-/i;

/** `wrappingBytes` is what a body may hold besides the file. */
export function uploadLimit({ files: { maxUploadMiB } }: Config, wrappingBytes = 0): SizeLimit {
  const refusal = `the file is larger than the limit of ${maxUploadMiB} MiB: compress or split it`;
  return { maxBytes: maxUploadMiB * MIB + wrappingBytes, refusal };
}

export const uploadedBytes = (request: IncomingRequest, config: Config, wrappingBytes = 0): AsyncIterable<Buffer> =>
  bodyBytes(request, uploadLimit(config, wrappingBytes), config.session.idleTimeoutMs);

/** Clients label bodies carelessly, so the first bytes decide. A form is refused. */
export async function linkOrFile({ finished }: IncomingRequest, body: AsyncIterable<Buffer>): Promise<URL | Upload> {
  const upload = new Upload(body);
  void finished.then(() => upload.close());
  const utf8 = new TextDecoder();
  const head = utf8.decode(await upload.peek(HEAD_BYTES, (start) => !MAY_BECOME_JSON.test(utf8.decode(start))));
  if (!FORM_START.test(head)) return JSON_START.test(head) ? linkIn(upload) : upload;
  throw new BelayError('BAD_REQUEST', "this path takes no form: send the file's own bytes as the body");
}

async function linkIn(body: Upload): Promise<URL> {
  const value = await json(bounded(body, JSON_LIMIT)).catch((error) => {
    if (!(error instanceof SyntaxError)) throw error;
    throw new BelayError('BAD_REQUEST', 'the body starts as JSON, but is not: send {"url": "..."}, or a file');
  });
  return new URL(parsed(linkBody, value, 'BAD_REQUEST').url);
}

/** A link's bytes, within the limits for uploads. Nothing is requested until they are read. */
export async function* downloadedBytes(services: Services, link: URL, signal: AbortSignal): AsyncGenerator<Buffer> {
  const { files, session } = services.config;
  const bounds = { idleMs: session.idleTimeoutMs, totalMs: DOWNLOAD_WITHIN_MS, signal };
  try {
    yield* services.outbound.download(link, files.maxUploadMiB * MIB, bounds);
  } catch (error) {
    throw linkRefusal(services, error);
  }
}

export function linkRefusal({ config }: Services, error: unknown): unknown {
  if (!(error instanceof OutboundError)) return error;
  if (error.kind === 'too-large') return new BelayError('TOO_LARGE', uploadLimit(config).refusal);
  if (error.kind === 'refused') return new BelayError('BAD_REQUEST', `url is not allowed: ${error.message}`);
  return new BelayError('REMOTE_CONTENT_ERROR', `the download of url ${error.kind}: ${error.message}`);
}
