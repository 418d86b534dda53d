import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { readModelFolder } from '../../src/models/folder.js';
import { locateModel, pullModel } from '../../src/models/locate.js';
import { randomParakeet, transcribe, writeCheckpoint } from './checkpoints.js';
import { startFakeHub } from './fake-hub.js';

const root = mkdtempSync(`${tmpdir()}/belay-parakeet-`);
const { config, tensors, tokenizer } = randomParakeet();
const save = (json = {}) => writeCheckpoint(mkdtempSync(`${root}/tune-`), { config, tokenizer, ...json }, tensors);
const warble = (seconds: number) => Float32Array.from({ length: seconds * 16_000 }, (_, n) => 0.3 * Math.sin(n ** 1.2));

beforeAll(() => {
  vi.stubEnv('BELAY_MODEL_CACHE', `${root}/cache`);
  vi.spyOn(console, 'error').mockImplementation(() => {});
});
afterAll(() => {
  vi.unstubAllEnvs().restoreAllMocks();
  rmSync(root, { recursive: true });
});

test.for([0.05, 2, 40])('sherpa-onnx decodes %s s with another checkpoint of the architecture', async (seconds) => {
  const { text, timestamps } = transcribe(await pullModel(save()), warble(seconds));
  expect(text).toMatch(/^( ?é\d+)+$/);
  expect(timestamps.at(-1)).toBeGreaterThan(seconds - 0.5);
});

test.for([
  ['a list', '---\nlanguage:\n- pl\n- "no"\n- multilingual\n---\n# Card', ['pl', 'no']],
  ['one tag, saved on Windows', '\uFEFF---\r\nlanguage: pl\r\n---\r\n', ['pl']],
  ['no front matter', '# Card\n\n---\nlanguage: pl\n---\n', null],
] as const)("its languages are its model card's: %s", async ([, card, languages]) => {
  const checkpoint = save();
  writeFileSync(`${checkpoint}/README.md`, card);
  expect(readModelFolder(await pullModel(checkpoint))).toMatchObject({ family: 'transducer', languages });
});

test('from the hub it is the same model, and the checkpoint is not kept', async ({ onTestFinished }) => {
  const hub = await startFakeHub(save());
  onTestFinished(hub.stop);
  vi.stubEnv('HF_ENDPOINT', hub.url);
  const [pulled, local] = [await pullModel('hf:maker/tuned'), await pullModel(hub.folder)];
  expect(readdirSync(pulled).filter((name) => !/\.(onnx|weights)$/.test(name))).toEqual(['source.json', 'tokens.txt']);
  expect(readFileSync(`${pulled}/encoder.onnx`).equals(readFileSync(`${local}/encoder.onnx`))).toBe(true);
});

test("a copy is made again when its own converter's version is newer", async () => {
  const checkpoint = save();
  const path = `${await locateModel(checkpoint)}/source.json`;
  const record = JSON.parse(readFileSync(path, 'utf8'));
  writeFileSync(path, JSON.stringify({ ...record, converter: record.converter - 1 }));
  await locateModel(checkpoint);
  expect(JSON.parse(readFileSync(path, 'utf8'))).toEqual({ ...record, modelType: 'parakeet_tdt' });
});

test.for([
  ['durations: must count up from 0', { config: { ...config, durations: [0, 2, 4] } }],
  ['blank_token_id is not the last token', { config: { ...config, blank_token_id: 1 } }],
  ['calls for [16,128]', { config: randomParakeet({ num_mel_bins: 128 }).config }],
  ['does not have the 20 tokens', { tokenizer: { model: { vocab: { a: 0 } } } }],
  ['model_type "parakeet_ctc"', { config: { ...config, model_type: 'parakeet_ctc' } }],
] as const)('conversion names the cause: %s', async ([cause, json]) => {
  await expect(pullModel(save(json))).rejects.toThrow(cause);
});
