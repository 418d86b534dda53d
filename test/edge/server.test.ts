import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { request as post } from 'node:http';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { serveSite } from '../../src/edge/server.js';
import { checkFraming } from '../../src/gateway/http/body.js';
import type { ClientSocket, IncomingRequest, Site, Upgrade } from '../../src/gateway/http/transport.js';
import { installed, until } from '../support/processes.js';

const host = '127.0.0.1';
const MIB = 1024 * 1024;

function serve(site: Partial<Site>, tls?: { certFile: string; keyFile: string }) {
  const absent = async () => ({ status: 404 });
  return serveSite({ host, port: 0, tls }, { request: absent, upgrade: absent, ...site }).port;
}

/** Greets at once, then echoes. */
const echo = (greet: (socket: ClientSocket) => void = (socket) => socket.send('hello')): Upgrade => ({
  headers: {},
  abandon() {},
  open(socket) {
    greet(socket);
    return { message: (bytes) => socket.send(Buffer.from(bytes).toString()), pong() {}, drained() {}, closed() {} };
  },
});

test('asynchronous upgrades that send at once all stay open, among plain requests', async () => {
  // Each upgrade is let through from inside the handler of a plain request, while the addon parses that one.
  const waiting: (() => void)[] = [];
  const port = serve({
    upgrade: () => new Promise((resolve) => waiting.push(() => resolve(echo()))),
    async request() {
      for (const release of waiting.splice(0)) release();
      return { status: 200, body: 'ok' };
    },
  });
  const converse = (id: number) =>
    new Promise((resolve, reject) => {
      const heard: string[] = [];
      const socket = new WebSocket(`ws://${host}:${port}`).on('error', reject).on('close', () => resolve(heard));
      socket.on('message', (data) => (heard.push(String(data)) === 1 ? socket.send(String(id)) : socket.close()));
    });
  const ids = [...Array(50).keys()];
  for (let round = 0; round < 8; round++) {
    const conversations = Promise.all(ids.map(converse));
    await until('the handshakes', () => waiting.length === ids.length);
    expect(await (await fetch(`http://${host}:${port}`)).text()).toBe('ok');
    expect(await conversations).toEqual(ids.map((id) => ['hello', String(id)]));
  }
});

test('an upgrade whose client has left is abandoned', async () => {
  let abandoned = false;
  const port = serve({
    async upgrade({ signal }) {
      client.terminate();
      await once(signal, 'abort');
      const abandon = () => {
        abandoned = true;
      };
      return { ...echo(), abandon };
    },
  });
  const client = new WebSocket(`ws://${host}:${port}`).on('error', () => {});
  expect(await until('the upgrade to be abandoned', () => abandoned)).toBe(true);
});

test('G10: an upgrade that throws as it opens is abandoned, and closed with 1011', async () => {
  const fault = new Error('on purpose');
  const abandon = vi.fn();
  const greet = () => {
    throw fault;
  };
  const port = serve({ upgrade: async () => ({ ...echo(greet), abandon }) });
  const [code] = await once(new WebSocket(`ws://${host}:${port}`), 'close');
  expect([code, abandon.mock.calls]).toEqual([1011, [[fault]]]);
});

test('a long close reason is cut between characters, and a closed socket ignores any use', async () => {
  const greet = (socket: ClientSocket) => {
    socket.close(1008, 'é'.repeat(100));
    socket.send('late');
    socket.close(1000, '');
  };
  const [code, reason] = await once(
    new WebSocket(`ws://${host}:${serve({ upgrade: async () => echo(greet) })}`),
    'close',
  );
  expect([code, String(reason)]).toEqual([1008, 'é'.repeat(61)]);
});

