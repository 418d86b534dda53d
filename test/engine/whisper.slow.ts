// whisper-base behind a real engine, on Asterisk's prompts (Allison Smith, and others for Spanish and Russian).
import { execFileSync } from 'node:child_process';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { JobOptions } from '../../src/protocol/sherpa-offline.js';
import { type Engine, startEngine } from '../support/engine.js';
import { belay, installed } from '../support/processes.js';
import { connectOffline } from './offline-client.js';
import { faded, hum, joined, mixed, noise, quiet } from './sounds.js';

function read(path: string, ...options: string[]) {
  const args = ['-v', 'error', ...options, '-i', `/usr/share/asterisk/${path}`, '-ar', '16000', '-f', 's16le', '-'];
  return new Int16Array(Uint8Array.from(execFileSync('ffmpeg', args)).buffer);
}
const english = (name: string) => read(`sounds/en_US_f_Allison/${name}.g722`);

describe.skipIf(!installed('ffmpeg'))('Whisper', () => {
  let engine: Engine;
  beforeAll(async () => {
    expect(await belay(['model', 'pull', 'whisper-base']).exited).toBe(0);
    engine = await startEngine({ model: 'whisper-base' });
  }, 240_000);
  afterAll(() => engine.kill());
  const decode = async (samples: Int16Array, options: JobOptions = { language: 'en-AU' }) =>
    (await connectOffline(engine.url)).decode(samples, options);

  test('times the words of a sentence inside the silence around it, and under hum', async () => {
    const spoken = joined(quiet(2), english('conf-onlyperson'), quiet(2));
    const { text, timestamps = [] } = await decode(mixed(spoken, hum(8, 500)));
    expect(text.trim()).toBe('You are currently the only person in this conference.');
    expect(timestamps[0]).toBeGreaterThan(1.8);
    expect(timestamps.at(-1)).toBeLessThan(spoken.length / 16_000 - 1.5);
  });

  test('says once a word that it loops on, and three times one that was said three times', async () => {
    expect((await decode(english('vm-press'))).text).toMatch(/^\W*press\W*$/i);
    const no = english('vm-no');
    expect((await decode(joined(no, no, no))).text.match(/no/gi)).toHaveLength(3);
  });

  test('writes a sentence each time that it is said', async () => {
    const sentence = joined(english('conf-waitforleader'), quiet(1));
    expect((await decode(joined(sentence, sentence, sentence))).text.match(/leader arrives/gi)).toHaveLength(3);
  });

  test('writes a phrase twelve times that is said twelve times', async () => {
    const phrase = joined(english('please-try-again'), quiet(0.6));
    expect((await decode(joined(...Array(12).fill(phrase)))).text.match(/try again/gi)).toHaveLength(12);
  });

  test('goes on after the first of eight phrases, where it ends by itself', async () => {
    const phrase = joined(english('one-moment-please'), quiet(0.3));
    expect((await decode(joined(...Array(8).fill(phrase)))).text.match(/moment/gi)).toHaveLength(8);
  });

  test.for([
    [['digits/tomorrow'], /^\W*tomorrow\W*$/i],
    [['letters/i'], /^\W*(i|eye)\W*$/i],
    [['letters/u'], /^\W*(u|you)\W*$/i],
    [['vm-youhave', 'digits/5', 'digits/hundred', 'digits/70', 'digits/7'], /^\W*you have \d+\W*$/i],
  ] as const)('writes each word of %s once', async ([names, words]) => {
    expect((await decode(joined(quiet(0.3), ...names.map(english), quiet(0.3)))).text).toMatch(words);
  });

  test("keeps count of a card's ones", async () => {
    const card = joined(english('digits/4'), ...Array(15).fill(english('digits/1')));
    // It may spell some of them out.
    expect((await decode(card)).text.replace(/one/gi, '1').replace(/\W/g, '')).toBe('4111111111111111');
  });

  test.for([
    ['silence', () => quiet(5)],
    ['noise and hum', () => mixed(noise(20, 800, 0.9), hum(20, 2000))],
    ['hold music', () => read('moh/macroform-the_simplicity.wav', '-ss', '20', '-t', '4')],
    ['a breath', () => joined(quiet(0.3), faded(noise(0.6, 3000, 0.8)), quiet(0.3))],
  ] as const)('writes nothing for %s, in any language', async ([, samples]) => {
    for (const language of ['en', 'fr', undefined]) {
      const { text, error } = await decode(samples(), { language });
      expect([text, error]).toEqual(['', undefined]);
    }
  });

  test.for([
    ['es_MX_f_Allison', 'es', /número de agente/],
    ['ru_RU_f_IvrvoiceRU', 'ru', /оператор уже зарегистрирован/],
  ] as const)('detects the language of %s, and keeps its letters whole', async ([voice, code, words]) => {
    const { text, tokens, lang } = await decode(read(`sounds/${voice}/agent-alreadyon.g722`), {});
    expect([lang, tokens?.join('')]).toEqual([code, text]);
    expect(text).toMatch(words);
  });

  test('translates, and refuses an unknown language without harm', async () => {
    const russian = read('sounds/ru_RU_f_IvrvoiceRU/agent-alreadyon.g722');
    expect((await decode(russian, { language: 'xx' })).error).toMatch(/does not know the language/);
    expect((await decode(russian, { task: 'translate' })).text).toMatch(/already registered/);
  });

  test('hears what follows its 30 s window', async () => {
    const { text, timestamps = [] } = await decode(
      joined(english('vm-goodbye'), quiet(31), english('conf-onlyperson')),
    );
    expect(text).toMatch(/good-?bye.* only person in this conference/i);
    expect(timestamps.at(-1)).toBeGreaterThan(33);
  });
});
