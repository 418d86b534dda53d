import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { LiveDecoder } from '../../src/audio/decoder.js';
import { decodeChannels } from '../../src/audio/files/decode.js';
import { holdDifferentSounds } from '../../src/audio/mixer.js';
import { clip } from '../support/speech.js';
import { bytesOf, chunk, decodeLive, fixture, formatChunk, join, likeness, riff, same, split } from './support.js';

const speech = clip('one-turn').samples;
const other = clip('three-turns').samples.subarray(0, speech.length);
const scaled = (gain: number) => speech.map((sample) => sample * gain);

const interleave = (channels: Int16Array[]) =>
  bytesOf(
    Int16Array.from(
      { length: channels.length * channels[0].length },
      (_, at) => channels[at % channels.length][Math.floor(at / channels.length)],
    ),
  );

async function* wavOf(channels: Int16Array[]) {
  yield* split(riff(formatChunk({ channels: channels.length }), chunk('data', interleave(channels))), [7001]);
}

async function apart(source: AsyncIterable<Uint8Array>) {
  const steps: Int16Array[][] = [];
  for await (const blocks of decodeChannels(source, { sampleRate: 16_000 })) steps.push(blocks);
  for (const blocks of steps) expect(new Set(blocks.map(({ length }) => length)).size).toBe(1);
  return steps[0].map((_, channel) => join(steps.map((blocks) => blocks[channel])));
}

describe('channels kept apart', () => {
  test('live, each has the samples of that channel sent alone', () =>
    fc.assert(
      fc.asyncProperty(
        fc.integer({ min: 1, max: 20 }),
        fc.constantFrom(8000, 16_000, 44_100),
        fc.integer({ min: 3, max: 9000 }),
        async (count, sampleRate, frameBytes) => {
          const sent = Array.from({ length: count }, (_, at) => speech.slice(8000 + 500 * at, 10_000 + 500 * at));
          const format = { encoding: 'linear16', sampleRate };
          const heard = sent.map((): Int16Array[] => []);
          const decoder = new LiveDecoder({ ...format, channels: count, multichannel: true }, 16_000, (samples, at) =>
            heard[at].push(samples.slice()),
          );
          for (const frame of split(interleave(sent), [frameBytes])) decoder.push(frame);
          decoder.end();
          for (const [at, samples] of sent.entries()) {
            expect(same(join(heard[at]), (await decodeLive([bytesOf(samples)], format)).samples)).toBe(true);
          }
        },
      ),
      { seed: 14, numRuns: 20 },
    ));

  test('a file gives each channel exactly', async () => {
    const [left, right] = await apart(wavOf([speech, other]));
    expect([same(left, speech), same(right, other)]).toEqual([true, true]);
  });

  test('stereo Opus gives two channels', async () => {
    const channels = await apart(ReadableStream.from([fixture('one-turn.webm')]));
    expect(channels.map((samples) => likeness(samples, speech) > 0.9)).toEqual([true, true]);
  });

  test('a file with 21 is refused with the limit', async () => {
    await expect(apart(wavOf(Array(21).fill(speech.subarray(0, 100))))).rejects.toThrow(/at most 20 channels/);
  });
});

describe('channels that are mixed', () => {
  const stereo = { encoding: 'linear16', sampleRate: 16_000, channels: 2 };

  test.each([
    ['opposite polarity', [speech, scaled(-1)]],
    ['opposite polarity and unequal loudness', [speech, scaled(-0.8)]],
    ['two pairs of opposite polarity', [speech, speech, scaled(-1), scaled(-1)]],
  ])('%s keeps the speech at its loudness, however the frames fall', async (_, channels) => {
    const format = { ...stereo, channels: channels.length };
    const { samples } = await decodeLive(split(interleave(channels), [333]), format);
    expect(likeness(samples, speech)).toBeGreaterThan(0.99);
    expect(Math.max(...samples)).toBeGreaterThan(0.85 * Math.max(...speech));
    expect(same(samples, (await decodeLive([interleave(channels)], format)).samples)).toBe(true);
  });

  test('polarity may change in mid-stream', async () => {
    const { samples } = await decodeLive([interleave([speech, scaled(-1)]), interleave([speech, speech])], stereo);
    expect(likeness(samples, join([speech, speech]))).toBeGreaterThan(0.99);
  });
});

test.each([
  ['mono', [speech], false],
  ['two copies', [speech, speech], false],
  ['one voice, panned', [speech, scaled(0.3)], false],
  ['opposite polarity', [speech, scaled(-1)], false],
  ['an unused input', [scaled(0), speech], false],
  ['two voices', [speech, other], true],
  ['two voices that leak', [speech.map((s, at) => s + other[at] / 8), other.map((s, at) => s + speech[at] / 8)], true],
])('whether the channels differ, for %s', async (_, channels, differ) => {
  expect(await holdDifferentSounds(decodeChannels(wavOf(channels), { sampleRate: 16_000 }))).toBe(differ);
});
