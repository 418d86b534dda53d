import { describe, expect, test } from 'vitest';
import { hear } from '../../src/engine/offline/guards.js';
import type { Decode } from '../../src/engine/offline/load-model.js';
import { joinTokens, type ModelToken, modelTokensOf } from '../../src/engine/offline/model-tokens.js';
import type { DecodeOptions } from '../../src/engine/offline/recognizer.js';
import { VoiceMap } from '../../src/engine/offline/voice-map.js';
import { spokenOnly, transcribeWhisper } from '../../src/engine/offline/whisper.js';
import { languageMatcher } from '../../src/protocol/languages.js';
import { toFloat32 } from '../../src/protocol/sherpa.js';
import { clip } from '../support/speech.js';
import { faded, hum, joined, mixed, noise, quiet, tone, voice } from './sounds.js';

const split = (text: string) => text.match(/ ?[\p{L}]+| ?./gu) ?? [];

const audioOf = (samples: Int16Array) => ({ samples: toFloat32(samples), sampleRate: 16_000 });
const room = (seconds: number) => noise(seconds, 10);
const breath = faded(noise(0.6, 3000, 0.8));
const music = joined(
  ...[262, 330, 392, 294, 349, 440, 262, 392].map((hz) => faded(tone(0.5, hz, hz * 1.26, hz * 1.5))),
);

describe('no voice is found', () => {
  const holdsSpeech = (samples: Int16Array) => new VoiceMap(audioOf(samples)).stretches.some(({ voiced }) => voiced);
  const word = clip('one-word').samples;

  test.for([
    ['silence', quiet(5)],
    ['an offset', quiet(2).fill(3000)],
    ['hiss', noise(29, 3000)],
    ['the last bit flickering', noise(5, 1.5)],
    ['rumble', noise(29, 3000, 0.99)],
    ['hum', mixed(hum(10, 4000), noise(10, 30))],
    ['hum at 50 Hz', hum(10, 4000, 50)],
    ['a fan that starts', joined(quiet(1), noise(4, 2000, 0.9))],
    ['hum that stops', joined(hum(3, 4000), noise(1, 10))],
    ['a burst of static', joined(quiet(0.3), noise(0.3, 5000), quiet(0.3))],
    ['clicks', joined(quiet(1), noise(0.005, 20_000), quiet(1), noise(0.005, 20_000), quiet(1))],
    ['a breath', joined(room(0.3), breath, room(0.3))],
    ['a beep', joined(room(0.3), faded(tone(0.4, 1000)), room(0.3))],
    ['a busy signal', joined(room(0.3), tone(0.5, 480, 620), room(0.5), tone(0.5, 480, 620))],
    ['music', music],
  ] as const)('in %s', ([, samples]) => expect(holdsSpeech(samples)).toBe(false));

  test.for([
    ['one word', word],
    ['one word at 1% of its level', word.map((sample) => sample / 100)],
    ['one word in 20 s of hiss', mixed(noise(20, 1500), word)],
    ['one word under loud hum', mixed(word, hum(3, 6000))],
    [
      'one word over music',
      mixed(
        music.map((sample) => sample / 10),
        word,
      ),
    ],
    ['a vowel with no room around it', voice(0.25).subarray(1000, 3400)],
    ['speech with no pause', clip('no-pause').samples.subarray(16_000, 48_000)],
  ] as const)('but is in %s', ([, samples]) => expect(holdsSpeech(samples)).toBe(true));
});

/** Words of 0.25 s each, one after another. `probability` is left out for a model that gives none. */
const spoken = (text: string, from: number, probability?: number): ModelToken[] =>
  text.split(' ').map((word, i) => ({
    text: ` ${word}`,
    start: from + i / 4,
    end: from + (i + 1) / 4,
    logProb: probability && Math.log(probability),
  }));

/** A model that gives these answers in turn. `lengths` has the seconds that it was given for each. */
async function heardBy(answers: ModelToken[][], parts: Int16Array[], options: DecodeOptions = {}) {
  const lengths: number[] = [];
  const transcribe = async ({ samples }: { samples: Float32Array }) => ({
    tokens: answers[lengths.push(samples.length / 16_000) - 1] ?? [],
    language: options.language ? undefined : 'nn',
  });
  const { tokens, language } = await hear(transcribe, audioOf(joined(...parts)), { guessesLanguage: true, ...options });
  return { text: joinTokens(tokens).trim(), tokens, language, lengths };
}

