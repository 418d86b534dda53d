import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { convertCheckpoint } from '../../src/models/convert/convert.js';
import { quantize } from '../../src/models/convert/quantize.js';
import { parseArchitecture, readGeneration } from '../../src/models/whisper/architecture.js';
import { randomWhisper, transcribe, writeCheckpoint } from './checkpoints.js';

const root = mkdtempSync(`${tmpdir()}/belay-convert-`);
afterAll(() => rmSync(root, { recursive: true }));

const { config, tensors, vocab } = randomWhisper();
const TONE = Float32Array.from({ length: 32_000 }, (_, n) => 0.3 * Math.sin(n / 5));

const save = (json: Record<string, unknown> = { config, vocab }, weights = tensors, options = {}) =>
  writeCheckpoint(mkdtempSync(`${root}/checkpoint-`), json, weights, options);

async function convert(checkpoint: string) {
  mkdirSync(`${checkpoint}-onnx`);
  await convertCheckpoint(checkpoint, `${checkpoint}-onnx`);
  return `${checkpoint}-onnx`;
}

const contentOf = (folder: string) =>
  ['encoder.onnx', 'decoder.onnx', 'tokens.txt'].map((name) => readFileSync(`${folder}/${name}`, 'base64'));
const renamed = (rename: (name: string) => string) =>
  Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [rename(name), tensor]));

test('every special token but the end is suppressed, though the checkpoint lists none', () => {
  const unlisted = parseArchitecture(Buffer.from(JSON.stringify({ ...config, suppress_tokens: null })));
  const { suppressed, end } = readGeneration(root, unlisted);
  expect(suppressed).toEqual([...Array(config.vocab_size).keys()].filter((id) => id > end));
});

describe('a converted checkpoint', () => {
  test.for([80, 128])('with %i mel bins gives whole letters and a time for each token', async (bins) => {
    const model = randomWhisper({ num_mel_bins: bins });
    const result = transcribe(await convert(save({ config: model.config, vocab }, model.tensors)), TONE, 'de');
    expect(result.text).toMatch(/^( ?é\d+)+$/);
    expect(result.lang).toBe('de');
    expect(result.timestamps).toHaveLength(result.tokens.length);
  });

  test('that is English-only decodes with no language', async () => {
    const folder = await convert(save({ config, vocab, generation_config: { is_multilingual: false } }));
    expect(transcribe(folder, TONE)).toMatchObject({ text: expect.stringContaining('é'), lang: '' });
  });

  test('uses an output layer of its own where that is not tied', async () => {
    const values = new Float32Array(config.vocab_size * config.d_model);
    // One of two opposite rows always beats the rows of zeros.
    values.fill(1, 7 * config.d_model, 8 * config.d_model).fill(-1, 8 * config.d_model, 9 * config.d_model);
    const untied = { ...tensors, 'proj_out.weight': { shape: [config.vocab_size, config.d_model], values } };
    const folder = await convert(save({ config: { ...config, tie_word_embeddings: false }, vocab }, untied));
    expect(transcribe(folder, TONE, 'en').text).toMatch(/^( ?é[78])+$/);
  });

  test.for<[string, () => string]>([
    ['float16', () => save(undefined, tensors, { dtype: 'F16' })],
    ['bfloat16', () => save(undefined, tensors, { dtype: 'BF16' })],
    ['shards', () => save(undefined, tensors, { shards: 3 })],
    ['tokenizer.json', () => save({ config, tokenizer: { model: { vocab } } })],
    [
      'no prefix on its tensors',
      () =>
        save(
          undefined,
          renamed((name) => name.replace('model.', '')),
        ),
    ],
    [
      'the other tied table',
      () =>
        save(
          undefined,
          renamed((name) => name.replace('model.decoder.embed_tokens', 'proj_out')),
        ),
    ],
    [
      "a larger model's alignment heads",
      () => save({ config, vocab, generation_config: { alignment_heads: [[9, 1]] } }),
    ],
  ])('is the same when saved with %s', async ([, variant]) => {
    expect(contentOf(await convert(variant()))).toEqual(contentOf(await convert(save())));
  });
});

test.for([
  ['English-only', 51_864, 50_257, { languages: 0, end: 50_256, transcribe: 50_358, noTimestamps: 50_362 }],
  ['multilingual', 51_865, 50_258, { languages: 99, end: 50_257, transcribe: 50_359, noTimestamps: 50_363 }],
  ['large-v3', 51_866, 50_258, { languages: 100, end: 50_257, transcribe: 50_360, noTimestamps: 50_364 }],
] as const)('the special tokens of %s are found without generation_config.json', ([, size, start, expected]) => {
  const file = Buffer.from(JSON.stringify({ ...config, vocab_size: size, decoder_start_token_id: start }));
  const { end, metadata } = readGeneration(root, parseArchitecture(file));
  const { all_language_codes: codes = [], transcribe, no_timestamps: noTimestamps } = metadata;
  expect({ languages: (codes as string[]).length, end, transcribe, noTimestamps }).toEqual(expected);
});

