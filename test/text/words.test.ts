import { describe, expect, test } from 'vitest';
import { transcriptOf } from '../../src/protocol/common.js';
import { textSettings } from '../../src/text/settings.js';
import { termsOfPrompt } from '../../src/text/terms/prompt.js';
import { finalOf, spoken, stageFor, wordsFrom, written } from './support.js';

describe('key terms', () => {
  test.for([
    ['Xarelto', 'switched me to Zarelto.', 'switched me to Xarelto.'],
    ['Kubernetes', 'it runs on Cooper~70 Netties,~50 I think', 'it runs on Kubernetes, I think'],
    ['ClickHouse', 'kept in click house for now', 'kept in ClickHouse for now'],
    ['Grafana', "open Graphana's page", "open Grafana's page"],
    ['Alfa', 'alpha~50 bravo', 'Alfa bravo'],
    ['Lyft', 'i took a lift~50 home', 'i took a Lyft home'],
    ['José Núñez', 'ask jose nunez', 'ask José Núñez'],
    ['C++', 'written in C plus plus', 'written in C++'],
    ['AT&T', 'with A T and T now', 'with AT&T now'],
    ['Jon', 'ask John~70', 'ask Jon'],
    ['metformin', 'Metformin helps', 'Metformin helps'],
    ['Twilio', 'that is it Ay~50 Hello', 'that is it Ay Hello'],
    ['Apoquel', 'she takes a pokeel~40', 'she takes Apoquel'],
    ['AWS', 'on a w s today', 'on AWS today'],
    ['C++ (.*)', 'nothing here is a pattern', 'nothing here is a pattern'],
    ['Entera', 'enter a number', 'enter a number'],
    ['Presley', 'press # now', 'press # now'],
    ['Telnyx', 'on the Linux system', 'on the Linux system'],
    ['Widget', 'two widgets', 'two widgets'],
    ['Tu', 'go to bed', 'go to bed'],
    ['Vitamin B12', 'take vitamin B6', 'take vitamin B6'],
    ['Conferenza', 'join the conference', 'join the conference'],
    ['IT', 'is it working', 'is it working'],
    ['US Bank', 'call us bank', 'call US Bank'],
    ['Redpanda', 'It was red. Panda bears are not.', 'It was red. Panda bears are not.'],
  ] as const)('%s: %s', ([term, said, right]) => expect(written(said, { keyterm: [term] })).toBe(right));

  describe.for([
    ['was sure of it', ''],
    ['gives no confidence', '~100'],
  ])('a word stands if the model %s', ([, confidence]) => {
    test.for([
      ['insured', 'uninsured'],
      ['hypertension', 'hypotension'],
      ['hyperkalemia', 'hypokalemia'],
      ['encrypted', 'unencrypted'],
      ['acute hypertension', 'acute hypotension'],
      ['hydralazine', 'hydroxyzine'],
      ['prednisolone', 'prednisone'],
      ['hypertension', 'prednisone'],
      ['macroservice', 'a microservice'],
      ['C++', 'vitamin C'],
      ['.NET', 'the net'],
      ['Lyft', 'a lift'],
      ['Danielle', 'Daniel'],
      ['Dr. Patterson', 'Dr. Peterson'],
      ['notable', 'not able'],
      ['Shell', "she'll"],
    ])('%s: %s', ([term = '', said = '']) => {
      expect(written(said.replace(/ |$/g, `${confidence}$&`), { keyterm: [term] })).toBe(said);
    });
  });

  test('however unsure the model was, a word does not become its opposite', () => {
    const keyterm = ['insured', 'hypertension', 'hyperkalemia', 'symptomatic'];
    expect(written('uninsured~30 hypotension~30 hypokalemia~30 asymptomatic~30', { keyterm })).toBe(
      'uninsured hypotension hypokalemia asymptomatic',
    );
  });

  test.for([
    ['hydralazine', 'hydroxyzine'],
    ['prednisolone', 'prednisone'],
    ['dobutamine', 'dopamine'],
    ['glipizide', 'glyburide'],
    ['clonidine', 'Klonopin'],
    ['losartan', 'valsartan'],
    ['cycloserine', 'cyclosporine'],
    ['citalopram', 'escitalopram'],
  ] as const)('%s and %s do not become each other, whatever the confidence', ([one, other]) => {
    for (const percent of [30, 50, 80, 100]) {
      expect(written(`takes ${one}~${percent} daily`, { keyterm: [other] })).toBe(`takes ${one} daily`);
      expect(written(`takes ${other}~${percent} daily`, { keyterm: [one] })).toBe(`takes ${other} daily`);
    }
  });

  test('with no confidence, what is no word is still mended', () => {
    expect(written('Zarelto~100 and Ozampic~100', { keyterm: ['Xarelto', 'Ozempic'] })).toBe('Xarelto and Ozempic');
  });

  test.for([
    ['Hello, how are you?', []],
    ['Yes, Okay, Thanks.', []],
    ["Umm, let me think like, hmm... Okay, here's what I'm, like, thinking.", []],
    ['Bonjour, je voudrais parler avec Okonkwo demain.', ['Okonkwo']],
    ['Names: Zyntri, Quirk Labs; AWS\nC++, Node.js.', ['Zyntri', 'Quirk Labs', 'AWS', 'C++', 'Node.js']],
    [
      "The caller asks about Xarelto, and about Okonkwo's lisinopril. Is it covered?",
      ['Xarelto', 'Okonkwo', 'lisinopril'],
    ],
    ['["Zyntri", "Quirk Labs"]', ['Zyntri', 'Quirk Labs']],
    ["Names: 'Zyntri', (O'Quirk)", ['Zyntri', "O'Quirk"]],
    ['- Zyntri\n* Quirk Labs\n3. .NET', ['Zyntri', 'Quirk Labs', '.NET']],
    ['Hello, is Okonkwo there?', ['Okonkwo']],
  ] as const)('a prompt gives its glossary or its rare names, and no punctuation: %s', ([prompt, terms]) => {
    expect(termsOfPrompt(prompt)).toEqual(terms);
  });

  test('the closer of two terms wins, and a number in a term stays as the term has it', () => {
    const options = { keyterm: ['Celexa', 'Celebrex', 'Formula One'], smart_format: true };
    expect(written('selebrex and selexa at formula one', options)).toBe('Celebrex and Celexa at Formula One');
  });

  test('a keyword loses its boost, and one that asks to be suppressed is not favoured', () => {
    const options = { keywords: ['Xarelto:2.5', 'Grafana:-3'] };
    expect(written('zarelto graphana', options)).toBe('Xarelto graphana');
    expect(textSettings(options, {}, 'en').unapplied).toMatchObject([{ option: 'keywords' }]);
  });

  test('another script goes by its spelling', () => {
    expect(written('это екатеринбурк~60', { keyterm: ['Екатеринбург'] }, { language: 'ru' })).toBe('это Екатеринбург');
  });
});

