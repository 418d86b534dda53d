import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { DeepgramClient } from '@deepgram/sdk';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { authorized, converted, DEEPGRAM_DOOR, DOORS, listen, repeatedWav, transcriptions } from '../support/files.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { installed, until } from '../support/processes.js';
import { clip, silence } from '../support/speech.js';

const speech = clip('three-turns');
const wav = readFileSync(speech.path);
const turns = speech.phrases.map(({ text }) => text);

let engine: Engine;
let gateway: Gateway;

beforeAll(async () => {
  engine = await startEngine({ limit: 64 });
  const backends = [engine.url];
  gateway = await startGateway({
    pools: { english: { backends, languages: ['en'] }, french: { backends, languages: ['fr'], aliases: ['parler-*'] } },
    limits: { tenants: { brief: { maxSessionSeconds: 2 } } },
  });
});

afterAll(() => Promise.all([gateway?.kill(), engine?.kill()]));

function withLargeTag(mp3: Buffer) {
  // An ID3v2 header that announces 2 MiB, as cover art would.
  return Buffer.concat([Buffer.from('ID3\x03\0\0\x01\0\0\0', 'latin1'), Buffer.alloc(2 ** 21, 0xff), mp3]);
}

const FORMATS: Record<string, () => Buffer> = {
  'MP3 with a large tag': () => withLargeTag(converted(speech.path, 'mp3', '-ar', '44100', '-b:a', '128k')),
  'M4A with its index last': () => converted(speech.path, 'm4a'),
  FLAC: () => converted(speech.path, 'flac'),
  '24-bit WAV': () => converted(speech.path, 'wav', '-c:a', 'pcm_s24le', '-ar', '48000'),
  'float WAV': () => converted(speech.path, 'wav', '-c:a', 'pcm_f32le'),
  'mu-law WAV': () => converted(speech.path, 'wav', '-c:a', 'pcm_mulaw', '-ar', '8000'),
  'stereo with one silent channel': () => converted(speech.path, 'wav', '-af', 'pan=stereo|c1=c0'),
  'Ogg Vorbis': () => converted(speech.path, 'ogg', '-c:a', 'libvorbis'),
  'WebM Opus': () => converted(speech.path, 'webm', '-c:a', 'libopus'),
};

describe.skipIf(!installed('ffmpeg'))('the same speech gives the same text at both doors', () => {
  test.for(Object.keys(FORMATS))('%s', async (name, { expect }) => {
    const file = FORMATS[name]();
    const texts = DOORS.map(async ({ post, textOf }) => textOf(await (await post(gateway, file)).json()));
    expect(await Promise.all(texts)).toEqual([speech.text, speech.text]);
  });
});

describe.concurrent.for(DOORS)('$path', ({ path, post, textOf, errorOf }) => {
  test('G7: a file is metered once, as one session', async ({ expect }) => {
    await post(gateway, wav, {}, path);
    const usage = async () => (await fetch(`${gateway.url}/v1/usage`, { headers: await authorized(path) })).json();
    await until('the usage', async () => (await usage()).audio_seconds > speech.seconds - 0.01);
    expect(await usage()).toMatchObject({ sessions: 1, audio_seconds: expect.closeTo(speech.seconds, 2) });
  });

  test('the limit on the length of a live session does not bind a file', async ({ expect }) => {
    expect(textOf(await (await post(gateway, wav, {}, 'brief')).json())).toBe(speech.text);
  });

  test('silence is an empty transcript', async ({ expect }) => {
    expect(textOf(await (await post(gateway, repeatedWav(silence(1), 3))).json())).toBe('');
  });

  test.for([{ model: 'parler-1' }, { language: 'fr-CA' }])('%o chooses the pool', async (options, { expect }) => {
    const id = (await post(gateway, wav, options)).headers.get('dg-request-id');
    const line = await until('the log line', () => gateway.logs.find(({ session }) => session === id));
    expect(line).toMatchObject({ pool: 'french', kind: 'file', outcome: 'closed' });
  });

  test.for([
    [{ language: 'de' }, 'UNSUPPORTED_LANGUAGE', /en, fr/],
    [{ redact: 'pii' }, 'BAD_OPTION', /redact/],
    [{ callback: 'http://127.0.0.1/' }, 'BAD_OPTION', /callback/],
  ] as const)('%o is refused by name', async ([options, code, message], { expect }) => {
    const reply = await post(gateway, wav, options);
    expect(reply.status).toBe(400);
    expect(errorOf(await reply.json())).toEqual({ code, message: expect.stringMatching(message) });
  });

  test('options that change nothing are listed', async ({ expect }) => {
    const reply = await post(gateway, wav, { model: 'whisper-1', temperature: '0', diarize: 'true' });
    expect([reply.status, reply.headers.get('belay-ignored')]).toEqual([200, 'temperature, diarize']);
  });

  test('a missing token is refused in the shape of this API', async ({ expect }) => {
    const reply = await fetch(gateway.url + path, { method: 'POST', body: wav });
    expect([reply.status, errorOf(await reply.json()).code]).toEqual([401, 'INVALID_AUTH']);
  });
});

