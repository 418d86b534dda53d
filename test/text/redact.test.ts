import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { transcriptOf } from '../../src/protocol/common.js';
import type { TextOptions } from '../../src/protocol/text-options.js';
import { BEGINNING } from '../../src/session/checkpoint.js';
import type { Final, Word } from '../../src/session/events.js';
import { IDENTIFIERS } from '../../src/text/english/digit-strings.js';
import { redactableLanguage } from '../../src/text/settings.js';
import { finalOf, interimOf, spoken, stageFor, wordsFrom, written } from './support.js';

const CARD = 'four one one one two two two two three three three three four four four five';
const pci = { redact: ['pci'] };

test.for([
  ['pci', `it is ${CARD} thanks`, 'it is [CREDIT_CARD_1] thanks'],
  ['pci', 'It is 4111-2222-3333-4445. Thanks.', 'It is [CREDIT_CARD_1]. Thanks.'],
  [
    'pci',
    'use 4111 2222 3333 4445 or if that fails please just try 5500 0000 0000 0004',
    'use [CREDIT_CARD_1] or if that fails please just try [CREDIT_CARD_2]',
  ],
  [
    'pci',
    'forty one eleven uh double two double two thirty three oh three twelve',
    '[CREDIT_CARD_1] uh [CREDIT_CARD_1]',
  ],
  ['pci', 'for won one one to two two too three tree three three nine five', '[CREDIT_CARD_1]'],
  ['pci', 'it expires december twenty twenty eight', 'it expires [CREDIT_CARD_EXPIRATION_1]'],
  ['pci', 'the security code is one two three', 'the security code is [CVV_1]'],
  ['pci', 'the card ending four four four five', 'the card ending [REDACTED]'],
  [
    'pci',
    `${CARD} yes i have that here in front of me now it says 737`,
    '[CREDIT_CARD_1] yes i have that here in front of me now it says [REDACTED]',
  ],
  [
    'pci',
    'i paid twenty five dollars for order one two three four',
    'i paid twenty five dollars for order one two three four',
  ],
  ['pci', 'call 415-555-2671', 'call 415-555-2671'],
  ['pci', '7198.', '[REDACTED].'],
  ['ssn', 'it is one two three four five six seven eight nine', 'it is [SSN_1]'],
  ['ssn', "It's 123-45-6789.", "It's [SSN_1]."],
  ['ssn', 'my social security number ends in six seven eight nine', 'my social security number ends in [SSN_1]'],
  ['pci', 'the c v v is one two three', 'the c v v is [CVV_1]'],
  ['pci', 'The C.V.V. is 123.', 'The C.V.V. is [CVV_1].'],
  ['pci', 'The CVV2 is 123.', 'The [CVV_1] is [CVV_1].'],
  ['pci', 'the code on the back is eight four two', 'the code on the back is [CVV_1]'],
  ['pci', '737 is the security code, I think.', '[CVV_1] is the security code, I think.'],
  ['pci', 'valid through oh four twenty eight', 'valid through [CREDIT_CARD_EXPIRATION_1]'],
  ['pci', 'It expires in May of 2028.', 'It expires in [CREDIT_CARD_EXPIRATION_1].'],
  ['pci', "my card's ending is 0366", "my card's ending is [REDACTED]"],
  ['pci', 'my credit-card ends in 0366', 'my credit-card ends in [REDACTED]'],
  ['pci', 'my american express ends in 1005', 'my american express ends in [REDACTED]'],
  ['ssn', 'my s s n ends in one one two zero', 'my s s n ends in [SSN_1]'],
  ['numbers', 'it is double-oh-seven', 'it is [REDACTED]'],
  ['numbers', 'meet at 3pm', 'meet at [REDACTED]'],
  ['numbers', 'about a hundred', 'about a [REDACTED]'],
  ['ssn', 'room one two three', 'room one two three'],
  ['numbers', 'room one two three', 'room [REDACTED]'],
  ['numbers', 'room twenty zero', 'room [REDACTED]'],
  ['true', 'room 123', 'room [REDACTED]'],
  ['numbers', 'i have two dogs', 'i have two dogs'],
  ['numbers', 'wait for twenty one minutes', 'wait for twenty one minutes'],
  ['numbers', 'it costs five dollars', 'it costs [REDACTED] dollars'],
  ['numbers', 'It costs $5.', 'It costs [REDACTED].'],
  ['numbers', 'born june fifth', 'born [REDACTED]'],
  ['numbers', 'room ４１１', 'room [REDACTED]'],
  ['aggressive_numbers', 'i have two dogs', 'i have [REDACTED] dogs'],
  ['aggressive_numbers', 'oh wait a second', 'oh wait a second'],
] as const)('redact=%s: %s', ([redact, said, right]) => {
  expect(written(said, { redact: [redact] })).toBe(right);
});

