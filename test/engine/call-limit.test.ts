import { expect, test } from 'vitest';
import { callLimit, highestCallLimit } from '../../src/engine/offline/call-limit.js';

const plan = { cores: 1, jobsAtOnce: 1, threads: 1 };
/** A talkative call then makes a load of 0.039, and 20 of them fit. */
const CORES_PER_SPEAKER = 0.049;
const limit = (meanCalls: number, load: number, voiceLoad = 0) =>
  callLimit(plan, CORES_PER_SPEAKER, { meanCalls, load, voiceLoad });

test.for([
  ['callers who have only just come are taken to be talkative', 0, 0, 20],
  ['talkative callers make no room', 20, 0.79, 20],
  ['callers who talk less make room for what they leave', 20, 0.6, 25],
  ['silent callers still count as half', 20, 0, 30],
] as const)('%s', ([, meanCalls, load, expected]) => {
  expect(limit(meanCalls, load)).toBe(expected);
});

test('voice vectors take their own load off the limit', () => {
  expect(limit(0, 0.4, 0.4)).toBe(10);
});

test('the engine refuses no connection that it has announced room for', () => {
  let calls = 0;
  while (calls < limit(calls, 0)) calls++;
  expect(calls).toBe(39);
  expect(highestCallLimit(plan, CORES_PER_SPEAKER)).toBeGreaterThanOrEqual(calls);
});
