import type { LiveDialect } from '../../dialects/dialect.js';
import { BelayError } from '../../protocol/errors.js';
import type { Interim, SessionEvent } from '../../session/events.js';
import type { ClientSocket } from '../http/transport.js';

/** Finals that a client has not taken, beyond what the network holds. */
const MAX_UNREAD_BYTES = 512 * 1024;
/** How long the network may take nothing at all. */
const MAX_STUCK_MS = 10_000;

/** Sends a client its messages. One that reads slowly gets only the newest interim, and one that stops is reported. */
export class LiveOutput {
  unreadBytes = 0;
  readonly #socket: ClientSocket;
  readonly #dialect: LiveDialect;
  readonly #tooSlow: (error: BelayError) => void;
  /** By channel. They are rendered only when they are sent, so a dialect knows what its client has seen. */
  readonly #heldInterims = new Map<number, Interim>();
  #flowingAt = 0;

  constructor(socket: ClientSocket, dialect: LiveDialect, tooSlow: (error: BelayError) => void) {
    this.#socket = socket;
    this.#dialect = dialect;
    this.#tooSlow = tooSlow;
  }

  event(event: SessionEvent, channel: number): void {
    if (event.type === 'interim' || event.type === 'final') this.#heldInterims.delete(channel);
    if (event.type === 'interim' && this.unreadBytes > 0 && !this.#stuck) this.#heldInterims.set(channel, event);
    else this.send(this.#dialect.render(event, channel));
  }

  send(messages: readonly string[] = []): void {
    if (messages.length === 0) return;
    if (this.unreadBytes === 0) this.#flowingAt = performance.now();
    for (const message of messages) this.#socket.send(message);
    this.unreadBytes = this.#socket.bufferedBytes;
    if (this.unreadBytes > MAX_UNREAD_BYTES || (this.unreadBytes > 0 && this.#stuck)) {
      this.#tooSlow(new BelayError('SLOW_READER', 'results went unread: read the socket while sending to it'));
    }
  }

  /** The network has taken some of what was unread. */
  drained(): void {
    this.#flowingAt = performance.now();
    this.unreadBytes = this.#socket.bufferedBytes;
    if (this.unreadBytes > 0) return;
    for (const [channel, interim] of [...this.#heldInterims]) this.event(interim, channel);
  }

  get #stuck(): boolean {
    return performance.now() - this.#flowingAt > MAX_STUCK_MS;
  }
}
