import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { CHECKERS } from './checkers.js';
import { frozenScenario } from './frozen.js';
import { type Scenario, scenarioOf } from './scenario.js';
import { simulate } from './simulate.js';
import { SITUATIONS, simulateWatched } from './situations.js';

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

test.for(Object.entries(SITUATIONS).map(([name, situation]) => ({ name, ...situation })))(
  'the guarantees hold when $about',
  ({ name, occurs }) => {
    expect(occurs(simulateWatched(frozenScenario(name))), 'the scenario brings its situation about').toBe(true);
    expect(violations(frozenScenario(name))).toEqual([]);
  },
);

test(`G1 to G4, G7 and G9 hold for ${count} seeds`, { timeout: 0 }, async () => {
  const failures: string[] = [];
  for (let seed = first; seed < first + count && failures.length < 20; seed++) {
    failures.push(...violations(scenarioOf(seed)).map((violation) => `SEED=${seed} npm run simulate  # ${violation}`));
    // The runner has to be heard now and then.
    if (seed % 100 === 0) await setImmediate();
  }
  expect(failures.join('\n')).toBe('');
});