describe('silence', () => {
  test('is heard as it came around speech, in one decode', async () => {
    const answer = [...spoken('I would like', 2, 0.9), ...spoken('to pay it', 5.75, 0.9)];
    const parts = [room(2), voice(0.75), room(3), voice(0.75), room(2)];
    expect((await heardBy([answer], parts, { language: 'en' })).lengths).toEqual([8.5]);
  });

  test('is left out where it is most of the audio, and words keep their own times', async () => {
    const { tokens, lengths } = await heardBy([spoken('yes', 0.35, 0.9)], [room(4), voice(0.5), room(3)]);
    expect(lengths).toEqual([expect.closeTo(1.2, 0.7)]);
    expect(tokens[0]?.start).toBeCloseTo(4, 0.7);
  });

  test('is not decoded if there is nothing else', async () => {
    expect(await heardBy([spoken('Thank you very much', 0, 0.9)], [room(3)])).toMatchObject({ text: '', lengths: [] });
  });

  test('holds no word and no punctuation', async () => {
    const yes = [...spoken('Yes', 0.3), { text: '.', start: 0.55, end: 0.7 }];
    const parts = [room(0.3), voice(0.25), room(0.9), voice(0.5), room(0.3)];
    const { tokens } = await heardBy([[...yes, { text: ' No', start: 0.5, end: 9 }]], parts);
    expect(tokens.slice(1)).toEqual([
      { text: '.', start: 0.55, end: 0.55 },
      { text: ' No', start: expect.closeTo(1.4, 1), end: expect.closeTo(2, 0.7) },
    ]);
  });
});

describe('words with no voice under them', () => {
  const sighed = [room(0.3), breath, room(0.3)];
  const staccato = joined(faded(tone(0.25, 262, 330, 392)), room(0.4));
  const untimely = spoken('Je vous invite', 0.6).map((token) => ({ ...token, start: 0.6, end: 0.6 }));

  test.for([
    ['the model was unsure of them', spoken('Yeah', 0.4, 0.5), sighed],
    ['they are too few to judge by their times', spoken('Thank you', 0.3), sighed],
    ['they took no time', untimely, sighed],
    ['they took no time, in music', untimely, [music]],
    ['they took all the time, among notes', [{ text: ' le', start: 0, end: 3 }], Array(5).fill(staccato)],
    ['they have no times', [{ text: ' You' }], sighed],
  ] as const)('are dropped if %s, and name no language', async ([, answer, parts]) => {
    expect(await heardBy([[...answer]], [...parts])).toMatchObject({
      text: '',
      language: undefined,
      lengths: [expect.any(Number)],
    });
  });

  test.for([0.9, undefined])('stand if the model was sure, as of a whisper (probability: %s)', async (probability) => {
    expect((await heardBy([spoken('I am here', 0.3, probability)], sighed)).text).toBe('I am here');
  });

  test.for([
    [0.25, 'four one nine.'],
    [1, 'four one nine two.'],
  ] as const)('with %s s of voice for a sure digit and a very unsure last one, it is "%s"', async ([seconds, text]) => {
    const digits = [
      ...spoken('four one', 0.3, 0.99),
      ...spoken('nine', 1, 0.99),
      ...spoken('two', 1.25, 0.2),
      { text: '.', start: 1.5, end: 1.5, logProb: 0 },
    ];
    expect((await heardBy([digits], [room(0.3), voice(0.5), room(0.4), voice(seconds), room(0.3)])).text).toBe(text);
  });

  test('a digit that is added after a string goes, and an unsure one in it stays', async () => {
    const digits = [...spoken('four one', 0.3, 0.99), ...spoken('nine', 0.8, 0.2), ...spoken('two', 1.2, 0.3)];
    expect((await heardBy([digits], [room(0.3), voice(0.75), room(0.5)])).text).toBe('four one nine');
  });
});

