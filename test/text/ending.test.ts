import { expect, test } from 'vitest';
import { endingOf } from '../../src/text/ending.js';

const wordsOf = (text: string) =>
  text.split(' ').map((word, at) => ({ text: word, start: at, end: at + 1, confidence: 1, joined: false }));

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
])('"%s" is %s', ([text, ending]) => {
  expect(endingOf(wordsOf(text), 'en')).toBe(ending);
});

test('in another language only punctuation counts', () => {
  expect(endingOf(wordsOf('il y en a'), 'fr')).toBe('unclear');
  expect(endingOf(wordsOf('il y en a.'), 'fr')).toBe('finished');
  expect(endingOf(wordsOf('你好，'), 'zh')).toBe('unfinished');
  expect(endingOf(wordsOf('你好。'), 'zh')).toBe('finished');
});
