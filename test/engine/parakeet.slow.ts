// Parakeet's known faults, behind a real engine, on Asterisk's prompts (Allison Smith).
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { belay } from '../support/processes.js';
import { samplesOf } from '../support/prompts.js';
import { connectOffline } from './offline-client.js';
import { faded, joined, noise, quiet, tone } from './sounds.js';

const DIGITS = ['zero', 'one', 'two', 'three', 'four', 'five', 'six', 'seven', 'eight', 'nine'];
const prompt = (name: string, voice = 'en_US_f_Allison') =>
  samplesOf(`/usr/share/asterisk/sounds/${voice}/${name}.g722`);
const room = (seconds: number) => noise(seconds, 10, 0.9);

let engine: Engine;
beforeAll(async () => {
  expect(await belay(['model', 'pull', 'parakeet']).exited).toBe(0);
  engine = await startEngine({ model: 'parakeet' });
}, 600_000);
afterAll(() => engine.kill());

const decode = async (samples: Int16Array, language = 'en') =>
  (await connectOffline(engine.url)).decode(samples, { language });

/** In small letters, with each digit spelt out. */
async function wordsIn(samples: Int16Array) {
  const { text } = await decode(samples);
  return (
    text
      .replace(/\d/g, (digit) => ` ${DIGITS[Number(digit)]} `)
      .toLowerCase()
      .match(/\p{L}+/gu) ?? []
  );
}

test.for([
  ['digital silence', quiet(1)],
  ['a quiet room', room(0.4)],
] as const)('each digit alone in %s is heard, and in English', async ([, around]) => {
  const heard: string[] = [];
  for (const digit of DIGITS.keys()) heard.push(...(await wordsIn(joined(around, prompt(`digits/${digit}`), around))));
  expect(heard).toEqual(DIGITS);
});

test("a short answer is in the job's language", async () => {
  // Alone, these are heard as "Bose" and "Says".
  expect((await decode(prompt('digits/2', 'es_MX_f_Allison'), 'es')).text).toMatch(/^(dos|2)\.?$/i);
  expect((await decode(prompt('digits/6', 'es_MX_f_Allison'), 'es')).text).toMatch(/^(seis|6)\.?$/i);
});

test.for(['4721', '905316', '88204'])('the digits %s gain none in the silence after them', async (digits) => {
  const said = joined(...[...digits].map((digit) => prompt(`digits/${digit}`)), room(2));
  expect(await wordsIn(said)).toEqual([...digits].map((digit) => DIGITS[Number(digit)]));
});

test('words far apart all come, each at its own time and with its own probability', async () => {
  const [yes, sentence] = [prompt('auth-thankyou'), prompt('conf-onlyperson')];
  const { text, timestamps = [], ys_log_probs: scores = [] } = await decode(joined(room(8), yes, room(9), sentence));
  expect(text).toMatch(/^\W*thank you\W+you are currently the only person in this conference\W*$/i);
  expect(timestamps[0]).toBeCloseTo(8, 0);
  expect(timestamps.at(-1)).toBeGreaterThan(19);
  expect(new Set(scores).size).toBeGreaterThan(2);
});

test.for([
  ['breaths', () => [1, 2, 3].map((seed) => faded(noise(0.3 * seed, 3000, 0.8, seed)))],
  ['a click', () => [noise(0.02, 20_000)]],
  ['a beep', () => [tone(0.5, 1000)]],
  ['hold music', () => [samplesOf('/usr/share/asterisk/moh/macroform-robot_dity.wav').slice(0, 160_000)]],
] as const)('there are no words for %s', async ([, sounds]) => {
  for (const sound of sounds()) expect(await wordsIn(joined(room(0.3), sound, room(0.3)))).toEqual([]);
});
