// What the client needs of a WebSocket, and how it reads the ways in which one ends.

/** The end of a connection, or of an attempt at one. */
export interface Failure {
  readonly code: string;
  readonly message: string;
  /** Another attempt could succeed. */
  readonly transient: boolean;
  readonly retryAfterMs?: number;
}

export interface Socket {
  send(data: string | Uint8Array<ArrayBuffer>): void;
  /** Browsers have none. */
  ping?(): void;
  /** Lets go of the connection without waiting for the other side. */
  destroy(): void;
}

export interface SocketHandlers {
  opened(): void;
  message(text: string): void;
  /** Any other sign of life, such as a pong. */
  heard(): void;
  ended(failure: Failure): void;
}

export type OpenSocket = (url: URL, token: string, handlers: SocketHandlers) => Socket;

/** Close codes that say that what was sent was wrong. A replay would only send it again. */
const FINAL_CLOSE_CODES = new Set([1002, 1003, 1007, 1008, 1009]);

export function unreachable(url: URL, cause: string): Failure {
  return { code: 'UNREACHABLE', message: `cannot reach a gateway at ${url.origin}: ${cause}`, transient: true };
}

export function noToken(cause: string): Failure {
  return { code: 'NO_TOKEN', message: `could not get a token: ${cause}`, transient: true };
}

export function lost(cause: string): Failure {
  return { code: 'CONNECTION_LOST', message: `the connection was lost: ${cause}`, transient: true };
}

export function closed(closeCode: number, reason: string): Failure {
  const transient = !FINAL_CLOSE_CODES.has(closeCode);
  const [, code, message] = /^([A-Z][A-Z0-9_-]+): (.*)/s.exec(reason) ?? [];
  if (code && message) return { code, message: `the gateway ended the stream: ${clause(message)}`, transient };
  return { ...lost(reason || `close code ${closeCode}`), transient };
}

export function refused(status: number, body: string, retryAfter: string | null | undefined): Failure {
  const transient = status === 408 || status === 429 || status >= 500;
  const retryAfterMs = Number(retryAfter) * 1000 || 0;
  try {
    const { err_code: code, err_msg: cause } = JSON.parse(body);
    if (code && cause) {
      return { code, message: `the gateway refused the stream (${status}): ${clause(cause)}`, transient, retryAfterMs };
    }
  } catch {
    // A proxy's error page.
  }
  const foreign = `the server answered HTTP ${status}, and not as a Belay gateway would`;
  return { code: 'UNREACHABLE', message: foreign, transient, retryAfterMs };
}

/** The gateway's words, as a part of one sentence on one line. */
function clause(message: string): string {
  return message.replace(/\p{Cc}+/gu, ' ').replace(/\.$/, '');
}
