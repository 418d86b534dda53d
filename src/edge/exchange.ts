import { STATUS_CODES } from 'node:http';
import { Readable } from 'node:stream';
import type { IncomingRequest, Reply } from '../gateway/http/transport.js';
import type { HttpRequest, HttpResponse } from './addon.js';

const BODY_BUFFER_BYTES = 256 * 1024;

/** One HTTP request and its reply. The addon's request lasts only as long as the constructor, so all is copied. */
export class Exchange {
  readonly request: IncomingRequest;
  readonly #response: HttpResponse;
  /** The reply is written or the client has left, so any use of the response would throw. */
  #over = false;
  #receiving = false;
  #paused = false;

  constructor(response: HttpResponse, request: HttpRequest) {
    this.#response = response;
    const headers: Record<string, string> = Object.create(null);
    request.forEach((name, value) => {
      headers[name] = name in headers ? `${headers[name]}, ${value}` : value;
    });
    const body = new Readable({ highWaterMark: BODY_BUFFER_BYTES, read: () => this.#resume() });
    const left = new AbortController();
    response.onAborted(() => {
      this.#over = true;
      left.abort();
      body.destroy();
    });
    this.request = {
      method: request.getCaseSensitiveMethod(),
      path: request.getUrl(),
      search: new URLSearchParams(request.getQuery()),
      headers,
      body,
      signal: left.signal,
    };
  }

  receiveBody(): void {
    const { body } = this.request;
    this.#receiving = true;
    this.#response.onData((chunk, last) => {
      if (this.#over) return;
      this.#receiving = !last;
      // A handler that gave up on the body has destroyed it, and is about to reply.
      const room = body.destroyed || chunk.byteLength === 0 || body.push(Buffer.from(chunk.slice(0)));
      if (last) body.push(null);
      // Only between reads: this one may hold the end of the body, and a socket left paused never sees its client go.
      else if (!room) setImmediate(() => this.#pause());
    });
  }

  reply({ status, headers = {}, body }: Reply): void {
    this.#resume();
    this.answer(status, headers, (response) => {
      // The parser is lenient, so no connection is used twice. But closing on an unread upload would reset it and lose
      // the reply: the client is then told to close, and the rest is thrown away.
      const close = !this.#receiving;
      if (!close) response.writeHeader('connection', 'close');
      if (this.request.method === 'HEAD' || status === 204) response.endWithoutBody(undefined, close);
      else response.end(body, close);
    });
    this.request.body.destroy();
  }

  /** Writes the head and lets `finish` write the rest, in one packet. Does nothing if the client has left. */
  answer(status: number, headers: Readonly<Record<string, string>>, finish: (response: HttpResponse) => void): void {
    if (this.#over) return;
    this.#over = true;
    const response = this.#response;
    response.cork(() => {
      response.writeStatus(`${status} ${STATUS_CODES[status]}`);
      // The addon writes headers as they are, so a line break in one would start another.
      for (const [name, value] of Object.entries(headers)) response.writeHeader(name, value.replace(/[^ -~]/g, '?'));
      finish(response);
    });
  }

  #pause(): void {
    const { destroyed, readableLength } = this.request.body;
    if (this.#paused || !this.#receiving || this.#over || destroyed || readableLength < BODY_BUFFER_BYTES) return;
    this.#paused = true;
    this.#response.pause();
  }

  #resume(): void {
    // Resuming starts a timeout of 10 s, which only the last of the body stops.
    if (!this.#paused || !this.#receiving || this.#over) return;
    this.#paused = false;
    this.#response.resume();
  }
}
