import { Random } from '../random.js';
import { RATE, type Scenario, scenarioOf } from '../scenario.js';

export type Tenant = 'greedy' | 'modest';
export type FaultKind = `${'kill' | 'freeze' | 'drain'}${'Engine' | 'Gateway'}` | 'pauseStore' | 'startInOutage';
/** The pool is a streaming one, alone or with an offline pool to help it, or it is `offline` itself. */
export type Setup = 'streaming' | 'offline' | 'secondPass' | 'fallback';
export type Plan = ReturnType<typeof planOf>;

const SETUPS: Setup[] = ['streaming', 'streaming', 'offline', 'offline', 'secondPass', 'fallback'];
/** Long enough for an engine to come back, and for the gateways to trust it again. */
const MILD_FAULT_SPACING_MS = 22_000;
const LONGEST_SPEECH = 25 * RATE;
/** More than a file is read ahead on a streaming pool, so that its channels have to wait for each other. */
const LONG_CHANNEL = 45 * RATE;
/** A sample's value tells whose it is, and has 16 bits. */
const ALL_SAMPLES = 0xffff;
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
  readonly setup?: Setup;
  readonly offline?: Partial<ReturnType<typeof offlineOf>>;
  /** Of each upload. */
  readonly channels?: number;
  readonly longFiles?: boolean;
  readonly engines?: number;
  readonly slotsEach?: number;
  readonly clients?: Partial<Record<`${Tenant} ${Part['kind']}`, number>>;
  readonly faults?: Fault[];
}

/** One channel of one client. What it says, and how it sends it, is a scenario of the core's simulator. */
export interface Part {
  /** The client's, which its channels share. */
  readonly name: string;
  readonly channel: number;
  readonly tenant: Tenant;
  /** A `mute` stream sends only `KeepAlive`, until all the others have finished. A `rush` is a call at 15 times real time. */
  readonly kind: 'call' | 'upload' | 'mute' | 'rush';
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
  const setup = wishes.setup ?? random.pick(SETUPS);
  const { model: drawn, options } = scenarioOf(seed);
  const model = { ...drawn, decodeMs: Math.min(drawn.decodeMs, 2 * drawn.timing.chunk) };

  const parts: Part[] = [];
  let base = 0;
  const add = (count: number, tenant: Tenant, kind: Part['kind'], [fromMs, toMs]: number[], channelsOfCall = 1) => {
    for (let left = wishes.clients ? (wishes.clients[`${tenant} ${kind}`] ?? 0) : count; left > 0; left--) {
      const channels = kind === 'upload' ? (wishes.channels ?? random.pick([1, 1, 1, 2, 2, 6])) : channelsOfCall;
      const long = kind === 'upload' && (wishes.longFiles ?? random.chance(1 / channels));
      const scenarios = channelScenarios(random, channels, long ? LONG_CHANNEL : 0, {
        tenant,
        kind,
        model,
        setup,
        harsh: weather === 'harsh',
      });
      if (base + channels * scenarios[0].speech.length > ALL_SAMPLES) return;
      const silentMs = kind === 'call' && random.chance(tenant === 'greedy' ? 0.8 : 0.2) ? random.int(500, 20_000) : 0;
      const resumable = kind !== 'upload' && channels === 1 && random.chance(0.7);
      const name = `${tenant}-${kind}-${parts.length}`;
      const atMs = random.int(fromMs, toMs);
      for (const [channel, scenario] of scenarios.entries()) {
        parts.push({ name, channel, tenant, kind, scenario, resumable, atMs, silentMs, base });
        base += scenario.speech.length;
      }
    }
  };
  const slots = engines * slotsEach;
  const speakers = random.int(2, Math.min(weather === 'mild' ? slots - slotsEach : slots, 8));
  const greedySpeakers = random.int(0, speakers >> 1);
  const rushes = random.int(0, greedySpeakers);
  const stereo = !wishes.clients && speakers - greedySpeakers >= 2 && random.chance(0.3);
  add(random.pick([0, 2, slots, slots + 2]), 'greedy', 'mute', [0, 1000]);
  add(greedySpeakers - rushes, 'greedy', 'call', [0, 1000]);
  add(rushes, 'greedy', 'rush', [1000, 15_000]);
  if (stereo) add(1, 'modest', 'call', [1000, 10_000], 2);
  add(speakers - greedySpeakers - (stereo ? 2 : 0), 'modest', 'call', [1000, 10_000]);
  add(random.int(0, 1), 'modest', 'upload', [2000, 10_000]);
  add(random.pick([0, 2, 6]), 'greedy', 'upload', [0, 8000]);

