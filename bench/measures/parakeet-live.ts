// Live calls on Parakeet, with the engine on one core. The rival is sherpa-onnx's C++ offline server, which is sent each
// turn at the moment when Belay is sent its Finalize.
import { once, setMaxListeners } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { playCall, type Side, sidesOf } from '../../src/cli/eval/call.js';
import { TurnEnds } from '../../src/cli/eval/turn-ends.js';
import { ListenError } from '../../src/client/node.js';
import { locateModel } from '../../src/models/locate.js';
import { clip, totalLength } from '../../src/session/ranges.js';
import { floats } from '../../test/engine/client.js';
import { connectOffline, request } from '../../test/engine/offline-client.js';
import type { Engine } from '../../test/support/engine.js';
import { allHealthy } from '../../test/support/failover.js';
import { type Gateway, startGateway, token } from '../../test/support/gateway.js';
import { SAMPLE_RATE } from '../../test/support/speech.js';
import { StockServer } from '../../test/support/stock.js';
import { type Figure, median, percentile } from '../figures.js';
import { CORES, pin } from '../machine.js';
import type { Measure, Trial } from './measure.js';
import { PEERS_FOLDER, withEngine } from './parakeet.js';

const NEEDS = ['ffmpeg', 'sherpa-onnx-offline-websocket-server'];
/** The rival hears this much on each side of a turn, and a Finalize comes this long after one. */
const MARGIN = 0.2 * SAMPLE_RATE;
const FRAME_SAMPLES = 0.02 * SAMPLE_RATE;
const LOAD_MS = { full: 70_000, short: 20_000 };
const CALLERS_APART_MS = 700;
const PAUSE_SECONDS = 0.25;
/** The search halves the ratio between these, until it is under a tenth. */
const CALLS = { fewest: 4, most: 128, halvings: 6 };

interface Call {
  readonly side: Side;
  /** Each with the time at which its Finalize is sent. */
  readonly turns: readonly { readonly samples: Int16Array; readonly atMs: number }[];
}

/** Plays one call until it ends or is hung up, and gives the wait for each answer. */
type Player = (call: Call, hangUp?: AbortSignal) => Promise<number[]>;

async function withCalls<T>(
  { recordings = '' }: Trial,
  use: (calls: Call[], scratch: string) => Promise<T>,
): Promise<T> {
  const scratch = mkdtempSync(join(tmpdir(), 'belay-calls-'));
  const calls: Call[] = [];
  for (const name of readdirSync(recordings).filter((name) => !/\.(txt|json)$/.test(name))) {
    for (const side of await sidesOf(join(recordings, name), true, join(scratch, name), console.error)) {
      const samples = new Int16Array(Uint8Array.from(readFileSync(side.samplesPath)).buffer);
      const finder = new TurnEnds();
      finder.push(samples);
      const turns = finder.find().map(({ start, end }) => ({
        samples: samples.subarray(Math.max(0, start - MARGIN), end + MARGIN),
        atMs: (1000 * (end + MARGIN)) / SAMPLE_RATE,
      }));
      calls.push({ side, turns });
    }
  }
  return use(calls, scratch).finally(() => rmSync(scratch, { recursive: true }));
}

/** `paced`: false sends each turn as soon as the last is answered, which is the same to a server with one caller. */
async function withRival<T>(model: string, use: (player: (paced: boolean) => Player) => Promise<T>): Promise<T> {
  const server = await StockServer.startOffline(model);
  pin(server.process.child.pid, CORES.subject);
  const player = (paced: boolean): Player =>
    async function play({ side, turns }, hangUp) {
      const socket = new WebSocket(server.url);
      await once(socket, 'open');
      const startedAt = performance.now();
      const until = (ms: number): Promise<unknown> =>
        sleep(paced ? Math.max(0, startedAt + ms - performance.now()) : 0, null, { signal: hangUp }).catch(() => {});
      const waits: number[] = [];
      for (const { samples, atMs } of turns) {
        await until(atMs);
        if (hangUp?.aborted) break;
        const dueAt = paced ? startedAt + atMs : performance.now();
        socket.send(request(floats(samples)));
        await once(socket, 'message');
        waits.push(performance.now() - dueAt);
      }
      await until(1000 * side.seconds);
      socket.terminate();
      return waits;
    };
  return use(player).finally(() => server.stop());
}

