import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { LegText } from '../../src/backend/words/leg-text.js';
import { CaseEvidence } from '../../src/backend/words/spelling.js';
import { Segments } from '../../src/engine/streaming/connection.js';
import type { SherpaResult } from '../../src/protocol/sherpa.js';

const CHUNK = 320;

/** At a sample rate of 1000, positions are milliseconds. */
function leg({ language = 'en', evidence = new CaseEvidence() } = {}) {
  const text = new LegText({ sampleRate: 1000, language, capitalsOnly: (heard) => evidence.capitalsOnly(heard) });
  let results = 0;
  return (result: SherpaResult, chunks = 1) => {
    results += chunks;
    text.update({ segment: 0, ...result }, (results - chunks) * CHUNK, results * CHUNK);
    return text.words;
  };
}

const timed = (tokens: string[], more: Partial<SherpaResult> = {}) => ({
  text: tokens.join('').trim(),
  tokens,
  timestamps: tokens.map((_, index) => (index + 1) * 0.04),
  ...more,
});
const texts = (words: readonly { text: string }[]) => words.map(({ text }) => text);
const sentence = (words: readonly { text: string; joined: boolean }[]) =>
  words.map(({ text, joined }) => (joined ? text : ` ${text}`)).join('');

describe('tokens', () => {
  test('pieces make words, with their times and confidence', () => {
    const result = timed([' FOUR', ' SEV', 'EN'], { ys_probs: [Math.log(0.5), Math.log(0.9), Math.log(0.1)] });
    expect(leg()(result)).toMatchObject([
      { text: 'four', firstToken: 40, lastToken: 40, confidence: 0.5, joined: false },
      { text: 'seven', firstToken: 80, lastToken: 120, confidence: expect.closeTo(0.3), joined: false },
    ]);
  });

  test('the array stays the same while the text stands still', () => {
    const hear = leg();
    expect(hear(timed([' Yes']))).toBe(hear(timed([' Yes'])));
  });

  test('a lone space and its letters are one word', () => {
    const hear = leg();
    expect(texts(hear(timed([' A', ' '])))).toEqual(['A']);
    expect(hear(timed([' A', ' ', 'z', 'oo']))).toMatchObject([{ text: 'A' }, { text: 'zoo', firstToken: 120 }]);
  });

  test('late punctuation joins its word, keeps its time, and is never a word', () => {
    const hear = leg();
    hear(timed([' Stop'], { is_final: true }));
    expect(hear(timed(['.'], { segment: 1, start_time: 0.32 }))).toMatchObject([{ text: 'Stop.', lastToken: 40 }]);
    expect(leg()(timed(['.']))).toEqual([]);
    expect(sentence(leg()(timed(['.', ' Go'])))).toBe(' Go');
  });

  test.each([
    [
      [' It', "'", 's', ' 3', '.', '5', '%'],
      ["It's", '3.5%'],
    ],
    [
      [' Hola', ',', ' ¿', 'qu', 'é', '?'],
      ['Hola,', '¿qué?'],
    ],
    [
      [' R', ' &', ' d', ' ', '.'],
      ['R &', 'd.'],
    ],
    [
      [' say', ' "', 'hi', '"', ' for', ' $', '5'],
      ['say', '"hi"', 'for', '$5'],
    ],
    [
      [' न', 'म', 'स', '्', 'त', 'े', ' ज', 'ी'],
      ['नमस्ते', 'जी'],
    ],
  ])('%j is spelt %j', (tokens, words) => {
    expect(texts(leg()(timed(tokens)))).toEqual(words);
  });

  test('bytes make a character, once they have all come', () => {
    const hear = leg();
    expect(sentence(hear(timed([' 好', '<0xE4>'], { text: '好\uFFFD' })))).toBe('好');
    expect(texts(hear(timed([' 好', '<0xE4>', '<0xB8>', '<0xAD>'], { text: '好中' })))).toEqual(['好', '中']);
  });

  test('scripts without spaces get none', () => {
    const words = leg()(timed([' 你好', ' 世', '界', '，', ' 我', ' ok', ' 吗'], { text: '你好世界，我 ok 吗' }));
    expect(texts(words)).toEqual(['你好', '世', '界，', '我', 'ok', '吗']);
    expect(sentence(words)).toBe('你好世界，我 ok 吗');
  });

  test("a server's endpoints do not divide the hypothesis, even in mid-word", () => {
    const hear = leg();
    hear(timed([' FOUR', ' SEV'], { is_final: true }));
    hear(timed([], { segment: 1, start_time: 0.32, is_final: true }));
    expect(hear(timed(['EN', ' YES'], { segment: 1, start_time: 0.64 }))).toMatchObject([
      { text: 'four' },
      { text: 'seven', firstToken: 80, lastToken: 680 },
      { text: 'yes', firstToken: 720 },
    ]);
  });

  test('lists of different lengths still give text', () => {
    const hear = leg();
    hear(timed([' a'], { timestamps: [0.1] }));
    expect(hear(timed([' a', ' b'], { timestamps: [0.1, 0.36, 0.6] }))).toMatchObject([
      { text: 'a', firstToken: 100, confidence: 1 },
      { text: 'b', firstToken: 600 },
    ]);
    expect(texts(hear(timed([' a', ' b', ' c', ' d'], { timestamps: [0.1] })))).toEqual(['a', 'b', 'c', 'd']);
    expect(texts(leg()(timed(['a', 'b'], { text: 'a b' })))).toEqual(['a', 'b']);
    expect(texts(leg()(timed([' b'], { text: 'a b' })))).toEqual(['a', 'b']);
  });

  test('text that the server has rewritten wins over its tokens', () => {
    const hear = leg();
    hear(timed([' gate', ' twenty']));
    expect(hear(timed([' gate', ' twenty', ' one'], { text: 'gate 21' }))).toMatchObject([
      { text: 'gate', firstToken: 40 },
      { text: '21', firstToken: 80 },
    ]);
  });

  test('any run of revisions gives the words that its last result gives alone', () => {
    const token = fc.constantFrom(' a', ' be', 'c', ' ', '.', ' ,', ' ¿', "'", '(', ' &', '好', ' 世', '。');
    const edit = fc.record({ drop: fc.nat(3), add: fc.array(token, { maxLength: 4 }) });
    const property = fc.property(fc.array(edit, { minLength: 1, maxLength: 12 }), (edits) => {
      const hear = leg();
      let tokens: string[] = [];
      for (const { drop, add } of edits) {
        tokens = [...tokens.slice(0, Math.max(0, tokens.length - drop)), ...add];
        const words = hear(timed(tokens), 10);
        expect(words).toEqual(leg()(timed(tokens), 10));
        for (const word of words) expect(word.text).toMatch(/\p{L}/u);
      }
    });
    fc.assert(property, { seed: 24, numRuns: 200 });
  });
});

