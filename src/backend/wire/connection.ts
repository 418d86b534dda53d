// How a gateway talks to a recognizer. `dial.ts` opens the `Connection` that is declared here, `flavours.ts` lists how
// the kinds of server differ, and `job-connection.ts` adds an offline server's requests and replies.
import type { z } from 'zod';

export interface ConnectionListener {
  message(text: string): void;
  ping?(payload: string): void;
  pong?(): void;
}

/** An open WebSocket to a recognizer. */
export interface Connection {
  /** What an engine said of itself, as JSON. Stock servers say nothing. */
  readonly announcement: string | undefined;
  /** Gives the close code, once the TCP connection has gone. */
  readonly closed: Promise<number>;
  /** How much each sample takes on the wire. */
  readonly bytesPerSample: number;
  listen(listener: ConnectionListener): void;
  sendAudio(samples: Int16Array): void;
  sendBytes(bytes: Uint8Array): void;
  sendText(text: string): void;
  ping(): void;
  /** An unsolicited pong. It makes TCP acknowledge what has come. */
  pong(): void;
  close(): Promise<number>;
  /** Drops the connection without a closing handshake. */
  terminate(): void;
}

/** The one way in which a pool reaches its backends. Rejects with a `BackendFault`. */
export type Dial = (url: string, headers?: Readonly<Record<string, string>>) => Promise<Connection>;

/** Closes the connection before it returns or throws. */
export async function withConnection<T>(
  opening: Promise<Connection>,
  use: (connection: Connection) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const connection = await opening;
  const close = (): Promise<number> => connection.close();
  signal?.addEventListener('abort', close);
  try {
    signal?.throwIfAborted();
    return await use(connection);
  } finally {
    signal?.removeEventListener('abort', close);
    await close();
  }
}

/** `died`: no connection, or a lost one. `stalled`: no answer. `broken`: a wrong answer. `full`: no room just now. */
export type FaultKind = 'died' | 'stalled' | 'broken' | 'full';

/** What went wrong with a backend. The message goes to logs and operators, so it never quotes a result (G11). */
export class BackendFault extends Error {
  override readonly name = 'BackendFault';
  readonly kind: FaultKind;

  constructor(kind: FaultKind, message: string) {
    super(message);
    this.kind = kind;
  }
}

/** Undefined when the text is not JSON of that shape. */
export function parseJson<T>(schema: z.ZodType<T>, text: string): T | undefined {
  try {
    return schema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}