describe('at a Finalize', () => {
  const answer = (said: string) => transcriptOf(wordsFrom(stageFor(pci), finalOf(spoken(said), 'finalize')));

  test('a number that may go on is masked', () => {
    expect(['it is four', 'it is four one uh', 'oh', 'it is sev'].map(answer)).toEqual([
      'it is [REDACTED]',
      'it is [REDACTED] uh',
      '[REDACTED]',
      'it is [REDACTED]',
    ]);
  });

  test.for(['i have two dogs', 'five hundred dollars', 'oh okay', 'order one two three was never delivered'])(
    'a number that is over is not: %s',
    (said) => expect(answer(said)).toBe(said),
  );
});

test('a file is judged whole, so a short number at the end of a turn stays', () => {
  const stage = stageFor(pci, { live: false });
  const turns = [
    'room one two three',
    'thank you very much',
    'four one one one two two',
    'two two three three three 12',
  ];
  const finals = turns.map((turn, index) => finalOf(spoken(turn, 10 * index), index < 3 ? 'endpoint' : 'close'));
  const told = finals.flatMap((final) => stage.take(final, true)) as Final[];
  expect(told.map(({ words }) => transcriptOf(words))).toEqual([turns[0], turns[1], '[CREDIT_CARD_1]', '']);
});

/** What the client is told of these turns. Each is a final, and the stream is then closed. */
function told(turns: string[], redact: string[], setting: Parameters<typeof stageFor>[1]) {
  const stage = stageFor({ redact }, setting);
  const finals = [...turns, ''].map((turn, index) => finalOf(spoken(turn, 100 * index), turn ? 'endpoint' : 'close'));
  return transcriptOf(finals.flatMap((final) => wordsFrom(stage, final)));
}

describe.for([true, false])('G12: a group that the model mostly misheard (live: %s)', (live) => {
  const GROUPS = ['6639', '1562', '6749'];
  const shown = (turns: string[]) => told(turns, ['pci'], { live }).replace(/\[\w+\]/g, '');

  test.for(['One or I one', '7 when', '8 euro 7T', '900 euro', '7 when I go', 'By 84 when', 'Five C Euro', '4 or 62'])(
    'shows no digit, wherever it is in the card and wherever the turns end: %s',
    (group) => {
      for (const opening of ['Good morning.', 'Sure, it is', 'The long number is', 'My card number is']) {
        for (const talk of ['Okay.', 'May I have the rest?', 'Right, I am typing that in now, carry on.']) {
          for (const at of [0, 1, 3]) {
            const pieces = GROUPS.toSpliced(at, 0, group).map((piece) => `${piece} ${talk}`);
            const [first, ...rest] = pieces;
            for (const turns of [
              [opening, ...pieces],
              [`${opening} ${first}`, ...rest],
              [`${opening} ${pieces.join(' ')}`],
            ]) {
              expect(shown(turns), turns.join(' | ')).not.toMatch(/\d|\b(one|five)\b/i);
            }
          }
        }
      }
    },
  );

  test.for([
    [['Sure, it is.', 'One or I one.', '6639 1562 6749']],
    [['The long number is 7 when', '4175 6525 2742']],
    [['3647. Okay. 8074. Carry on. 8 euro 7T Yes, go on. 5506.']],
  ])('shows no digit when the rest follows with little or no talk: %s', ([turns]) => {
    expect(shown(turns)).not.toMatch(/\d|one/i);
  });

  test('shows no digit after misheard words, once the next group has come', () => {
    expect(shown([`Hello. By when 7. Okay, I have got that. ${GROUPS.join(' ')}`])).not.toMatch(/\d/);
  });

  test('counts the doubted words before a digit as digits, so a card that is mostly misheard is still long enough', () => {
    const heard = 'Here it is. E~69 take~56 I~52 say~45 I~31 zero Two Pi E5 P1. That is wrong, it is Pa~25 C~64 01.';
    expect(shown([heard])).not.toMatch(/\d|zero|two/i);
    expect(told([heard.replace(/~\d+/g, '')], ['pci'], { live: false })).toMatch(/zero Two/);
  });

  test.for(['Two tickets, please.', 'One more thing.', 'Just the one, thank you kindly.', 'It costs $5.'])(
    'is not what comes before the card is announced: %s',
    (said) => expect(shown([`${said} My card number is 4532 ${GROUPS.join(' ')}`])).toContain(said),
  );
});