describe('text alone', () => {
  test('new words are spread inside their chunk, and old ones keep their times', () => {
    const hear = leg();
    hear({ text: '' });
    hear({ text: 'ONE TWO SEV' });
    expect(hear({ text: 'ONE TWO SEVEN SIX' })).toMatchObject([
      { text: 'one', firstToken: 400, lastToken: 400 },
      { text: 'two', firstToken: 480, lastToken: 480 },
      { text: 'seven', firstToken: 560, lastToken: 640 },
      { text: 'six', firstToken: 800, lastToken: 800 },
    ]);
  });

  test('a revision that changes the length of a word moves no other word', () => {
    const hear = leg();
    hear({ text: 'ONE' });
    hear({ text: 'ONE TO' });
    const times = hear({ text: 'ONE TO SIX' }).map(({ firstToken, lastToken }) => ({ firstToken, lastToken }));
    expect(hear({ text: 'ONE TWELVE SIX' })).toMatchObject(times);
    expect(hear({ text: 'A TWO SIX' })).toMatchObject(times);
  });

  test('a revision that splits or merges old words does not make later ones new', () => {
    const hear = leg();
    const later = hear({ text: 'ALOT OF TEA FOR TWO' })
      .slice(1)
      .map(({ text, firstToken }) => ({ text, firstToken }));
    expect(hear({ text: 'A LOT OF TEA FOR TWO' }).slice(2)).toMatchObject(later);
    expect(hear({ text: 'ALOT OF TEA FOR TWO' }).slice(1)).toMatchObject(later);
  });

  test('a word that is completed and then begun again is two words', () => {
    const hear = leg();
    hear({ text: 'SEV' });
    expect(hear({ text: 'SEVEN SEV' })).toMatchObject([{ firstToken: 160 }, { firstToken: 480 }]);
  });

  test('segments are joined, also when one repeats the last', () => {
    const hear = leg();
    hear({ text: 'FIVE' });
    hear({ text: 'FIVE', segment: 1 });
    hear({ text: '', segment: 2 });
    expect(sentence(hear({ text: 'ONE', segment: 3 }))).toBe(' five five one');
  });
});

