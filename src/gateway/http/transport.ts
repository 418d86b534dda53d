// What the gateway asks of an HTTP and WebSocket server. `edge/` provides it.
import type { Readable } from 'node:stream';

/** A larger WebSocket message drops the connection without a word, so the dialects' own limits are lower. */
export const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
/** How long a connection outlives `close` if its client does not hang up. */
export const CLOSE_LINGER_MS = 20_000;

export type Headers = Readonly<Record<string, string | undefined>>;

export interface IncomingRequest {
  /** In capitals. */
  readonly method: string;
  /** Still percent-encoded, but with no doubled or trailing slash. */
  readonly path: string;
  readonly search: URLSearchParams;
  /** Names are in lower case. The values of a repeated header are joined by a comma. */
  readonly headers: Headers;
  /** The socket is paused while this is not read. It is destroyed, without an `end`, if the client leaves. */
  readonly body: Readable;
  /** Fires when the client leaves before the end of the reply. */
  readonly signal: AbortSignal;
  /** Resolves when the network has taken all of the reply, or never will. */
  readonly finished: Promise<void>;
}

/** A long body that is made as it is sent. Other work may run between its parts. */
export interface SizedBody {
  readonly length: number;
  readonly parts: Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
}

/** Server-sent events, each one whole, which go out as they come. */
export interface EventBody {
  readonly events: AsyncIterable<string>;
}

export interface Reply {
  readonly status: number;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array | SizedBody | EventBody;
}

/** An open WebSocket. Once it has closed, every method does nothing. */
export interface ClientSocket {
  /** Sent, and not yet taken by the network. */
  readonly bufferedBytes: number;
  send(text: string): void;
  ping(): void;
  /** Sends a close frame after all that is buffered. */
  close(code: number, reason: string): void;
  /** Drops the connection at once, with no close frame, and frees its buffers. */
  terminate(): void;
}

export interface SocketListener {
  /** The bytes are valid only during the call. */
  message(bytes: Uint8Array, binary: boolean): void;
  /** The client has sent a ping, which has been answered. */
  pinged?(): void;
  /** The newest ping has been answered. */
  pong(): void;
  /** `bufferedBytes` has fallen. */
  drained(): void;
  /** Comes once, whichever side closed, and may come inside `close`. */
  closed(code: number): void;
}

/** An accepted WebSocket handshake, which is either opened or abandoned. */
export interface Upgrade {
  readonly protocol?: string | undefined;
  readonly headers: Readonly<Record<string, string>>;
  open(socket: ClientSocket): SocketListener;
  /** The client left before the handshake was answered, or `open` threw `fault`. */
  abandon(fault?: unknown): void;
}

/** All that is served on one port. Neither method rejects. */
export interface Site {
  request(request: IncomingRequest): Promise<Reply>;
  upgrade(request: IncomingRequest): Promise<Upgrade | Reply>;
}
