import { readdirSync, readFileSync } from 'node:fs';
import { extname } from 'node:path';
import { z } from 'zod';
import { BelayError } from '../../protocol/errors.js';
import { mintToken } from '../../tenancy/tokens.js';
import { json, okJson, type Route, route, secretJson } from '../http/route.js';
import type { Headers, Reply } from '../http/transport.js';
import type { Services } from '../services.js';

const TOKEN_SECONDS = 30;
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/;

const MEDIA_TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.js': 'text/javascript',
  '.svg': 'image/svg+xml',
};

const PAGE_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-cache',
};

/** The page to talk to. It holds no secret, and only `belay dev` gives it tokens. */
export function demoRoutes(services: Services): Route[] {
  if (!services.config.demo) return [];
  const files = new Map([...readFolder('web'), ...readFolder('client')]);
  files.set('web/languages.json', json(languageNames(), 200, PAGE_HEADERS));
  const serve = (path: string): Reply => {
    const reply = files.get(path);
    if (!reply) throw new BelayError('NOT_FOUND', 'the demo page has no such file');
    return reply;
  };
  const page = [
    route('GET /', null, {
      summary: 'The demo page',
      replies: { 200: { description: 'The page', content: { 'text/html': z.string() } } },
      handle: () => serve('web/index.html'),
    }),
    route('GET /demo/{folder}/{file}', null, {
      summary: "The demo page's scripts, styles and icon",
      params: z.object({ folder: z.string(), file: z.string() }),
      replies: { 200: { description: 'The file' } },
      handle: ({ params }) => serve(`${params.folder}/${params.file}`),
    }),
  ];
  return services.dev ? [...page, tokenRoute(services)] : page;
}

function tokenRoute({ secrets, dev }: Services): Route {
  const paths = z.object({ command: z.string(), sample: z.string(), client: z.string() });
  const grant = z.object({ access_token: z.string(), expires_in: z.number(), paths });
  return route('POST /demo/token', null, {
    summary: "A short-lived token for the demo page, and for no other site's",
    replies: okJson('It can only listen', grant),
    async handle({ request }): Promise<Reply> {
      if (!fromOwnPage(request.headers)) {
        throw new BelayError('FOREIGN_ORIGIN', 'only the demo page, opened on localhost, is given a token');
      }
      const token = await mintToken(secrets, { tenant: 'dev', scopes: ['stt:listen'], ttlSeconds: TOKEN_SECONDS });
      return secretJson({ access_token: token, expires_in: TOKEN_SECONDS, paths: dev });
    },
  });
}

/** Guards against DNS rebinding: a site that points its name at 127.0.0.1 is same-origin, and only `Host` shows it. */
function fromOwnPage({ host = '', origin, 'sec-fetch-site': site = 'same-origin' }: Headers): boolean {
  return LOOPBACK_HOST.test(host) && origin === `http://${host}` && site === 'same-origin';
}

/** By two-letter code. Chromium has no name for some fifty of them, where Node has. */
function languageNames(): Record<string, string | undefined> {
  const letters = [...'abcdefghijklmnopqrstuvwxyz'];
  const names = new Intl.DisplayNames('en', { type: 'language', fallback: 'none' });
  const codes = letters.flatMap((first) => letters.map((second) => first + second));
  return Object.fromEntries(codes.map((code) => [code, names.of(code)]));
}

/** Read once, so that no request ever names a path on disk. */
function* readFolder(folder: string): Generator<[string, Reply]> {
  const base = new URL(`../../${folder}/`, import.meta.url);
  for (const name of readdirSync(base)) {
    const mediaType = MEDIA_TYPES[extname(name)];
    if (!mediaType) continue;
    const headers = { 'content-type': `${mediaType}; charset=utf-8`, ...PAGE_HEADERS };
    yield [`${folder}/${name}`, { status: 200, headers, body: readFileSync(new URL(name, base)) }];
  }
}
