// The admin port is on node:http, which takes what probes and scrapers send, HTTP/1.0 included.

import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { PassThrough } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Config } from '../config/schema.js';
import type { IncomingRequest, Reply, Site } from '../gateway/http/transport.js';
import { headerText } from '../protocol/common.js';
import { tidyPath } from './exchange.js';

/** Serves a site with no WebSockets until the process ends, and gives its port. */
export async function serveAdmin({ host, port }: Config['admin'], site: Site): Promise<number> {
  const server = createServer({ joinDuplicateHeaders: true }, async (request, response) => {
    const reply = await site.request(incoming(request, response));
    // The rest of a body that the route has not read is thrown away.
    request.unpipe().resume();
    await send(response, reply).catch(() => response.destroy());
  });
  await once(server.listen(port, host), 'listening').catch(({ code }) => {
    throw new Error(
      `cannot listen on ${host}:${port} (${code}): stop the program that uses that port, or choose another address`,
    );
  });
  return (server.address() as AddressInfo).port;
}

function incoming(request: IncomingMessage, response: ServerResponse): IncomingRequest {
  const [path = '', ...query] = (request.url ?? '').split('?');
  // A route may destroy the body. If that were the request itself, its refusal would go with the socket.
  const body = request.pipe(new PassThrough());
  const left = new AbortController();
  const finished = new Promise<void>((resolve) => {
    response.once('close', () => {
      if (!response.writableFinished) left.abort();
      body.destroy();
      resolve();
    });
  });
  return {
    method: request.method ?? '',
    path: tidyPath(path),
    search: new URLSearchParams(query.join('?')),
    headers: request.headers as IncomingRequest['headers'],
    body,
    signal: left.signal,
    finished,
  };
}

async function send(response: ServerResponse, { status, headers = {}, body = '' }: Reply): Promise<void> {
  response.statusCode = status;
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, headerText(value));
  if (typeof body === 'string' || body instanceof Uint8Array) response.end(body);
  else await pipeline('events' in body ? body.events : body.parts, response);
}