describe('replace', () => {
  test.for([
    [['new york:NYC'], 'It is new. York is old.', 'It is new. York is old.'],
    [['mrs smith:Ann', 'thanks. bye'], 'Mrs. Smith, thanks. Bye', 'Ann,'],
    [['cat:dog'], 'The Cat, the category.', 'The dog, the category.'],
    [['Bill:William'], 'Bill paid the bill', 'William paid the bill'],
    [['um'], 'So um I went, um.', 'So I went.'],
    [['new york:NYC', 'new:old'], 'new york is new', 'NYC is old'],
    [['a:b', 'b:a'], 'a b', 'b a'],
    [['noon:12:00'], 'at noon', 'at 12:00'],
    [['a.c:x', 'b+:y', 'cost:$& $1'], 'abc bb cost', 'abc bb $& $1'],
    [["can't:cannot"], 'I can’t', 'I cannot'],
    [['constructor:builder'], 'the constructor toString', 'the builder toString'],
  ] as [string[], string, string][])('%j: %s', ([replace, said, right]) => {
    expect(written(said, { replace })).toBe(right);
  });

  test('new words share the time of the old one', () => {
    const words = wordsFrom(stageFor({ replace: ['asap:right now'] }), finalOf(spoken('asap'), 'close'));
    expect(words.map(({ start, end }) => [start, end])).toEqual([
      [0, 40],
      [40, 80],
    ]);
  });

  test('it finds a word in a script without spaces', () => {
    const words = spoken('我 在 北 京').map((word) => ({ ...word, joined: true }));
    const stage = stageFor({ replace: ['北京:上海'] }, { language: 'zh' });
    expect(transcriptOf(wordsFrom(stage, finalOf(words, 'close')))).toBe('我在上海');
  });
});

describe('profanity_filter', () => {
  const options = { profanity_filter: true };

  test('each letter becomes an asterisk', () => {
    expect(written('Oh shit, this Fucking asshole.', options)).toBe('Oh ****, this ******* *******.');
  });

  test('a rude word is masked inside a compound, and with a capital', () => {
    const said = 'Bullshit motherfucker Asshole half-assed Shitty Bitches Dickhead dick Fuckers Wanker';
    expect(written(said, options)).toBe(said.replace(/[a-z]/gi, '*'));
  });

  test('names stay', () => {
    const said = "Dick Clarke's Haedicke Cockburn Fukuoka Cummings anti-Shiite, summa cum laude";
    expect(written(said, options)).toBe(said);
  });

  test('clinical words, and those that only contain a rude one, stay', () => {
    const said = 'Scunthorpe assess cocktail Dickens shiitake cumin analysis sex rape penis cockpit retardant Hancock';
    expect(written(said, options)).toBe(said);
  });
});

test.for([
  ['hello comma world period', 'hello, world.'],
  ['is it question mark yes exclamation mark', 'is it? Yes!'],
  ['note colon one new line two new paragraph three', 'note: one <\\n> Two <\\n\\n> Three'],
  ['Hello, comma, world. Period.', 'Hello, world.'],
  ['a new car', 'a new car'],
  ['the trial period ends today period', 'the trial period ends today.'],
  ['over a period of time', 'over a period of time'],
  ['he has colon cancer', 'he has colon cancer'],
  ['It is new. Line up.', 'It is new. Line up.'],
] as const)('dictation: %s', ([said, right]) => expect(written(said, { dictation: true })).toBe(right));

test("a tenant's options win over its client's, which is told so", () => {
  const forced = { profanity_filter: true, numerals: false, replace: 'acme:[client]' };
  const asked = { profanity_filter: false, numerals: true, replace: ['acme:Acme'], keyterm: ['Shitt', 'Ackme'] };
  expect(written('shit two acme', asked, { forced })).toBe('**** two [client]');
  expect(textSettings(asked, forced, 'en').unapplied.map(({ option }) => option)).toEqual([
    'numerals',
    'profanity_filter',
  ]);
});