test.for([
  ['an unsure sentence goes', spoken('I will come up your paper today', 1.9, 0.5), ''],
  ['a sure one stays', spoken('I will see you at ten then', 1.9, 0.9), ' I will see you at ten then'],
  ['an unsure answer stays', spoken('um eight fifteen a m', 2.1, 0.5), ' um eight fifteen a m'],
] as const)('of a voice 20 dB under the speaker, %s', async ([, faint, kept]) => {
  const parts = [room(0.3), voice(1), room(0.6), voice(1.75).map((sample) => sample / 10), room(0.3)];
  const { text } = await heardBy([[...spoken('is that all right', 0.3, 0.9), ...faint]], parts);
  expect(text).toBe(`is that all right${kept}`);
});

describe('talk with no words', () => {
  const parts = [room(0.3), voice(1), room(0.4), voice(2), room(0.3)];
  const first = spoken('press one for sales', 0.3, 0.9);
  const rest = 'or two for help with all your bills';

  test.for([
    ['after the last word', first],
    ['in the whole piece', []],
  ] as const)('is heard again when it lies %s, in two parts that share no audio', async ([, answer]) => {
    const { text, lengths } = await heardBy([[...answer], first, spoken(rest, 0.2, 0.9)], parts);
    expect(text).toBe(`press one for sales ${rest}`);
    expect(lengths).toEqual([4, expect.closeTo(1.5, 0.5), expect.closeTo(2.5, 0.5)]);
  });

  test('is heard again when it is digits that are read out flatly', async () => {
    const greeting = spoken('Hello three nine delta.', 0.5, 0.95);
    const turns = [clip('three-turns').samples.subarray(0, 4.7 * 16_000)];
    const halves = [spoken('Hello 39 Delta.', 0.4, 0.95), spoken('5551.', 0.4, 0.95)];
    expect((await heardBy([greeting, ...halves], turns)).text).toBe('Hello 39 Delta. 5551.');
  });

  test('is cut in its pause, however far that is from the middle', async () => {
    const { lengths } = await heardBy([], [voice(1), room(0.4), voice(6)]);
    expect(lengths[1]).toBeCloseTo(1.2, 0.4);
  });

  test('stays so if the model only guesses at it', async () => {
    expect((await heardBy([first, first, spoken(rest, 0.2, 0.3)], parts)).text).toBe('press one for sales');
  });

  test('is not found in a number, whose few tokens stand for many words', async () => {
    const answer = [...spoken('the number is', 0.3), ...spoken('577', 1.05)];
    const { text, lengths } = await heardBy([answer, spoken('1777', 0)], [room(0.3), voice(2.5), room(0.3)]);
    expect([text, lengths.length]).toEqual(['the number is 577', 1]);
  });

  test('is given up after a few tries', async () => {
    expect((await heardBy([], [voice(14)])).lengths).toHaveLength(7);
  });
});

describe('a short answer', () => {
  const answer = [room(0.3), voice(0.5), room(0.3)];
  const led = (text: string) => [...spoken('My answer is.', 0, 0.9), ...spoken(text, 1.35, 0.8)];

  test.for([spoken('Nein.', 0.3, 0.7), []].map((first) => ({ first })))(
    "that is unsure or lost is heard again after a phrase in the job's language",
    async ({ first }) => {
      const { text, tokens } = await heardBy([first, led('nine.')], answer, { language: 'en' });
      expect([text, tokens[0]?.start]).toEqual(['Nine.', expect.closeTo(0.3, 0.7)]);
    },
  );

  test("goes if it was unsure, and in the job's language there is no word", async () => {
    const phrase = spoken('My answer is.', 0, 0.9);
    expect((await heardBy([spoken('Sí.', 0.3, 0.5), phrase, phrase], answer, { language: 'en' })).text).toBe('');
  });

  test('gains no digit from the phrase', async () => {
    const more = led('two zero');
    expect((await heardBy([spoken('Two.', 0.3, 0.4), more, more], answer, { language: 'en' })).text).toBe('Two.');
  });

  test.for([
    ['my answer here', []],
    ['is nine', spoken('Nein. Nein.', 0.3, 0.4)],
    ['nine my answer', []],
    ['answer', spoken('Sí.', 0.3, 0.4)],
  ] as const)('gains no word of the phrase when the model echoes it: "%s"', async ([echo, first]) => {
    const { text } = await heardBy([[...first], led(echo), []], answer, { language: 'en' });
    expect(text).toBe(joinTokens(first).trim());
  });

  test.for([
    ['My Konto', 'My account'],
    ['Cuál es esto', 'What is this'],
  ])('keeps a word of the phrase that the caller said too: "%s" becomes "%s"', async ([first = '', said = '']) => {
    expect((await heardBy([spoken(first, 0.3, 0.4), led(said)], answer, { language: 'en' })).text).toBe(said);
  });

  test('stands if the model did not write the phrase', async () => {
    const astray = spoken('By and survey nine', 0.6, 0.9);
    expect((await heardBy([spoken('No.', 0.3, 0.6), astray, astray], answer, { language: 'en' })).text).toBe('No.');
  });

  test.for([
    ['the model is sure', 0.95, 'en'],
    ['the job has no language', 0.5, undefined],
  ] as const)('costs one decode if %s', async ([, probability, language]) => {
    expect((await heardBy([spoken('Yes.', 0.3, probability)], answer, { language })).lengths).toHaveLength(1);
  });
});

