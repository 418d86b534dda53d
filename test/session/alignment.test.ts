import { expect, test } from 'vitest';
import type { Lengths } from '../../src/session/lengths.js';
import { anchorOf, countDelivered } from '../../src/session/offline/seams.js';
import { wordsAfter } from '../../src/session/recognition/streaming/leg-seam.js';
import { word } from './harness.js';

const seam = { boundary: 1000, anchor: [word('five', 500), word('five', 900)] };

test.each([
  ['words where they were', [word('five', 500), word('five', 900), word('five', 1100)], ['five']],
  [
    'a delivered word that drifted past the boundary',
    [word('five', 560), word('five', 1010), word('one', 1300)],
    ['one'],
  ],
  ['a new word that drifted before it', [word('five', 420), word('five', 820), word('one', 980)], ['one']],
  ['an overlap heard as other words', [word('uh', 300), word('nine', 880), word('five', 1200)], ['five']],
  ['a late full stop', [word('five', 500), word('five.', 900)], []],
  ['late letters', [word('five', 500), word('five-ish', 900, 1400)], ['ish']],
  ['a delivered word revised', [word('five', 500), word('fives', 900, 950)], []],
])('G1: the seam holds against %s', (_, words, undelivered) => {
  expect(wordsAfter(seam, words, 250).map(({ text }) => text)).toEqual(undelivered);
});

test('G1: a word that was put in, and has only the time of the one before, is not taken for it', () => {
  const words = [word('four', 900), word('oh', 900), word('five', 1200)];
  const after = wordsAfter({ boundary: 950, anchor: [word('four', 900)] }, words, 250);
  expect(after.map(({ text }) => text)).toEqual(['oh', 'five']);
});

test('G1: a delivered word that has drifted and changed a letter is not sent again', () => {
  const words = [word('cancelled', 1020), word('today', 1400)];
  const after = wordsAfter({ boundary: 1000, anchor: [word('canceled', 960)] }, words, 250);
  expect(after.map(({ text }) => text)).toEqual(['today']);
});

test.each([
  ['after a pause', []],
  ['after another word', [{ text: 'one', offset: -500 }]],
])("G1: a word that straddles an offline model's cut %s is kept when the next job dates it earlier", (_, anchor) => {
  const words = [{ text: 'two', start: 700, end: 1200, confidence: 1, joined: false }];
  const origin = { cut: 1000, replayFrom: 0, phase: null, anchor };
  expect(countDelivered(words, origin, { ofMs: (ms) => ms })).toBe(0);
});

test('a word is not given twice when a second decode dates its whole phrase 300 ms later', () => {
  const heard = (shift: number) =>
    ['that', 'the', 'old', 'temptation'].map((text, i) => {
      return { text, start: 200 * i + shift, end: 200 * (i + 1) + shift, confidence: 1, joined: false };
    });
  const origin = { cut: 520, replayFrom: 0, phase: null, anchor: anchorOf(heard(0).slice(0, 3), 520) };
  expect(countDelivered(heard(300), origin, { ofMs: (ms: number) => ms } as Lengths)).toBe(3);
});

test('G1: a word of five letters is found again when one is dropped', () => {
  const words = [word('four', 1020), word('today', 1400)];
  const after = wordsAfter({ boundary: 1000, anchor: [word('fours', 960)] }, words, 250);
  expect(after.map(({ text }) => text)).toEqual(['today']);
});

test.each([
  ['inside the run', 'five', [-1770, -1090, -420], 1375, [1225, 1285, 1353, 1439, 1490], 2],
  ['after the run', 'tango', [-1540, -1370, -670], 761, [611, 662, 710, 790, 835], 3],
])(
  "G1: a job that garbles its first word finds a stream's cut %s of like words",
  (_, nextWord, offsets, cut, edges, delivered) => {
    const words = ['uh', 'five', 'five', 'tango'].map((text, i) => ({
      text,
      start: 10 * edges[i],
      end: 10 * edges[i + 1],
    }));
    const anchor = ['hello', 'five', 'five'].map((text, i) => ({ text, offset: offsets[i] }));
    const origin = { cut: 10 * cut, replayFrom: 10 * edges[0], phase: 0, anchor, nextWord };
    expect(countDelivered(words, origin, { ofMs: (ms) => ms })).toBe(delivered);
  },
);