  return {
    ...{ seed, weather, setup, engines, slotsEach, model, parts },
    reserve: engines > 1 ? Math.min(Math.floor(slots / 4), slotsEach) : 0,
    offline: { ...offlineOf(random), ...wishes.offline },
    pool: { finalize: options.finalize, gateSilence: options.gateSilence },
    greedyStreams: wishes.clients ? 100 : random.pick([3, slots, 100, 100]),
    drainTimeoutMs: random.pick([0, 1500, 600_000]),
    faults: wishes.faults ?? (weather === 'calm' ? [] : faultsOf(random, weather === 'harsh')),
  };
}

/** How fast offline engines are and, where they help a streaming pool, how many there are. */
function offlineOf(random: Random) {
  const speed = { costMs: random.pick([5, 15, 30]), jobsAtOnce: random.int(1, 2) };
  return { ...speed, helpers: random.int(1, 2), slotsEach: random.int(1, 4) };
}

type Casting = Pick<Part, 'tenant' | 'kind'> & Pick<Scenario, 'model' | 'harsh'> & { setup: Setup };

/** The channels of one client have one length, one endpointing and the same Finalizes. */
function channelScenarios(random: Random, channels: number, least: number, casting: Casting): Scenario[] {
  const first = scenarioFor(random, casting);
  if (channels === 1) return [first];
  const others = Array.from({ length: channels - 1 }, () => scenarioFor(random, casting, first.options.endpointingMs));
  const all = [first, ...others];
  const length = Math.max(...all.map(({ speech }) => speech.length), least);
  return all.map((scenario) => ({
    ...scenario,
    speech: filledTo(length, scenario.speech),
    // A rest in one channel's pause could fall inside another's word.
    client: { ...first.client, rests: [] },
  }));
}

/** Says the same again, after a pause, as often as it fits. Silence makes up the rest. */
function filledTo(length: number, speech: Scenario['speech']) {
  const period = speech.length + 3 * RATE;
  const starts = Array.from({ length: 1 + Math.floor((length - speech.length) / period) }, (_, n) => n * period);
  const activity = Array(length).fill('floor');
  for (const at of starts) activity.splice(at, speech.length, ...speech.activity);
  const words = starts.flatMap((at) =>
    speech.words.map((word) => ({ ...word, start: at + word.start, end: at + word.end })),
  );
  return { words, pauses: [], activity, length };
}

/** The greedy tenant speaks Chinese and the other does not, so each word shows whose it is. */
function scenarioFor(
  random: Random,
  { tenant, kind, model, harsh, setup }: Casting,
  endpointingMs?: number | null,
): Scenario {
  const chinese = tenant === 'greedy';
  const fits = ({ model, speech, options }: Scenario) =>
    kind === 'mute' ||
    (model.chinese === chinese &&
      speech.length <= LONGEST_SPEECH &&
      (endpointingMs === undefined || options.endpointingMs === endpointingMs));
  let drawn = scenarioOf(random.int(1, 1e9));
  while (!fits(drawn)) drawn = scenarioOf(drawn.seed + 1);

  const words = drawn.speech.words.map((word) => ({ ...word, lag: word.lag - drawn.model.lag + model.lag }));
  const { finalizes, rests } = kind === 'call' ? drawn.client : { finalizes: [], rests: [] };
  return {
    ...drawn,
    kind: ({ offline: 'buffered', fallback: 'fallback' } as const)[setup] ?? 'streaming',
    offline: { ...drawn.offline, reliable: !harsh },
    harsh,
    model: { ...model, chinese },
    speech: kind === 'mute' ? NO_SPEECH : { ...drawn.speech, words },
    client: { ...drawn.client, finalizes, rests, frameSamples: Math.max(drawn.client.frameSamples, 10) },
  };
}

function faultsOf(random: Random, harsh: boolean) {
  const kinds: FaultKind[] = ['killEngine', 'freezeEngine', 'drainEngine', 'drainGateway'];
  if (harsh) kinds.push('killGateway', 'killGateway', 'freezeGateway', 'pauseStore', 'startInOutage');
  const faults: Fault[] = [];
  for (let atMs = random.int(1000, 14_000); atMs < 45_000; ) {
    const lengthMs = random.int(200, random.pick([2000, harsh ? 16_000 : 10_000]));
    faults.push({ kind: random.pick(kinds), atMs, lengthMs, target: random.int(0, 5) });
    atMs += harsh ? random.int(0, 10_000) : MILD_FAULT_SPACING_MS;
  }
  return faults;
}

export const channelsOf = ({ parts }: Plan, { name }: Part) => parts.filter((part) => part.name === name);

/** Whose sample this is, and its position in their audio. */
export function placeOf({ parts }: Plan, sample: number) {
  const value = sample & 0xffff;
  const part = parts.findLast(({ base }) => base < value);
  return part && { part, position: value - part.base - 1 };
}
