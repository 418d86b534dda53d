import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { mix, noise } from '../../scripts/accuracy/noise.js';
import { turnEventsOn, verdictsOn } from '../../scripts/accuracy/verdicts.js';
import { LineDetector } from '../../src/voice/line-detector.js';
import { resample } from '../audio/support.js';
import { clip, SAMPLE_RATE } from '../support/speech.js';

const three = clip('three-turns');
const word = clip('one-word').samples;
const room = (seconds: number) => noise('pink', -75, seconds * SAMPLE_RATE);
/** Half a second into two seconds of a quiet room. */
const alone = (sound: ArrayLike<number>, gainDb = 0) => mix(Int16Array.from(sound), gainDb, room(2), SAMPLE_RATE / 2);
const startsOf = (audio: Int16Array | Int16Array[], sampleRate?: number) => turnEventsOn(audio, { sampleRate }).starts;

const breath = noise('pink', -30, 0.6 * SAMPLE_RATE).map((sample, at) => sample * Math.sin((Math.PI * at) / 9600));
const knock = noise('white', -12, 0.2 * SAMPLE_RATE).map(
  (sample, at) => (sample + 9000 * Math.sin(at / 6)) * Math.exp(-at / 200),
);
const gatedHiss = [new Int16Array(SAMPLE_RATE), Int16Array.from(noise('white', -72, SAMPLE_RATE))];

describe('speech starts', () => {
  test.each([8000, 16_000, 44_100])('once for each turn, where the turn begins, at %i Hz', (rate) => {
    const starts = startsOf(rate === SAMPLE_RATE ? three.samples : resample(three.samples, SAMPLE_RATE, rate), rate);
    expect(starts).toHaveLength(3);
    for (const [index, { start }] of three.phrases.entries()) {
      expect(Math.abs(starts[index].at - start)).toBeLessThan(0.1);
      expect(starts[index].toldAt - start).toBeLessThan(0.3);
    }
  });

  test.each([
    ['25 dB down', -25, -90],
    ['in loud noise', 0, -33],
  ])('for a caller %s', (_, gainDb, dbfs) => {
    expect(startsOf(mix(three.samples, gainDb, noise('white', dbfs, three.samples.length)))).toHaveLength(3);
  });

  test.each([
    ['hiss after digital silence', gatedHiss],
    ['a breath', alone(breath)],
    ['a knock', alone(knock)],
    ['rumble', alone(noise('rumble', -20, SAMPLE_RATE / 2))],
  ])('not for %s, which the model is still given', (_, audio) => {
    expect(startsOf(audio)).toEqual([]);
    expect(verdictsOn(audio).letters).toContain('SS');
  });

  test("not for a voice far under the caller's, though a pause lies between", () => {
    expect(startsOf([alone(word, 6), alone([]), alone(word, -32)])).toHaveLength(1);
    expect(startsOf([alone(word, 6), alone([]), alone(word, -15)])).toHaveLength(2);
  });

  test('not for a breath that follows the end of a turn', () => {
    const turn = mix(word, 0, room(word.length / SAMPLE_RATE), 0);
    expect(startsOf([room(1), turn, room(0.3), alone(breath)])).toHaveLength(1);
  });

  test('with the word, and not with the hiss that runs into it', () => {
    const [start, other] = startsOf([...gatedHiss, word]);
    expect([Math.abs(start.at - 2) < 0.2, other]).toEqual([true, undefined]);
  });

  test('at the same frame however the audio is split', () => {
    const audio = alone(word);
    const voiced = (cuts: number[]) => {
      const detector = new LineDetector({ sampleRate: SAMPLE_RATE, live: true, model: null, later() {} });
      const flags: unknown[] = [];
      for (const [index, from] of cuts.entries()) {
        detector.push(audio.subarray(from, cuts[index + 1]), (_, flag) => flags.push(flag));
      }
      return flags;
    };
    const property = fc.property(fc.array(fc.nat(audio.length), { maxLength: 300, size: 'max' }), (positions) => {
      expect(voiced([0, ...positions.sort((a, b) => a - b)])).toEqual(voiced([0]));
    });
    fc.assert(property, { seed: 7, numRuns: 20 });
  });
});
