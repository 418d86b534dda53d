// What the gateway itself costs, in front of a recognizer that costs nothing.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Contender, gatewayAlone, gatewayWithSilero, nginx, using } from '../contenders.js';
import { type Figure, percentile, ratios } from '../figures.js';
import { play } from '../load/play.js';
import { inTurns, monologue, type Turn } from '../load/scripts.js';
import { cpuMs, residentKiB } from '../machine.js';
import type { Measure, Trial } from './measure.js';

const CPU_UNIT = 'µs per stream-second';
const BEHIND_MS = 500;
const OVER_NGINX = { atMost: 1.5 };

interface Cost {
  readonly cpuMicros: number;
  /** Growth of the resident set from idle, for each stream. */
  readonly memoryKiB: number;
}

/** Calls start over `rampSeconds`, so that their cuts do not coincide. Cost is read once their code is compiled. */
function steadyCost(
  trial: Trial,
  contender: Contender,
  streams: number,
  speak: (seconds: number) => Turn = monologue,
): Promise<Cost> {
  const [rampSeconds, warmSeconds, steadySeconds] = trial.short ? [1, 1, 2] : [4, 10, 6];
  const turn = speak(warmSeconds + steadySeconds);
  const scripts = Array.from({ length: streams }, (_, i) => ({
    delayMs: (i / streams) * rampSeconds * 1000,
    turns: [turn],
  }));
  return using(contender, async ({ dial, subject }) => {
    const idleKiB = residentKiB(subject);
    async function watch(): Promise<Cost> {
      await sleep(warmSeconds * 1000);
      const [cpuBefore, from] = [cpuMs(subject), performance.now()];
      await sleep(steadySeconds * 1000 - 100);
      const busyShare = (cpuMs(subject) - cpuBefore) / (performance.now() - from);
      return { cpuMicros: (busyShare * 1e6) / streams, memoryKiB: (residentKiB(subject) - idleKiB) / streams };
    }
    let cost!: Promise<Cost>;
    const onStart = (): void => {
      cost = watch();
    };
    const run = `${contender.name}, ${streams}`;
    const { interimLagMs } = trial.record(run, await play(dial, scripts, { onStart }));
    // CPU is read against the clock, so a server that fell behind the audio would look cheaper than it is.
    if (!(percentile(interimLagMs, 95) < BEHIND_MS)) trial.doubts.push(`${run}: it did not keep up with the audio`);
    return cost;
  });
}

const cpuOf = (costs: Cost[]): number[] => costs.map(({ cpuMicros }) => cpuMicros);
const memoryOf = (costs: Cost[]): number[] => costs.map(({ memoryKiB }) => memoryKiB);

export const proxy: Measure = {
  about: 'Gateway CPU and memory at 400 streams of unbroken speech, against nginx passing the same frames',
  needs: ['nginx'],
  async run(trial) {
    const [ours, theirs] = await trial.alternate(
      () => steadyCost(trial, gatewayAlone, 400),
      () => steadyCost(trial, nginx, 400),
    );
    return {
      figures: [
        { name: 'CPU: Belay', unit: CPU_UNIT, values: cpuOf(ours) },
        { name: 'CPU: nginx', unit: CPU_UNIT, values: cpuOf(theirs) },
        { name: 'CPU: Belay over nginx', unit: '×', values: ratios(cpuOf(ours), cpuOf(theirs)), target: OVER_NGINX },
        { name: 'Memory for a stream: Belay', unit: 'KiB', values: memoryOf(ours), target: { atMost: 300 } },
      ],
    };
  },
};

export const quiet: Measure = {
  about: 'Gateway CPU on quiet lines, with and without Silero, against nginx passing the same frames',
  needs: ['nginx'],
  async run(trial) {
    const cpu = async (contender: Contender): Promise<number> =>
      (await steadyCost(trial, contender, trial.short ? 50 : 400, inTurns)).cpuMicros;
    const rounds = await trial.repeat(async () => ({
      plain: await cpu(gatewayAlone),
      rival: await cpu(nginx),
      silero: await cpu(gatewayWithSilero),
    }));
    const of = (side: 'plain' | 'rival' | 'silero'): number[] => rounds.map((round) => round[side]);
    return {
      figures: [
        { name: 'CPU: Belay', unit: CPU_UNIT, values: of('plain') },
        { name: 'CPU: Belay with Silero', unit: CPU_UNIT, values: of('silero') },
        { name: 'CPU: nginx', unit: CPU_UNIT, values: of('rival') },
        { name: 'Belay over nginx', unit: '×', values: ratios(of('plain'), of('rival')), target: OVER_NGINX },
        { name: 'With Silero over nginx', unit: '×', values: ratios(of('silero'), of('rival')), target: OVER_NGINX },
        {
          name: 'With Silero over without',
          unit: '×',
          values: ratios(of('silero'), of('plain')),
          target: { atMost: 1.33 },
        },
      ],
    };
  },
};

function growth(what: string, unit: string, small: [string, number[]], large: [string, number[]]): Figure[] {
  return [
    { name: `${what}, ${small[0]}`, unit, values: small[1] },
    { name: `${what}, ${large[0]}`, unit, values: large[1] },
    {
      name: `${what}, ${large[0]} over ${small[0]}`,
      unit: '×',
      values: ratios(large[1], small[1]),
      target: { atMost: 1 },
    },
  ];
}

export const streams: Measure = {
  about: 'Gateway CPU and memory for each stream, from 100 streams to 1,000',
  needs: [],
  async run(trial) {
    const few = [await steadyCost(trial, gatewayAlone, 100)];
    const many = [await steadyCost(trial, gatewayAlone, 1000)];
    return {
      figures: [
        ...growth('CPU', CPU_UNIT, ['100 streams', cpuOf(few)], ['1,000 streams', cpuOf(many)]),
        ...growth('Memory for a stream', 'KiB', ['100 streams', memoryOf(few)], ['1,000 streams', memoryOf(many)]),
      ],
    };
  },
};

const LONG_CALLS = 3;
const LONG_CALL_SPEED = 150;

export const length: Measure = {
  about: `Gateway CPU and memory from a call of 6 minutes to one of an hour, played at up to ${LONG_CALL_SPEED} × real time`,
  needs: [],
  run: (trial) =>
    using(gatewayAlone, async ({ dial, subject }) => {
      async function call(minutes: number): Promise<Cost> {
        const scripts = Array(LONG_CALLS).fill({ delayMs: 0, turns: [monologue(minutes * 60)] });
        const cpuBefore = cpuMs(subject);
        const { turns } = await play(dial, scripts, { speed: LONG_CALL_SPEED, maxAheadSeconds: 5 });
        trial.check(`${minutes} min`, turns);
        const cpuMicros = ((cpuMs(subject) - cpuBefore) * 1000) / (LONG_CALLS * minutes * 60);
        return { cpuMicros, memoryKiB: residentKiB(subject) };
      }
      const [brief, long] = trial.short ? [1, 10] : [6, 60];
      // A first call pays for compiling the code and growing the heap, which would flatter the long one.
      await call(2 * brief);
      const [a, b] = [[await call(brief)], [await call(long)]];
      return {
        figures: [
          ...growth('CPU', CPU_UNIT, [`${brief} min`, cpuOf(a)], [`${long} min`, cpuOf(b)]),
          ...growth('Resident set at the end', 'KiB', [`${brief} min`, memoryOf(a)], [`${long} min`, memoryOf(b)]),
        ],
      };
    }),
};
