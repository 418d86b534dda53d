import fc from 'fast-check';
import { distance } from 'fastest-levenshtein';
import { describe, expect, test } from 'vitest';
import { score } from '../../src/cli/eval/score.js';

describe('the scorer', () => {
  test.each([
    ['four five three', '453', '4 5 3', '4-5-3', 'Four, five, three.', '45 3'],
    ['a hundred and thirty four dollars', '$134', '$134.00', 'one hundred thirty-four dollars'],
    ['one dollar and fifty cents', '$1.50', '1 dollar 50 cents'],
    ['ninety nine cents', '$0.99'],
    ['two point five million pounds', '£2.5 million'],
    ['two million', '2 million', '2,000,000'],
    ['twelve thousand and five', '12,005', '12005'],
    ['nineteen eighty four', '1984'],
    ['nine oh two one oh', '90210', 'nine zero two one zero'],
    ['five five five double one', '555-11'],
    ['nine thirty a m to five p m', '9:30 a.m. to 5 p.m.', '9.30am to 5:00 PM'],
    ["nine o'clock", '9:00'],
    ['june third', 'June 3rd', 'June 3'],
    ['the nineteen nineties', 'the 1990s'],
    ['hundred dollars', '$100'],
    ['the twenty first', 'the 21st'],
    ['minus three point five percent', '-3.5%', '-3.5 per cent'],
    ['jo dot li at example dot com', 'Jo.Li@example.com'],
    ['m a i n', 'M-A-I-N'],
    ['the US', 'The U.S.'],
    ["I'm sure it's not, and won't be", 'i am sure it is not and will not be', 'I’m sure it’s not—and won’t be'],
    ['okay alright mister brown', 'OK, all right, Mr. Brown'],
    ['the grey colour of a cheque we realised', 'the gray color of a check we realized'],
    ['uh my um card', 'My card.'],
    ['café', 'CAFE\u0301'],
  ])('finds no error among the ways to write %j', (...ways) => {
    for (const said of ways) for (const heard of ways) expect(score(said, heard).errors, `${said}|${heard}`).toBe(0);
  });

  test.each([
    ['four five three', '463', 1],
    ['four five three', '43', 1],
    ['four five three', '4533', 1],
    ['zero zero one', '1', 2],
    ['a hundred and thirty four', '135', 1],
    ['twenty three', 'two three', 1],
    ['twenty', '2', 1],
    ['1.5', '15', 1],
    ['-5', '5', 1],
    ['-$5', '$5', 1],
    ['1/2', '12', 1],
    ['Uh-uh.', '', 1],
    ['thirteen', 'thirty', 1],
    ['$5', '5', 1],
    ['$5', '£5', 1],
    ['5%', '5', 1],
    ['first', 'one', 1],
    ['11 a.m.', '11 p.m.', 1],
    ['I can', "I can't", 1],
    ['two', 'to', 1],
    ['four', 'for', 1],
    ['oh', 'zero', 1],
    ['5 mm', '5', 1],
    ['a part', 'apart', 2],
    ['', 'Mm-hmm.', 1],
    ['yes (twice)', 'yes', 1],
    ['yes', 'yes [Music]', 1],
  ])('counts %j heard as %j', (said, heard, errors) => {
    expect(score(said, heard).errors).toBe(errors);
  });

  test.each([
    ['fr', "dix-sept personnes à l'école", '17 personnes à l’école.', 0],
    ['fr', 'trois virgule cinq pour cent', '3,5 %', 0],
    ['fr', 'avec cent pour cent de certitude', 'avec cent pourcent de certitude', 0],
    ['fr', 'pour cent ans', 'pour 100 ans', 0],
    ['de', 'zweihundertdreißig in der Straße', '230 in der STRASSE', 0],
    ['pt-BR', 'mais de setenta dentes', 'Mais de 70 dentes', 0],
    ['pt', 'tem um carro', 'tem carro', 1],
    ['de', 'um acht', 'acht', 1],
    ['es', 'él sí', 'el si', 2],
    ['zh', '今天天气很好', '今天天汽很好。', 1],
    ['is', 'góðan dag', 'Góðan dag!', 0],
  ])('in %s, scores %j against %j', (language, said, heard, errors) => {
    expect(score(said, heard, language).errors).toBe(errors);
  });

  test.each([
    ['two million', 2],
    ['2,000,000', 3],
    ['2000000', 2],
    ['twenty', 1],
    ['four zero zero', 3],
    ['4053', 4],
  ])('earns no right words for the unspoken digits of %j', (said, words) => {
    expect(score(said, said)).toMatchObject({ words, errors: 0 });
    expect(score(said, '')).toMatchObject({ words, errors: words });
  });

  test("leaves a transcriber's notes out, but not a mask that both texts have", () => {
    expect(score('[noise] it is <unk> [SSN_1]', 'It is [SSN_1].')).toMatchObject({ words: 4, errors: 0 });
  });

  test('tells the kinds of error apart, and shows a wrong number whole', () => {
    expect(score('well my card ends in four five three', 'My cart ends in 463, okay?')).toEqual({
      words: 8,
      errors: 4,
      substitutions: 2,
      deletions: 1,
      insertions: 1,
      differences: [
        { after: '', said: 'well', heard: '' },
        { after: 'my', said: 'card', heard: 'cart' },
        { after: 'ends in', said: 'four five three', heard: '463 okay' },
      ],
    });
  });

  test('finds the fewest errors', () => {
    const letters = fc.array(fc.constantFrom(...'bcd'), { maxLength: 40 });
    const property = fc.property(letters, letters, (said, heard) => {
      const { words, errors, deletions, insertions } = score(said.join(' '), heard.join(' '));
      expect([words, errors]).toEqual([said.length, distance(said.join(''), heard.join(''))]);
      expect(insertions - deletions).toBe(heard.length - said.length);
    });
    fc.assert(property, { seed: 1 });
  });

  test("aligns an hour's words", () => {
    const said = Array.from({ length: 10_000 }, (_, at) => ['red', 'green', 'blue', 'sky', 'sea'][((at * at) % 7) % 5]);
    const heard = said.map((word, at) => (at % 100 === 50 ? 'wrong' : word));
    expect(score(said.join(' '), heard.join(' '))).toMatchObject({ words: 10_000, errors: 100 });
  });
});
