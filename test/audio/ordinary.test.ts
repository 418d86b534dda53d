import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { sniff } from '../../src/audio/sniff.js';
import { installed } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { decoded, ffmpeg, ffmpegToPipe, resemblance, sox } from './made.js';
import { bytesOf, chunk, decodeLive, fixture, formatChunk, riff, same, split, tone } from './support.js';

const { samples: speech, pcm, path } = clip('one-turn');
const RAW = { encoding: 'linear16', sampleRate: 16_000 };
const ID3V1 = Buffer.alloc(128, 'TAGtitle');
const ID3V2 = Buffer.concat([Buffer.from('ID3\x03\0\0\0\0\0\x0a'), Buffer.alloc(10)]);
const [ogg, webm, recorder] = ['one-turn.opus', 'one-turn.webm', 'recorder.webm'].map(fixture);
const concat = (...parts: Uint8Array[]) => Buffer.concat(parts);

/** That the clip is there so many times, one after another. */
function expectSpeech(samples: Int16Array, times = 1) {
  expect(Math.abs(samples.length / speech.length - times)).toBeLessThan(0.25);
  expect(resemblance(samples)).toBeGreaterThan(0.93);
  if (times > 1) expect(resemblance(samples.subarray(-speech.length - 6400))).toBeGreaterThan(0.93);
}

function withoutEndFlag(bytes: Buffer) {
  const copy = Buffer.from(bytes);
  const page = copy.subarray(copy.lastIndexOf('OggS')).fill(0, 5, 6).fill(0, 22, 26);
  let crc = 0;
  for (const byte of page) {
    crc ^= byte << 24;
    for (let bit = 0; bit < 8; bit++) crc = crc < 0 ? (crc << 1) ^ 0x04c1_1db7 : crc << 1;
  }
  page.writeInt32LE(crc, 22);
  return copy;
}

describe('what Belay decodes itself', () => {
  test.each([
    ['a voice note with no end-of-stream flag', withoutEndFlag(ogg)],
    ['the same, with a tag at its end', concat(withoutEndFlag(ogg), ID3V1)],
    ['WebM with a tag at its end', concat(webm, ID3V1)],
    ['a browser’s WebM with zeros at its end', concat(recorder, Buffer.alloc(500))],
    ['WAV one byte short of its length', riff(formatChunk(), chunk('data', pcm, pcm.length + 1))],
    ...[2e9, 999_999_999, 2 ** 30, 4e9 - 44].map((length): [string, Buffer] => [
      `WAV with a length of ${length}`,
      riff(formatChunk(), chunk('data', pcm, length)),
    ]),
  ])('%s is heard, live and as a file', async (_, bytes) => {
    const { samples, warnings } = await decoded(bytes);
    expectSpeech(samples);
    expect(warnings).toEqual([]);
    expect(same((await decodeLive(split(bytes, [333]))).samples, samples)).toBe(true);
  });

  test.each([
    ['WAV less half a second', readFileSync(path).subarray(0, -16_000), /breaks off/],
    ['a running recorder’s blobs', concat(recorder, Buffer.of(0xa3)), /breaks off/],
    ['Ogg cut inside its last page', ogg.subarray(0, -40), /breaks off/],
    ['Ogg with a changed byte', Buffer.from(ogg).fill(ogg[3000] ^ 1, 3000, 3001), /could not be read/],
  ])('%s is heard, with a warning', async (_, bytes, warning) => {
    const { samples, warnings } = await decoded(bytes);
    expectSpeech(samples);
    expect(warnings).toEqual([expect.stringMatching(warning)]);
  });

  test.each([
    ['a browser’s WebM', concat(recorder, Buffer.of(0xa3))],
    ['WebM of a stated size', webm],
    ['Ogg', ogg],
  ])('%s may stop at any byte and start again', (_, bytes) =>
    fc.assert(
      fc.asyncProperty(fc.nat(150), fc.integer({ min: 1, max: 900 }), async (lost, frameBytes) => {
        const twice = concat(bytes.subarray(0, bytes.length - lost), bytes);
        expectSpeech((await decodeLive(split(twice, [frameBytes]))).samples, 2);
      }),
      { seed: 12, numRuns: 25, examples: [[0, 1]] },
    ),
  );

  test('a header with no audio after it is no success', async () => {
    await expect(decoded(riff(formatChunk(), chunk('data', Buffer.alloc(0), 8000)))).rejects.toThrow(/breaks off/);
  });

  test.each(['ogg-opus', 'opus'])('encoding=%s names a container', async (encoding) => {
    expectSpeech((await decodeLive([ogg], { encoding, sampleRate: 48_000 })).samples);
    expectSpeech((await decoded(ogg, { declared: { encoding } })).samples);
  });
});