function withBelay<T>(
  use: (player: (interims: boolean) => Player, engine: Engine, gateway: Gateway) => Promise<T>,
): Promise<T> {
  return withEngine(1, async (engine) => {
    const gateway = await startGateway({ pools: { parakeet: { backends: [engine.url] } } });
    await allHealthy(gateway, 'parakeet', [engine]);
    const access = { url: gateway.url, token: await token() };
    const player = (interims: boolean): Player =>
      async function play({ side }, hangUp) {
        const waits: number[] = [];
        const observer = { connected() {}, answered: (ms: number) => waits.push(ms), warn: console.error };
        const { gaps } = await playCall(
          side,
          { ...access, query: { interim_results: `${interims}` } },
          observer,
          hangUp,
        );
        if (gaps.length > 0) throw new Error('a call lost audio');
        return waits;
      };
    return use(player, engine, gateway).finally(() => gateway.kill());
  });
}

async function oneByOne(calls: readonly Call[], play: Player): Promise<number[]> {
  const waits: number[] = [];
  for (const call of calls) waits.push(...(await play(call)));
  return waits;
}

const figure = (name: string, unit: string, value: number, target?: Figure['target']): Figure => ({
  name,
  unit,
  values: [value],
  target,
});

export const parakeetFinalize: Measure = {
  about: "One caller's wait for a Finalize on Parakeet, against sherpa-onnx's offline server",
  needs: NEEDS,
  needsRecordings: true,
  run: (trial) =>
    withCalls(trial, async (all) => {
      const calls = all.slice(0, trial.short ? 1 : undefined);
      const stock = await withRival(PEERS_FOLDER, (player) => oneByOne(calls, player(false)));
      const ownFiles = await withRival(await locateModel('parakeet'), (player) => oneByOne(calls, player(false)));
      const [without, withInterims] = await withBelay(async (player) => [
        await oneByOne(calls, player(false)),
        await oneByOne(calls, player(true)),
      ]);
      const runs = [
        ['The rival', stock],
        ["The rival with Belay's files", ownFiles],
        ['Belay', without, { atMost: 0.2 }],
        ['Belay with interims', withInterims, { atMost: 0.35 }],
      ] as const;
      const figures = runs.flatMap(([name, waits = [], target]) =>
        [50, 95].flatMap((percent) => {
          const ms = percentile(waits, percent);
          const ratio = figure(`${name}: p${percent} over the rival's`, '×', ms / percentile(stock, percent), target);
          return [figure(`${name}: p${percent}`, 'ms', ms), ...(waits === stock ? [] : [ratio])];
        }),
      );
      return { figures: [figure('Turns', '', stock.length), ...figures] };
    }),
};

/** The times from each result to the next while a caller with interims talks on, less the pauses between their words. */
async function interimGaps(gateway: Gateway, talk: Int16Array): Promise<number[]> {
  const live = await gateway.connect({ interim_results: true, endpointing: false });
  const startedAt = performance.now();
  const times: number[] = [];
  live.socket.on('message', () => times.push((performance.now() - startedAt) / 1000));
  await live.play(new Uint8Array(talk.buffer));
  const gaps = times.slice(1).map((end, before) => ({ start: times[before] as number, end }));
  await live.finish();
  const pauses = live.words
    .map(({ start }, index, words) => ({ start: words[index - 1]?.end ?? start, end: start }))
    .filter(({ start, end }) => end - start >= PAUSE_SECONDS);
  return gaps.map(({ start, end }) => 1000 * (end - start - totalLength(clip(pauses, start, end))));
}

