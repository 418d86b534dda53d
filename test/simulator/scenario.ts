import type { Activity } from '../../src/contract/activity.js';
import type { TextSettings } from '../../src/text/settings.js';
import { Random } from './random.js';

/** A sample is 10 ms, and its value is its position plus one, so a recognizer knows exactly which it has heard. */
export const RATE = 100;
export const MS_PER_SAMPLE = 1000 / RATE;
export const FRAME_SAMPLES = 2;

export const LATIN = ['five', 'seven', 'tango', 'november', 'zero', 'hello', 'oscar'];
export const CHINESE = [...'你好世界天气'];

export interface SpokenWord {
  text: string;
  start: number;
  end: number;
  /** How long after a piece's sound the model writes it. */
  lag: number;
  spelling: 'whole' | 'pieces' | 'loneSpace' | 'bytes';
  fullStop: boolean;
}

export type FaultKind =
  | 'die'
  | 'freeze'
  | 'garble'
  | 'outage'
  | 'move'
  | 'contend'
  | 'clientStall'
  | 'gatewayDeath'
  | 'idleRecall'
  | 'jobLost'
  | 'offlineOutage';
export type Scenario = ReturnType<typeof scenarioOf>;

/** Everything about a run that is settled before it starts. */
export function scenarioOf(seed: number) {
  const random = new Random(seed);
  const model = modelOf(random);
  // In a mild run faults come one at a time and another backend is always there, so nothing at all may be lost.
  const harsh = random.chance(0.35);
  const live = random.chance(0.9);
  const options = {
    sampleRate: RATE,
    live,
    endpointingMs: random.pick([null, 300, 300, 500, 700, 2500]),
    utteranceEndMs: random.pick([null, 1000]),
    finalize: random.pick(['rotate', 'rotate', 'flush'] as const),
    gateSilence: random.chance(0.75),
    replayWindowMs: harsh && random.chance(0.2) ? random.int(100, 600) * MS_PER_SAMPLE : null,
    stallMs: 700,
    finalizeTimeoutMs: 1500,
    idleTimeoutMs: 10_000,
    maxBacklogMs: 600_000,
    outageTimeoutMs: 60_000,
  };
  const seconds = random.chance(0.03) ? random.int(70, 240) : random.int(1, 30);
  const speech = speechOf(random, seconds * RATE, model, (options.endpointingMs ?? 0) / MS_PER_SAMPLE);
  const client = {
    frameSamples: random.pick([1, 2, 2, 5, 10, 33, 80]) * (seconds > 30 ? 3 : 1),
    realTime: live && random.chance(0.8),
    finalizes: live ? finalizesOf(random, speech) : [],
    /** It sends nothing for a while after these samples, as LiveKit's JavaScript client does in silence. */
    rests: live && random.chance(0.3) ? speech.pauses.filter(() => random.chance(0.5)).map(({ start }) => start) : [],
  };
  client.frameSamples = Math.min(client.frameSamples, 80);
  const poison = harsh && random.chance(0.15) ? random.int(0, speech.length - 1) : null;
  const faults = faultsOf(random, harsh, live, speech.length * MS_PER_SAMPLE * (client.realTime ? 1 : 0.3));
  const extras = extrasOf(new Random(seed + 0x5eed), { harsh, live, durationMs: speech.length * MS_PER_SAMPLE });
  const { answerAhead, holdsBack, faults: offlineFaults, ...setup } = extras;
  return {
    ...{ seed, random, model, harsh, speech, client, poison, ...setup },
    options: { ...options, answerAhead, holdsBack },
    faults: [...faults, ...offlineFaults],
    /** Without it, the client gets the words as they were spoken. */
    text: undefined as TextSettings | undefined,
  };
}

/** Drawn apart from the rest, so that a seed keeps its speech, model and faults whichever of these it has. */
function extrasOf(random: Random, { harsh, live, durationMs }: { harsh: boolean; live: boolean; durationMs: number }) {
  const kind = random.pick(['streaming', 'streaming', 'streaming', 'buffered', 'buffered', 'fallback'] as const);
  const secondPass = kind !== 'buffered' && live && random.chance(0.25);
  const offline = {
    /** In a harsh run the offline pool may be down as well, or fail on the audio that kills the streaming one. */
    reliable: !harsh || random.chance(0.5),
    width: live ? 1 : random.pick([1, 2, 5]),
    maxSamples: random.pick([10, 29, 29]) * RATE,
    /** Milliseconds for each second of audio. */
    costMs: random.pick([10, 80, 200]),
    /** How far a word's time may be from its sound. */
    jitter: random.pick([0, 4, 8]),
    interims: random.chance(0.6),
  };
  const kinds: FaultKind[] = offline.reliable ? ['jobLost'] : ['jobLost', 'offlineOutage'];
  if (live) kinds.push('idleRecall');
  return {
    kind,
    secondPass,
    offline,
    faults: Array.from({ length: random.int(0, 4) }, () => ({
      kind: random.pick(kinds),
      atMs: random.int(0, durationMs),
    })),
    answerAhead: random.chance(0.7),
    /** The longest that the detector takes over a verdict. */
    verdictDelayMs: random.pick([0, 0, 0, 5, 120]),
    holdsBack: random.chance(0.2)
      ? (words: readonly { text: string }[]) => /five|好/i.test(words.at(-1).text)
      : undefined,
  };
}

