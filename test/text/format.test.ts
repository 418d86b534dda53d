import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { transcriptOf } from '../../src/protocol/common.js';
import type { TextOptions } from '../../src/protocol/text-options.js';
import type { Word } from '../../src/session/events.js';
import { textSettings } from '../../src/text/settings.js';
import { BRITISH, NUMERALS, SMART, UNCHANGED } from './phrases.js';
import { finalOf, interimOf, spoken, stageFor, wordsFrom, written } from './support.js';

const smart = { smart_format: true };
const wrong = (pairs: [string, string][], options: TextOptions) =>
  pairs.flatMap(([said, right]) => (written(said, options) === right ? [] : `${said} => ${written(said, options)}`));

describe('the table of phrases', () => {
  const same = UNCHANGED.map((phrase): [string, string] => [phrase, phrase]);
  test('smart_format writes each as expected', () => expect(wrong(SMART, smart)).toEqual([]));
  test('numerals writes each as expected', () => expect(wrong(NUMERALS, { numerals: true })).toEqual([]));
  test('smart_format writes each as they do in Britain, for en-GB', () => {
    expect(BRITISH.map(([said]) => [said, written(said, smart, { language: 'en-GB' })])).toEqual(BRITISH);
  });
  test('smart_format leaves plain speech alone', () => expect(wrong(same, smart)).toEqual([]));
  test('numerals leaves plain speech alone', () => expect(wrong(same, { numerals: true })).toEqual([]));
});

test('with no option, an event passes through as it is', () => {
  const final = finalOf(spoken('four one one one'), 'finalize');
  expect(stageFor({}).take(final, false)[0]).toBe(final);
});

test('a written word spans the spoken ones, and its neighbours keep their times', () => {
  const words = wordsFrom(stageFor(smart), finalOf(spoken('pay twenty five dollars now'), 'close'));
  expect(words.map(({ text, start, end }) => [text, start, end])).toEqual([
    ['pay', 0, 80],
    ['$25', 100, 380],
    ['now', 400, 480],
  ]);
});

describe('punctuate', () => {
  const said = 'Well, "Ann" isn’t at example.com… Is Zarelto $3.50? Card 4532 7198 6024 9357.';

  test('true is what the model writes, and brings no warning', () => {
    expect(written(said, { punctuate: true })).toBe(said);
    expect(textSettings({ punctuate: true }, {}, 'de').unapplied).toEqual([]);
  });

  test('false takes away marks and capitals, but not those inside a word, a key term or a mask', () => {
    expect(written(said, { punctuate: false, keyterm: ['Xarelto'], redact: ['pci'] })).toBe(
      'well ann isn’t at example.com is Xarelto $3.50 card [CREDIT_CARD_1]',
    );
  });

  test('false also holds for a stop that comes late', () => {
    const final = finalOf(spoken('Yes'), 'endpoint', { lateStop: '.' });
    expect(stageFor({ punctuate: false }).take(final, false)).toMatchObject([{ lateStop: undefined }]);
  });

  test('smart_format overrules false, and the client is told', () => {
    const options = { ...smart, punctuate: false };
    expect(written('Yes, Ann.', options)).toBe('Yes, Ann.');
    expect(textSettings(options, {}, 'en').unapplied).toMatchObject([{ option: 'punctuate' }]);
  });
});

test('in another language the text stays as it was spoken', () => {
  expect(written('die nine one', smart, { language: 'de' })).toBe('die nine one');
  expect(written('nine one', smart, { language: 'en-AU' })).toBe('91');
});

test('any whole number that is spelt out reads back as itself', () => {
  const small = `zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen`.split(/\s+/);
  const tens = '- - twenty thirty forty fifty sixty seventy eighty ninety'.split(' ');
  const scales = Object.entries({ billion: 1e9, million: 1e6, thousand: 1e3, hundred: 100 });
  const spell = (n: number, and: string): string => {
    const [name, size] = scales.find(([, size]) => n >= size) ?? [];
    if (!size) return n < 20 ? `${small[n]}` : `${tens[Math.floor(n / 10)]} ${n % 10 ? small[n % 10] : ''}`;
    const rest = n % size;
    return `${spell(Math.floor(n / size), and)} ${name} ${rest ? `${rest < 100 ? and : ''} ${spell(rest, and)}` : ''}`;
  };
  const numbers = fc.array(fc.constantFrom(0, 0, 0, 1, 2, 5, 9), { minLength: 1, maxLength: 12 });
  fc.assert(
    fc.property(numbers, fc.constantFrom('', 'and'), (digits, and) => {
      const n = Number(digits.join(''));
      expect(written(spell(n, and), { numerals: true })).toBe(`${n}`);
    }),
    { seed: 1, numRuns: 600 },
  );
});

