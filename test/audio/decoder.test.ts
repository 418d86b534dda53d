import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { LiveDecoder } from '../../src/audio/decoder.js';
import { AudioError } from '../../src/audio/format.js';
import { clip } from '../support/speech.js';
import { bytesOf, chunk, decodeLive, fixture, formatChunk, likeness, resample, riff, same, split } from './support.js';

const { samples: speech, pcm } = clip('one-turn');
const LINEAR16 = { encoding: 'linear16', sampleRate: 16_000 };
const LIST = chunk('LIST', Buffer.from('INFOISFT\x05\0\0\0data\0'));
const floats = Float32Array.from(speech, (sample) => sample / 32_768);

function widened(bytes: number) {
  const wide = Buffer.alloc(speech.length * bytes);
  for (const [at, sample] of speech.entries()) wide.writeInt16LE(sample, (at + 1) * bytes - 2);
  return wide;
}

describe('raw audio', () => {
  test('frames of 161, 51 and 1 bytes, with empty ones between, give the same samples', async () => {
    const { samples, isContainer } = await decodeLive(split(pcm, [161, 0, 51, 0, 1, 0]), LINEAR16);
    expect(same(samples, speech)).toBe(true);
    expect(isContainer).toBe(false);
  });

  test('linear16 at the pool’s rate is not copied', () => {
    const seen: ArrayBufferLike[] = [];
    const frame = new Uint8Array(640);
    new LiveDecoder(LINEAR16, 16_000, (samples) => seen.push(samples.buffer)).push(frame);
    expect(seen).toHaveLength(1);
    expect(seen[0]).toBe(frame.buffer);
  });

  test.each(['RI', 'RIFT', 'Ogg!'])('audio that starts like a container (%s) loses no sample', async (start) => {
    const bytes = Buffer.from(start);
    expect(bytesOf((await decodeLive(split(bytes, [1]), LINEAR16)).samples)).toEqual(bytes);
  });

  test('8 kHz mu-law in 160-byte frames keeps its sound and its times', async () => {
    const bytes = fixture('one-turn.mulaw');
    const format = { encoding: 'mulaw', sampleRate: 8000 };
    const { samples } = await decodeLive(split(bytes, [160]), format);
    expect(samples.length).toBe(2 * bytes.length);
    expect(likeness(samples, speech)).toBeGreaterThan(0.95);
    expect(same(samples, (await decodeLive([bytes], format)).samples)).toBe(true);
  });

  test.each([
    ['mulaw', [0xff, 0xfe, 0x80, 0x00, 0x6f], [0, 8, 32_124, -32_124, -132]],
    ['alaw', [0xd5, 0x55, 0xaa, 0x2a, 0xc5], [8, -8, 32_256, -32_256, 264]],
  ])('%s has the values of G.711', async (encoding, codes, values) => {
    const { samples } = await decodeLive([Uint8Array.from(codes)], { encoding, sampleRate: 8000 }, 8000);
    expect([...samples]).toEqual(values);
  });

  test('NaN and infinity become silence, and loud floats clip', async () => {
    const bytes = bytesOf(Float32Array.of(0.5, NaN, Infinity, -Infinity, 3e38, -2));
    const { samples } = await decodeLive(split(bytes, [3]), { encoding: 'linear32', sampleRate: 16_000 });
    expect([...samples]).toEqual([16_384, 0, 0, 0, 32_767, -32_768]);
  });

  test('channels are mixed, however the frames fall', async () => {
    const bytes = bytesOf(Int16Array.of(3, 6, 9, -300, 0, 0));
    expect([...(await decodeLive(split(bytes, [5]), { ...LINEAR16, channels: 3 })).samples]).toEqual([6, -100]);
  });

  test.each([
    [{ encoding: 'speex', sampleRate: 16_000 }, /"speex" is not supported/],
    [{ encoding: 'linear16' }, /needs a sample_rate/],
    [{ encoding: 'mulaw', sampleRate: 100 }, /sample_rate must be from 8000 to 96000/],
    [{ ...LINEAR16, channels: 0 }, /channels must be/],
    [{ ...LINEAR16, channels: 21, multichannel: true }, /at most 20 channels/],
  ])('%o is refused by name', (declared, message) => {
    expect(() => new LiveDecoder(declared, 16_000, () => {})).toThrow(message);
  });

  test('G10: a 4 MiB frame is taken in slices', () => {
    expect(new LiveDecoder(LINEAR16, 16_000, () => {}).push(new Uint8Array(4 * 1024 * 1024))).toBe(65_536);
  });
});

