import { CHECKERS } from '../checkers.js';
import type { Trace } from '../trace.js';
import type { Run } from './simulate.js';

/** A call's bound allows for finding that an engine has frozen. An upload's allows for the calls, which come first. */
const LONGEST_WAIT_MS = { call: 4000, upload: 200_000 };

type Checker = (run: Run) => string | undefined;

/** Each gives the first way in which a run broke its guarantee, or nothing. */
export const FLEET_CHECKERS: Record<string, Checker> = {
  ...Object.fromEntries(['G1', 'G2', 'G3', 'G4'].map((name) => [name, forEachClient(CHECKERS[name])])),
  G5: withinLimits,
  G6: ({ leftovers }) => (leftovers.length > 0 ? `15 s after the last client: ${leftovers.join(', ')}` : undefined),
  G7: forEachClient(billedOnce),
  G10: (run) => nobodyKeptOut(run) ?? nobodyKeptWaiting(run) ?? nothingOverheard(run),
  log: noErrorLogged,
};

function forEachClient(check: (trace: Trace, run: Run) => string | undefined): Checker {
  return (run) => {
    for (const [{ part }, trace] of run.traces) {
      const violation = check(trace, run);
      if (violation) return `${part.name}: ${violation}`;
    }
  };
}

/**
 * A bill never shrinks, so audio that was decoded and written, and only later given up, stays on it. A gateway that
 * dies while the store is paused takes what it had not written with it.
 */
function billedOnce(trace: Trace, { plan, fleet }: Run) {
  const gaps = trace.events.flatMap((event) => (event.type === 'final' ? event.gaps : []));
  const { length } = trace.scenario.speech;
  const owed = gaps.reduce((left, { start, end }) => left - (end - start), length);
  const { host } = fleet.stays.findLast(({ part }) => part.scenario === trace.scenario) ?? {};
  const unwritten = host?.state === 'dead' && plan.faults.some(({ kind }) => kind === 'pauseStore');
  return trace.metered <= length && (trace.metered > owed || unwritten) ? undefined : CHECKERS.G7(trace);
}

/** A gateway that leaves while the store is paused logs the usage that it holds. */
function noErrorLogged({ plan, fleet }: Run) {
  const paused = plan.faults.some(({ kind }) => kind === 'pauseStore');
  return fleet.loggedErrors.find((line) => !(paused && line.startsWith('usage was not written')));
}

function withinLimits({ plan, fleet: { most } }: Run) {
  if (most.connections > plan.slotsEach)
    return `an engine of ${plan.slotsEach} slots had ${most.connections} connections`;
  if (most.greedyStreams > plan.greedyStreams)
    return `a tenant had ${most.greedyStreams} of ${plan.greedyStreams} streams`;
}

function nobodyKeptOut({ plan: { engines, slotsEach }, refusals }: Run) {
  const slots = engines * slotsEach;
  const reserve = engines > 1 ? Math.min(Math.floor(slots / 4), slotsEach) : 0;
  const unfair = refusals.find(
    ({ part, rightfullyHeld }) => part.kind === 'upload' || rightfullyHeld < slots - reserve,
  );
  if (!unfair) return;
  const { part, atMs, rightfullyHeld } = unfair;
  return `${part.name} was refused at ${Math.round(atMs)} ms, with calls in ${rightfullyHeld} of ${slots - reserve} slots`;
}

function nobodyKeptWaiting({ plan, fleet }: Run) {
  if (plan.weather === 'harsh') return;
  for (const { name, kind, base, scenario } of plan.parts.filter(({ tenant }) => tenant === 'modest')) {
    const { words, length } = scenario.speech;
    for (const { start } of words) {
      const heardAtMs = Math.min(...fleet.engines.map(({ heardAtMs }) => heardAtMs.get(base + start + 1) ?? Infinity));
      // Audio goes to an engine only when a window is complete.
      const dueAtMs = fleet.arrivedAtMs[base + Math.min(start + 1 + plan.model.timing.window, length)];
      if (heardAtMs - dueAtMs > LONGEST_WAIT_MS[kind]) {
        return `${name} waited ${Math.round(heardAtMs - dueAtMs)} ms for an engine, from ${Math.round(dueAtMs)} ms`;
      }
    }
  }
}

function nothingOverheard({ callers, legs, borrowing }: Run) {
  if (borrowing.admitted > 0) return "a tenant resumed another's session";
  if (legs.some(({ parts }) => parts.size > 1)) return "one leg carried two clients' audio";
  for (const { part, events } of callers) {
    const foreign = part.tenant === 'greedy' ? /[a-z]{3}/i : /\p{Script=Han}/u;
    const word = events
      .flatMap((event) => ('words' in event ? event.words : []))
      .find(({ text }) => foreign.test(text));
    if (word) return `${part.name} was sent the other tenant's word "${word.text}"`;
  }
}
