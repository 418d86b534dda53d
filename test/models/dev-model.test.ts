import { mkdirSync, mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { chooseModel } from '../../src/cli/dev-model.js';
import { findModel } from '../../src/models/catalogue.js';
import { CONVERTER } from '../../src/models/converted.js';
import { listen } from './fake-hub.js';

let cache: string;
let hub: Awaited<ReturnType<typeof listen>>;
let asked: string[];
let isDown: boolean;

beforeEach(async () => {
  cache = mkdtempSync(`${tmpdir()}/belay-dev-model-`);
  [asked, isDown] = [[], false];
  hub = await listen((request, response) => {
    asked.push(String(request.url).split('/')[1]);
    if (isDown) response.destroy();
    else response.writeHead(403).end();
  });
  vi.stubEnv('BELAY_MODEL_CACHE', cache).stubEnv('HF_ENDPOINT', hub.url);
  vi.spyOn(console, 'error').mockImplementation(() => {});
});

afterEach(() => {
  hub.stop();
  vi.unstubAllEnvs().restoreAllMocks();
  rmSync(cache, { recursive: true });
});

function seedWhisper() {
  const files = [{ name: 'encoder.onnx', bytes: 1, sha256: '' }];
  mkdirSync(`${cache}/whisper-base`);
  writeFileSync(`${cache}/whisper-base/encoder.onnx`, 'x');
  writeFileSync(
    `${cache}/whisper-base/source.json`,
    JSON.stringify({ converter: CONVERTER, version: findModel('whisper-base')?.revision, files }),
  );
}

test('belay dev runs a cached kroko-en, which needs no record beside its files, without the hub', async () => {
  seedWhisper();
  mkdirSync(`${cache}/kroko-en`);
  for (const { name, bytes } of findModel('kroko-en')?.files ?? []) {
    writeFileSync(`${cache}/kroko-en/${name}`, '');
    truncateSync(`${cache}/kroko-en/${name}`, bytes);
  }
  expect(await chooseModel(undefined)).toEqual({ name: 'kroko-en', folder: `${cache}/kroko-en` });
  expect(asked).toEqual([]);
});

test.for([false, true])('belay dev runs a cached whisper-base in place of kroko-en (hub down: %s)', async (down) => {
  isDown = down;
  seedWhisper();
  expect(await chooseModel(undefined)).toMatchObject({ name: 'whisper-base', why: 'kroko-en could not be downloaded' });
});

test.for([
  [false, ['csukuangfj', 'openai']],
  [true, ['csukuangfj']],
] as const)(
  'belay dev falls back on callsign, and tries a hub that is down once (hub down: %s)',
  async ([down, owners]) => {
    isDown = down;
    const why = 'kroko-en and whisper-base could not be downloaded';
    expect(await chooseModel(undefined)).toMatchObject({ name: 'callsign', why });
    expect(asked).toEqual(owners);
  },
);

test('belay dev never replaces a model that was asked for', async () => {
  seedWhisper();
  await expect(chooseModel('kroko-en')).rejects.toThrow('status 403');
});