describe.concurrent("Deepgram's API", () => {
  test("its SDK gets the words, on the file's clock, and the file's hash", async ({ expect }) => {
    const client = new DeepgramClient({ apiKey: await token(), baseUrl: gateway.url });
    const { metadata, results } = await client.listen.v1.media.transcribeFile(wav, { utterances: true });
    const sha256 = createHash('sha256').update(wav).digest('hex');
    expect(metadata).toMatchObject({ sha256, channels: 1, duration: speech.seconds });
    expect(results.channels[0].alternatives[0].transcript).toBe(speech.text);
    expect(results.utterances.map(({ transcript }) => transcript)).toEqual(turns);
    for (const [index, { start, end }] of speech.phrases.entries()) {
      expect(Math.abs(results.utterances[index].start - start)).toBeLessThan(0.5);
      expect(Math.abs(results.utterances[index].end - end)).toBeLessThan(0.5);
    }
  });

  test('raw audio needs its encoding', async ({ expect }) => {
    const declared = await listen(gateway, speech.pcm, { encoding: 'linear16', sample_rate: '16000' });
    expect(DEEPGRAM_DOOR.textOf(await declared.json())).toBe(speech.text);
    expect((await listen(gateway, speech.pcm)).status).toBe(415);
  });

  test('a link and a form are refused by name', async ({ expect }) => {
    const link = await listen(gateway, JSON.stringify({ url: `${gateway.url}/healthz` }));
    expect([link.status, (await link.json()).err_msg]).toEqual([400, expect.stringContaining('outbound.allow')]);
    const body = new FormData();
    body.append('file', new Blob([wav]), 'a.wav');
    const form = await fetch(`${gateway.url}/v1/listen`, { method: 'POST', headers: await authorized(), body });
    expect([form.status, (await form.json()).err_msg]).toEqual([400, expect.stringContaining('no form')]);
  });
});

describe.concurrent("OpenAI's API", () => {
  const as = (format: string, ...more: [string, string][]) =>
    transcriptions(gateway, wav, [['response_format', format], ...more]);

  test('text, with the blank settings that apps send', async ({ expect }) => {
    const reply = await as('text', ['language', 'auto'], ['model', ''], ['stream', 'False']);
    expect(await reply.text()).toBe(`${speech.text}\n`);
  });

  test('verbose_json has segments, or words when asked', async ({ expect }) => {
    const plain = await (await as('verbose_json')).json();
    expect(plain).toMatchObject({ task: 'transcribe', language: 'en', duration: speech.seconds, text: speech.text });
    expect(plain.segments.map(({ text }) => text)).toEqual(turns.map((turn) => ` ${turn}`));
    expect(plain.words).toBeUndefined();
    const timed = await (await as('verbose_json', ['timestamp_granularities[]', 'word'])).json();
    expect(timed.words.map(({ word }) => word)).toEqual(speech.text.split(' '));
  });

  test.for([
    ['srt', 'text/plain', /^1\n00:00:00,\d{3} --> /],
    ['vtt', 'text/vtt', /^WEBVTT\n\n00:00:00\.\d{3} --> /],
  ] as const)('%s has a cue for each turn', async ([format, type, start], { expect }) => {
    const reply = await as(format);
    const cues = await reply.text();
    expect(reply.headers.get('content-type')).toBe(`${type}; charset=utf-8`);
    expect(cues).toMatch(start);
    expect(cues.match(/^[a-z].*/gm)).toEqual(turns);
  });

  test('stream=true ends with the whole text', async ({ expect }) => {
    const events = (await (await as('json', ['stream', 'true'])).text()).match(/(?<=^data: )\{.*/gm) ?? [];
    expect(JSON.parse(events.at(-1))).toEqual({ type: 'transcript.text.done', text: speech.text });
  });

  test('an unknown format is named', async ({ expect }) => {
    const { error } = await (await as('docx')).json();
    expect(error).toMatchObject({
      type: 'invalid_request_error',
      message: expect.stringMatching(/^response_format: /),
    });
  });
});
