import { describe, expect, test } from 'vitest';
import { installed } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { decoded, ffmpeg, ffmpegToPipe, made, resemblance, sox } from './made.js';
import { decodeLive, split } from './support.js';

const { seconds } = clip('one-turn');
const RAW = { encoding: 'linear16', sampleRate: 16_000 };
const VIDEO = '-f lavfi -i color=s=64x48:r=25 -t 2.74';

/** A name, how it is made, and whether its header states a length. */
const FORMATS: [string, () => Promise<Buffer>, boolean?][] = [
  ['AIFF', () => ffmpeg('aiff'), true],
  ['AIFF from a pipe', () => made('sox "$IN" -t aiff - | cat')],
  ['AU', () => ffmpeg('au'), true],
  ['AU from a pipe', () => ffmpegToPipe('-f au')],
  ['CAF', () => ffmpeg('caf'), true],
  ['CAF from a pipe', () => ffmpegToPipe('-f caf')],
  ['ALAC in CAF', () => ffmpeg('caf', '-c:a alac'), true],
  ['Wave64', () => ffmpeg('w64'), true],
  ['big-endian WAV', () => sox('wav', '-B'), true],
  ['WMA', () => ffmpeg('wma'), true],
  ['AMR', () => sox('amr-nb', '-r 8000')],
  [
    'AMR in 3GP',
    () => made('sox "$IN" -r 8000 -t amr-nb - | ffmpeg -v error -i - -c copy -movflags faststart "$OUT"', '3gp'),
    true,
  ],
  ['GSM', () => sox('gsm', '-r 8000')],
  ['3GP', () => ffmpeg('3gp', '-c:a aac -movflags faststart'), true],
  ['M4A with its index last', () => ffmpeg('m4a'), true],
  ['fragmented MP4', () => ffmpegToPipe('-movflags empty_moov -frag_duration 500000 -f mp4')],
  ['MOV video', () => ffmpeg('mov', `${VIDEO} -c:v mpeg4 -movflags faststart`), true],
  ['AVI video', () => ffmpeg('avi', `${VIDEO} -c:a pcm_s16le`), true],
  ['FLV video', () => ffmpeg('flv', `${VIDEO} -ar 22050`), true],
  ['MPEG video', () => ffmpeg('mpg', `${VIDEO} -ar 44100`)],
  ['MPEG-TS video', () => ffmpeg('ts', `${VIDEO} -c:a aac`)],
  ['a camcorder’s MPEG-TS', () => ffmpeg('m2ts', '-c:a ac3 -ar 48000')],
  ['NUT', () => ffmpeg('nut')],
  ['RealMedia', () => ffmpeg('rm', '-ar 44100')],
  ['AC-3', () => ffmpeg('ac3', '-ar 44100')],
  ['E-AC-3', () => ffmpeg('eac3', '-ar 48000')],
  ['DTS', () => ffmpeg('dts', '-ar 48000 -strict -2')],
  ['MP2', () => ffmpeg('mp2')],
  ['MP3', () => ffmpeg('mp3', '-id3v2_version 0'), true],
  ['AAC', () => ffmpeg('aac')],
  ['AAC in LOAS', () => ffmpeg('latm', '-c:a aac')],
  ['FLAC', () => ffmpeg('flac'), true],
  ['FLAC from a pipe', () => ffmpegToPipe('-f flac')],
  ['WavPack', () => ffmpeg('wv'), true],
  ['TTA', () => ffmpeg('tta'), true],
  ['NIST SPHERE', () => sox('sph'), true],
  ['VOC', () => ffmpeg('voc')],
  ['8SVX', () => sox('8svx')],
  ['Matroska video with AAC', () => ffmpeg('mkv', `${VIDEO} -c:v mpeg4 -c:a aac`), true],
  ['Ogg video', () => ffmpeg('ogv', `${VIDEO} -c:v libtheora -c:a libvorbis`)],
  ['Speex', () => ffmpeg('spx')],
  ['FLAC in Ogg', () => ffmpeg('oga')],
  ['IMA ADPCM in WAV', () => sox('wav', '-e ima-adpcm'), true],
  ['MS ADPCM in WAV', () => ffmpeg('wav', '-c:a adpcm_ms'), true],
  ['G.722 in WAV', () => ffmpeg('wav', '-c:a g722'), true],
  ['MP3 in WAV', () => ffmpeg('wav', '-c:a libmp3lame'), true],
];

describe.skipIf(!installed('ffmpeg') || !installed('sox'))('a file that a player plays', () => {
  test.concurrent.for(FORMATS)(
    '%s is heard, is never taken for raw audio, and is refused if cut',
    async ([, make, statesLength]) => {
      const bytes = await make();
      const { samples, warnings } = await decoded(bytes, { declared: RAW });
      expect(resemblance(samples)).toBeGreaterThan(0.93);
      expect(Math.abs(samples.length / 16_000 - seconds)).toBeLessThan(0.3);
      expect(warnings).toEqual([]);
      await expect(decodeLive(split(bytes, [320]), RAW)).rejects.toThrow(/cannot be decoded live/);
      if (statesLength) await expect(decoded(bytes.subarray(0, bytes.length * 0.45))).rejects.toThrow(/breaks off/);
    },
  );

  test('a rare format is found by ffprobe', async () => {
    expect(resemblance((await decoded(await ffmpeg('ast', '-c:a pcm_s16be_planar'))).samples)).toBeGreaterThan(0.93);
  });
});
