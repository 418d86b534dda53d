import { expect, test } from 'vitest';
import { mix, noise } from '../../scripts/accuracy/noise.js';
import { callOf, over } from '../../scripts/accuracy/scenes.js';
import { turnsIn, verdictsOn } from '../../scripts/accuracy/verdicts.js';
import { clip, SAMPLE_RATE } from '../support/speech.js';

const three = clip('three-turns');
const call = callOf(
  three.phrases.map(({ text, start, end }) => ({
    text,
    samples: three.samples.subarray(Math.round(start * SAMPLE_RATE), Math.round(end * SAMPLE_RATE)),
  })),
);
const crowded = over(call, clip('no-pause').samples, 20);
const loud = clip('one-turn').samples;
const quiet = (samples: Int16Array, gainDb: number) => mix(samples, gainDb, noise('white', -90, samples.length));

test("a voice 20 dB under the caller's holds no turn open", () => {
  const found = turnsIn(verdictsOn(crowded).letters, 300);
  expect(found).toHaveLength(3);
  for (const [index, { end }] of call.turns.entries()) expect(Math.abs(found[index].end - end)).toBeLessThan(0.45);
});

test('hiss that outlasts a word, far under it, hardly delays the endpoint', () => {
  const { samples, phrases } = clip('one-turn');
  const audio = [new Int16Array(SAMPLE_RATE), samples, Int16Array.from(noise('pink', -52, SAMPLE_RATE))];
  expect(turnsIn(verdictsOn(audio).letters, 300)[0].end - 1 - phrases[0].end).toBeLessThan(0.16);
});

test('the fainter voice is still forwarded', () => {
  const forwarded = (live: boolean) => verdictsOn(crowded, { live }).letters.replaceAll('S', '?');
  expect(forwarded(true)).toBe(forwarded(false));
});

test('in a file, both voices are speech', () => {
  expect(turnsIn(verdictsOn(crowded, { live: false }).letters, 300)).toHaveLength(1);
});

test('a caller alone is judged as by energy', () => {
  const byEnergy = turnsIn(verdictsOn(three.samples, { live: false }).letters, 300);
  expect(turnsIn(verdictsOn(three.samples).letters, 300)).toEqual(
    byEnergy.map(({ start, end }) => ({ start, end: expect.closeTo(end, 1) })),
  );
});

test('a caller who is 30 dB quieter after a pause has a turn of their own', () => {
  const audio = [loud, quiet(new Int16Array(SAMPLE_RATE), 0), quiet(loud, -30)];
  const [, second] = turnsIn(verdictsOn(audio).letters, 300);
  expect(second.end - second.start).toBeGreaterThan(2.2);
});

test('a caller who drops by 20 dB in mid-speech becomes the level again', () => {
  const { samples } = clip('no-pause');
  const { letters } = verdictsOn([loud, quiet(samples, -20), quiet(samples, -20)]);
  const last = turnsIn(letters, 300).at(-1);
  expect(last?.start).toBeLessThan(18);
  expect(last?.end).toBeGreaterThan(letters.length / 100 - 1);
});
