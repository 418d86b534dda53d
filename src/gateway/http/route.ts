// A route is data: its endpoint, the scope that it needs, and a schema for each part of its request and reply. The
// router serves from that, and `/openapi.json` is written from it.
import { setImmediate } from 'node:timers/promises';
import type { z } from 'zod';
import { deepgramErrors, type ErrorShape } from '../../dialects/errors.js';
import type { Principal, Scope } from '../../tenancy/tokens.js';
import type { RequestNote } from './request-note.js';
import type { IncomingRequest, Reply, SizedBody, Upgrade } from './transport.js';

/** A request that has passed its route's scope and schemas. */
export interface Call<S extends Scope | null = Scope, Params = unknown, Query = unknown, Body = unknown> {
  readonly request: IncomingRequest;
  /** It has read the query. A route that takes its options from a form gives it those too. */
  readonly note: RequestNote;
  readonly principal: S extends Scope ? Principal : null;
  readonly params: Params;
  readonly query: Query;
  readonly body: Body;
  /** Logs an admin's change, with the key or token that made it. */
  audit(message: string, fields: object): void;
}

/** By status, with a schema for each media type. Errors need not be listed. */
type Replies = Record<number, { description: string; content?: Readonly<Record<string, z.ZodType>> }>;

interface Description<Params, Query, Body> {
  readonly summary: string;
  /** Unless given, a route that needs `stt:admin` is on the admin port, and any other on the public one. */
  readonly port?: 'public' | 'admin' | 'both';
  /** Is given the path's parameters, percent-decoded. */
  readonly params?: z.ZodType<Params>;
  /** A field that takes an array is given every value of its parameter. Any other is given the last, as a string. */
  readonly query?: z.ZodType<Query>;
  /** A small JSON body, which the router reads. An empty body counts as `{}`. */
  readonly body?: z.ZodType<Body>;
  /** Describes, by media type, a body that the handler reads itself. */
  readonly upload?: Readonly<Record<string, z.ZodType>>;
  readonly replies: Replies;
  /** Deepgram's, unless given. */
  readonly errors?: ErrorShape | undefined;
}

/** Either refuses by throwing a `BelayError`. Anything else that it throws is logged, and answered with a 500. */
type Handler<C> = { handle(call: C): Reply | Promise<Reply> } | { upgrade(call: C): Promise<Upgrade> };

export type Route = Description<unknown, unknown, unknown> &
  Handler<Call<Scope | null>> & {
    readonly method: string;
    readonly path: string;
    /** Matches the paths that it serves, with a named group for each parameter. */
    readonly pattern: RegExp;
    readonly scope: Scope | null;
    readonly errors: ErrorShape;
  };

/** A path is as OpenAPI writes it: `/admin/sessions/{id}`. A null scope needs no token. */
export function route<S extends Scope | null, Params, Query, Body>(
  endpoint: `${'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'} ${string}`,
  scope: S,
  spec: Description<Params, Query, Body> & Handler<Call<S, Params, Query, Body>>,
): Route {
  const [method, path = ''] = endpoint.split(' ');
  const pattern = new RegExp(`^${path.replaceAll('.', '\\.').replace(/\{(\w+)\}/g, '(?<$1>[^/]+)')}$`);
  const { port = scope === 'stt:admin' ? 'admin' : 'public', errors = deepgramErrors } = spec;
  return { ...spec, method, path, pattern, scope, port, errors } as Route;
}

export const okJson = (description: string, schema: z.ZodType, status = 200): Replies => ({
  [status]: { description, content: { 'application/json': schema } },
});

export const NO_CONTENT: Reply = { status: 204 };

export function json(value: unknown, status = 200, headers: Record<string, string> = {}): Reply {
  return { status, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify(value) };
}

/** For a reply that holds a credential, which no cache may keep. */
export const secretJson = (value: unknown, status = 200): Reply => json(value, status, { 'cache-control': 'no-store' });

export function text(body: string, status = 200, mediaType = 'text/plain'): Reply {
  return { status, headers: { 'content-type': `${mediaType}; charset=utf-8` }, body };
}

/** A slice ends at whichever comes first, and then other work may run. */
const SLICE_CHARS = 64 * 1024;
const SLICE_MS = 2;

function* slices(parts: Iterable<string>): Generator<Buffer> {
  let text = '';
  let deadline = performance.now() + SLICE_MS;
  for (const part of parts) {
    text += part;
    if (text.length < SLICE_CHARS && performance.now() < deadline) continue;
    yield Buffer.from(text);
    text = '';
    deadline = performance.now() + SLICE_MS;
  }
  yield Buffer.from(text);
}

/**
 * A body that is never whole in memory, and never holds the event loop for long. A long one is rendered twice, first to
 * learn its length, so `render` must give as many bytes each time.
 */
export async function slicedBody(render: () => Iterable<string>): Promise<Uint8Array | SizedBody> {
  const start: Buffer[] = [];
  let length = 0;
  for (const slice of slices(render())) {
    length += slice.length;
    if (length <= SLICE_CHARS) start.push(slice);
    await setImmediate();
  }
  return length <= SLICE_CHARS ? Buffer.concat(start) : { length, parts: slices(render()) };
}
