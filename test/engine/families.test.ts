import { describe, expect, onTestFinished, test } from 'vitest';
import { startEngine } from '../support/engine.js';
import { belay, until } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { connect, zeros } from './client.js';
import { connectOffline } from './offline-client.js';
import { joined, noise, voice } from './sounds.js';
import { folderOf, moonshine, nemotron, parakeet, senseVoice, whisper } from './stand-ins.js';

const turn = clip('one-turn').samples;
const syllable = joined(noise(0.3, 10), voice(0.25), noise(0.45, 10));

async function serve(files: Parameters<typeof folderOf>[0], args: string[] = []) {
  const engine = await startEngine({ model: folderOf(files), args });
  onTestFinished(() => engine.kill());
  return { engine, client: await connectOffline(engine.url) };
}

describe('a folder as sherpa-onnx publishes it', () => {
  test('Parakeet is told from a streaming transducer, and its full stop is timed at its word', async () => {
    const { client } = await serve(parakeet());
    expect(client.announcement).toMatchObject({ runtime: 'offline', languages: null, translates: false });
    const result = await client.decode(syllable, { language: 'fr' });
    expect(result).toMatchObject({ text: 'Hello.', tokens: ['Hello', '.'], durations: [0.01, 0] });
    expect(result.timestamps).toEqual([expect.closeTo(0.3, 1), expect.closeTo(0.3, 1)]);
  });

  test('a transducer is not biased by the hotwords that an older gateway sends', async () => {
    const { client } = await serve({ ...parakeet(), 'bpe.vocab': '<unk>\t0\n▁Hello\t-1\n▁Yellow\t-1\n.\t-1\n' });
    expect((await client.decode(syllable, { hotwords: ['Yellow'] })).text).toBe('Hello.');
  });

  test('Moonshine', async () => {
    const { client } = await serve(moonshine());
    expect(await client.decode(turn)).toMatchObject({ text: 'Good night.', timestamps: [] });
  });

  test('SenseVoice', async () => {
    const { client } = await serve(senseVoice());
    expect(await client.decode(turn)).toMatchObject({ text: '你好', tokens: ['你', '好'], lang: 'zh' });
  });

  test('an English-only Whisper joins the bytes of a character, and refuses what it cannot do', async () => {
    const euro = Buffer.from(' €');
    const { client } = await serve(whisper([' Pay', euro.subarray(0, 3), euro.subarray(3), '5', '.']));
    expect(client.announcement).toMatchObject({ languages: ['en'], translates: false, maxJobMs: 29_000 });
    const { text, tokens, lang } = await client.decode(turn, { language: 'en-AU' });
    expect([text.trim(), tokens?.slice(1), lang]).toEqual(['Pay €5.', [' €', '5', '.'], 'en']);
    expect((await client.decode(turn, { language: 'de' })).error).toMatch(/does not know the language "de"/);
    expect((await client.decode(turn, { task: 'translate' })).error).toMatch(/cannot translate/);
  });
});

test('an exception in the graph is an error, not silence, and the engine goes on', async () => {
  const { client, engine } = await serve(whisper([' Yes', '.'], 1700));
  expect(await client.decode(clip('no-pause').samples)).toEqual({
    text: '',
    error: expect.stringMatching(/failed/),
    decode_ms: expect.any(Number),
  });
  expect((await client.decode(syllable)).text.trim()).toBe('Yes.');
  expect(await engine.metric('belay_engine_jobs_total')).toBe(2);
});

test('a hung decode fails the probes, and then ends the engine', async () => {
  const { client, engine } = await serve(parakeet({ hangs: true }), ['--max-decode-ms=1500']);
  const status = async (path: string) => (await fetch(engine.httpUrl + path)).status;
  expect(await status('/healthz')).toBe(200);
  void client.decode(clip('three-turns').samples);
  await until('the probe to fail', async () => (await status('/healthz')) === 503, 20_000);
  await engine.process.exited;
  expect(engine.process.stderr).toMatch(/a decode ran for twice --max-decode-ms/);
});

test('a streaming model gets the nearest language tag that it knows, and logs nothing for an unknown one', async () => {
  const engine = await startEngine({ model: folderOf(nemotron()) });
  onTestFinished(() => engine.kill());
  const told = async (language: string) =>
    (await connect(engine.url, { 'belay-language': language })).finish(zeros(32_000));
  const tags = ['en-AU', 'EN_gb', 'de', 'de-CH', 'fi', 'no such tag'];
  expect(await Promise.all(tags.map(told))).toEqual(['en-us', 'en-gb', 'de-de', 'de-de', 'auto', 'auto']);
  expect(engine.process.stderr).not.toMatch(/unsupported language/i);
});

test.for([
  ['an offline model as a streaming one', () => senseVoice(), ['--runtime=streaming'], /is an offline model/],
  ['a Whisper whose graph cannot run', () => whisper(['a'], 10), [], /cannot run the model/],
  ['a Moonshine with a part missing', () => ({ 'preprocess.onnx': 'x', 'tokens.txt': 'x' }), [], /has no encode /],
] as const)('belay engine ends with one line for %s', async ([, files, args, cause]) => {
  const run = belay(['engine', '--port=0', `--model=${folderOf(files())}`, ...args]);
  expect(await run.exited).toBe(1);
  expect(run.stderr).toMatch(/^belay: .*\n$/);
  expect(run.stderr).toMatch(cause);
});
