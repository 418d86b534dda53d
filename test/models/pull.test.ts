import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { tmpdir } from 'node:os';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { CALLSIGN } from '../../src/models/catalogue.js';
import { locateFile, locateModel, pullModel } from '../../src/models/locate.js';
import { belay, until } from '../support/processes.js';
import { randomWhisper, writeCheckpoint } from './checkpoints.js';
import { listen, startFakeHub } from './fake-hub.js';

const { config, tensors, vocab } = randomWhisper();
const NAME = 'hf:maker/tuned';

let root: string;
let checkpoint: string;
let hub: Awaited<ReturnType<typeof startFakeHub>>;

beforeEach(async () => {
  root = mkdtempSync(`${tmpdir()}/belay-pull-`);
  checkpoint = writeCheckpoint(`${root}/my tune`, { config, vocab }, tensors);
  hub = await startFakeHub(checkpoint);
  vi.stubEnv('BELAY_MODEL_CACHE', `${root}/cache`).stubEnv('HF_ENDPOINT', hub.url).stubEnv('HF_TOKEN', '');
  vi.spyOn(console, 'error').mockImplementation(() => {});
});

afterEach(() => {
  hub.stop();
  vi.unstubAllEnvs().restoreAllMocks();
  rmSync(root, { recursive: true });
});

const decoderOf = (folder: string) => readFileSync(`${folder}/decoder.onnx`, 'base64');
const retrain = () => writeCheckpoint(checkpoint, {}, randomWhisper({}, 2).tensors);
const weightDownloads = () => hub.requests.filter(({ origin }) => origin === 'store').length;

describe('a checkpoint on the hub', () => {
  test('gives the same model as its folder, and only that is kept', async () => {
    const sharded = { config, tokenizer: { model: { vocab } } };
    hub.folder = writeCheckpoint(`${root}/sharded`, sharded, tensors, { dtype: 'F16', shards: 2 });
    const folder = await pullModel(NAME);
    expect(decoderOf(folder)).toBe(decoderOf(await pullModel(checkpoint)));
    expect(readdirSync(folder).sort()).toEqual([
      'decoder.onnx',
      'encoder.onnx',
      'model.json',
      'source.json',
      'tokens.txt',
    ]);
    expect(readdirSync(`${folder}/..`)).toEqual(['tuned']);
  });

  test('is downloaded once by several pulls, all of it from one commit', async () => {
    await Promise.all([1, 2, 3].map(() => pullModel(`${NAME}@refs/pr/1`)));
    expect(weightDownloads()).toBe(1);
    expect(hub.requests[0].url).toContain('/resolve/refs%2Fpr%2F1/');
    const downloads = hub.requests.filter(({ origin, method }) => origin === 'hub' && method === 'GET');
    expect(new Set(downloads.map(({ url }) => url.split('/')[4]))).toEqual(new Set([hub.commit]));
  });

  test('is used without the hub once pulled, until a pull finds a new commit', async () => {
    const folder = await pullModel(NAME);
    const first = decoderOf(folder);
    retrain();
    hub.commit = 'b'.repeat(40);
    hub.requests.length = 0;
    expect(decoderOf(await locateModel(NAME))).toBe(first);
    expect(hub.requests).toEqual([]);
    expect(decoderOf(await pullModel(NAME))).not.toBe(first);
    hub.stop();
    expect(await pullModel(NAME)).toBe(folder);
  });

  test.for(['model.safetensors', 'vocab.json'])('keeps the old copy when a new %s fails its checksum', async (file) => {
    const first = decoderOf(await pullModel(NAME));
    retrain();
    hub.commit = 'b'.repeat(40);
    hub.tamper = (name, content) => (name === file ? content.fill(1, content.length - 1) : content);
    await expect(pullModel(NAME)).rejects.toThrow(`${file} with the wrong checksum`);
    expect(decoderOf(await locateModel(NAME))).toBe(first);
  });

  test('of another architecture gets one line, before its weights are downloaded', async () => {
    writeFileSync(`${checkpoint}/config.json`, '{"model_type": "wav2vec2"}');
    const pull = belay(['model', 'pull', NAME]);
    expect(await pull.exited).toBe(1);
    expect(pull.stderr).toMatch(/^belay: hf:maker\/tuned is not a Parakeet TDT or Whisper checkpoint.*"wav2vec2"\n$/);
    expect(weightDownloads()).toBe(0);
  });

  test.for([
    ['hf:maker/typo', 'has no config.json in maker/typo at main'],
    ['hf:tuned', 'write it like hf:OWNER/REPO'],
    ['hf:../tuned', 'write it like hf:OWNER/REPO'],
    ['hf:maker/tuned@..', 'write it like hf:OWNER/REPO'],
  ])('named %s is refused', async ([name, cause]) => {
    await expect(pullModel(name)).rejects.toThrow(cause);
  });
});

