import { RATE } from '../scenario.js';
import type { Part, Wishes } from './plan.js';
import type { Run } from './simulate.js';

interface Situation {
  readonly about: string;
  readonly wishes: Wishes;
  occurs(run: Run): boolean;
}

const FAULT_AT_MS = 10_000;
const lasting = (kind: Wishes['faults'][0]['kind'], lengthMs: number, atMs = FAULT_AT_MS) => [
  { kind, atMs, lengthMs, target: 0 },
];
const crowded = {
  weather: 'mild',
  engines: 2,
  slotsEach: 4,
  clients: { 'greedy mute': 10, 'modest call': 4 },
} as const;

const staysOf = ({ fleet }: Run, kind: Part['kind']) => fleet.stays.filter(({ part }) => part.kind === kind);
const mutesAt = (run: Run, atMs: number) =>
  staysOf(run, 'mute').filter(({ fromMs, untilMs }) => fromMs < atMs && atMs < untilMs).length;

/** A call was moved off its engine, while idle streams alone were enough to fill the other. */
const stranded = (run: Run) =>
  mutesAt(run, FAULT_AT_MS) >= run.plan.slotsEach &&
  run.callers.some(({ part, events }) => part.kind === 'call' && events.some(({ type }) => type === 'failover'));

/** Situations that once lost words or kept a tenant out. Each is built by its wishes, whatever the generator does. */
export const SITUATIONS: Situation[] = [
  {
    about: "an upload comes to a pool that another tenant's idle streams have filled",
    wishes: { weather: 'calm', engines: 1, slotsEach: 2, clients: { 'greedy mute': 2, 'modest upload': 1 } },
    occurs: (run) => staysOf(run, 'upload').some(({ fromMs }) => mutesAt(run, fromMs) === 2),
  },
  {
    about: "calls lose their engine, and another tenant's idle streams fill the other",
    wishes: { ...crowded, faults: lasting('killEngine', 10_000) },
    occurs: stranded,
  },
  {
    about: "their engine freezes, and another tenant's idle streams fill the other",
    wishes: { ...crowded, faults: lasting('freezeEngine', 10_000) },
    occurs: stranded,
  },
  {
    about: "the store is down, and another tenant's streams and uploads press in on calls",
    wishes: {
      ...{ weather: 'mild', engines: 2, slotsEach: 8 },
      clients: { 'greedy mute': 30, 'greedy upload': 12, 'modest call': 6 },
      faults: lasting('pauseStore', 30_000, 500),
    },
    // A call that closes its leg leaves its place at the engine open for a moment.
    occurs: ({ traces }) => [...traces].some(([part, { legs }]) => part.kind === 'call' && legs[0].length > 1),
  },
  {
    about: 'a gateway thaws, and reads resumes that their clients have given up',
    wishes: {
      ...{ weather: 'harsh', engines: 2, slotsEach: 8 },
      clients: { 'modest call': 14 },
      faults: lasting('freezeGateway', 7000),
    },
    occurs: ({ fleet }) => fleet.resumesGivenUp > 0,
  },
  {
    about: 'files have more channels than the pool has slots for files',
    wishes: {
      weather: 'calm',
      engines: 1,
      slotsEach: 4,
      channels: 3,
      longFiles: true,
      clients: { 'greedy upload': 3, 'modest call': 1 },
    },
    occurs: ({ plan }) => plan.parts.some(({ scenario }) => scenario.speech.length > 40 * RATE),
  },
  {
    about: "another tenant's streams race through a pool with a second pass",
    wishes: {
      ...{ weather: 'calm', setup: 'secondPass', engines: 1, slotsEach: 40 },
      offline: { helpers: 1, slotsEach: 8, jobsAtOnce: 1, costMs: 40 },
      clients: { 'greedy rush': 34, 'modest call': 4 },
    },
    // There is more to hear again than the offline engine has time for.
    occurs: ({ callers }) =>
      callers.some(({ events }) =>
        events.some((event) => event.type === 'final' && event.source === 'stream' && event.words.length > 0),
      ),
  },
  {
    about: 'the only engine dies, and calls end with audio given up that was decoded before',
    wishes: {
      ...{ weather: 'harsh', engines: 1, slotsEach: 8 },
      clients: { 'modest call': 8 },
      faults: lasting('killEngine', 40_000, 12_000),
    },
    occurs: ({ callers }) =>
      callers.some(({ events }) => events.some((event) => 'gaps' in event && event.gaps.length > 0)),
  },
  {
    about: 'a gateway starts while the store is down',
    wishes: { weather: 'harsh', clients: { 'modest call': 3 }, faults: lasting('startInOutage', 6000, 2000) },
    occurs: ({ fleet }) => fleet.cameBeforeRules > 0,
  },
];
