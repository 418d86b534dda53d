// The ways in which a reply is written. Each passes bytes, since the addon may send a string as Latin-1.
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import type { EventBody, Reply, SizedBody } from '../gateway/http/transport.js';
import { type Exchange, READER_TIMEOUT_MS } from './exchange.js';

/** Up to this, a body fits the kernel's buffer at once. */
const SHORT_BYTES = 16 * 1024;
/** Proxies commonly give up on a reply after 60 s of silence. */
const HEARTBEAT_MS = 15_000;
/** Readers of server-sent events skip it. */
const COMMENT = Buffer.from(':\n');
const RETRY_WRITE_MS = 100;

/** The addon's parser is lenient, so no connection is used twice. */
const CLOSE = { connection: 'close' };

/** Resolves once the kernel has all of the reply, or the client has left. It never rejects. */
export async function sendReply(exchange: Exchange, reply: Reply): Promise<void> {
  const { status, body = '' } = reply;
  exchange.request.body.destroy();
  exchange.resume();
  if (status === 204 || exchange.request.method === 'HEAD') writeUnended(exchange, reply, lengthOf(reply));
  else if (exchange.receiving && typeof body === 'string') {
    const text = body && `${body}\r\n`;
    writeUnended(exchange, reply, Buffer.byteLength(text), text);
  } else {
    // A body that throws breaks the connection, so that the part sent cannot pass for the whole.
    await writeEnded(exchange, reply).catch(() => {});
    exchange.close();
  }
  exchange.finish();
}

/** The Content-Length of a reply that is sent without its body. */
function lengthOf({ status, body = '' }: Reply): number | null {
  if (status === 204) return null;
  if (typeof body === 'string') return Buffer.byteLength(body);
  return 'length' in body ? body.length : null;
}

/**
 * Writes a whole reply without the addon knowing that it has ended, and closes once any upload is over. The
 * addon's own ending would give a 204 a length, and would reset an upload before its sender had read the refusal.
 * `text` is empty or ends with CR LF. It goes out inside the last header, to which the addon adds those two bytes.
 */
function writeUnended(exchange: Exchange, reply: Reply, length: number | null, text = ''): void {
  exchange.write((response) => {
    exchange.writeHead(reply, length === null ? CLOSE : { ...CLOSE, 'content-length': String(length) });
    response.writeHeader('date', Buffer.from(`${new Date().toUTCString()}\r\n\r\n${text}`.slice(0, -2)));
  });
  exchange.closeAfterUpload();
}

async function writeEnded(exchange: Exchange, reply: Reply): Promise<void> {
  const { body = '' } = reply;
  const bytes = typeof body === 'string' ? Buffer.from(body) : body;
  if ('events' in bytes) return writeEvents(exchange, reply, bytes);
  if ('parts' in bytes) return writeSized(exchange, reply, bytes);
  if (bytes.length > SHORT_BYTES) return writeSized(exchange, reply, { length: bytes.length, parts: [bytes] });
  exchange.write(() => {
    exchange.writeHead(reply);
    exchange.take()?.end(bytes, true);
  });
}

/** Hands over only what the kernel takes, so nothing waits in the addon where a drain could not see it. */
async function writeSized(exchange: Exchange, reply: Reply, { length, parts }: SizedBody): Promise<void> {
  let headWritten = false;
  for await (const part of parts) {
    for (let rest = part; rest.length > 0 && exchange.open; ) {
      exchange.write((response) => {
        if (!headWritten) exchange.writeHead(reply, CLOSE);
        headWritten = true;
        const before = response.getWriteOffset();
        const [, ended] = response.tryEnd(rest, length);
        rest = rest.subarray(ended ? rest.length : response.getWriteOffset() - before);
        if (ended) exchange.take();
      });
      await (rest.length > 0 ? exchange.writable() : setImmediate());
    }
    if (!exchange.open) return;
  }
}

/** Events are few and small, so the addon may buffer them. The reply ends only when that buffer is empty. */
async function writeEvents(exchange: Exchange, reply: Reply, { events }: EventBody): Promise<void> {
  const send = (bytes: Uint8Array): boolean => exchange.write((response) => response.write(bytes)) ?? true;
  exchange.write((response) => {
    exchange.writeHead(reply, CLOSE);
    response.write(COMMENT);
  });
  const heartbeat = setInterval(send, HEARTBEAT_MS, COMMENT);
  try {
    for await (const event of events) {
      if (!exchange.open) return;
      send(Buffer.from(event));
    }
  } finally {
    clearInterval(heartbeat);
  }
  // Writing is the only way to ask the addon whether it has caught up.
  for (const deadline = performance.now() + READER_TIMEOUT_MS; !send(COMMENT); await sleep(RETRY_WRITE_MS)) {
    if (performance.now() > deadline) return;
  }
  exchange.write(() => exchange.take()?.end());
}