describe('raw audio that looks like a format', () => {
  test.each(['fffb9000', 'fff15080', '0b770b77', '47401110', 'd5d5d5d5', '00000020', '49443300'])(
    'is still raw when it starts with %s, or repeats it',
    async (hex) => {
      for (const bytes of [concat(Buffer.from(hex, 'hex'), pcm), Buffer.alloc(40_000, hex, 'hex')]) {
        expect(bytesOf((await decodeLive(split(bytes, [320]), RAW)).samples).equals(bytes)).toBe(true);
        expect(bytesOf((await decoded(bytes, { declared: RAW })).samples).equals(bytes)).toBe(true);
      }
    },
  );

  test('no stretch of speech, quiet noise or tone is taken for one', () => {
    const quiet = fc.sample(fc.constantFrom(0xff, 0xfe, 0xfb, 0xfa, 0xf3, 0xf1, 0x7e, 0x7c), {
      seed: 1,
      numRuns: 60_000,
    });
    const tones = [50, 400, 440, 1000].flatMap((hz) => [9, 1300, 20_000].map((level) => tone(hz, 8000, 2, level)));
    for (const bytes of [pcm, fixture('one-turn.mulaw'), Buffer.from(quiet), ...tones.map(bytesOf)]) {
      for (let at = 0; at < bytes.length; at += 997) expect(sniff(bytes.subarray(at, at + 16_384))).toBeUndefined();
    }
  });
});

describe.skipIf(!installed('ffmpeg') || !installed('sox'))('what ffmpeg decodes', () => {
  const ANTI_PHASE = "-af 'pan=stereo|c0=c0|c1=-1*c0'";
  const SECOND_TRACK =
    '-f lavfi -t 2.7 -i anullsrc=r=16000 -map 1:a -map 0:a -disposition:a:0 0 -disposition:a:1 default';
  const bareMp3 = () => ffmpeg('mp3', '-id3v2_version 0');

  test.concurrent.for<[string, () => Promise<Buffer>]>([
    ['GSM in WAV, with an odd count of blocks', () => sox('wav', '-r 8000 -e gsm-full-rate', 'trim 0 2.68')],
    ['bare GSM', () => sox('gsm', '-r 8000')],
    ['AMR', () => sox('amr-nb', '-r 8000')],
    ['MP3 with zeros in front', async () => concat(Buffer.alloc(70_000), await bareMp3())],
    ['MP3 that starts inside a frame', async () => (await bareMp3()).subarray(250)],
    ['FLAC between two tags', async () => concat(ID3V2, await ffmpeg('flac'), ID3V1)],
    ['AAC between two tags', async () => concat(ID3V2, await ffmpeg('aac'), ID3V1)],
    ['FLAC of opposite polarity', () => ffmpeg('flac', ANTI_PHASE)],
    ['Opus of opposite polarity', () => ffmpeg('opus', ANTI_PHASE)],
  ])('%s is heard', async ([, make]) => {
    const { samples, warnings } = await decoded(await make());
    expectSpeech(samples);
    expect(warnings).toEqual([]);
  });

  test('an MP3 cut inside its last frame is heard', async () => {
    expectSpeech((await decoded((await bareMp3()).subarray(0, -30))).samples);
  });

  test('an MP3 with a blank stretch is heard, with a warning', async () => {
    const bytes = await ffmpeg('mp3', '-write_xing 0');
    expect((await decoded(bytes.fill(0x55, 4000, 5000))).warnings).toEqual([
      expect.stringMatching(/could not be read/),
    ]);
  });

  test.concurrent.for(['mp4', 'webm', 'mkv'])(
    'the default track of %s is heard, though it is the second',
    async (type) => {
      const { samples, warnings } = await decoded(await ffmpeg(type, SECOND_TRACK));
      expectSpeech(samples);
      expect(warnings).toEqual([expect.stringMatching(/2 audio tracks/)]);
    },
  );

  test.concurrent.for<[string, () => Promise<Buffer>, () => Promise<Buffer>]>([
    ['Vorbis at two rates', () => ffmpeg('ogg'), () => ffmpeg('ogg', '-ar 44100 -ac 2')],
    ['Vorbis and then Opus', () => ffmpeg('ogg'), async () => ogg],
    ['two WebM files of Vorbis', () => ffmpeg('webm', '-c:a libvorbis'), () => ffmpeg('webm', '-c:a libvorbis')],
    ['two MP3 files', () => ffmpeg('mp3'), () => ffmpeg('mp3')],
    ['two FLAC files', () => ffmpeg('flac'), () => ffmpeg('flac')],
  ])('%s, joined, are both heard', async ([, first, second]) => {
    expectSpeech((await decoded(concat(await first(), await second()))).samples, 2);
  });

  test('Opus and then Vorbis, joined, are refused with the cause', async () => {
    await expect(decoded(concat(ogg, await ffmpeg('ogg')))).rejects.toThrow(/codec changes/);
  });

  test('a restarted recorder is heard twice on one socket', async () => {
    const blobs = concat(await ffmpegToPipe('-c:a libopus -live 1 -f webm'), Buffer.of(0xa3));
    expectSpeech((await decodeLive([blobs, blobs])).samples, 2);
    expectSpeech((await decoded(concat(blobs, blobs))).samples, 2);
  });

  test('a video with no sound is refused, and is no success with no words', async () => {
    const video = await ffmpeg('mp4', '-f lavfi -t 1 -i color=s=64x48 -map 1:v -c:v mpeg4');
    await expect(decoded(video)).rejects.toThrow(/MP4 file has no audio track/);
  });

  test('encoding=flac is taken for a file', async () => {
    expect(same((await decoded(await ffmpeg('flac'), { declared: { encoding: 'flac' } })).samples, speech)).toBe(true);
  });
});