test.for([
  ['de', 'das sind die Blogs von Oravec aus dem Jahr zwei tausend und zwei gewesen'],
  ['ru', 'das sind die Blogs von Уровец aus dem Jahr zwei tausend und zwei gewesen'],
])('a long sentence that strays into another script, with the language %s, is "%s"', async ([language, text]) => {
  const sentence = (name: string) => `das sind die Blogs von ${name} aus dem Jahr zwei tausend und zwei gewesen`;
  const led = [...spoken('Meine Antwort ist.', 0, 0.9), ...spoken(sentence('Oravec'), 1.4, 0.9)];
  const heard = await heardBy([spoken(sentence('Уровец'), 0.3, 0.8), led], [room(0.3), voice(3.5), room(0.3)], {
    language,
  });
  expect(heard.text.toLowerCase()).toBe(text?.toLowerCase());
});

test.for([
  [0.65, 'Oravec'],
  [0.8, 'Уровец'],
] as const)('another script at a confidence of %s, against a hearing at 0.35, gives %s', async ([confidence, name]) => {
  const sentence = (name: string) => `das sind die Blogs von ${name} aus dem Jahr zwei tausend und zwei gewesen`;
  const led = [...spoken('Meine Antwort ist.', 0, 0.9), ...spoken(sentence('Oravec'), 1.4, 0.35)];
  const hearings = [spoken(sentence('Уровец'), 0.3, confidence), led];
  const heard = await heardBy(hearings, [room(0.3), voice(3.5), room(0.3)], { language: 'de' });
  expect(heard.text).toContain(name);
});

test.for([
  ['an accent that English lacks', 'en', 2, 'okay cuál es tu number', 2],
  ['an opening mark', 'en', 2, 'okay ¿Dices tu number', 2],
  ['an accent in a name', 'en', 2, 'okay José your number', 1],
  ["the language's own accent", 'es', 2, 'vale cuál es tu número', 1],
  ['a long sentence', 'en', 3.5, 'okay what is the number of the café that is just across the road', 1],
] as const)('sure words are heard again for a foreign sign: %s', async ([, language, seconds, first, decodes]) => {
  const led = [...spoken('My answer is.', 0, 0.9), ...spoken('okay what is your number', 1.4, 0.95)];
  const parts = [room(0.3), voice(seconds), room(0.3)];
  const hearing = spoken(first, 0.3, 0.8).map((token, index, { length }) => ({
    ...token,
    start: 0.3 + (index * seconds) / length,
    end: 0.3 + ((index + 1) * seconds) / length,
  }));
  const { text, lengths } = await heardBy([hearing, led], parts, { language });
  expect([text, lengths.length]).toEqual([decodes === 1 ? first : 'Okay what is your number', decodes]);
});

test.for([
  ['a loanword stands against a less sure hearing', 'a café latte please', 'a coffee latte please'],
  ['another script yields to a hearing with a loanword', 'а кафе латте плиз', 'a café latte please'],
] as const)('%s, in no more decodes than any unsure answer takes', async ([, first, second]) => {
  const led = [...spoken('My answer is.', 0, 0.9), ...spoken(second, 1.4, 0.4)];
  const heard = await heardBy([spoken(first, 0.3, 0.65), led], [room(0.3), voice(1), room(0.3)], { language: 'en' });
  expect([heard.text.toLowerCase(), heard.lengths.length]).toEqual(['a café latte please', 3]);
});