test('large-v3 is within the size limit', () => {
  const sizes = { d_model: 1280, encoder_ffn_dim: 5120, decoder_ffn_dim: 5120, encoder_layers: 32, decoder_layers: 32 };
  expect(parseArchitecture(Buffer.from(JSON.stringify({ ...config, ...sizes, vocab_size: 51_866 })))).toMatchObject(
    sizes,
  );
});

describe('conversion names the cause', () => {
  const weights = (folder: string) => `${folder}/model.safetensors`;
  const edit = (changes: object) => (folder: string) =>
    writeFileSync(`${folder}/config.json`, JSON.stringify({ ...config, ...changes }));
  const { 'model.encoder.conv2.bias': bias, ...withoutBias } = tensors;
  const withNaN = { ...tensors, 'model.encoder.conv2.bias': { ...bias, values: bias.values.with(3, Number.NaN) } };

  test.for<[string, (folder: string) => unknown]>([
    [
      'not a Parakeet TDT or Whisper checkpoint in the transformers layout: its config.json has the model_type "bert"',
      edit({ model_type: 'bert' }),
    ],
    ['too large: its decoder would take 2.2 GB', edit({ d_model: 2048, decoder_layers: 38, decoder_ffn_dim: 8192 })],
    ['where config.json calls for [16,128,3]', edit({ num_mel_bins: 128 })],
    ['config.json is not as expected (d_model', edit({ d_model: 'wide' })],
    ['config.json is not JSON', (folder) => truncateSync(`${folder}/config.json`, 20)],
    ['model.safetensors is cut short', (folder) => truncateSync(weights(folder), statSync(weights(folder)).size - 1)],
    ['model.safetensors is cut short', (folder) => truncateSync(weights(folder))],
    ['is not a safetensors file', (folder) => writeFileSync(weights(folder), '<!doctype html>')],
    ['git lfs pull', (folder) => writeFileSync(weights(folder), 'version https://git-lfs.github.com/spec/v1\n')],
    ['has no model.safetensors', (folder) => rmSync(weights(folder))],
    ['lack encoder.conv2.bias', (folder) => writeCheckpoint(folder, {}, withoutBias)],
    ['NaN or infinity in encoder.conv2.bias', (folder) => writeCheckpoint(folder, {}, withNaN, { dtype: 'F32' })],
    ['no vocab.json or tokenizer.json', (folder) => rmSync(`${folder}/vocab.json`)],
    ['does not have the 300 text tokens', (folder) => writeFileSync(`${folder}/vocab.json`, '{"a": 0}')],
  ])('%s', async ([cause, spoil]) => {
    const folder = save();
    spoil(folder);
    await expect(convert(folder)).rejects.toThrow(cause);
  });

  test('a shard is missing, or lies outside the folder', async () => {
    const [lacking, escaping] = [1, 2].map(() => save(undefined, tensors, { shards: 2 }));
    rmSync(`${lacking}/model-2-of-2.safetensors`);
    writeFileSync(`${escaping}/model.safetensors.index.json`, '{"weight_map": {"a": "../model.safetensors"}}');
    await expect(convert(lacking)).rejects.toThrow('model-2-of-2.safetensors is missing');
    await expect(convert(escaping)).rejects.toThrow('not a file name');
  });
});

test('weights keep their values, and no pair of them can overflow a 16-bit sum of products with uint8', async () => {
  const weight = fc.float({ min: -4, max: 4, noNaN: true });
  const matrices = fc.tuple(fc.integer({ min: 1, max: 70 }), fc.integer({ min: 1, max: 9 })).chain((shape) => {
    const length = shape[0] * shape[1];
    return fc.tuple(fc.constant(shape), fc.array(weight, { minLength: length, maxLength: length }));
  });
  const holds = fc.asyncProperty(matrices, async ([[outputs, inputs], values]) => {
    const scales = new Float32Array(outputs);
    const levels = await quantize({ shape: [outputs, inputs], read: async () => Float32Array.from(values) }, scales);
    values.forEach((value, n) => {
      const [output, input] = [Math.floor(n / inputs), n % inputs];
      const level = (i: number) => levels[i * outputs + output] ?? 0;
      expect(Math.abs(level(input) * scales[output] - value)).toBeLessThanOrEqual(8 / 127 / 2 + 1e-6);
      expect(255 * Math.abs(level(input) + level(input ^ 1))).toBeLessThan(2 ** 15);
    });
  });
  await fc.assert(holds, { seed: 1, numRuns: 30 });
});
