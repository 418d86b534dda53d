import type { IncomingRequest, Reply, Site } from './transport.js';

/** The API alone. The demo page's routes hand out tokens, so no other site may read them. */
const SHARED_PATHS = /^\/(v1\/|openapi\.json$)/;
const EXPOSED_HEADERS = 'dg-error, dg-request-id, x-request-id, belay-ignored, belay-warnings, retry-after';
/** The longest that Chromium remembers a preflight. */
const PREFLIGHT_SECONDS = 7200;

/** Lets pages from `origins` call the API. It never allows cookies: a page has to hold a token of its own. */
export function withCors(site: Site, origins: () => readonly string[]): Site {
  return {
    upgrade: (request) => site.upgrade(request),
    async request(request): Promise<Reply> {
      const listed = origins();
      if (listed.length === 0 || !SHARED_PATHS.test(request.path)) return site.request(request);
      const { origin } = request.headers;
      const allowed = listed.includes('*') ? '*' : listed.find((each) => each === origin);
      const reply = (allowed && preflightReply(request)) || (await site.request(request));
      const grant = allowed && {
        'access-control-allow-origin': allowed,
        'access-control-expose-headers': EXPOSED_HEADERS,
      };
      return { ...reply, headers: { ...reply.headers, vary: 'origin', ...grant } };
    },
  };
}

function preflightReply({ method, headers }: IncomingRequest): Reply | undefined {
  if (method !== 'OPTIONS' || !headers['access-control-request-method']) return undefined;
  return {
    status: 204,
    headers: {
      'access-control-allow-methods': 'GET, POST',
      // Each SDK adds headers of its own, and a wildcard would leave out Authorization.
      'access-control-allow-headers': headers['access-control-request-headers'] ?? 'authorization',
      'access-control-max-age': String(PREFLIGHT_SECONDS),
    },
  };
}
