import { Random } from '../random.js';
import { RATE, type Scenario, scenarioOf } from '../scenario.js';

export type Tenant = 'greedy' | 'modest';
export type FaultKind = `${'kill' | 'freeze' | 'drain'}${'Engine' | 'Gateway'}` | 'pauseStore';
export type Plan = ReturnType<typeof planOf>;

/** Long enough for an engine to come back, and for the gateways to trust it again. */
const MILD_FAULT_SPACING_MS = 22_000;
const LONGEST_SPEECH = 25 * RATE;
const NO_SPEECH = { words: [], pauses: [], activity: [], length: 0 };

interface Fault {
  readonly kind: FaultKind;
  readonly atMs: number;
  readonly lengthMs: number;
  readonly target: number;
}

/** What a test settles itself, to bring a situation about. The seed settles the rest. */
export interface Wishes {
  readonly weather?: 'calm' | 'mild' | 'harsh';
  readonly engines?: number;
  readonly slotsEach?: number;
  readonly clients?: Partial<Record<`${Tenant} ${Part['kind']}`, number>>;
  readonly faults?: Fault[];
}

/** One client. What it says, and how it sends it, is a scenario of the core's simulator. */
export interface Part {
  readonly name: string;
  readonly tenant: Tenant;
  /** A `mute` stream sends only `KeepAlive`, until all the others have finished. */
  readonly kind: 'call' | 'upload' | 'mute';
  readonly scenario: Scenario;
  readonly resumable: boolean;
  readonly atMs: number;
  /** It sends only `KeepAlive` for this long after it is admitted. */
  readonly silentMs: number;
  /** A sample's value is this plus its position plus one, so that no two clients send the same. */
  readonly base: number;
}

/**
 * All that is settled before a run starts. A calm run has no faults. In a mild one they come one at a time, and the
 * other engines have room for all who speak, so nothing may be lost. A harsh one may lose audio, but never silently.
 */
export function planOf(seed: number, wishes: Wishes = {}) {
  const random = new Random(seed);
  const weather = wishes.weather ?? random.pick(['calm', 'mild', 'mild', 'harsh', 'harsh'] as const);
  const engines = wishes.engines ?? random.int(weather === 'calm' ? 1 : 2, 3);
  const slotsEach = wishes.slotsEach ?? random.int(2, 4);
  const { model: drawn, options } = scenarioOf(seed);
  const model = { ...drawn, decodeMs: Math.min(drawn.decodeMs, 2 * drawn.timing.chunk) };

  const parts: Part[] = [];
  let base = 0;
  const add = (count: number, tenant: Tenant, kind: Part['kind'], [fromMs, toMs]: number[]) => {
    for (let left = wishes.clients ? (wishes.clients[`${tenant} ${kind}`] ?? 0) : count; left > 0; left--) {
      const scenario = scenarioFor(random, { tenant, kind, model, harsh: weather === 'harsh' });
      const silentMs = kind === 'call' && random.chance(tenant === 'greedy' ? 0.8 : 0.2) ? random.int(500, 20_000) : 0;
      const resumable = kind !== 'upload' && random.chance(0.7);
      const name = `${tenant}-${kind}-${parts.length}`;
      parts.push({ name, tenant, kind, scenario, resumable, atMs: random.int(fromMs, toMs), silentMs, base });
      base += scenario.speech.length;
    }
  };
  const slots = engines * slotsEach;
  const speakers = random.int(2, Math.min(weather === 'mild' ? slots - slotsEach : slots, 8));
  const greedySpeakers = random.int(0, speakers >> 1);
  add(random.pick([0, 2, slots, slots + 2]), 'greedy', 'mute', [0, 1000]);
  add(random.pick([0, 2, 6]), 'greedy', 'upload', [0, 8000]);
  add(greedySpeakers, 'greedy', 'call', [0, 1000]);
  add(speakers - greedySpeakers, 'modest', 'call', [1000, 10_000]);
  add(random.int(0, 1), 'modest', 'upload', [2000, 10_000]);

  return {
    ...{ seed, weather, engines, slotsEach, model, parts },
    pool: { finalize: options.finalize, gateSilence: options.gateSilence },
    greedyStreams: wishes.clients ? 100 : random.pick([3, slots, 100, 100]),
    drainTimeoutMs: random.pick([0, 1500, 600_000]),
    faults: wishes.faults ?? (weather === 'calm' ? [] : faultsOf(random, weather === 'harsh')),
  };
}

/** The greedy tenant speaks Chinese and the other does not, so each word shows whose it is. */
function scenarioFor(
  random: Random,
  { tenant, kind, model, harsh }: Pick<Part, 'tenant' | 'kind'> & Pick<Scenario, 'model' | 'harsh'>,
): Scenario {
  const chinese = tenant === 'greedy';
  const fits = (drawn: Scenario) =>
    kind === 'mute' || (drawn.model.chinese === chinese && drawn.speech.length <= LONGEST_SPEECH);
  let drawn = scenarioOf(random.int(1, 1e9));
  while (!fits(drawn)) drawn = scenarioOf(drawn.seed + 1);

  const words = drawn.speech.words.map((word) => ({ ...word, lag: word.lag - drawn.model.lag + model.lag }));
  const { finalizes, rests } = kind === 'call' ? drawn.client : { finalizes: [], rests: [] };
  return {
    ...drawn,
    kind: 'streaming',
    harsh,
    model: { ...model, chinese },
    speech: kind === 'mute' ? NO_SPEECH : { ...drawn.speech, words },
    client: { ...drawn.client, finalizes, rests, frameSamples: Math.max(drawn.client.frameSamples, 10) },
  };
}

function faultsOf(random: Random, harsh: boolean) {
  const kinds: FaultKind[] = ['killEngine', 'freezeEngine', 'drainEngine', 'drainGateway'];
  if (harsh) kinds.push('killGateway', 'killGateway', 'freezeGateway', 'pauseStore');
  const faults: Fault[] = [];
  for (let atMs = random.int(1000, 14_000); atMs < 45_000; ) {
    const lengthMs = random.int(200, random.pick([2000, harsh ? 16_000 : 10_000]));
    faults.push({ kind: random.pick(kinds), atMs, lengthMs, target: random.int(0, 5) });
    atMs += harsh ? random.int(0, 10_000) : MILD_FAULT_SPACING_MS;
  }
  return faults;
}

/** Whose sample this is, and its position in their audio. */
export function placeOf({ parts }: Plan, sample: number) {
  const value = sample & 0xffff;
  const part = parts.findLast(({ base }) => base < value);
  return part && { part, position: value - part.base - 1 };
}
