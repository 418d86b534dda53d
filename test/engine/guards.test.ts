import { describe, expect, test } from 'vitest';
import { languageMatcher } from '../../src/engine/language.js';
import { spokenOnly } from '../../src/engine/offline/annotations.js';
import type { Decode } from '../../src/engine/offline/load-model.js';
import { joinTokens, modelTokensOf } from '../../src/engine/offline/model-tokens.js';
import { SpeechMap } from '../../src/engine/offline/speech-check.js';
import { tidyTimes } from '../../src/engine/offline/token-times.js';
import { Whisper } from '../../src/engine/offline/whisper.js';
import { toFloat32 } from '../../src/protocol/float32.js';
import { clip } from '../support/speech.js';
import { hum, joined, mixed, noise, quiet } from './sounds.js';

const split = (text: string) => text.match(/ ?[\p{L}]+| ?./gu) ?? [];

describe('audio is kept from the model', () => {
  const holdsSpeech = (samples: Int16Array) =>
    new SpeechMap({ samples: toFloat32(samples), sampleRate: 16_000 }).seconds > 0;
  const word = clip('one-word').samples;

  test.for([
    ['silence', quiet(5)],
    ['an offset', quiet(2).fill(3000)],
    ['hiss', noise(29, 3000)],
    ['the last bit flickering', noise(5, 1.5)],
    ['rumble', noise(29, 3000, 0.99)],
    ['hum', mixed(hum(10, 4000), noise(10, 30))],
    ['hum at 50 Hz', hum(10, 4000, 50)],
    ['a fan that starts', joined(quiet(1), noise(4, 2000, 0.9))],
    ['hum that stops', joined(hum(3, 4000), noise(1, 10))],
    ['a burst of static', joined(quiet(0.3), noise(0.3, 5000), quiet(0.3))],
    ['clicks', joined(quiet(1), noise(0.005, 20_000), quiet(1), noise(0.005, 20_000), quiet(1))],
  ] as const)('when it is %s', ([, samples]) => expect(holdsSpeech(samples)).toBe(false));

  test.for([
    ['one word', word],
    ['one word at 1% of its level', word.map((sample) => sample / 100)],
    ['one word in 20 s of hiss', mixed(noise(20, 1500), word)],
    ['one word under loud hum', mixed(word, hum(3, 6000))],
    ['speech with no pause', clip('no-pause').samples.subarray(16_000, 48_000)],
  ] as const)('but not when it is %s', ([, samples]) => expect(holdsSpeech(samples)).toBe(true));
});

