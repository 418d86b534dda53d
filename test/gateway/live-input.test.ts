import { expect, test } from 'vitest';
import type { DeclaredFormat } from '../../src/audio/format.js';
import { LiveInput } from '../../src/gateway/socket/live-input.js';
import type { Transcription } from '../../src/gateway/streams/transcription.js';
import { until } from '../support/processes.js';

function inputOf(slackSamples: number, format: DeclaredFormat = { encoding: 'linear16', sampleRate: 16_000 }) {
  const seen = { samples: 0, sum: 0, errors: [] as unknown[] };
  const transcription = {
    request: { format },
    sampleRate: 16_000,
    slackSamples,
    audio(samples: Int16Array) {
      seen.samples += samples.length;
      for (const sample of samples) seen.sum += sample;
    },
    fail: (error: unknown) => seen.errors.push(error),
    account() {},
  };
  return { seen, input: new LiveInput(transcription as unknown as Transcription, undefined) };
}

const frameOf = (samples: number) => new Uint8Array(new Int16Array(samples).fill(1).buffer);
const decoded = (input: LiveInput) => new Promise<void>((resolve) => input.afterAudio(resolve));

test('G10: a big frame is decoded a slice at a time, from a copy, and commands keep their places', async () => {
  const { input, seen } = inputOf(0);
  const frame = frameOf(1_000_000);
  const marks: number[] = [];
  for (const bytes of [frame, frame.subarray(0, 640)]) {
    input.audio(bytes);
    input.afterAudio(() => marks.push(seen.samples));
  }
  frame.fill(0);
  expect(seen.samples).toBeLessThan(100_000);
  expect(input.queuedBytes).toBeGreaterThan(1_800_000);

  await until('both commands', () => marks.length === 2);
  expect(marks).toEqual([1_000_000, 1_000_320]);
  expect([seen.sum, input.queuedBytes, input.arrivedSamples]).toEqual([1_000_320, 0, 1_000_320]);
});

test.for([
  ['the one that fills the slack', 1000, 3],
  ['the size of the batch, whatever the slack', Infinity, 19],
] as const)('G9: small frames are held, as copies, up to %s', async ([, slack, held]) => {
  const { input, seen } = inputOf(slack);
  input.audio(frameOf(320));
  await decoded(input);
  await new Promise(setImmediate);
  for (let count = 0; count < held; count++) {
    const frame = frameOf(320);
    input.audio(frame);
    frame.fill(0);
  }
  expect([seen.samples, input.queuedBytes]).toEqual([320, 0]);

  input.audio(frameOf(320));
  expect(seen.samples).toBeGreaterThan(320);
  await decoded(input);
  expect(seen.sum).toBe((held + 2) * 320);
});

test('nothing runs after a failure', () => {
  const { input, seen } = inputOf(0, {});
  input.audio(new Uint8Array(100).fill(7));
  input.afterAudio(() => seen.errors.push('ran'));
  expect(seen.errors).toEqual([expect.objectContaining({ code: 'DATA-0000' })]);
  expect(input.queuedBytes).toBe(0);
});
