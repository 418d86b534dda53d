import './seams.js';
import { expect, test } from 'vitest';
import { FLEET_CHECKERS } from './checkers.js';
import { type Plan, planOf, type Wishes } from './plan.js';
import { simulateFleet } from './simulate.js';

const first = Number(process.env.SEED ?? 1);
const count = Number(process.env.SEEDS ?? (process.env.SEED ? 1 : 15));

async function violations(plan: Plan) {
  const run = await simulateFleet(plan);
  return Object.entries(FLEET_CHECKERS).flatMap(([guarantee, check]) => {
    const violation = check(run);
    return violation ? [`${guarantee}: ${violation}`] : [];
  });
}

const crowded = {
  weather: 'mild',
  engines: 2,
  slotsEach: 4,
  clients: { 'greedy mute': 10, 'modest call': 4 },
} as const;

test.for<[string, Wishes]>([
  [
    "an upload is served on a pool that another tenant's idle streams have filled",
    { weather: 'calm', engines: 1, slotsEach: 2, clients: { 'greedy mute': 2, 'modest upload': 1 } },
  ],
  [
    "calls whose engine dies are given the slots of another tenant's idle streams",
    { ...crowded, faults: [{ kind: 'killEngine', atMs: 10_000, lengthMs: 10_000, target: 0 }] },
  ],
  [
    'so are calls whose engine freezes',
    { ...crowded, faults: [{ kind: 'freezeEngine', atMs: 10_000, lengthMs: 10_000, target: 0 }] },
  ],
  [
    "calls keep their places while the store is down and another tenant's streams and uploads press in",
    {
      ...{ weather: 'mild', engines: 2, slotsEach: 8 },
      clients: { 'greedy mute': 30, 'greedy upload': 12, 'modest call': 6 },
      faults: [{ kind: 'pauseStore', atMs: 500, lengthMs: 30_000, target: 0 }],
    },
  ],
])('G10: %s', async ([, wishes]) => {
  for (const seed of [1, 2, 3]) expect(await violations(planOf(seed, wishes))).toEqual([]);
});

test(`G1 to G7 and G10 hold in ${count} fleets`, { timeout: 0 }, async () => {
  const failures: string[] = [];
  for (let seed = first; seed < first + count && failures.length < 20; seed++) {
    const plan = planOf(seed);
    const found = await violations(plan);
    failures.push(...found.map((violation) => `SEED=${seed} npm run simulate  # ${plan.weather}, ${violation}`));
  }
  expect(failures.join('\n')).toBe('');
});