function modelOf(random: Random) {
  const flavour = random.pick(['engine', 'engine', 'cpp', 'python'] as const);
  const chunk = random.pick([8, 16, 32, 32, 56, 64, 128]);
  const tail = random.pick([24, 40, 40, 60]);
  const leadIn = random.pick([0, 32]);
  return {
    flavour,
    timing: {
      chunk,
      window: chunk + random.int(9, 15),
      tail,
      leadIn,
      serverPadding: { engine: 0, cpp: random.pick([0, 80]), python: 30 }[flavour],
      wordTimes: flavour !== 'python',
    },
    lag: random.int(4, tail - 10),
    /** How far a word's time may differ between two legs. */
    jitter: flavour === 'python' ? 0 : random.pick([0, 4]),
    /** A word that starts sooner than this in a leg is missed. */
    coldStart: random.int(0, leadIn),
    decodeMs: Math.min(random.pick([2, 10, 90, 300]), chunk * 4),
    chinese: random.chance(0.15),
    capitals: random.chance(0.4),
    punctuates: random.chance(0.4),
    revises: random.chance(0.3),
    givesProbabilities: random.chance(0.7),
    extraTimestamps: random.chance(0.1),
  };
}

function speechOf(random: Random, least: number, model: ReturnType<typeof modelOf>, endpointing: number) {
  const words: SpokenWord[] = [];
  const pauses: { start: number; end: number }[] = [];
  const activity: Activity[] = [];
  const add = (kind: Activity, count: number) => {
    for (let index = 0; index < count; index++) activity.push(kind);
  };
  const vocabulary = model.chinese ? CHINESE : LATIN;
  const longestTurn = random.pick([3, 8, 40, 600]);
  const noisy = random.chance(0.15);

  add('floor', random.pick([0, 0, 30, 450]));
  for (let silence = Number.POSITIVE_INFINITY; activity.length < least; ) {
    // Speech that the detector is unsure of must be heard too. It cannot hold off an endpoint that is already near.
    const level = silence > endpointing + 2 * FRAME_SAMPLES && random.chance(0.1) ? 'doubt' : 'speech';
    for (let left = random.int(1, longestTurn); left > 0 && activity.length < least + 100; left--) {
      const start = activity.length;
      add(level, random.int(20, 75));
      const previous = words.at(-1)?.text;
      words.push({
        text: previous && random.chance(0.25) ? previous : random.pick(vocabulary),
        start,
        end: activity.length,
        lag: model.lag + random.int(0, 4),
        spelling: random.pick(model.chinese ? ['whole', 'bytes'] : ['whole', 'pieces', 'pieces', 'loneSpace']),
        fullStop: model.punctuates && (left === 1 || random.chance(0.15)),
      });
      if (left > 1) add('floor', random.pick([0, 0, 3, 12, 24]));
    }
    if (activity.length >= least && random.chance(0.5)) break;
    if (noisy && random.chance(0.5)) add(random.pick(['speech', 'doubt']), random.int(5, 700));
    silence = random.pick([26, 45, 64, 100, 300, 800]);
    pauses.push({ start: activity.length, end: activity.length + silence });
    add('floor', silence);
  }
  return { words, pauses, activity, length: activity.length };
}

function finalizesOf(random: Random, { pauses, length }: ReturnType<typeof speechOf>) {
  const positions: number[] = [];
  if (random.chance(0.6)) {
    for (const { start, end } of pauses) positions.push(Math.min(end, start + random.pick([0, 23, 55])));
  }
  if (random.chance(0.3)) for (let left = random.int(1, 12); left > 0; left--) positions.push(random.int(0, length));
  if (random.chance(0.3)) positions.push(random.pick([0, length, positions[0] ?? 0]));
  return positions.slice(0, 60).sort((a, b) => a - b);
}

function faultsOf(random: Random, harsh: boolean, live: boolean, durationMs: number) {
  const kinds: FaultKind[] = ['die', 'die', 'freeze', 'garble', 'move', 'contend'];
  if (live) kinds.push('clientStall', 'gatewayDeath');
  if (harsh) kinds.push('outage', 'die', 'die');
  const faults: { kind: FaultKind; atMs: number }[] = [];
  const spacingMs = random.pick([1500, 5000, 60_000]);
  for (let atMs = random.int(0, spacingMs); atMs < durationMs + 500 && faults.length < 25; ) {
    faults.push({ kind: random.pick(kinds), atMs });
    atMs += random.int(0, spacingMs);
  }
  return faults;
}
