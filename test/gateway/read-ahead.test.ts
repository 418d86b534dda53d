import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { ReadAhead } from '../../src/gateway/files/read-ahead.js';
import { FairQueue } from '../../src/queue/fair-queue.js';
import { until } from '../support/processes.js';

const PART_BYTES = 100_000;
const parts = Array.from({ length: 10 }, () => randomBytes(PART_BYTES));

function upload(diskBytes: number, failure?: Error, queue = new FairQueue(() => true)) {
  const seen = { sent: 0, onDisk: 0, sourceClosed: false };
  async function* source() {
    try {
      for (const part of parts) {
        seen.sent++;
        yield part;
      }
      if (failure) throw failure;
    } finally {
      seen.sourceClosed = true;
    }
  }
  const share = (bytes: number) => {
    const room = seen.onDisk + bytes <= diskBytes;
    if (room) seen.onDisk += bytes;
    return room;
  };
  return { seen, body: new ReadAhead(source(), share, (signal) => queue.enter('acme', signal)) };
}

test.for([0, 3, 10])(
  'G9: with disk for %i parts, an unread upload is received that far, and is whole',
  async (room) => {
    const { seen, body } = upload(room * PART_BYTES);
    await until('the disk to fill', () => seen.onDisk === room * PART_BYTES && seen.sent > Math.min(room, 9));
    expect(seen.sent).toBe(Math.min(room + 1, parts.length));
    expect((await buffer(body)).equals(Buffer.concat(parts))).toBe(true);
    expect(seen.onDisk).toBe(0);
  },
);

test('a failure of the upload is thrown before what waits on disk is read', async () => {
  const { seen, body } = upload(Infinity, new Error('too large'));
  await until('the failure', () => seen.sourceClosed && seen.onDisk === 0);
  await expect(body[Symbol.asyncIterator]().next()).rejects.toThrow('too large');
});

test('G9: one that has no reader waits for its turn to be received, and a reader needs none', async () => {
  const queue: FairQueue = new FairQueue(() => queue.running() === 0);
  const [first, second, third] = [0, 0, 0].map((room) => upload(room, undefined, queue));
  await until('the first to begin', () => first.seen.sent === 1);
  expect([second.seen.sent, third.seen.sent]).toEqual([0, 0]);
  expect(await buffer(third.body)).toHaveLength(parts.length * PART_BYTES);
  first.body.close();
  await until('the second to begin', () => second.seen.sent === 1);
});

test('closing it frees the disk and lets go of the source', async () => {
  const { seen, body } = upload(3 * PART_BYTES);
  await until('the disk to fill', () => seen.sent === 4);
  body.close();
  await until('the source to be closed', () => seen.sourceClosed);
  expect(seen).toMatchObject({ sent: 4, onDisk: 0 });
});
