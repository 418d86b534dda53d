import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { asFile } from '../../scripts/accuracy/offline/ways.js';
import { readReference, referencePath } from '../../src/cli/eval/references.js';
import { errorRate, score } from '../../src/cli/eval/score.js';
import { connectOffline } from '../../test/engine/offline-client.js';
import { type Engine, startEngine } from '../../test/support/engine.js';
import { allHealthy } from '../../test/support/failover.js';
import { startGateway } from '../../test/support/gateway.js';
import { joinedClips, samplesOf } from '../../test/support/prompts.js';
import { SAMPLE_RATE } from '../../test/support/speech.js';
import { type Figure, ratios } from '../figures.js';
import { anonymousKiB, CORES, cpuMs, pin } from '../machine.js';
import { PythonPeer, type Timed } from '../peers/python-peer.js';
import type { Measure, Trial } from './measure.js';

export const PEERS_FOLDER = '.cache/parakeet-peers';
const TURN_SAMPLES = 3 * SAMPLE_RATE;
const TURNS = 20;

interface Speech {
  readonly said: string;
  readonly clips: readonly Int16Array[];
  readonly turns: readonly Int16Array[];
}

/** The CPU for the whole recordings, which gave `text`, and for one turn. */
interface Cost extends Timed {
  readonly turnMs: number;
}

export function speechOf({ recordings: folder = '', short }: Trial): Speech {
  const paths = readdirSync(folder)
    .filter((name) => !name.endsWith('.txt'))
    .map((name) => join(folder, name))
    .slice(0, short ? 3 : undefined);
  const clips = paths.map(samplesOf);
  const turns = clips.filter(({ length }) => length >= TURN_SAMPLES).map((clip) => clip.slice(0, TURN_SAMPLES));
  const said = paths.flatMap((path) => readReference(referencePath(path, false) ?? `${path}.txt`)).join(' ');
  return { said, clips, turns: turns.slice(0, TURNS) };
}

export async function withEngine<T>(cores: number, use: (engine: Engine) => Promise<T>): Promise<T> {
  // An engine counts its cores as it starts, and inherits them from this process.
  pin(process.pid, ...[CORES.subject, CORES.helper].slice(0, cores));
  const engine = await startEngine({ model: 'parakeet', limit: null, args: [`--cores=${cores}`] });
  pin(process.pid, CORES.load);
  return use(engine).finally(() => engine.kill());
}

async function timedFile(engine: Engine, { clips }: Speech): Promise<Timed & { wallMs: number }> {
  const gateway = await startGateway({ pools: { parakeet: { backends: [engine.url] } } });
  await allHealthy(gateway, 'parakeet', [engine]);
  const [startedAt, before] = [performance.now(), cpuMs(engine.process)];
  const text = await asFile(gateway, joinedClips(clips)).finally(() => gateway.kill());
  return { text, ms: cpuMs(engine.process) - before, wallMs: performance.now() - startedAt };
}

async function turnMsOf(engine: Engine, { turns }: Speech): Promise<number> {
  const client = await connectOffline(engine.url);
  const before = cpuMs(engine.process);
  for (const turn of turns) await client.decode(turn, { language: 'en' });
  client.socket.close();
  return (cpuMs(engine.process) - before) / turns.length;
}

async function clipByClip(peer: PythonPeer, clips: readonly Int16Array[]): Promise<Timed> {
  const each: Timed[] = [];
  for (const { buffer } of clips) each.push(await peer.transcribe(Buffer.from(buffer)));
  return { text: each.map(({ text }) => text).join(' '), ms: each.reduce((sum, { ms }) => sum + ms, 0) };
}

const withPeer = <T>(kind: string, use: (peer: PythonPeer) => Promise<T>): Promise<T> =>
  PythonPeer.with('parakeet_peer.py', [kind, PEERS_FOLDER], use);

const peerCost = (kind: string, { clips, turns }: Speech): Promise<Cost> =>
  withPeer(kind, async (peer) => ({
    ...(await clipByClip(peer, clips)),
    turnMs: (await clipByClip(peer, turns)).ms / turns.length,
  }));

const errorPercent = ({ said }: Speech, { text }: Timed): number => 100 * errorRate(score(said, text));

export const parakeet: Measure = {
  about: "The engine's CPU for Parakeet, against OpenVINO and sherpa-onnx's stock export",
  needs: ['ffmpeg'],
  needsRecordings: true,
  async run(trial) {
    const speech = speechOf(trial);
    const seconds = speech.clips.reduce((sum, { length }) => sum + length, 0) / SAMPLE_RATE;
    const [ours, openVino] = await trial.alternate<Cost & { wallMs?: number }>(
      () =>
        withEngine(1, async (engine) => ({
          ...(await timedFile(engine, speech)),
          turnMs: await turnMsOf(engine, speech),
        })),
      () => peerCost('openvino', speech),
    );
    const stock = await trial.repeat(() => peerCost('stock', speech));
    const onTwo = await trial.repeat(() =>
      withEngine(2, async (engine) => ({
        ...(await timedFile(engine, speech)),
        mib: anonymousKiB(engine.process) / 1024,
      })),
    );

    const costs = Object.entries({ Belay: ours, OpenVINO: openVino, 'Stock export': stock }).flatMap(
      ([name, runs]): Figure[] => [
        { name: `${name}: CPU for a second of the recordings`, unit: 'ms', values: runs.map(({ ms }) => ms / seconds) },
        { name: `${name}: CPU for a turn of 3 s`, unit: 'ms', values: runs.map(({ turnMs }) => turnMs) },
        { name: `${name}: word error`, unit: '%', values: runs.map((run) => errorPercent(speech, run)) },
      ],
    );
    const overOpenVino = (key: 'ms' | 'turnMs'): number[] =>
      ratios(
        ours.map((run) => run[key]),
        openVino.map((run) => run[key]),
      );
    const speedUp = ratios(
      ours.map(({ wallMs = Number.NaN }) => wallMs),
      onTwo.map(({ wallMs }) => wallMs),
    );
    return {
      figures: [
        ...costs,
        { name: 'The file, over OpenVINO', unit: '×', values: overOpenVino('ms'), target: { atMost: 0.5 } },
        { name: 'A turn, over OpenVINO', unit: '×', values: overOpenVino('turnMs'), target: { atMost: 0.6 } },
        { name: "Two cores' speed over one's", unit: '×', values: speedUp, target: { atLeast: 1.8 } },
        {
          name: 'Anonymous memory after that',
          unit: 'MiB',
          values: onTwo.map(({ mib }) => mib),
          target: { atMost: 1024 },
        },
      ],
    };
  },
};

export const parakeetError: Measure = {
  about: "Belay's word error on Parakeet, against the published float32 weights on each recording alone",
  needs: ['ffmpeg'],
  needsRecordings: true,
  async run(trial) {
    const speech = speechOf(trial);
    const ours = errorPercent(speech, await withEngine(1, (engine) => timedFile(engine, speech)));
    const exact = errorPercent(speech, await withPeer('float32', (peer) => clipByClip(peer, speech.clips)));
    return {
      figures: [
        { name: "Belay's word error", unit: '%', values: [ours] },
        { name: 'In float32', unit: '%', values: [exact] },
        { name: 'Word error added', unit: 'points', values: [ours - exact], target: { atMost: 1 } },
      ],
    };
  },
};
