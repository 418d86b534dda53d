// Whom a gateway blames for memory that it cannot see. test/e2e/live-memory.slow.ts measures the real thing.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { MessageBuffers } from '../../src/gateway/socket/message-buffers.js';

const MIB = 1024 * 1024;
const ROUND_TRIP_MS = 80;

let memory: { rss: number; heapTotal: number; external: number };
let buffers: MessageBuffers;
let dropped: string[];

beforeEach(() => {
  vi.useFakeTimers();
  memory = { rss: 150 * MIB, heapTotal: 50 * MIB, external: 0 };
  vi.stubGlobal('process', { ...process, memoryUsage: Object.assign(() => memory, { rss: () => memory.rss }) });
  buffers = new MessageBuffers(() => 512);
  dropped = [];
});
afterEach(() => {
  vi.unstubAllGlobals();
  vi.useRealTimers();
});

function connect(tenant: string, count: number, answersPings: boolean) {
  return Array.from({ length: count }, () => {
    const buffer = buffers.open(tenant, {
      ping: () => answersPings && setTimeout(() => buffer.ponged(), ROUND_TRIP_MS),
      shed() {
        dropped.push(tenant);
        buffers.close(buffer);
      },
    });
    return buffer;
  });
}

/** At about the speed of loopback, until something is dropped or the process has 900 MiB. */
function grow(...kinds: (keyof typeof memory)[]) {
  while (dropped.length === 0 && memory.rss < 900 * MIB) {
    for (const kind of kinds) memory[kind] += 20 * MIB;
    vi.advanceTimersByTime(20);
  }
}

test('G10: a few sockets in the middle of frames go, and not the many silent or finished calls of a far-off tenant', () => {
  connect('large', 200, true);
  for (const buffer of connect('large', 200, true)) buffers.close(buffer);
  connect('clumsy', 50, false);
  grow('rss');
  expect(dropped).toEqual(Array(50).fill('clumsy'));

  expect(() => buffers.refuseIfShed('large')).not.toThrow();
  expect(() => buffers.refuseIfShed('clumsy')).toThrow(/unfinished messages/);
  memory.rss = 150 * MIB;
  expect(() => buffers.refuseIfShed('clumsy')).not.toThrow();
});

test('G9: large messages of calls that have ended do not shield a sender', () => {
  for (const buffer of connect('files', 500, true)) {
    buffer.received(4 * MIB);
    buffers.close(buffer);
  }
  connect('clumsy', 50, false);
  grow('rss');
  expect(dropped).toEqual(Array(50).fill('clumsy'));
});

test('G9: memory that comes ever faster, from a thousand sockets, is stopped before the step that would pass the bound', () => {
  connect('clumsy', 1000, false);
  for (let step = 50 * MIB; dropped.length === 0; step *= 2) {
    memory.rss += step;
    vi.advanceTimersByTime(20);
  }
  expect(memory.rss).toBe(500 * MIB);
});

test('nobody is dropped for memory that JavaScript holds', () => {
  connect('silent', 100, false);
  grow('rss', 'external');
  expect(dropped).toEqual([]);
});

test('nor where the quiet sockets are too few to be holding it', () => {
  connect('silent', 5, false);
  grow('rss');
  expect(dropped).toEqual([]);
});
