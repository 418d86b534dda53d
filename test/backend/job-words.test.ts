import { expect, test } from 'vitest';
import { foundLanguage, jobWords } from '../../src/backend/words/job-words.js';
import type { OfflineResult } from '../../src/protocol/sherpa-offline.js';

const options = { sampleRate: 100, language: undefined, capitalsOnly: () => false };
const timed = (result: OfflineResult, length = 400) =>
  jobWords(result, length, options).map(({ text, start, end }) => [text, start, end]);

test("a word runs from its first token to the end of its last, and not into its punctuation's silence", () => {
  const tokens = [' Hel', 'lo', ',', ' world', '.'];
  const times = { timestamps: [0.1, 0.3, 0.5, 2, 2.4], durations: [0.2, 0.2, 1.5, 0.4, 1.6] };
  expect(timed({ text: ' Hello, world.', tokens, ...times })).toEqual([
    ['Hello,', 10, 50],
    ['world.', 200, 240],
  ]);
});

test('times that fall, or lie outside the job, are brought inside and into order', () => {
  expect(timed({ text: 'a b c', tokens: [' a', ' b', ' c'], timestamps: [1, 0.5, 30] })).toEqual([
    ['a', 100, 100],
    ['b', 100, 124],
    ['c', 399, 400],
  ]);
});

test.each([
  ['no tokens', { text: 'да  нет\n' }],
  ['tokens and no times', { text: 'да нет', tokens: ['да', ' нет'], timestamps: [] }],
  ['tokens that split a character', { text: 'да нет', tokens: ['д\uFFFD', '\uFFFD нет'], timestamps: [0, 1] }],
])('with %s, the words of the text are spread over the job', (_what, result) => {
  expect(timed(result, 600)).toEqual([
    ['да', 0, 200],
    ['нет', 300, 600],
  ]);
});

test('punctuation alone is no word, and Chinese takes no spaces', () => {
  expect(timed({ text: ' ...' })).toEqual([]);
  expect(jobWords({ text: '你好。' }, 400, options)).toMatchObject([{ text: '你' }, { text: '好。', joined: true }]);
});

test.each([
  ['en', 'en'],
  ['<|yue|>', 'yue'],
  ['<|nospeech|>', undefined],
  ['', undefined],
])('the language %j is read as %s', (lang, language) => {
  expect(foundLanguage({ text: '', lang })).toBe(language);
});
