import { execFileSync, spawnSync } from 'node:child_process';
import { setMaxListeners } from 'node:events';
import { createReadStream, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import fc from 'fast-check';
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest';
import { decodeFile } from '../../src/audio/files/decode.js';
import type { FileOptions } from '../../src/audio/files/output.js';
import { installed } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { chunk, fixture, formatChunk, join, likeness, riff, same, split } from './support.js';

const { samples: speech, pcm, path } = clip('one-turn');
const wav = readFileSync(path);
const folder = mkdtempSync(`${tmpdir()}/belay-audio-`);
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

async function* streamOf(bytes: Uint8Array, sizes = [5, 4096]) {
  yield* split(bytes, sizes);
}

/** An upload whose sender goes quiet. */
async function* stalledAfter(bytes: Uint8Array) {
  yield bytes;
  await new Promise(() => {});
}

async function decode(source: Uint8Array | AsyncIterable<Uint8Array>, options: Partial<FileOptions> = {}) {
  const blocks: Int16Array[] = [];
  const input = source instanceof Uint8Array ? streamOf(source) : source;
  for await (const block of decodeFile(input, { sampleRate: 16_000, ...options })) blocks.push(block);
  return join(blocks);
}

/** An ID3v2 tag of 2 MiB that is full of what looks like MP3 frames, as cover art can be. */
const LARGE_TAG = Buffer.concat([Buffer.from('ID3\x04\0\0\x01\0\0\0'), Buffer.alloc(2 ** 21, 'fffb9000', 'hex')]);

describe('with no ffmpeg', () => {
  test('a file is decoded, and its format is told once', async () => {
    const onFormat = vi.fn();
    expect(same(await decode(createReadStream(path), { onFormat }), speech)).toBe(true);
    expect(onFormat.mock.calls).toEqual([[{ channels: 1 }]]);
  });

  test.each(['one-turn.opus', 'one-turn.webm'])('%s is decoded', async (name) => {
    vi.stubEnv('PATH', folder);
    expect(likeness(await decode(fixture(name)), speech)).toBeGreaterThan(0.9);
  });

  test('a format that needs ffmpeg says so', async () => {
    vi.stubEnv('PATH', folder);
    await expect(decode(fixture('vorbis.ogg'))).rejects.toMatchObject({
      kind: 'unsupported',
      message: expect.stringMatching(/needs ffmpeg/),
    });
  });

  test('raw audio is taken when it is declared, even if it starts like an MP3 frame', async () => {
    const samples = await decode(Buffer.concat([Buffer.of(0xff, 0xfb), pcm]), {
      declared: { encoding: 'linear16', sampleRate: 16_000 },
    });
    expect(same(samples.subarray(1), speech)).toBe(true);
  });

  test.each([
    ['an empty body', Buffer.alloc(0), {}, 'undecodable', /empty/],
    ['a PDF', Buffer.from('%PDF-1.7\n1 0 obj'), {}, 'unsupported', /not audio/],
    ['a playlist', Buffer.from('#EXTM3U\n#EXTINF:3,\none-turn.wav\n'), {}, 'unsupported', /not audio/],
    ['a list of files', Buffer.from('ffconcat version 1.0\nfile one-turn.wav\n'), {}, 'unsupported', /not audio/],
    ['audio past the length limit', fixture('one-turn.opus'), { maxSeconds: 1 }, 'too-large', /1 seconds/],
    ['a cut WAV', wav.subarray(0, -34_000), {}, 'undecodable', /WAV file breaks off/],
    ['a cut WebM', fixture('one-turn.webm').subarray(0, 3000), {}, 'undecodable', /WebM file breaks off/],
  ])('%s is refused', async (_, bytes, options, kind, message) => {
    await expect(decode(bytes, options)).rejects.toMatchObject({ kind, message: expect.stringMatching(message) });
  });

  test('G9: the source is read only as fast as blocks are taken, and is let go', async () => {
    let [reads, released] = [0, false];
    async function* endless() {
      try {
        yield riff(formatChunk(), chunk('data', Buffer.alloc(0)));
        for (; ; reads++) yield pcm;
      } finally {
        released = true;
      }
    }
    for await (const _ of decodeFile(endless(), { sampleRate: 16_000 })) break;
    await expect.poll(() => released).toBe(true);
    expect(reads).toBe(0);
  });

  test('a signal ends the wait for a stalled upload', async () => {
    await expect(decode(stalledAfter(wav.subarray(0, 9000)), { signal: AbortSignal.timeout(20) })).rejects.toThrow(
      /timeout/,
    );
  });
});

describe.skipIf(!installed('ffmpeg'))('with ffmpeg', () => {
  const ENCODINGS = {
    'lame.mp3': '-ar 44100',
    'no-count.mp3': '-write_xing 0 -write_id3v1 1',
    'index-last.m4a': '-ar 44100',
    'index-first.m4a': '-movflags faststart',
    'fragments.m4a': '-movflags empty_moov -frag_duration 500000',
    'adts.aac': '',
    'one-silent-channel.flac': '-af pan=stereo|c1=c0 -ar 48000',
    'vorbis.ogg': '-c:a libvorbis',
    'vorbis.webm': '-c:a libvorbis',
    'surround.opus': '-ac 6',
    'adpcm.wav': '-c:a adpcm_ima_wav',
  };
  // These have nowhere to say how long their encoder's warm-up is.
  const DELAYED = ['no-count.mp3', 'fragments.m4a', 'adts.aac', 'vorbis.webm'];
  let encoded = false;

  function file(name: string) {
    const outputs = Object.entries(ENCODINGS).flatMap(([output, flags]) => [
      ...flags.split(' ').filter(Boolean),
      output,
    ]);
    if (!encoded) execFileSync('ffmpeg', ['-v', 'error', '-i', path, ...outputs], { cwd: folder });
    encoded = true;
    return readFileSync(`${folder}/${name}`);
  }

  const children = () => spawnSync('pgrep', ['-P', `${process.pid}`, 'ffmpeg'], { encoding: 'utf8' }).stdout;

  test.each(Object.keys(ENCODINGS))('%s gives the speech, at its own times', async (name) => {
    const samples = await decode(file(name));
    const delays = DELAYED.includes(name) ? [0, 128, 256, 512, 1024, 1105] : [0];
    expect(Math.max(...delays.map((delay) => likeness(samples.subarray(delay), speech)))).toBeGreaterThan(0.9);
    expect(samples.length).toBeGreaterThanOrEqual(speech.length - 1);
  });

  test('a large tag changes nothing', async () => {
    const tagged = streamOf(Buffer.concat([LARGE_TAG, file('lame.mp3')]), [3, 100_000]);
    expect(same(await decode(tagged), await decode(file('lame.mp3')))).toBe(true);
  });

  test.for([
    ['list.m3u8', '-c:a aac'],
    ['manifest.mpd', '-c:a aac'],
  ])('the playlist %s is not followed, though its audio is at hand', async ([name, codec]) => {
    execFileSync('ffmpeg', ['-v', 'error', '-i', path, ...codec.split(' '), name], { cwd: folder });
    const playlist = readFileSync(`${folder}/${name}`, 'utf8').replace(
      /list\d|init-stream|chunk-stream/g,
      `${folder}/$&`,
    );
    // With a byte order mark it no longer looks like text, and ffprobe is asked.
    for (const start of ['', '\ufeff']) {
      await expect(decode(Buffer.from(start + playlist))).rejects.toThrow(/not audio/);
    }
  });

  test.for([
    // ffprobe would skip the tag, take "1" for its own output, and wait on that until it was stopped.
    ['a playlist behind a tag of no known version', 'ID3\x05\0\0\0\0\0\0ffconcat version 1.0\nfile 1\n'],
    ['a script that ffmpeg would play as tones', '# détente\n-SE\na: 300+10/20\noff: -\nNOW a\n+00:00:20 off\n'],
  ])('%s is not audio', async ([, text]) => {
    await expect(decode(Buffer.from(text), { signal: AbortSignal.timeout(10_000) })).rejects.toThrow(/not audio/);
  });

  test('a rare format is found by ffprobe', async () => {
    const bytes = execFileSync('ffmpeg', ['-v', 'error', '-i', path, '-f', 'adx', '-']);
    expect(likeness(await decode(bytes), speech)).toBeGreaterThan(0.9);
  });

  test.for(['sox', 'ircam'])('a %s file that is declared as raw audio is read by its header', async (type) => {
    const bytes = execFileSync('ffmpeg', ['-v', 'error', '-i', path, '-ar', '22050', '-f', type, '-']);
    const declared = { encoding: 'linear16', sampleRate: 16_000 };
    expect(likeness(await decode(bytes, { declared }), speech)).toBeGreaterThan(0.9);
  });

  test('a picture, and raw audio that is not declared, are not audio', async () => {
    const picture = execFileSync('ffmpeg', '-v error -f lavfi -i color -frames 1 -f apng -'.split(' '));
    for (const bytes of [picture, pcm, fixture('one-turn.mulaw'), Buffer.alloc(20_000, 0xd5)]) {
      await expect(decode(bytes)).rejects.toMatchObject({ kind: 'unsupported' });
    }
  });

  test('a playlist behind a tag is not followed', async () => {
    const playlist = Buffer.from(
      `ID3\x04\0\0\0\0\0\0#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n${folder}/lame.mp3\n#EXT-X-ENDLIST\n`,
    );
    await expect(decode(playlist)).rejects.toMatchObject({ kind: 'undecodable' });
  });

  test.each([
    ['lame.mp3', 'fffb'],
    ['one-silent-channel.flac', 'fff8'],
  ])('%s does not pass when it is cut between two frames', async (name, sync) => {
    const bytes = file(name);
    await expect(decode(bytes.subarray(0, bytes.lastIndexOf(sync, bytes.length >> 2, 'hex')))).rejects.toThrow(
      /breaks off/,
    );
  });

  test('a corrupted MP3 gives audio or a named error', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.tuple(fc.nat(1500), fc.nat(255)), { minLength: 20, maxLength: 200 }),
        async (changes) => {
          const corrupt = file('lame.mp3');
          for (const [at, value] of changes) corrupt[at + 45] = value;
          const outcome = await decode(corrupt).then(
            (samples) => (samples.length > 0 ? 'audio' : 'nothing'),
            (error) => error.name,
          );
          expect(['audio', 'AudioError']).toContain(outcome);
        },
      ),
      { seed: 7, numRuns: 6 },
    ));

  test.each(['lame.mp3', 'index-last.m4a'])('%s leaves no process or file, however it ends', async (name) => {
    const bytes = file(name);
    const spool = `${folder}/spool-${name}`;
    mkdirSync(spool);
    vi.stubEnv('TMPDIR', spool);
    async function* reset() {
      yield bytes.subarray(0, 9000);
      throw new Error('connection reset');
    }
    await expect(decode(reset())).rejects.toThrow('connection reset');
    await expect(decode(bytes, { maxSeconds: 1 })).rejects.toMatchObject({ kind: 'too-large' });
    await expect(decode(stalledAfter(bytes.subarray(0, 9000)), { signal: AbortSignal.timeout(100) })).rejects.toThrow(
      /abort/,
    );
    for await (const _ of decodeFile(streamOf(bytes), { sampleRate: 16_000 })) break;
    expect(readdirSync(spool)).toEqual([]);
    if (installed('pgrep')) expect(children()).toBe('');
  });

  test('an upload that stalls inside its header is not admitted, and so takes no place', async () => {
    const host = { owner: 'slow', store: vi.fn(), admit: vi.fn() };
    const stop = new AbortController();
    async function* stalled() {
      yield Buffer.from('fLaC\0\0\0\x22'.padEnd(40, '\x10'), 'latin1');
      stop.abort();
    }
    await expect(decode(stalled(), { host, signal: stop.signal })).rejects.toThrow(/abort/);
    expect(host.admit).not.toHaveBeenCalled();
  });

  test('G10: two owners cannot take every ffmpeg, and their other files wait', async () => {
    const bytes = file('lame.mp3');
    const stop = new AbortController();
    setMaxListeners(24, stop.signal);
    let admitted = 0;
    const hostOf = (owner: string) => ({ owner, store: vi.fn(), admit: async () => admitted++ });
    const hogs = Array.from({ length: 12 }, (_, index) => {
      const options = { host: hostOf(`hog${index % 2}`), signal: stop.signal };
      return decode(stalledAfter(bytes.subarray(0, 1000)), options).catch((error) => error);
    });
    await expect.poll(() => admitted, { timeout: 30_000 }).toBe(12);
    expect(likeness(await decode(bytes, { host: hostOf('neighbour') }), speech)).toBeGreaterThan(0.9);
    if (installed('pgrep')) expect(children().trim().split('\n')).toHaveLength(8);
    stop.abort();
    await Promise.all(hogs);
  });
});
