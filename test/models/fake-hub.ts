import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';

export async function listen(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { server, url, stop: () => server.close().closeAllConnections() };
}

/**
 * Serves a folder as the repository `maker/tuned`. As on the real hub, weights redirect to a store on another origin,
 * and other files to another path.
 */
export async function startFakeHub(folder: string) {
  const log = (origin: string, { method, url, headers }: IncomingMessage) =>
    hub.requests.push({ origin, method, url: String(url), authorization: headers.authorization });
  const send = (response: ServerResponse, name: string, headers = {}) => {
    const content = hub.tamper(name, readFileSync(`${hub.folder}/${name}`));
    response.writeHead(200, { 'content-length': content.length, ...headers }).end(content);
  };

  const store = await listen((request, response) => {
    log('store', request);
    send(response, String(request.url).slice(1), { etag: `"${'0'.repeat(64)}"` });
  });
  const front = await listen((request, response) => {
    log('hub', request);
    if (hub.intercept(response)) return;
    const [, route, name] = request.url?.match(/^\/maker\/tuned\/(resolve|cache)\/[^/]+\/(.+)$/) ?? [];
    if (!name || !existsSync(`${hub.folder}/${name}`)) return void response.writeHead(404).end();
    const content = readFileSync(`${hub.folder}/${name}`);
    const commit = { 'x-repo-commit': hub.commit };
    if (name.endsWith('.safetensors')) {
      const sha256 = createHash('sha256').update(content).digest('hex');
      const linked = { 'x-linked-etag': `"${sha256}"`, 'x-linked-size': content.length };
      response.writeHead(302, { location: `${store.url}/${name}`, ...linked, ...commit }).end();
    } else if (route === 'resolve') {
      response.writeHead(307, { location: `/maker/tuned/cache/${hub.commit}/${name}`, ...commit }).end();
    } else {
      const gitId = createHash('sha1').update(`blob ${content.length}\0`).update(content).digest('hex');
      send(response, name, { etag: `W/"${gitId}"`, ...commit });
    }
  });

  const hub = {
    url: front.url,
    folder,
    commit: 'a'.repeat(40),
    requests: [] as { origin: string; method?: string; url: string; authorization?: string }[],
    /** True when it has answered the request itself. */
    intercept: (_response: ServerResponse): boolean => false,
    tamper: (_name: string, content: Buffer): Buffer => content,
    stop() {
      front.stop();
      store.stop();
    },
  };
  return hub;
}