describe("a short answer with the caller's earlier speech", () => {
  const context = { audio: audioOf(joined(voice(1), room(0.2))), text: 'lost my card.' };
  const options = { language: 'en', context };
  const answer = (gain = 1) => [room(0.3), voice(0.5).map((sample) => sample * gain), room(0.3)];
  const led = (text: string, from = 1.5) => [
    ...spoken('lost my card.', 0.1, 0.9),
    ...(text ? spoken(text, from, 0.9) : []),
  ];

  const recorded = (text: string, probability = 0.95) => [
    ...spoken('My answer is.', 0, 0.9),
    ...(text ? spoken(text, 1.35, probability) : []),
  ];

  test('costs one decode', async () => {
    const { text, lengths } = await heardBy([led('nine.')], answer(), options);
    expect([text, lengths.length]).toEqual(['Nine.', 1]);
  });

  test('gains no word of that speech when the model dates it late', async () => {
    expect((await heardBy([spoken('lost my card. nine.', 1, 0.9)], answer(), options)).text).toBe('Nine.');
  });

  test.for(['my card.', 'card. Nine.'])('gains none that the model says again: "%s"', async (echo) => {
    expect((await heardBy([led(echo), recorded('nine.')], answer(), options)).text).toBe('Nine.');
  });

  test.for([
    ['far fainter than the caller goes', 0.03, ''],
    ['a little fainter stands', 0.3, 'Yeah.'],
    ['as loud as the caller stands', 1, 'Yeah.'],
  ] as const)('in which the model then finds no word: one %s', async ([, gain, text]) => {
    expect((await heardBy([led(''), recorded('yeah.')], answer(gain), options)).text).toBe(text);
  });

  test.for([
    ['an unsure phrase goes', 0.3, 'That was all right.', 0.6, ''],
    ['a sure phrase stays', 0.3, 'That was all right.', 0.8, 'That was all right.'],
    ['a likely word stays', 0.3, 'Monday.', 0.6, 'Monday.'],
    ['a far fainter phrase must be very sure', 0.03, 'That was all right.', 0.8, ''],
  ] as const)('that is faint, where the model garbles the context: %s', async ([, gain, said, probability, text]) => {
    expect((await heardBy([[], recorded(said, probability)], answer(gain), options)).text).toBe(text);
  });

  test('stays, however faint, if the model finds it after both the context and a recorded phrase', async () => {
    const unsure = [...spoken('lost my card.', 0.1, 0.9), ...spoken('Monday.', 1.5, 0.6)];
    expect((await heardBy([unsure, recorded('Monday.', 0.6)], answer(0.03), options)).text).toBe('Monday.');
  });

  test('that is faint stays when two unsure hearings agree', async () => {
    const unsure = [...spoken('lost my card.', 0.1, 0.9), ...spoken('eight.', 1.5, 0.3)];
    expect((await heardBy([unsure, recorded('eight.', 0.4)], answer(0.2), options)).text).toBe('Eight.');
  });

  test.for([
    ['as loud as the caller is heard alone too', 1, 'Yeah.', 3],
    ['that is faint is not', 0.2, '', 2],
  ] as const)('in which two lead-ins find no word: one %s', async ([, gain, said, decodes]) => {
    const { text, lengths } = await heardBy([led(''), recorded(''), spoken('Yeah.', 0.3, 0.95)], answer(gain), options);
    expect([text, lengths.length]).toEqual([said, decodes]);
  });

  test('is heard alone if the model garbles every lead-in', async () => {
    expect((await heardBy([[], [], spoken('Monday.', 0.3, 0.6)], answer(0.2), options)).text).toBe('Monday.');
  });

  test.for([
    ['a breath', faded(noise(0.6, 100, 0.8)), 0],
    ['talk', voice(1.5).map((sample) => sample / 100), 1],
  ] as const)(
    "that is fainter than the caller's whisper is decoded only if it is talk: %s",
    async ([, sound, decodes]) => {
      const { lengths } = await heardBy([led('')], [noise(0.3, 1), sound, noise(0.3, 1)], options);
      expect(lengths.length).toBe(decodes);
    },
  );

  test('that is faint, and that the context hides, is found after a recorded phrase', async () => {
    expect((await heardBy([led(''), recorded('nine.', 0.8)], answer(0.3), options)).text).toBe('Nine.');
  });

  test('of several words is not heard after the phrase that suggests a number', async () => {
    const { text, lengths } = await heardBy([[], recorded('pay my bill.', 0.5)], answer(), options);
    expect([text, lengths.length]).toEqual(['Pay my bill.', 2]);
  });

  test.for([
    ['leaves out its first words', [...spoken('card.', 0.7, 0.9)]],
    ['garbles it', spoken('cost my cards.', 0.1, 0.9)],
    ['leaves it out', []],
  ] as const)('costs one decode though the model %s', async ([, written]) => {
    const { text, lengths } = await heardBy([[...written, ...spoken('my address.', 1.5, 0.9)]], answer(), options);
    expect([text, lengths.length]).toEqual(['My address.', 1]);
  });

  test('is decoded once for an interim, however unsure the model is', async () => {
    const unsure = [...spoken('lost my card.', 0.1, 0.9), ...spoken('Nein.', 1.5, 0.3)];
    const { text, lengths } = await heardBy([unsure], answer(), { ...options, once: true });
    expect([text, lengths.length]).toEqual(['', 1]);
  });
});

