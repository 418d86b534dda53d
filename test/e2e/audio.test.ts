import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { measureGateSaving } from '../../scripts/accuracy/gate-saving.js';
import { mix, noise } from '../../scripts/accuracy/noise.js';
import { ffmpeg, ffmpegToPipe, sox } from '../audio/made.js';
import { bytesOf, fixture, resample } from '../audio/support.js';
import { type Engine, startEngine } from '../support/engine.js';
import { DEEPGRAM_DOOR, listen } from '../support/files.js';
import { type Gateway, startGateway } from '../support/gateway.js';
import { transcript } from '../support/live.js';
import { installed } from '../support/processes.js';
import { clip } from '../support/speech.js';

const CONTAINER = { encoding: undefined, sample_rate: undefined };
const oneTurn = clip('one-turn');
let engine: Engine;
let gateway: Gateway;

beforeAll(async () => {
  engine = await startEngine();
  gateway = await startGateway({ pools: { english: { backends: [engine.url] } }, session: { maxBacklogMs: 70_000 } });
});
afterAll(() => Promise.all([gateway?.kill(), engine?.kill()]));

test('the gate spares the recognizer 35% of a call that is half silence, and loses no word', async () => {
  const { saving, said, heard } = await measureGateSaving(gateway, engine);
  expect(heard).toBe(said);
  expect(saving).toBeGreaterThanOrEqual(0.35);
});

test.each(['recorder.webm', 'one-turn.opus'])('G2: a Finalize keeps its place between two of %s', async (name) => {
  const live = await gateway.connect({ ...CONTAINER, endpointing: false });
  live.send(fixture(name), 333).control('Finalize').send(fixture(name), 100_000).control('Finalize');
  await live.finish();
  expect(live.answers.map(transcript)).toEqual([oneTurn.text, oneTurn.text]);
  expect(live.answers[1].duration).toBeCloseTo(live.answers[0].duration, 2);
});

test('44.1 kHz stereo floats give the same text, on the same clock', async () => {
  const wide = resample(oneTurn.samples, 16_000, 44_100);
  const stereo = Float32Array.from({ length: 2 * wide.length }, (_, at) => wide[at >> 1] / 32_768);
  const live = await gateway.connect({ encoding: 'linear32', sample_rate: 44_100, channels: 2 });
  const answer = await live.send(bytesOf(stereo), 7001).finalize();
  expect(transcript(answer)).toBe(oneTurn.text);
  expect(answer.start + answer.duration).toBeCloseTo(oneTurn.seconds, 2);
  await live.finish();
});

test('a quiet speaker on a humming line with a DC offset has three whole turns', async () => {
  const { samples, phrases } = clip('three-turns');
  const line = noise('hum50', -60, samples.length).map((sample) => sample + 500);
  const live = await gateway.connect({ endpointing: 300 });
  await live.send(bytesOf(mix(samples, -20, line))).finish();
  const turns = live.finals.filter((final) => final.speech_final).map(transcript);
  expect(turns.filter(Boolean)).toEqual(phrases.map(({ text }) => text));
});

test('G9: what a small Opus stream expands to counts against the backlog', async () => {
  const recording = fixture('recorder.webm');
  const clusters = recording.subarray(recording.indexOf('1f43b675', 0, 'hex'));
  const live = await gateway.connect(CONTAINER);
  // Some 18 minutes of speech in one frame, which decodes far faster than it can be recognized.
  live.send(Buffer.concat([recording, ...Array(330).fill(clusters)]), 4 * 1024 * 1024);
  expect(await live.closed).toEqual({ code: 1008, reason: expect.stringMatching(/^BACKLOG_TOO_LONG/) });
});

describe.skipIf(!installed('ffmpeg') || !installed('sox'))('ordinary audio', () => {
  const ANTI_PHASE = "-af 'pan=stereo|c0=c0|c1=-1*c0'";

  test.for<[string, () => Promise<Buffer>, Record<string, string>?]>([
    ['stereo of opposite polarity', () => ffmpeg('wav', ANTI_PHASE)],
    ['AIFF declared as linear16', () => sox('aiff'), { encoding: 'linear16', sample_rate: '16000' }],
    ['FLAC declared as flac', () => ffmpeg('flac'), { encoding: 'flac' }],
  ])('a file of %s gives its text', async ([, make, options]) => {
    const response = await listen(gateway, await make(), options);
    expect(response.status).toBe(200);
    expect(DEEPGRAM_DOOR.textOf(await response.json())).toBe(oneTurn.text);
  });

  test('a restarted recorder with channels of opposite polarity gives both texts', async () => {
    const blobs = Buffer.concat([await ffmpegToPipe(`${ANTI_PHASE} -c:a libopus -live 1 -f webm`), Buffer.of(0xa3)]);
    const live = await gateway.connect(CONTAINER);
    await live.send(blobs, 1000).send(blobs, 1000).finish();
    expect(live.finals.map(transcript).filter(Boolean).join(' ')).toBe(`${oneTurn.text} ${oneTurn.text}`);
  });

  test('fragmented MP4 declared as linear16 is closed with its name', async () => {
    const live = await gateway.connect();
    live.send(await ffmpegToPipe('-movflags empty_moov -f mp4'), 1000);
    expect(await live.closed).toEqual({ code: 1008, reason: expect.stringMatching(/MP4 cannot be decoded live/) });
  });
});
