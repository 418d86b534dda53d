import './seams.js';
import { expect, test } from 'vitest';
import { FLEET_CHECKERS } from './checkers.js';
import { planOf } from './plan.js';
import { type Run, simulateFleet } from './simulate.js';
import { SITUATIONS } from './situations.js';

const first = Number(process.env.SEED ?? 1);
const count = Number(process.env.SEEDS ?? (process.env.SEED ? 1 : 15));

const violations = (run: Run) =>
  Object.entries(FLEET_CHECKERS).flatMap(([guarantee, check]) => {
    const violation = check(run);
    return violation ? [`${guarantee}: ${violation}`] : [];
  });

for (const { about, wishes, occurs } of SITUATIONS) {
  test(`the guarantees hold when ${about}`, async () => {
    let occurred = 0;
    for (const [seed, setup] of (['offline', 'streaming', 'streaming'] as const).entries()) {
      const run = await simulateFleet(planOf(seed + 1, { setup, ...wishes }));
      expect(violations(run)).toEqual([]);
      occurred += Number(occurs(run));
    }
    expect(occurred, 'the runs that brought the situation about').toBeGreaterThan(0);
  });
}

test(`G1 to G7, G10 and G13 hold, and every request ends, in ${count} fleets`, { timeout: 0 }, async () => {
  const failures: string[] = [];
  const seen = { resumes: 0, failovers: 0, borrowedCheckpoints: 0 };
  for (let seed = first; seed < first + count && failures.length < 20; seed++) {
    const run = await simulateFleet(planOf(seed));
    const replay = `SEED=${seed} npm run simulate`;
    failures.push(
      ...violations(run).map((violation) => `${replay}  # ${run.plan.weather} ${run.plan.setup}, ${violation}`),
    );
    for (const { resumes, events } of run.callers) {
      seen.resumes += resumes;
      seen.failovers += events.filter(({ type }) => type === 'failover').length;
    }
    seen.borrowedCheckpoints += run.borrowing.tried;
  }
  expect(failures.join('\n')).toBe('');
  // Otherwise some checker had nothing to judge.
  if (count >= 15) expect(Object.keys(seen).filter((what) => seen[what] === 0)).toEqual([]);
});
