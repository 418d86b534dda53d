// How well and how cheaply speakers are told apart, through a real gateway and engine. See docs/performance.md.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import type { PrerecordedReply } from '../../src/protocol/files.js';
import { toFloat32 } from '../../src/protocol/sherpa.js';
import { startOfflineEngine } from '../../test/support/engine.js';
import { listen, repeatedWav } from '../../test/support/files.js';
import { startGateway } from '../../test/support/gateway.js';
import { SAMPLE_RATE, silence } from '../../test/support/speech.js';

const command = new Command('npx tsx scripts/accuracy/speakers.ts')
  .argument('<folder>', 'with calls/*.flac, each with a .json of its phrases, and read/READER-*.flac')
  .addOption(new Option('--measure <name>').choices(['calls', 'readers', 'cost', 'finalize', 'long']).default('calls'))
  .option('--model <name>', 'a name or a folder', 'parakeet')
  .option('--speaker-model <name>', 'a name or a file', 'campplus')
  .option('--segmentation <file>', "for cost: the pyannote model of sherpa-onnx's diarizer. Give both models as files")
  .option('--count <n>', 'how many of the calls', Number, Number.POSITIVE_INFINITY)
  .option('--pause <seconds>', 'for long: the silence after each reading', Number, 1)
  .parse();
const flags = command.opts<{
  measure: keyof typeof MEASURES;
  model: string;
  speakerModel: string;
  segmentation: string;
  count: number;
  pause: number;
}>();

/** Times are in seconds. */
interface Spoken {
  readonly start: number;
  readonly end: number;
  readonly speaker?: number | undefined;
}
interface Recording {
  readonly pcm: Buffer;
  readonly phrases: readonly Spoken[];
}

const BYTES_PER_SECOND = 2 * SAMPLE_RATE;
const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
const countOf = (spoken: readonly Spoken[]): number => new Set(spoken.map(({ speaker }) => speaker)).size;
const monoOf = (path: string): Buffer =>
  execFileSync('ffmpeg', ['-v', 'error', '-i', path, '-ac', '1', '-ar', `${SAMPLE_RATE}`, '-f', 's16le', '-'], {
    maxBuffer: 2 ** 30,
  });
const flacsIn = (name: string): string[] => {
  const folder = join(command.args[0] ?? '', name);
  return readdirSync(folder).flatMap((file) => (file.endsWith('.flac') ? join(folder, file) : []));
};

const calls = (): Recording[] =>
  flacsIn('calls')
    .slice(0, flags.count)
    .map((path) => {
      const phrases: (Spoken & { channel: number })[] = JSON.parse(readFileSync(path.replace(/flac$/, 'json'), 'utf8'));
      return { pcm: monoOf(path), phrases: phrases.map((phrase) => ({ ...phrase, speaker: phrase.channel })) };
    });

/** Each reader's sentences. */
function readers(): Buffer[][] {
  const readerOf = (path: string): string | undefined => /(\d+)-[^/]*$/.exec(path)?.[1];
  const paths = flacsIn('read');
  return [...new Set(paths.map(readerOf))].map((reader) =>
    paths.filter((path) => readerOf(path) === reader).map(monoOf),
  );
}

function spliced(turns: readonly (readonly [number, Buffer])[], pauseSeconds: number): Recording {
  const pause = silence(pauseSeconds);
  let at = 0;
  const phrases = turns.map(([speaker, { length }]) => {
    const start = at;
    at += (length + pause.length) / BYTES_PER_SECOND;
    return { speaker, start, end: start + length / BYTES_PER_SECOND };
  });
  return { pcm: Buffer.concat(turns.flatMap(([, pcm]) => [pcm, pause])), phrases };
}

function speakerAt(word: Spoken, phrases: readonly Spoken[]): number | undefined {
  const overlap = ({ start, end }: Spoken): number => Math.min(end, word.end) - Math.max(start, word.start);
  return phrases.reduce((best, phrase) => (overlap(phrase) > overlap(best) ? phrase : best)).speaker;
}

/** Each label stands for one person at most, and the pairs with most words are matched first. */
function rightWords(words: readonly Spoken[], phrases: readonly Spoken[]): number {
  let left = words.map((word) => [word.speaker, speakerAt(word, phrases)]).filter(([label]) => label !== undefined);
  let right = 0;
  while (left.length > 0) {
    const counts = new Map<string, number>();
    for (const pair of left) counts.set(`${pair}`, (counts.get(`${pair}`) ?? 0) + 1);
    const [pair, count] = [...counts].reduce((a, b) => (b[1] > a[1] ? b : a));
    const [label, person] = pair.split(',').map(Number);
    left = left.filter((each) => each[0] !== label && each[1] !== person);
    right += count;
  }
  return right;
}

async function score(
  name: string,
  recordings: readonly Recording[],
  hear: (recording: Recording) => Promise<Spoken[]>,
): Promise<void> {
  let [right, total, counted] = [0, 0, 0];
  for (const recording of recordings) {
    const words = await hear(recording);
    right += rightWords(words, recording.phrases);
    total += words.length;
    if (countOf(words) === countOf(recording.phrases)) counted++;
  }
  const share = ((100 * right) / total).toFixed(1);
  console.log(
    `${name}: ${share}% of ${total} words have the right speaker; the count is right in ${counted} of ${recordings.length}`,
  );
}