describe('the hub', () => {
  test('gets HF_TOKEN, and the store that it redirects to does not', async () => {
    vi.stubEnv('HF_TOKEN', 'hf_example\n');
    await pullModel(NAME);
    const seen = new Set(hub.requests.map(({ origin, authorization }) => `${origin}: ${authorization}`));
    expect(seen).toEqual(new Set(['hub: Bearer hf_example', 'store: undefined']));
  });

  test('that wants a token is met with advice to set one', async () => {
    hub.intercept = (response) => Boolean(response.writeHead(401).end());
    await expect(pullModel(NAME)).rejects.toThrow(/status 401: .*set HF_TOKEN/);
  });

  test.for([
    ['seconds', () => '2'],
    ['a date', (opensAt: number) => new Date(opensAt + 1000).toUTCString()],
  ] as const)('is not asked again before a Retry-After in %s', async ([, retryAfter]) => {
    let opensAt = 0;
    let refusals = 0;
    hub.intercept = (response) => {
      opensAt ||= Date.now() + 1900;
      if (Date.now() >= opensAt) return false;
      refusals++;
      return Boolean(response.writeHead(429, { 'retry-after': retryAfter(opensAt) }).end());
    };
    await pullModel(NAME);
    expect(refusals).toBe(1);
  });

  test('gets the token that "hf auth login" saved', async () => {
    vi.stubEnv('HF_HOME', root);
    writeFileSync(`${root}/token`, 'hf_saved\r\n');
    await pullModel(NAME);
    expect(hub.requests[0].authorization).toBe('Bearer hf_saved');
  });

  test('is not asked again before its RateLimit header says that the quota is renewed', async () => {
    const asked: number[] = [];
    hub.intercept = (response) =>
      asked.push(Date.now()) === 1 && Boolean(response.writeHead(429, { ratelimit: '"resolvers";r=0;t=2' }).end());
    await pullModel(NAME);
    expect(asked[1] - asked[0]).toBeGreaterThanOrEqual(2000);
  });

  test.for<[string, (response: ServerResponse) => unknown]>([
    ['status 503', (response) => response.writeHead(503).end()],
    ['a reset', (response) => response.socket?.resetAndDestroy()],
    ['a closed connection', (response) => response.destroy()],
    ['silence', () => {}],
  ])('is asked again after %s', async ([fault, fail]) => {
    if (fault === 'silence') vi.stubEnv('HF_HUB_DOWNLOAD_TIMEOUT', '2');
    hub.intercept = (response) => hub.requests.length === 1 && Boolean(fail(response) ?? true);
    expect(existsSync(`${await pullModel(NAME)}/encoder.onnx`)).toBe(true);
  });

  test('may take six seconds to answer', async () => {
    vi.stubEnv('HF_HUB_DOWNLOAD_TIMEOUT', '');
    const slow = await listen((_, response) => void setTimeout(() => response.writeHead(403).end(), 6000));
    vi.stubEnv('HF_ENDPOINT', slow.url);
    await expect(pullModel(NAME).finally(slow.stop)).rejects.toThrow('status 403');
  });

  test.for(['0', '3600'])('that keeps limiting, with a Retry-After of %s, ends the pull', async (seconds) => {
    hub.intercept = (response) => Boolean(response.writeHead(429, { 'retry-after': seconds }).end());
    await expect(pullModel('kroko-en')).rejects.toThrow(`(status 429): try again in ${seconds} s`);
  });
});

describe('a checkpoint in a folder', () => {
  test('is converted once, and again when it changes or its copy is damaged', async () => {
    const folder = await locateModel(checkpoint);
    const [first, { mtimeMs }] = [decoderOf(folder), statSync(`${folder}/decoder.onnx`)];
    await pullModel(`${checkpoint}/`);
    expect(statSync(`${folder}/decoder.onnx`).mtimeMs).toBe(mtimeMs);

    writeFileSync(`${folder}/decoder.onnx`, Buffer.alloc(statSync(`${folder}/decoder.onnx`).size));
    expect(decoderOf(await pullModel(checkpoint))).toBe(first);
    retrain();
    expect(decoderOf(await locateModel(checkpoint))).not.toBe(first);
    expect(existsSync(`${checkpoint}/decoder.onnx`)).toBe(false);
  });

  test('is served by an engine, under its own name and limit', async ({ onTestFinished }) => {
    const engine = belay(['engine', '--model', checkpoint, '--port', '0'], { BELAY_LOG_LEVEL: 'info' });
    onTestFinished(() => engine.kill());
    const ready = await until('the engine', () => (engine.stdout + engine.stderr).match(/^.*engine is ready.*$/m));
    expect(JSON.parse(String(ready))).toMatchObject({ model: 'my tune', maxActiveConnections: 8 });
  });
});

test('an engine that is given no model asks for Parakeet', async () => {
  const engine = belay(['engine']);
  expect(await engine.exited).toBe(1);
  expect(engine.stderr).toMatch(/^belay: .*nvidia\/parakeet-tdt/m);
});

test('a voice model is a catalogue name or a file, and is no recognizer', async () => {
  expect(await locateFile('voice', `${checkpoint}/config.json`)).toBe(`${checkpoint}/config.json`);
  await expect(locateFile('voice', 'silero-vad')).rejects.toThrow('silero_vad.onnx with status 404');
  await expect(locateFile('voice', 'whisper-base')).rejects.toThrow('neither a file nor a voice model');
  await expect(locateModel('silero-vad')).rejects.toThrow('writes no words');
});

test("an engine takes a catalogue model's stream limit, wherever its folder is", async ({ onTestFinished }) => {
  cpSync(CALLSIGN.folder, `${root}/nemotron-en`, { recursive: true });
  const engine = belay(['engine', '--model', `${root}/nemotron-en`, '--port', '0'], { BELAY_LOG_LEVEL: 'info' });
  onTestFinished(() => engine.kill());
  const ready = await until('the engine', () => (engine.stdout + engine.stderr).match(/^.*engine is ready.*$/m));
  expect(JSON.parse(String(ready))).toMatchObject({ maxActiveConnections: 2 });
});
