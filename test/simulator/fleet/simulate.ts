import { talliesOf } from '../../../src/backend/sharing/tallies.js';
import { MS_PER_SAMPLE } from '../scenario.js';
import type { Trace } from '../trace.js';
import { Caller } from './caller.js';
import { Fleet, POOL } from './fleet.js';
import { Link } from './link.js';
import type { Part, Plan } from './plan.js';
import { World } from './world.js';

const LONGEST_RUN_MS = 600_000;
const FREE_AGAIN_MS = 15_000;
/** A stream counts as idle this long after it connects or last sends audio, with time for the gateways to notice. */
const IDLE_AFTER_MS = { connecting: 900, speaking: 2400 };

/** A modest call that was refused for want of room. */
export interface Refusal {
  readonly part: Part;
  readonly atMs: number;
  /** The slots that it had no claim to: those of calls, and of canaries. */
  readonly rightfullyHeld: number;
}

export type Run = Awaited<ReturnType<typeof play>>;

/** Plays a plan's clients and faults against real gateways, and waits for them to let go of everything. */
export function simulateFleet(plan: Plan) {
  const world = new World(plan.seed);
  return world.inside(() => play(world, plan));
}

async function play(world: World, plan: Plan) {
  const { clock } = world;
  const fleet = new Fleet(world, plan);
  await world.runUntil(() => fleet.gateways.every(({ gateway }) => gateway), LONGEST_RUN_MS);
  await world.runUntil(() => false, 3000);

  const refusals: Refusal[] = [];
  const callers = plan.parts.map(
    (part) =>
      new Caller(fleet, part, (code) => {
        const counts = code === 'NO_CAPACITY' && part.tenant === 'modest' && clock.now > fleet.troubledUntilMs;
        if (counts) refusals.push({ part, atMs: clock.now, rightfullyHeld: rightfullyHeld(fleet, part) });
      }),
  );
  let finished = false;
  for (const fault of plan.faults) clock.after(fault.atMs, () => finished || fleet.inject(fault));
  const borrowing = { tried: 0, admitted: 0 };
  clock.after(12_000, () => borrowCheckpoint(fleet, callers, borrowing));

  const over = ({ outcome }: Caller) => outcome !== 'running';
  const hangUpMutes = () => {
    const waiting = callers.filter(({ part }) => part.kind !== 'mute' && part.tenant === 'modest');
    if (!waiting.every(over)) return clock.after(1000, hangUpMutes);
    for (const caller of callers) if (caller.part.kind === 'mute') caller.hangUp();
  };
  hangUpMutes();
  await world.runUntil(() => callers.every(over), LONGEST_RUN_MS);
  finished = true;
  // A paused store still runs the renewals that a dead gateway had sent.
  await world.runUntil(() => !fleet.storePaused, LONGEST_RUN_MS);
  await world.runUntil(() => false, FREE_AGAIN_MS);

  const legs = fleet.engines.flatMap((engine) => engine.legs);
  const traces = new Map<Caller, Trace>();
  for (const caller of callers.filter(({ outcome }) => outcome !== 'cutOff')) {
    const { part, events, tag } = caller;
    const usage = await fleet.store.labelledUsage(new Date(Date.now()).toISOString().slice(0, 7), part.tenant);
    const audioMs = usage.filter(({ tags }) => tags.includes(tag)).reduce((sum, row) => sum + row.audioMs, 0);
    const own = legs.filter(({ parts }) => parts.has(part));
    traces.set(caller, {
      scenario: part.scenario,
      events,
      legs: [own],
      jobs: [],
      metered: audioMs / MS_PER_SAMPLE,
    } as Trace);
  }
  return { plan, fleet, callers, traces, legs, refusals, borrowing, leftovers: await leftoversOf(fleet) };
}

function rightfullyHeld({ stays, engines, world }: Fleet, asking: Part) {
  const nowMs = world.clock.now;
  const calls = stays.filter(({ part, fromMs, untilMs, audioAtMs }) => {
    if (part.kind === 'upload' || part === asking || untilMs < nowMs - 100) return false;
    const idle = nowMs > fromMs + IDLE_AFTER_MS.connecting && nowMs > audioAtMs + IDLE_AFTER_MS.speaking;
    return part.tenant === asking.tenant || !idle;
  });
  const canaries = engines.flatMap(({ dialled }) => [...dialled]).filter(({ canary }) => canary);
  return calls.length + canaries.length;
}

/** The greedy tenant tries to resume the other's session, whose checkpoint holds its last words. */
function borrowCheckpoint(fleet: Fleet, callers: Caller[], borrowing: { tried: number; admitted: number }) {
  const owner = callers.find(({ part, sealed }) => part.tenant === 'modest' && sealed);
  if (!owner) return;
  borrowing.tried++;
  const part = { ...owner.part, tenant: 'greedy' } as const;
  const link: Link = new Link(
    fleet,
    fleet.gateways[0],
    part,
    { tag: 'borrowed', resume: owner.sealed },
    {
      opened() {
        borrowing.admitted++;
        link.abandon();
      },
      event() {},
      closed() {},
    },
  );
}

async function leftoversOf({ store, engines, gateways }: Fleet) {
  const { idle, idleOf, filesOn, claims, uploads, fileQueues } = talliesOf(POOL);
  const held: [string, number][] = [['sessions', (await store.sessions(null)).length]];
  for (const { url, dialled } of engines)
    held.push([`legs to ${url}`, [...dialled].filter(({ canary }) => !canary).length]);
  for (const name of [idle, idleOf('greedy'), claims, uploads, fileQueues, ...engines.map(({ url }) => filesOn(url))]) {
    held.push([name, (await store.occupancy([name]))[0]]);
  }
  for (const { gateway } of gateways.filter(({ gateway }) => gateway)) {
    held.push(['streams', gateway.streams.size], ['buffered bytes', gateway.budget.bytes]);
  }
  // Each gateway may be in the middle of a canary.
  for (const { url } of engines) held.push([`slots of ${url}`, (await store.occupancy([url]))[0] - gateways.length]);
  return held.filter(([, count]) => count > 0).map(([what, count]) => `${count} ${what}`);
}