const engine = await startOfflineEngine({ model: flags.model, args: [`--speaker-model=${flags.speakerModel}`] });
const gateway = await startGateway({
  pools: { default: { backends: [engine.url] } },
});

async function asFile({ pcm }: Recording, diarize = true): Promise<Spoken[]> {
  const reply = await listen(gateway, repeatedWav(pcm, 1), { diarize: `${diarize}` });
  if (!reply.ok) throw new Error(await reply.text());
  return ((await reply.json()) as PrerecordedReply).results.channels[0]?.alternatives[0]?.words ?? [];
}

/** Labels do not depend on the pace, since each final sees only the windows up to its own. */
async function asCall({ pcm }: Recording): Promise<Spoken[]> {
  const live = await gateway.connect({ diarize: true });
  await live.send(pcm).finish();
  return live.words;
}

/** Of the gateway, the engine and their children, on Linux. */
function cpuSeconds(pids = [gateway, engine].map(({ process }) => `${process.child.pid}`)): number {
  return sum(
    pids.map((pid) => {
      const ticks = readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/.*\) /, '').split(' ').slice(11, 13).map(Number);
      return (
        sum(ticks) / 100 + cpuSeconds(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [])
      );
    }),
  );
}

const MEASURES = {
  async calls(): Promise<void> {
    await score('Files', calls(), asFile);
    await score('Live', calls(), asCall);
  },

  async readers(): Promise<void> {
    const all = readers();
    const inTurn = (some: Buffer[][]): Recording =>
      spliced(
        (some[0] ?? []).flatMap((_, turn) => some.map((own, reader) => [reader, own[turn] ?? silence(0)] as const)),
        0.3,
      );
    await score(
      'One reader',
      all.map((own) => inTurn([own])),
      asFile,
    );
    await score(
      'Four readers',
      [0, 4].map((first) => inTurn(all.slice(first, first + 4))),
      asFile,
    );
  },

  async cost(): Promise<void> {
    const { OfflineSpeakerDiarization } = createRequire(import.meta.url)('sherpa-onnx-node');
    const peer = new OfflineSpeakerDiarization({
      segmentation: { pyannote: { model: flags.segmentation } },
      embedding: { model: flags.speakerModel },
      clustering: { numClusters: -1, threshold: 0.5 },
    });
    const heard = new Map<Recording, Spoken[]>();
    const recordings = calls();
    let [ownSeconds, peerSeconds] = [0, 0];
    await score('Belay', recordings, async (recording) => {
      const before = cpuSeconds();
      const words = await asFile(recording);
      const between = cpuSeconds();
      heard.set(recording, await asFile(recording, false));
      ownSeconds += between - before - (cpuSeconds() - between);
      return words;
    });
    await score("sherpa-onnx's diarizer", recordings, async (recording) => {
      const before = process.cpuUsage();
      const turns: Spoken[] = peer.process(toFloat32(new Int16Array(Uint8Array.from(recording.pcm).buffer)));
      peerSeconds += sum(Object.values(process.cpuUsage(before))) / 1e6;
      return (heard.get(recording) ?? []).map((word) => ({ ...word, speaker: speakerAt(word, turns) }));
    });
    const audioSeconds = sum(recordings.map(({ pcm }) => pcm.length)) / BYTES_PER_SECOND;
    const [own, other] = [ownSeconds, peerSeconds].map((seconds) => ((1000 * seconds) / audioSeconds).toFixed(1));
    console.log(`CPU for a second of audio: ${own} ms, against ${other} ms`);
  },

  /** At the pace of speech, with a Finalize 200 ms after each phrase. */
  async finalize(): Promise<void> {
    for (const diarize of [false, true]) {
      const latencies: number[] = [];
      for (const { pcm, phrases } of calls()) {
        const live = await gateway.connect({ diarize, endpointing: false });
        let sent = 0;
        for (const { end } of phrases) {
          const to = Math.max(sent, 2 * Math.round((end + 0.2) * SAMPLE_RATE));
          await live.play(pcm.subarray(sent, to));
          sent = to;
          latencies.push((await live.finalize()).belay?.latency_ms ?? Number.NaN);
        }
        await live.finish();
      }
      const [p50, p95] = [0.5, 0.95].map(
        (share) => latencies.sort((a, b) => a - b)[Math.floor(share * latencies.length)],
      );
      console.log(`diarize=${diarize}: ${latencies.length} answers, p50 ${p50} ms, p95 ${p95} ms`);
    }
  },

  /** The first reader is away for all but the first and last minutes. */
  async long(): Promise<void> {
    const [away, ...others] = readers()
      .slice(0, 4)
      .map((own, reader) => [reader, Buffer.concat(own)] as const);
    const roundSeconds = sum(others.map(([, { length }]) => length / BYTES_PER_SECOND + flags.pause));
    for (const hours of away ? [1, 3] : []) {
      const middle = Array.from({ length: Math.ceil((3600 * hours) / roundSeconds) }, () => others).flat();
      const before = cpuSeconds();
      await score(`${hours} h`, [spliced([away, ...middle, away] as typeof others, flags.pause)], asFile);
      const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${gateway.process.child.pid}/status`, 'utf8'))?.[1];
      console.log(`  ${(cpuSeconds() - before).toFixed(0)} s of CPU; the gateway's peak is ${Number(peak) >> 10} MiB`);
    }
  },
};

await MEASURES[flags.measure]().finally(() => Promise.all([gateway.kill(), engine.kill()]));
