import { expect, test } from 'vitest';
import { endingOf } from '../../src/text/ending.js';

const wordsOf = (text: string) =>
  text.split(' ').map((word, at) => ({ text: word, start: at, end: at + 1, confidence: 1, joined: false }));

const streamed = (language: string) => ({ language, source: 'stream' as const });

test.for([
  ['I would like to', 'unfinished'],
  ['I would like to.', 'unfinished'],
  ['a ticket and', 'unfinished'],
  ['so um', 'unfinished'],
  ['My name is.', 'unfinished'],
  ['Well...', 'unfinished'],
  ['first of all,', 'unfinished'],
  ['it is four one five', 'unfinished'],
  ['three point', 'unfinished'],
  ['four one five five five five one two one two', 'unclear'],
  ['Save 2', 'doubtful'],
  ['A table for 2.', 'finished'],
  ['book a table', 'unclear'],
  ['Book a table.', 'finished'],
  ['Who am I speaking to?', 'finished'],
  ['You are logged in.', 'finished'],
  ['Yes, it is.', 'finished'],
  ['Hi, my name is Ann Lee.', 'preamble'],
  ['My name is Ann Lee.', 'finished'],
  ['Hi, my name is Ann Lee. I lost my card.', 'finished'],
  ['Hello.', 'doubtful'],
  ['Hello?', 'finished'],
  ['Oh, okay.', 'doubtful'],
  ['Okay, thank you.', 'finished'],
  ['Yes.', 'finished'],
  ["It's seven.", 'doubtful'],
  ['Seven. Zero.', 'doubtful'],
  ['Seven.', 'finished'],
])('"%s" is %s', ([text, ending]) => {
  expect(endingOf(wordsOf(text), streamed('en'))).toBe(ending);
});

test('in another language only punctuation counts', () => {
  expect(endingOf(wordsOf('il y en a'), streamed('fr'))).toBe('unclear');
  expect(endingOf(wordsOf('il y en a.'), streamed('fr'))).toBe('finished');
  expect(endingOf(wordsOf('你好，'), streamed('zh'))).toBe('unfinished');
  expect(endingOf(wordsOf('你好。'), streamed('zh'))).toBe('finished');
});

test('a missing stop counts only from an offline model that punctuates', () => {
  const offline = { language: 'en', source: 'buffered' as const };
  expect(endingOf(wordsOf('I lost my card'), offline)).toBe('unfinished');
  expect(endingOf(wordsOf('i lost my card'), offline)).toBe('unclear');
  expect(endingOf(wordsOf('i lost my Visa card'), offline)).toBe('unclear');
  expect(endingOf(wordsOf('hi. i lost my card'), offline)).toBe('unfinished');
  expect(endingOf(wordsOf('I lost my card'), streamed('en'))).toBe('unclear');
});
