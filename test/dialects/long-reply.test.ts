import fc from 'fast-check';
import { expect, test } from 'vitest';
import { prerecorded, prerecordedOptions } from '../../src/dialects/deepgram/file.js';
import { jsonParts, LazyText } from '../../src/dialects/lazy-json.js';
import { transcriptionOptions } from '../../src/dialects/openai/file.js';
import { transcriptionParts } from '../../src/dialects/openai/file-reply.js';
import { slicedBody } from '../../src/gateway/http/route.js';

const RATE = 16_000;
const WORDS = 20_000;

test('JSON that is written in parts is what JSON.stringify writes', () => {
  fc.assert(
    fc.property(fc.jsonValue(), (value) => [...jsonParts(value)].join('') === JSON.stringify(value)),
    { seed: 1 },
  );
  const lazy = { a: new LazyText(['"é', '\n']), b: new Set([{ c: undefined, d: [] }]).values(), e: undefined };
  expect([...jsonParts(lazy)].join('')).toBe('{"a":"\\"é\\n","b":[{"d":[]}]}');
});

/** Hours of speech without a pause or a full stop, so that one utterance and one sentence hold all of it. */
const segments = Array.from({ length: WORDS / 10 }, (_, segment) => ({
  channel: 0,
  startsTurn: segment === 0,
  words: Array.from({ length: 10 }, (_, index) => {
    const start = ((segment * 10 + index) * RATE) / 2;
    return { text: 'café', start, end: start + RATE / 2, confidence: 0.9, joined: false };
  }),
}));
const stream = { id: 'a', pool: 'p', sampleRate: RATE, startedAtMs: 0, audioSeconds: WORDS / 2, channelCount: 1 };
const transcript = { stream, audioChannels: 1, channels: [segments], diarized: false, warnings: [] };

const openAi = (format: string) => () =>
  transcriptionParts(transcript, { ...transcriptionOptions.parse({ response_format: format }), task: 'transcribe' });
const everything = prerecordedOptions.parse({ utterances: 'true', paragraphs: 'true' });

test.for([
  ['prerecorded', () => jsonParts(prerecorded(transcript, '', everything)), 8],
  ['verbose_json', openAi('verbose_json'), 2],
  ['diarized_json', openAi('diarized_json'), 2],
  ['srt', openAi('srt'), 1],
] as const)('G10: a long %s reply is made and sent in small slices', async ([, render, copies]) => {
  let turns = 0;
  let timer = setImmediate(function count() {
    turns++;
    timer = setImmediate(count);
  });
  const { length, parts } = await slicedBody(render);
  clearImmediate(timer);
  const slices = [...parts];
  expect(turns).toBeGreaterThanOrEqual(length / (128 * 1024));
  expect(Math.max(...slices.map((slice) => slice.length))).toBeLessThan(128 * 1024);
  expect(Buffer.concat(slices)).toHaveLength(length);
  expect(String(Buffer.concat(slices)).match(/café/g)).toHaveLength(copies * WORDS);
});