test('G9: a body that is not read holds the sender back, and then arrives whole', async () => {
  let arrived: IncomingRequest | undefined;
  const port = serve({
    async request(request) {
      arrived = request;
      await until('the buffer to fill', () => request.body.readableLength >= request.body.readableHighWaterMark);
      await sleep(200);
      const buffered = request.body.readableLength;
      let bytes = 0;
      for await (const chunk of request.body) bytes += chunk.length;
      return { status: 200, body: JSON.stringify({ buffered, bytes }) };
    },
  });
  const reply = await fetch(`http://${host}:${port}`, { method: 'POST', body: Buffer.alloc(32 * MIB) });
  const { buffered, bytes } = await reply.json();
  expect(bytes).toBe(32 * MIB);
  expect(buffered).toBeLessThan(2 * MIB);
  expect(arrived?.signal.aborted).toBe(false);
});

test('a refusal reaches a client that reads only after its whole upload', async () => {
  const port = serve({ request: async () => ({ status: 413, body: 'too large' }) });
  const socket = connect(port, host).pause();
  socket.write(`POST / HTTP/1.1\r\nhost: a\r\ncontent-length: ${32 * MIB}\r\n\r\n`);
  await new Promise((resolve) => socket.write(Buffer.alloc(32 * MIB), resolve));
  expect(String((await once(socket.resume(), 'data'))[0])).toMatch(
    /^HTTP\/1.1 413.*connection: close.*too large\s*$/is,
  );
  socket.destroy();
});

test('an upload that is cut off never looks whole', async () => {
  let outcome: unknown;
  const port = serve({
    async request({ body, signal }) {
      upload.destroy();
      outcome = await text(body).catch(() => ({ aborted: signal.aborted }));
      return { status: 200 };
    },
  });
  const upload = post({ host, port, method: 'POST', headers: { 'content-length': 100 } }).on('error', () => {});
  upload.write('half');
  expect(await until('the handler to end', () => outcome)).toEqual({ aborted: true });
});

test('a repeated Content-Length can be refused, and the connection closes after one reply', async () => {
  const port = serve({
    async request(request) {
      expect(() => checkFraming(request)).toThrow(/Content-Length/);
      return { status: 400, headers: { echo: 'a\r\nb: c' } };
    },
  });
  const socket = connect(port, host);
  socket.write('POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 0\r\ncontent-length: 5\r\n\r\n');
  expect(await text(socket)).toMatch(/^HTTP\/1.1 400 (?!.*\nb: c)/s);
});

test('a head of the documented size is read, wherever its packets split', async () => {
  const port = serve({ request: async ({ headers }) => ({ status: 200, body: `${headers.cookie?.length}` }) });
  const [size, count] = Number.parseInt(process.versions.node, 10) < 22 ? [4096, 48] : [32_768, 98];
  const start = `GET / HTTP/1.1\r\nhost: a\r\n${'a: b\r\n'.repeat(count - 2)}cookie: `;
  const head = `${start.padEnd(size - 4, 'c')}\r\n\r\n`;
  for (const at of [10, 1400, size - 1]) {
    const socket = connect(port, host).setNoDelay();
    socket.write(head.slice(0, at));
    await sleep(50);
    socket.write(head.slice(at));
    expect(await text(socket)).toMatch(new RegExp(`^HTTP/1.1 200.*\\n${size - 4 - start.length}\\s*$`, 's'));
  }
});

test('a port is not shared', () => {
  const port = serve({});
  expect(() => serveSite({ host, port }, {} as Site)).toThrow(`cannot listen on ${host}:${port}`);
});

test.skipIf(!installed('openssl'))('TLS serves WebSockets, and a bad key is named', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'belay-tls-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [certFile, keyFile] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:${host}`.split(' ');
  execFileSync('openssl', [...request, '-out', certFile, '-keyout', keyFile], { stdio: 'ignore' });

  const port = serve({ upgrade: async () => echo() }, { certFile, keyFile });
  const client = new WebSocket(`wss://${host}:${port}`, { ca: readFileSync(certFile) });
  expect(String((await once(client, 'message'))[0])).toBe('hello');
  client.terminate();
  expect(() => serve({}, { certFile, keyFile: certFile })).toThrow(/listen\.tls needs/);
});
