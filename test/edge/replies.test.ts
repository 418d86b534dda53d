import { once } from 'node:events';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { serveSite } from '../../src/edge/server.js';
import { readJson } from '../../src/gateway/http/body.js';
import type { IncomingRequest, Reply } from '../../src/gateway/http/transport.js';
import { startNginx } from '../support/nginx.js';
import { installed, until } from '../support/processes.js';
import { head, parseReply, strictRequest } from '../support/strict-http.js';

const MIB = 1024 * 1024;
const LONG = Buffer.from('café '.repeat(4 * MIB));

async function* events() {
  yield 'data: café\n\n';
  yield `data: ${LONG}\n\n`;
}

const REPLIES: Record<string, (request: IncomingRequest) => Reply | Promise<Reply>> = {
  '/nothing': () => ({ status: 204 }),
  '/empty': () => ({ status: 200 }),
  '/short': () => ({ status: 200, body: 'café' }),
  '/long': () => ({ status: 200, body: LONG }),
  '/parts': () => ({ status: 200, body: { length: 2 * LONG.length + 1, parts: [LONG, Buffer.from('|'), LONG] } }),
  '/events': () => ({ status: 200, body: { events: events() } }),
  '/refusal': () => ({ status: 413, body: 'trop grand, désolé' }),
  '/json': (request) =>
    readJson(request).then(
      (value) => ({ status: 200, body: JSON.stringify(value) }),
      ({ status, message }) => ({ status, body: message }),
    ),
};

let latest: IncomingRequest;
const { port: direct } = serveSite(
  { host: '127.0.0.1', port: 0 },
  {
    async request(request) {
      latest = request;
      return REPLIES[request.path]?.(request) ?? { status: 404 };
    },
    upgrade: async ({ path }) =>
      path === '/refusal'
        ? { status: 401, body: 'no' }
        : {
            headers: { 'dg-request-id': 'a' },
            abandon() {},
            open(socket) {
              socket.send('café');
              socket.close(1000, '');
              return { message() {}, pong() {}, drained() {}, closed() {} };
            },
          },
  },
);

describe.for(installed('nginx') ? ['directly', 'through nginx'] : ['directly'])('a strict client, %s', (way) => {
  let port = direct;
  let nginx: Awaited<ReturnType<typeof startNginx>> | undefined;
  beforeAll(async () => {
    if (way === 'directly') return;
    nginx = await startNginx([direct]);
    [port] = nginx.ports;
  });
  afterAll(() => nginx?.process.kill());

  test.for([
    ['GET /nothing', 204, ''],
    ['OPTIONS /nothing', 204, ''],
    ['HEAD /nothing', 204, ''],
    ['GET /empty', 200, ''],
    ['GET /short', 200, 'café'],
    ['GET /short/', 200, 'café'],
    ['GET //short', 200, 'café'],
    ['GET /refusal', 413, 'trop grand, désolé'],
  ] as const)('reads the reply to %s', async ([line, status, text]) => {
    const { statuses, body } = await strictRequest(port, line);
    expect([statuses, String(body)]).toEqual([[status], text]);
  });

  test.for([
    ['/short', 5],
    ['/long', LONG.length],
  ] as const)('HEAD %s gives the length that GET would', async ([path, length]) => {
    expect((await strictRequest(port, `HEAD ${path}`)).headers.get('content-length')).toBe(String(length));
  });

  test('reads long replies whole', async () => {
    expect((await strictRequest(port, 'GET /long')).body.equals(LONG)).toBe(true);
    expect(String((await strictRequest(port, 'GET /parts')).body) === `${LONG}|${LONG}`).toBe(true);
    const sent = String((await strictRequest(port, 'GET /events')).body).replace(/^:\n/gm, '');
    expect(sent === `data: café\n\ndata: ${LONG}\n\n`).toBe(true);
  });

  test.for(['100-continue', '100-Continue', '100-CONTINUE'])('is told to go on after Expect: %s', async (expects) => {
    const socket = connect(port, '127.0.0.1');
    socket.write(head('POST /json', { expect: expects, 'content-length': 3, connection: 'close' }));
    await once(socket, 'readable');
    socket.write('[1]');
    const { statuses, body } = parseReply(await buffer(socket));
    expect([statuses, String(body)]).toEqual([[100, 200], '[1]']);
  });

  test.for(['close', 'keep-alive'])(
    'reads a refusal after its whole upload, with Connection: %s',
    async (connection) => {
      const socket = connect(port, '127.0.0.1').pause();
      socket.write(head('POST /refusal', { 'content-length': 30 * MIB, connection }));
      expect(await new Promise((resolve) => socket.write(Buffer.alloc(30 * MIB), resolve))).toBeFalsy();
      const { statuses, body } = parseReply(await buffer(socket.end()));
      expect([statuses, String(body).trim()]).toEqual([[413], 'trop grand, désolé']);
    },
  );

  test.for([
    ['gzip', gzipSync('[1]'), 200, /^\[1]$/],
    ['gzip', gzipSync('[1]').subarray(0, 15), 400, /not whole gzip/],
    ['gzip', '[1]', 400, /not whole gzip/],
    ['gzip', gzipSync(' '.repeat(MIB)), 413, /65536 bytes/],
    ['br', '[1]', 415, /gzip or deflate/],
  ] as const)('gets its answer to Content-Encoding: %s (%#)', async ([coding, sent, status, text]) => {
    const { statuses, body } = await strictRequest(port, 'POST /json', { 'content-encoding': coding }, sent);
    expect([statuses, String(body)]).toEqual([[status], expect.stringMatching(text)]);
  });

  test('reads a 101 and a refused upgrade, and accented text', async () => {
    const key = { 'sec-websocket-key': 'dGhlIHNhbXBsZSBub25jZQ==', 'sec-websocket-version': 13 };
    const upgrade = { ...key, connection: 'upgrade', upgrade: 'websocket' };
    const heads = ['GET /', 'GET /refusal'].map(async (line) => {
      const socket = connect(port, '127.0.0.1');
      socket.write(head(line, upgrade));
      let bytes = Buffer.alloc(0);
      for await (const more of socket) {
        bytes = Buffer.concat([bytes, more]);
        if (/\r\n\r\n./s.test(String(bytes))) break;
      }
      return parseReply(bytes).statuses;
    });
    expect(await Promise.all(heads)).toEqual([[101], [401]]);
    const [text, binary] = await once(new WebSocket(`ws://127.0.0.1:${port}`), 'message');
    expect([String(text), binary]).toEqual(['café', false]);
  });
});

test.for(['/long', '/events'])('%s is not finished until a slow client has taken it, or has left', async (path) => {
  for (const leaves of [false, true]) {
    const socket = connect(direct, '127.0.0.1');
    socket.write(head(`GET ${path}`, { connection: 'close' }));
    await once(socket, 'readable');
    let finished = false;
    void latest.finished.then(() => {
      finished = true;
    });
    // Other requests come and go meanwhile.
    for (let turn = 0; turn < 5; turn++) await strictRequest(direct, 'GET /short');
    expect(finished).toBe(false);
    if (leaves) socket.destroy();
    else expect(parseReply(await buffer(socket)).body.length).toBeGreaterThanOrEqual(LONG.length);
    await until('the reply to finish', () => finished);
  }
});
