// An HTTP/1.1 client that forgives nothing in RFC 9112's grammar and framing. Real clients forgive, and proxies do not.
import assert from 'node:assert/strict';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';

export interface StrictReply {
  /** Those of any 1xx replies, then the final one. */
  statuses: number[];
  headers: Map<string, string>;
  body: Buffer;
}

export const head = (line: string, headers: Record<string, string | number> = {}) =>
  `${line} HTTP/1.1\r\n${Object.entries({ host: 'test', ...headers })
    .map(([name, value]) => `${name}: ${value}\r\n`)
    .join('')}\r\n`;

/** Sends one request, and parses all that comes until the server closes. */
export async function strictRequest(port: number, line: string, headers = {}, body: Buffer | string = '') {
  const socket = connect(port, '127.0.0.1');
  const length = body.length > 0 ? { 'content-length': Buffer.byteLength(body) } : {};
  socket.write(head(line, { connection: 'close', ...length, ...headers }));
  socket.write(body);
  return parseReply(await buffer(socket), line.split(' ')[0]);
}

export function parseReply(bytes: Buffer, method = 'GET'): StrictReply {
  const end = bytes.indexOf('\r\n\r\n');
  assert(end > 0, 'the head does not end');
  const [statusLine, ...lines] = bytes.toString('latin1', 0, end).split('\r\n');
  const status = Number(/^HTTP\/1\.1 (\d{3}) [ -~]+$/.exec(statusLine)?.[1] ?? assert.fail(statusLine));
  const headers = new Map<string, string>();
  for (const line of lines) {
    const [, name, value] = /^([\w-]+): ([ -~]*)$/.exec(line) ?? assert.fail(`not a header: ${line}`);
    assert(!headers.has(name.toLowerCase()), `${name} is repeated`);
    headers.set(name.toLowerCase(), value);
  }
  const rest = bytes.subarray(end + 4);
  const [length, coding] = [headers.get('content-length'), headers.get('transfer-encoding')];
  if (status < 200 || status === 204) assert.deepEqual([length, coding], [undefined, undefined]);
  if (status === 100) {
    const final = parseReply(rest, method);
    return { ...final, statuses: [status, ...final.statuses] };
  }
  const reply = { statuses: [status], headers, body: rest };
  if (status === 101) return reply;
  assert(Date.parse(headers.get('date') ?? '') > 0, 'there is no date');
  if (status === 204 || method === 'HEAD') {
    assert.match(length ?? '0', /^\d{1,15}$/);
    assert.equal(rest.length, 0);
  } else if (coding) {
    assert.deepEqual([length, coding], [undefined, 'chunked']);
    reply.body = unchunked(rest);
  } else assert.equal(length, String(rest.length));
  return reply;
}

function unchunked(bytes: Buffer) {
  const chunks: Buffer[] = [];
  for (let at = 0; ; ) {
    const [line, hex] = /^([\da-f]+)\r\n/i.exec(bytes.toString('latin1', at, at + 20)) ?? assert.fail('no chunk size');
    const size = Number.parseInt(hex, 16);
    chunks.push(bytes.subarray(at + line.length, at + line.length + size));
    at += line.length + size + 2;
    assert.equal(bytes.toString('latin1', at - 2, at), '\r\n');
    if (size > 0) continue;
    assert.equal(at, bytes.length);
    return Buffer.concat(chunks);
  }
}