describe('WAV', () => {
  const ds64 = Buffer.alloc(28);
  ds64.writeUInt32LE(pcm.length, 8);
  const rf64 = riff(chunk('ds64', ds64), formatChunk(), chunk('data', pcm, 0xffff_ffff), LIST).fill('RF64', 0, 4);
  const stereo = Int16Array.from({ length: 2 * speech.length }, (_, at) => speech[at >> 1]);
  const plain = (bytes: Uint8Array) => riff(formatChunk(), chunk('data', bytes));

  test.each([
    [
      'chunks before and after the audio',
      riff(
        chunk('JUNK', Buffer.alloc(71)),
        formatChunk(),
        LIST,
        chunk('data', pcm),
        LIST,
        chunk('cue ', Buffer.alloc(9, 1)),
      ),
    ],
    ['a length of zero', riff(formatChunk(), LIST, chunk('data', pcm, 0))],
    ['an unknown length', riff(formatChunk(), chunk('data', pcm, 0xffff_ffff))],
    ['the length that sox writes to a pipe', riff(formatChunk(), chunk('data', pcm, 0x7fff_f000))],
    ['the length of its first buffer', Buffer.concat([plain(pcm.subarray(0, 20_000)), pcm.subarray(20_000)])],
    ['a header on each piece', Buffer.concat(split(pcm, [8000]).map(plain))],
    ['a tag at its end', Buffer.concat([plain(pcm), Buffer.alloc(128, 'TAGtitle')])],
    ['RF64 sizes', rf64],
    ['two channels', riff(formatChunk({ channels: 2 }), chunk('data', bytesOf(stereo)))],
    ['24 bits, extensible', riff(formatChunk({ bits: 24, extensible: true }), chunk('data', widened(3)), LIST)],
    ['32 bits', riff(formatChunk({ bits: 32 }), chunk('data', widened(4)))],
    ['floats', riff(formatChunk({ tag: 3, bits: 32 }), chunk('data', bytesOf(floats)))],
    ['doubles', riff(formatChunk({ tag: 3, bits: 64 }), chunk('data', bytesOf(Float64Array.from(floats))))],
  ])('with %s, split and declared as linear16, only its audio is heard', async (_, wav) => {
    const { samples, whole, isContainer } = await decodeLive(split(wav, [3, 1, 17, 30, 999]), LINEAR16);
    expect(same(samples, speech)).toBe(true);
    expect({ whole, isContainer }).toEqual({ whole: true, isContainer: true });
  });

  test.each([
    [1, [0, -32_768, 32_512]],
    [7, [32_124, -32_124, 0]],
  ])('format %i with 8 bits and an odd length', async (tag, values) => {
    const wav = riff(formatChunk({ tag, bits: 8 }), chunk('data', Uint8Array.of(0x80, 0, 0xff)), LIST);
    expect([...(await decodeLive([wav])).samples]).toEqual(values);
  });

  test.each([
    ['a conflicting rate', riff(formatChunk({ rate: 44_100 })), LINEAR16, /44100 Hz, but sample_rate is 16000/],
    ['a header that breaks off', plain(pcm).subarray(0, 30), {}, /breaks off inside its WAV header/],
    ['no format', riff(chunk('data', pcm)), {}, /no format chunk/],
    ['ADPCM', riff(formatChunk({ tag: 0x11, bits: 4, channels: 2 })), {}, /WAV format 0x11/],
    ['21 channels apart', riff(formatChunk({ channels: 21 })), { multichannel: true }, /at most 20/],
    ['a rate that changes', Buffer.concat([plain(pcm), riff(formatChunk({ rate: 8000 }))]), {}, /rate changes/],
  ])('%s is named', async (_, wav, declared, message) => {
    await expect(decodeLive([wav], declared)).rejects.toThrow(message);
  });
});