describe("Whisper's result", () => {
  /** `write` gives tokens and their lengths for some audio, and is cut off as sherpa-onnx would. */
  async function transcribe(seconds: number, write: (wholeWindow: boolean, seconds: number) => [string, number?][]) {
    const decode: Decode = async ({ samples }, call) => {
      const length = samples.length / 16_000;
      const limit = Math.min(224, Math.floor(length * Number(call?.streamOptions?.max_tokens_per_second)));
      const written = write(JSON.stringify(call?.settings).includes('3000'), length).slice(0, limit);
      const tokens = written.map(([text]) => text);
      const durations = written.flatMap(([, took]) => took ?? []);
      const timestamps = durations.map((_, i) => durations.slice(0, i).reduce((a, b) => a + b, 0));
      return { text: tokens.join(''), tokens, timestamps, durations, lang: 'en' };
    };
    const syllables = Float32Array.from(
      { length: seconds * 16_000 },
      (_, i) => Math.sin(i / 4) * Math.sin(i / 1500) ** 2,
    );
    const audio = { samples: syllables, sampleRate: 16_000 };
    return joinTokens((await new Whisper(decode).transcribe(audio, {})).tokens);
  }
  const said = (text: string, took?: number) => split(text).map((token): [string, number?] => [token, took]);

  test.for([0, undefined])('loses a sentence that only a short window says again (time: %s)', async (took) => {
    const sentence = ' Your message is saved.';
    expect(await transcribe(3, (whole) => said(sentence.repeat(whole ? 1 : 2), took))).toBe(sentence);
  });

  test.for([0.3, 0, undefined])('keeps a repeat that was spoken (time: %s)', async (took) => {
    for (const text of [' No, no, no.', ` 4${' 1'.repeat(15)}`]) {
      const seconds = took ? took * split(text).length : 6;
      expect(await transcribe(seconds, () => said(text, took))).toBe(text);
    }
  });

  test('keeps, of a loop with no end, the copies that took time', async () => {
    const endless = [...said(' I said', 0.2), ...said(' no,'.repeat(3), 0.3), ...said(' no,'.repeat(200), 0)];
    expect(await transcribe(2.2, () => endless)).toBe(' I said no, no, no,');
  });

  test('has the speech that follows when it stops early', async () => {
    const write = (_: boolean, length: number) => said(length > 3 ? ' Press one for sales' : ' or two for help', 0.5);
    expect(await transcribe(4, write)).toBe(' Press one for sales or two for help');
  });

  test('has the words that follow a run in which it loses count', async () => {
    const parts = [' 1 1', ' 1 1', ' expiring', ' in May'];
    const write = (_: boolean, length: number) => said(length > 5 ? ' 1'.repeat(300) : (parts.shift() ?? ' .'), 0.3);
    expect(await transcribe(14, write)).toBe(' 1 1 1 1 expiring in May');
  });

  test.for([2, 14])('is whole when %s s of speech need more tokens than the limit', async (seconds) => {
    let count = 0;
    const fast = (_: boolean, length: number) =>
      Array.from({ length: Math.round(length * 25) }, (): [string, number] => [` w${count++}`, 0.04]);
    // Each part's count is rounded.
    expect((await transcribe(seconds, fast)).trim().split(' ').length).toBeGreaterThanOrEqual(seconds * 25 - 2);
  });

  test.for([
    [' [Music]', ''],
    [' [BLANK_AUDIO', ''],
    [' ♪♪ (upbeat music)', ''],
    [' You', ''],
    [' ...', ''],
    [' *sighs* Yes. [laughs] Go on.', ' Yes. Go on.'],
    [' You.', ' You.'],
    [' Call (555) 0100, or dial *69 or *70.', ' Call (555) 0100, or dial *69 or *70.'],
  ])('"%s" has the words "%s"', ([written = '', spoken]) => {
    expect(joinTokens(spokenOnly(split(written).map((text) => ({ text }))))).toBe(spoken);
  });
});

test('tokens are whole characters that spell the text, wherever its bytes were cut', () => {
  const text = ' Ёж съел щи. ¿Qué año? 你好，世界 €5 नमस्ते';
  const bytes = Buffer.from(text);
  for (let size = 1; size <= 7; size++) {
    const tokens: string[] = [];
    for (let at = 0; at < bytes.length; at += size) {
      const part = bytes.subarray(at, at + size);
      tokens.push(
        part.length === 1 && part.readUint8() > 0x7f ? `<0x${part.toString('hex').toUpperCase()}>` : `${part}`,
      );
    }
    const whole = modelTokensOf({ text, tokens, timestamps: tokens.map((_, i) => i) });
    expect(joinTokens(whole)).toBe(text);
    // The time of the last word's token is that of the bytes which it began in.
    const price = whole.find((token) => token.text.includes('5'));
    expect(Math.abs((price?.start ?? 0) - bytes.indexOf('5') / size)).toBeLessThanOrEqual(2);
  }
});

test('a pause is neither in the punctuation before it nor in the word after it', () => {
  const tokens = [
    { text: ' Yes', start: 0, end: 0.4 },
    { text: '.', start: 0.4, end: 1.5 },
    { text: ' No', start: 1.5, end: 9 },
  ];
  expect(tidyTimes(tokens, 3, { nextSound: (from) => (from < 0.4 ? from : 2.58) })).toEqual([
    tokens[0],
    { text: '.', start: 0.4, end: 0.4 },
    { text: ' No', start: 2.5, end: 3 },
  ]);
});

test('a language tag finds the nearest that a model knows', () => {
  const nearest = languageMatcher(['en', 'jw', 'tl', 'no', 'he', 'zh-CN', 'zh-TW', 'pt-PT', 'pt-BR']);
  const found = { 'en-AU': 'en', jv: 'jw', fil: 'tl', 'nb-NO': 'no', iw: 'he', 'zh-HK': 'zh-TW', pt_br: 'pt-BR' };
  expect(Object.keys(found).map(nearest)).toEqual(Object.values(found));
  expect(['xx', 'fr', '<|en|>', 'constructor'].map(nearest)).toEqual(Array(4).fill(undefined));
});
