import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { ErrorBody } from '../../src/protocol/deepgram.js';
import type { PrerecordedReply } from '../../src/protocol/files.js';
import { listen } from './files.js';
import type { Gateway } from './gateway.js';
import { until } from './processes.js';

/** Stands in every link, as a signature would. */
export const LINK_SECRET = 'only-the-tenant-knows-this';

export interface Posted {
  method: string;
  headers: IncomingHttpHeaders;
  raw: string;
  body: Partial<PrerecordedReply & ErrorBody>;
  /** What the receiver answered. */
  status: number;
}

/** Its transcript, or all of an error, so that a failing test shows the cause. */
export const textOf = ({ body, raw }: Posted) => body.results?.channels[0]?.alternatives[0]?.transcript ?? raw;

/** A tenant's own server, on loopback: it holds files, and receives callbacks. */
export class TenantSite {
  readonly posts: Posted[] = [];
  /** The status for a callback that has just come. */
  answer: (id: string) => number = () => 200;
  readonly #files: RequestListener[] = [];
  readonly #server = createServer(async (request, response) => {
    const { method = '', url = '', headers } = request;
    if (method === 'GET') return this.#files[Number.parseInt(url.slice(1), 10)]?.(request, response);
    const raw = await buffer(request).then(String, () => undefined);
    if (raw === undefined) return;
    const status = this.answer(String(headers['dg-request-id']));
    this.posts.push({ method, headers, raw, body: JSON.parse(raw), status });
    response.writeHead(status).end();
  });

  get origin() {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  get hook() {
    return `${this.origin}/hook?key=${LINK_SECRET}`;
  }

  async start() {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return this;
  }

  stop() {
    this.#server.close().closeAllConnections();
  }

  /** A link to these bytes, or to this listener. */
  link(file: Buffer | RequestListener) {
    const count = this.#files.push(Buffer.isBuffer(file) ? (_, response) => response.end(file) : file);
    return `${this.origin}/${count - 1}.wav?signature=${LINK_SECRET}`;
  }

  /** Sends a link or a file with this site as its callback, and gives the request's id. */
  async submit(gateway: Gateway, file: string | Buffer, tenant = 'acme', options: Record<string, string> = {}) {
    const body = typeof file === 'string' ? JSON.stringify({ url: file }) : file;
    const reply = await listen(gateway, body, { callback: this.hook, ...options }, tenant);
    if (reply.status !== 200) throw new Error(`the request was refused: ${await reply.text()}`);
    return ((await reply.json()) as { request_id: string }).request_id;
  }

  triesOf(id: string) {
    return this.posts.filter(({ headers }) => headers['dg-request-id'] === id);
  }

  /** The first callback that was answered with a 200. */
  delivered(id: string, timeoutMs?: number) {
    return until(`the callback of ${id}`, () => this.triesOf(id).find(({ status }) => status === 200), timeoutMs);
  }
}