describe.for([true, false])('G12: a card that is read in pieces, with talk between them (live: %s)', (live) => {
  const TALK = [
    'Okay, I have got that.',
    'May I have the rest?',
    'Am I right so far? Go on.',
    'Right, I am typing that in now, and the screen is a little slow today, so carry on when you like.',
  ];

  test.for([
    [['4532.', '7198.', '6024.', '9357.']],
    [['four five three two', 'seven one nine eight', 'six oh two four', 'nine three five seven']],
    [['3782', '822463', '10005']],
    [['45.', '32.', '71.', '98.', '60.', '24.', '93.', '57.']],
    [['4532', '$71.98', '6024', '9357']],
    [['4532. No, the last digit was a three.', '7198.', '6024.', '9357.']],
    [['for 532.', '7198.', '6024.', '9357.']],
    [['So nine seven no that is wrong 4532', '7198', '6024', '9357']],
    [['So in order 4532', '7198', '6024', '9357']],
    [['november four five three two', '7198', '6024', '9357']],
    [['My account number is 4532', '7198', '6024', '9357']],
  ])('shows no digit of %j, wherever the turns end', ([pieces = []]) => {
    for (const talk of TALK) {
      const together = pieces.map((piece) => `${piece} ${talk}`);
      for (const turns of [together, [together.join(' ')], pieces.flatMap((piece) => [piece, talk])]) {
        const text = told(turns, ['pci'], { live });
        expect(text.replace(/\[\w+\]/g, ''), text).not.toMatch(
          /\d|\b(oh|one|two|three|four|for|five|six|seven|nine)\b/,
        );
        expect(text).toContain(talk);
      }
    }
  });

  test('shows no digit when the talk before a group ends, with no stop, in a name for another kind of number', () => {
    const name = fc.constantFrom(...IDENTIFIERS, 'phone', 'phone number', 'zip code', 'press', 'account');
    const talk = fc.oneof(
      fc.constantFrom('Okay.', 'yes I have that thank you'),
      name.map((noun) => `I have your ${noun}`),
    );
    const group = (length: number) => fc.array(fc.nat(9), { minLength: length, maxLength: length });
    const card = fc.oneof(
      ...[
        [4, 4, 4, 4],
        [4, 6, 5],
        [8, 8],
      ].map((sizes) => fc.tuple(...sizes.map((size) => fc.tuple(talk, group(size))))),
    );
    const property = fc.property(card, fc.constantFrom('', ' ', '-', ', '), fc.nat(2), (pieces, between, cuts) => {
      const pairs = pieces.map(([words, digits]) => [words, digits.join(between)]);
      const turns = [[pairs.flat().join(' ')], pairs.map((pair) => pair.join(' ')), pairs.flat()][cuts] ?? [];
      expect(told(['I would like to pay.', ...turns], ['pci'], { live }).replace(/\[\w+\]/g, '')).not.toMatch(/\d/);
    });
    fc.assert(property, { seed: 22, numRuns: Number(process.env.BELAY_PROPERTY_RUNS ?? 300) });
  });

  test('is masked when part of it is read back much later', () => {
    const turns = ['4532 7198 6024 9357.', 'We talk of other things. '.repeat(20), 'So 9357 is what I have here.'];
    expect(told(turns, ['pci'], { live })).toMatch(/So \[REDACTED\] is/);
  });

  test('is masked on a channel that hears only one group of it', () => {
    expect(told(['So that ends in 9357.'], ['pci'], { live, channels: 2 })).toBe('So that ends in [REDACTED].');
  });
});

test('G12: a chain of pieces outlives a resume', () => {
  const [first] = stageFor(pci).take(finalOf(spoken('4532. Okay, I have got that.'), 'endpoint'), false) as Final[];
  const resume = JSON.parse(JSON.stringify(first?.checkpoint));
  expect(written('No, it ends with a five, I think.', pci, { resume })).toBe('No, it ends with a [REDACTED], I think.');
});

