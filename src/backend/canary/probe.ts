import { DONE, DONE_REPLY, type SherpaResult, sherpaResult } from '../../protocol/sherpa.js';
import type { Connection } from '../wire/connection.js';
import { BackendFault, parseJson } from '../wire/connection.js';

/** Far more than any probe's audio could bring. */
const MAX_RESULTS = 10_000;

/** A connection for asking a streaming backend questions, one at a time. It assumes nothing about flavour or timing. */
export class Probe {
  readonly results: SherpaResult[] = [];
  readonly #connection: Connection;
  /** How long each result took, since the one before it or the audio that was sent last. */
  readonly #lagsMs: number[] = [];
  #activeAtMs = 0;
  #doneReplied = false;
  #closeCode: number | undefined;
  #garbled = false;
  #wake: () => void = () => {};

  constructor(connection: Connection) {
    this.#connection = connection;
    connection.listen({ message: (text) => this.#onMessage(text) });
    void connection.closed.then((code) => {
      this.#closeCode = code;
      this.#wake();
    });
  }

  /** The median time that a result took. */
  get lagMs(): number {
    return this.#lagsMs.toSorted((a, b) => a - b)[this.#lagsMs.length >> 1] ?? 0;
  }

  send(samples: Int16Array): void {
    this.#connection.sendAudio(samples);
    this.#activeAtMs = performance.now();
  }

  /** Waits until there are this many results. False if the backend goes quiet for `patienceMs` first. */
  collect(count: number, patienceMs: number): Promise<boolean> {
    return this.#until(() => this.results.length >= count, patienceMs);
  }

  /** Sends `Done` and waits for all that follows. Tells whether the server ends a stream by closing it. */
  async finish(patienceMs: number, settleMs: number): Promise<{ closes: boolean }> {
    this.#connection.sendText(DONE);
    this.#activeAtMs = performance.now();
    const ended = (): boolean => this.#closeCode === 1000 || this.results.at(-1)?.is_eof === true;
    if (!(await this.#until(() => ended() || this.#doneReplied, patienceMs))) {
      throw new BackendFault('stalled', 'it does not answer `Done`');
    }
    // `Done!` can overtake the last result.
    await this.#until(ended, settleMs);
    return { closes: this.#closeCode === 1000 && !this.#doneReplied && !this.results.at(-1)?.is_eof };
  }

  async #until(condition: () => boolean, patienceMs: number): Promise<boolean> {
    for (;;) {
      if (this.#garbled) throw new BackendFault('broken', 'it sent something that is not a result');
      if (condition()) return true;
      if (this.#closeCode) throw new BackendFault('died', `it closed the connection (code ${this.#closeCode})`);
      const woken = await new Promise<boolean>((resolve) => {
        // After a pause of this process, timers run before sockets are read.
        const timer = setTimeout(() => setImmediate(resolve, false), patienceMs);
        this.#wake = () => {
          clearTimeout(timer);
          resolve(true);
        };
      });
      if (!woken) return false;
    }
  }

  #onMessage(message: string): void {
    if (message === DONE_REPLY) this.#doneReplied = true;
    else {
      const result = parseJson(sherpaResult, message);
      if (result && this.results.length < MAX_RESULTS) {
        this.results.push(result);
        this.#lagsMs.push(performance.now() - this.#activeAtMs);
        this.#activeAtMs = performance.now();
      } else this.#garbled = true;
    }
    // This acknowledges the message, so that the C++ server does not hold back the next.
    this.#connection.pong();
    this.#wake();
  }
}
