import { Readable } from 'node:stream';
import type { IncomingRequest, Reply } from '../gateway/http/transport.js';
import type { HttpRequest, HttpResponse } from './addon.js';
import { HttpConnection } from './http-connection.js';
import { writeReply, writeUnended } from './reply.js';

/** A socket is paused once this much waits. One read can bring 512 KiB more. */
const BODY_BUFFER_BYTES = 16 * 1024;

/** Clients join a base URL and a path with one slash too many as often as not. */
export const tidyPath = (path: string): string => `/${path.split('/').filter(Boolean).join('/')}`;

/** One HTTP request and its reply. The addon's request lasts only as long as the constructor, so all is copied. */
export class Exchange {
  readonly request: IncomingRequest;
  readonly #connection: HttpConnection;
  #finish!: () => void;
  #receiving = false;
  /** The reply is out, and the connection waits for the end of an upload that nobody reads. */
  #lingering = false;

  constructor(response: HttpResponse, request: HttpRequest) {
    const headers: Record<string, string> = Object.create(null);
    request.forEach((name, value) => {
      headers[name] = name in headers ? `${headers[name]}, ${value}` : value;
    });
    const body = new Readable({ highWaterMark: BODY_BUFFER_BYTES, read: () => this.#connection.resume() });
    const left = new AbortController();
    this.#connection = new HttpConnection(response, () => {
      left.abort();
      body.destroy();
    });
    this.request = {
      method: request.getCaseSensitiveMethod(),
      path: tidyPath(request.getUrl()),
      search: new URLSearchParams(request.getQuery()),
      headers,
      body,
      signal: left.signal,
      finished: new Promise((resolve) => {
        this.#finish = resolve;
      }),
    };
  }

  receiveBody(): void {
    const { expect = '' } = this.request.headers;
    // The addon has already answered the lower-case spelling.
    if (expect !== '100-continue' && expect.toLowerCase() === '100-continue') this.#connection.writeContinue();
    this.#receiving = true;
    this.#connection.onData((chunk, last) => this.#received(chunk, last));
  }

  /** Never rejects. A body that throws breaks the connection, so that the part sent cannot pass for the whole. */
  async reply(reply: Reply): Promise<void> {
    const connection = this.#connection;
    const { status, body = '' } = reply;
    this.request.body.destroy();
    connection.resume();
    if (status === 204 || this.request.method === 'HEAD') this.#replyAndLinger(reply, lengthOf(reply));
    else if (this.#receiving && typeof body === 'string') {
      const text = body && `${body}\r\n`;
      this.#replyAndLinger(reply, Buffer.byteLength(text), text);
    } else {
      await writeReply(connection, reply).catch(() => {});
      connection.close();
    }
    this.#finish();
  }

  /** Writes a 101, which `upgrade` ends inside `uncorked`. Not if the client has left. */
  switchProtocols(headers: Reply['headers'], upgrade: () => void, uncorked: (run: () => void) => void): void {
    const connection = this.#connection;
    connection.write(() => connection.writeHead({ status: 101, headers }));
    uncorked(() => {
      if (connection.take()) upgrade();
    });
    this.#finish();
  }

  /** Closing on an unread upload would reset it and lose the reply, so the rest is thrown away first. */
  #replyAndLinger(reply: Reply, length: number | null, text?: string): void {
    writeUnended(this.#connection, reply, length, text);
    this.#lingering = true;
    if (this.#receiving) this.#connection.allowTimeout();
    else this.#connection.close();
  }

  #received(chunk: ArrayBuffer, last: boolean): void {
    const { body } = this.request;
    this.#receiving = !last;
    // A handler that gave up on the body has destroyed it.
    const room = body.destroyed || chunk.byteLength === 0 || body.push(Buffer.from(chunk.slice(0)));
    if (last && this.#lingering) setImmediate(() => this.#connection.close());
    else if (last) body.push(null);
    // Pause only between reads: this one may end the body, and a socket left paused never sees its client disconnect.
    else if (!room) setImmediate(() => this.#pauseIfFull());
  }

  #pauseIfFull(): void {
    const { destroyed, readableLength } = this.request.body;
    if (this.#receiving && !destroyed && readableLength >= BODY_BUFFER_BYTES) this.#connection.pause();
  }
}

/** The Content-Length of a reply that is sent without its body. */
function lengthOf({ status, body = '' }: Reply): number | null {
  if (status === 204) return null;
  if (typeof body === 'string') return Buffer.byteLength(body);
  return 'length' in body ? body.length : null;
}