test('G12: a checkpoint of version 0.2 keeps its count of cards, and what follows it is masked', () => {
  const run = { digits: 16, length: 16, consecutive: true, cues: [], entity: false, tag: '[CREDIT_CARD_1]' };
  const text = { run, gap: { others: 9, fillers: 0 }, cues: {}, afterCardWords: 30, counts: { CREDIT_CARD: 1 } };
  expect(written('737, or try 5500 0000 0000 0004', pci, { resume: { ...BEGINNING, text } })).toBe(
    '[REDACTED], or try [CREDIT_CARD_2]',
  );
});

test.for([
  'It was $450 on March 3rd, 2024 for order number 88213, and I have banked here since 2015 or so, you know.',
  'My order number is 4532 and my zip code is 90210, if that helps you at all.',
])('a call leaves a number alone when the words beside it say what else it is: %s', (said) => {
  expect(told([said], ['pci'], { live: true })).toBe(said);
});

test.for([
  ['My phone number is 415-555-2671.', 'My phone number is [REDACTED].'],
  ['Ring 07700 900123 or 555 2671 today.', 'Ring [REDACTED] or [REDACTED] today.'],
  ['The routing number is 021000021.', 'The routing number is [REDACTED].'],
  ['My social is 123-45-6789 and my phone is 415-555-2671.', 'My social is [SSN_1] and my phone is [REDACTED].'],
  ['Call 415-555-2671 on March 3rd, 2024 about the $450.', 'Call [REDACTED] on [REDACTED] about the [REDACTED].'],
  [
    'The card is 4532 7198 6024 9357, expiring 12/28, security code 737, for $45.99 on June 5th.',
    'The card is [CREDIT_CARD_1], expiring [CREDIT_CARD_EXPIRATION_1], security code [CVV_1], for [REDACTED] on [REDACTED].',
  ],
  ['4532 7198 6024 9357, 1228, 737.', '[CREDIT_CARD_1], [REDACTED].'],
  ['The code on the back of the card is 737.', 'The code on the back of the card is [CVV_1].'],
  ['The expiry and the security code? 1228.', 'The expiry and the security code? [REDACTED].'],
])('with several classes, a label needs evidence: %s', ([said = '', right]) => {
  expect(told([said], ['pci', 'ssn', 'numbers'], { live: false })).toBe(right);
});

describe('a count of digits, near a card', () => {
  const between = (talk: string, live: boolean) => told(['4532 7198.', talk, '6024 9357.'], ['pci'], { live });

  test.for([
    'What about the next four?',
    'And the last 4 digits, please.',
    'Now the next four.',
    'Now the next four',
    'Thanks. One moment, please.',
    'It is the sixteen digit number.',
  ])('stays in a file: %s', (talk) =>
    expect(between(talk, false)).toMatch(`[CREDIT_CARD_1]. ${talk} [CREDIT_CARD_1].`),
  );

  test('G12: is masked where it may be the first digit of a group', () => {
    expect(between('and the next four', true)).not.toContain('four');
    expect(between('and the next four five three two', false)).not.toContain('four');
  });
});

test('G12: the last final of a stream that was cut short is no proof that its number is over', () => {
  const [final] = stageFor(pci).take(finalOf(spoken('four one one one'), 'close'), false) as Final[];
  expect(transcriptOf(final?.words ?? [])).toBe('[REDACTED]');
});

test('G12: digits beside lost audio are masked, since it may have held the rest', () => {
  const stage = stageFor(pci);
  const lossy = finalOf(spoken('four one then we lost the line'), 'length', { truncated: true });
  expect(transcriptOf(wordsFrom(stage, lossy))).toBe('[REDACTED] then we lost the line');
  expect(transcriptOf(wordsFrom(stage, finalOf(spoken('four five thanks'), 'close')))).toBe('[REDACTED] thanks');
});

test('G12: a resume from a checkpoint that remembers nothing assumes a number under way', () => {
  expect(written('four five thanks', pci, { resume: BEGINNING })).toBe('[REDACTED] thanks');
});

test('G12: no other option can spell a masked number out', () => {
  const undoing = { replace: ['four:quatre', 'one one:x'], keyterm: ['Four One', 'Won'], redact: ['false'] };
  expect(written(CARD, undoing, { forced: { redact: 'pci' } })).toBe('[CREDIT_CARD_1]');
});

test('G12: a language whose numbers it cannot read is refused, and none is left to be detected', () => {
  expect(() => redactableLanguage('es', pci, {})).toThrow(/only English.*language=es/);
  expect(() => redactableLanguage('multi', {}, { redact: true })).toThrow(/tenant/);
  expect([
    redactableLanguage(undefined, pci, {}),
    redactableLanguage('en-GB', pci, {}),
    redactableLanguage('es', {}, {}),
  ]).toEqual(['en', 'en-GB', 'es']);
});

