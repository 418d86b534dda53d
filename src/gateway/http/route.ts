import { setImmediate } from 'node:timers/promises';
import type { z } from 'zod';
import type { ErrorShape } from '../../dialects/errors.js';
import type { Principal, Scope } from '../../tenancy/tokens.js';
import type { RequestNote } from './request-note.js';
import type { IncomingRequest, Reply, SizedBody, Upgrade } from './transport.js';

/** A request that has passed its route's scope and schemas. */
export interface Call<S extends Scope | null = Scope, Params = unknown, Query = unknown, Body = unknown> {
  readonly request: IncomingRequest;
  readonly requestId: string;
  /** It has read the query. A route that takes its options from a form gives it those too. */
  readonly note: RequestNote;
  readonly principal: S extends Scope ? Principal : null;
  readonly params: Params;
  readonly query: Query;
  readonly body: Body;
}

export interface ReplyDescription {
  readonly description: string;
  /** A schema for each media type. */
  readonly content?: Readonly<Record<string, z.ZodType>>;
}

interface Description<S, Params, Query, Body> {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** As OpenAPI writes it: `/admin/sessions/{id}`. */
  readonly path: string;
  readonly port: 'public' | 'admin' | 'both';
  /** Null needs no token. */
  readonly scope: S;
  readonly summary: string;
  /** Is given the path's parameters, percent-decoded. */
  readonly params?: z.ZodType<Params>;
  /** A field that takes an array is given every value of its parameter. Any other is given the last, as a string. */
  readonly query?: z.ZodType<Query>;
  /** A small JSON body, which the router reads. An empty body counts as `{}`. */
  readonly body?: z.ZodType<Body>;
  /** Describes, by media type, a body that the handler reads itself. */
  readonly upload?: Readonly<Record<string, z.ZodType>>;
  /** By status. Errors need not be listed. */
  readonly replies: Readonly<Record<number, ReplyDescription>>;
  /** Deepgram's, unless given. */
  readonly errors?: ErrorShape | undefined;
}

export interface HttpRoute<S extends Scope | null, Params, Query, Body> extends Description<S, Params, Query, Body> {
  /** Refuses by throwing a `BelayError`. Anything else that it throws is logged, and answered with a 500. */
  handle(call: Call<S, Params, Query, Body>): Reply | Promise<Reply>;
}

export interface SocketRoute<Query> extends Description<Scope, unknown, Query, unknown> {
  readonly method: 'GET';
  /** Refuses as `handle` does. */
  upgrade(call: Call<Scope, unknown, Query>): Promise<Upgrade>;
}

export type Route = HttpRoute<Scope | null, unknown, unknown, unknown> | SocketRoute<unknown>;

/** Infers the types of a handler's call from the route's scope and schemas. */
export function route<S extends Scope | null, Params, Query, Body>(spec: HttpRoute<S, Params, Query, Body>): Route {
  return spec as Route;
}

export function socketRoute<Query>(spec: SocketRoute<Query>): Route {
  return spec;
}

export function json(value: unknown, status = 200, headers: Record<string, string> = {}): Reply {
  return { status, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify(value) };
}

export function text(body: string, mediaType = 'text/plain', status = 200): Reply {
  return { status, headers: { 'content-type': `${mediaType}; charset=utf-8` }, body };
}

/** A slice ends at whichever comes first, and other work then has its turn. */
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
