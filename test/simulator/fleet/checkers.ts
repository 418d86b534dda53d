import { CHECKERS } from '../checkers.js';
import type { Trace } from '../trace.js';
import { channelsOf, type Plan } from './plan.js';
import type { Run } from './simulate.js';

/** A call's bound allows for finding that an engine has frozen. An upload's allows for the calls, which come first. */
const LONGEST_WAIT_MS = { call: 4000, upload: 200_000 };
const SECOND_PASS_TIMEOUT_MS = 1500;

type Checker = (run: Run) => string | undefined;

/** Each gives the first way in which a run broke its guarantee, or nothing. */
export const FLEET_CHECKERS: Record<string, Checker> = {
  ...Object.fromEntries(['G1', 'G2', 'G3', 'G4'].map((name) => [name, forEachClient(CHECKERS[name])])),
  G5: withinLimits,
  G6: ({ leftovers }) => (leftovers.length > 0 ? `15 s after the last client: ${leftovers.join(', ')}` : undefined),
  G7: billedOnce,
  ends: everyRequestEnds,
  G13: ({ fleet }) => fleet.unruly[0],
  G10: (run) => nobodyKeptOut(run) ?? nobodyKeptWaiting(run) ?? secondPassesKept(run) ?? nothingOverheard(run),
  log: noErrorLogged,
};

function forEachClient(check: (trace: Trace, run: Run) => string | undefined): Checker {
  return (run) => {
    for (const [part, trace] of run.traces) {
      const violation = check(trace, run);
      if (violation) return `${part.name}, channel ${part.channel}: ${violation}`;
    }
  };
}

const hadOutage = ({ faults }: Plan) => faults.some(({ kind }) => kind === 'pauseStore' || kind === 'startInOutage');

function everyRequestEnds({ fleet, callers }: Run) {
  const stuck = fleet.stays.find(({ host, untilMs }) => host.state !== 'dead' && untilMs === Infinity);
  if (stuck) return `${stuck.part.name} was admitted at ${Math.round(stuck.fromMs)} ms, and never ended`;
  const waiting = callers.find(({ outcome }) => outcome === 'running');
  return waiting && `${waiting.part.name} was never served`;
}

/** A client owes for each channel's audio, less the gaps that it was told of. */
function billedOnce({ plan, fleet, billedSamples }: Run) {
  for (const [{ part, events, channels }, billed] of billedSamples) {
    const gaps = events.flatMap((event) => (event.type === 'final' ? event.gaps : []));
    const owed = gaps.reduce(
      (left, { start, end }) => left - (end - start),
      channels.length * part.scenario.speech.length,
    );
    // What a gateway had to hold through an outage of the store dies with it.
    const { host, reported } = fleet.stays.findLast((stay) => stay.part === part) ?? {};
    const unwritten = billed < owed && hadOutage(plan) && host?.state === 'dead' && !reported;
    if (billed !== owed && !unwritten) return `${part.name} was billed for ${billed} samples, not ${owed}`;
  }
}

/** A gateway that leaves while the store is paused logs the usage that it holds. */
function noErrorLogged({ plan, fleet }: Run) {
  return fleet.loggedErrors.find((line) => !(hadOutage(plan) && line.startsWith('usage was not written')));
}

function withinLimits({ plan, fleet: { most } }: Run) {
  if (most.connectionsOverLimit > 0) return `an engine had ${most.connectionsOverLimit} connections too many`;
  if (most.greedyStreams > plan.greedyStreams)
    return `a tenant had ${most.greedyStreams} of ${plan.greedyStreams} streams`;
}

function nobodyKeptOut({ plan, refusals }: Run) {
  const { engines, slotsEach, reserve } = plan;
  const slots = engines * slotsEach;
  const unfair = refusals.find(
    ({ part, rightfullyHeld }) =>
      part.kind === 'upload' || rightfullyHeld + channelsOf(plan, part).length <= slots - reserve,
  );
  if (!unfair) return;
  const { part, atMs, rightfullyHeld } = unfair;
  return `${part.name} was refused at ${Math.round(atMs)} ms, with calls in ${rightfullyHeld} of ${slots - reserve} slots`;
}

function nobodyKeptWaiting(run: Run) {
  if (run.plan.weather === 'harsh') return;
  return run.plan.setup === 'offline' || run.plan.setup === 'fallback' ? answersPrompt(run) : streamsHeardPromptly(run);
}

/** The finals of the modest tenant's calls that answer a mark, with how long each took. */
function modestAnswers({ callers }: Run) {
  return callers
    .filter(({ part }) => part.tenant === 'modest' && part.kind === 'call')
    .flatMap(({ part, events }) =>
      events.flatMap((event) => {
        if (event.type !== 'final' || !event.timing) return [];
        const { activeAt, answeredAt } = event.timing;
        const what = `${part.name} waited ${Math.round(answeredAt - activeAt)} ms, from ${Math.round(activeAt)} ms,`;
        return { ...event, tookMs: answeredAt - activeAt, what };
      }),
    );
}

function answersPrompt(run: Run) {
  const late = modestAnswers(run).find(({ tookMs }) => tookMs > LONGEST_WAIT_MS.call);
  return late && `${late.what} for an answer`;
}

function secondPassesKept(run: Run) {
  if (run.plan.setup !== 'secondPass' || run.plan.weather !== 'calm') return;
  const timedOut = ({ source, words, tookMs }) =>
    source === 'stream' && words.length > 0 && tookMs >= SECOND_PASS_TIMEOUT_MS;
  const unrevised = modestAnswers(run).find(timedOut);
  return unrevised && `${unrevised.what} and got no second pass`;
}

function streamsHeardPromptly({ plan, fleet }: Run) {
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
