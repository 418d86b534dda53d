import { mkdirSync, mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { chooseModel } from '../../src/cli/models.js';
import { pull } from '../../src/models/cache.js';
import { findModel } from '../../src/models/catalogue.js';
import { catalogueEntry } from '../../src/models/locate.js';
import { listen } from './fake-hub.js';

vi.mock('../../src/models/whisper/converter.js', () => {
  throw new Error('a converter was loaded, though nothing is converted');
});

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

/** As 0.2 wrote it. */
function seedWhisper() {
  const files = [{ name: 'encoder.onnx', bytes: 1, sha256: '' }];
  mkdirSync(`${cache}/whisper-base`);
  writeFileSync(`${cache}/whisper-base/encoder.onnx`, 'x');
  writeFileSync(
    `${cache}/whisper-base/source.json`,
    JSON.stringify({ converter: 2, version: findModel('whisper-base')?.revision, files }),
  );
}

test('a cached kroko-en needs no record beside its files, and no hub', async () => {
  mkdirSync(`${cache}/kroko-en`);
  for (const { name, bytes } of findModel('kroko-en')?.files ?? []) {
    writeFileSync(`${cache}/kroko-en/${name}`, '');
    truncateSync(`${cache}/kroko-en/${name}`, bytes);
  }
  expect(await chooseModel('kroko-en')).toEqual({ name: 'kroko-en', folder: `${cache}/kroko-en` });
  expect(asked).toEqual([]);
});

test("the export that 0.2 cached as parakeet still runs while NVIDIA's checkpoint cannot be had", async () => {
  mkdirSync(`${cache}/parakeet`);
  writeFileSync(`${cache}/parakeet/encoder.int8.onnx`, 'x');
  expect(await chooseModel(undefined)).toEqual({ name: 'parakeet', folder: `${cache}/parakeet` });
  expect(asked).toEqual(['nvidia']);
  expect(console.error).toHaveBeenCalledWith(expect.stringContaining('the older copy of parakeet'));
});

test('too little memory is refused before any download, with the name of a smaller model', async () => {
  vi.spyOn(process, 'constrainedMemory').mockReturnValue(512 * 2 ** 20);
  await expect(chooseModel(undefined)).rejects.toThrow(/parakeet needs 1.0 GB of memory, .* 0.5 GB.*whisper-base/);
  expect(asked).toEqual([]);
});

test('the bundled model is not refused for the memory that a large one works in', async () => {
  vi.spyOn(process, 'constrainedMemory').mockReturnValue(256 * 2 ** 20);
  expect((await chooseModel('callsign')).name).toBe('callsign');
});

test('too little disk is refused before any download, with the name of a smaller model', async () => {
  const huge = { ...findModel('parakeet'), convertedBytes: 1e18 };
  await expect(pull(catalogueEntry(huge))).rejects.toThrow(
    /GB free, and the model needs .*BELAY_MODEL_CACHE.*whisper-base/,
  );
  expect(asked).toEqual([]);
});

test.for([false, true])('belay dev runs a cached whisper-base in place of parakeet (hub down: %s)', async (down) => {
  isDown = down;
  seedWhisper();
  expect(await chooseModel(undefined)).toMatchObject({ name: 'whisper-base', why: 'parakeet could not be downloaded' });
});

test.for([
  [false, ['nvidia', 'openai']],
  [true, ['nvidia', 'nvidia']],
] as const)(
  'belay dev falls back on callsign, and asks a hub that is down for one model only (hub down: %s)',
  async ([down, owners]) => {
    isDown = down;
    const why = 'parakeet and whisper-base could not be downloaded';
    expect(await chooseModel(undefined)).toMatchObject({ name: 'callsign', why });
    expect(asked).toEqual(owners);
  },
);

test('belay dev never replaces a model that was asked for', async () => {
  seedWhisper();
  await expect(chooseModel('kroko-en')).rejects.toThrow('status 403');
});
