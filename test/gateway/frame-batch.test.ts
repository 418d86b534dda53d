import { expect, test } from 'vitest';
import { FrameBatch } from '../../src/gateway/socket/frame-batch.js';

function batchOf(slackBytes: number) {
  const delivered: number[][] = [];
  const deliver = (bytes: Uint8Array) => delivered.push([...bytes]);
  return { delivered, batch: new FrameBatch(() => slackBytes, deliver) };
}

test('frames are kept, as copies, up to the one that fills the slack', () => {
  const { batch, delivered } = batchOf(6);
  const frame = Uint8Array.of(1, 2);
  batch.push(frame);
  batch.push(frame.fill(3));
  expect(delivered).toEqual([]);

  batch.push(frame.fill(4));
  batch.flush();
  expect(delivered).toEqual([
    [1, 2, 3, 3],
    [4, 4],
  ]);
});

test('G9: no slack makes it hold more than its capacity', () => {
  const { batch, delivered } = batchOf(Infinity);
  while (delivered.length === 0) batch.push(new Uint8Array(640));
  expect(delivered[0]).toHaveLength(19 * 640);
});
