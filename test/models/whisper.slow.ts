// whisper-tiny from the real hub, saved again in each of the ways that fine-tunes come in, on a person's speech.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { cacheRoot } from '../../src/models/cache.js';
import { findModel } from '../../src/models/catalogue.js';
import { downloadModel } from '../../src/models/download.js';
import { Hub } from '../../src/models/hub.js';
import { pullModel } from '../../src/models/locate.js';
import { installed } from '../support/processes.js';
import { readTensors, type Tensors, transcribe, writeCheckpoint } from './checkpoints.js';

const PROMPT = '/usr/share/asterisk/sounds/en_US_f_Allison/conf-onlyperson.g722';
const WORDS = 'You are currently the only person in this conference';
/** Kept between runs. */
const original = `${cacheRoot()}/../test-checkpoints/whisper-tiny`;
const root = mkdtempSync(`${tmpdir()}/belay-whisper-`);
afterAll(() => rmSync(root, { recursive: true }));

describe.skipIf(!installed('ffmpeg'))('whisper-tiny transcribes a person, with times', () => {
  let speech: Float32Array;
  let tensors: Tensors;
  const json = (name: string) => JSON.parse(readFileSync(`${original}/${name}.json`, 'utf8'));

  beforeAll(async () => {
    const model = findModel('whisper-tiny');
    if (!model) throw new Error('whisper-tiny has left the catalogue');
    await downloadModel(new Hub(model), model, original);
    tensors = readTensors(`${original}/model.safetensors`);
    const raw = execFileSync('ffmpeg', ['-v', 'error', '-i', PROMPT, '-ar', '16000', '-f', 'f32le', '-']);
    speech = new Float32Array(Uint8Array.from(raw).buffer);
    vi.stubEnv('BELAY_MODEL_CACHE', `${root}/cache`);
  });

  async function expectWords(name: string, language: string) {
    const { text, lang, tokens, timestamps } = transcribe(await pullModel(name), speech);
    expect(text.replace(/[.,]/g, '').trim()).toBe(WORDS);
    expect(lang).toBe(language);
    expect(timestamps).toEqual(timestamps.toSorted((a, b) => a - b));
    // "conference" is the last word of a clip of about three seconds.
    expect(timestamps[tokens.indexOf(' conference')]).toBeGreaterThan(1.8);
  }

  test('from hf:openai/whisper-tiny', () => expectWords('hf:openai/whisper-tiny', 'en'));

  test('as float16 shards, with tokenizer.json and no generation_config.json', async () => {
    const files = { config: json('config'), tokenizer: { model: { vocab: json('vocab') } } };
    await expectWords(writeCheckpoint(`${root}/f16`, files, tensors, { dtype: 'F16', shards: 3 }), 'en');
  });

  test('as bfloat16, with no alignment heads', async () => {
    const generation = { ...json('generation_config'), alignment_heads: undefined };
    const files = { config: json('config'), vocab: json('vocab'), generation_config: generation };
    await expectWords(writeCheckpoint(`${root}/bf16`, files, tensors, { dtype: 'BF16' }), 'en');
  });

  test('with 128 mel bins, its first layer resampled from 80', async () => {
    const { shape, values } = tensors['model.encoder.conv1.weight'];
    const wide = new Float32Array(shape[0] * 128 * 3);
    values.forEach((value, n) => {
      const [channel, bin, tap] = [Math.floor(n / 240), Math.floor(n / 3) % 80, n % 3];
      const centre = ((bin + 1) * 129) / 81 - 1;
      const below = Math.floor(centre);
      wide[(channel * 128 + below) * 3 + tap] += value * (below + 1 - centre);
      wide[(channel * 128 + below + 1) * 3 + tap] += value * (centre - below);
    });
    const files = { config: { ...json('config'), num_mel_bins: 128 }, vocab: json('vocab') };
    const weights = { ...tensors, 'model.encoder.conv1.weight': { shape: [shape[0], 128, 3], values: wide } };
    await expectWords(writeCheckpoint(`${root}/mel128`, files, weights), 'en');
  });

  test('and so does the English-only whisper-base.en', async () => {
    // The user's own cache, so that it is downloaded once.
    vi.unstubAllEnvs();
    await expectWords('whisper-base.en', '');
  });
});
