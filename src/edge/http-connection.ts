import { STATUS_CODES } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import type { Reply } from '../gateway/http/transport.js';
import { headerText } from '../protocol/common.js';
import type { HttpResponse } from './addon.js';

/** The addon drops a connection after 8 to 12 s in which it saw too little progress. */
const RENEW_TIMEOUT_MS = 2000;
/** The kernel reports room only once a third of its buffer is free, which can take a slow reader a minute. */
export const READER_TIMEOUT_MS = 120_000;

const ALWAYS = { 'x-content-type-options': 'nosniff' };

/**
 * The addon's response, made safe: once the reply has ended or the client has left, every method does nothing, where
 * the addon would throw. It also holds off the addon's timeout, so that only Belay's own limits end a request.
 */
export class HttpConnection {
  #response: HttpResponse | null;
  readonly #renewal = setInterval(() => this.#renewTimeout(), RENEW_TIMEOUT_MS);
  #wake: (() => void) | undefined;
  #paused = false;
  #continued = false;

  constructor(response: HttpResponse, onLeft: () => void) {
    this.#response = response;
    response.onAborted(() => {
      this.take();
      onLeft();
    });
  }

  get open(): boolean {
    return this.#response !== null;
  }

  onData(receive: (chunk: ArrayBuffer, last: boolean) => void): void {
    this.#response?.onData(receive);
  }

  pause(): void {
    if (!this.#paused) this.#response?.pause();
    this.#paused = true;
  }

  resume(): void {
    if (this.#paused) this.#response?.resume();
    this.#paused = false;
  }

  /** Runs `write` so that all it writes goes in one packet. */
  write(write: (response: HttpResponse) => void): void {
    const response = this.#response;
    response?.cork(() => write(response));
  }

  /** Gives up the response to a caller that ends it. */
  take(): HttpResponse | null {
    const response = this.#response;
    this.#response = null;
    clearInterval(this.#renewal);
    this.#wake?.();
    return response;
  }

  /** The addon cannot send 100 Continue, so it is written as the status, and `writeHead` writes the real one itself. */
  writeContinue(): void {
    this.#continued = true;
    this.#response?.writeStatus('100 Continue\r\n');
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
    await setImmediate();
  }

  /** From now on, the addon drops a client that sends under about 20 KiB/s. */
  allowTimeout(): void {
    clearInterval(this.#renewal);
  }

  close(): void {
    this.take()?.close();
  }

  #renewTimeout(): void {
    if (this.#paused) return;
    // A paused socket has no timeout, and resuming starts a new one.
    this.pause();
    this.resume();
  }
}
