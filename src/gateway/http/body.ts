import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { createGunzip, createInflate } from 'node:zlib';
import { BelayError } from '../../protocol/errors.js';
import type { IncomingRequest } from './transport.js';

/** Brotli and Zstandard are left out: the sender chooses their window, which can take many megabytes (G9). */
const CODINGS = ['gzip', 'x-gzip', 'deflate'];

export interface SizeLimit {
  readonly maxBytes: number;
  /** What the sender of more is told. */
  readonly refusal: string;
}

/**
 * A request's body, inflated, and read only as fast as it is taken. The limit holds before and after inflating, and the
 * sender may keep the reader waiting for `idleMs`. What the headers rule out is refused at once.
 */
export function bodyBytes(request: IncomingRequest, limit: SizeLimit, idleMs: number): AsyncIterable<Buffer> {
  if (Number(request.headers['content-length']) > limit.maxBytes) throw new BelayError('TOO_LARGE', limit.refusal);
  const sent = bounded(arriving(request, idleMs), limit);
  const coding = request.headers['content-encoding']?.toLowerCase() || 'identity';
  if (coding === 'identity') return sent;
  if (CODINGS.includes(coding)) return bounded(inflated(sent, coding), limit);
  throw new BelayError('UNSUPPORTED_MEDIA', 'Content-Encoding must be gzip or deflate, or be left out');
}

async function* arriving({ body }: IncomingRequest, idleMs: number): AsyncGenerator<Buffer> {
  let waiting = true;
  const idle = setTimeout(() => {
    if (waiting) body.destroy(new BelayError('NET-0001', `the upload stopped for ${idleMs / 1000} s`));
  }, idleMs);
  try {
    for await (const bytes of body) {
      waiting = false;
      yield bytes;
      waiting = true;
      idle.refresh();
    }
  } finally {
    clearTimeout(idle);
  }
}

export async function* bounded<T extends Uint8Array>(source: AsyncIterable<T>, limit: SizeLimit): AsyncGenerator<T> {
  let total = 0;
  for await (const bytes of source) {
    total += bytes.length;
    if (total > limit.maxBytes) throw new BelayError('TOO_LARGE', limit.refusal);
    yield bytes;
  }
}

/** The inflater is made at the first read, since nothing would close it if the request were refused before then. */
async function* inflated(sent: AsyncIterable<Buffer>, coding: string): AsyncGenerator<Buffer> {
  try {
    // A failure on either side comes out of the reading.
    yield* pipeline(sent, coding === 'deflate' ? createInflate() : createGunzip(), () => {});
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.startsWith('Z_')) throw error;
    throw new BelayError('BAD_REQUEST', `the body is not whole ${coding}, as its Content-Encoding says`);
  }
}

const MAX_JSON_BYTES = 64 * 1024;
export const JSON_LIMIT = { maxBytes: MAX_JSON_BYTES, refusal: `a JSON body may be ${MAX_JSON_BYTES} bytes at most` };
const JSON_WITHIN_MS = 10_000;

/** A proxy in front could read an ambiguous length differently, and see another request in the body. */
export function checkFraming({ headers }: IncomingRequest): void {
  const { 'content-length': length, 'transfer-encoding': coding } = headers;
  if (coding === undefined ? /^\d+$/.test(length ?? '0') : length === undefined && /^chunked$/i.test(coding)) return;
  throw new BelayError('BAD_REQUEST', 'send either one Content-Length or "Transfer-Encoding: chunked"');
}

export async function readJson(request: IncomingRequest): Promise<unknown> {
  const bytes = bodyBytes(request, JSON_LIMIT, JSON_WITHIN_MS);
  const late = setTimeout(() => {
    request.body.destroy(new BelayError('NET-0001', `a JSON body must come within ${JSON_WITHIN_MS / 1000} s`));
  }, JSON_WITHIN_MS);
  const body = await text(bytes).finally(() => clearTimeout(late));
  try {
    return JSON.parse(body.trim() || '{}');
  } catch {
    throw new BelayError('BAD_REQUEST', 'the body is not JSON');
  }
}