describe('G12: no digit leaks, however the number is grouped, cut or resumed', () => {
  const UNITS = 'zero one two three four five six seven eight nine'.split(' ');
  const TEENS = 'ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen'.split(' ');
  const TENS = '- - twenty thirty forty fifty sixty seventy eighty ninety'.split(' ');
  const ALIKE: Record<number, string> = { 1: 'won', 2: 'to', 3: 'tree', 4: 'for', 8: 'ate' };
  const HARMLESS = new Set('hello there it is uh and then sorry hotel thank you very much'.split(' '));

  /** Says the digits in the ways that `styles` picks. The first two words and the last are heard right. */
  function say(digits: number[], styles: number[]) {
    const words: string[] = [];
    let misheardAt = -9;
    for (let at = 0, turn = 0; at < digits.length; at++, turn++) {
      const [a = 0, b] = digits.slice(at);
      const style = styles[turn % styles.length];
      const mayMishear = turn > 1 && at < digits.length - 1 && turn - misheardAt > 2;
      if (style === 1 && b !== undefined && a > 0) {
        words.push(a === 1 ? `${TEENS[b]}` : `${TENS[a]}${b ? ` ${UNITS[b]}` : ''}`);
        at++;
      } else if (style === 2 && a === b) {
        words.push(`double ${UNITS[a]}`);
        at++;
      } else if (style === 3) {
        words.push(`${digits.slice(at, at + 4).join(turn % 2 ? '-' : '')},`);
        at += 3;
      } else if (style === 4 && a === 0) words.push('oh');
      else if (style === 5) words.push(`${UNITS[a]} ${['uh', 'and then', 'sorry'][turn % 3]}`);
      else if ((style === 6 || style === 7) && mayMishear) {
        words.push(style === 6 ? 'hotel' : (ALIKE[a] ?? 'hotel'));
        misheardAt = turn;
      } else words.push(style === 8 ? `${UNITS[a]?.toUpperCase()}.` : `${UNITS[a]}`);
    }
    return words.join(' ');
  }

  const cut = fc.constantFrom(null, null, null, 'finalize', 'endpoint', 'length', 'resume');
  const extras = fc.record({ smart_format: fc.boolean(), numerals: fc.boolean(), dictation: fc.boolean() });

  test.for([
    ['pci', 13, 19],
    ['ssn', 9, 9],
    ['numbers', 3, 19],
    ['aggressive_numbers', 1, 19],
  ] as const)('redact=%s', ([redact, minLength, maxLength]) => {
    const digits = fc.array(fc.nat(9), { minLength, maxLength });
    const styles = fc.array(fc.nat(8), { minLength: 1 });
    const property = fc.property(digits, styles, fc.array(cut, { minLength: 1 }), extras, fc.boolean(), (...drawn) => {
      const [number, styled, cuts, extra, live] = drawn;
      const said = say(number, styled);
      fc.pre(said !== 'oh');
      const options: TextOptions = { ...extra, redact: [redact] };
      const words = spoken(`hello there it is ${said} thank you very much`);
      const shown: Word[] = [];
      let stage = stageFor(options, { live });
      let from = 0;
      for (let at = 1; at <= words.length; at++) {
        const cause = at === words.length ? 'close' : cuts[at % cuts.length];
        if (live) shown.push(...wordsFrom(stage, interimOf(words.slice(from, at))));
        if (!cause) continue;
        const told = stage.take(finalOf(words.slice(from, at), cause === 'resume' ? 'length' : cause), true) as Final[];
        shown.push(...told.flatMap((final) => final.words));
        from = at;
        const resume = JSON.parse(JSON.stringify(told.at(-1)?.checkpoint ?? null));
        if (cause === 'resume' && live) stage = stageFor(options, { resume });
      }
      const leaked = shown.filter(({ text }) => !HARMLESS.has(text) && !/^\[[A-Z_]+(_\d+)?\][.,]?$/.test(text));
      expect(
        leaked.map(({ text }) => text),
        said,
      ).toEqual([]);
      expect(transcriptOf(shown.slice(-1))).toBe('much');
    });
    fc.assert(property, { seed: 12, numRuns: Number(process.env.BELAY_PROPERTY_RUNS ?? 300) });
  });
});
