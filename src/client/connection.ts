import type { Outgoing } from './replay-buffer.js';
import type { Settings } from './settings.js';
import {
  type Failure,
  lost,
  noToken,
  type OpenSocket,
  type Socket,
  type SocketHandlers,
  unreachable,
} from './socket.js';

const TICK_MS = 250;
/** Well inside the gateway's idle timeout of 10 s. */
const KEEP_ALIVE_MS = 3000;
/** What fits in a header, and is not a page or a JSON reply that a token function passed on by mistake. */
const CREDENTIAL = /^(?![<{])[!-~]+$/;
const FIRST_DELAY_MS = 200;
const MAX_DELAY_MS = 5000;
/** A gateway that has never answered is more likely a mistake than an outage. */
const FIRST_CONNECTION_TRIES = 4;
/** A connection that lasts this long counts as recovered, even if no audio was sent. */
const STABLE_MS = 30_000;

/** Its `ended` is called once, unless `destroy` comes first. */
interface ConnectionOwner extends Omit<SocketHandlers, 'heard'> {
  /** Whether a working gateway would have sent something by now. */
  answerIsDue(): boolean;
}

/**
 * One attempt at a connection, from asking for a token to the close. It keeps the gateway from timing it out, and
 * notices when the other end has gone without a word. Time is counted in ticks, so that the time for which this
 * process was suspended is not taken for the gateway's silence.
 */
export class GatewayConnection implements SocketHandlers {
  readonly #url: URL;
  readonly #owner: ConnectionOwner;
  readonly #timeoutMs: number;
  readonly #ticker = setInterval(() => this.#tick(), TICK_MS);
  #socket: Socket | undefined;
  #state: 'opening' | 'open' | 'ended' = 'opening';
  #sinceSentMs = 0;
  #sinceHeardMs = 0;
  #overdueMs = 0;

  constructor(dial: OpenSocket, url: URL, { token, responseTimeoutMs }: Settings, owner: ConnectionOwner) {
    this.#url = url;
    this.#timeoutMs = responseTimeoutMs;
    this.#owner = owner;
    // After the constructor has returned, so that the owner never hears from a connection it does not yet hold.
    queueMicrotask(() => this.#open(dial, token));
  }

  /** Does nothing unless the connection is open: the owner replays what matters. */
  send(entry: Outgoing | 'KeepAlive' | 'CloseStream'): void {
    if (this.#state !== 'open') return;
    this.#sinceSentMs = 0;
    this.#socket?.send(typeof entry === 'string' ? JSON.stringify({ type: entry }) : entry);
  }

  destroy(): void {
    this.#state = 'ended';
    clearInterval(this.#ticker);
    this.#socket?.destroy();
  }

  async #open(dial: OpenSocket, source: Settings['token']): Promise<void> {
    let token: string;
    try {
      token = await (typeof source === 'function' ? source() : source);
    } catch (error) {
      return this.ended(noToken(error instanceof Error ? error.message : String(error)));
    }
    if (this.#state === 'ended') return;
    if (typeof token !== 'string' || !CREDENTIAL.test(token.trim())) {
      return this.ended({ code: 'NO_TOKEN', message: 'the token is not a JWT or an API key', transient: false });
    }
    try {
      this.#socket = dial(this.#url, token.trim(), this);
    } catch (error) {
      // As when a secure page asks for an insecure socket.
      this.ended({ ...unreachable(this.#url, String(error)), transient: false });
    }
  }

  opened(): void {
    if (this.#state === 'ended') return;
    this.#state = 'open';
    this.heard();
    this.#owner.opened();
  }

  message(text: string): void {
    if (this.#state !== 'open') return;
    this.heard();
    try {
      this.#owner.message(text);
    } catch {
      const message = `the server at ${this.#url.origin} does not speak Belay's protocol`;
      this.ended({ code: 'UNREACHABLE', message, transient: false });
    }
  }

  heard(): void {
    this.#sinceHeardMs = 0;
    this.#overdueMs = 0;
  }

  ended(failure: Failure): void {
    if (this.#state === 'ended') return;
    this.destroy();
    this.#owner.ended(failure);
  }

  #tick(): void {
    const opening = this.#state === 'opening';
    const pingAfterMs = this.#timeoutMs / 4;
    const pinged = this.#socket?.ping && this.#sinceHeardMs >= pingAfterMs;
    this.#overdueMs = opening || pinged || this.#owner.answerIsDue() ? this.#overdueMs + TICK_MS : 0;
    if (this.#overdueMs > this.#timeoutMs) {
      const cause = `no answer for ${this.#timeoutMs / 1000} s`;
      if (!this.#socket) this.ended(noToken(cause));
      else this.ended(opening ? unreachable(this.#url, cause) : lost(cause));
    }
    if (this.#state !== 'open') return;

    this.#sinceSentMs += TICK_MS;
    if (this.#sinceSentMs >= KEEP_ALIVE_MS) this.send('KeepAlive');
    this.#sinceHeardMs += TICK_MS;
    if (!pinged && this.#sinceHeardMs >= pingAfterMs) this.#socket?.ping?.();
  }
}

/** Decides whether to try again, and when. */
export class Backoff {
  readonly #timeoutMs: number;
  #everConnected = false;
  #stableAt = Number.POSITIVE_INFINITY;
  #failures = 0;
  #failingSince = 0;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  connected(): void {
    this.#everConnected = true;
    this.#stableAt = performance.now() + STABLE_MS;
  }

  /** Opening is not enough: a gateway that accepts and then fails, again and again, must not be tried for ever. */
  recovered(): void {
    this.#failures = 0;
  }

  /** Null means give up. Delays are spread, since all the clients of a dead gateway come back together. */
  delayMsAfter(failure: Failure): number | null {
    if (performance.now() > this.#stableAt) this.recovered();
    this.#stableAt = Number.POSITIVE_INFINITY;
    if (this.#failures++ === 0) this.#failingSince = performance.now();
    if (!failure.transient || (!this.#everConnected && this.#failures >= FIRST_CONNECTION_TRIES)) return null;
    const ceilingMs = Math.min(MAX_DELAY_MS, FIRST_DELAY_MS * 2 ** (this.#failures - 1));
    const delayMs = Math.round(Math.max(failure.retryAfterMs ?? 0, ceilingMs / 2) + (Math.random() * ceilingMs) / 2);
    return performance.now() + delayMs - this.#failingSince > this.#timeoutMs ? null : delayMs;
  }
}
