import { expect, test } from 'vitest';
import { FrameBatch } from '../../src/gateway/socket/frame-batch.js';

test('frames are kept, as copies, up to the one that fills the slack', () => {
  const batch = new FrameBatch();
  const frame = Uint8Array.of(1, 2);
  expect(batch.keep(frame)).toBe(false);

  batch.allow(6);
  expect([batch.keep(frame), batch.keep(frame.fill(3)), batch.keep(frame)]).toEqual([true, true, false]);
  expect(batch.take()).toEqual(Uint8Array.of(1, 2, 3, 3));
  expect([batch.take(), batch.keep(frame)]).toEqual([null, false]);
});

test('G9: no slack makes it hold more than its capacity', () => {
  const batch = new FrameBatch();
  batch.allow(Number.POSITIVE_INFINITY);
  while (batch.keep(new Uint8Array(640)));
  expect(batch.take()?.length).toBe(19 * 640);
});