export const parakeetLongTurn: Measure = {
  about:
    'The wait for a Finalize after 12 s and 60 s of unbroken talk, against a decode of 5 s, and the pace of interims',
  needs: ['ffmpeg'],
  needsRecordings: true,
  run: (trial) =>
    withCalls(trial, (calls, scratch) =>
      withBelay(async (player, engine, gateway) => {
        const words = calls.flatMap(({ turns }) => turns.map(({ samples }) => samples.subarray(MARGIN, -MARGIN)));
        const talk = Int16Array.from(words.flatMap((samples) => [...samples]));
        const part = (seconds: number, index: number): Int16Array => {
          const from = (index * 13 * SAMPLE_RATE) % Math.max(1, talk.length - seconds * SAMPLE_RATE);
          return talk.slice(from, from + seconds * SAMPLE_RATE);
        };
        const client = await connectOffline(engine.url);
        const decodes: number[] = [];
        for (let index = 0; index < 5; index++) {
          decodes.push((await client.decode(part(5, index), { language: 'en' })).decode_ms ?? Number.NaN);
        }
        client.socket.close();

        const figures: Figure[] = [{ name: 'A decode of 5 s', unit: 'ms', values: decodes }];
        for (const [seconds, count] of Object.entries(trial.short ? { 12: 1 } : { 12: 7, 60: 2 })) {
          const waits: number[] = [];
          for (let index = 0; index < count; index++) {
            const samples = new Int16Array(Number(seconds) * SAMPLE_RATE + MARGIN + FRAME_SAMPLES);
            samples.set(part(Number(seconds), index));
            const samplesPath = join(scratch, 'talk');
            writeFileSync(samplesPath, samples);
            const finalizeFrames = [samples.length / FRAME_SAMPLES - 1];
            waits.push(...(await player(false)({ side: { samplesPath, seconds: 0, finalizeFrames }, turns: [] })));
          }
          const values = waits.map((ms) => ms / median(decodes));
          figures.push({ name: `The wait after ${seconds} s, over that`, unit: '×', values, target: { atMost: 1 } });
        }
        const gaps = await interimGaps(gateway, part(trial.short ? 12 : 60, 2));
        for (const percent of [50, 95, 100]) {
          figures.push(figure(`Between interims: p${percent}`, 'ms', percentile(gaps, percent), { atMost: 700 }));
        }
        return { figures };
      }),
    ),
};

/** The most callers of whom none is refused, and whose wait is within `boundMs` at p95. */
async function mostCalls(name: string, trial: Trial, calls: Call[], play: Player, boundMs: number): Promise<Figure[]> {
  const figures: Figure[] = [];
  let [most, tooMany] = [0, CALLS.most];
  for (let step = 0; step < CALLS.halvings && tooMany > most + 1; step++) {
    const count = Math.round(Math.sqrt((most || CALLS.fewest) * tooMany));
    const hangUp = AbortSignal.timeout(trial.short ? LOAD_MS.short : LOAD_MS.full);
    setMaxListeners(0, hangUp);
    const waits: number[] = [];
    let refused = 0;
    const caller = async (index: number): Promise<void> => {
      await sleep(index * CALLERS_APART_MS);
      for (let next = index; !hangUp.aborted; next += count) {
        waits.push(...(await play(calls[next % calls.length] as Call, hangUp)));
        // A gateway gives back the last call's slot in this time.
        await sleep(250);
      }
    };
    const refusal = (error: unknown): void => {
      if (!(error instanceof ListenError && error.code === 'NO_CAPACITY')) throw error;
      refused++;
    };
    await Promise.all(Array.from({ length: count }, (_, index) => caller(index).catch(refusal)));
    const label = `${name}, ${count} calls${refused > 0 ? ` (${refused} refused)` : ''}`;
    figures.push(...[50, 95].map((percent) => figure(`${label}: p${percent}`, 'ms', percentile(waits, percent))));
    if (refused > 0 || percentile(waits, 95) > boundMs) tooMany = count;
    else most = count;
  }
  return [figure(`${name}: most calls`, '', most), ...figures];
}

export const parakeetCalls: Measure = {
  about: "How many calls a core carries, with a Finalize p95 of twice that of the rival's one caller",
  needs: NEEDS,
  needsRecordings: true,
  run: (trial) =>
    withCalls(trial, async (calls) => {
      const [boundMs, theirs] = await withRival(PEERS_FOLDER, async (player) => {
        const boundMs = 2 * percentile(await oneByOne(calls, player(false)), 95);
        return [boundMs, await mostCalls('The rival', trial, calls, player(true), boundMs)] as const;
      });
      const ours = await withBelay((player) => mostCalls('Belay', trial, calls, player(false), boundMs));
      const most = ([first]: readonly Figure[]): number => first?.values[0] ?? Number.NaN;
      const ratio = figure("Belay's calls over the rival's", '×', most(ours) / most(theirs), { atLeast: 4 });
      return { figures: [figure('The bound', 'ms', boundMs), ratio, ...theirs, ...ours] };
    }),
};
