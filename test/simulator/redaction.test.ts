import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { textSettings } from '../../src/text/settings.js';
import { type Scenario, scenarioOf } from './scenario.js';
import { simulate } from './simulate.js';
import type { Trace } from './trace.js';

const first = Number(process.env.SEED ?? 1);
const count = Number(process.env.SEEDS ?? (process.env.SEED ? 1 : 300));

const DIGITS = ['five', 'seven', 'zero'];
/** The model may write only the first three letters of a word. */
const DIGIT = /\b(five?|sev(en)?|zero?)\b|\d(?!\d*\])/i;
const LENGTHS = { pci: 16, ssn: 9, numbers: 5 };
const WORDS_BETWEEN = 8;

/** The seed's timing, model and faults, with a speaker who reads out secret numbers between other words. */
function withNumbers(seed: number): Scenario {
  const scenario = scenarioOf(seed);
  const [redact, length] = Object.entries(LENGTHS)[seed % 3] ?? ['pci', 16];
  const period = length + WORDS_BETWEEN;
  const { words } = scenario.speech;
  const said = words.map((word, index) => {
    const inNumber = index % period < length && index - (index % period) + length <= words.length;
    const spelling = word.spelling === 'bytes' ? 'whole' : word.spelling;
    return { ...word, spelling, text: inNumber ? (DIGITS[(index + seed) % 3] as string) : 'tango' };
  });
  return {
    ...scenario,
    model: { ...scenario.model, chinese: false },
    speech: { ...scenario.speech, words: said },
    text: textSettings({ redact: [redact], smart_format: seed % 2 === 0 }, {}, 'en'),
  };
}

const textsOf = ({ events }: Trace) =>
  events.flatMap((event) => ('words' in event ? event.words.map(({ text }) => ({ text, event })) : []));

/** G12: no digit of a redacted number reaches the client. */
function noDigitShows(trace: Trace) {
  const leak = textsOf(trace).find(({ text }) => DIGIT.test(text));
  return leak && `"${leak.text}" shows in the ${leak.event.type} that ends at ${leak.event.end}`;
}

test('the checker for G12 finds the digits when nothing redacts them', () => {
  const seeds = Array.from({ length: 12 }, (_, index) => index + 1);
  expect(seeds.some((seed) => noDigitShows(simulate({ ...withNumbers(seed), text: undefined })))).toBe(true);
});

test(`G12 holds for ${count} seeds, and other words still come through`, { timeout: 0 }, async () => {
  const failures: string[] = [];
  const seen = new Set<string>();
  for (let seed = first; seed < first + count && failures.length < 20; seed++) {
    const trace = simulate(withNumbers(seed));
    const leak = noDigitShows(trace);
    if (leak) failures.push(`SEED=${seed} npm run simulate  # G12: ${leak}`);
    for (const { text } of textsOf(trace)) seen.add(text);
    if (seed % 100 === 0) await setImmediate();
  }
  expect(failures.join('\n')).toBe('');
  if (count >= 100) expect([...seen]).toEqual(expect.arrayContaining(['tango', '[CREDIT_CARD_1]', '[SSN_1]']));
});
