import { DRAINING_PING } from '../../protocol/sherpa.js';
import { CANCEL, CANCEL_NOW, JOB, type JobOptions, REQUEST_HEADER_BYTES } from '../../protocol/sherpa-offline.js';
import { BackendFault, type Connection } from './connection.js';

/** A connection to an offline server. Replies carry no id, so it takes one request at a time. */
export class JobConnection {
  /** Why it can take no more requests. */
  fault: BackendFault | undefined;
  readonly #connection: Connection;
  #answer: ((reply: string | BackendFault) => void) | undefined;
  #pingedAtMs: number | undefined;

  constructor(connection: Connection, draining: () => void = () => {}) {
    this.#connection = connection;
    connection.listen({
      message: (reply) => {
        if (this.#answer) this.#settle(reply);
        else this.abandon(new BackendFault('broken', 'it answers what it was not asked: is it a streaming server?'));
      },
      ping: (payload) => payload === DRAINING_PING && draining(),
      pong: () => {
        this.#pingedAtMs = undefined;
      },
    });
    void connection.closed.then((code) =>
      this.#end(new BackendFault('died', `a connection was lost (close code ${code})`)),
    );
  }

  /** Never rejects. Only a server whose flavour takes options may be sent any. */
  request(samples: Int16Array, sampleRate: number, options?: JobOptions): Promise<string | BackendFault> {
    if (this.fault) return Promise.resolve(this.fault);
    const header = Buffer.alloc(REQUEST_HEADER_BYTES);
    header.writeInt32LE(sampleRate, 0);
    header.writeInt32LE(samples.length * this.#connection.bytesPerSample, 4);
    if (options) this.#connection.sendText(`${JOB} ${JSON.stringify(options)}`);
    this.#connection.sendBytes(header);
    this.#connection.sendAudio(samples);
    return new Promise((answer) => {
      this.#answer = answer;
    });
  }

  /** Asks for the open request to be skipped, if it has not begun. */
  cancel(evenIfBegun = false): void {
    if (this.#answer) this.#connection.sendText(evenIfBegun ? CANCEL_NOW : CANCEL);
  }

  /** Pings, unless a ping is unanswered. Gives how long that one has been so. */
  unansweredPingMs(): number {
    if (this.#pingedAtMs !== undefined) return performance.now() - this.#pingedAtMs;
    this.#pingedAtMs = performance.now();
    this.#connection.ping();
    return 0;
  }

  /** Drops the connection, and ends any open request with this fault. */
  abandon(fault: BackendFault): void {
    this.#end(fault);
    this.#connection.terminate();
  }

  close(): void {
    this.#end(new BackendFault('died', 'the connection was closed'));
    void this.#connection.close();
  }

  #end(fault: BackendFault): void {
    this.fault ??= fault;
    this.#settle(this.fault);
  }

  #settle(reply: string | BackendFault): void {
    this.#answer?.(reply);
    this.#answer = undefined;
  }
}