describe('Opus', () => {
  const [ogg, webm, recorder] = ['one-turn.opus', 'one-turn.webm', 'recorder.webm'].map(fixture);
  const cluster = recorder.indexOf('1f43b675', 0, 'hex');

  /** The recorder's header, and then these blocks. */
  const withBlocks = (...blocks: Buffer[]) =>
    Buffer.concat([
      recorder.subarray(0, cluster + 12),
      ...blocks.flatMap((block) => [Buffer.of(0xa3, 0x40 | (block.length >> 8), block.length & 0xff), block]),
    ]);

  test.each([16_000, 22_050])('Ogg gives the recording’s own length and times at %i Hz', async (rate) => {
    const { samples, whole } = await decodeLive(split(ogg, [100]), {}, rate);
    expect(Math.abs(samples.length - (speech.length * rate) / 16_000)).toBeLessThan(2);
    expect(likeness(samples, resample(speech, 16_000, rate))).toBeGreaterThan(0.9);
    expect(whole).toBe(true);
  });

  test('stereo WebM is mixed, even when it is declared as linear16', async () => {
    const { samples, channels, whole } = await decodeLive([webm], LINEAR16);
    expect(likeness(samples, speech)).toBeGreaterThan(0.9);
    expect({ channels, whole }).toEqual({ channels: 2, whole: true });
  });

  test('a browser’s recording, whose sizes are unknown, is heard to its end', async () => {
    const { samples, whole } = await decodeLive(split(recorder, [1, 217, 978]));
    const [heard, spoken] = [samples, speech].map((audio) =>
      Math.sqrt(audio.reduce((sum, value) => sum + value ** 2, 0)),
    );
    expect(heard / spoken).toBeCloseTo(1, 0.7);
    expect(whole).toBe(true);
  });

  test.each([
    ['Ogg', ogg],
    ['WebM', recorder],
  ])('%s streams may follow one another', async (_, bytes) => {
    const once = bytesOf((await decodeLive([bytes])).samples);
    const { samples } = await decodeLive([Buffer.concat([bytes, bytes])]);
    expect(bytesOf(samples).equals(Buffer.concat([once, once]))).toBe(true);
  });

  test.each([
    ['Xiph', '810000 82 02 03 04 f8fffe f8fffe00 f8fffe'],
    ['fixed', '810000 84 02 f8fffe f8fffe f8fffe'],
    ['EBML', '810000 86 02 83 c0 f8fffe f8fffe00 f8fffe'],
  ])('a block with %s lacing gives all three of its packets', async (_, hex) => {
    const { samples } = await decodeLive([withBlocks(Buffer.from(hex.replaceAll(' ', ''), 'hex'))]);
    expect(samples.length).toBe(3 * 320);
  });

  test.each([
    ['WebM from its second chunk', recorder.subarray(218, 240), /missing WebM, Ogg or WAV header/],
    ['WebM from a cluster', recorder.subarray(cluster), /missing WebM, Ogg or WAV header/],
    ['Ogg from a later page', ogg.subarray(ogg.lastIndexOf('OggS')), /Ogg stream lacks its header/],
    ['a changed bit in Ogg', Buffer.from(ogg).fill(ogg[3000] ^ 1, 3000, 3001), /checksum/],
    ['Vorbis', fixture('vorbis.ogg'), /Ogg without Opus/],
    ['the MP4 that Safari records', Buffer.from('\0\0\0\x1cftypiso5\0\0\0\x01'), /MP4 cannot be decoded live/],
    ['Musepack', Buffer.from('MPCKSH'.padEnd(32, '\x01')), /Musepack cannot be decoded live/],
  ])('%s is named', async (_, bytes, message) => {
    await expect(decodeLive([bytes])).rejects.toThrow(message);
  });

  test('G10: a bomb comes out two seconds at a time, and the sink can stop it', async () => {
    // Each packet is two bytes that stand for 120 ms.
    let rest = withBlocks(...Array(5000).fill(Buffer.from('81000080fb06', 'hex')));
    let total = 0;
    const decoder = new LiveDecoder({}, 16_000, (samples) => {
      total += samples.length;
      if (total >= 160_000) decoder.close();
    });
    while (rest.length > 0) {
      const before = total;
      rest = rest.subarray(decoder.push(rest));
      expect(total - before).toBeLessThan(2.2 * 16_000);
      await nextTurn();
    }
    expect(total).toBe(84 * 1920);
  });
});

describe.each([
  [
    'WAV',
    riff(formatChunk({ bits: 24, extensible: true }), LIST, chunk('data', widened(3).subarray(30_000, 33_000)), LIST),
  ],
  ['Ogg', fixture('one-turn.opus')],
  ['WebM', fixture('one-turn.webm')],
  ['a browser’s WebM', fixture('recorder.webm')],
])('any %s', (name, bytes) => {
  const RUNS = { seed: 4, numRuns: 25 };
  const sizes = fc.array(fc.integer({ min: 1, max: 700 }), { minLength: 1, maxLength: 6 });
  const position = fc.oneof(fc.nat(600), fc.nat(bytes.length - 50));
  const expected = decodeLive([bytes]);
  const audioOrError = (input: Uint8Array) =>
    decodeLive([input]).catch((error) => {
      expect(error).toBeInstanceOf(AudioError);
    });

  test('split gives the same samples', () =>
    fc.assert(
      fc.asyncProperty(sizes, async (lengths) => {
        expect(same((await decodeLive(split(bytes, lengths))).samples, (await expected).samples)).toBe(true);
      }),
      RUNS,
    ));

  test('truncation gives a named error, or the start of the audio', () =>
    fc.assert(
      fc.asyncProperty(position, async (length) => {
        const result = await audioOrError(bytes.subarray(0, length));
        if (!result) return;
        expect(same(result.samples, (await expected).samples.subarray(0, result.samples.length))).toBe(true);
        // The others state no length, so a cut between two blocks or pages cannot be seen.
        if (name === 'WAV' || name === 'WebM') expect(result.whole).toBe(false);
      }),
      RUNS,
    ));

  test('corruption gives a named error, or a bounded amount of audio', () =>
    fc.assert(
      fc.asyncProperty(fc.array(fc.tuple(position, fc.nat(255)), { minLength: 1, maxLength: 4 }), async (changes) => {
        const corrupt = Buffer.from(bytes);
        for (const [at, value] of changes) corrupt[at] = value;
        const result = await audioOrError(corrupt);
        if (result) expect(result.samples.length).toBeLessThan(10 * (await expected).samples.length);
      }),
      { ...RUNS, numRuns: 100 },
    ));
});