describe("Whisper's result", () => {
  /** `write` gives tokens and their lengths for some audio, and is cut off as sherpa-onnx would. */
  async function transcribe(seconds: number, write: (wholeWindow: boolean, seconds: number) => [string, number?][]) {
    const decode: Decode = async ({ samples }, call) => {
      const length = samples.length / 16_000;
      const limit = Math.min(224, Math.floor(length * Number(call?.streamOptions?.max_tokens_per_second)));
      const written = write(JSON.stringify(call?.settings).includes('3000'), length).slice(0, limit);
      const tokens = written.map(([text]) => text);
      const durations = written.flatMap(([, took]) => took ?? []);
      const timestamps = durations.map((_, i) => durations.slice(0, i).reduce((a, b) => a + b, 0));
      return { text: tokens.join(''), tokens, timestamps, durations, lang: 'en' };
    };
    const audio = audioOf(voice(seconds));
    return joinTokens((await transcribeWhisper(decode, audio, {})).tokens);
  }
  const said = (text: string, took?: number) => split(text).map((token): [string, number?] => [token, took]);

  test.for([0, undefined])('loses a sentence that only a short window says again (time: %s)', async (took) => {
    const sentence = ' Your message is saved.';
    expect(await transcribe(3, (whole) => said(sentence.repeat(whole ? 1 : 2), took))).toBe(sentence);
  });

  test.for([0.3, 0, undefined])('keeps a repeat that was spoken (time: %s)', async (took) => {
    for (const text of [' No, no, no.', ` 4${' 1'.repeat(15)}`]) {
      const seconds = took ? took * split(text).length : 6;
      const unheard = said(text, 0.3);
      const inPart = (length: number) => unheard.splice(0, Math.ceil((split(text).length * length) / seconds));
      const write = (_: boolean, length: number) => (length < seconds - 0.1 ? inPart(length) : said(text, took));
      expect(await transcribe(seconds, write)).toBe(text);
    }
  });

  test.for([7, 22])('counts in parts a phrase that it writes too often in %s s, and then ends', async (seconds) => {
    const phrase = ' Try again.';
    let parts = 0;
    const write = (_: boolean, length: number) => {
      if (length > 5) return [...said(phrase.repeat(8), 0.2), ...said(phrase, 0)];
      parts++;
      return said(phrase, 0.3);
    };
    expect(await transcribe(seconds, write)).toBe(phrase.repeat(parts));
  });

  test('keeps, of a loop with no end, the copies that took time', async () => {
    const endless = [...said(' I said', 0.2), ...said(' no,'.repeat(3), 0.3), ...said(' no,'.repeat(200), 0)];
    expect(await transcribe(2.2, () => endless)).toBe(' I said no, no, no,');
  });

  test('has the words that follow a run in which it loses count', async () => {
    const parts = [' 1 1', ' 1 1', ' expiring', ' in May'];
    const write = (_: boolean, length: number) => said(length > 5 ? ' 1'.repeat(300) : (parts.shift() ?? ' .'), 0.3);
    expect(await transcribe(14, write)).toBe(' 1 1 1 1 expiring in May');
  });

  test.for([2, 14])('is whole when %s s of speech need more tokens than the limit', async (seconds) => {
    let count = 0;
    const fast = (_: boolean, length: number) =>
      Array.from({ length: Math.round(length * 25) }, (): [string, number] => [` w${count++}`, 0.04]);
    // Each part's count is rounded.
    expect((await transcribe(seconds, fast)).trim().split(' ').length).toBeGreaterThanOrEqual(seconds * 25 - 2);
  });

  test.for([
    [' [Music]', ''],
    [' [BLANK_AUDIO', ''],
    [' ♪♪ (upbeat music)', ''],
    [' I', ' I'],
    [' ...', ''],
    [' *sighs* Yes. [laughs] Go on.', ' Yes. Go on.'],
    [' You.', ' You.'],
    [' Call (555) 0100, or dial *69 or *70.', ' Call (555) 0100, or dial *69 or *70.'],
  ])('"%s" has the words "%s"', ([written = '', spoken]) => {
    expect(joinTokens(spokenOnly(split(written).map((text) => ({ text }))))).toBe(spoken);
  });
});

