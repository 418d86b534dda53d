import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { mix, type NoiseName, noise } from '../../scripts/accuracy/noise.js';
import { EnergyDetector } from '../../src/voice/energy-detector.js';
import { join, resample } from '../audio/support.js';
import { clip, SAMPLE_RATE } from '../support/speech.js';

const LETTERS = { floor: '.', doubt: '?', speech: 'S' };
const NOTHING = new Int16Array(0);

/** One letter for each 10 ms. */
function judge(blocks: Int16Array | Int16Array[], rate = SAMPLE_RATE) {
  const detector = new EnergyDetector(rate);
  let verdicts = '';
  for (const block of [blocks].flat()) {
    detector.push(block, (activity) => {
      verdicts += LETTERS[activity];
    });
  }
  return verdicts;
}

/** The stretches of speech that pauses of this length divide, in seconds. */
const turns = (verdicts: string, pauseMs: number) =>
  [...verdicts.matchAll(new RegExp(`S([^S]{0,${pauseMs / 10 - 1}}S)*`, 'g'))].map((match) => ({
    start: match.index / 100,
    end: (match.index + match[0].length) / 100,
  }));

const room = (name: NoiseName, dbfs: number, seconds: number) =>
  mix(NOTHING, 0, noise(name, dbfs, seconds * SAMPLE_RATE));
const over = (speech: Int16Array, gainDb: number, name: NoiseName, dbfs: number) =>
  mix(speech, gainDb, noise(name, dbfs, speech.length));

function expectPhrases(verdicts: string, phrases: { start: number; end: number }[], slackSeconds: number) {
  const found = turns(verdicts, 300);
  expect(found).toHaveLength(phrases.length);
  for (const [index, { start, end }] of phrases.entries()) {
    expect(Math.abs(found[index].start - start)).toBeLessThan(slackSeconds);
    expect(end - found[index].end).toBeLessThan(slackSeconds);
    // Any more would delay an endpoint.
    expect(found[index].end - end).toBeLessThan(0.03);
  }
}

describe('speech', () => {
  const { samples, phrases } = clip('three-turns');

  test.each([
    ['as it is', samples, 0.05],
    ['30 dB down', over(samples, -30, 'white', -200), 0.05],
    ['30 dB down on a DC offset', mix(samples, -30, new Float32Array(samples.length).fill(3000)), 0.05],
    ['30 dB down in noise', over(samples, -30, 'pink', -70), 0.1],
    ['20 dB down in hum as loud as itself', over(samples, -20, 'hum50', -42), 0.15],
    ['in loud noise', over(samples, 0, 'white', -38), 0.1],
  ])('%s is found where it lies, with no hangover', (_, audio, slackSeconds) => {
    expectPhrases(judge(audio), phrases, slackSeconds);
  });

  test.each([8000, 48_000])('is found at %i Hz', (rate) => {
    expectPhrases(judge(resample(samples, SAMPLE_RATE, rate), rate), phrases, 0.1);
  });

  test('pauses of 640 and 480 ms do not reach 700', () => {
    const verdicts = judge(clip('short-pauses').samples);
    expect([turns(verdicts, 700).length, turns(verdicts, 450).length]).toEqual([1, 3]);
  });

  test.each([0, 0.1, 0.2])('that starts %f s before the stream does is never floor at first', (seconds) => {
    const verdicts = judge(clip('one-word').samples.subarray(seconds * SAMPLE_RATE));
    expect(verdicts).toMatch(/^[?S]{25}/);
    expect(verdicts).toContain('SSSSS');
  });

  test.each([
    [0, -200],
    [-30, -70],
  ])('with no pause does not become the floor (%i dB, noise at %i dBFS)', (gainDb, dbfs) => {
    expect(turns(judge(over(clip('no-pause').samples, gainDb, 'white', dbfs)), 300)).toHaveLength(1);
  });

  test('from a quiet speaker is heard straight after a loud one', () => {
    const { samples: turn } = clip('one-turn');
    const quiet = judge([turn, over(turn, -30, 'white', -200)]).slice(310);
    expect(turns(quiet, 300)).toHaveLength(1);
    expect(quiet.replaceAll(/[^S]/g, '').length).toBeGreaterThan(0.7 * quiet.length);
  });

  test('between stretches of digital silence is found', () => {
    const zeros = new Int16Array(2 * SAMPLE_RATE);
    const verdicts = judge([zeros, clip('one-word').samples, zeros]);
    expectPhrases(verdicts, [{ start: 2, end: 2.7 }], 0.05);
    expect(verdicts).toMatch(/^\.{200}[^.].*\.{195}$/);
  });

  test('is judged the same however it is split', () => {
    const start = samples.subarray(0, 2 * SAMPLE_RATE);
    const property = fc.property(fc.array(fc.nat(start.length)), (positions) => {
      const cuts = [0, ...positions.sort((a, b) => a - b)];
      expect(judge(cuts.map((from, index) => start.subarray(from, cuts[index + 1])))).toBe(judge(start));
    });
    fc.assert(property, { seed: 3, numRuns: 20 });
  });
});

describe('noise', () => {
  test.each(['white', 'pink', 'rumble', 'hum50', 'hum60'] as const)('steady %s is floor at any level', (name) => {
    for (const dbfs of [-90, -25]) expect(judge(room(name, dbfs, 10))).toMatch(/^[?.]{25}\.+$/);
  });

  test('that swells and fades by 3 dB is floor', () => {
    const swelling = room('pink', -45, 20).map((sample, at) => sample * (1 + 0.17 * Math.sin(at / SAMPLE_RATE)));
    expect(judge(swelling)).toMatch(/^\?{25}\.+$/);
  });

  test('when it starts loudly after speech, it is floor within 1.7 s, and stays so', () => {
    const { samples } = clip('one-turn');
    expect(judge([samples, room('white', -20, 5)]).slice(274 + 170)).toMatch(/^\.+$/);
  });

  test('that falls is followed at once, so that quiet speech after it is heard', () => {
    const { samples, phrases } = clip('one-turn');
    expectPhrases(judge([room('white', -30, 3), over(samples, -30, 'white', -80)]).slice(300), phrases, 0.1);
  });

  test('that loses a packet is not speech when it comes back', () => {
    expect(judge(room('pink', -45, 4).fill(0, 32_000, 32_960))).not.toContain('S');
  });

  test.each([0, 60, 150])('a click %i samples into a frame is doubt, not speech', (offset) => {
    const click = room('white', -12, 0.005);
    const verdicts = judge(
      join([room('pink', -65, 1), room('pink', -65, 1).subarray(0, offset), click, room('pink', -65, 1)]),
    );
    expect(verdicts.slice(25)).toMatch(/^\.+\?[?.]+$/);
  });
});
