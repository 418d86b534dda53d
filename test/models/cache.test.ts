import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { gzipSync } from 'node:zlib';
import { test as base, describe, expect } from 'vitest';
import { isCached, pull } from '../../src/models/cache.js';
import { Hub, HubUnavailable } from '../../src/models/hub.js';
import { catalogueEntry } from '../../src/models/locate.js';
import { belay, freePort } from '../support/processes.js';

const WEIGHTS = randomBytes(300_000);
const CONTENT: Record<string, Buffer> = { 'encoder.onnx': WEIGHTS, 'tokens.txt': Buffer.from('<blk> 0\n') };
const MODEL = {
  ...{ name: 'tiny', about: '', licence: '', chunkMs: 320, repository: 'maker/tiny', revision: 'abc' },
  files: [
    { name: 'encoder.onnx', bytes: WEIGHTS.length, sha256: createHash('sha256').update(WEIGHTS).digest('hex') },
    { name: 'tokens.txt' },
  ],
};

type Serve = (response: ServerResponse, content: Buffer, from: number) => void;
const honest: Serve = (response, content, from) => response.writeHead(from ? 206 : 200).end(content.subarray(from));

/** A hub on loopback, and an empty cache that pulls from it. */
async function startHub() {
  const root = mkdtempSync(`${tmpdir()}/belay-cache-`);
  const server = createServer((request, response) => {
    const name = request.url?.match(/^\/maker\/tiny\/resolve\/abc\/(.+)$/)?.[1] ?? '';
    const from = Number(request.headers.range?.match(/\d+/) ?? 0);
    hub.requests.push(`${name}@${from}`);
    if (CONTENT[name]) hub.serve(response, CONTENT[name], from);
    else response.writeHead(403).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const env = {
    HF_HUB_DOWNLOAD_TIMEOUT: '3',
    BELAY_MODEL_CACHE: root,
    HF_ENDPOINT: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
  };
  const entry = catalogueEntry(MODEL, root, new Hub(MODEL, env));
  const hub = {
    root,
    env,
    serve: honest,
    requests: [] as string[],
    has: () => isCached(entry),
    pull: () => pull(entry),
    expectWhole() {
      expect(readFileSync(`${root}/tiny/encoder.onnx`).equals(WEIGHTS)).toBe(true);
      expect(readFileSync(`${root}/tiny/tokens.txt`)).toEqual(CONTENT['tokens.txt']);
      expect(readdirSync(root)).toEqual(['tiny']);
    },
    leavePart(bytes: Buffer) {
      mkdirSync(`${root}/tiny.partial`);
      writeFileSync(`${root}/tiny.partial/encoder.onnx`, bytes);
    },
    stop() {
      server.close().closeAllConnections();
      rmSync(root, { recursive: true });
    },
  };
  return hub;
}

const test = base.extend<{ hub: Awaited<ReturnType<typeof startHub>> }>({
  hub: async ({ onTestFinished }, use) => {
    const hub = await startHub();
    onTestFinished(hub.stop);
    await use(hub);
  },
});

describe.concurrent('the model cache', () => {
  test('downloads once when several pull at the same time', async ({ hub }) => {
    await Promise.all([hub.pull(), hub.pull(), hub.pull()]);
    await hub.pull();
    hub.expectWhole();
    expect(hub.requests).toEqual(['encoder.onnx@0', 'tokens.txt@0']);
  });

  test('goes on from where a killed pull stopped, past its lock', async ({ hub }) => {
    hub.leavePart(WEIGHTS.subarray(0, 100_000));
    mkdirSync(`${hub.root}/tiny.lock`);
    utimesSync(`${hub.root}/tiny.lock`, 0, 0);
    expect(hub.has()).toBe(false);
    await hub.pull();
    hub.expectWhole();
    expect(hub.requests[0]).toBe('encoder.onnx@100000');
  });

  test('starts again when the part is wrong', async ({ hub }) => {
    hub.leavePart(Buffer.alloc(100_000));
    await hub.pull();
    hub.expectWhole();
  });

  test('takes the whole file from a mirror that ignores ranges', async ({ hub }) => {
    hub.leavePart(WEIGHTS.subarray(0, 100_000));
    hub.serve = (response, content) => response.end(content);
    await hub.pull();
    hub.expectWhole();
  });

  test('carries on after a broken connection', async ({ hub }) => {
    hub.serve = (response, content) => {
      hub.serve = honest;
      response.writeHead(200, { 'content-length': content.length });
      response.write(content.subarray(0, 200_000), () => response.socket?.end());
    };
    await hub.pull();
    hub.expectWhole();
    expect(hub.requests[1]).toMatch(/^encoder.onnx@[1-9]/);
  });

  test('joins a broken download to the whole file from a mirror that ignores ranges', async ({ hub }) => {
    hub.serve = (response, content) => {
      hub.serve = (again, all) => again.end(all);
      response.writeHead(200, { 'content-length': content.length });
      response.write(content.subarray(0, 200_000), () => response.socket?.end());
    };
    await hub.pull();
    hub.expectWhole();
    expect(hub.requests).toHaveLength(3);
  });

  test('takes files that a mirror stores as gzip', async ({ hub }) => {
    const text = Buffer.from('<blk> 0\n');
    hub.serve = (response, content, from) =>
      content.equals(text)
        ? response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(content))
        : honest(response, content, from);
    await hub.pull();
    hub.expectWhole();
  });

  test('mends a damaged copy', async ({ hub }) => {
    await hub.pull();
    writeFileSync(`${hub.root}/tiny/encoder.onnx`, Buffer.alloc(WEIGHTS.length));
    await hub.pull();
    hub.expectWhole();
  });

  const faults: [string, Serve][] = [
    ['wrong checksum', (response, content) => response.end(Buffer.alloc(content.length))],
    ['too large', (response, content) => response.end(Buffer.alloc(2 * content.length))],
    ['status 404', (response) => response.writeHead(404).end()],
    ['no answer', () => {}],
    ['broke off', (response) => response.writeHead(200, { 'content-length': 9 }).write('', () => response.destroy())],
    ['lead nowhere', (response) => response.writeHead(302, { location: response.req.url }).end()],
  ];
  test.for(faults)('keeps nothing from a hub that gives: %s', async ([cause, serve], { hub }) => {
    hub.serve = serve;
    const error = await hub.pull().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(HubUnavailable);
    expect(error.message).toContain(cause);
    expect(readdirSync(hub.root)).not.toContain('tiny');
  });

  test('belay model lists licences, and ends a failed pull with one line', async ({ hub }) => {
    const list = belay(['model', 'list'], hub.env);
    const closed = { ...hub.env, HF_ENDPOINT: `http://127.0.0.1:${await freePort()}` };
    const failures = [
      [belay(['model', 'pull', 'kroko-en'], hub.env), /^belay: .* status 403: .*HF_ENDPOINT.*\n$/],
      [belay(['model', 'pull', 'seda-tr'], closed), /^belay: .* cannot be reached \(ECONNREFUSED\).*\n$/],
      [belay(['model', 'pull', 'whisper'], hub.env), /^belay: there is no model "whisper": .*kroko-en.*\n$/],
    ] as const;
    for (const [run, line] of failures) {
      expect(await run.exited).toBe(1);
      expect(run.stderr).toMatch(line);
    }
    expect(await list.exited).toBe(0);
    expect(list.stdout).toMatch(/kroko-en +71 MB .*CC BY-SA/);
  });
});