test('tokens are whole characters that spell the text, wherever its bytes were cut', () => {
  const text = ' Ёж съел щи. ¿Qué año? 你好，世界 €5 नमस्ते';
  const bytes = Buffer.from(text);
  for (let size = 1; size <= 7; size++) {
    const tokens: string[] = [];
    for (let at = 0; at < bytes.length; at += size) {
      const part = bytes.subarray(at, at + size);
      tokens.push(
        part.length === 1 && part.readUint8() > 0x7f ? `<0x${part.toString('hex').toUpperCase()}>` : `${part}`,
      );
    }
    const whole = modelTokensOf({ text, tokens, timestamps: tokens.map((_, i) => i) });
    expect(joinTokens(whole)).toBe(text);
    // The time of the last word's token is that of the bytes which it began in.
    const price = whole.find((token) => token.text.includes('5'));
    expect(Math.abs((price?.start ?? 0) - bytes.indexOf('5') / size)).toBeLessThanOrEqual(2);
  }
});

test.for([
  ['was$250', [' was', ' ', '$', '2', '5', '0'], 'was $250'],
  ['said"no"(twice)', [' said', ' "', 'no', '"', ' (', 'twice', ')'], 'said "no" (twice)'],
  ['$5 well-known, quoi?', [' ', '$', '5', ' well', '-', 'known', ',', ' quoi', ' ', '?'], '$5 well-known, quoi?'],
] as const)('a sign that opens a word keeps the space that the model wrote: %s', ([text, tokens, written]) => {
  expect(joinTokens(modelTokensOf({ text, tokens: [...tokens], timestamps: [] }))).toBe(written);
});

test.for([
  ['Hello', 0.72, 'Hello 39'],
  ['Hello', 0.48, 'Hello39'],
  ['B', 0.72, 'B39'],
] as const)('"%s", which ends at 0.48 s, and digits from %s s are "%s"', ([word, start, written]) => {
  const result = {
    text: `${word}39`,
    tokens: [word, '3', '9'],
    timestamps: [0.32, start, 1.04],
    durations: [0.16, 0.08, 0.08],
  };
  expect(joinTokens(modelTokensOf(result))).toBe(written);
});

test('a language tag finds the nearest that a model knows', () => {
  const nearest = languageMatcher(['en', 'jw', 'tl', 'no', 'he', 'zh-CN', 'zh-TW', 'pt-PT', 'pt-BR']);
  const found = { 'en-AU': 'en', jv: 'jw', fil: 'tl', 'nb-NO': 'no', iw: 'he', 'zh-HK': 'zh-TW', pt_br: 'pt-BR' };
  expect(Object.keys(found).map(nearest)).toEqual(Object.values(found));
  expect(['xx', 'fr', '<|en|>', 'constructor'].map(nearest)).toEqual(Array(4).fill(undefined));
});
