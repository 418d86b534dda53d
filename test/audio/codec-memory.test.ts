// libopus's memory is outside the garbage collector's reach, so each decoder that is made must be freed.
import { beforeEach, expect, test, vi } from 'vitest';
import { LiveDecoder } from '../../src/audio/decoder.js';
import { decodeLive, fixture } from './support.js';

const counts = vi.hoisted(() => ({ made: 0, freed: 0 }));

vi.mock(import('libopus-wasm'), async (original) => {
  const libopus = await original();
  const createDecoder: typeof libopus.createDecoder = async (options) => {
    const codec = await libopus.createDecoder(options);
    const free = codec.free.bind(codec);
    counts.made++;
    codec.free = () => {
      counts.freed++;
      free();
    };
    return codec;
  };
  return { ...libopus, createDecoder };
});

beforeEach(() => void Object.assign(counts, { made: 0, freed: 0 }));

test('a stream that closes while its codec loads frees it', async () => {
  const decoder = new LiveDecoder({}, 16_000, () => {});
  const bytes = fixture('one-turn.opus');
  // The first push stops after the recording's opening bytes.
  decoder.push(bytes.subarray(decoder.push(bytes)));
  decoder.close();
  await expect.poll(() => counts, { timeout: 10_000 }).toEqual({ made: 1, freed: 1 });
});

test.for(['one-turn.opus', 'one-turn.webm'])('each recording of %s in a chain frees its codec once', async (name) => {
  await decodeLive([fixture(name), fixture(name)]);
  await expect.poll(() => counts).toEqual({ made: 2, freed: 2 });
});
