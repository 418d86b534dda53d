import { STATUS_CODES } from 'node:http';
import { Readable } from 'node:stream';
import { setImmediate as nextPass } from 'node:timers/promises';
import type { IncomingRequest, Reply } from '../gateway/http/transport.js';
import { headerText } from '../protocol/common.js';
import type { HttpRequest, HttpResponse } from './addon.js';

/** A socket is paused once this much waits. One read can bring 512 KiB more. */
const BODY_BUFFER_BYTES = 16 * 1024;
/** The addon drops a connection after 8 to 12 s in which it saw too little progress. */
const RENEW_TIMEOUT_MS = 2000;
/** The kernel reports room only once a third of its buffer is free, which can take a slow reader a minute. */
export const READER_TIMEOUT_MS = 120_000;

const ALWAYS = { 'x-content-type-options': 'nosniff' };

/** Clients join a base URL and a path with one slash too many as often as not. */
export const tidyPath = (path: string): string => `/${path.split('/').filter(Boolean).join('/')}`;

/**
 * One HTTP request, and the addon's response made safe: once the reply has ended or the client has left, every method
 * does nothing, where the addon would throw. It also holds off the addon's timeout, so that only Belay's own limits end
 * a request.
 */
export class Exchange {
  readonly request: IncomingRequest;
  /** Resolves the request's `finished`. */
  finish!: () => void;
  /** More of the request's body is to come. */
  receiving = false;
  #response: HttpResponse | null;
  readonly #renewal = setInterval(() => this.#renewTimeout(), RENEW_TIMEOUT_MS);
  #wake: (() => void) | undefined;
  #paused = false;
  #continued = false;
  /** The reply is out, and the connection waits for the end of an upload that nobody reads. */
  #lingering = false;

  /** The addon's request lasts only as long as this call, so all is copied. */
  constructor(response: HttpResponse, request: HttpRequest) {
    const headers: Record<string, string> = Object.create(null);
    request.forEach((name, value) => {
      headers[name] = name in headers ? `${headers[name]}, ${value}` : value;
    });
    const body = new Readable({ highWaterMark: BODY_BUFFER_BYTES, read: () => this.resume() });
    const left = new AbortController();
    this.#response = response;
    response.onAborted(() => {
      this.take();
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
        this.finish = resolve;
      }),
    };
  }

  get open(): boolean {
    return this.#response !== null;
  }

  receiveBody(): void {
    const { expect = '' } = this.request.headers;
    // The addon has already answered the lower-case spelling.
    this.#continued = expect !== '100-continue' && expect.toLowerCase() === '100-continue';
    // It has no call that sends 100 Continue, so that is written as the status, and `writeHead` writes the real one.
    if (this.#continued) this.#response?.writeStatus('100 Continue\r\n');
    this.receiving = true;
    this.#response?.onData((chunk, last) => this.#received(chunk, last));
  }

  resume(): void {
    if (this.#paused) this.#response?.resume();
    this.#paused = false;
  }

  /** Runs `write` so that all it writes goes in one packet, and gives its result. */
  write<T>(write: (response: HttpResponse) => T): T | undefined {
    const response = this.#response;
    let result: T | undefined;
    response?.cork(() => {
      result = write(response);
    });
    return result;
  }

  /** Gives up the response to a caller that ends it. */
  take(): HttpResponse | null {
    const response = this.#response;
    this.#response = null;
    clearInterval(this.#renewal);
    this.#wake?.();
    return response;
  }

  /** All of the head but the length and the blank line, which the addon adds. Call it inside `write`. */
  writeHead({ status, headers }: Reply, framing: Reply['headers'] = {}): void {
    const statusText = `${status} ${STATUS_CODES[status]}`;
    let lead = this.#continued ? `HTTP/1.1 ${statusText}\r\n` : '';
    this.#response?.writeStatus(statusText);
    for (const [name, value] of Object.entries({ ...ALWAYS, ...headers, ...framing })) {
      this.#response?.writeHeader(lead + name, headerText(value));
      lead = '';
    }
  }

  /** Waits until the kernel takes more, and drops a client that has stopped reading. */
  async writable(): Promise<void> {
    if (!this.#response) return;
    const timeout = setTimeout(() => this.close(), READER_TIMEOUT_MS);
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      this.#response?.onWritable(() => {
        this.#wake?.();
        return true;
      });
    });
    clearTimeout(timeout);
    // Leaves the addon's callback, which the next write might otherwise free while it runs.
    await nextPass();
  }

  /** Closing on an unread upload would reset it and lose the reply, so the rest is thrown away first. */
  closeAfterUpload(): void {
    this.#lingering = true;
    // From now on, the addon drops a client that sends under about 20 KiB/s.
    clearInterval(this.#renewal);
    if (!this.receiving) this.close();
  }

  close(): void {
    this.take()?.close();
  }

  #received(chunk: ArrayBuffer, last: boolean): void {
    const { body } = this.request;
    this.receiving = !last;
    // A handler that gave up on the body has destroyed it.
    const room = body.destroyed || chunk.byteLength === 0 || body.push(Buffer.from(chunk.slice(0)));
    if (last && this.#lingering) setImmediate(() => this.close());
    else if (last) body.push(null);
    // Pause only between reads: this one may end the body, and a socket left paused never sees its client disconnect.
    else if (!room) setImmediate(() => this.#pauseIfFull());
  }

  #pauseIfFull(): void {
    const { destroyed, readableLength } = this.request.body;
    if (this.receiving && !destroyed && readableLength >= BODY_BUFFER_BYTES) this.#pause();
  }

  #pause(): void {
    if (!this.#paused) this.#response?.pause();
    this.#paused = true;
  }

  #renewTimeout(): void {
    if (this.#paused) return;
    // A paused socket has no timeout, and resuming starts a new one.
    this.#pause();
    this.resume();
  }
}