describe('case', () => {
  test.each(['I', 'OK', 'OK I', 'NASA.'])('%j does not show that a model writes only capitals', (text) => {
    expect(sentence(leg()({ text }))).toBe(` ${text}`);
  });

  test('a model that has once written a small letter is never lowered', () => {
    const evidence = new CaseEvidence();
    const hear = leg({ evidence });
    hear({ text: 'BBC' });
    expect(sentence(hear({ text: 'BBC news' }))).toBe(' BBC news');
    expect(sentence(leg({ evidence })({ text: 'USA' }))).toBe(' USA');
  });

  test('a model of capitals has all its words lowered, by the rules of its language', () => {
    const hear = leg();
    hear({ text: 'I' });
    expect(sentence(hear({ text: 'I THINK' }))).toBe(' i think');
    expect(sentence(leg({ language: 'tr-TR' })({ text: 'IŞIK İÇİN' }))).toBe(' ışık için');
  });
});

test("an engine's segments spell the same words as its whole results, and do not repeat plain text", () => {
  // As sherpa-onnx does: bytes are named in tokens and decoded in text, and Chinese loses the spaces inside it.
  const wholeOf = (pieces: string[]) => {
    const tokens = pieces.filter((piece) => piece !== '<unk>');
    const bytes = tokens.map((token) =>
      /^<0x/.test(token) ? Buffer.from(token.slice(3, 5), 'hex') : Buffer.from(token),
    );
    const text = `${Buffer.concat(bytes)}`.replace(/(?<=\p{sc=Han}) +(?=\p{sc=Han})/gu, '');
    const timestamps = pieces.map((_, index) => index / 1000);
    return { text, tokens, timestamps, ys_probs: pieces.map(() => -0.1), segment: 0, start_time: 0 };
  };
  const sound = fc.constantFrom([' Sev'], ['en'], [' '], ['.'], [' 你'], ['好'], ['<unk>'], ['<0xC3>', '<0xA9>']);
  const property = fc.property(fc.array(sound), fc.infiniteStream(fc.nat(3)), (sounds, steps) => {
    const pieces = sounds.flat();
    const [segments, hearWhole, hearNew] = [new Segments(), leg(), leg()];
    for (let count = 0; count < pieces.length; ) {
      count += steps.next().value;
      const whole = wholeOf(pieces.slice(0, count));
      expect(sentence(hearNew(segments.next(whole)))).toBe(sentence(hearWhole(whole)));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });

  const segments = new Segments();
  segments.next(wholeOf([' Four', ' Sev']));
  expect(segments.next(wholeOf([' Four', ' Sev', 'en']))).toMatchObject({
    segment: 1,
    tokens: ['en'],
    timestamps: [0.002],
  });
});

test("a word stays whole across an engine's segments when the tokens stop spelling the text", () => {
  const hear = leg();
  hear(timed([' He']));
  expect(sentence(hear(timed(['llo', ' ƋţŅ'], { text: 'llo 你', segment: 1 })))).toBe(' Hello 你');
  expect(sentence(hear(timed(['llo', ' ƋţŅ', ' ok'], { text: 'llo 你 ok', segment: 1 })))).toBe(' Hello 你 ok');
});
