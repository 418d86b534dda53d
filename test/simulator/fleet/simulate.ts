import { counterOf, filesOn } from '../../../src/backend/sharing/demand.js';
import { MS_PER_SAMPLE } from '../scenario.js';
import type { Trace } from '../trace.js';
import { Caller } from './caller.js';
import { Fleet, HELPER_POOL, POOL, RULES } from './fleet.js';
import { type Asked, Link } from './link.js';
import { channelsOf, type Part, type Plan } from './plan.js';
import { World } from './world.js';

const LONGEST_RUN_MS = 600_000;
const KNOCK_EVERY_MS = 700;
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
  fleet.gateways[0].host.run(() => void fleet.publishRules());
  await world.runUntil(() => false, 3000);

  const refusals: Refusal[] = [];
  const callers = plan.parts
    .filter(({ channel }) => channel === 0)
    .map(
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
  const knock = () => {
    if (finished) return;
    knockWhileBarred(fleet);
    clock.after(KNOCK_EVERY_MS, knock);
  };
  knock();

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
  const jobs = fleet.engines.flatMap((engine) => engine.jobs);
  const traces = new Map<Part, Trace>();
  const billedSamples = new Map<Caller, number>();
  for (const caller of callers.filter(({ outcome }) => outcome !== 'cutOff')) {
    const { part, tag } = caller;
    const usage = await fleet.store.usage.labelled(new Date(Date.now()).toISOString().slice(0, 7), part.tenant);
    const audioMs = usage.filter(({ tags }) => tags.includes(tag)).reduce((sum, row) => sum + row.audioMs, 0);
    billedSamples.set(caller, audioMs / MS_PER_SAMPLE);
    for (const each of channelsOf(plan, part)) {
      traces.set(each, {
        scenario: each.scenario,
        events: caller.channels[each.channel],
        legs: [legs.filter(({ parts }) => parts.has(each))],
        jobs: jobs.filter((job) => job.part === each) as Trace['jobs'],
      } as Trace);
    }
  }
  return {
    plan,
    fleet,
    callers,
    traces,
    billedSamples,
    legs,
    refusals,
    borrowing,
    leftovers: await leftoversOf(fleet),
  };
}

function rightfullyHeld({ stays, own, world, plan }: Fleet, asking: Part) {
  const nowMs = world.clock.now;
  const calls = stays.filter(({ part, fromMs, untilMs, audioAtMs }) => {
    if (part.kind === 'upload' || part === asking || untilMs < nowMs - 100) return false;
    const idle = nowMs > fromMs + IDLE_AFTER_MS.connecting && nowMs > audioAtMs + IDLE_AFTER_MS.speaking;
    return part.tenant === asking.tenant || !idle;
  });
  const canaries = own.flatMap(({ dialled }) => [...dialled]).filter(({ canary }) => canary);
  return calls.flatMap(({ part }) => channelsOf(plan, part)).length + canaries.length;
}

/** The greedy tenant tries to resume the other's session, whose checkpoint holds its last words. */
function borrowCheckpoint(fleet: Fleet, callers: Caller[], borrowing: { tried: number; admitted: number }) {
  const owner = callers.find(({ part, sealed }) => part.tenant === 'modest' && sealed);
  if (!owner) return;
  borrowing.tried++;
  const part = { ...owner.part, tenant: 'greedy' } as const;
  trespass(fleet, part, { tag: 'borrowed', resume: owner.sealed }, () => borrowing.admitted++);
}

/** A revoked token, or a suspended tenant's, asks to be let in. */
function knockWhileBarred(fleet: Fleet) {
  const { revokedId, suspendedTenant } = RULES;
  const token = fleet.world.random.pick([`eyJ.modest.${revokedId}`, `eyJ.${suspendedTenant}.usual`]);
  trespass(fleet, fleet.plan.parts[0], { tag: 'barred', token }, () => fleet.unruly.push(`${token} was served`));
}

/** A connection that should be refused. */
function trespass(fleet: Fleet, part: Part, asked: Asked, admitted: () => void) {
  const link: Link = new Link(fleet, fleet.world.random.pick(fleet.gateways), part, asked, {
    opened() {
      admitted();
      link.abandon();
    },
    event() {},
    closed() {},
  });
}

async function leftoversOf({ store, engines, gateways }: Fleet) {
  const counters = [POOL, HELPER_POOL].flatMap((pool) => {
    const counter = counterOf(pool);
    const counts = (['uploads', 'fallback', 'claims', 'file-queues', 'idle', 'unheard'] as const).map((count) =>
      counter(count),
    );
    return [
      ...counts,
      counter('idle', 'greedy'),
      counter('unheard', 'greedy'),
      ...engines.map(({ url }) => filesOn(url)),
    ];
  });
  const held: [string, number][] = [['sessions', (await store.sessions(null)).length]];
  for (const { url, dialled } of engines)
    held.push([`legs to ${url}`, [...dialled].filter(({ canary }) => !canary).length]);
  for (const name of new Set(counters)) {
    held.push([name, (await store.occupancy([name]))[0]]);
  }
  for (const { gateway } of gateways.filter(({ gateway }) => gateway)) {
    held.push(['streams', gateway.streams.size], ['buffered bytes', gateway.budget.bytes]);
  }
  // Each gateway may be in the middle of a canary.
  for (const { url } of engines) held.push([`slots of ${url}`, (await store.occupancy([url]))[0] - gateways.length]);
  return held.filter(([, count]) => count > 0).map(([what, count]) => `${count} ${what}`);
}
