// A file's audio keeps the times that a player shows, and joined recordings are all heard.
import { describe, expect, test } from 'vitest';
import { installed } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { decoded, ffmpeg, ffmpegToPipe, made, resemblance } from './made.js';

const RATE = 16_000;
const clipSeconds = clip('one-turn').samples.length / RATE;
const VIDEO = '-f lavfi -i color=size=32x32:rate=5:duration=14';

/** That the clip is heard from each of these times, to within what `resemblance` forgives, and that nothing follows. */
async function expectClipAt(file: Buffer, ...starts: number[]) {
  const { samples, warnings } = await decoded(file);
  expect(Math.abs(samples.length / RATE - (starts.at(-1) ?? 0) - clipSeconds)).toBeLessThan(0.3);
  for (const start of starts) expect(resemblance(samples.subarray(Math.round(start * RATE)))).toBeGreaterThan(0.93);
  expect(warnings).toEqual([]);
}

describe.skipIf(!installed('ffmpeg'))('a video', () => {
  const CONTAINERS = [
    ['mp4', '-c:v mpeg4 -c:a aac'],
    ['mov', '-c:v mpeg4 -c:a pcm_s16le'],
    ['mkv', '-c:v mpeg4 -c:a aac'],
    ['mkv', '-c:v mpeg4 -c:a libopus'],
    ['webm', '-c:v libvpx -c:a libvorbis'],
    ['ogv', '-c:v libtheora -c:a libopus'],
    ['ts', '-c:v mpeg2video -r 25 -c:a aac'],
    ['flv', '-c:v flv -c:a aac'],
  ];

  test.for(CONTAINERS)('in %s with %s, whose audio starts 4 s late, is heard 4 s in', async ([extension, codecs]) => {
    await expectClipAt(await made(`ffmpeg -v error ${VIDEO} -itsoffset 4 -i "$IN" ${codecs} "$OUT"`, extension), 4);
  });

  // PCM in a MOV cannot have a hole, and ffmpeg moves one in an Ogg video to the start of its page, as players do.
  test.for([
    ...CONTAINERS.filter(([extension]) => !['mov', 'ogv'].includes(extension)),
    ['opus', '-vn'],
    ['webm', '-vn'],
  ])('in %s with %s keeps a hole of 5 s in its timestamps', async ([extension, codecs]) => {
    const hole = `-af "asetpts='N/SR/TB+gte(N/SR,${clipSeconds})*5/TB'"`;
    const file = await made(`ffmpeg -v error ${VIDEO} -stream_loop 1 -i "$IN" ${hole} ${codecs} "$OUT"`, extension);
    await expectClipAt(file, 0, clipSeconds + 5);
  });

  test.for(['libopus', 'aac'])('in %s whose clock leaps by a day gains no silence', async (codec) => {
    const leap = `-af "asetpts='N/SR/TB+gte(N/SR,${clipSeconds})*86400/TB'"`;
    const file = await made(`ffmpeg -v error -stream_loop 1 -i "$IN" ${leap} -c:a ${codec} "$OUT"`, 'mkv');
    await expectClipAt(file, 0, clipSeconds);
  });
});

describe.skipIf(!installed('ffmpeg'))('two recordings joined end to end are both heard', () => {
  test.for<[string, () => Promise<Buffer>]>([
    ['M4A', () => ffmpeg('m4a')],
    ['M4A with its index first', () => ffmpeg('m4a', '-movflags faststart')],
    ['fragmented MP4', () => ffmpegToPipe('-movflags empty_moov -frag_duration 500000 -f mp4')],
    ['MPEG-TS', () => ffmpeg('ts')],
    ['AIFF', () => ffmpeg('aiff')],
    ['CAF', () => ffmpeg('caf')],
    ['WMA', () => ffmpeg('wma')],
    ['AVI', () => ffmpeg('avi', '-c:a pcm_s16le')],
    ['FLAC', () => ffmpeg('flac')],
  ])('%s', async ([, make]) => {
    const one = await make();
    await expectClipAt(Buffer.concat([one, one]), 0, (await decoded(one)).samples.length / RATE);
  });

  test('a broadcast that changes from mono to stereo gains no silence', async () => {
    const [mono, stereo] = await Promise.all([ffmpeg('ts', '-c:a aac'), ffmpeg('ts', '-c:a aac -ac 2')]);
    await expectClipAt(Buffer.concat([mono, stereo]), 0, (await decoded(mono)).samples.length / RATE);
  });
});
