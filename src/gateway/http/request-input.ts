// Turns the parts of a request into a route's typed input, or a refusal that names the part.
import type { z } from 'zod';
import { BelayError, type ErrorCode } from '../../protocol/errors.js';
import type { IncomingRequest } from './transport.js';

const MAX_JSON_BYTES = 64 * 1024;

export function parsed<T>(schema: z.ZodType<T>, input: unknown, code: ErrorCode): T {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new BelayError(code, [issue?.path.join('.'), issue?.message].filter(Boolean).join(': '));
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
  const length = headers['content-length'];
  if (length === undefined || (/^\d+$/.test(length) && headers['transfer-encoding'] === undefined)) return;
  throw new BelayError('BAD_REQUEST', 'send either one Content-Length or a Transfer-Encoding');
}

export async function readJson({ body }: IncomingRequest): Promise<unknown> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > MAX_JSON_BYTES) throw new BelayError('TOO_LARGE', `a JSON body may be ${MAX_JSON_BYTES} bytes at most`);
    chunks.push(chunk);
  }
  try {
    return JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)).trim() || '{}');
  } catch {
    throw new BelayError('BAD_REQUEST', 'the body is not JSON');
  }
}
