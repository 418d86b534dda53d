// Turns the parts of a request into a route's typed input, or a refusal that names the part.

import type { z } from 'zod';
import { firstIssue } from '../../protocol/common.js';
import { BelayError, type ErrorCode } from '../../protocol/errors.js';
import { bodyBytes } from './body.js';
import type { IncomingRequest } from './transport.js';

export const MAX_JSON_BYTES = 64 * 1024;
const JSON_WITHIN_MS = 10_000;

export function parsed<T>(schema: z.ZodType<T>, input: unknown, code: ErrorCode): T {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  throw new BelayError(code, firstIssue(result.error));
}

/** The parameters of `path`, still percent-encoded, if it fits a template such as `/admin/sessions/{id}`. */
export function matchPath(template: string, path: string): [string, string][] | null {
  const wanted = template.split('/');
  const given = path.split('/');
  if (wanted.length !== given.length) return null;
  const params: [string, string][] = [];
  for (const [index, segment] of wanted.entries()) {
    const value = given[index] ?? '';
    if (segment.startsWith('{') && value !== '') params.push([segment.slice(1, -1), value]);
    else if (segment !== value) return null;
  }
  return params;
}

export function decodeParams(params: [string, string][]): Record<string, string> {
  try {
    return Object.fromEntries(params.map(([name, value]) => [name, decodeURIComponent(value)]));
  } catch {
    throw new BelayError('BAD_REQUEST', 'the path is not valid percent-encoded UTF-8');
  }
}

/** A proxy in front could read an ambiguous length differently, and see another request in the body. */
export function checkFraming({ headers }: IncomingRequest): void {
  const { 'content-length': length, 'transfer-encoding': coding } = headers;
  if (coding === undefined ? /^\d+$/.test(length ?? '0') : length === undefined && /^chunked$/i.test(coding)) return;
  throw new BelayError('BAD_REQUEST', 'send either one Content-Length or "Transfer-Encoding: chunked"');
}

export async function readJson(request: IncomingRequest): Promise<unknown> {
  const tooLarge = (): BelayError => new BelayError('TOO_LARGE', `a JSON body may be ${MAX_JSON_BYTES} bytes at most`);
  const chunks: Buffer[] = [];
  const late = setTimeout(() => {
    request.body.destroy(new BelayError('NET-0001', `a JSON body must come within ${JSON_WITHIN_MS / 1000} s`));
  }, JSON_WITHIN_MS);
  try {
    for await (const chunk of bodyBytes(request, { maxBytes: MAX_JSON_BYTES, idleMs: JSON_WITHIN_MS, tooLarge })) {
      chunks.push(chunk);
    }
  } finally {
    clearTimeout(late);
  }
  try {
    return JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)).trim() || '{}');
  } catch {
    throw new BelayError('BAD_REQUEST', 'the body is not JSON');
  }
}