describe('cuts', () => {
  /** Nothing shows that an address has begun when its first word is an ordinary one. The docs name this limit. */
  const unforeseeable = 'example dot com slash help';
  const phrases = [...[...SMART, ...NUMERALS].map(([said]) => said), ...UNCHANGED].filter(
    (said) => said !== unforeseeable,
  );
  const all = { ...smart, dictation: true, keyterm: ['Kubernetes', 'Red Panda'], replace: ['good morning:hi'] };
  const extras = ['we run cooper netties', 'red panda', 'good morning', 'is it question mark yes', 'done period so'];

  /** As a session does: a final that is held back goes out with the next. */
  function cutUp(words: Word[], cuts: boolean[], options: TextOptions) {
    const stage = stageFor(options);
    const told: Word[] = [];
    let from = 0;
    for (let at = 1; at < words.length; at++) {
      if (!cuts[at % cuts.length] || stage.holdsBack(words.slice(from, at), 'length')) continue;
      told.push(...wordsFrom(stage, finalOf(words.slice(from, at), 'length')));
      from = at;
    }
    return transcriptOf([...told, ...wordsFrom(stage, finalOf(words.slice(from), 'close'))]);
  }

  test.for([smart, { numerals: true }, all])('the text does not depend on where unasked ones fall: %j', (options) => {
    const speech = fc.array(fc.constantFrom(...phrases, ...extras), { minLength: 1, maxLength: 4 });
    fc.assert(
      fc.property(speech, fc.array(fc.boolean(), { minLength: 1 }), (said, cuts) => {
        const text = `${said.join(' okay ')} okay`;
        expect(cutUp(spoken(text), cuts, options)).toBe(written(text, options));
      }),
      { seed: 2, numRuns: 600 },
    );
  });

  test('plain speech is not held back', () => {
    expect(stageFor(all).holdsBack(spoken('thank you very much'), 'length')).toBe(false);
  });

  test.for([
    ['it is four one five', true],
    ['three point', true],
    ['two hundred and', true],
    ['press one', false],
    ['twenty five dollars', false],
    ['four one five five five five two six seven one', false],
  ] as const)('the end of a turn waits only for an unfinished number: %s', ([said, held]) => {
    expect(stageFor(smart).holdsBack(spoken(said), 'endpoint')).toBe(held);
    expect(stageFor({ ...smart, no_delay: true }).holdsBack(spoken(said), 'endpoint')).toBe(false);
  });

  test('the settled words of an interim are the first words of the final', () => {
    fc.assert(
      fc.property(fc.constantFrom(...phrases, ...extras), fc.nat(), (phrase, seed) => {
        const words = spoken(`hello there ${phrase}`);
        const heard = words.slice(0, 1 + (seed % words.length));
        const [interim] = stageFor(all).take(interimOf(heard, heard.length), false);
        if (interim?.type !== 'interim') throw new Error('no interim');
        const final = wordsFrom(stageFor(all), finalOf(words, 'close'));
        const cores = (list: readonly Word[]) =>
          list.slice(0, interim.settled).map(({ text }) => text.replace(/[.?]$/, ''));
        expect(cores(interim.words)).toEqual(cores(final));
      }),
      { seed: 3, numRuns: 600 },
    );
  });
});

test.for(['one', 'oh', 'point', 'hundred', 'one hundred and', 'a dot', 'double', 'may', '1,'])(
  'each word is read a bounded number of times, in a long row of "%s"',
  (phrase) => {
    const words = spoken(`${`${phrase} `.repeat(4000)}com`);
    const stage = stageFor({ ...smart, keyterm: ['Kubernetes'], replace: ['one two:x'] });
    // Reading the row again from each of its words would outlast the test's timeout many times over.
    expect(wordsFrom(stage, finalOf(words, 'close')).length).toBeGreaterThan(0);
  },
);
