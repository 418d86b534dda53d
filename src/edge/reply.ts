// The ways in which a reply is written. Each passes bytes, since the addon may send a string as Latin-1.
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import type { EventBody, Reply, SizedBody } from '../gateway/http/transport.js';
import { type HttpConnection, READER_TIMEOUT_MS } from './http-connection.js';

/** Up to this, a body fits the kernel's buffer at once. */
const SHORT_BYTES = 16 * 1024;
/** Proxies commonly give up on a reply after 60 s of silence. */
const HEARTBEAT_MS = 15_000;
/** Readers of server-sent events skip it. */
const COMMENT = Buffer.from(':\n');
const RETRY_WRITE_MS = 100;

/** The addon's parser is lenient, so no connection is used twice. */
const CLOSE = { connection: 'close' };

/** Resolves once the kernel has all of the reply, or the client has left. */
export async function writeReply(connection: HttpConnection, reply: Reply): Promise<void> {
  const { body = '' } = reply;
  if (typeof body === 'string') return writeBytes(connection, reply, Buffer.from(body));
  if (body instanceof Uint8Array) return writeBytes(connection, reply, body);
  return 'events' in body ? writeEvents(connection, reply, body) : writeSized(connection, reply, body);
}

/**
 * Writes a whole reply without the addon knowing that it has ended, so that the caller chooses when to close. The
 * addon's own ending would give a 204 a length, and would reset an upload before its sender had read the refusal.
 * `text` is empty or ends with CR LF. It goes out inside the last header, to which the addon adds those two bytes.
 */
export function writeUnended(connection: HttpConnection, reply: Reply, length: number | null, text = ''): void {
  connection.write((response) => {
    connection.writeHead(reply, length === null ? CLOSE : { ...CLOSE, 'content-length': String(length) });
    response.writeHeader('date', Buffer.from(`${new Date().toUTCString()}\r\n\r\n${text}`.slice(0, -2)));
  });
}

async function writeBytes(connection: HttpConnection, reply: Reply, bytes: Uint8Array): Promise<void> {
  if (bytes.length > SHORT_BYTES) return writeSized(connection, reply, { length: bytes.length, parts: [bytes] });
  connection.write(() => {
    connection.writeHead(reply);
    connection.take()?.end(bytes, true);
  });
}

/** Hands over only what the kernel takes, so nothing waits in the addon where a drain could not see it. */
async function writeSized(connection: HttpConnection, reply: Reply, { length, parts }: SizedBody): Promise<void> {
  let headWritten = false;
  for await (const part of parts) {
    for (let rest = part; rest.length > 0 && connection.open; ) {
      connection.write((response) => {
        if (!headWritten) connection.writeHead(reply, CLOSE);
        headWritten = true;
        const before = response.getWriteOffset();
        const [, ended] = response.tryEnd(rest, length);
        rest = rest.subarray(ended ? rest.length : response.getWriteOffset() - before);
        if (ended) connection.take();
      });
      await (rest.length > 0 ? connection.writable() : setImmediate());
    }
    if (!connection.open) return;
  }
}

/** Events are few and small, so the addon may buffer them. The reply ends only when that buffer is empty. */
async function writeEvents(connection: HttpConnection, reply: Reply, { events }: EventBody): Promise<void> {
  const send = (bytes: Uint8Array): boolean => {
    let taken = true;
    connection.write((response) => {
      taken = response.write(bytes);
    });
    return taken;
  };
  connection.write((response) => {
    connection.writeHead(reply, CLOSE);
    response.write(COMMENT);
  });
  const heartbeat = setInterval(send, HEARTBEAT_MS, COMMENT);
  try {
    for await (const event of events) {
      if (!connection.open) return;
      send(Buffer.from(event));
    }
  } finally {
    clearInterval(heartbeat);
  }
  // Writing is the only way to ask the addon whether it has caught up.
  for (const deadline = performance.now() + READER_TIMEOUT_MS; !send(COMMENT); await sleep(RETRY_WRITE_MS)) {
    if (performance.now() > deadline) return;
  }
  connection.write(() => connection.take()?.end());
}
