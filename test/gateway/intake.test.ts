import { expect, test } from 'vitest';
import { LiveDecoder } from '../../src/audio/decoder.js';
import { Intake } from '../../src/gateway/socket/intake.js';
import { until } from '../support/processes.js';

function intakeOf(format: ConstructorParameters<typeof LiveDecoder>[0]) {
  const seen = { samples: 0, sum: 0, errors: [] as unknown[] };
  const decoder = new LiveDecoder(format, 16_000, (samples) => {
    seen.samples += samples.length;
    for (const sample of samples) seen.sum += sample;
  });
  const failed = (error: unknown) => seen.errors.push(error);
  return { seen, intake: new Intake(decoder, failed, () => {}) };
}

test('G10: a big frame is decoded over several turns, from a copy, and commands keep their places', async () => {
  const { intake, seen } = intakeOf({ encoding: 'linear16', sampleRate: 16_000 });
  const frame = new Uint8Array(new Int16Array(1_000_000).fill(1).buffer);
  const marks: number[] = [];
  for (const bytes of [frame, frame.subarray(0, 640)]) {
    intake.push(bytes);
    intake.push(() => marks.push(seen.samples));
  }
  frame.fill(0);
  expect(seen.samples).toBeLessThan(100_000);
  expect(intake.queuedBytes).toBeGreaterThan(1_800_000);

  await until('both commands', () => marks.length === 2);
  expect(marks).toEqual([1_000_000, 1_000_320]);
  expect([seen.sum, intake.queuedBytes]).toEqual([1_000_320, 0]);
});

test('nothing runs after a failure', () => {
  const { intake, seen } = intakeOf({});
  intake.push(new Uint8Array(100).fill(7));
  intake.push(() => seen.errors.push('ran'));
  expect(seen.errors).toEqual([expect.objectContaining({ name: 'AudioError' })]);
  expect(intake.queuedBytes).toBe(0);
});
