import fc from 'fast-check';
import { expect, test } from 'vitest';
import { resultsDue } from '../../src/contract/chunk-grid.js';
import { exactPadding, SampleQueue } from '../../src/engine/samples.js';
import type { Waiting } from '../../src/engine/scheduler.js';
import type { Rank } from '../../src/engine/streaming/connection.js';
import { nextBatch, STARVED_MS } from '../../src/engine/streaming/scheduler.js';

const waiting = (rank: Rank, waitedMs = 0): Waiting<Rank> => ({ rank, waitedMs });
const [urgent, live, bulk] = [waiting('urgent'), waiting('live', 50), waiting('bulk', 100)];

test('an awaited chunk goes alone, then calls, then files', () => {
  expect(nextBatch([bulk, live, urgent], 1)).toEqual([urgent]);
  expect(nextBatch([bulk, live], 1)).toEqual([live]);
  expect(nextBatch([bulk, bulk], 1)).toEqual([bulk]);
  expect(nextBatch([bulk], 0)).toEqual([]);
});

test('G10: the longest-starved chunk is in the next batch, whatever else waits', () => {
  const rank = fc.constantFrom<Rank>('urgent', 'live', 'bulk');
  const crowd = fc.array(fc.record({ rank, waitedMs: fc.nat(2 * STARVED_MS) }), { maxLength: 40 });
  const property = fc.property(crowd, rank, (others, itsRank) => {
    const starved = waiting(itsRank, 3 * STARVED_MS);
    const batch = nextBatch([...others, starved], 0);
    expect(batch).toContain(starved);
    expect(new Set(batch).size).toBe(batch.length);
    expect(batch.length).toBeLessThanOrEqual(8);
  });
  fc.assert(property, { seed: 1 });
});

test('padding is the least that gets the tail decoded', () => {
  const timing = { chunk: 5120, window: 7480 };
  const property = fc.property(fc.nat(100_000), fc.integer({ min: 3000, max: 20_000 }), (samples, tail) => {
    const total = samples + exactPadding(timing, samples, tail);
    expect(resultsDue(timing, total) * timing.chunk).toBeGreaterThanOrEqual(samples + tail);
    expect(resultsDue(timing, total - 1) * timing.chunk).toBeLessThan(samples + tail);
  });
  fc.assert(property, { seed: 1 });
});

test('the queue gives back the bytes that it was given, however they were split', () => {
  const property = fc.property(fc.array(fc.tuple(fc.uint8Array({ maxLength: 64 }), fc.nat(20))), (steps) => {
    const queue = new SampleQueue(Float32Array);
    const taken = steps.map(([bytes, samples]) => {
      queue.push(bytes);
      return Buffer.from(queue.take(Math.min(samples, queue.length)).buffer);
    });
    const out = Buffer.concat([...taken, Buffer.from(queue.take(queue.length).buffer)]);
    const given = Buffer.concat(steps.map(([bytes]) => bytes));
    expect(out).toEqual(given.subarray(0, given.length - (given.length % 4)));
  });
  fc.assert(property, { seed: 1 });
});
