import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { CHECKERS } from './checkers.js';
import { type Scenario, scenarioOf } from './scenario.js';
import { simulate } from './simulate.js';

const first = Number(process.env.SEED ?? 1);
const count = Number(process.env.SEEDS ?? (process.env.SEED ? 1 : 1000));

function violations(scenario: Scenario) {
  try {
    const trace = simulate(scenario);
    return Object.entries(CHECKERS).flatMap(([guarantee, check]) => {
      const violation = check(trace);
      return violation ? [`${guarantee}: ${violation}`] : [];
    });
  } catch (error) {
    return [`threw ${(error as Error).stack}`];
  }
}

test.each([
  [11_270, 'a silenced chunk ends just before a cut in mid-speech'],
  [13_484, 'a Finalize absorbs an endpoint whose padding has gone out'],
  [17_196, 'a replay with no word times meets a repeated word'],
  [19_994, 'a replay spells anew the last of several words that are alike'],
  [41_240, 'a delivered word is spelt anew, and the next repeats it'],
  [42_496, 'a word is put in before the last two, which are alike'],
  [49_064, 'a word with no time of its own is still in doubt at a cut'],
])('seed %i: %s', (seed) => {
  const scenario = scenarioOf(seed);
  const options = { ...scenario.options, answerAhead: false, holdsBack: undefined };
  const faults = scenario.faults.filter(({ kind }) => !['idleRecall', 'jobLost', 'offlineOutage'].includes(kind));
  const streaming = { kind: 'streaming', secondPass: false, verdictDelayMs: 0 } as const;
  expect(violations({ ...scenario, ...streaming, options, faults })).toEqual([]);
});

test(`G1 to G4, G7 and G9 hold for ${count} seeds`, { timeout: 0 }, async () => {
  const failures: string[] = [];
  for (let seed = first; seed < first + count && failures.length < 20; seed++) {
    failures.push(...violations(scenarioOf(seed)).map((violation) => `SEED=${seed} npm run simulate  # ${violation}`));
    // The runner has to be heard now and then.
    if (seed % 100 === 0) await setImmediate();
  }
  expect(failures.join('\n')).toBe('');
});
