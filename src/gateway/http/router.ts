// How an HTTP request is served. `edge/` hands it to a `Site` (transport.ts), which is a router for one port. The router
// finds its route, checks its token (access.ts), parses its query and body with the route's schemas, and calls the
// route. Whatever is thrown on the way becomes a refusal, in the error format of that route's API.
import { deepgramErrors } from '../../dialects/errors.js';
import { parsed } from '../../protocol/common.js';
import { BelayError } from '../../protocol/errors.js';
import { Denial, keyIdOf, type Principal, type Scope } from '../../tenancy/tokens.js';
import { type Services, toClientError } from '../services.js';
import { Tally } from '../tally.js';
import { AuthThrottle, credentialOf, withCors } from './access.js';
import { checkFraming, readJson } from './body.js';
import { parsedOptions } from './query.js';
import { RequestNote } from './request-note.js';
import { type Call, json, type Route } from './route.js';
import type { IncomingRequest, Reply, Site, Upgrade } from './transport.js';

const RETRY_AFTER_SECONDS = 1;
/** How many refusals are logged in a window. Requests with no valid token count as one tenant. */
const LOGGED = { windowMs: 10_000, forTenant: 20, inAll: 500 };
/** A message may quote the name of a field, which the client chose. */
const MAX_MESSAGE_CHARS = 300;

export class Router implements Site {
  /** Requests whose reply has not all been sent. A drain waits for them. */
  pending = 0;
  readonly #routes: readonly Route[];
  readonly #services: Services;
  readonly #isPublic: boolean;
  readonly #throttle = new AuthThrottle();
  #refusals = { logged: new Tally(), skipped: 0 };

  constructor(routes: readonly Route[], port: 'public' | 'admin', services: Services) {
    this.#routes = routes.filter((route) => route.port === port || route.port === 'both');
    this.#services = services;
    this.#isPublic = port === 'public';
  }

  request(request: IncomingRequest): Promise<Reply> {
    const origins = this.#isPublic ? this.#services.config.cors.origins : [];
    return withCors(origins, request, () =>
      this.#serve(request, (route, call) => {
        if ('handle' in route) return route.handle(call);
        throw new BelayError('BAD_REQUEST', `GET ${route.path} is a WebSocket: connect with a WebSocket client`);
      }),
    );
  }

  upgrade(request: IncomingRequest): Promise<Upgrade | Reply> {
    return this.#serve(request, (route, call) => {
      if ('upgrade' in route) return route.upgrade(call);
      throw new BelayError('BAD_REQUEST', `${route.path} is not a WebSocket: send a plain HTTP request`);
    });
  }

  async #serve<T extends Reply | Upgrade>(
    request: IncomingRequest,
    run: (route: Route, call: Call<Scope | null>) => T | Promise<T>,
  ): Promise<T | Reply> {
    const { tenancy, log, metrics } = this.#services;
    const method = request.method === 'HEAD' ? 'GET' : request.method;
    const onPath = this.#routes.filter(({ pattern }) => pattern.test(request.path));
    const route = onPath.find((candidate) => candidate.method === method);
    const note = new RequestNote(`${method} ${route?.path}`);
    let principal: Principal | null = null;
    this.pending++;
    void request.finished.then(() => this.pending--);
    try {
      checkFraming(request);
      if (onPath.length === 0) throw new BelayError('NOT_FOUND', 'this port serves no such path');
      if (!route) throw new BelayError('METHOD_NOT_ALLOWED', `this path takes ${methodsOf(onPath)}`);
      note.read(request.search, route.query);
      principal = route.scope && (await tenancy.authenticate(credentialOf(request.headers), route.scope));
      const { params, query, body } = route;
      const input = {
        params: params && parsed(params, pathParams(route, request.path), 'BAD_REQUEST'),
        query: query && parsedOptions(query, request.search),
        body: body && parsed(body, await readJson(request), 'BAD_REQUEST'),
      };
      const audit = (message: string, fields: object): void =>
        log.info({ ...fields, admin: principal?.tenant, adminJti: principal?.tokenIds[0] }, message);
      const outcome = await run(route, { request, note, principal, audit, ...input });
      return { ...outcome, headers: { ...idHeaders(note.id), ...outcome.headers } };
    } catch (thrown) {
      // What a handler throws after its client has left is caused by that, and nobody reads the reply.
      if (request.signal.aborted) return { status: 400 };
      const error = toClientError(thrown, log.child({ request: note.id }));
      if (route) metrics.refusals.add(1, { reason: error.code });
      if (route && !note.admitted) this.#logRefusal(route, note, principal, error);
      // The route needs a token, and this one did not pass.
      if (route?.scope && !principal && error.status < 500) await this.#throttle.wait();
      const body = ((route ?? onPath[0])?.errors ?? deepgramErrors).body(error, note.id);
      return json(body, error.status, refusalHeaders(error, note.id, onPath));
    }
  }

  /** Logs and records a refusal, at a rate that a client in a retry loop cannot raise. The metric counts them all. */
  #logRefusal(route: Route, note: RequestNote, authenticated: Principal | null, error: BelayError): void {
    const { log, tenancy } = this.#services;
    const principal = error instanceof Denial ? error.principal : authenticated;
    const tenant = principal?.tenant ?? '';
    const { logged } = this.#refusals;
    if (logged.total === 0) setTimeout(() => this.#closeWindow(), LOGGED.windowMs).unref();
    if (logged.of(tenant) >= LOGGED.forTenant || logged.total >= LOGGED.inAll) {
      this.#refusals.skipped++;
      return;
    }
    logged.add(tenant, 1);
    const [outcome, cause] = [error.code, error.message.slice(0, MAX_MESSAGE_CHARS)];
    const who = principal && { tenant: principal.tenant, key: keyIdOf(principal) };
    log.info({ request: note.id, route: note.route, ...who, outcome, cause }, 'request refused');
    const kind = 'upgrade' in route ? 'live' : route.upload && 'file';
    if (principal && kind) tenancy.requests.add(note.refusal(principal, kind, outcome, cause));
  }

  #closeWindow(): void {
    const count = this.#refusals.skipped;
    if (count > 0) this.#services.log.info({ count }, 'more requests were refused, and not logged');
    this.#refusals = { logged: new Tally(), skipped: 0 };
  }
}

/** Deepgram's clients read the first, and OpenAI's the second. */
export const idHeaders = (id: string): Record<string, string> => ({ 'dg-request-id': id, 'x-request-id': id });

const methodsOf = (routes: readonly Route[]): string => routes.map(({ method }) => method).join(', ');

function refusalHeaders(error: BelayError, requestId: string, onPath: readonly Route[]): Record<string, string> {
  const { status, message, retryAfterSeconds = RETRY_AFTER_SECONDS } = error;
  return {
    // A browser, and most SDKs, never see the body of a refused upgrade.
    'dg-error': message.slice(0, 512),
    ...idHeaders(requestId),
    ...(status === 401 && { 'www-authenticate': 'Bearer' }),
    ...(status === 405 && { allow: methodsOf(onPath) }),
    ...((status === 429 || status === 503) && { 'retry-after': String(Math.ceil(retryAfterSeconds)) }),
  };
}

function pathParams({ pattern }: Route, path: string): Record<string, string> {
  try {
    const encoded = Object.entries(pattern.exec(path)?.groups ?? {});
    return Object.fromEntries(encoded.map(([name, value]) => [name, decodeURIComponent(value)]));
  } catch {
    throw new BelayError('BAD_REQUEST', 'the path is not valid percent-encoded UTF-8');
  }
}
